"""Both searches against a small table of probabilities."""

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.modeling.beam_search import beam_search
from dnoc_tf.modeling.paper.greedy_search import greedy_search
from dnoc_tf.text.vocabulary import EOS_ID, GO_ID

WORDS = ["", "go", "end", "a", "b", "c", "d"]
NEXT = {
    "go": {"a": 0.5, "b": 0.4, "c": 0.1},
    "a": {"c": 0.4, "end": 0.3, "d": 0.3},
    "b": {"end": 0.9, "d": 0.1},
    "c": {"end": 1.0},
    "d": {"end": 1.0},
}
TABLE = np.log(
    [[NEXT.get(last, {}).get(word, 1e-9) for word in WORDS] for last in WORDS], dtype="f"
)


def spelled(tokens):
    return ["".join(WORDS[token] for token in row) for row in tokens.numpy()]


def found(required, width, steps=5, bonus=0.0):
    def step(time, tokens, state, wanted):
        last = tf.where(time > 0, tokens[..., tf.maximum(time - 1, 0)], GO_ID)
        unsaid = ~tf.reduce_any(tokens[..., None] == tf.range(len(WORDS)), 2)
        log_probs = tf.gather(TABLE, last)
        return log_probs, log_probs + bonus, lambda: wanted[:, None] & unsaid, state

    wanted = tf.constant([[bool(word) and word in each for word in WORDS] for each in required])
    counts = tf.constant([len(each) for each in required])
    search = tf.function(beam_search, autograph=False)
    return search(step, tf.zeros([len(required), 1]), wanted, counts, steps, width, EOS_ID)


def beam(*arguments, **options):
    every = found(*arguments, **options)
    best = tf.argmax(tf.reduce_sum(every.scores, 2), 1)
    return spelled(tf.gather(every.tokens, best, batch_dims=1))


def test_a_beam_gives_its_candidates_with_the_models_own_probabilities():
    every = found([""], 3, steps=3, bonus=-0.1)
    chances = dict(zip(spelled(every.tokens[0]), np.exp(every.log_probs[0]), strict=True))
    np.testing.assert_allclose(chances["b"], [0.4, 0.9, 1], 1e-4)
    np.testing.assert_allclose(chances["a"], [0.5, 0.3, 1], 1e-4)
    best = max(tf.reduce_sum(every.scores[0], 1).numpy())
    assert best == pytest.approx(np.log(0.36) - 0.2, 1e-4)


@pytest.mark.parametrize("width", [2, 4])
def test_a_beam_finds_the_likelier_sentence_that_greedy_search_misses(width):
    assert beam([""], width) == ["b"]  # 0.36, against 0.2 for "ac".
    assert beam([""], 1) == ["ac"]


def test_required_words_are_placed_where_they_cost_least_whatever_the_batch():
    assert beam(["d", "", "c", "bd"], 3) == ["ad", "b", "ac", "bd"]
    assert beam(["d"], 3) == ["ad"]


def test_a_sentence_ends_within_the_steps():
    assert beam(["c"], 3, steps=2) == ["c"]


def test_greedy_search_keeps_each_rows_words_and_states_as_others_finish():
    def step(last, state):
        first = tf.where(last == GO_ID, state, last)  # Each row starts as if after its own word.
        return tf.gather(TABLE, first), tf.cast(first, tf.float32)[:, None], state

    only, states = greedy_search(step, tf.constant([4, GO_ID, 3]), steps=3, width=1)
    assert spelled(only.tokens[:, 0]) == ["", "ac", "c"]
    np.testing.assert_allclose(np.exp(only.log_probs[1, 0]), [0.5, 0.4, 1], 1e-4)
    assert states[..., 0].numpy().tolist() == [[0, 0, 0], [1, 3, 0], [3, 0, 0]]
