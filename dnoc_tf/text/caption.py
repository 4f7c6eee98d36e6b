"""A finished caption, with the detection behind each object that it names."""

import copy
import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dnoc_tf.common.errors import DnocError


@dataclasses.dataclass(frozen=True)
class Mention:
    """An object that a caption names.

    Attributes:
      text: The words, which are `Caption.text[start:end]`.
      label: The label, as its source spells it.
      box: `(left, top, right, bottom)` fractions. Of several objects, the most prominent's.
      score: How sure its source is, from 0 to 1. For a recognised thing it is a probability.
      count: How many objects with this label the words may stand for.
      source: Where it came from: "detector", "detections" that the caller gave, the "built-in"
        list, the caller's "objects" or "examples", or "text" that was read in the image.
    """

    text: str
    start: int
    end: int
    label: str
    box: tuple[float, float, float, float]
    score: float
    count: int
    source: str = "detector"


@dataclasses.dataclass(frozen=True)
class Caption:
    """What is said of an image. A notebook shows it as the photo, with its mentions' boxes.

    Attributes:
      template: The text as the model wrote it, with a placeholder for each name from its memory.
      mentions: The objects that it names, in order.
      warnings: Reasons to doubt it, as sentences.
      confidence: From 0 to 1, the chance that it is true. None for a user's own text, and from the
        paper's recipe and exports of older releases.
    """

    text: str
    template: str
    mentions: tuple[Mention, ...] = ()
    warnings: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    confidence: float | None = dataclasses.field(default=None, compare=False)

    def __str__(self) -> str:
        return self.text

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the fields alone, and nothing of the photo."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _repr_html_(self) -> str | None:
        display = getattr(self, "_display", None)
        return display(self) if display else None


class Result(NamedTuple):
    """What `Captioner.stream` yields for an image: a `caption`, or else an `error`.

    Attributes:
      missing: Each name of `mention` that was not detected, with a sentence that says so.
      model: The preset or the folder that was used.
    """

    caption: Caption | None
    error: DnocError | None
    missing: Mapping[str, str]
    model: str


def with_display(caption: Caption, display: Callable[[Caption], str]) -> Caption:
    """With a function that gives its HTML. That is no field, so `asdict` still gives plain data."""
    caption = copy.copy(caption)
    object.__setattr__(caption, "_display", display)
    return caption


def with_text(caption: Caption, text: str) -> Caption:
    """The caption as a user has corrected it, with the mentions whose words are still there."""
    mentions: list[Mention] = []
    for mention in caption.mentions:
        words = re.compile(rf"(?i)(?<!\w){re.escape(mention.text)}(?!\w)")
        free = (
            found
            for found in words.finditer(text)
            if all(found.end() <= other.start or other.end <= found.start() for other in mentions)
        )
        if found := next(free, None):
            start, end = found.span()
            mentions.append(dataclasses.replace(mention, text=found[0], start=start, end=end))
    return Caption(text, "", tuple(sorted(mentions, key=lambda mention: mention.start)))


def with_prefix(caption: Caption, prefix: str) -> Caption:
    """Puts a prefix, and a space unless it ends with one, before a caption that is not empty."""
    if not (prefix and caption.text):
        return caption
    prefix += "" if prefix[-1].isspace() else " "
    mentions = tuple(
        dataclasses.replace(m, start=m.start + len(prefix), end=m.end + len(prefix))
        for m in caption.mentions
    )
    return dataclasses.replace(caption, text=prefix + caption.text, mentions=mentions)


def as_sentence(caption: Caption) -> Caption:
    """With a capital letter and a full stop. A first word such as "iPhones" keeps its own case."""
    if not (text := caption.text):
        return caption
    if text.split()[0].islower() and len(text[0].title()) == 1:
        text = text[0].title() + text[1:]
    mentions = tuple(dataclasses.replace(m, text=text[m.start : m.end]) for m in caption.mentions)
    text += "" if text.rstrip('"').endswith((".", "!", "?")) else "."
    return dataclasses.replace(caption, text=text, mentions=mentions)


def captions_from(tensors: Mapping[str, Any]) -> list[Caption]:
    """Converts a batch of a model's named outputs."""
    outputs, captions = {name: tensor.numpy() for name, tensor in tensors.items()}, []
    for row, encoded in enumerate(outputs["caption"]):
        text, end, mentions = encoded.decode(), 0, []
        columns = (
            outputs[n][row] for n in ("words", "labels", "boxes", "scores", "counts", "sources")
        )
        for raw, label, box, score, count, source in zip(*columns, strict=True):
            words = " ".join(raw.decode().split())
            start = max(text.find(words, end), end)
            end = start + len(words)
            if label:
                found = tuple(round(side, 5) for side in box.tolist()), round(float(score), 5)
                where = words, start, end, label.decode()
                mentions.append(Mention(*where, *found, int(count), source.decode()))
        sure = (
            round(float(outputs["confidence"][row]), 3)
            if text and "confidence" in outputs
            else None
        )
        captions.append(Caption(text, outputs["template"][row].decode(), tuple(mentions), (), sure))
    return captions
