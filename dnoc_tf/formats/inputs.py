"""The images that a command line names."""

import collections
import dataclasses
import os
from collections.abc import Sequence

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, photos
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.label_files import Labels
from dnoc_tf.formats.sample import ImageId, Sample


def find_samples(
    paths: Sequence[str], detections: str | None, labels: Labels | None, skip: Sequence[str] = ()
) -> list[Sample]:
    """The images to caption. This needs no TensorFlow, so mistakes are reported at once.

    The subfolders in `skip` are not searched for photos.
    """
    if not paths and not detections:
        raise DnocError("Nothing to caption: give photos, folders of photos, or --detections.")
    named = []
    for given in paths:
        if files.is_dir(given):
            inside = photos.find_photos(given, skip)
            found = [(os.path.relpath(path, given), path) for path in inside]
            if not found:
                raise DnocError(f"{given} holds no photos.")
            named += found
        elif not files.exists(given) and len(paths) == 1:
            raise DnocError(f"{given} does not exist.")
        else:
            named.append((os.path.basename(given), given))
    if len({(name, files.absolute(path)) for name, path in named}) > len(dict(named)):
        named = [(path.removeprefix("./"), path) for _, path in named]  # Namesakes need folders.
    samples = []
    for name, path in named:
        number = coco.id_in_file_name(name)
        samples.append(Sample(name if number is None else number, name, path=path))
    if detections:
        boxes = DetectionFile(detections, labels)
        samples = boxes.attach(samples) if samples else boxes.samples()
    return _with_own_ids(samples)


def _with_own_ids(samples: list[Sample]) -> list[Sample]:
    """Images that would share an id take their file names for it."""
    owners: dict[ImageId, set[str]] = collections.defaultdict(set)
    for sample in samples:
        owners[sample.image_id].add(sample.file_name)
    return [
        dataclasses.replace(s, image_id=s.file_name) if len(owners[s.image_id]) > 1 else s
        for s in samples
    ]
