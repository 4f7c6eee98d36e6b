"""A writer's batches as one stream over all epochs, which can start at any step."""

import tensorflow as tf

from dnoc_tf.modeling.writer import TrainingData
from dnoc_tf.records.reading import no_autograph


def batches(data: TrainingData, first_step: int, epochs: int) -> tf.data.Dataset:
    """Global batches from `first_step` on."""
    epoch, step = divmod(first_step, data.steps_per_epoch)
    dataset = tf.data.Dataset.range(epoch, epochs).flat_map(no_autograph(lambda n: data.epoch(n)))
    options = tf.data.Options()
    # Every worker makes the same global batches and takes its own rows of each.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return dataset.skip(step).prefetch(2).with_options(options)
