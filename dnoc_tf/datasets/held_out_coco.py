"""The full held-out MSCOCO benchmark of Hendricks et al. (2016)."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import ClassVar

import gin

from dnoc_tf.common import files
from dnoc_tf.common.downloads import Download, announce
from dnoc_tf.common.errors import DnocError
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS, HeldOut
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.sample import Sample

_COCO = "http://images.cocodataset.org"
_DCC = "https://raw.githubusercontent.com/LisaAnne/DCC/a885b5ddc029f98c2cedbf1b055e5ad3dde5e352/utils/image_list"

DOWNLOADS = {
    "annotations": Download(
        f"{_COCO}/annotations/annotations_trainval2014.zip",
        252_872_794,
        "sha256:031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
    ),
    "train2014": Download(
        f"{_COCO}/zips/train2014.zip",
        13_510_573_713,
        "sha256:ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775",
    ),
    "val2014": Download(
        f"{_COCO}/zips/val2014.zip",
        6_645_013_297,
        "sha256:fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0",
    ),
    "coco2014_cocoid.train.txt": Download(
        f"{_DCC}/coco2014_cocoid.train.txt",
        563_700,
        "sha256:140276f7936c6e31db89f3981d3a6632806e0d6ed28cbe79a25ccd07d8bd581a",
    ),
    "coco2014_cocoid.val_val.txt": Download(
        f"{_DCC}/coco2014_cocoid.val_val.txt",
        137_867,
        "sha256:653a3114a1697ad9943d08192cf81ea577415d61e022312a7bb1320f0e953d47",
    ),
    "coco2014_cocoid.val_test.txt": Download(
        f"{_DCC}/coco2014_cocoid.val_test.txt",
        137_913,
        "sha256:5994eebb9f183a3396cb15b32645da674f5f637f16701a7c931619a5b7166bac",
    ),
}
_LISTS = {
    "train": "coco2014_cocoid.train.txt",
    "val": "coco2014_cocoid.val_val.txt",
    "test": "coco2014_cocoid.val_test.txt",
}
_FOLDERS = {year: (f"train{year}", f"val{year}") for year in (2014, 2017)}


def locate(data_dir: str | None, kinds: Sequence[str] = ("captions",)) -> dict[str, str]:
    """Finds each part in an existing copy, which is never written to, and downloads the others.

    COCO 2017 has the same photos, captions and ids as 2014, in other folders, and stands in for it.

    Returns:
      The paths of the lists, of two folders of photos, and of each kind's two annotation files.
    """
    there: dict[str, str] = {}
    for inside in ("annotations", "images", "") if data_dir else ():
        folder = os.path.join(data_dir or "", inside)
        there |= {
            name.removesuffix(".json"): os.path.join(folder, name)
            for name in files.list_dir(folder)
        }
    if data_dir and not there.keys() & {*DOWNLOADS, *_FOLDERS[2017]}:
        raise DnocError(
            f"{data_dir} has none of annotations/, train2014/, val2014/, train2017/ and val2017/. "
            "Leave out --data_dir to download COCO 2014."
        )
    counts = {year: len(there.keys() & names) for year, names in _FOLDERS.items()}
    photos = _FOLDERS[2017 if counts[2017] > counts[2014] else 2014]
    if counts[2017] == 1 > counts[2014]:
        raise DnocError(f"{data_dir} has only one of train2017/ and val2017/. Both are needed.")
    older, newer = ([f"{k}_{name}" for k in kinds for name in _FOLDERS[y]] for y in (2014, 2017))
    annotations = next((each for each in (older, newer) if there.keys() >= set(each)), [])

    needed = [*_LISTS.values(), *photos]
    missing = [part for part in needed if part not in there] + ["annotations"] * (not annotations)
    announce([DOWNLOADS[part] for part in missing])
    for part in sorted(missing, key=lambda part: DOWNLOADS[part].size or 0):
        download = DOWNLOADS[part]
        there[part] = download.file() if ".txt" in part else os.path.join(download.folder(), part)
    if not annotations:
        there |= {name: os.path.join(there["annotations"], f"{name}.json") for name in older}
    return {part: there[part] for part in (*needed, *(annotations or older))}


@gin.configurable
@dataclasses.dataclass(frozen=True)
class HeldOutCoco(Dataset):
    """COCO 2014 in DCC's splits. --data_dir may name an existing copy of COCO 2014 or 2017.

    Attributes:
      authors_test: Adds the split "authors_test", on which DNOC's release was scored: the test
        images and the training images that the held-out rule drops. Other records are reused.
    """

    expected_images: ClassVar[dict[str, int]] = {
        "train": 70_194,
        "val": 20_252,
        "test": 20_252,
        "authors_test": 32_841,
    }

    authors_test: bool = dataclasses.field(default=False, compare=False)

    def read(self, data_dir: str | None) -> Splits:
        parts = locate(data_dir)
        images = _images(parts)
        splits: Splits = {}
        for split, name in _LISTS.items():
            ids = [
                coco.image_id(line)
                for _, line in text_files.lines(text_files.read_text(parts[name]))
            ]
            if absent := [key for key in ids if key not in images]:
                raise DnocError(
                    f"{len(absent):,} images of {name}, such as {absent[0]}, are not in "
                    "the captions. They must be those of the whole of COCO 2014 or 2017."
                )
            splits[split] = [images[key] for key in ids]
        if self.authors_test:
            novel = HeldOut(BENCHMARK_OBJECTS).named_in
            dropped = [sample for sample in splits["train"] if any(map(novel, sample.captions))]
            splits["authors_test"] = splits["test"] + dropped
        return splits


def is_full_benchmark(
    dataset: str, held_out: Sequence[str], sizes: Mapping[str, int], split: str
) -> bool:
    """Whether scores on `split` may stand beside published ones. Sizes may be off by 1%."""
    expected = HeldOutCoco.expected_images
    return (
        dataset == HeldOutCoco.__name__
        and set(held_out) == set(BENCHMARK_OBJECTS)
        and split in ("test", "authors_test")
        and all(abs(sizes[name] / expected[name] - 1) < 0.01 for name in ("train", split))
    )


def _images(parts: dict[str, str]) -> dict[int | str, Sample]:
    """Every captioned image, with its photo in the folders of the year that is at hand."""
    year = 2017 if "val2017" in parts else 2014
    train, val = _FOLDERS[year]
    in_val, images = {coco.id_in_file_name(name) for name in files.list_dir(parts[val])}, {}
    for part in (part for part in parts if part.startswith("captions_")):
        for sample in coco.read_captions(parts[part]):
            folder = val if sample.image_id in in_val or part == f"captions_{val}" else train
            name = f"{f'COCO_{folder}_' if year == 2014 else ''}{sample.image_id:0>12}.jpg"
            images[sample.image_id] = dataclasses.replace(
                sample, file_name=f"{folder}/{name}", path=os.path.join(parts[folder], name)
            )
    return images
