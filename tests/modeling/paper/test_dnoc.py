import numpy as np
import pytest

from dnoc_tf.modeling.layouts import Packed
from dnoc_tf.modeling.paper.dnoc import Dnoc, RandomDetection
from dnoc_tf.modeling.paper.lrcn import Lrcn
from dnoc_tf.text.vocabulary import GO_ID, PL_ID
from dnoc_tf.training.experiment import Machine, Training
from dnoc_tf.training.loop import make_trainer
from tests.builders import (
    LABELS,
    VOCABULARY,
    batch_of,
    describe,
    favour,
    model_of,
    scene_of,
    weights_of,
)


def numpy_weights(model):
    named = weights_of(model).items()
    return {"/".join(name.split("/")[-2:]): weight.numpy().astype(float) for name, weight in named}


def numpy_step(w, word, h, c):
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    gates = w["words/embeddings"][word] @ w["lstm_cell/kernel"] + w["lstm_cell/bias"]
    i, f, g, o = np.split(gates + h @ w["lstm_cell/recurrent_kernel"], 4)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def numpy_losses(model, batch):
    """Eq. 2 to 12, one caption and one word at a time."""
    w = numpy_weights(model)

    def surprise(logits, target):
        return np.log(np.exp(logits).sum()) - logits[target]

    sequence, memory = [], []
    rows = (part.numpy() for part in (*batch.inputs, batch.words, batch.objects))
    for feature, features, classes, words, objects in zip(*rows, strict=True):
        h, c = np.split(feature @ w["image/kernel"] + w["image/bias"], 2)
        keys = features @ w["key/kernel"] + w["key/bias"]
        values = classes[:, None] == np.arange(len(LABELS))
        last, of_words, of_reads = GO_ID, [], []
        for word, kind in zip(words[words > 0], objects, strict=False):
            (h, c), last = numpy_step(w, last, h, c), word
            of_words.append(surprise(h @ w["output/kernel"] + w["output/bias"], word))
            if kind >= 0:
                query = h / np.sqrt(len(h))
                of_reads.append(surprise(query @ keys.T @ values, kind))
        sequence.append(np.mean(of_words))
        memory.append(np.mean(of_reads) if of_reads else 0)
    return np.mean(sequence), np.mean(memory)


@pytest.mark.parametrize("n_det", [4, 1, 0])
def test_both_losses_are_those_worked_out_in_numpy(n_det):
    model = model_of(Dnoc, n_det=n_det)
    batch = batch_of(model)
    losses = model.training_losses(batch, Packed(batch.words > 0), None)
    expected = numpy_losses(model, batch)
    assert (float(losses.sequence), float(losses.memory)) == pytest.approx(expected, rel=1e-5)
    assert float(losses.total) == pytest.approx(sum(expected), rel=1e-5)


def test_the_query_is_dropped_once_and_apart_from_the_output():
    model, seen = model_of(Dnoc), []
    batch = batch_of(model)

    def halve(x):
        seen.append(x)
        return x / 2

    layout = Packed(batch.words > 0)
    model.forward(batch, layout, halve)
    *_, query, output = seen
    asked = output.numpy()[layout.pack(batch.words) == PL_ID]
    assert len(seen) == 6  # Words, image, object features, keys, query and output.
    expected = asked / np.sqrt(8)
    np.testing.assert_allclose(query, expected, atol=1e-5)


def test_the_l2_term_leaves_the_memorys_maps_alone():
    _, optimizer = make_trainer(model_of(Dnoc), Training(), Machine(), 1)
    before = {name: weight.numpy() for name, weight in optimizer.weights.items()}
    optimizer.apply([None] * len(before))
    moved = {name for name, w in optimizer.weights.items() if (w.numpy() != before[name]).any()}
    assert {"/".join(name.split("/")[-2:]) for name in moved} == {
        "image/kernel",
        "lstm_cell/kernel",
        "lstm_cell/recurrent_kernel",
        "output/kernel",
    }


def test_only_exact_one_word_class_names_become_placeholders():
    words, classes = model_of(Dnoc).targets("a cat next to two dogs".split(), [])
    assert [VOCABULARY.words[w] for w in words] == "a <PL> next to two dogs <EOS>".split()
    assert classes == [-1, LABELS.index("cat"), -1, -1, -1, -1]


def test_a_class_that_the_paired_vocabulary_lacks_is_no_placeholder():
    words, classes = model_of(Dnoc).targets(["zebra"], [])
    assert (VOCABULARY.words[words[0]], classes) == ("<UNK>", [-1])


def test_fifteen_steps_include_go_and_eos():
    words, _ = model_of(Dnoc).targets(["a"] * 30, [])
    assert [VOCABULARY.words[w] for w in words] == ["a"] * 13 + ["<EOS>"]


def placeholders_only(**options):
    model = model_of(Dnoc, steps=4, **options)
    favour(model, "<PL>", 50)
    return model


def test_an_empty_memory_leaves_the_placeholder():
    captions = describe(placeholders_only(), scene_of([[], ["zebra"]]))
    assert [caption.text for caption in captions] == ["<PL> <PL>", "zebra zebra"]
    assert captions[0].mentions == ()
    assert (
        describe(placeholders_only(caption_n_det=0), scene_of([["zebra"]]))[0].text == "<PL> <PL>"
    )


def test_the_label_is_the_arg_max_of_eq_6_among_the_classes_in_the_memory():
    model, random = placeholders_only(), np.random.default_rng(0)
    images = random.choice(LABELS[2:], (200, 3)).tolist()
    scene, w = scene_of(images), numpy_weights(model)
    unmasked_differs = best_slot_differs = 0
    for row, (labels, caption) in enumerate(zip(images, describe(model, scene), strict=True)):
        keys = scene.detections.detector_keys[row].numpy() @ w["key/kernel"] + w["key/bias"]
        h, c = np.split(scene.feature[row].numpy() @ w["image/kernel"] + w["image/bias"], 2)
        for last, mention in zip((GO_ID, PL_ID), caption.mentions, strict=True):
            h, c = numpy_step(w, last, h, c)
            matches = h @ keys.T
            read = {label: matches[np.equal(labels, label)].sum() for label in labels}
            assert mention.label == max(read, key=read.get)
            slot = np.where(np.equal(labels, mention.label), matches, -np.inf).argmax()
            assert mention.box == pytest.approx(scene.detections.boxes[row, slot].numpy(), abs=1e-5)
            unmasked_differs += max(read.values()) < 0  # An absent class would score 0, and win.
            best_slot_differs += labels[matches.argmax()] != mention.label
    assert unmasked_differs > 20 and best_slot_differs > 5


def test_only_the_top_detections_are_in_the_memory():
    scene = scene_of([["cat", "dog", "zebra"]] * 40)
    said = {
        m.label for caption in describe(placeholders_only(n_det=2), scene) for m in caption.mentions
    }
    assert said == {"cat", "dog"}


def test_a_mention_carries_its_own_box():
    scene = scene_of([["cat", "dog", "zebra"]] * 10)
    for boxes, caption in zip(
        scene.detections.boxes.numpy(), describe(placeholders_only(), scene), strict=True
    ):
        for mention in caption.mentions:
            expected = boxes[["cat", "dog", "zebra"].index(mention.label)]
            assert mention.box == pytest.approx(expected, abs=1e-5)


def test_the_ablation_without_memory_draws_evenly_from_the_detections():
    orders = np.random.default_rng(0).permuted([LABELS] * 200, axis=1)[:, :4].tolist()
    captions = describe(placeholders_only(filler=RandomDetection()), scene_of(orders))
    places = [o.index(m.label) for o, c in zip(orders, captions, strict=True) for m in c.mentions]
    assert np.bincount(places, minlength=4) == pytest.approx([100] * 4, abs=30)


def test_lrcn_never_writes_a_placeholder():
    model = model_of(Lrcn, steps=4)
    favour(model, "<PL>", 50)
    favour(model, "dog", 20)
    assert describe(model, scene_of([["zebra"]]))[0].text == "dog dog"
