"""Draws the memory of a training photo, anew in each epoch.

A detector misses things and invents others, so the memory is spoiled in the same ways, and the
sentences stay true. That teaches the writer to use a hint only where the photo bears it out.
"""

import collections
import dataclasses
import random
from collections.abc import Sequence
from typing import NamedTuple

import gin
import numpy as np

from dnoc_tf.datasets.caption_nouns import nouns_in
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.formats.detections import Detection
from dnoc_tf.text import names, tokens, word_lists
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.vision.text_vectors import shipped_vectors

PERSON = "person"
_SMALL_AREA = 0.01
_NEAR_NOUNS, _NEAR_CLASSES = 12, 3


class Slot(NamedTuple):
    """An object in the memory. One that is not `readable` is a hint that fills no placeholder."""

    singular: str
    plural: str
    objects: int = 1
    readable: bool = True
    side: int = 0  # As in `prompt.opening`.

    @classmethod
    def of(cls, label: str, count: int = 1) -> "Slot":
        """People stay ordinary words, which say more than the label "person" does."""
        name = names.name_of(names.label_key(label))
        return cls(name.singular, name.plural, count, label != PERSON)


@gin.configurable("Lessons")
@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How often each change is made to a photo's memory and sentences. Gin calls it `Lessons`.

    Attributes:
      miss: An object gets no slot. One that is tiny is missed three times as often.
      miss_subject: The same for one whose box is the whole photo, which no detector found.
      near_noun: Such a subject, once missed, gets a like noun in its place: "dingo" for a fox.
      wrong_class: A class of the detector that is not there gets a slot.
      wrong_noun: A built-in noun that is not there gets the first slot.
      caption_class: In a photo without boxes, a class that its sentences name gets a slot.
      caption_noun: A noun of the captions gets the first slot, as a user's name would.
      miss_text: The image's text is not read, and no sentence that quotes it is taught.
      request: A sentence is told to name some of the slots that it does name.
      two_slots: "two dogs" becomes "my dog and my dog", with a slot each, as for two pets' names.
        The one on the left is named first.
      setting: A caption's setting is also taught as a sentence of its own, if it names no object.
    """

    miss: float = 0.17
    miss_subject: float = 0.45
    near_noun: float = 0.5
    wrong_class: float = 0.2
    wrong_noun: float = 0.08
    caption_class: float = 0.6
    caption_noun: float = 0.2
    miss_text: float = 0.12
    request: float = 0.3
    two_slots: float = 0.9
    setting: float = 0.6

    def chance_of_missing(self, area: float) -> float:
        return self.miss_subject if area == 1 else self.miss * (3 if area < _SMALL_AREA else 1)


class MemoryBuilder:
    """Draws the slots of a photo's objects. None of them ever names a held-out object."""

    def __init__(
        self, augmentation: Augmentation, vocabulary: Vocabulary, held_out: HeldOut
    ) -> None:
        self._chances, self._held_out = augmentation, held_out
        self.classes = [label for label in vocabulary.labels if not held_out.named_in(label)]
        self._nouns = [noun for noun in vocabulary.nouns if not held_out.named_in(noun)]
        self._vectors = shipped_vectors([*self.classes, *self._nouns])

    def _like(self, noun: str, labels: Sequence[str], count: int) -> Sequence[str]:
        """The labels that are most like a noun, or all of them if it has no vector."""
        if noun not in self._vectors:
            return labels
        others = [label for label in labels if label != noun and label in self._vectors]
        likeness = [self._vectors[label] @ self._vectors[noun] for label in others]
        return [others[place] for place in np.argsort(likeness)[-count:]]

    def slots(
        self, found: Sequence[Detection], captions: Sequence[str], rng: random.Random
    ) -> list[Slot]:
        chances, areas = self._chances, collections.defaultdict(list)
        words = tokens.words(" ".join(captions))
        for each in found:
            if not self._held_out.named_in(each.label):
                left, top, right, bottom = each.box
                areas[names.label_key(each.label)].append((right - left) * (bottom - top))
        sizes = {label: max(areas[label]) for label in sorted(areas, key=lambda n: -max(areas[n]))}
        slots = []
        for label, size in sizes.items():
            is_named = tokens.has_phrase(words, [f"{word_lists.NAMING} {label}"])
            if rng.random() > chances.chance_of_missing(size) / (1 + 2 * is_named):
                slots.append(Slot.of(label, len(areas[label])))
            elif size == 1 and self._nouns and rng.random() < chances.near_noun:
                slots.append(Slot.of(rng.choice(self._like(label, self._nouns, _NEAR_NOUNS))))
        if all(size == 1 for size in sizes.values()):
            named = [c for c in self.classes if tokens.has_phrase(words, Slot.of(c)[:2])]
            named = [c for c in named if c not in word_lists.ADJECTIVES]  # Such as "orange".
            named += [PERSON] * bool(word_lists.PEOPLE & set(words) and PERSON not in named)
            kept = (c for c in named if c not in sizes and rng.random() < chances.caption_class)
            slots += map(Slot.of, kept)

        said = [noun for text in captions for noun in nouns_in(text, list(areas))]
        said += [w for w in tokens.words(" ".join(captions[:1])) if w in word_lists.ONE_PERSON]
        like_it = self._like(next(iter(sizes), ""), self.classes, _NEAR_CLASSES)
        # The built-in list has a noun for most graphics, which hold no object.
        wrong_noun = chances.wrong_noun * (1 if sizes else 3)
        for chance, labels, anywhere in (
            (chances.wrong_class, rng.choice([self.classes, like_it]), True),
            (chances.caption_noun, said, False),
            (wrong_noun, self._nouns, False),
        ):
            if labels and rng.random() < chance:
                added = Slot.of(rng.choice(labels))._replace(readable=True)
                slots = [slot for slot in slots if slot.singular != added.singular]
                slots.insert(rng.randint(0, len(slots)) * anywhere, added)
        return slots
