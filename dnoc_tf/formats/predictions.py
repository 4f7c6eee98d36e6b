"""Reads a COCO results file of captions, for scoring."""

from collections.abc import Sequence

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text.caption import Caption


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
