"""The fluent writer: DNOC with a pretrained language model in the place of the LSTM."""

import dataclasses
from typing import Any

import gin
import keras
import tensorflow as tf

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.modeling import losses
from dnoc_tf.modeling.choosing import Candidates, Sentences
from dnoc_tf.modeling.fluent import batches, listing, prompt
from dnoc_tf.modeling.fluent.batches import IGNORE_INDEX, Batch
from dnoc_tf.modeling.fluent.decoder import Adapter, Decoder, Sizes, pretrained, tokenizer_of
from dnoc_tf.modeling.fluent.eight_bit_decoder import EightBitDecoder, LearningDecoder
from dnoc_tf.modeling.fluent.examples import ExampleBuilder
from dnoc_tf.modeling.fluent.hints import Hints, hints_of
from dnoc_tf.modeling.fluent.pointer import Pointer
from dnoc_tf.modeling.fluent.prompt import Asked
from dnoc_tf.modeling.fluent.search import FluentSearch, Prompted
from dnoc_tf.modeling.fluent.shortening import Shortening
from dnoc_tf.modeling.fluent.spelling import spell
from dnoc_tf.modeling.fluent.tokenizer import IMAGE
from dnoc_tf.modeling.fluent.training_memory import Augmentation
from dnoc_tf.modeling.layouts import Layout
from dnoc_tf.modeling.writer import TrainingData, Writer
from dnoc_tf.records.manifest import Records
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import MemoryRules, Slots
from dnoc_tf.text import names, nouns, quotations
from dnoc_tf.text.vocabulary import SPECIAL, Vocabulary
from dnoc_tf.vision import hub
from dnoc_tf.vision.scene import Scene, Widths
from dnoc_tf.vision.smolvlm import SmolVlmTower, smolvlm_files

_MAX_MENTIONS = 6
_PARTS = {"search": FluentSearch, "shortening": Shortening}


@keras.saving.register_keras_serializable("dnoc_tf")
@gin.configurable(denylist=["vocabulary", "widths", "search", "shortening"])
class FluentDnoc(Writer):
    """SmolVLM's decoder writes words and placeholders, and the object memory fills the latter.

    Only an adapter and the memory are trained. It is an *open* model.

    Args:
      source: By default `SmolVlmTower.source`, and it must be the same model.
      rank: Of the adapter.
      min_score: The least score with which one of the detector's findings becomes a hint.
      search: By default gin's, as is `shortening`.
    """

    open_vocabulary = True
    recognises = True
    match_weight = 1.0
    options = ("excluded", "allowed", "detail")

    def __init__(
        self,
        vocabulary: Vocabulary,
        widths: Widths,
        source: str | None = None,
        rank: int = 8,
        min_score: float = 0.8,
        search: FluentSearch | None = None,
        shortening: Shortening | None = None,
    ) -> None:
        super().__init__(vocabulary, widths)
        if not widths.grid:
            raise DnocError("FluentDnoc needs Vision.grid_encoder = @SmolVlmTower().")
        self.source = source
        self.rank = rank
        self.min_score = min_score
        self.search = search or FluentSearch()
        self.shortening = shortening or Shortening()
        self.augmentation = Augmentation()
        self.widths = Widths(grid=widths.grid)
        self.memory_rules = MemoryRules(
            vocabulary,
            prompt.OBJECT_SLOTS,
            by_class=True,
            max_mentions=_MAX_MENTIONS,
            min_hint_score=min_score,
            lines=quotations.MOST_LINES,
        )
        self.files = smolvlm_files(source) if source else SmolVlmTower().files
        self.backbone = self.files.pinned()
        sizes = Sizes.of(self.files)
        self.adapter = Adapter(sizes, rank)
        self.pointer = Pointer(sizes.width)
        self._eight_bits: Decoder | None = None

    @classmethod
    def own_vocabulary(cls, counted: Vocabulary) -> Vocabulary:
        """Its words are the tokenizer's. It keeps the labels, and the nouns that it can read."""
        labels = {label: names.name_of(label) for label in counted.labels}
        return Vocabulary(
            SPECIAL, labels, counted.known, counted.novel, nouns=list(nouns.built_in())
        )

    def frozen(self) -> dict[str, Any]:
        return {"decoder": {"name": "SmolVLM", "weights": self.files.digest()}}

    def use_eight_bits(self) -> None:
        # Keras would take a layer for a part of this model.
        object.__setattr__(self, "_eight_bits", EightBitDecoder(self.files, self.adapter))

    def _decoder(self) -> Decoder:
        return self._eight_bits or pretrained(self.files)

    def _embed(self, decoder: Decoder, ids: tf.Tensor, grid: tf.Tensor) -> tf.Tensor:
        tokenizer = tokenizer_of(self.files)
        if grid.shape[-1] != decoder.sizes.width:
            raise DnocError("FluentDnoc.source must be the same model as SmolVlmTower.source.")
        return prompt.with_image(decoder.embed(ids), ids == tokenizer.special[IMAGE], grid)

    def training_data(self, records: Records, batch_size: int, seed: int) -> TrainingData:
        builder = ExampleBuilder(self.augmentation, self.vocabulary, HeldOut(records.held_out))
        tokenizer = tokenizer_of(self.files)
        return batches.training_data(records, builder, tokenizer, self.min_score, batch_size, seed)

    def replica_losses(
        self, batch: Batch, layout: type[Layout], seed: tf.Tensor | None
    ) -> losses.Losses:
        """Eq. 10 to 13. <PL>'s probability is that of all the placeholders together."""
        in_eight_bits = runtime.precision() == "int8"
        decoder = (
            pretrained(self.files, LearningDecoder) if in_eight_bits else pretrained(self.files)
        )
        x = self._embed(decoder, batch.ids, batch.grid)
        states = decoder.states(x, batch.visible(), self.adapter)[0]
        memory = self.pointer.write(states, batch.slot_ends)

        taught = tf.where(batch.choices != IGNORE_INDEX)
        photos, before = taught[:, 0], tf.gather_nd(states, taught - [0, 1])
        ids, choices, free = (
            tf.gather_nd(x, taught) for x in (batch.ids, batch.choices, batch.free)
        )
        words = decoder.logits(before)
        of_nouns = tf.gather(words, tf.gather(batch.first_ids, photos), batch_dims=1)
        placeholders = self.pointer.placeholders(
            before[:, None], memory.gather(photos), of_nouns[:, None], free[:, None]
        )[:, 0]

        logits = tf.concat([words, tf.reduce_logsumexp(placeholders, 1, keepdims=True)], 1)
        targets = tf.where(choices >= 0, words.shape[1], ids)
        weights = tf.gather(batch.weights, photos)
        read = losses.memory_loss(placeholders, choices, tf.where(choices >= 0, weights, 0.0))
        return read._replace(sequence=losses.sequence_loss(logits, targets, weights))

    def read_prompt(
        self, grid: tf.Tensor, hints: Hints, detail: tf.Tensor, setting_only: tf.Tensor
    ) -> tuple[Prompted, tf.Tensor]:
        """Fills the cache and the memory. Also gives the cache's real places, [B, cached]."""
        tokenizer, decoder, batch = tokenizer_of(self.files), self._decoder(), tf.shape(grid)[0]
        opening, pieces = prompt.opening(grid, hints.nouns, hints.found.counts, hints.sides)
        task = tf.tile(tf.gather(prompt.TASKS, [tf.cast(detail, tf.int32)]), [batch, 1])
        is_empty = (setting_only & tf.reduce_all(hints.found.labels == "", 1))[:, None]
        request = prompt.request(hints.nouns, tf.where(is_empty, Asked.SETTING, hints.asked))[
            :, None
        ]
        ids, owners = tokenizer.lay_out(tf.concat([opening, task, request], 1))
        real, places = owners >= 0, tf.range(tf.shape(ids)[1])
        visible = real[..., None] & (places <= places[:, None])
        empty = decoder.empty_cache(batch)
        states, cache = decoder.states(
            self._embed(decoder, ids, grid), visible, self.adapter, empty
        )
        return Prompted(cache, self.pointer.write(states, prompt.last_tokens(owners, pieces))), real

    def step(
        self,
        ids: tf.Tensor,
        visible: tf.Tensor,
        prompted: Prompted,
        first_ids: tf.Tensor,
        free: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, Prompted]:
        """Reads one more token, [A, K], of each sentence.

        Args:
          visible: [A, K, cached + K], each sentence's tokens.
          first_ids: [A, 2 * S], the first token of each placeholder's noun.
          free: [A, K, S], the slots that may be named.

        Returns:
          The log-probabilities of the words, [A, K, V], and of the placeholders; and the new cache.
        """
        decoder = self._decoder()
        states, cache = decoder.states(decoder.embed(ids), visible, self.adapter, prompted.cache)
        words = decoder.logits(tf.reshape(states, [-1, states.shape[-1]]))
        words = tf.reshape(words, [*tf.unstack(tf.shape(ids)), words.shape[-1]])
        of_nouns = tf.gather(words, first_ids, axis=2, batch_dims=1)
        placeholders = self.pointer.placeholders(states, prompted.memory, of_nouns, free)
        both = tf.nn.log_softmax(tf.concat([words, placeholders], 2))
        words, placeholders = tf.split(both, [words.shape[-1], 2 * prompt.SLOTS], 2)
        return words, placeholders, prompted._replace(cache=cache)

    def write(self, scene: Scene, slots: Slots, request: RequestTensors) -> Candidates:
        """Prompts, searches, spells and shortens. Too many required names become a plain list."""
        tokenizer, every = tokenizer_of(self.files), hints_of(slots.found, self.vocabulary)
        as_list = listing.needs_a_list(every)[:, None]
        hints = every._replace(asked=tf.where(as_list, Asked.NO, every.asked))
        prompted, real = self.read_prompt(
            scene.grid, hints, request.detail, slots.offer.setting_only
        )
        found = self.search.run(self.step, tokenizer, prompted, real, hints, slots.offer, request)
        written = spell(found, hints, tokenizer, self.shortening, request.detail)
        lists = listing.listed(every, request.detail, found.tokens.shape[-1])
        pairs = zip(lists, written.sentences, strict=True)
        either = Sentences(*(tf.where(as_list[..., None], x[:, None], y) for x, y in pairs))
        return written._replace(sentences=either)

    def get_config(self) -> dict[str, Any]:
        own = {"source": hub.portable(self.source), "rank": self.rank, "min_score": self.min_score}
        parts = {name: dataclasses.asdict(getattr(self, name)) for name in _PARTS}
        return super().get_config() | own | parts

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Writer:
        parts = {name: kind(**config.get(name, {})) for name, kind in _PARTS.items()}
        return super().from_config(config | parts)
