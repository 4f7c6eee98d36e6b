"""The sets of photos that the presets are scored on, by their paths in a data folder."""

import csv
import os
import pathlib
import random
from collections.abc import Sequence
from typing import NamedTuple

from dnoc_tf.common import files
from dnoc_tf.formats import coco
from dnoc_tf.formats.caption_files import read_captions

TUNED_ON = 64
"""The first of `coco-mini`'s validation photos validate the training, and are in `tuning`."""
EXAMPLES, _DETAILED = 2, 40
_NAMES = "Billy Mochi Otto Pippa Rufus Suki Tilda Waldo Ziggy Bruno Cleo Dexter Fifi Gus".split()


def _listed(name: str) -> dict[str, Sequence[str]]:
    """Images that no preset was trained on. Their headings are model-labelled."""
    rows = csv.DictReader(
        pathlib.Path(__file__).with_suffix(".csv").read_text("utf-8").splitlines()
    )
    return {row["image"]: [row["heading"]] for row in rows if row["set"] == name}


def taught(folder: str) -> dict[str, list[str]]:
    """Each subject's photos, of which the first `EXAMPLES` teach it, under a made-up name."""
    subjects = (f"subjects-at-home/{s}" for s in files.list_dir(f"{folder}/subjects-at-home"))
    return {
        name: [f"{subject}/{file}" for file in files.list_dir(f"{folder}/{subject}")]
        for name, subject in zip(_NAMES, subjects, strict=False)
    }


def truth_of(folder: str, name: str) -> dict[str, Sequence[str]]:
    """A set's photos, each with its references, its right names or its heading."""

    def images(subfolder: str) -> list[str]:
        return [f"{subfolder}/{file}" for file in files.list_dir(os.path.join(folder, subfolder))]

    if name in ("coco", "tuning"):
        samples = coco.read_captions(os.path.join(folder, "coco-mini/captions_val.json"))
        photos = [(f"coco-mini/images/{sample.file_name}", sample.captions) for sample in samples]
        if name == "coco":
            return dict(photos[TUNED_ON:])
        return dict(photos[:TUNED_ON]) | _listed(name)
    if name in ("graphics", "headings"):
        return _listed(name)
    if name == "flickr":
        pairs = read_captions(os.path.join(folder, "flickr/val.csv"))
        return {f"flickr/val/{os.path.basename(s.file_name)}": s.captions for s, _ in pairs}
    if name == "subject":
        return {images(subject)[0]: () for subject in images("subjects")}
    if name in ("taught", "taught_detail"):
        asked = {p: [n] for n, each in taught(folder).items() for p in each[EXAMPLES:]}
        return dict(list(asked.items())[:: 1 + (name != "taught")])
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


class Label(NamedTuple):
    """How many of a text's `claims` are `true`, and whether it names the `subject`."""

    true: int
    claims: int
    subject: int


def read_labels(path: str) -> dict[str, Label]:
    """By `code_of` each text."""
    rows = csv.DictReader(files.read_bytes(path).decode().splitlines())
    return {row["code"]: Label(*(int(row[n] or 0) for n in Label._fields)) for row in rows}
