"""DNOC as one would first write it: Keras's LSTM over all padded steps, with dense logits.

It has `Dnoc`'s weights, and trains with the same input pipeline and optimiser. So it is both the
benchmark's baseline and the tests' reference.
"""

from typing import Any

import tensorflow as tf

from dnoc_tf.common.tensors import fit
from dnoc_tf.modeling.beam_search import Found
from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layouts import Layout
from dnoc_tf.modeling.losses import Losses
from dnoc_tf.modeling.paper.caption_batches import Batch
from dnoc_tf.modeling.paper.dnoc import Dnoc
from dnoc_tf.text.vocabulary import EOS_ID, GO_ID, PAD_ID


class PlainDnoc(Dnoc):
    def training_losses(self, batch: Batch, layout: Layout, seed: tf.Tensor | None) -> Losses:
        network, drop = self.sequence_model, Dropout(self.dropout, seed)
        inputs = tf.pad(batch.words[:, :-1], [[0, 0], [1, 0]], constant_values=GO_ID)
        first = list(network.initial_state(drop(batch.inputs.feature)))
        states = network.lstm(drop(network.embedding(inputs)), initial_state=first)
        rows = tf.reshape(states, [-1, network.units])  # One product is faster than a batch.
        logits = network.output_layer(drop(rows))
        logits = tf.reshape(logits, [-1, self.steps, network.vocabulary_size])
        queries = tf.reshape(drop(self.memory.query(rows) * self.query_scale), tf.shape(states))
        memory = self.memory.write(batch.inputs.object_features, batch.inputs.classes, drop)

        def loss(logits: tf.Tensor, targets: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
            each = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(targets, 0), logits)
            lengths = tf.math.count_nonzero(counted, 1, dtype=tf.float32)
            sums = tf.reduce_sum(tf.where(counted, each, 0.0), 1)
            return tf.reduce_sum(tf.math.divide_no_nan(sums, lengths) * batch.weights)

        return Losses(
            loss(logits, batch.words, batch.words != PAD_ID),
            loss(self.memory.read(queries, memory), batch.objects, batch.objects >= 0),
        )

    def search(self, feature: tf.Tensor) -> tuple[Found, tf.Tensor]:
        """Every row takes every step, until all have ended. It keeps no probabilities."""
        network = self.sequence_model
        never = tf.reduce_sum(tf.one_hot(self.never_written, network.vocabulary_size, -1e9, 0.0), 0)

        def step(time: Any, last: Any, state: Any, ended: Any, *found: Any) -> tuple[Any, ...]:
            state = network.step(network.embedding(last), state)
            last = tf.argmax(network.output_layer(state[0]) + never, -1, tf.int32)
            ended |= last == EOS_ID
            words, outputs = found[0].write(time, tf.where(ended, PAD_ID, last)), found[1]
            return time + 1, last, state, ended, words, outputs.write(time, state[0])

        first = tf.fill(tf.shape(feature)[:1], GO_ID)
        found = [tf.TensorArray(kind, self.max_words) for kind in (tf.int32, tf.float32)]
        time, *_, words, outputs = tf.while_loop(
            lambda time, _, __, ended, *___: (time < self.max_words) & ~tf.reduce_all(ended),
            step,
            (0, first, network.initial_state(feature), first == EOS_ID, *found),
        )
        taken = tf.range(time)
        words = fit(tf.transpose(words.gather(taken)), self.max_words)[:, None]
        outputs = fit(tf.transpose(outputs.gather(taken), [1, 0, 2]), self.max_words)
        return Found(words, *[tf.zeros_like(words, tf.float32)] * 2), outputs
