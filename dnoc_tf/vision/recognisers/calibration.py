"""What recognition knows of its encoder and of ordinary photos. Runs and exports store it."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from dnoc_tf.common import arrays
from dnoc_tf.vision.text_vectors import rounded

FILE = "calibration.npz"
_USUAL_PHOTOS, _USUAL_BASELINE, _SHARE_OF_BASELINE = 768, -9.0, 0.55
_SCALE_AND_BIAS_OF_VERSION_2 = 117.33, -12.93


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Puts the similarities of photos and names on a common scale.

    Attributes:
      scale: With `bias`, the encoder's own map from a cosine to a logit.
      mean_photo: [F], the mean of many photos' vectors.
      usual_photos: [N, F], the directions of some of them, as 8-bit numbers.
    """

    scale: float
    bias: float
    mean_photo: np.ndarray
    usual_photos: np.ndarray

    @classmethod
    def of(cls, scale: float, bias: float, photos: np.ndarray) -> "Calibration":
        """From the vectors of photos in random order, [N, F]."""
        usual = rounded(photos[np.arange(_USUAL_PHOTOS) % len(photos)])
        return cls(scale, bias, photos.mean(0), usual)

    @classmethod
    def of_version_2(cls, weights: Mapping[str, np.ndarray]) -> "Calibration":
        """Runs and exports of format version 2 keep these arrays among the writer's weights."""
        stored = weights["meanings/mean_photo"], weights["meanings/usual_photos"]
        return cls(*_SCALE_AND_BIAS_OF_VERSION_2, *stored)

    @classmethod
    def read(cls, path: str) -> "Calibration":
        stored = arrays.read(path)
        return cls(float(stored.pop("scale")), float(stored.pop("bias")), **stored)

    def write(self, path: str) -> None:
        arrays.write(path, vars(self))

    def logits(self, views: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
        """[V, N]: how well image vectors, [V, F], match unit text vectors, [N, F]."""
        return tf.matmul(views, texts, transpose_b=True) * self.scale + self.bias

    def baselines(self, texts: tf.Tensor) -> tf.Tensor:
        """What is taken from each name's logit, by its own on the 2% of photos that match it best.

        Some names, such as "hat", match nearly every photo somewhat, and others none but their own.
        """
        photos = tf.math.l2_normalize(tf.cast(self.usual_photos, tf.float32), -1)
        usual = np.quantile(self.logits(photos, texts), 0.98, axis=0)
        return tf.constant(_SHARE_OF_BASELINE * (usual - _USUAL_BASELINE), tf.float32)
