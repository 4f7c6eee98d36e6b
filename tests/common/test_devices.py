import os

import pytest
import tensorflow as tf

from dnoc_tf.common import devices
from dnoc_tf.records import beam_pipeline


@pytest.mark.parametrize(
    "vendor, visible, warns", [("0x10de", "0", True), ("0x10de", "", False), ("0x8086", "0", False)]
)
def test_an_unused_nvidia_card_is_reported_unless_it_was_hidden_on_purpose(
    vendor, visible, warns, tmp_path, monkeypatch, capsys
):
    (card := tmp_path / "0000:01:00.0").mkdir()
    (card / "vendor").write_text(f"{vendor}\n")
    (card / "class").write_text("0x030200\n")
    monkeypatch.setattr(devices, "_PCI_DEVICES", str(tmp_path))
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: [])
    log = "I0000 a.cc:1] oneDNN is on\nE0000 b.cc:2] failed call to cuInit: no driver"
    monkeypatch.setattr(devices, "_LOOK_FOR_GPUS", f"import sys; sys.exit({log!r})")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    devices.announce()
    said = capsys.readouterr().err
    assert said.startswith("Device: CPU\n") and ("'.[gpu]'" in said) == warns
    assert said.endswith("'.[gpu]'.\n  TensorFlow: failed call to cuInit: no driver\n") == warns


def test_a_beam_worker_asks_for_memory_growth_before_it_builds_its_models(monkeypatch):
    def make_vision(_):
        raise LookupError(os.environ["TF_FORCE_GPU_ALLOW_GROWTH"])

    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(LookupError, match="true"):
        beam_pipeline._extract(None, "", make_vision)
