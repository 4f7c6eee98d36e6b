"""Extracts shards with Apache Beam, which is an optional dependency."""

import functools
from collections.abc import Callable, Sequence

from dnoc_tf.common import devices
from dnoc_tf.common.errors import DnocError
from dnoc_tf.records.shards import Shard
from dnoc_tf.vision.vision import Vision, VisionGraphs

_loaded: dict[str, VisionGraphs] = {}


def _extract(shard: Shard, gin_text: str, make_vision: Callable[[str], Vision]) -> None:
    if gin_text not in _loaded:  # Once in each worker process.
        devices.share_gpu()
        _loaded[gin_text] = make_vision(gin_text).graphs()
    if shard.receipt() is None:  # A runner may repeat work.
        shard.extract(_loaded[gin_text])


def extract(
    shards: Sequence[Shard],
    gin_text: str,
    make_vision: Callable[[str], Vision],
    options: Sequence[str],
) -> None:
    """Runs `Shard.extract` for each shard, and waits.

    Args:
      make_vision: An importable function with which a worker builds the models from `gin_text`.
      options: Beam's own flags, such as `--runner=DataflowRunner`.
    """
    try:
        import apache_beam as beam
    except ImportError:
        raise DnocError(
            "--beam needs Apache Beam. Install dnoc_tf with its 'beam' extra."
        ) from None
    work = functools.partial(_extract, gin_text=gin_text, make_vision=make_vision)
    with beam.Pipeline(
        options=beam.options.pipeline_options.PipelineOptions(list(options))
    ) as pipeline:
        _ = pipeline | beam.Create(shards, reshuffle=True) | "Extract" >> beam.Map(work)
