"""A folder of records, and the manifest that says what made them."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from dnoc_tf.common import files, migrations
from dnoc_tf.common.errors import DnocError, check_same
from dnoc_tf.vision.scene import Widths

MANIFEST = "manifest.json"


@dataclasses.dataclass(frozen=True)
class Split:
    """One split's shards.

    Attributes:
      shards: Each file's name, with its "bytes" and "images".
      content: A hash of the shards' contents.
      skipped: Photos that could not be read.
      photo_dir: Where the photos were, for showing them. Nothing else needs them.
    """

    images: int
    captions: int
    shards: dict[str, dict[str, int]]
    content: str
    skipped: list[str]
    photo_dir: str | None


@dataclasses.dataclass(frozen=True)
class Records:
    """A finished folder of records.

    Attributes:
      dataset: The data set's class and settings.
      notice: What a reader of scores from this data must be told.
      vision: `Vision.identity()`.
      vision_config: `Vision.get_config()`.
      classes: Every label that the detections can have.
    """

    folder: str
    dataset: dict[str, Any]
    notice: str
    held_out: list[str]
    vision: dict[str, Any]
    vision_config: dict[str, Any] | None
    widths: Widths
    classes: list[str]
    splits: dict[str, Split]

    @classmethod
    def open(cls, folder: str) -> "Records":
        fields = read_manifest(folder)
        if fields is None:
            raise DnocError(f"{folder} holds no records. Run `dnoc prepare`, or set --records_dir.")
        if "splits" not in fields:
            raise DnocError(f"The records in {folder} are unfinished. Run `dnoc prepare` again.")
        fields["widths"] = Widths(**fields["widths"])
        fields["splits"] = {name: Split(**split) for name, split in fields["splits"].items()}
        return cls(folder, **fields)

    def save(self) -> None:
        fields = dataclasses.asdict(self) | {"widths": self.widths._asdict()}
        del fields["folder"]
        write_manifest(self.folder, fields)

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise DnocError(f"{self.folder} has no split '{name}', only {', '.join(self.splits)}.")
        return self.splits[name]

    def paths(self, split: str) -> list[str]:
        """The split's shards, each checked to be there at its full length."""
        shards = {
            os.path.join(self.folder, n): s["bytes"] for n, s in self.split(split).shards.items()
        }
        for path, size in shards.items():
            found = files.size_and_time(path)[0] if files.exists(path) else 0
            if found != size:
                raise DnocError(
                    f"The shard {path} is truncated or missing: it has {found} of {size} bytes. "
                    "Run `dnoc prepare` to make it again."
                )
        return list(shards)

    def skipped(self) -> list[str]:
        return [name for split in self.splits.values() for name in split.skipped]


def read_manifest(folder: str) -> dict[str, Any] | None:
    """The manifest's fields. Those of unfinished records have no "splits"."""
    path = os.path.join(folder, MANIFEST)
    return migrations.read(path, "records")[0] if files.exists(path) else None


def write_manifest(folder: str, fields: dict[str, Any]) -> None:
    migrations.write(os.path.join(folder, MANIFEST), "records", fields)


def check_same_vision(folder: str, made_by: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuses records from other vision models, whose vectors mean something else at any width."""
    check_same(made_by, wanted, f"The records in {folder} were made", "Use another --records_dir.")
