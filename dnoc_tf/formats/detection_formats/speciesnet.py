"""SpeciesNet's `predictions.json`.

Early releases give one prediction for an image. Later ones classify each box, or else put the
image's prediction on a first box of category "0".
"""

from typing import Any

from dnoc_tf.formats import taxa
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detection_formats.camera_traps import SURE_OF_SPECIES, expecting, label_of
from dnoc_tf.formats.detection_formats.parsed import Parsed, row, with_rows
from dnoc_tf.formats.detections import WHOLE_PHOTO
from dnoc_tf.formats.sample import Sample
from dnoc_tf.formats.text_files import number

_WHOLE_IMAGE = "0"


def recognises(content: Any) -> bool:
    found = content.get("predictions") if isinstance(content, dict) else None
    return isinstance(found, list) and all(
        isinstance(first, dict) and "filepath" in first for first in found[:1]
    )


def read(content: dict[str, Any], path: str) -> Parsed:
    with expecting("SpeciesNet", path):
        images = [_image(entry, path) for entry in content["predictions"]]
    return Parsed(images, Convention("size", False))


def _image(entry: dict[str, Any], path: str) -> Sample:
    name = entry["filepath"].replace("\\", "/")
    if failed := [part.lower() for part in entry.get("failures") or () if part != "GEOLOCATION"]:
        return Sample("", name, fault=f"SpeciesNet's {' and '.join(failed)} failed on {name}.")
    where, boxes = f"{path}, {name}", entry.get("detections") or ()
    whole = next((box for box in boxes if str(box["category"]) == _WHOLE_IMAGE), entry)
    boxes = [box for box in boxes if box is not whole]
    of_image, rows = _species(whole, where), []
    for box in boxes:
        species, confidence = _species(box, where) or of_image or ("", 0.0)
        if label := label_of(str(box["category"]), species, confidence):
            rows.append(row(where, label, box["bbox"], box["conf"]))
    if of_image and not boxes:  # The classifier ran alone, or saw what the detector did not.
        label, confidence = taxa.common_name(of_image[0]), of_image[1]
        if label != taxa.BLANK and confidence >= SURE_OF_SPECIES and "no cv" not in of_image[0]:
            rows.append(row(where, label, list(WHOLE_PHOTO), confidence))
    return with_rows(Sample("", name), rows)


def _species(judged: dict[str, Any], where: str) -> tuple[str, float] | None:
    """The ensemble's answer for an image or a box, else the classifier's best, with its score."""
    if "prediction" in judged:
        return judged["prediction"], number(judged["prediction_score"], where)
    if final := judged.get("processed_classification"):
        return final["class"], number(final["score"], where)
    if ranked := judged.get("raw_classifications") or judged.get("classifications"):
        return ranked["classes"][0], number(ranked["scores"][0], where)
    return None
