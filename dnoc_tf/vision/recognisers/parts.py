"""Finds a particular thing by its parts: the DINOv2 patches that its example photos share.

A patch counts for as much as it matches better than it does in unrelated photos, so grass and
walls count for little. That finds a small thing among clutter, in the examples too.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common import files

PARTS = 16
"""How many patches are kept of each thing."""
USUAL_FILE = "usual_patches.npy"
_NEAREST = 3
_SPREAD = 0.35
"""How far from the middle of an example the thing is expected, as a standard deviation."""
_EDGE = 0.25
"""A thing ends where its patches' likeness has fallen to this share."""


class Parts(NamedTuple):
    """A thing's patches, or with a leading axis, several things'.

    Attributes:
      patches: [PARTS, W], unit vectors.
      usual: [PARTS], each one's best cosine in unrelated photos.
      shared: [PARTS], its best cosine in the other examples.
    """

    patches: np.ndarray
    usual: np.ndarray
    shared: np.ndarray

    def matches(self, patches: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each part's best cosine among a photo's patches, [rows, columns, W], and that patch."""
        flat = tf.reshape(patches, [-1, patches.shape[-1]])
        cosines = tf.tensordot(self.patches, flat, [[-1], [1]])
        return tf.reduce_max(cosines, -1), tf.gather(flat, tf.argmax(cosines, -1))


@functools.cache
def _usual_patches() -> np.ndarray:
    patches = np.load(files.bundled(USUAL_FILE)).astype(np.float32)
    return np.array(patches / np.linalg.norm(patches, axis=1, keepdims=True))


def shared_parts(examples: Sequence[np.ndarray]) -> Parts:
    """The best patches of each example, [rows, columns, W], in turn. There must be two or more."""
    flat, ranked = [example.reshape(-1, example.shape[-1]) for example in examples], []
    for number, (example, patches) in enumerate(zip(examples, flat, strict=True)):
        usual = np.sort(patches @ _usual_patches().T)[:, -_NEAREST:].mean(1)
        others = flat[:number] + flat[number + 1 :]
        shared = np.mean([(patches @ other.T).max(1) for other in others], 0)
        y, x = ((np.arange(side) + 0.5) / side - 0.5 for side in example.shape[:2])
        central = np.exp(-(y[:, None] ** 2 + x**2).ravel() / (2 * _SPREAD**2))
        order = np.argsort((usual - shared) * central, kind="stable")[:PARTS]
        ranked.append((patches[order], usual[order], shared[order]))
    by_rank = (np.stack(column, 1) for column in zip(*ranked, strict=True))
    return Parts(*(np.concatenate(column)[:PARTS] for column in by_rank))


def box_of(patches: tf.Tensor, matched: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The box that holds most of what is like the `matched` patches, [PARTS, W], and least else."""
    likeness = tf.tensordot(patches, tf.tensordot(weights, matched, 1), 1)
    likeness -= tf.reduce_mean(likeness)
    likeness -= _EDGE * tf.reduce_max(likeness)
    sums = tf.pad(tf.cumsum(tf.cumsum(likeness), 1), [[1, 0], [1, 0]])
    strips = tf.transpose(sums[None] - sums[:, None], [2, 0, 1])  # [x, top, bottom]
    totals = strips[None] - strips[:, None]  # [left, right, top, bottom]
    ys, xs = (tf.range(side) for side in tf.unstack(tf.shape(sums)))
    upright = (xs[:, None] < xs)[:, :, None, None] & (ys[:, None] < ys)
    place = tf.argmax(tf.reshape(tf.where(upright, totals, -np.inf), [-1]), output_type=tf.int32)
    left, right, top, bottom = tf.unstack(tf.unravel_index(place, tf.shape(totals)), 4)
    size = tf.gather(tf.shape(likeness), [1, 0, 1, 0])
    return tf.cast(tf.stack([left, top, right, bottom]) / size, tf.float32)
