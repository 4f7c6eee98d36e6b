"""Pascal VOC's XML: a file for each image."""

import os
from collections.abc import Mapping
from xml.etree import ElementTree

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import text_files
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detection_formats.parsed import Parsed, class_numbers, row, score_in, with_rows
from dnoc_tf.formats.label_files import Labels
from dnoc_tf.formats.sample import Sample


def read(paths: Mapping[str, str], labels: Labels | None) -> Parsed:
    """Reads files, given as paths by the names that stand for their images."""
    images = [_image(name, path) for name, path in paths.items()]
    used, labels = class_numbers(images), labels or Labels("")
    options = [labels.numbered(0), labels.numbered(1)]
    names = labels.as_numbers(used) or labels.choose(used, options)
    return Parsed(images, Convention("corners", pixels=True), names)


def _image(name: str, path: str) -> Sample:
    try:
        root = ElementTree.fromstring(text_files.read_text(path).strip())
    except ElementTree.ParseError as error:
        raise DnocError(f"{path} is not valid XML: {error}.") from None
    if root.tag != "annotation":
        raise DnocError(f"{path} is not Pascal VOC: it holds <{root.tag}>, not <annotation>.")
    rows = []
    for place, found in enumerate(root.findall("object"), 1):  # Not the parts of an object.
        where = f"{path}, object {place}"
        box = [found.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
        if None in box:
            raise DnocError(f"{where} needs a <bndbox> with xmin, ymin, xmax and ymax.")
        score = score_in({field.tag: field.text for field in found})
        rows.append(row(where, found.findtext("name", ""), box, score))
    width, height = (
        round(text_files.number(root.findtext(f"size/{side}") or 0, f"{path}, {side}"))
        for side in ("width", "height")
    )
    # As in VOC's own tools, the file's name says which photo it is of: <filename> goes stale.
    stem = os.path.splitext(name)[0]
    stated = os.path.splitext(root.findtext("filename", "").strip())
    extension = stated[1] if stated[0] == os.path.basename(stem) else ""
    return with_rows(Sample("", stem + extension, size=(width, height)), rows)
