"""What an export says about itself, in `assets.extra/dnoc.json`."""

import dataclasses
import functools
import os
from collections.abc import Collection, Mapping
from typing import Any

from dnoc_tf.common import files, migrations
from dnoc_tf.common.errors import DnocError, check_same
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.serving.request import Request
from dnoc_tf.text import names

EXTRA = "assets.extra"
INFO_FILE, THINGS_FILE = os.path.join(EXTRA, "dnoc.json"), os.path.join(EXTRA, "things.npz")


@dataclasses.dataclass(frozen=True)
class ExportInfo:
    """The facts that loading needs.

    Attributes:
      origin: A hash of the weights and the settings that it was made from.
      open_vocabulary: Whether it takes any label, and can require mentions.
      widths: The vectors that it reads, as the fields of `Widths`.
      vision: `Vision.identity()` of the models that it was trained on.
      vision_config: Their `Vision.get_config()`.
      holds_vision: Whether their weights are in the export. If not, they are rebuilt on loading.
      labels: The labels of the detector that it was trained with.
      max_mentions: How many objects one caption can be required to name.
      recognises: Whether it can be given a list of names and example photos.
      options: `Writer.options`.
      frozen: `Writer.frozen()`, the pretrained weights that its writer reads.
      backbone: Their name and revision on huggingface.co. If empty, they are SmolVLM-256M's.
      version: Of the folder's format.
    """

    recipe: str
    origin: str
    open_vocabulary: bool
    widths: dict[str, int]
    vision: dict[str, Any]
    vision_config: dict[str, Any] | None
    holds_vision: bool
    labels: list[str]
    held_out: list[str]
    max_mentions: int
    recognises: bool = False
    options: list[str] = dataclasses.field(default_factory=list)
    frozen: dict[str, Any] = dataclasses.field(default_factory=dict)
    backbone: str = ""
    version: int = migrations.VERSIONS["export"]

    @classmethod
    def read(cls, folder: str) -> "ExportInfo":
        path = os.path.join(folder, INFO_FILE)
        if not files.exists(path):
            is_run = files.exists(os.path.join(folder, "run.json"))
            remedy = (
                "It is a run folder: export it with `dnoc export`." if is_run else "Check --model."
            )
            raise DnocError(f"{folder} is not an exported captioner. {remedy}")
        fields, version = migrations.read(path, "export")
        return cls(**fields, version=version)

    def write(self, folder: str) -> None:
        fields = {name: x for name, x in dataclasses.asdict(self).items() if name != "version"}
        migrations.write(os.path.join(folder, INFO_FILE), "export", fields)

    @functools.cached_property
    def trained(self) -> dict[str, str]:
        """`labels`, by their `label_key`."""
        return {names.label_key(label): label for label in self.labels}

    @property
    def reads_grid(self) -> bool:
        """Whether its writer reads image tokens, as the fluent one does."""
        return bool(self.widths.get("grid"))

    @property
    def reads_photos(self) -> bool:
        return self.reads_grid or bool(self.widths["feature"])

    def is_novel(self, label: str) -> bool:
        """Whether no training caption named this label."""
        return names.label_key(label) not in self.trained or HeldOut(self.held_out).named_in(label)

    def require_open_vocabulary(self, limit: str) -> None:
        if not self.open_vocabulary:
            raise DnocError(
                f"This {self.recipe} model {limit}. Use a DNOC+ model, such as 'small'."
            )

    def require_recognition(self, flags: str, has_photos: bool = True) -> None:
        if not self.recognises:
            raise DnocError(
                f"This model only names what a detector finds, so it cannot take {flags}. "
                "Use --model=fluent or --model=open, or a model trained on from one of them."
            )
        if not has_photos:
            raise DnocError(f"Things are recognised in photos. Give the photos too, or no {flags}.")

    def check_vision(self, found: Mapping[str, Any]) -> None:
        """Refuses parts of `Vision.identity()` that are not what this was trained on."""
        check_same(self.vision, found, "This captioner was trained", "Fetch the first.")

    def check_input(self, has_photos: bool, has_detections: bool) -> None:
        """Refuses a kind of input that this model cannot take."""
        if not has_photos:
            self.require_open_vocabulary("needs the photos")
        if not has_photos and self.reads_grid:
            raise DnocError("This model needs the photos. For boxes alone, use --model=open.")
        if has_detections and self.widths["detector_key"]:
            self.require_open_vocabulary("only works with the detector it was trained with")
        if not has_detections and not self.vision["detector"]:
            raise DnocError("This model has no detector. Give --detections or --detector.")

    def check_labels(self, labels: Collection[str]) -> None:
        for label in () if self.open_vocabulary else set(labels) - set(self.labels):
            self.require_open_vocabulary(f"does not know the label '{label}'")

    def check(self, request: Request) -> None:
        """Refuses what this model cannot be asked."""
        if request.labels.spoken:
            self.require_open_vocabulary("says labels as they are, without spoken names")
        if required := {*request.mention, request.subject} - {""}:
            self.require_open_vocabulary("cannot be told what to mention")
        if len(required) > self.max_mentions:
            raise DnocError(f"One caption can be required to mention {self.max_mentions} at most.")
        if request.objects is not None:
            self.require_recognition("--objects")
        if request.detail and "detail" not in self.options:
            raise DnocError("This model writes one short sentence. --detail needs --model=fluent.")
        for asked, option, flag in (
            (request.only_listed, "allowed", "--only_listed"),
            (request.exclude, "excluded", "--exclude"),
        ):
            if asked and option not in self.options:
                self.require_open_vocabulary(f"cannot be told to {flag}")
                raise DnocError(
                    f"This export is older than {flag}. Export it again with `dnoc export`."
                )
