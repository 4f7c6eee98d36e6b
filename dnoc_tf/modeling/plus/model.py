"""The DNOC+ network."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import gin
import keras
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.tensors import index_in, label_keys
from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.beam_search import IMPOSSIBLE
from dnoc_tf.modeling.choosing import Candidates
from dnoc_tf.modeling.dropout import NO_DROPOUT, Dropout
from dnoc_tf.modeling.layers import dense
from dnoc_tf.modeling.layouts import Layout, State
from dnoc_tf.modeling.paper.caption_batches import Batch
from dnoc_tf.modeling.paper.lstm_writer import Logits, LstmWriter, is_placeholder
from dnoc_tf.modeling.paper.object_memory import Memory, ObjectMemory
from dnoc_tf.modeling.paper.sequence_model import Lstm, SequenceModel, previous
from dnoc_tf.modeling.plus.attention import AttentionBlock, apply, masked, unit_scale
from dnoc_tf.modeling.plus.describer import BeamDescriber
from dnoc_tf.modeling.plus.grammar import Grammar
from dnoc_tf.modeling.plus.slot_encoder import (
    EMPTY,
    FIRST_KNOWN,
    PERSON,
    UNKNOWN,
    Inputs,
    SlotEncoder,
)
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.selection import naming
from dnoc_tf.selection.grouping import group_by_label
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import MemoryRules, Slots
from dnoc_tf.text import names, word_lists
from dnoc_tf.text.placeholders import MentionFinder
from dnoc_tf.text.vocabulary import EOS_ID, Vocabulary
from dnoc_tf.vision.scene import Scene, Widths


class Encoded(NamedTuple):
    """All that the decoder needs of an image, computed once."""

    attended: tuple[tf.Tensor, tf.Tensor]  # Keys and values of the whole scene and of each slot.
    visible: tf.Tensor  # [B, 1 + S]
    memory: Memory
    readable: tf.Tensor  # [B, S], the slots that can fill a placeholder
    feedback: tf.Tensor  # [B, S, W], added to the LSTM's input after each slot is named
    mention_logits: tf.Tensor  # [B, S]
    context: tf.Tensor = ()  # [B, W], the photo, as an open model's LSTM gets it at each step
    evidence: tf.Tensor = ()  # [B, N_t], each word's match with the photo, in an open model
    meant: tf.Tensor = ()  # [B, S, F], what each slot's name means to an open model


class TiedSequenceModel(SequenceModel):
    """An SM-P whose output layer is its word embedding, which suits small sets of captions."""

    def _build_output(self) -> None:
        self.bias = self.add_weight((self.vocabulary_size,), "zeros", name="bias")

    def logits(self, states: tf.Tensor) -> tf.Tensor:
        words, bias = (tf.cast(w, states.dtype) for w in (self.embedding.embeddings, self.bias))
        return tf.nn.bias_add(tf.matmul(states, words, transpose_b=True), bias)

    def embed(self, words: tf.Tensor) -> tf.Tensor:
        return self.embedding(words) * (self.units**0.5 / 2)


@keras.saving.register_keras_serializable("dnoc_tf")
@gin.configurable(denylist=["vocabulary", "widths", "lstm", "describer"])
class DnocPlus(LstmWriter):
    """An SM-P that attends to a memory whose values are the image's own label strings.

    Args:
      max_slots: How many classes of an image the memory holds.
      min_score: Detections below this share of the image's best score are ignored.
      hide_labels: How often a known label is shown as the unknown one in training. That is how the
        model learns to speak of labels that it has never met.
      hide_photos: How often the photo is withheld in training, so that boxes alone work too.
      use_looks: Whether keys also draw on the encoder's feature map at each box.
      drop_novel: Whether held-out classes are removed from training memories. Training photos do
        show unmentioned bottles, which would teach the model to pass over unknown labels.
      smoothing: Label smoothing of the words.
      describer: The search; by default gin's.
    """

    open_vocabulary = True
    options = ("excluded", "allowed")

    def __init__(
        self,
        vocabulary: Vocabulary,
        widths: Widths,
        max_slots: int = 8,
        min_score: float = 0.5,
        hide_labels: float = 0.25,
        hide_photos: float = 0.2,
        use_looks: bool = True,
        drop_novel: bool = True,
        dropout: float = 0.2,
        smoothing: float = 0.1,
        lstm: Lstm | None = None,
        describer: BeamDescriber | None = None,
    ) -> None:
        super().__init__(vocabulary, widths, dropout, lstm)
        self.max_slots = max_slots
        self.min_score = min_score
        self.hide_labels = hide_labels
        self.hide_photos = hide_photos
        self.drop_novel = drop_novel
        self.use_looks = use_looks
        self.smoothing = smoothing
        self.widths = Widths(widths.feature, 0, widths.encoder_key if use_looks else 0)
        self.describer = describer or BeamDescriber()

        width = self.lstm.units
        if width % 4 or max_slots < 1:
            raise DnocError("DNOC+ needs Lstm.units divisible by 4, and max_slots of 1 or more.")
        self.sequence_model = TiedSequenceModel(len(vocabulary), width, width, shared_state=True)
        most_said = min(max_slots, self.steps // 3)
        self.memory_rules = MemoryRules(vocabulary, max_slots, True, min_score, most_said)
        self.slot_encoder = SlotEncoder(
            len(vocabulary.known), self.widths, width, hide_labels, hide_photos
        )
        self.reader = AttentionBlock("reader", width)
        self.feedback = dense("feedback", width, width)
        self.memory = ObjectMemory(width, width, max_slots)
        self.mention_head = dense("mention", width, 1)

    def inputs(self, feature: tf.Tensor, slots: Detections, geometry: tf.Tensor) -> Inputs:
        """The network's view of a photo and its slots."""
        keys = label_keys(slots.labels)
        known = index_in(keys, [names.label_key(label) for label in self.vocabulary.known])
        known = tf.where(slots.names[..., naming.ARTICLE] == names.NO_ARTICLE, -1, known)
        classes = tf.where(known >= 0, FIRST_KNOWN + known, UNKNOWN)
        if self._has_people:
            classes = tf.where(index_in(keys, word_lists.PERSON_LABELS) >= 0, PERSON, classes)
        return Inputs(
            feature if self.widths.feature else (),
            tf.where(keys == "", EMPTY, classes),
            tf.maximum(index_in(slots.names[..., naming.UNIT], names.UNITS), 0),
            geometry,
            slots.encoder_keys if self.widths.encoder_key else (),
        )

    @functools.cached_property
    def _has_people(self) -> bool:
        """Whether training taught it words for people. If not, "person" is a label like others."""
        labels = map(names.label_key, self.vocabulary.known)
        return any(label in word_lists.PERSON_LABELS for label in labels) and any(
            word in self.vocabulary.ids for word in word_lists.PEOPLE
        )

    def _is_person(self, label: str) -> bool:
        return self._has_people and names.label_key(label) in word_lists.PERSON_LABELS

    @functools.cached_property
    def readable_labels(self) -> list[str]:
        return [label for label in self.vocabulary.labels if not self._is_person(label)]

    @functools.cached_property
    def _finder(self) -> MentionFinder:
        return MentionFinder(self.readable_labels)

    def finder(self, memory: Sequence[str]) -> MentionFinder:
        """What finds the mentions of a training memory's labels."""
        return self._finder

    def training_inputs(self, scene: Scene) -> tuple[Inputs, tf.Tensor]:
        found = scene.detections
        if self.drop_novel:
            novel = index_in(found.labels, self.vocabulary.novel) >= 0
            found = found.replace(labels=tf.where(novel, "", found.labels))
        found = found.replace(names=naming.trained_names(found.labels, self.vocabulary))
        foreign = naming.is_foreign(found.labels, self.vocabulary)
        slots, geometry = group_by_label(found, self.max_slots, self.min_score, foreign)
        return self.inputs(scene.feature, slots, geometry), slots.labels

    def targets(self, tokens: Sequence[str], memory: Sequence[str]) -> tuple[list[int], list[int]]:
        template = self.finder(memory).template(tokens, memory)
        person = next((i for i, label in enumerate(memory) if label and self._is_person(label)), -1)
        slots = [
            memory.index(label) if label else person if token in word_lists.PEOPLE else -1
            for token, label in zip(*template, strict=True)
        ]
        # The article is settled once the next word is known. A caption that is cut gets no <EOS>.
        words = self.vocabulary.encode("a" if token == "an" else token for token in template.tokens)
        return [*words, EOS_ID][: self.steps], slots[: self.steps]

    def encode(self, inputs: Inputs, drop: Dropout) -> tuple[Encoded, State]:
        return self.remember(self.slot_encoder(inputs, drop=drop), inputs)

    def remember(self, x: tf.Tensor, inputs: Inputs) -> tuple[Encoded, State]:
        """Writes the slot encoder's vectors to the memory. Also gives the LSTM's first state."""
        slots, filled = x[:, 1:], inputs.visible[:, 1:]
        # Each slot is its own class, so the read of Eq. 6 chooses among the image's own labels.
        numbers = tf.where(filled, tf.range(self.max_slots), -1)
        mentions = tf.cast(apply(self.mention_head, slots)[..., 0], tf.float32)
        encoded = Encoded(
            attended=self.reader.keys_and_values(x),
            visible=inputs.visible,
            memory=self.memory.write(slots * slots.shape[-1] ** -0.5, numbers),
            readable=inputs.readable,
            feedback=apply(self.feedback, slots),
            mention_logits=tf.where(filled, mentions, IMPOSSIBLE),
        )
        return encoded, self.sequence_model.initial_state(x[:, 0] / 2)

    def recalled(self, words: tf.Tensor, slots: tf.Tensor, encoded: Encoded) -> tf.Tensor:
        """The LSTM's extra input after a placeholder among `words`: its slot's `feedback`."""
        named = tf.where(is_placeholder(words), slots, -1)
        return tf.one_hot(named, self.max_slots, dtype=encoded.feedback.dtype) @ encoded.feedback

    def word_logits(self, x: tf.Tensor, encoded: Encoded, images: tf.Tensor) -> tf.Tensor:
        """[N, N_t], from token rows [N, W] that belong to the `images`, [N]."""
        return self.sequence_model.logits(x)

    def forward(self, batch: Batch, layout: Layout, drop: Dropout) -> Logits:
        network, block = self.sequence_model, self.reader
        encoded, state = self.encode(batch.inputs, drop)
        last = previous(batch.words)
        recalled = self.recalled(last, previous(batch.objects, -1), encoded)
        x = drop(network.embed(layout.pack(last)) + layout.pack(recalled))
        x = unit_scale(layout.run(network.lstm, x, state))
        found = block.attend(layout.unpack(block.query(x)), encoded.attended, encoded.visible)
        x = drop(block.combine(x, layout.pack(found), drop))

        def read(rows: tf.Tensor) -> tf.Tensor:
            images = tf.gather(layout.rows, rows)
            queries = self.memory.query(tf.gather(x, rows))[:, None]
            reads = self.memory.read(queries, encoded.memory.gather(images))[:, 0]
            return masked(reads, tf.gather(encoded.readable, images))

        reads = layout.only(is_placeholder(layout.pack(batch.words)), read)
        return Logits(self.word_logits(x, encoded, layout.rows), reads, encoded.mention_logits)

    def step(
        self, words: tf.Tensor, slots: tf.Tensor, state: State, encoded: Encoded
    ) -> tuple[tf.Tensor, tf.Tensor, State]:
        """`forward` for one step of a search, as `BeamDescriber.search` takes it."""
        network, block = self.sequence_model, self.reader

        def rows(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(x, [-1, network.units])

        def beams(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(x, [*tf.unstack(tf.shape(words)), x.shape[-1]])

        x = network.embed(words) + self.recalled(words, slots, encoded)
        h, c = network.step(rows(x), (rows(state[0]), rows(state[1])))
        x = unit_scale(h)
        found = block.attend(beams(block.query(x)), encoded.attended, encoded.visible)
        x = block.combine(x, rows(found), NO_DROPOUT)
        reads = self.memory.read(beams(self.memory.query(x)), encoded.memory)
        reads = masked(reads, encoded.readable[:, None])
        images = tf.range(tf.size(words)) // tf.shape(words)[1]
        return beams(self.word_logits(x, encoded, images)), reads, (beams(h), beams(c))

    def costs(
        self, encoded: Encoded, inputs: Inputs, slots: Detections
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """What the search takes from the log-probability of each word and each slot, by image."""
        return tf.zeros([1, len(self.vocabulary)]), tf.zeros([1, self.max_slots])

    def write(self, scene: Scene, slots: Slots, request: RequestTensors) -> Candidates:
        inputs = self.inputs(scene.feature, slots.found, slots.geometry)
        encoded, state = self.encode(inputs, NO_DROPOUT)
        grammar = Grammar(self.vocabulary, self.max_slots, self.steps, terse=self.recognises)
        of_words, of_slots = self.costs(encoded, inputs, slots.found)
        costs = tf.concat([of_words, of_slots, of_slots], 1)
        costs = tf.where(slots.offer.allows(grammar.of_setting, grammar.people), costs, -IMPOSSIBLE)
        steering = encoded.mention_logits, costs, request.excluded
        return self.describer.search(
            self.step, state, encoded, grammar, inputs, slots.found, *steering
        )

    def get_config(self) -> dict[str, Any]:
        own = "max_slots min_score hide_labels hide_photos use_looks drop_novel smoothing".split()
        config = {name: getattr(self, name) for name in own}
        return {**super().get_config(), **config, "describer": dataclasses.asdict(self.describer)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Writer:
        return super().from_config({**config, "describer": BeamDescriber(**config["describer"])})
