"""Greedy search in the graph, written against a step function."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from dnoc_tf.common.tensors import any_length
from dnoc_tf.modeling.beam_search import Found
from dnoc_tf.text.vocabulary import EOS_ID, GO_ID

Step = Callable[[tf.Tensor, Any], tuple[tf.Tensor, tf.Tensor, Any]]
"""Maps the last words [A] and a state to logits [A, V], outputs [A, H] and the next state."""


def greedy_search(step: Step, state: Any, steps: int, width: int) -> tuple[Found, tf.Tensor]:
    """Takes the likeliest word at each step. A finished sentence leaves the batch.

    Args:
      state: A nest of [B, ...] tensors.
      steps: The most words that a sentence may have.
      width: H, the width of the step's outputs.

    Returns:
      One sentence for each image, and the output that emitted each of its words, [B, steps, H].
    """
    batch = tf.shape(tf.nest.flatten(state)[0])[0]

    def advance(time: tf.Tensor, going: tuple[Any, ...], found: tuple[Any, ...]) -> tuple[Any, ...]:
        rows, last, state = going
        logits, outputs, state = step(last, state)
        last = tf.argmax(logits, -1, tf.int32)
        places = tf.stack([rows, tf.fill(tf.shape(rows), time)], 1)
        update = tf.tensor_scatter_nd_update
        log_probs = update(
            found[2], places, tf.reduce_max(logits, 1) - tf.reduce_logsumexp(logits, 1)
        )
        keep = tf.where(last != EOS_ID)[:, 0]
        rows, last, state, outputs, places = tf.nest.map_structure(
            lambda t: tf.gather(t, keep), (rows, last, state, outputs, places)
        )
        found = update(found[0], places, last), update(found[1], places, outputs), log_probs
        return time + 1, (rows, last, state), found

    going = (tf.range(batch), tf.fill([batch], GO_ID), state)
    found = (
        tf.zeros([batch, steps], tf.int32),
        tf.zeros([batch, steps, width]),
        tf.zeros([batch, steps]),
    )
    _, _, (words, outputs, log_probs) = tf.while_loop(
        lambda time, going, _: (time < steps) & (tf.size(going[0]) > 0),
        advance,
        (0, going, found),
        (tf.TensorShape([]), any_length(going), any_length(found)),
    )
    return Found(words[:, None], log_probs[:, None], log_probs[:, None]), outputs
