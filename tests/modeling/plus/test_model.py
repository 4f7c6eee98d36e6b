import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.evaluation.faults import grammar_faults
from dnoc_tf.modeling.dropout import NO_DROPOUT
from dnoc_tf.modeling.paper.sequence_model import previous
from dnoc_tf.modeling.plus.describer import BeamDescriber
from dnoc_tf.modeling.plus.model import DnocPlus
from dnoc_tf.modeling.plus.slot_encoder import UNKNOWN
from dnoc_tf.selection.grouping import group_by_label
from tests.builders import VOCABULARY, batch_of, changed, describe, inputs_of, model_of, scene_of


@pytest.fixture(scope="module")
def model():
    return model_of(DnocPlus, steps=9)


def grouped(scene, size=3):
    return group_by_label(scene.detections, size, 0.5, scene.detections.labels == "elk")


def test_each_class_takes_one_slot_with_its_count():
    slots = grouped(scene_of([["person", "Person", "hot_dog", "person", "hot dog"]]))[0]
    assert slots.labels.numpy().tolist() == [[b"person", b"hot_dog", b""]]
    assert slots.counts.numpy().tolist() == [[3, 2, 0]]


def test_slots_do_not_depend_on_a_detectors_calibration():
    scene = changed(scene_of([["dog", "cat", "cat"]]), scores=tf.constant([[0.9, 0.6, 0.1]]))
    sure, timid = grouped(scene), grouped(changed(scene, scores=scene.detections.scores / 3))
    np.testing.assert_allclose(sure[1], timid[1], atol=1e-4)
    assert sure[0].counts.numpy().tolist() == [[1, 1, 0]]


def test_placeholders_cover_plurals_synonyms_and_two_words_of_objects_in_memory(model):
    sentence = "an old man eating two hotdogs a puppy cat".split()
    words, slots = model.targets(sentence, ["dog", "person", "hot dog"])
    assert [VOCABULARY.words[w] for w in words] == "a old man eating two <PLS> a <PL> cat".split()
    assert slots == [-1, -1, 1, -1, -1, 2, -1, 0, -1]


def test_held_out_classes_are_kept_out_of_training_memories(model):
    _, labels = model.training_inputs(scene_of([["zebra", "dog"]]))
    assert [label for label in labels[0].numpy() if label] == [b"dog"]


def test_a_held_out_label_reaches_the_network_as_any_unknown_one(model):
    scene = scene_of([["zebra", "axolotl", "dog"]])
    classes = inputs_of(model, scene).classes[0].numpy()
    assert classes[0] == classes[1] == UNKNOWN != classes[2]


def test_even_an_untrained_model_keeps_the_rules_and_the_required_mentions(model):
    scene = scene_of([["axolotl", "dog", "person"], ["robot_vacuum"], [], ["cat", "cat"]])
    mention = tf.constant([[True, True, True], [True, False, False], [False] * 3, [False] * 3])
    captions = describe(model, changed(scene, mention=mention))
    assert sorted(m.label for m in captions[0].mentions) == ["axolotl", "dog", "person"]
    assert [m.text for m in captions[1].mentions] == ["robot vacuum"]
    assert [grammar_faults(caption.text) for caption in captions] == [set()] * 4


def test_a_large_bonus_draws_an_unknown_object_in_and_may_be_a_whole_number():
    describer = BeamDescriber(novel_weight=50, mention_weight=0, mention_threshold=1e-6)
    model = model_of(DnocPlus, steps=9, describer=describer)
    assert "axolotl" in describe(model, scene_of([["axolotl"]]))[0].text


def test_the_searchs_step_gives_the_logits_of_training(model):
    batch = batch_of(model)
    expected = tf.reshape(model(batch).words, [len(batch.words), model.steps, -1])
    encoded, state = model.encode(batch.inputs, NO_DROPOUT)
    words, slots = previous(batch.words), previous(batch.objects, -1)
    for time in range(model.steps):
        logits, _, state = model.step(words[:, time, None], slots[:, time, None], state, encoded)
        np.testing.assert_allclose(logits[:, 0], expected[:, time], atol=1e-4)
