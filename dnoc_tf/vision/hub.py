"""Pretrained models on huggingface.co, or in a local folder with the same files."""

import contextlib
import dataclasses
import functools
import logging
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np
import safetensors

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say

REVISIONS = {
    "HuggingFaceTB/SmolVLM-256M-Instruct": "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "4cde9d208e19519c36917aa170fffc7e381aa0ad",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
"""The commits that were tested. Any other model is taken from its main branch."""
WEIGHTS, CONFIG = "model.safetensors", "config.json"


@functools.cache
def _digest(path: str) -> str:
    """Hashing takes seconds at each start, so the result is kept while the file stays the same."""
    state = files.fingerprint([os.path.realpath(path), files.size_and_time(path)])
    if files.exists(kept := files.cache_dir("digests", state)):
        return files.read_bytes(kept).decode()
    digest = files.digest(path)
    with contextlib.suppress(OSError):
        files.write_text(kept, digest)
    return digest


def is_hub_name(source: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9]\w*([.-]\w+)*/\w+([.-]\w+)*", source, re.ASCII))


def portable(source: str | None) -> str | None:
    """A source as configs store it. A folder does not travel, so the default stands in for it."""
    return source if source and is_hub_name(source) and not os.path.isdir(source) else None


@dataclasses.dataclass(frozen=True)
class HubModel:
    """A model's files. Only a first use needs the network.

    Attributes:
      source: A name such as "facebook/detr-resnet-50", the same with "@revision", or a folder.
      setting: What a user sets to name a folder, for messages.
    """

    source: str
    setting: str

    def pinned(self) -> str:
        """The model as "name@revision", or "" if it is a folder."""
        name, _, revision = self.source.partition("@")
        return f"{name}@{revision or REVISIONS.get(name, 'main')}" if portable(name) else ""

    def path(self, name: str) -> str:
        source = os.path.expanduser(self.source)
        if os.path.isdir(source):
            if not os.path.exists(path := os.path.join(source, name)):
                raise DnocError(f"{source} has no {name}. Copy it from huggingface.co.")
            return path
        source, _, revision = self.pinned().partition("@")
        if not source:
            raise DnocError(f"The folder {self.source} does not exist. Check {self.setting}.")
        import huggingface_hub

        cached = huggingface_hub.try_to_load_from_cache(source, name, revision=revision)
        if isinstance(cached, str):
            return cached
        say(f"Downloading {name} of {source} from huggingface.co, once.")
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            return str(huggingface_hub.hf_hub_download(source, name, revision=revision))
        except Exception as error:  # The client raises those of whichever HTTP library it uses.
            raise DnocError(
                f"Cannot download {name} of {source} from huggingface.co ({type(error).__name__}). "
                f"Check the network and try again, or put the model's files in a folder and set "
                f"{self.setting} to that folder."
            ) from None

    def digest(self) -> str:
        return _digest(self.path(WEIGHTS))[:16]

    def config(self, supported: Mapping[str, Collection[Any]]) -> dict[str, Any]:
        """The model's config. A setting outside the values that a port supports is refused."""
        config: dict[str, Any] = files.read_json(path := self.path(CONFIG))
        for name, values in supported.items():
            if name in config and config[name] not in values:
                raise DnocError(
                    f"{path} sets {name} to {config[name]!r}, and dnoc_tf can only run this model "
                    f"with {' or '.join(map(repr, values))}."
                )
        return config

    def weights(self, needed: str, wanted: Callable[[str], bool] = lambda _: True) -> "Arrays":
        """The `wanted` arrays by name. A file without the array `needed` is another model's."""
        try:
            with safetensors.safe_open(path := self.path(WEIGHTS), "numpy") as file:
                if needed not in (names := file.keys()):
                    raise DnocError(f"{path} holds another kind of model: it has no {needed}.")
        except safetensors.SafetensorError as error:
            raise DnocError(f"{path} is damaged ({error}). Delete it and fetch it again.") from None
        return Arrays(path, list(filter(wanted, names)))


@dataclasses.dataclass(frozen=True)
class Arrays(Mapping[str, np.ndarray]):
    """Reads each array when it is asked for, and leaves nothing of the file in memory."""

    path: str
    names: list[str]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise KeyError(name)
        with safetensors.safe_open(self.path, "numpy") as file:
            array = np.asarray(file.get_tensor(name))
        return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array

    def digest(self) -> str:
        return _digest(self.path)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
