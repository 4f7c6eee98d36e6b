"""A job array and Apache Beam give the records that one process gives."""

import pytest

from tests.commands import DEMO, Running, dnoc, same_records


def test_a_job_array_gives_the_same_records(demo, tmp_path):
    flags = [*DEMO, f"--data_dir={demo}/scenes", f"--records_dir={tmp_path}", "--num_shards=3"]
    jobs = [Running("prepare", *flags, f"--shard_index={index}") for index in (2, 0)]
    assert ["shards are left" in job.result().err for job in jobs] == [True, True]
    assert dnoc("prepare", *flags, "--shard_index=1").err.count("Device: ") == 1
    assert same_records(tmp_path, demo / "records")


def test_beam_on_two_worker_processes_gives_the_same_records(demo, tmp_path):
    pytest.importorskip("apache_beam", reason="needs the 'beam' extra")
    options = "--runner=FnApiRunner --direct_num_workers=2 --direct_running_mode=multi_processing"
    dnoc(
        "prepare",
        *DEMO,
        f"--data_dir={demo}/scenes",
        f"--records_dir={tmp_path}",
        f"--beam={options}",
    )
    assert same_records(tmp_path, demo / "records")
