"""DNOC+ with one part switched off, for tools/experiments/ablate.py."""

import gin
import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.plus.model import DnocPlus, Encoded
from dnoc_tf.modeling.plus.slot_encoder import Inputs
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.vision.scene import Widths


def _find_nothing(queries: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
    return tf.zeros_like(queries)


@gin.configurable
class NoGeometry(DnocPlus):
    def inputs(self, feature: tf.Tensor, slots: Detections, geometry: tf.Tensor) -> Inputs:
        return super().inputs(feature, slots, 0 * geometry)


@gin.configurable
class NoSlotAttention(DnocPlus):
    def __init__(self, vocabulary: Vocabulary, widths: Widths) -> None:
        super().__init__(vocabulary, widths)
        self.slot_encoder.among_slots.__dict__["attend"] = _find_nothing


@gin.configurable
class NoDecoderAttention(DnocPlus):
    def __init__(self, vocabulary: Vocabulary, widths: Widths) -> None:
        super().__init__(vocabulary, widths)
        self.reader.__dict__["attend"] = _find_nothing


@gin.configurable
class NoFeedback(DnocPlus):
    def recalled(self, words: tf.Tensor, slots: tf.Tensor, encoded: Encoded) -> tf.Tensor:
        return 0 * super().recalled(words, slots, encoded)
