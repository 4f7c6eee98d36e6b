"""SmolVLM's byte-level BPE tokenizer, in core TensorFlow ops so that an export needs no others.

It gives the ids of `tokenizer.json` for text in which no two spaces follow each other.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.common.tensors import index_in

START, AROUND_IMAGE, WHOLE_IMAGE = "<|im_start|>", "<fake_token_around_image>", "<global-img>"
IMAGE, END = "<image>", "<end_of_utterance>"
SPECIAL = START, AROUND_IMAGE, WHOLE_IMAGE, IMAGE, END
_WORD = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s"
"""GPT-2's pattern, with each digit on its own. No token spans two of its matches."""
_NO_MERGE = 1 << 30


def _byte_of_character() -> dict[str, int]:
    """The file writes a printable byte as itself, and the others as the characters from 256 on."""
    printable = [byte for byte in range(33, 256) if byte not in range(127, 161) and byte != 173]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(b): b for b in printable} | {chr(256 + n): b for n, b in enumerate(others)}


class Tokenizer:
    """Turns strings into token ids. The ids of `SPECIAL` come only from those exact strings.

    Args:
      file: The content of `tokenizer.json`.
      size: The number of the language model's embeddings.

    Attributes:
      special: The id of each of `SPECIAL`.
      texts: [size], each token's bytes; empty for tokens that are not text.
    """

    def __init__(self, file: Mapping[str, Any], size: int) -> None:
        ids, byte_of = file["model"]["vocab"], _byte_of_character()
        added = {token["content"]: token["id"] for token in file["added_tokens"]}
        self.size = size
        self.special = {name: added[name] for name in SPECIAL}
        self.texts = np.full(size, b"", object)
        for token in ids.keys() - added.keys():
            self.texts[ids[token]] = bytes(map(byte_of.__getitem__, token))
        self._of_byte = np.full(256, -1, np.int32)
        for character, byte in byte_of.items():
            self._of_byte[byte] = ids.get(character, -1)
        pairs = [m.split(" ") if isinstance(m, str) else m for m in file["model"]["merges"]]
        merges = np.array([(ids[a] * size + ids[b], ids[a + b]) for a, b in pairs], np.int64)
        self._ranks = np.argsort(merges[:, 0]).astype(np.int32)
        self._pairs, self._merged = merges[self._ranks, 0], merges[:, 1].astype(np.int32)

    def encode(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[N] strings to [N, (tokens)] ids."""
        marked = tf.strings.regex_replace(texts, _WORD, "\\0\x1f")
        special = index_in(texts, SPECIAL)
        words = tf.strings.split(tf.where(special >= 0, "", marked), "\x1f")
        letters = tf.strings.bytes_split(words.values)
        codes = tf.io.decode_raw(letters.values, tf.uint8, fixed_length=1)[:, 0]
        ids = letters.with_values(tf.gather(self._of_byte, tf.cast(codes, tf.int32)))
        tokens = self._merge(tf.ragged.boolean_mask(ids, ids >= 0).to_tensor(-1))
        plain = words.with_values(tf.ragged.boolean_mask(tokens, tokens >= 0)).merge_dims(1, 2)
        own = tf.gather(list(self.special.values()), tf.maximum(special, 0))[:, None]
        return tf.concat([tf.ragged.boolean_mask(own, special[:, None] >= 0), plain], 1)

    def _merge(self, words: tf.Tensor) -> tf.Tensor:
        """Joins each word's pair of the lowest rank until none is left. -1 is padding."""
        pairs, ranks, merged = map(tf.constant, (self._pairs, self._ranks, self._merged))
        words = tf.pad(words, [[0, 0], [0, 2]], constant_values=-1)
        places = tf.range(tf.shape(words)[1])

        def join(words: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            following = tf.pad(words[:, 1:], [[0, 0], [0, 1]], constant_values=-1)
            keys = tf.cast(words, tf.int64) * self.size + tf.cast(following, tf.int64)
            rows = tf.searchsorted(pairs, tf.reshape(keys, [-1]))
            rows = tf.reshape(tf.minimum(rows, len(self._pairs) - 1), tf.shape(keys))
            known = (tf.gather(pairs, rows) == keys) & (following >= 0)
            rank = tf.where(known, tf.gather(ranks, rows), _NO_MERGE)
            best = tf.reduce_min(rank, 1, keepdims=True)
            first = tf.reduce_min(tf.where(known & (rank == best), places, _NO_MERGE), 1, True)
            joined = tf.gather(merged, tf.where(best == _NO_MERGE, 0, best))
            changed = tf.where(places < first, words, tf.where(places == first, joined, following))
            return tf.ensure_shape(changed, [None, None]), tf.reduce_any(known)

        shapes = tf.TensorShape([None, None]), tf.TensorShape([])
        return tf.while_loop(lambda _, more: more, join, (words, True), shapes)[0]

    def lay_out(self, pieces: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Encodes rows of strings, [B, Q], each string on its own. Empty strings take no room.

        Returns:
          The ids [B, T], padded with 0, and the piece that each came from, padded with -1.
        """
        batch, count = tf.unstack(tf.shape(pieces, tf.int64))
        tokens = self.encode(tf.reshape(pieces, [-1]))
        owners = tokens.value_rowids()
        rows = tf.RaggedTensor.from_value_rowids(
            tokens.values, owners // count, batch, validate=False
        )
        return rows.to_tensor(), rows.with_values(tf.cast(owners % count, tf.int32)).to_tensor(-1)
