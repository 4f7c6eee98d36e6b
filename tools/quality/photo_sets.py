"""The sets of photos that the presets are scored on, by their paths in a data folder."""

import csv
import importlib.resources
import os
import random
from collections.abc import Sequence

from dnoc_tf.common import files
from dnoc_tf.formats import coco
from dnoc_tf.formats.caption_files import read_captions

TUNED_ON = 64
"""The first of `coco-mini`'s validation photos validate the training, and are in `tuning`."""
_DETAILED = 40


def truth_of(folder: str, name: str) -> dict[str, Sequence[str]]:
    """A set's photos, each with its references or its right names."""

    def images(subfolder: str) -> list[str]:
        return [f"{subfolder}/{file}" for file in files.list_dir(os.path.join(folder, subfolder))]

    if name in ("coco", "tuning"):
        samples = coco.read_captions(os.path.join(folder, "coco-mini/captions_val.json"))
        photos = [(f"coco-mini/images/{sample.file_name}", sample.captions) for sample in samples]
        if name == "coco":
            return dict(photos[TUNED_ON:])
        table = importlib.resources.files("dnoc_tf").joinpath("datasets/written_captions.csv")
        trained = {row["image"] for row in csv.DictReader(table.read_text("utf-8").splitlines())}
        others = images("things-more/images") + images("web-more/images")
        return dict(photos[:TUNED_ON]) | {photo: () for photo in others if photo not in trained}
    if name == "flickr":
        pairs = read_captions(os.path.join(folder, "flickr/val.csv"))
        return {f"flickr/val/{os.path.basename(s.file_name)}": s.captions for s, _ in pairs}
    if name == "web":
        return dict.fromkeys(images("web/images"), ())
    if name == "detail":
        every = [photo for each in ("things", "web", "flickr") for photo in truth_of(folder, each)]
        return dict.fromkeys(random.Random(0).sample(every, _DETAILED), ())
    lines = files.read_bytes(os.path.join(folder, "things/names.csv")).decode().splitlines()
    names = {
        f"things/images/{r['file_name']}": r["names"].split("|") for r in csv.DictReader(lines)
    }
    return {photo: [made_up(photo)] for photo in names} if name == "made_up" else dict(names)


def made_up(seed: str) -> str:
    rng = random.Random(seed)
    word = "".join(rng.choice(letters) for letters in ["bdfgklmprstvz", "aeiou"] * 3)
    word = word[rng.randint(0, 1) : rng.randint(4, 6)]
    return rng.choice([word, word.title(), f"{word.title()} Mk{rng.randint(2, 9)}", word.upper()])


def code_of(photo: str, text: str) -> str:
    """Stands for a caption in a table of labels, and does not tell whose it is."""
    return files.fingerprint([photo, text])[:8]


def read_labels(path: str) -> dict[str, tuple[int, int]]:
    """By `code_of` each text, how many of its claims are true, and how many there are."""
    rows = csv.DictReader(files.read_bytes(path).decode().splitlines())
    return {row["code"]: (int(row["true"]), int(row["claims"])) for row in rows}
