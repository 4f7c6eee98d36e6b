"""One image as a `tf.train.Example`. docs/reference.md describes the fields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.sample import Sample
from dnoc_tf.vision.scene import Scene, Widths

_FIRST_VERSION, _WITH_GRID_OR_DESCRIPTIONS = 1, 3
"""An example states the earliest version of the records' format that has all its fields."""


class Header(NamedTuple):
    """What a batch of records says about its images, besides their scenes."""

    image_id: tf.Tensor  # [B] strings
    file_name: tf.Tensor  # [B] strings
    size: tf.Tensor  # [B, 2] width and height
    captions: tf.Tensor  # [B, C] strings, padded with ""
    descriptions: tf.Tensor  # Likewise.


_HEADER = "id", "file_name", "size", "captions", "descriptions"


def serialize(sample: Sample, size: tuple[int, int], scene: Scene) -> bytes:
    """Encodes a sample and its scene of NumPy arrays. Equal inputs give equal bytes."""
    example, found = tf.train.Example(), scene.detections
    fields = example.features.feature
    strings: dict[str, Sequence[bytes]] = {
        "image/id": [str(sample.image_id).encode()],
        "image/file_name": [sample.file_name.encode(errors="replace")],
        "image/captions": [caption.encode(errors="replace") for caption in sample.captions],
        "image/feature": [_halves(scene.feature)],
        "object/label": [label.encode(errors="replace") for label in found.labels],
        "object/detector_key": [_halves(key) for key in found.detector_keys],
        "object/encoder_key": [_halves(key) for key in found.encoder_keys],
    }
    later: dict[str, Sequence[bytes]] = {
        "image/descriptions": [text.encode(errors="replace") for text in sample.descriptions],
        "image/grid": [] if scene.grid is None else [_halves(token) for token in scene.grid],
    }
    later = {name: values for name, values in later.items() if values}
    for name, values in (strings | later).items():
        fields[name].bytes_list.value.extend(values)
    version = _WITH_GRID_OR_DESCRIPTIONS if later else _FIRST_VERSION
    fields["format_version"].int64_list.value.append(version)
    fields["image/size"].int64_list.value.extend(size)
    fields["object/box"].float_list.value.extend(found.boxes.ravel().tolist())
    fields["object/score"].float_list.value.extend(found.scores.tolist())
    return bytes(example.SerializeToString(deterministic=True))


def _halves(vector: np.ndarray) -> bytes:
    return vector.astype("<f2").tobytes()


def _padded(dtype: tf.DType, *shape: int) -> tf.io.FixedLenSequenceFeature:
    return tf.io.FixedLenSequenceFeature(shape, dtype, allow_missing=True)


def parse(
    serialized: tf.Tensor, widths: Widths, max_detections: int | None = None
) -> tuple[Header, Scene]:
    """Decodes a batch of records.

    Args:
      serialized: [B] strings.
      widths: The vectors to decode. Those with width 0 are skipped, and those that the records do
        not have come out as zeros.
      max_detections: Keeps only this many of the best, which saves decoding the others' keys.
    """
    spec = {
        "image/id": tf.io.FixedLenFeature([], tf.string),
        "image/file_name": tf.io.FixedLenFeature([], tf.string),
        "image/size": tf.io.FixedLenFeature([2], tf.int64),
        "image/captions": _padded(tf.string),
        "image/descriptions": _padded(tf.string),
        "image/grid": _padded(tf.string),
        "image/feature": tf.io.FixedLenFeature([], tf.string),
        "object/label": _padded(tf.string),
        "object/box": _padded(tf.float32, 4),
        "object/score": _padded(tf.float32),
    }
    keys = {"object/detector_key": widths.detector_key, "object/encoder_key": widths.encoder_key}
    spec |= {name: _padded(tf.string) for name, width in keys.items() if width}
    fields = tf.io.parse_example(serialized, spec)
    fields |= {n: v[:, :max_detections] for n, v in fields.items() if n.startswith("object/")}
    labels = fields["object/label"]

    def vectors(name: str, width: int, like: tf.Tensor) -> tf.Tensor:
        if not width:
            return tf.zeros([*tf.unstack(tf.shape(like)), 0])
        # Decoding in whole bytes, since `fixed_length` truncates wider types' input.
        raw = tf.io.decode_raw(fields[name], tf.uint8, fixed_length=2 * width)
        pairs = tf.reshape(raw, [*tf.unstack(tf.shape(like)), width, 2])
        return tf.cast(tf.bitcast(pairs, tf.float16), tf.float32)

    header = Header(*(fields[f"image/{name}"] for name in _HEADER))
    decoded = (vectors(name, width, labels) for name, width in keys.items())
    found = Detections(labels, fields["object/box"], fields["object/score"], *decoded)
    grid = vectors("image/grid", widths.grid, fields["image/grid"]) if widths.grid else None
    return header, Scene(vectors("image/feature", widths.feature, header.image_id), found, grid)
