"""MegaDetector's batch results for camera traps, with a classifier's species if there are any."""

from typing import Any

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detection_formats.parsed import Parsed, row, with_rows
from dnoc_tf.formats.detections import Detection
from dnoc_tf.formats.sample import ImageId, Sample
from dnoc_tf.formats.text_files import number

_CATEGORIES: dict[ImageId, str] = {1: "animal", 2: "person", 3: "vehicle"}
_SURE_OF_SPECIES = 0.5
"""Below this, the detector's own category is said."""
_NO_SPECIES = ("", "unknown", "other", "no cv result")
_NOTHING_THERE = ("blank", "empty")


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
    try:
        images = [_image(entry, batch, path) for entry in batch["images"]]
    except KeyError as error:
        raise DnocError(f"{path} is not whole MegaDetector output: it lacks {error}.") from None
    except (TypeError, AttributeError, IndexError):
        raise DnocError(f"{path} does not have the shape of MegaDetector's output.") from None
    convention = Convention("size", False) if is_batch else Convention("corners", True)
    return Parsed(images, convention, _CATEGORIES)


def _image(entry: dict[str, Any], batch: dict[str, Any], path: str) -> Sample:
    name = entry["file"].replace("\\", "/")
    if entry.get("failure") or entry["detections"] is None:
        cause = str(entry.get("failure") or "no cause given").rstrip(".")
        return Sample("", name, fault=f"MegaDetector failed on {name}: {cause}.")
    where, categories = f"{path}, {name}", batch.get("detection_categories")
    seen: dict[str, dict[Any, list[Detection]]] = {}
    for found in entry["detections"]:
        kind = found["category"] if categories is None else categories.get(str(found["category"]))
        species = _species(found, batch, where)
        if kind is None or species.lower() in _NOTHING_THERE:  # An unlisted category is none.
            continue
        label = kind if species.lower() in _NO_SPECIES else species
        score = found["conf"] if "conf" in found else found["confidence"]
        frame = seen.setdefault(str(kind), {}).setdefault(found.get("frame_number"), [])
        frame.append(row(where, label, found["bbox"], score))
    # A video shows the same animal in many frames, so only the clearest of them counts.
    best = (max(each.values(), key=lambda f: sum(d.score for d in f)) for each in seen.values())
    return with_rows(Sample("", name), [found for frame in best for found in frame])


def _species(found: dict[str, Any], batch: dict[str, Any], where: str) -> str:
    guesses = [(number(g[1], where), str(g[0])) for g in found.get("classifications") or ()]
    confidence, key = max(guesses, default=(0.0, ""))
    if confidence < _SURE_OF_SPECIES:
        return ""
    # SpeciesNet's long form is the taxonomy and then the common name, split by semicolons.
    return str(batch["classification_categories"][key]).rpartition(";")[2].strip()
