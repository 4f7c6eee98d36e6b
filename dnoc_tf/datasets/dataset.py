"""What a data set must provide."""

import abc
import dataclasses
from typing import Any, ClassVar

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.sample import Sample

Splits = dict[str, list[Sample]]


@dataclasses.dataclass(frozen=True)
class Dataset(abc.ABC):
    """Says how to read images and captions. Its fields are recorded in the records' manifest."""

    data_dir_holds: ClassVar[str | None] = None
    """What --data_dir must hold, for a data set that needs it."""
    notice: ClassVar[str] = ""
    """Printed with every score from this data."""
    expected_images: ClassVar[dict[str, int]] = {}
    """How many images each split should have once the benchmark's objects are held out."""

    def description(self) -> dict[str, Any]:
        """Its class and the settings that decide what a split holds."""
        fields = [field.name for field in dataclasses.fields(self) if field.compare]
        return {"name": type(self).__name__, **{name: getattr(self, name) for name in fields}}

    def check(self, data_dir: str | None) -> None:
        if self.data_dir_holds is None:
            return
        if data_dir is None:
            raise DnocError(
                f"This experiment needs --data_dir, a folder with {self.data_dir_holds}."
            )
        if not files.is_dir(data_dir):
            raise DnocError(f"The data folder {data_dir} does not exist.")

    @abc.abstractmethod
    def read(self, data_dir: str | None) -> Splits:
        """Returns "train", "val" and any further splits, before the held-out rule."""
