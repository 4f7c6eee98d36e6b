"""Which device a command computes on."""

import glob
import os
import pathlib
import re
import shutil
import subprocess
import sys

from dnoc_tf.common.progress import say, warn

_PCI_DEVICES = "/sys/bus/pci/devices"
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
_LOOK_FOR_GPUS = "import tensorflow as tf; tf.config.list_physical_devices()"
_REASON = re.compile(r"could not (load|find)|cannot dlopen|failed|ignoring|not be used", re.I)


def share_gpu() -> None:
    """Takes GPU memory only as needed, so that other processes fit. Call it before any op."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def _has_nvidia_card() -> bool:
    """The bus shows a card that has no driver, and the driver's tool one that is in WSL."""
    cards = map(pathlib.Path, glob.glob(f"{_PCI_DEVICES}/*"))
    return bool(shutil.which("nvidia-smi")) or any(
        (card / "vendor").read_text().strip() == _NVIDIA
        and (card / "class").read_text().startswith(_DISPLAY_CLASS)
        for card in cards
    )


def _tensorflows_reasons() -> list[str]:
    """What TensorFlow logs when it finds no GPU. It does so once, so a new process is asked."""
    loud = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
    command = [sys.executable, "-c", _LOOK_FOR_GPUS]
    try:
        log = subprocess.run(command, env=loud, capture_output=True, timeout=120).stderr
    except (OSError, subprocess.TimeoutExpired):
        return []
    messages = (line.split("] ", 1)[-1] for line in log.decode(errors="replace").splitlines())
    return list(dict.fromkeys(filter(_REASON.search, messages)))


def announce(replicas: int = 1, tpu: bool = False) -> None:
    """Says what TensorFlow will use, and why not an NVIDIA card that is there."""
    import tensorflow as tf

    gpus = tf.config.get_visible_devices("GPU")
    name = "TPU" if tpu else "GPU" if gpus else "CPU"
    if name == "GPU":
        name += f" ({tf.config.experimental.get_device_details(gpus[0]).get('device_name', '?')})"
    say(f"Device: {name}{f', {replicas} replicas' if replicas > 1 else ''}")
    if (
        name == "CPU"
        and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
        and _has_nvidia_card()
    ):
        reasons = "".join(f"\n  TensorFlow: {reason}" for reason in _tensorflows_reasons())
        warn(
            "This machine has an NVIDIA card that TensorFlow cannot use. It needs NVIDIA's driver, "
            f"and CUDA: pip install '.[gpu]'.{reasons}"
        )
