"""Which device a command computes on."""

import glob
import os
import pathlib
import shutil

from dnoc_tf.common.progress import say, warn

_PCI_DEVICES = "/sys/bus/pci/devices"
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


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


def announce(replicas: int = 1, tpu: bool = False) -> None:
    """Says what TensorFlow will use. Its own warning about a missing CUDA is among the hidden."""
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
        warn(
            "This machine has an NVIDIA card that TensorFlow cannot use. It needs NVIDIA's driver, "
            "and CUDA: pip install '.[gpu]'. TF_CPP_MIN_LOG_LEVEL=0 shows TensorFlow's reason."
        )
