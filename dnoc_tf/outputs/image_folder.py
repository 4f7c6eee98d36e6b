"""Keeps a Hugging Face image folder loadable when each photo also has a `.txt` file."""

import json
import os
from collections.abc import Sequence

from dnoc_tf.common import files
from dnoc_tf.formats.photos import DECODED
from dnoc_tf.outputs.photo_file import PhotoFile
from dnoc_tf.outputs.sidecar import TextSidecar

TABLES = "metadata.csv", "metadata.jsonl"
_CONFIG = ".huggingface.yaml"


def point_at_photos(table: str, photos: Sequence[PhotoFile]) -> None:
    """`load_dataset(folder)` goes by the commonest extension, so it would load the texts alone.

    A hidden config tells it which files count, unless the folder has a config or a card already.
    """
    folder, name = os.path.split(table)
    if name not in TABLES or any(
        files.exists(os.path.join(folder, n)) for n in (_CONFIG, "README.md")
    ):
        return
    inside = [p.place for p in photos if p.place.startswith(f"{files.resolved(folder or '.')}/")]
    if any(files.exists(TextSidecar.path_for(place)) for place in inside):
        patterns = [name, *(f"**/*{s}" for suffix in DECODED for s in (suffix, suffix.upper()))]
        config = {"config_name": "default", "data_files": [{"split": "train", "path": patterns}]}
        files.write_text(os.path.join(folder, _CONFIG), json.dumps({"configs": [config]}) + "\n")
