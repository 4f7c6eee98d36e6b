"""MegaDetector's batch results for camera traps, with a classifier's species if there are any."""

from typing import Any

from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detection_formats.camera_traps import expecting, label_of
from dnoc_tf.formats.detection_formats.parsed import Parsed, row, with_rows
from dnoc_tf.formats.detections import Detection
from dnoc_tf.formats.sample import Sample
from dnoc_tf.formats.text_files import number


def recognises(content: Any) -> bool:
    images = content.get("images") if isinstance(content, dict) else content
    if isinstance(content, dict) and "detection_categories" in content:
        return True
    first = images[0] if isinstance(images, list) and images else None
    return isinstance(first, dict) and "file" in first and not {"id", "bbox"} & set(first)


def read(content: Any, path: str) -> Parsed:
    """Reads the batch format, or the bare list of images that the `megadetector` command writes."""
    is_batch = isinstance(content, dict)
    batch = content if is_batch else {"images": content}
    with expecting("MegaDetector", path):
        images = [_image(entry, batch, path) for entry in batch["images"]]
    convention = Convention("size", False) if is_batch else Convention("corners", True)
    return Parsed(images, convention)


def _image(entry: dict[str, Any], batch: dict[str, Any], path: str) -> Sample:
    name = entry["file"].replace("\\", "/")
    if entry.get("failure") or entry["detections"] is None:
        cause = str(entry.get("failure") or "no cause given").rstrip(".")
        return Sample("", name, fault=f"MegaDetector failed on {name}: {cause}.")
    where, categories = f"{path}, {name}", batch.get("detection_categories")
    frames: dict[Any, list[Detection]] = {}
    for found in entry["detections"]:
        kind = found["category"] if categories is None else categories.get(str(found["category"]))
        # A category that the file does not list is none.
        if kind is not None and (label := label_of(str(kind), *_species(found, batch, where))):
            score = found["conf"] if "conf" in found else found["confidence"]
            if number(score, where) < 0:  # Its mark for a false box that repeats at one spot.
                continue
            frame = frames.setdefault(found.get("frame_number"), [])
            frame.append(row(where, label, found["bbox"], score))
    # A video shows the same animal in many frames, so only the one with the surest box counts.
    return with_rows(Sample("", name), max(frames.values(), key=_falling_scores, default=[]))


def _falling_scores(frame: list[Detection]) -> list[float]:
    return sorted((found.score for found in frame), reverse=True)


def _species(found: dict[str, Any], batch: dict[str, Any], where: str) -> tuple[str, float]:
    """The classifier's best class for a box, and its confidence."""
    guesses = [(number(g[1], where), str(g[0])) for g in found.get("classifications") or ()]
    if not guesses:
        return "", 0.0
    confidence, key = max(guesses)
    name = str(batch["classification_categories"][key])
    # The description has SpeciesNet's ranks. The name may have been changed since.
    described = str((batch.get("classification_category_descriptions") or {}).get(key, ""))
    return f"{described.rpartition(';')[0]};{name}", confidence
