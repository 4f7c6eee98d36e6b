#!/usr/bin/env python3
"""Prints how many of the objects that training captions name become <PL> under Eq. 7 and 8.

python tools/placeholder_share.py --captions=captions_train.json --instances=instances_train.json

An object counts if the caption names it in any form, and the image has an annotated box of it.
"""

import collections

from absl import flags

from dnoc_tf.common import cli
from dnoc_tf.formats import coco
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.text import tokens
from dnoc_tf.text.placeholders import MentionFinder, Span, exact_placeholders

_CAPTIONS = flags.DEFINE_string("captions", None, "A COCO captions file.", required=True)
_INSTANCES = flags.DEFINE_string("instances", None, "The images' boxes.", required=True)


def _kind(words: list[str], span: Span) -> str:
    if any(exact_placeholders(words[span.start : span.end], [span.label]).labels):
        return "becomes <PL>"
    if " " in span.label:
        return "a class of two words"
    return "a plural" if span.plural else "a synonym"


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    boxes = DetectionFile(_INSTANCES.value)
    finder, kinds = MentionFinder(boxes.class_names()), collections.Counter[str]()
    for sample in boxes.attach(coco.read_captions(_CAPTIONS.value)):
        present = {each.label for each in sample.detections or ()}
        for words in map(tokens.words, sample.captions):
            kinds.update(_kind(words, span) for span in finder.find(words, present))
    for kind, count in kinds.most_common():
        cli.print_row(kind, str(count), f"{100 * count / kinds.total():.1f}%")


if __name__ == "__main__":
    cli.run(main)
