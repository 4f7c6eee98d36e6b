"""Data, records, runs and exports on a file system that is not the local one."""

import os

import tensorflow as tf

from dnoc_tf import Captioner
from dnoc_tf.common import files
from dnoc_tf.records.source import RecordSource
from dnoc_tf.training import config, loop
from dnoc_tf.training.exporting import Target, export


def test_the_whole_chain_runs_in_ram(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sizes = ["DrawnScenes.train_images = 60", "DrawnScenes.val_images = 4", "Training.epochs = 2"]
    config.configure(["gin/demo.gin"], sizes)
    for _ in range(2):
        run, records = loop.train(
            "ram://all/run", lambda: RecordSource().records("ram://all/data", "ram://all/records")
        )
    assert "Resuming at step" in capsys.readouterr().err
    export(run, Target("ram://all/export"), [], [])
    assert Captioner("ram://all/export").caption("ram://all/data/val/0-00001.png").text
    assert files.list_dir("ram://all") == ["data", "export", "records", "run"]
    assert tf.io.gfile.glob("ram://all/run/tensorboard/val/events*") and os.listdir() == []
