import dataclasses

import gin
import keras
import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.datasets.caption_nouns import with_caption_noun
from dnoc_tf.formats.detections import WHOLE_PHOTO, Detections
from dnoc_tf.formats.sample import Sample
from dnoc_tf.modeling.dropout import NO_DROPOUT
from dnoc_tf.modeling.layouts import Padded
from dnoc_tf.modeling.paper.sequence_model import Lstm, previous
from dnoc_tf.modeling.plus.meanings import Meanings
from dnoc_tf.modeling.plus.model import DnocPlus
from dnoc_tf.modeling.plus.open_model import OpenDnocPlus
from dnoc_tf.modeling.plus.penalties import Penalties
from dnoc_tf.modeling.plus.slot_encoder import PERSON
from dnoc_tf.records.reading import Photographed
from dnoc_tf.text import names
from dnoc_tf.vision.scene import Scene, Widths
from tests import builders

VOCABULARY = dataclasses.replace(builders.VOCABULARY, nouns=["otter", "sea otter", "piano"])
WIDTH = 32


@pytest.fixture(scope="module")
def model():
    """Each text has an axis of its own, and no weight is zero."""
    keras.utils.set_random_seed(1)
    model = OpenDnocPlus(VOCABULARY, Widths(WIDTH, 0, WIDTH), lstm=Lstm(8, 9))
    blank = Photographed(np.zeros(WIDTH, np.float32), [], ["a"])
    model.fill_constants(lambda texts: np.eye(len(texts), WIDTH, dtype=np.int8), [blank])
    for weight in model.trainable_weights:
        weight.assign(weight + tf.random.normal(weight.shape, 0, 0.05))
    return model


def photo_of(model, text, labels, said=("",) * 4):
    scene = builders.scene_of([labels], model.widths)
    vector = tf.one_hot([model.meanings.texts.index(text)], WIDTH) / 4
    keys, said = (
        tf.repeat(vector[:, None], len(labels), 1),
        tf.constant([[list(said)] * len(labels)]),
    )
    return Scene(vector, scene.detections.replace(encoder_keys=keys, names=said))


def encoded(model, scene):
    return model.encode(builders.inputs_of(model, scene), NO_DROPOUT)[0]


def test_a_name_means_itself_or_else_its_last_words(model):
    rows = model.meanings.rows_of(
        tf.constant(["hot dog", "old sea otter", "river otter", "wug", ""])
    )
    found = [model.meanings.texts[row] if row >= 0 else None for row in rows.numpy()]
    assert found == ["hot dog", "sea otter", "otter", None, None]


def test_a_name_without_a_meaning_takes_that_of_its_looks(model):
    def recalled(label, text="otter"):
        return encoded(model, photo_of(model, text, [label])).feedback

    np.testing.assert_allclose(recalled("wug"), recalled("otter"), atol=1e-3)
    assert abs(recalled("piano") - recalled("otter")).numpy().max() > 0.01


def test_a_names_own_vector_wins_over_its_last_word(model):
    def meant(label, text=None):
        scene, row = (
            photo_of(model, "grass", [label]),
            model.meanings.texts.index(text) if text else -1,
        )
        return encoded(
            model, builders.changed(scene, name_vectors=tf.one_hot([[row]], WIDTH))
        ).meant

    np.testing.assert_allclose(meant("gummy otter"), meant("otter"), atol=1e-6)
    np.testing.assert_allclose(meant("gummy otter", "piano"), meant("piano"), atol=1e-6)
    assert abs(meant("piano") - meant("otter")).numpy().max() > 0.5


def test_people_are_hidden_from_other_captions_at_each_step(model, monkeypatch):
    monkeypatch.setattr(builders.scene_of, "__defaults__", (model.widths, 0))
    monkeypatch.setattr(DnocPlus, "training_losses", lambda self, batch, *_: batch)
    batch = builders.batch_of(model)
    person = int(np.argmax(batch.inputs.classes[2] == PERSON))
    steps = [model.replica_losses(batch, Padded, tf.constant([0, step])) for step in range(200)]
    shown = [PERSON in step.inputs.classes[2].numpy() for step in steps]
    assert 165 < sum(shown) < 195  # hide_people is 0.1.
    assert shown == [person in step.objects[2].numpy() for step in steps]


def test_the_word_that_matches_the_photo_gains_unless_the_memory_names_it(model):
    def evidence(text, label):
        return encoded(model, photo_of(model, text, [label])).evidence[0].numpy()

    assert VOCABULARY.words[evidence("grass", "dog").argmax()] == "grass"
    dog = VOCABULARY.ids["dog"]
    assert evidence("dog", "dog")[dog] < 0 < evidence("dog", "piano")[dog]


def test_a_word_is_evidence_only_as_far_as_it_matched_the_photos_that_it_was_said_of():
    meanings, grass, a = Meanings(VOCABULARY, WIDTH), VOCABULARY.ids["grass"], VOCABULARY.ids["a"]
    matches = np.zeros((96, len(VOCABULARY)), np.float32)
    matches[:, grass] = 2.0
    meanings.calibrate(matches, np.ones_like(matches, bool))
    means = (96 * 2 + 4 * 1.5) / 100, 4 * 1.5 / 100
    found = meanings.evidence(tf.fill([1, len(VOCABULARY)], -0.5)).numpy()[0, [grass, a]]
    # The ratio of two normal densities, one about the mean and one about zero.
    np.testing.assert_allclose(found, [(0.5**2 - (mean + 0.5) ** 2) / 2 for mean in means], 1e-4)


def test_penalties_charge_for_undetected_classes_and_more_for_claims_beside_a_new_label():
    penalties = Penalties(doubt=1, novel_doubt=2, novel_evidence=1, novel_length=0, undetected=9)
    novel = tf.constant([False, True])
    costs = penalties.of_words(VOCABULARY, -tf.ones([2, len(VOCABULARY)]), novel, novel)
    found = costs.numpy()[:, VOCABULARY.encode(["grass", "the", "dog"])]
    assert found.tolist() == [[1, 1, 10], [4, 0, 13]]
    sure, weak, unlike = penalties.of_slots(
        tf.constant([0.999, 0.6, 0.6]), 0.1, tf.constant([0.2, 0.2, 0])
    )
    assert sure < 0.1 < weak < unlike


def test_a_proper_noun_has_no_article_no_plural_and_not_its_words_meaning(model):
    scene = photo_of(model, "otter", ["Dog", "Dog"], names.proper("Dog"))
    inputs = builders.inputs_of(model, scene)
    assert inputs.meanings[0, 0] == -1 and inputs.classes[0, 0] == 0
    mixed = builders.changed(scene, names=tf.constant([[list(names.proper("Dog")), [""] * 4]]))
    assert builders.slots_of(model, mixed).found.counts[0, :2].numpy().tolist() == [1, 1]
    (caption,) = builders.describe(
        model, builders.changed(scene, mention=tf.constant([[True, False]]))
    )
    before, said, _ = f" {caption.text} ".partition(" Dog ")
    assert said and not before.endswith((" a", " the"))


def test_the_searchs_step_gives_the_logits_of_training(model, monkeypatch):
    monkeypatch.setattr(builders.scene_of, "__defaults__", (model.widths, 0))
    batch = builders.batch_of(model)
    expected = tf.reshape(model(batch).words, [len(batch.words), model.steps, -1])
    memory, state = model.encode(batch.inputs, NO_DROPOUT)
    words, slots = previous(batch.words), previous(batch.objects, -1)
    for time in range(model.steps):
        logits, _, state = model.step(words[:, time, None], slots[:, time, None], state, memory)
        np.testing.assert_allclose(logits[:, 0], expected[:, time], atol=1e-3)


def test_it_is_saved_and_reloaded_with_its_meanings(model, tmp_path):
    model.save(tmp_path / "model.keras")
    gin.clear_config()
    loaded, scene = (
        keras.saving.load_model(tmp_path / "model.keras"),
        photo_of(model, "grass", ["otter"]),
    )
    assert loaded.get_config() == model.get_config()
    np.testing.assert_array_equal(encoded(loaded, scene).evidence, encoded(model, scene).evidence)


@pytest.mark.parametrize(
    "caption, added",
    [
        ("A dog sitting on a grand piano.", ["piano"]),
        ("A dog at a piano store", []),
        ("Two pianos and a dog", []),
    ],
)
def test_a_noun_that_heads_a_phrase_becomes_a_placeholder(caption, added, model):
    found = Detections.from_arrays([WHOLE_PHOTO], ["dog"])
    sample = Sample(1, "a.jpg", (caption,), detections=found)
    assert with_caption_noun(sample, 0.0) is sample
    labels = list(with_caption_noun(sample, 1.0).detections.labels)
    assert labels == [*added, "dog"]
    slots = model.targets(caption.lower().strip(".").split(), labels)[1]
    assert sorted(slot for slot in slots if slot >= 0) == list(range(len(labels)))
