"""`caption --pictures`: each photo with its boxes and its caption."""

import os

from dnoc_tf.common import files
from dnoc_tf.formats.sample import Captioned
from dnoc_tf.outputs import drawing


def write_pictures(folder: str, captioned: Captioned) -> None:
    """Writes each photo with its boxes and caption, as `<file name>.caption.jpg`."""
    taken: set[str] = set()
    for sample, caption in captioned:
        name = "/".join(part for part in sample.file_name.split("/") if part not in ("", ".", ".."))
        name = f"{name}.{len(taken)}" if name in taken else name
        taken.add(name)
        content = drawing.jpeg(drawing.annotate(sample, caption, 800), quality=90)
        files.write_bytes(os.path.join(folder, f"{name}.caption.jpg"), content)
