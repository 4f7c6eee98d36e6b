"""The captioners that ship, by name."""

import os

from dnoc_tf.common import files
from dnoc_tf.serving.export_info import INFO_FILE

_BUNDLED = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "bundled")
PRESETS = {name: os.path.join(_BUNDLED, name) for name in ("fluent", "open", "small")}


def defaults(has_photo: bool, recognises: bool = False, detail: bool = False) -> list[str]:
    """The default preset for a task, then those to fall back on, which download less."""
    if detail:
        return ["fluent"]
    return ["fluent", "open", "small"][: 2 if recognises else 3] if has_photo else ["open"]


def folder_of(model: str | None, has_photo: bool = True) -> str:
    """The export that a preset's name or a folder stands for. An export of that name wins."""
    if not model:
        return PRESETS[defaults(has_photo)[0]]
    files.recover_folder(folder := files.absolute(model))
    return folder if files.exists(os.path.join(folder, INFO_FILE)) else PRESETS.get(model, folder)
