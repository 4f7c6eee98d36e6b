"""Trains a captioner, preparing its records if they are missing. Run it again to resume.

dnoc train --gin_file=gin/mini_paper.gin --data_dir=coco-mini
"""

import os

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.progress import say

_GIN_FILES, _GIN_PARAMS = cli.gin_flags(required=True)
_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder with the photos and captions.")
_RECORDS_DIR = flags.DEFINE_string(
    "records_dir", None, "Where records are kept. By default in the cache."
)
_MODEL_DIR = flags.DEFINE_string(
    "model_dir", None, "The run folder. By default a new one in runs/."
)


def main(arguments: list[str]) -> int:
    cli.no_arguments(arguments)
    runtime.import_tensorflow()
    import gin

    from dnoc_tf.records.manifest import Records
    from dnoc_tf.records.source import RecordSource
    from dnoc_tf.training import config, loop

    config.configure(_GIN_FILES.value, _GIN_PARAMS.value)
    source = RecordSource()
    data_dir = _DATA_DIR.value and files.absolute(_DATA_DIR.value)
    if not _RECORDS_DIR.value:
        source.dataset.check(data_dir)
    name = os.path.splitext(os.path.basename(_GIN_FILES.value[-1]))[0]
    identity = files.fingerprint([config.bindings_of(gin.config_str()), data_dir])[:8]
    model_dir = files.absolute(_MODEL_DIR.value or os.path.join("runs", f"{name}-{identity}"))

    def get_records() -> Records:
        say(f"Run folder: {model_dir}\nTo watch it: tensorboard --logdir {model_dir}/tensorboard")
        records = source.records(data_dir, _RECORDS_DIR.value)
        say(f"Records: {records.folder}")
        return records

    run, records = loop.train(model_dir, get_records)
    best, _ = run.best()
    f1 = best["f1"]["all_forms"]
    shown = f", pooled F1 {f1['pooled']:.1f}" if f1 else ""
    print(model_dir)
    print(f"Best epoch {best['epoch']}: CIDEr {best['CIDEr']:.1f}{shown}. {run.notice}".strip())
    return cli.skipped_status(records.skipped())


if __name__ == "__main__":
    cli.run(main)
