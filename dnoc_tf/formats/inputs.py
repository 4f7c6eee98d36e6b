"""The images that a command line names."""

import os
from collections.abc import Sequence

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, photos
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.formats.sample import Sample


def find_samples(paths: Sequence[str], detections: str | None, labels: str | None) -> list[Sample]:
    """The images to caption. This needs no TensorFlow, so mistakes are reported at once."""
    if not paths and not detections:
        raise DnocError("Nothing to caption: give photos, folders of photos, or --detections.")
    samples = []
    for given in paths:
        if files.is_dir(given):
            found = [(os.path.relpath(path, given), path) for path in photos.find_photos(given)]
            if not found:
                raise DnocError(f"{given} holds no photos.")
        elif not files.exists(given) and len(paths) == 1:
            raise DnocError(f"{given} does not exist.")
        else:
            found = [(os.path.basename(given), given)]
        for name, path in found:
            number = coco.id_in_file_name(name)
            samples.append(Sample(name if number is None else number, name, path=path))
    if not detections:
        return samples
    boxes = DetectionFile(detections, read_labels(labels) if labels else None)
    return boxes.attach(samples) if samples else boxes.samples()
