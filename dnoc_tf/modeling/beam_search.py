"""Beam search in the graph, with required tokens, written against a step function.

Requirements are met as in grid beam search (Hokamp and Liu 2017): there is one beam for each number
of requirements met so far, so a sentence that places a required word well need not outscore those
that leave it out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from dnoc_tf.common.tensors import any_length

IMPOSSIBLE = -1e9


class Next(NamedTuple):
    """What may follow each of the K sentences of each of A images.

    Attributes:
      log_probs: [A, K, C], the model's own for each choice.
      scores: [A, K, C], the same with bonuses and bans. The search goes by these.
      advances: Gives the choices that would meet a further requirement, [A, K, C].
      state: The next state.
      context: The next context, if it changes.
      tokens: [A, K, C], each choice's token, if the choices are a shortlist.
    """

    log_probs: tf.Tensor
    scores: tf.Tensor
    advances: Callable[[], tf.Tensor]
    state: Any
    context: Any = None
    tokens: tf.Tensor | None = None


class Found(NamedTuple):
    """K sentences for each image. Each field is [B, K, T], with zeros after a sentence's end.

    Attributes:
      tokens: With a zero for the end too.
      log_probs: The model's own, for each token and for the end.
      scores: The same with the search's bonuses. They sum to `IMPOSSIBLE` / 2 in a row that is no
        sentence.
    """

    tokens: tf.Tensor
    log_probs: tf.Tensor
    scores: tf.Tensor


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
    """Finds each image's `width` best sentences, whatever else is in the batch.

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
        (rows, context), (totals, so_far, state) = images, going
        choices = Next(*step(time, so_far.tokens, state, context))
        context = context if choices.context is None else choices.context
        count, now = tf.shape(choices.scores)[2], tf.one_hot(time, steps)

        def extended(sentences: Found, *last: tf.Tensor) -> Found:
            pairs = zip(sentences, last, strict=True)
            return Found(*(old + new[..., None] * tf.cast(now, old.dtype) for old, new in pairs))

        ends = 0 * so_far.tokens[..., 0], choices.log_probs[..., end], choices.scores[..., end]
        ended = tf.where(met == tf.gather(required, rows)[:, None], totals + ends[2], IMPOSSIBLE)
        best = _with_ended(best, rows, (ended, extended(so_far, *ends)))

        scores = choices.scores + totals[:, :, None] + tf.one_hot(end, count, IMPOSSIBLE, 0.0)
        totals, chosen = tf.cond(
            banks > 1,
            lambda: _best_by_bank(scores, choices.advances(), banks, width),
            lambda: tuple(tf.math.top_k(tf.reshape(scores, [-1, width * count]), width)),
        )

        def of_chosen(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.reshape(values, [-1, beams * count]), chosen, batch_dims=1)

        so_far, state = tf.nest.map_structure(
            lambda t: tf.gather(t, chosen // count, batch_dims=1), (so_far, choices.state)
        )
        token = chosen % count if choices.tokens is None else of_chosen(choices.tokens)
        so_far = extended(so_far, token, of_chosen(choices.log_probs), of_chosen(choices.scores))

        keep = tf.where(tf.reduce_max(totals, 1) + patience > tf.gather(best[0][:, 0], rows))[:, 0]
        left = (rows, context), (totals, so_far, state)
        left = tf.cond(
            tf.size(keep) < tf.size(rows),
            lambda: tf.nest.map_structure(lambda t: tf.gather(t, keep), left),
            lambda: left,
        )
        return time + 1, *tf.nest.map_structure(tf.ensure_shape, (*left, best), shapes)

    def blank(count: tf.Tensor | int) -> Found:
        return Found(*(tf.zeros([batch, count, steps], t) for t in ("int32", "float32", "float32")))

    images = (tf.range(batch), context)
    going = (
        tf.tile(tf.one_hot([0], beams, 0.0, IMPOSSIBLE), [batch, 1]),
        blank(beams),
        tf.nest.map_structure(lambda t: tf.repeat(t[:, None], beams, 1), state),
    )
    none = blank(width)._replace(scores=tf.fill([batch, width, steps], IMPOSSIBLE / 2 / steps))
    best = tf.fill([batch, width], IMPOSSIBLE / 2), none
    shapes = (any_length(images), any_length(going, 2), any_length(best))
    *_, best = tf.while_loop(
        lambda time, images, *_: (time < steps) & (tf.size(images[0]) > 0),
        advance,
        (0, images, going, best),
        (tf.TensorShape([]), *shapes),
    )
    return Found(*best[1])


def _with_ended(best: Any, rows: tf.Tensor, ended: Any) -> Any:
    """Keeps the best of the sentences that have ended. Both are totals with their `Found`."""
    both = tf.nest.map_structure(
        lambda old, new: tf.concat([tf.gather(old, rows), new], 1), best, ended
    )
    order = tf.math.top_k(both[0], best[0].shape[1]).indices
    return tf.nest.map_structure(
        lambda old, new: tf.tensor_scatter_nd_update(
            old, rows[:, None], tf.gather(new, order, batch_dims=1)
        ),
        best,
        both,
    )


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
