"""Training and greedy decoding at the paper's size, on random data with COCO's caption lengths."""

import functools
import itertools
import os
import tempfile
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from dnoc_tf.evaluation.predictions import traced
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.sample import Sample
from dnoc_tf.modeling.paper.caption_batches import CaptionBatches
from dnoc_tf.modeling.paper.dnoc import Dnoc
from dnoc_tf.modeling.writer import TrainingData
from dnoc_tf.records import schema
from dnoc_tf.records.manifest import Records, Split
from dnoc_tf.text.names import Name
from dnoc_tf.text.vocabulary import EOS_ID, PAD_ID, PL_ID, SPECIAL, Vocabulary
from dnoc_tf.training import loop
from dnoc_tf.training.experiment import Machine, Training
from dnoc_tf.training.input_pipeline import batches
from dnoc_tf.vision.scene import Scene, Widths

from .plain import PlainDnoc
from .timing import median_seconds

BATCH, WORDS, CLASSES, DETECTIONS = 256, 9000, 80, 4
WIDTHS = Widths(feature=4096, detector_key=1088)
_MATMUL_SIDE = 4000  # A power of two would be slower, and so flatter the step.
_words = [f"w{number}" for number in range(WORDS - len(SPECIAL))]
VOCABULARY = Vocabulary([*SPECIAL, *_words], {w: Name(w, w, "a") for w in _words[:CLASSES]})


def _lengths(random: np.random.Generator, count: int) -> np.ndarray:
    return 8 + random.poisson(2.5, count)


def _scene(random: np.random.Generator) -> Scene:
    feature = random.random(WIDTHS.feature, np.float32)
    found = Detections(
        random.choice(_words[:CLASSES], DETECTIONS).astype(object),
        np.zeros((DETECTIONS, 4), np.float32),
        np.ones(DETECTIONS, np.float32),
        random.random((DETECTIONS, WIDTHS.detector_key), np.float32),
        np.zeros((DETECTIONS, 0), np.float32),
    )
    return Scene(feature, found)


def _records(folder: str, images: int) -> Records:
    """Five captions an image, each of which names one detected object."""
    random, path = np.random.default_rng(0), os.path.join(folder, "train.tfrecord")
    others = np.array(_words[CLASSES:])
    with tf.io.TFRecordWriter(path) as writer:
        for number in range(images):
            scene = _scene(random)
            captions = tuple(
                " ".join(
                    [others[0], scene.detections.labels[0], *random.choice(others, length - 2)]
                )
                for length in _lengths(random, 5)
            )
            writer.write(schema.serialize(Sample(number, "", captions), (1, 1), scene))
    shards = {os.path.basename(path): {"bytes": os.path.getsize(path), "images": images}}
    split = Split(images, 5 * images, shards, "", [], None)
    return Records(folder, {}, "", [], {}, None, WIDTHS, _words[:CLASSES], {"train": split})


def _useful_flops(model: Dnoc, data: CaptionBatches) -> float:
    """The products that one caption needs, forward and backward, with nothing for padding."""
    units = model.sequence_model.units
    tokens, reads = (data.words != PAD_ID).sum(1).mean(), (data.objects >= 0).sum(1).mean()
    trained_inputs = tokens * units * (8 * units + WORDS) + reads * units**2
    frozen_inputs = units * (WIDTHS.feature + DETECTIONS * WIDTHS.detector_key)
    return float(6 * trained_inputs + 4 * frozen_inputs)


def training(rounds: int) -> dict[str, float]:
    """`Trainer.train`, fed from records, as `dnoc train` runs it."""
    model = Dnoc(VOCABULARY, WIDTHS)
    square, product = tf.random.normal([_MATMUL_SIDE] * 2), tf.function(tf.matmul)
    with tempfile.TemporaryDirectory() as folder:
        data = CaptionBatches(_records(folder, 4 * BATCH), model, BATCH, seed=0)

        def stepper(recipe: type[Dnoc]) -> Callable[[], object]:
            trainer, _ = loop.make_trainer(model, Training(recipe=recipe), Machine(), rounds + 1)
            trainer.train_dataset = batches(
                TrainingData(data.steps_per_epoch, data.epoch), 0, rounds + 1
            )
            return lambda: trainer.train(tf.constant(1))

        tasks = {
            "fast": stepper(Dnoc),
            "plain": stepper(PlainDnoc),
        }
        seconds = median_seconds({**tasks, "matmul": lambda: product(square, square)}, rounds)
    peak = 2 * _MATMUL_SIDE**3 / seconds["matmul"]
    return {
        "train_captions_per_second": BATCH / seconds["fast"],
        "plain_train_captions_per_second": BATCH / seconds["plain"],
        "train_vs_plain": seconds["plain"] / seconds["fast"],
        "matmul_gflops": peak / 1e9,
        "train_of_matmul_peak": BATCH * _useful_flops(model, data) / seconds["fast"] / peak,
    }


def _stop_on_time(model: Dnoc) -> None:
    """Random weights never write <EOS>, so the LSTM's first unit is made a countdown.

    It starts at minus the first number of the image feature and gains 1 at each step. <EOS> wins
    once it is positive.
    """
    network = model.sequence_model
    gates, (kernel, recurrent, bias) = np.s_[..., :: network.units], network.lstm.cell.weights
    changes = [
        (kernel, gates, 0),
        (recurrent, gates, 0),
        (bias, gates, 20),
        (network.image.kernel, np.s_[0], 0),
        (network.image.kernel, np.s_[:, 0], 0),
        (network.image.kernel, np.s_[0, 0], -1),
        (network.output_layer.kernel, np.s_[0, EOS_ID], 100),
        (network.output_layer.bias, np.s_[PL_ID], 0.04),
    ]
    for weight, place, value in changes:
        values = weight.numpy()
        values[place] = value
        weight.assign(values)


def decoding(rounds: int) -> dict[str, float]:
    """From features to caption strings, through the graph that evaluation and exports use."""
    random = np.random.default_rng(0)
    models = {"fast": Dnoc(VOCABULARY, WIDTHS), "untuned": Dnoc(VOCABULARY, WIDTHS)}
    models["plain"] = PlainDnoc(VOCABULARY, WIDTHS)
    _stop_on_time(models["fast"])
    for model in models.values():
        model.set_weights(models["fast"].get_weights())
    network = models["untuned"].sequence_model
    network.__dict__["step_from_words"] = lambda w, state: network.step(network.embedding(w), state)
    rows = [_scene(random).named() for _ in range(BATCH)]
    arrays = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    arrays["feature"][:, 0] = _lengths(random, BATCH) + 0.5
    scene = Scene.of({name: tf.constant(array) for name, array in arrays.items()})
    tasks = {name: functools.partial(traced(model), scene) for name, model in models.items()}
    seconds = median_seconds(tasks, rounds)
    captions, expected = (np.array([c.text for c in tasks[name]()]) for name in ("fast", "plain"))
    steps = itertools.zip_longest(*(caption.split() for caption in captions))
    return {
        "decode_images_per_second": BATCH / seconds["fast"],
        "plain_decode_images_per_second": BATCH / seconds["plain"],
        "decode_vs_plain": seconds["plain"] / seconds["fast"],
        "decode_gain_of_shared_words": seconds["untuned"] / seconds["fast"],
        "decode_different_words_a_step": float(
            np.mean([len(set(step) - {None}) for step in steps])
        ),
        "decode_mean_words": float(np.mean([len(caption.split()) for caption in captions])),
        "decode_same_captions_percent": 100 * float(np.mean(captions == expected)),
    }
