"""The Decoupled Novel Object Captioner, as the paper gives it (sections 3.4 and 3.5)."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import gin
import keras
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.tensors import index_in
from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.beam_search import IMPOSSIBLE
from dnoc_tf.modeling.choosing import Candidates, Sentences
from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layouts import Layout
from dnoc_tf.modeling.losses import step_weights
from dnoc_tf.modeling.paper.caption_batches import Batch
from dnoc_tf.modeling.paper.lrcn import Lrcn
from dnoc_tf.modeling.paper.lstm_writer import Logits
from dnoc_tf.modeling.paper.object_memory import Memory, ObjectMemory
from dnoc_tf.modeling.paper.sequence_model import Lstm
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.selection.grouping import top_boxes
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import MemoryRules, Slots
from dnoc_tf.text.placeholders import exact_placeholders
from dnoc_tf.text.vocabulary import GO_ID, PAD_ID, PL_ID, PL_PLURAL_ID, UNK_ID, Vocabulary
from dnoc_tf.vision.scene import Scene, Widths


class Inputs(NamedTuple):
    """An image and its top detections."""

    feature: tf.Tensor  # [B, F]
    object_features: tf.Tensor  # [B, N_det, N_f]
    classes: tf.Tensor  # [B, N_det], -1 for an empty slot


class Filler(abc.ABC):
    """Chooses the detection that takes a placeholder's place."""

    @abc.abstractmethod
    def preferences(
        self, layer: ObjectMemory, states: tf.Tensor, memory: Memory, places: tf.Tensor
    ) -> tf.Tensor:
        """Scores each slot, [P, N_det], for P placeholders. The best filled slot is taken.

        Args:
          states: [P, H], the states that emitted them.
          memory: Each one's image's memory.
          places: [P], each one's position in its sentence.
        """


@gin.configurable
class ReadMemory(Filler):
    """Eq. 6's arg max among the classes in the memory; of that class, the best-fitting box."""

    def preferences(
        self, layer: ObjectMemory, states: tf.Tensor, memory: Memory, places: tf.Tensor
    ) -> tf.Tensor:
        query = layer.query(states)[:, None]
        present = tf.reduce_sum(memory.values, 1) > 0
        answer = tf.argmax(tf.where(present, layer.read(query, memory)[:, 0], IMPOSSIBLE), -1)
        holds_answer = tf.gather(memory.values, answer, axis=2, batch_dims=1) > 0
        return tf.where(holds_answer, layer.address(query, memory)[:, 0], IMPOSSIBLE)


@gin.configurable
class RandomDetection(Filler):
    """The ablation "w/o object memory": any of the top detections, at random.

    The draw is a hash of the seed, the detected classes, the slot and the position, so a photo gets
    the same caption in any batch.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def preferences(
        self, layer: ObjectMemory, states: tf.Tensor, memory: Memory, places: tf.Tensor
    ) -> tf.Tensor:
        text = tf.strings.as_string
        classes = tf.strings.reduce_join(text(tf.argmax(memory.values, -1)), 1, separator=" ")
        slots = text(tf.range(memory.values.shape[1]))
        draw = (classes + " at " + text(places))[:, None] + f" with {self.seed} for " + slots
        return tf.cast(tf.strings.to_hash_bucket_fast(draw, 1 << 20), tf.float32)


@keras.saving.register_keras_serializable("dnoc_tf")
@gin.configurable(denylist=["vocabulary", "widths", "lstm"])
class Dnoc(Lrcn):
    """SM-P writes a template, and the object memory fills its placeholders.

    Keys are made from the detector's own features or, if it has none, from the encoder's.

    Args:
      n_det: N_det, how many of the best detections are written to the memory.
      caption_n_det: Another N_det for captioning with the same weights.
      filler: By default `ReadMemory`.
      dropout: On the image, the LSTM's input and output, object features, keys and the query.
      query_map: Whether the query gets a second matrix. The paper and its release have one.
      key_activation: The paper's keys are linear. Its release has "relu".
    """

    never_written = (PAD_ID, GO_ID, UNK_ID, PL_PLURAL_ID)

    def __init__(
        self,
        vocabulary: Vocabulary,
        widths: Widths,
        n_det: int = 4,
        caption_n_det: int | None = None,
        filler: Filler | None = None,
        dropout: float = 0.5,
        lstm: Lstm | None = None,
        query_map: bool = False,
        key_activation: str | None = None,
    ) -> None:
        super().__init__(vocabulary, widths, dropout, lstm)
        self.n_det = n_det
        self.caption_n_det = n_det if caption_n_det is None else caption_n_det
        if min(n_det, self.caption_n_det) < 0:
            raise DnocError("Dnoc.n_det and Dnoc.caption_n_det cannot be negative.")
        self.filler = filler or ReadMemory()
        self.widths = widths._replace(encoder_key=0) if widths.detector_key else widths
        self.max_detections = max(n_det, self.caption_n_det)
        self.memory_rules = MemoryRules(vocabulary, self.caption_n_det)
        key_width = widths.detector_key or widths.encoder_key
        units, classes = self.lstm.units, vocabulary.labels
        self.memory = ObjectMemory(key_width, units, len(classes), None, query_map, key_activation)
        # In training. Unscaled, the memory's gradient drowns the words'. No arg max depends on it.
        self.query_scale = units**-0.5
        # Eq. 7: W_pd, each word with its class.
        self._paired_and_detected = {c: n for n, c in enumerate(classes) if c in vocabulary.ids}

    def inputs(self, feature: tf.Tensor, top: Detections) -> Inputs:
        keys = top.detector_keys if self.widths.detector_key else top.encoder_keys
        return Inputs(feature, keys, index_in(top.labels, list(self.vocabulary.labels)))

    def training_inputs(self, scene: Scene) -> tuple[Inputs, tf.Tensor]:
        top = top_boxes(scene.detections, self.n_det)
        return self.inputs(scene.feature, top), top.labels

    def targets(self, tokens: Sequence[str], memory: Sequence[str]) -> tuple[list[int], list[int]]:
        template = exact_placeholders(tokens[: self.max_words], self._paired_and_detected)
        classes = [self._paired_and_detected[label] if label else -1 for label in template.labels]
        return super().targets(template.tokens, memory)[0], classes

    def forward(self, batch: Batch, layout: Layout, drop: Dropout) -> Logits:
        states = self.sequence_model.states(batch.inputs.feature, batch.words, layout, drop)
        memory = self.memory.write(batch.inputs.object_features, batch.inputs.classes, drop)

        def read(rows: tf.Tensor) -> tf.Tensor:
            queries = drop(self.memory.query(tf.gather(states, rows)) * self.query_scale)[:, None]
            return self.memory.read(queries, memory.gather(tf.gather(layout.rows, rows)))[:, 0]

        reads = layout.only(layout.pack(batch.words) == PL_ID, read)
        return Logits(self.sequence_model.logits(drop(states)), reads)

    def read_weights(self, batch: Batch) -> tf.Tensor:
        """As in the authors' release, a caption's reads together weigh as much as its words."""
        return step_weights(batch.words == PL_ID, batch.weights)

    def is_decayed(self, path: str) -> bool:
        """Not the memory's. Its read is a logit, which the L2 term would flatten."""
        return super().is_decayed(path) and not path.startswith(self.memory.name)

    def write(self, scene: Scene, slots: Slots, request: RequestTensors) -> Candidates:
        """Section 3.4's three steps. With an empty memory, <PL> stays in the sentence."""
        found, states = self.search(scene.feature)
        words, inputs = found.tokens[:, 0], self.inputs(scene.feature, slots.found)
        memory = self.memory.write(inputs.object_features, inputs.classes)

        filled = inputs.classes >= 0
        places = tf.where((words == PL_ID) & tf.reduce_any(filled, 1, keepdims=True))
        images = places[:, 0]
        preferences = self.filler.preferences(
            self.memory, tf.gather_nd(states, places), memory.gather(images), places[:, 1]
        )
        best = tf.argmax(tf.where(tf.gather(filled, images), preferences, IMPOSSIBLE), -1, tf.int32)
        chosen = tf.tensor_scatter_nd_update(-tf.ones_like(words), places, best)

        template = self.spell(words)
        labels = " " + tf.gather(slots.found.labels, tf.maximum(chosen, 0), batch_dims=1)
        sentence = template, tf.where(chosen >= 0, labels, template), chosen
        return Candidates(Sentences(*(part[:, None] for part in sentence)), found)

    def get_config(self) -> dict[str, Any]:
        filler = {"class": type(self.filler).__name__, "config": vars(self.filler)}
        own = {"n_det": self.n_det, "caption_n_det": self.caption_n_det, "filler": filler}
        memory = {name: getattr(self.memory, name) for name in ("query_map", "key_activation")}
        return {**super().get_config(), **own, **memory}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Writer:
        kind = {kind.__name__: kind for kind in Filler.__subclasses__()}[config["filler"]["class"]]
        config = {"query_map": True, **config}  # Stored since format version 5.
        return super().from_config({**config, "filler": kind(**config["filler"]["config"])})
