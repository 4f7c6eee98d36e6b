"""Small models and scenes, with no files behind them."""

import gin
import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.paper.caption_batches import Batch
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import select
from dnoc_tf.text import tokens
from dnoc_tf.text.caption import captions_from
from dnoc_tf.text.placeholders import PL
from dnoc_tf.text.vocabulary import build_vocabulary
from dnoc_tf.vision.scene import Scene, Widths

WIDTHS = Widths(feature=6, detector_key=5, encoder_key=7)
LABELS = ["person", "dog", "cat", "hot dog", "elephant", "zebra"]
CAPTIONS = [
    ("A dog next to a cat on the grass.", ["dog", "cat"]),
    ("Two brown dogs", ["dog", "dog"]),
    ("A man is eating a hot dog with an old elephant and two brown cats", LABELS[:5]),
    ("An empty field of the herd", []),
    ("A brown dog", ["dog"]),
]
VOCABULARY = build_vocabulary([([c], found) for c, found in CAPTIONS], LABELS, ["zebra"], 1)


def model_of(recipe, units=8, steps=15, seed=1, **options):
    gin.bind_parameter("Lstm.units", units)
    gin.bind_parameter("Lstm.steps", steps)
    keras.utils.set_random_seed(seed)
    return recipe(VOCABULARY, WIDTHS, **options)


def scene_of(images, widths=WIDTHS, seed=0):
    """A batch with random vectors and boxes, given each image's labels."""
    random, size = np.random.default_rng(seed), max(map(len, images))
    labels = np.array([[*image, *[""] * (size - len(image))] for image in images], object)

    def normal(*shape):
        return tf.constant(random.normal(size=(len(images), *shape)), tf.float32)

    corners = random.uniform(0, 0.5, (len(images), size, 2))
    feature = normal(widths.feature)
    found = Detections(
        tf.constant(labels, tf.string, labels.shape),
        tf.constant(np.concatenate([corners, corners + 0.4], -1), tf.float32),
        tf.constant(np.where(labels != "", 1 - 0.01 * np.arange(size), 0), tf.float32),
        normal(size, widths.detector_key),
        normal(size, widths.encoder_key),
    )
    return Scene(feature, found)


def changed(scene, **columns):
    return Scene(scene.feature, scene.detections.replace(**columns))


def batch_of(model):
    """`CAPTIONS` as a training batch."""
    inputs, memories = model.training_inputs(scene_of([found for _, found in CAPTIONS]))
    words, objects = np.zeros((2, len(CAPTIONS), model.steps), np.int32)
    objects -= 1
    for row, ((caption, _), memory) in enumerate(zip(CAPTIONS, memories.numpy(), strict=True)):
        said, read = model.targets(tokens.tokenize(caption), [label.decode() for label in memory])
        words[row, : len(said)], objects[row, : len(read)] = said, read
    weights = tf.fill([len(CAPTIONS)], 1 / len(CAPTIONS))
    return Batch(inputs, tf.constant(words), tf.constant(objects), weights)


def request_of(**fields):
    return RequestTensors(**{"unfilled": PL} | fields).converted()


def describe(model, scene):
    return captions_from(model.describe(scene, request_of()))


def slots_of(model, scene):
    return select(scene, request_of(), model.memory_rules)


def inputs_of(model, scene):
    """What DNOC+'s network reads."""
    slots = slots_of(model, scene)
    return model.inputs(scene.feature, slots.found, slots.geometry)


def weights_of(model):
    return {weight.path: weight for weight in model.weights}


def favour(model, word, amount):
    """Makes a paper-recipe model prefer a word."""
    bias = model.sequence_model.output_layer.bias
    bias.assign(bias + amount * tf.one_hot(VOCABULARY.ids[word], len(VOCABULARY)))
