"""What the decoder reads before it writes, as strings for `Tokenizer.lay_out`.

User: <the image> Hints: 2 dog, "NO ENTRY",      the opening, which lists the memory
Caption. Assistant                               the task
on dogs:                                         the request: what the sentence must name
"""

import enum

import tensorflow as tf

from dnoc_tf.modeling.fluent.tokenizer import AROUND_IMAGE, END, IMAGE, START, WHOLE_IMAGE
from dnoc_tf.text import quotations, word_lists

OBJECT_SLOTS = 8
SLOTS = OBJECT_SLOTS + quotations.MOST_LINES
_BEFORE_IMAGE = START, "User:", AROUND_IMAGE, WHOLE_IMAGE
_AFTER_IMAGE = AROUND_IMAGE, "Hints:"
_LARGEST_COUNT = 9
LEFT, RIGHT = 1, 2
TASKS = [[f"\n{task}.", END, "\nAssistant"] for task in ("Caption", "Describe")]
"""For one sentence, and for several."""


class Asked(enum.IntEnum):
    """Whether a sentence must name a slot, and in which number or as a proper noun."""

    NO = 0
    ANY = 1
    SINGULAR = 2
    PLURAL = 3
    NAMED = 4
    SETTING = 5  # No slot is named, and the sentence tells only the setting.


def opening(
    grid: tf.Tensor, nouns: tf.Tensor, counts: tf.Tensor, sides: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The pieces [B, Q] of a grid [B, N, G] and its slots, and which of them, [S], name the slots.

    Args:
      nouns: [B, S, 2], the singular and the plural that the decoder reads for each slot, or "".
      counts: [B, S], how many objects each slot stands for.
      sides: [B, S], `LEFT` or `RIGHT` where two slots have one noun, and else 0.
    """
    batch, filled = tf.shape(grid)[0], nouns[..., 0] != ""
    number = " " + tf.strings.as_string(tf.minimum(counts, _LARGEST_COUNT))
    hints = tf.where(counts > 1, number, "") + " " + nouns[..., 0]
    hints += tf.gather(["", " left", " right"], sides)
    hints = tf.stack([hints, tf.fill([batch, SLOTS], ",")], 2)
    start = [
        tf.tile([_BEFORE_IMAGE], [batch, 1]),
        tf.where(tf.reduce_any(grid != 0, 2), IMAGE, ""),
        tf.tile([_AFTER_IMAGE], [batch, 1]),
    ]
    start = tf.concat(start, 1)
    pieces = tf.concat([start, tf.reshape(tf.where(filled[..., None], hints, ""), [batch, -1])], 1)
    return pieces, tf.shape(start)[1] + 2 * tf.range(SLOTS)


def request(nouns: tf.Tensor, asked: tf.Tensor) -> tf.Tensor:
    """One piece for each row of `Asked` values, [B, S]. Its colon is a piece of its own."""
    said = tf.where(asked == Asked.PLURAL, nouns[..., 1], nouns[..., 0])
    before = {Asked.SINGULAR: " a ", Asked.NAMED: f" {word_lists.NAMING} "}
    said = tf.gather([before.get(each, " ") for each in Asked], asked) + said + ","
    listed = tf.strings.reduce_join(tf.where(asked == Asked.NO, "", said), -1)
    listed = tf.where(tf.reduce_any(asked == Asked.SETTING, -1), " the setting,", listed)
    return tf.strings.regex_replace(listed, "^(.+),$", r" on\1")


def last_tokens(owners: tf.Tensor, pieces: tf.Tensor) -> tf.Tensor:
    """[B, S], where each of the `pieces`, [S], ends, given each token's piece, [B, T]."""
    places = tf.range(tf.shape(owners)[1])
    return tf.reduce_max(tf.where(owners[:, None] == pieces[:, None], places, 0), 2)


def with_image(embeddings: tf.Tensor, is_image: tf.Tensor, grid: tf.Tensor) -> tf.Tensor:
    """Puts a grid's tokens, in order, in the places of `IMAGE` among embeddings [B, T, W]."""
    cells = tf.maximum(tf.cumsum(tf.cast(is_image, tf.int32), 1) - 1, 0)
    grid = tf.pad(grid, [[0, 0], [0, 1], [0, 0]])  # An image with no photo has no cell.
    return tf.where(is_image[..., None], tf.gather(grid, cells, batch_dims=1), embeddings)
