"""An untrained model, on an encoder that reads a text as the bag of its words."""

import dataclasses
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.paper.sequence_model import Lstm
from dnoc_tf.modeling.plus.describer import BeamDescriber
from dnoc_tf.modeling.plus.open_model import OpenDnocPlus
from dnoc_tf.records.reading import Photographed
from dnoc_tf.text import names, phrases
from dnoc_tf.text.caption import captions_from
from dnoc_tf.text.vocabulary import Vocabulary, build_vocabulary
from dnoc_tf.vision.scene import Scene, Widths

CAPTIONS = [
    "a photo of a red dog in the snow",
    "two red dogs on a red background",
    "some dogs and a man playing in the water",
    "a person with a dog on a stage",
]
LABELS = ["person", "dog"]
WORDS = build_vocabulary([(CAPTIONS, LABELS)] * 2, LABELS, [], 1)
VOCABULARY = dataclasses.replace(
    WORDS, nouns=["otter", "oboe"], phrases=phrases.sayable(WORDS.words)
)
AXES = "snow water stage red playing background wolf guitar man otter oboe".split()
KIND = {"otter": "wolf", "oboe": "guitar"}


def bag(text):
    words = [*text.split(), KIND.get(text)]
    return np.array([word in words for word in AXES] + [3], np.float32)


def new_model(**settings):
    keras.utils.set_random_seed(1)
    width = len(AXES) + 1
    model = OpenDnocPlus(VOCABULARY, Widths(width, 0, width), lstm=Lstm(8, 12), **settings)
    blank = Photographed(bag(""), [], ["a"])
    model.fill_constants(
        lambda texts: np.stack(list(map(bag, texts))).astype(np.int8), [blank], 117.33
    )
    model.mention_head.bias.assign([-9.0])
    return model


@pytest.fixture(scope="module")
def model():
    return new_model()


def captions(model, *images, required=(), said=("",) * 4):
    """Each image is what its photo shows, what its boxes look like, and its labels."""
    size = max(len(labels) for *_, labels in images)
    labels = np.array([[*ls, *[""] * (size - len(ls))] for *_, ls in images], object)
    found = Detections(
        tf.constant(labels, tf.string),
        tf.tile([[[0.1, 0.1, 0.9, 0.9]]], [len(images), size, 1]),
        tf.ones(labels.shape),
        tf.zeros([*labels.shape, 0]),
        tf.constant(np.stack([[bag(looks)] * size for _, looks, _ in images])),
        names=tf.constant([[list(said)] + [[""] * 4] * (size - 1)] * len(images)),
        mention=tf.constant(np.isin(labels, required)),
    )
    photos = [bag(shown) * (shown != "nothing") for shown, *_ in images]
    return captions_from(model.describe(Scene(tf.constant(np.stack(photos)), found)))


def test_only_phrases_of_the_models_own_words_are_kept():
    assert VOCABULARY.phrases["musical instrument"]["phrases"] == [
        "a photo of {}",
        "a person with {}",
        "{} on a red background",
        "{} on a stage",
        "a person playing {}",
    ]
    assert phrases.sayable(["a", "dog"]) == {}
    stored = Vocabulary.from_json(json.loads(json.dumps(VOCABULARY.to_json())))
    assert stored.phrases == VOCABULARY.phrases and stored.fingerprint() == VOCABULARY.fingerprint()
    assert dataclasses.replace(VOCABULARY, phrases={}).fingerprint() != VOCABULARY.fingerprint()


def test_the_phrase_follows_the_photo_the_kind_of_thing_and_its_count(model):
    expected = {
        "an otter in the water": ("water", "", ["otter"]),
        "an otter in the snow": ("snow", "", ["otter"]),
        "a photo of an otter": ("stage", "", ["otter"]),
        "an oboe on a stage": ("stage", "", ["oboe"]),
        "a wug on a stage": ("stage", "guitar", ["wug"]),
        "a photo of a sound stage": ("stage", "guitar", ["sound_stage"]),
        "two otters in the snow": ("snow", "", ["otter"] * 2),
        "some otters in the snow": ("snow", "", ["otter"] * 3),
        "a red otter in the snow": ("snow", "red", ["otter"]),
        "a red oboe": ("", "red", ["oboe"]),
        "an oboe on a red background": ("red background", "red", ["oboe"]),
        "an otter in the water ": ("water", "", ["dog", "otter"]),
    }
    found = captions(model, *expected.values())
    assert [caption.text for caption in found] == list(map(str.strip, expected))
    assert [(m.label, m.count) for m in found[6].mentions] == [("otter", 2)]


def test_a_narrow_beam_keeps_the_best_phrase():
    greedy = new_model(describer=BeamDescriber(beam_width=1))
    assert captions(greedy, ("snow", "", ["otter"]))[0].text == "an otter in the snow"


def test_a_required_person_plays_the_thing_or_is_only_with_it(model):
    both = ["oboe", "person"]
    playing, beside = captions(model, ("playing", "", both), ("stage", "", both), required=both)
    assert playing.text in ("a man playing an oboe", "a person playing an oboe")
    assert beside.text in ("a man with an oboe", "a person with an oboe")
    assert [mention.label for mention in beside.mentions] == ["person", "oboe"]


def test_a_proper_noun_gets_no_colour_and_no_person_who_was_not_detected(model):
    rex, said = ("playing", "red guitar", ["Rex"]), names.proper("Rex")
    assert captions(model, rex, said=said)[0].text == "a photo of Rex"


def test_other_images_are_searched_freely_whatever_their_batch_holds(model):
    free = [
        ("snow", "", ["dog"]),
        ("snow", "", ["otter", "oboe"]),
        ("snow", "", ["otter", "dog"]),
        ("nothing", "", ["otter"]),
    ]
    found = captions(model, *free, ("snow", "", ["otter"]), required=["dog"])
    assert found[-1].text == "an otter in the snow"
    model.phrasebook, phrasebook = None, model.phrasebook
    try:
        assert found[:-1] == captions(model, *free, required=["dog"])
    finally:
        model.phrasebook = phrasebook
