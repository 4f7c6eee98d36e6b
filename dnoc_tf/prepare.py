"""Runs the vision models once over a data set, and writes TFRecords. Run it again to resume.

dnoc prepare --gin_file=gin/mini_paper.gin --data_dir=coco-mini
"""

import shlex

from absl import flags

from dnoc_tf.common import cli, devices, files, locks, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say

_GIN_FILES, _GIN_PARAMS = cli.gin_flags(required=True)
_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder with the photos and captions.")
_RECORDS_DIR = flags.DEFINE_string(
    "records_dir", None, "The folder to write. By default in the cache."
)
_SHARD_INDEX = flags.DEFINE_integer("shard_index", 0, "This job's number in a job array.", 0)
_NUM_SHARDS = flags.DEFINE_integer("num_shards", 1, "How many jobs the array has.", 1)
_BEAM = flags.DEFINE_string("beam", None, "Extracts with Apache Beam, given its options in quotes.")


def main(arguments: list[str]) -> int:
    cli.no_arguments(arguments)
    index, jobs = _SHARD_INDEX.value, _NUM_SHARDS.value
    if index >= jobs:
        raise DnocError(f"--shard_index counts from 0, so it must be below --num_shards={jobs}.")
    devices.share_gpu()  # With the other jobs of an array, and with Beam's workers.
    runtime.import_tensorflow()
    import gin

    from dnoc_tf.records import beam_pipeline
    from dnoc_tf.records.source import RecordSource
    from dnoc_tf.training import config

    config.configure(_GIN_FILES.value, _GIN_PARAMS.value)
    source, data_dir = RecordSource(), _DATA_DIR.value
    source.dataset.check(data_dir)
    plan = source.plan(
        data_dir, files.absolute(_RECORDS_DIR.value or source.default_records_dir(data_dir))
    )
    if shards := plan.unfinished(index, jobs):
        with locks.exclusive(plan.folder) if jobs == 1 else locks.shared(plan.folder):
            devices.announce()
            plan.begin(shards)
            if _BEAM.value is None:
                plan.extract(shards)
            else:
                options = shlex.split(_BEAM.value)
                beam_pipeline.extract(shards, gin.config_str(), config.configured_vision, options)
    print(plan.folder)
    if jobs > 1 and (others := plan.unfinished()):
        say(f"This job is done. {len(others)} shards are left; the last job writes the manifest.")
        return cli.skipped_status(plan.skipped(index, jobs))
    records = plan.finish()
    for name, split in records.splits.items():
        print(f"{name}\t{split.images:,} images\t{split.captions:,} captions")
    return cli.skipped_status(records.skipped())


if __name__ == "__main__":
    cli.run(main)
