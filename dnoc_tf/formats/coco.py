"""COCO's annotation files, read through pycocotools."""

import contextlib
import io
import os
import re
from typing import Any

from pycocotools.coco import COCO

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import ImageId, Sample


def image_id(value: Any) -> ImageId:
    """Makes 42, 42.0, "42" and "42.0" one id. Other strings, such as "007", stay."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    text = text_files.tidy(str(value))
    whole = re.fullmatch(r"(0|[1-9][0-9]{0,17})(?:[.,]0)?", text)
    return int(whole[1]) if whole else text


def id_in_file_name(file_name: str) -> int | None:
    """The id in a name such as `COCO_val2014_000000000042.jpg` or `000000000042.jpg`."""
    match = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})\.\w+", os.path.basename(file_name))
    return int(match[1]) if match else None


def index(content: Any, path: str, needs: str) -> COCO:
    """Indexes a parsed COCO file whose annotations all have the field `needs`."""
    if not isinstance(content, dict) or not isinstance(content.get("annotations"), list):
        raise DnocError(f"{path} is not a COCO file: it has no list of 'annotations'.")
    try:
        for number, annotation in enumerate(content["annotations"]):
            if needs not in annotation:
                raise DnocError(f"{path}: annotation {number} has no '{needs}'.")
            annotation.setdefault("id", number)
            annotation["image_id"] = image_id(annotation["image_id"])
        for image in content.setdefault("images", []):
            image["id"] = image_id(image["id"])
        coco = COCO()
        # With categories, pycocotools would want a category_id in every caption.
        coco.dataset = {k: v for k, v in content.items() if k != "categories" or needs != "caption"}
        with contextlib.redirect_stdout(io.StringIO()):
            coco.createIndex()
    except KeyError as error:
        raise DnocError(f"{path}: an entry has no {error}.") from None
    except (TypeError, AttributeError):
        raise DnocError(f"{path}: 'images' and 'annotations' must be lists of objects.") from None
    if coco.imgs and (strays := [key for key in coco.imgToAnns if key not in coco.imgs]):
        raise DnocError(f"{path}: image {strays[0]!r} has annotations but is not in 'images'.")
    return coco


def samples(coco: COCO, path: str) -> list[Sample]:
    """The images of an indexed file, in its order, with their captions if it has any."""
    result = []
    for key, image in (coco.imgs or {key: {} for key in coco.imgToAnns}).items():
        texts = [entry.get("caption") for entry in coco.imgToAnns.get(key, [])]
        captions = (text_files.tidy(str(text)) for text in texts if text is not None)
        width, height = (
            round(text_files.number(image.get(side) or 0, f"{path}, {side} of image {key!r}"))
            for side in ("width", "height")
        )
        file_name = str(image.get("file_name") or key).strip().replace("\\", "/")
        facts: dict[str, Any] = {"size": (width, height), "domain": str(image.get("domain") or "")}
        result.append(Sample(key, file_name, tuple(filter(None, captions)), **facts))
    return result


def read_captions(path: str) -> list[Sample]:
    content = text_files.parse_json(text_files.read_text(path), path)
    return samples(index(content, path, "caption"), path)
