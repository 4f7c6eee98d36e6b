"""The captioners that ship, by name."""

import os

from dnoc_tf.common import files
from dnoc_tf.serving.export_info import INFO_FILE

_BUNDLED = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "bundled")
PRESETS = {name: os.path.join(_BUNDLED, name) for name in ("open", "small")}
DEFAULT, FALLBACK = "open", "small"


def folder_of(model: str | None) -> str:
    """The export that a preset's name or a folder stands for. An export of that name wins."""
    if not model:
        return PRESETS[DEFAULT]
    files.recover_folder(folder := files.absolute(model))
    return folder if files.exists(os.path.join(folder, INFO_FILE)) else PRESETS.get(model, folder)
