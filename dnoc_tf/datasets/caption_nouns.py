"""Wider placeholders: a noun of an image's captions, added to its objects as a recogniser would."""

import dataclasses
import functools
import random
from collections.abc import Iterator

import numpy as np

from dnoc_tf.formats.detections import WHOLE_PHOTO, Detections
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text import nouns, tokens, word_lists
from dnoc_tf.text.placeholders import MentionFinder


@functools.cache
def _finder() -> MentionFinder:
    return MentionFinder(nouns.built_in())


def nouns_in(caption: str, labels: list[str]) -> Iterator[str]:
    """The built-in nouns that head a phrase such as "a red hat", and are not among `labels`."""
    words = tokens.tokenize(caption)
    taken = {i for s in MentionFinder(labels).find(words, labels) for i in range(s.start, s.end)}
    for span in _finder().find(words, nouns.built_in()):
        opened = word_lists.ARTICLES & set(words[max(0, span.start - 3) : span.start])
        after = words[span.end] if span.end < len(words) else "and"
        closed = after in word_lists.UNFINISHED or after.endswith(("ing", "ed"))
        if opened and closed and not span.plural and not taken & set(range(span.start, span.end)):
            yield span.label


def with_caption_noun(sample: Sample, share: float) -> Sample:
    """Gives a `share` of the samples that have such a noun the first one, with no box."""
    found = sample.detections
    if found is None or random.Random(str(sample.image_id)).random() >= share:
        return sample
    labels = list(dict.fromkeys(found.labels))
    noun = next((noun for text in sample.captions for noun in nouns_in(text, labels)), None)
    if noun is None:
        return sample
    more = Detections(
        np.array([noun, *found.labels], object),
        np.concatenate([np.array([WHOLE_PHOTO], np.float32), found.boxes]),
        np.concatenate([np.ones(1, np.float32), found.scores]),
    )
    return dataclasses.replace(sample, detections=more)
