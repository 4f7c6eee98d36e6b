"""The paper's baseline: the sequence model alone, with no placeholder and no memory."""

from collections.abc import Sequence
from typing import Any

import gin
import keras
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.beam_search import IMPOSSIBLE, Found
from dnoc_tf.modeling.choosing import Candidates, Sentences
from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layouts import Layout, State
from dnoc_tf.modeling.paper.caption_batches import Batch
from dnoc_tf.modeling.paper.greedy_search import greedy_search
from dnoc_tf.modeling.paper.lstm_writer import Logits, LstmWriter
from dnoc_tf.modeling.paper.sequence_model import Lstm, SequenceModel
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import MemoryRules, Slots
from dnoc_tf.text.vocabulary import EOS_ID, GO_ID, PAD_ID, PL_ID, PL_PLURAL_ID, UNK_ID, Vocabulary
from dnoc_tf.vision.scene import Scene, Widths


@keras.saving.register_keras_serializable("dnoc_tf")
@gin.configurable(allowlist=["dropout"])
class Lrcn(LstmWriter):
    """An image-conditioned LSTM (Donahue et al. 2015). It can only say words that it has read."""

    never_written: tuple[int, ...] = (PAD_ID, GO_ID, UNK_ID, PL_ID, PL_PLURAL_ID)
    shuffle_buffer = 32_768  # 1 GB at the paper's size.

    def __init__(
        self, vocabulary: Vocabulary, widths: Widths, dropout: float = 0.5, lstm: Lstm | None = None
    ) -> None:
        super().__init__(vocabulary, widths, dropout, lstm)
        if not widths.feature:
            raise DnocError(f"{self.name} needs photos. Set Vision.encoder, or use DnocPlus.")
        self.widths = Widths(feature=widths.feature)
        self.max_detections, self.memory_rules = 0, MemoryRules(vocabulary, 0)
        lstm = self.lstm
        self.sequence_model = SequenceModel(
            len(vocabulary), widths.feature, lstm.units, lstm.feature_scale, lstm.shared_state
        )
        self.max_words = self.steps - 2  # As in the authors' release, <GO> and <EOS> count.

    def training_inputs(self, scene: Scene) -> tuple[Any, tf.Tensor]:
        return scene.feature, scene.detections.labels[:, :0]

    def targets(self, tokens: Sequence[str], memory: Sequence[str]) -> tuple[list[int], list[int]]:
        return [*self.vocabulary.encode(tokens[: self.max_words]), EOS_ID], []

    def forward(self, batch: Batch, layout: Layout, drop: Dropout) -> Logits:
        states = self.sequence_model.states(batch.inputs, batch.words, layout, drop)
        return Logits(self.sequence_model.logits(drop(states)))

    def search(self, feature: tf.Tensor) -> tuple[Found, tf.Tensor]:
        """Greedy search. Also gives the state that emitted each word, [B, T, H]."""
        network = self.sequence_model
        never = tf.one_hot(self.never_written, network.vocabulary_size, IMPOSSIBLE, 0.0)
        never = tf.reduce_sum(never, 0)

        def step(last: tf.Tensor, state: State) -> tuple[tf.Tensor, tf.Tensor, State]:
            h, c = network.step_from_words(last, state)
            return network.logits(h) + never, h, (h, c)

        return greedy_search(step, network.initial_state(feature), self.max_words, network.units)

    def spell(self, words: tf.Tensor) -> tf.Tensor:
        return " " + tf.gather(["", *self.vocabulary.words[1:]], words)

    def write(self, scene: Scene, slots: Slots, request: RequestTensors) -> Candidates:
        found = self.search(scene.feature)[0]
        words = self.spell(found.tokens)
        return Candidates(Sentences(words, words, -tf.ones_like(found.tokens)), found)
