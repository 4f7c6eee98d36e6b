"""Files of captions: COCO results lists, JSON Lines with the grounding, and annotated pictures."""

import dataclasses
import io
import json
import os
from collections.abc import Sequence
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say
from dnoc_tf.evaluation import drawing
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text.caption import Caption

Captioned = Sequence[tuple[Sample, Caption]]


def _result(sample: Sample, caption: Caption) -> dict[str, Any]:
    return {"image_id": sample.image_id, "file_name": sample.file_name, "caption": caption.text}


def write_results(path: str, captioned: Captioned) -> None:
    """Writes a COCO results list, or with the extension `.jsonl`, lines that hold the grounding."""
    if text_files.extension(path) != "jsonl":
        files.write_json(path, [_result(*pair) for pair in captioned])
        return
    rows = (
        {
            **_result(s, c),
            "template": c.template,
            "mentions": [dataclasses.asdict(m) for m in c.mentions],
        }
        for s, c in captioned
    )
    files.write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def write_pictures(folder: str, captioned: Captioned) -> None:
    """Writes each photo with its boxes and caption, as `<file name>.caption.jpg`."""
    taken: set[str] = set()
    for sample, caption in captioned:
        name = "/".join(part for part in sample.file_name.split("/") if part not in ("", ".", ".."))
        name = f"{name}.{len(taken)}" if name in taken else name
        taken.add(name)
        drawing.annotate(sample, caption, 800).save(content := io.BytesIO(), "JPEG", quality=90)
        files.write_bytes(os.path.join(folder, f"{name}.caption.jpg"), content.getvalue())


def join_predictions(path: str, references: Sequence[Sample]) -> list[tuple[Sample, Caption]]:
    """Pairs a results file's captions with the references of their images."""
    content = text_files.parse_json(text_files.read_text(path), path)
    if isinstance(content, dict):
        content = content.get("annotations", [content])
    if not isinstance(content, list) or not content:
        raise DnocError(
            f"{path} holds no predictions. It should be a list of image_id and caption."
        )
    known = {sample.image_id: sample for sample in references if sample.captions}
    by_name = {sample.file_name: sample for sample in known.values()}
    joined = {}
    for place, entry in enumerate(content):
        if (
            not isinstance(entry, dict)
            or "image_id" not in entry
            or not isinstance(entry.get("caption"), str)
        ):
            raise DnocError(f"{path}: prediction {place} needs an 'image_id' and a 'caption'.")
        key = coco.image_id(entry["image_id"])
        sample = known.get(key) or by_name.get(str(entry.get("file_name", key)))
        if sample is None:
            raise DnocError(f"{path} has a caption for image {key!r}, which has no references.")
        if sample.image_id in joined:
            raise DnocError(f"{path} has two captions for image {key!r}. Keep one.")
        joined[sample.image_id] = sample, Caption(entry["caption"], "")
    if missing := len(known) - len(joined):
        say(
            f"{missing:,} of the {len(known):,} images with references have no prediction "
            "and are not scored."
        )
    return list(joined.values())
