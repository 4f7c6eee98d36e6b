"""A folder of COCO-style files as a data set."""

import dataclasses
import os

import gin

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.formats.coco import read_captions
from dnoc_tf.formats.detection_files import attach_detections
from dnoc_tf.formats.sample import Sample


def plain_or_gzipped(path: str) -> str | None:
    return next((found for found in (path, f"{path}.gz") if files.exists(found)), None)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class CocoFolder(Dataset):
    """A folder with `captions_train.json`, `captions_val.json` and the photos in `images/`.

    `captions_test.json` is read if it is there, and any of the files may be gzipped.

    Attributes:
      detections: The name of each split's detections file, such as "instances_{split}.json", for
        an experiment without a detector.
      labels: The name of a file of class names, which a COCO results list needs.
    """

    data_dir_holds = "captions_train.json, captions_val.json and images/"

    detections: str | None = None
    labels: str | None = None

    def read(self, data_dir: str | None) -> Splits:
        folder = data_dir or ""
        splits = ["train", "val"]
        if plain_or_gzipped(os.path.join(folder, "captions_test.json")):
            splits.append("test")
        return {split: self._read_split(folder, split) for split in splits}

    def _read_split(self, folder: str, split: str) -> list[Sample]:
        def find(name: str) -> str:
            path = os.path.join(folder, name.format(split=split))
            if found := plain_or_gzipped(path):
                return found
            raise DnocError(f"{path} does not exist, plain or gzipped. Check --data_dir.")

        found = [
            dataclasses.replace(sample, path=os.path.join(folder, "images", sample.file_name))
            for sample in read_captions(find("captions_{split}.json"))
        ]
        if self.detections is None:
            return found
        return attach_detections(found, find(self.detections), self.labels and find(self.labels))
