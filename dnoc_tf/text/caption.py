"""A finished caption, with the detection behind each object that it names."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Mention:
    """An object that a caption names.

    Attributes:
      text: The words, which are `Caption.text[start:end]`.
      label: The label, as its source spells it.
      box: `(left, top, right, bottom)` fractions. Of several objects, the most prominent's.
      score: How sure its source is, from 0 to 1. A recognised thing has at least 0.5.
      count: How many objects with this label the words may stand for.
      source: Where it came from: "detector", "detections" that the caller gave, the "built-in"
        list, the caller's "objects", or "examples".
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
    """A sentence, the template that the LSTM wrote for it, and its mentions in order."""

    text: str
    template: str
    mentions: tuple[Mention, ...] = ()

    def __str__(self) -> str:
        return self.text


def as_sentence(caption: Caption) -> Caption:
    """With a capital letter and a full stop. A first word such as "iPhones" keeps its own case."""
    if not (text := caption.text):
        return caption
    if text.split()[0].islower() and len(text[0].title()) == 1:
        text = text[0].title() + text[1:]
    mentions = tuple(dataclasses.replace(m, text=text[m.start : m.end]) for m in caption.mentions)
    return Caption(text if text[-1] in ".!?" else f"{text}.", caption.template, mentions)


def captions_from(tensors: Mapping[str, Any]) -> list[Caption]:
    """Converts a batch of a model's named outputs."""
    outputs, captions = {name: tensor.numpy() for name, tensor in tensors.items()}, []
    for row, encoded in enumerate(outputs["caption"]):
        text, end, mentions = encoded.decode(), 0, []
        for place, raw in enumerate(outputs["words"][row]):
            words = " ".join(raw.decode().split())
            start = max(text.find(words, end), end)
            end = start + len(words)
            label, box, score, count = (
                outputs[name][row, place] for name in ("labels", "boxes", "scores", "counts")
            )
            if label:
                where = tuple(round(side, 5) for side in box.tolist())
                mentions.append(
                    Mention(
                        words, start, end, label.decode(), where, round(float(score), 5), int(count)
                    )
                )
        captions.append(Caption(text, outputs["template"][row].decode(), tuple(mentions)))
    return captions
