"""The fluent writer's training batches. A row is a photo with all its sentences."""

import functools
import math
import random
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Detection
from dnoc_tf.modeling.fluent import prompt
from dnoc_tf.modeling.fluent.examples import ExampleBuilder, Piece
from dnoc_tf.modeling.fluent.prompt import SLOTS
from dnoc_tf.modeling.fluent.tokenizer import END, Tokenizer
from dnoc_tf.modeling.fluent.training_memory import Slot
from dnoc_tf.modeling.writer import TrainingData
from dnoc_tf.records import reading, schema
from dnoc_tf.records.manifest import Records
from dnoc_tf.records.reading import no_autograph
from dnoc_tf.vision.scene import Widths

IGNORE_INDEX, WORD = -2, -1
"""`Batch.choices` of a token that no loss counts, and of one that is not a placeholder."""
_SHUFFLE_BUFFER = 4096


class Batch(NamedTuple):
    """Photos to train on. Their tokens form a tree: the opening, then two tasks, then sentences."""

    grid: tf.Tensor  # [B, N, G]
    ids: tf.Tensor  # [B, T]
    tasks: tf.Tensor  # [B, T]: 1 in the opening, 2 or 3 from a task on, and 0 for padding
    texts: tf.Tensor  # [B, T]: from a request on, its sentence's number from 1; before that 0
    choices: (
        tf.Tensor
    )  # [B, T]: `Piece.choice` at a placeholder's first token, WORD or IGNORE_INDEX
    free: tf.Tensor  # [B, T, S], the slots that could be named in each token's place
    slot_ends: tf.Tensor  # [B, S], the last token of each slot's hint
    first_ids: tf.Tensor  # [B, 2 * S], the first token of each slot's singular, then its plural
    weights: tf.Tensor  # [B], one over the number of taught tokens in the global batch

    def visible(self) -> tf.Tensor:
        """[B, T, T]: a token sees the earlier ones on its way from the root."""
        places = tf.range(tf.shape(self.ids)[1])
        tasks = self.tasks[:, None]
        texts = self.texts[:, None]
        on_its_way = (tasks == 1) | (tasks == self.tasks[..., None])
        on_its_way &= (texts == 0) | (texts == self.texts[..., None])
        return on_its_way & (places <= places[:, None]) & (self.tasks > 0)[..., None]


def _drawn(
    builder: ExampleBuilder, min_score: float, seed: np.ndarray, *photo: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`ExampleBuilder.example`, from arrays to arrays. Each sentence is a padded row of pieces."""
    labels, boxes, scores, *sentences = photo
    rows = zip(labels, boxes.tolist(), scores, strict=True)
    found = [Detection(label.decode(), box) for label, box, score in rows if score >= min_score]
    captions, descriptions = ([text.decode() for text in texts] for texts in sentences)
    slots, texts = builder.example(found, captions, descriptions, random.Random(str(seed.tolist())))
    slots += [Slot("", "", 0, False)] * (SLOTS - len(slots))
    length = max(len(text.pieces) for text in texts)
    pieces = [
        [
            *t.pieces,
            *[Piece("", WORD, 0)] * (length - len(t.pieces)),
            Piece(END, WORD, t.pieces[-1].used),
        ]
        for t in texts
    ]
    return (
        np.array([[form.encode() for form in slot[:2]] for slot in slots], object),
        np.array([[piece.text.encode() for piece in row] for row in pieces], object),
        np.array([slot[2:] for slot in slots], np.int32),
        np.array([[piece[1:] for piece in row] for row in pieces], np.int32),
        np.array([[text.is_description, *text.asked] for text in texts], np.int32),
    )


def _row(tokenizer: Tokenizer, grid: tf.Tensor, *drawn: tf.Tensor) -> Batch:
    """One photo's row of a batch, from what `_drawn` gives."""
    shapes = [SLOTS, 2], [None, None], [SLOTS, 3], [None, None, 2], [None, 1 + SLOTS]
    nouns, sentences, of_slots, of_pieces, of_texts = map(tf.ensure_shape, drawn, shapes)
    task, count = of_texts[:, 0], tf.shape(of_texts)[0]
    opening, hints = prompt.opening(
        grid[None], nouns[None], *tf.unstack(of_slots[None, :, ::2], 2, 2)
    )
    tasks = tf.where(tf.reduce_any(task == [[0], [1]], 1, True), prompt.TASKS, "")
    requests = tf.stack([prompt.request(nouns, of_texts[:, 1:]), tf.fill([count], ":")], 1)
    texts = tf.concat([requests, sentences], 1)

    def in_order(*values: tf.Tensor) -> tf.Tensor:
        """A value for each piece, from those for the opening, the tasks and the texts."""
        parts = zip(values, (opening, tasks, texts), strict=True)
        return tf.concat([tf.reshape(tf.broadcast_to(v, tf.shape(p)), [-1]) for v, p in parts], 0)

    ids, owners = tokenizer.lay_out(in_order(opening, tasks, texts)[None])

    def by_token(*values: tf.Tensor) -> tf.Tensor:
        return tf.gather(in_order(*values), owners[0])

    of_pieces = tf.pad(of_pieces, [[0, 0], [2, 0], [0, 0]], constant_values=IGNORE_INDEX)
    choices, used = (
        by_token(IGNORE_INDEX, IGNORE_INDEX, of_pieces[..., field]) for field in (0, 1)
    )
    goes_on = (choices >= 0) & (owners[0] == tf.roll(owners[0], 1, 0))  # The rest of a noun.
    first_ids = tokenizer.encode(" " + tf.reshape(tf.transpose(nouns), [-1])).to_tensor()[:, 0]
    return Batch(
        grid=grid,
        ids=ids[0],
        tasks=by_token(1, [[2], [3]], 2 + task[:, None]),
        texts=by_token(0, 0, 1 + tf.range(count)[:, None]),
        choices=tf.where(goes_on, WORD, choices),
        free=(used[:, None] // 2 ** tf.range(SLOTS) % 2 == 0) & (of_slots[:, 1] > 0),
        slot_ends=prompt.last_tokens(owners, hints)[0],
        first_ids=first_ids,
        weights=tf.constant(1.0),
    )


@no_autograph
def _weighted(batch: Batch) -> Batch:
    choices = tf.where(batch.tasks > 0, batch.choices, IGNORE_INDEX)
    taught = tf.math.count_nonzero(choices != IGNORE_INDEX, dtype=tf.float32)
    return batch._replace(choices=choices, weights=batch.weights / taught)


def training_data(
    records: Records,
    builder: ExampleBuilder,
    tokenizer: Tokenizer,
    min_score: float,
    batch_size: int,
    seed: int,
) -> TrainingData:
    """Detections below `min_score` are left out of the memories."""
    widths, draw = Widths(grid=records.widths.grid), functools.partial(_drawn, builder, min_score)

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        own_seed = reading.epoch_seed(seed, number)

        @no_autograph
        def row(place: tf.Tensor, serialized: tf.Tensor) -> Batch:
            header, scene = schema.parse(serialized[None], widths)
            found = scene.detections
            photo = found.labels, found.boxes, found.scores, header.captions, header.descriptions
            given = [tf.stack([own_seed, place]), *(column[0] for column in photo)]
            drawn = tf.numpy_function(draw, given, [tf.string] * 2 + [tf.int32] * 3, stateful=False)
            return _row(tokenizer, scene.grid[0], *drawn)

        return (
            reading.shuffled_shards(records, own_seed)
            .map(no_autograph(lambda _, serialized: serialized))
            .shuffle(_SHUFFLE_BUFFER, own_seed, reshuffle_each_iteration=False)
            .enumerate()
            .map(row)
            .padded_batch(batch_size)
            .map(_weighted)
        )

    return TrainingData(math.ceil(records.split("train").images / batch_size), epoch)
