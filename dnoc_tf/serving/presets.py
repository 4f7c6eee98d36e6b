"""The captioners that ship, by name."""

import os

from dnoc_tf.common import files
from dnoc_tf.serving.export_info import INFO_FILE

PRESETS = {name: files.bundled(name) for name in ("fluent", "open", "small")}


def choose(model: str | None, has_photo: bool = True, detail: bool = False) -> tuple[str, str]:
    """The name and the folder of the model that a caller named, or else of the task's preset."""
    default = "fluent" if has_photo or detail else "open"
    return (model, folder_of(model)) if model else (default, PRESETS[default])


def folder_of(model: str) -> str:
    """The export that a preset's name or a folder stands for. An export of that name wins."""
    files.recover_folder(folder := files.absolute(model))
    return folder if files.exists(os.path.join(folder, INFO_FILE)) else PRESETS.get(model, folder)
