"""Beam search in the graph, with required tokens, written against a step function.

Requirements are met as in grid beam search (Hokamp and Liu 2017): there is one beam for each number
of requirements met so far, so a sentence that places a required word well need not outscore those
that leave it out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from dnoc_tf.modeling.tensors import any_length

IMPOSSIBLE = -1e9


class Next(NamedTuple):
    """What may follow each of the K sentences of each of A images.

    Attributes:
      scores: [A, K, C], of each choice.
      advances: Gives the choices that would meet a further requirement, [A, K, C].
      state: The next state.
      context: The next context, if it changes.
      tokens: [A, K, C], each choice's token, if the choices are a shortlist.
    """

    scores: tf.Tensor
    advances: Callable[[], tf.Tensor]
    state: Any
    context: Any = None
    tokens: tf.Tensor | None = None


class Found(NamedTuple):
    """Each image's best sentence.

    Attributes:
      total: [B], the sum of its choices' scores.
      weakest: [B], the lowest of them.
      tokens: [B, steps], with zeros in place of the end and after it.
    """

    total: tf.Tensor
    weakest: tf.Tensor
    tokens: tf.Tensor


Step = Callable[[tf.Tensor, tf.Tensor, Any, Any], tuple[Any, ...]]
"""Gives the fields of a `Next`, from the time, the tokens so far [A, K, T], a state of [A, K, ...]
tensors and a context of [A, ...] tensors."""


def beam_search(
    step: Step,
    state: Any,
    context: Any,
    required: tf.Tensor,
    steps: int,
    width: int,
    end: int,
    patience: float = 0.0,
) -> Found:
    """Finds each image's best sentence. The result does not depend on the rest of the batch.

    Args:
      state: A nest of [B, ...] tensors.
      context: A nest of [B, ...] tensors that the sentences of an image share.
      required: [B], how many requirements each sentence must meet before it may end.
      steps: The most tokens, including the end.
      width: Sentences in each beam.
      end: The choice that ends a sentence.
      patience: An image is done when its best finished sentence leads the others by this much.
        0 is exact if no score is positive.
    """
    batch = tf.size(required)
    banks = tf.reduce_max(tf.concat([required, [0]], 0)) + 1
    beams = banks * width
    met = tf.range(beams) // width

    def advance(time: tf.Tensor, images: Any, going: Any, best: Any) -> tuple[Any, ...]:
        (rows, context), (totals, weakest, tokens, state) = images, going
        scores, advances, state, changed, shortlist = Next(*step(time, tokens, state, context))
        context = context if changed is None else changed

        may_end = met == tf.gather(required, rows)[:, None]
        ended = tf.where(may_end, totals + scores[:, :, end], IMPOSSIBLE)
        better = tf.where(tf.reduce_max(ended, 1) > tf.gather(best[0], rows))[:, 0]
        finished = ended, tf.minimum(weakest, scores[:, :, end]), tokens
        winners = (tf.gather(each, tf.argmax(ended, 1), batch_dims=1) for each in finished)
        best = tuple(
            tf.tensor_scatter_nd_update(
                old, tf.gather(rows, better)[:, None], tf.gather(new, better)
            )
            for old, new in zip(best, winners, strict=True)
        )

        count, before = tf.shape(scores)[2], totals
        scores += totals[:, :, None] + tf.one_hot(end, count, IMPOSSIBLE, 0.0)
        totals, chosen = tf.cond(
            banks > 1,
            lambda: _best_by_bank(scores, advances(), banks, width),
            lambda: tuple(tf.math.top_k(tf.reshape(scores, [-1, width * count]), width)),
        )
        before, weakest, tokens, state = tf.nest.map_structure(
            lambda t: tf.gather(t, chosen // count, batch_dims=1), (before, weakest, tokens, state)
        )
        weakest = tf.minimum(weakest, totals - before)
        token = chosen % count
        if shortlist is not None:
            token = tf.gather(tf.reshape(shortlist, [-1, beams * count]), chosen, batch_dims=1)
        tokens += token[:, :, None] * tf.one_hot(time, steps, dtype=tf.int32)

        keep = tf.where(tf.reduce_max(totals, 1) + patience > tf.gather(best[0], rows))[:, 0]
        left = (rows, context), (totals, weakest, tokens, state)
        left = tf.cond(
            tf.size(keep) < tf.size(rows),
            lambda: tf.nest.map_structure(lambda t: tf.gather(t, keep), left),
            lambda: left,
        )
        shaped = tf.nest.map_structure(tf.ensure_shape, (*left, best), shapes)
        return time + 1, *shaped

    images = (tf.range(batch), context)
    going = (
        tf.tile(tf.one_hot([0], beams, 0.0, IMPOSSIBLE), [batch, 1]),
        tf.zeros([batch, beams]),
        tf.zeros([batch, beams, steps], tf.int32),
        tf.nest.map_structure(lambda t: tf.repeat(t[:, None], beams, 1), state),
    )
    best = (tf.fill([batch], IMPOSSIBLE / 2), tf.zeros([batch]), tf.zeros([batch, steps], tf.int32))
    shapes = (any_length(images), any_length(going, 2), any_length(best))
    *_, best = tf.while_loop(
        lambda time, images, *_: (time < steps) & (tf.size(images[0]) > 0),
        advance,
        (0, images, going, best),
        (tf.TensorShape([]), *shapes),
    )
    return Found(*best)


def _best_by_bank(
    scores: tf.Tensor, advances: tf.Tensor, banks: tf.Tensor, width: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Fills each beam from its own sentences, and from those of the beam below that advance.

    Returns the totals [A, K], and each one's place among the image's K * C candidates.
    """
    size = width * tf.shape(scores)[2]
    stay = tf.reshape(tf.where(advances, IMPOSSIBLE, scores), [-1, banks, size])
    rise = tf.reshape(tf.where(advances, scores, IMPOSSIBLE), [-1, banks, size])
    rise = tf.pad(rise[:, :-1], [[0, 0], [1, 0], [0, 0]], constant_values=IMPOSSIBLE)
    totals, chosen = tf.math.top_k(tf.concat([rise, stay], 2), width)
    chosen = tf.maximum(chosen + (tf.range(banks)[:, None] - 1) * size, 0)
    return tf.reshape(totals, [-1, banks * width]), tf.reshape(chosen, [-1, banks * width])
