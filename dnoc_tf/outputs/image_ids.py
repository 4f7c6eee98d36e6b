"""`caption --image_ids`: the ids that a benchmark's server expects, such as nocaps' integers."""

import dataclasses
import os
from collections.abc import Sequence

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.sample import Sample


def with_ids_from(path: str, samples: Sequence[Sample]) -> list[Sample]:
    """Gives each sample the id of the entry of its file name among a COCO file's `images`."""
    content = text_files.parse_json(text_files.read_text(path), path)
    if not (isinstance(content, dict) and content.get("images")):
        raise DnocError(f"{path} is not a COCO file: it has no list of 'images'.")
    listed = coco.samples(coco.index({**content, "annotations": []}, path, "caption"), path)
    ids = {image.file_name: image.image_id for image in listed}
    numbered = []
    for sample in samples:
        key = ids.get(sample.file_name, ids.get(os.path.basename(sample.file_name)))
        if key is None:
            raise DnocError(
                f"{path} gives no id for {sample.file_name}. It has, for example, "
                f"{listed[0].file_name}."
            )
        numbered.append(dataclasses.replace(sample, image_id=key))
    return numbered
