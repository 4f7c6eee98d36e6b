"""The paper's baseline: the sequence model alone, with no placeholder and no memory."""

from collections.abc import Sequence
from typing import Any

import gin
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling import losses
from dnoc_tf.modeling.beam_search import IMPOSSIBLE
from dnoc_tf.modeling.caption_model import (
    Batch,
    CaptionModel,
    Describer,
    Requests,
    Slots,
    outputs,
)
from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.greedy_search import greedy_search
from dnoc_tf.modeling.layouts import Layout, State, lstm_step
from dnoc_tf.modeling.products import widened
from dnoc_tf.modeling.sequence_model import Lstm, SequenceModel
from dnoc_tf.text.vocabulary import (
    EOS_ID,
    GO_ID,
    PAD_ID,
    PL_ID,
    PL_PLURAL_ID,
    UNK_ID,
    Vocabulary,
)
from dnoc_tf.vision.scene import Scene, Widths


@gin.configurable(allowlist=["dropout"])
class Lrcn(CaptionModel):
    """An image-conditioned LSTM (Donahue et al. 2015). It can only say words that it has read."""

    never_written: tuple[int, ...] = (PAD_ID, GO_ID, UNK_ID, PL_ID, PL_PLURAL_ID)

    def __init__(self, vocabulary: Vocabulary, widths: Widths, dropout: float = 0.5) -> None:
        super().__init__(vocabulary, widths)
        if not widths.feature:
            raise DnocError(
                f"{type(self).__name__} needs photos. Set Vision.encoder, or use DnocPlus."
            )
        self.dropout = dropout
        self.widths = Widths(feature=widths.feature)
        self.max_detections = 0
        lstm = Lstm()
        self.sequence_model = SequenceModel(
            len(vocabulary), widths.feature, lstm.units, lstm.feature_scale
        )
        self.steps = lstm.steps
        self.max_words = self.steps - 2  # As in the authors' release, <GO> and <EOS> count.

    def training_inputs(self, scene: Scene) -> tuple[Any, tf.Tensor]:
        return scene.feature, scene.labels[:, :0]

    def targets(self, tokens: Sequence[str], memory: Sequence[str]) -> tuple[list[int], list[int]]:
        return [*self.vocabulary.encode(tokens[: self.max_words]), EOS_ID], []

    def training_losses(
        self, batch: Batch, layout: Layout, seed: tf.Tensor | None
    ) -> losses.Losses:
        drop = Dropout(self.dropout, seed)
        states = self.sequence_model.states(batch.inputs, batch.words, layout, drop)
        return losses.Losses(self._sequence_loss(states, batch, layout))

    def _sequence_loss(self, states: tf.Tensor, batch: Batch, layout: Layout) -> tf.Tensor:
        weights = losses.step_weights(batch.words != PAD_ID, batch.weights)
        logits = self.sequence_model.logits(states)
        return losses.sequence_loss(logits, layout.pack(batch.words), layout.pack(weights))

    def describer(self) -> Describer:
        return GreedyDescriber(self)


class GreedyDescriber(Describer):
    """Greedy search with the sequence model."""

    def __init__(self, model: Lrcn) -> None:
        self.model = model
        self.input_gates = tf.Variable(widened(model.sequence_model.input_gates()), trainable=False)

    def refresh(self) -> None:
        self.input_gates.assign(widened(self.model.sequence_model.input_gates()))

    def search(self, feature: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the words [B, T] and the states that emitted them, [B, T, H]."""
        network = self.model.sequence_model
        never = tf.one_hot(self.model.never_written, network.vocabulary_size, IMPOSSIBLE, 0.0)
        bias = network.output_layer.bias + tf.reduce_sum(never, 0)
        kernel = tf.convert_to_tensor(network.output_layer.kernel)
        recurrent = widened(network.lstm.cell.recurrent_kernel)

        def step(last: tf.Tensor, state: State) -> tuple[tf.Tensor, tf.Tensor, State]:
            h, c = lstm_step(tf.gather(self.input_gates, last) + state[0] @ recurrent, state[1])
            return tf.nn.bias_add(h @ kernel, bias), h, (h, c)

        return greedy_search(
            step, network.initial_state(feature), self.model.max_words, network.units
        )

    def spell(self, words: tf.Tensor) -> tf.Tensor:
        return tf.gather(["", *self.model.vocabulary.words[1:]], words)

    def __call__(self, scene: Scene, requests: Requests) -> dict[str, tf.Tensor]:
        words, _ = self.search(scene.feature)
        slots = Slots(scene.labels, scene.boxes, scene.scores, tf.ones_like(scene.scores, tf.int32))
        return outputs(self.spell(words), self.spell(words), slots, -tf.ones_like(words))
