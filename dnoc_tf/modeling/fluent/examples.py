"""Turns a training photo's objects and sentences into a memory and templates, anew in each epoch.

A detector misses things and invents others, so the memory is spoiled in the same ways, and the
sentences stay true. That teaches the writer to use a hint only where the photo bears it out.
"""

import collections
import dataclasses
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import gin

from dnoc_tf.datasets.caption_nouns import nouns_in
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.formats.detections import Detection
from dnoc_tf.modeling.fluent.prompt import SLOTS, Asked
from dnoc_tf.text import names, tokens, word_lists
from dnoc_tf.text.vocabulary import Vocabulary

PERSON = "person"
_SMALL_AREA = 0.01
_QUOTED = re.compile(r'("[^"]*")')


class Slot(NamedTuple):
    """An object in the memory. One that is not `readable` is a hint that fills no placeholder."""

    singular: str
    plural: str
    objects: int = 1
    readable: bool = True


class Piece(NamedTuple):
    """Some words of a sentence, or one placeholder.

    Attributes:
      choice: For a placeholder its slot, plus `SLOTS` if it is a plural; otherwise -1.
      used: The slots that this sentence has already named, as bits.
    """

    text: str
    choice: int
    used: int


class Text(NamedTuple):
    """A caption or a description, with what its request asks of each slot."""

    pieces: list[Piece]
    asked: list[Asked]
    is_description: bool


def normalised(text: str, is_description: bool) -> str:
    """As the decoder writes: lower case but for quoted text, and a caption with no full stop."""
    parts = _QUOTED.split(" ".join(text.split()))
    text = "".join(part if part.startswith('"') else part.lower() for part in parts)
    return " " + (text if is_description else text.rstrip(". "))


@gin.configurable("Lessons")
@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How often each change is made to a photo's memory and sentences. Gin calls it `Lessons`.

    Attributes:
      miss: An object gets no slot. One that is tiny is missed three times as often.
      miss_subject: The same for one whose box is the whole photo, which no detector found.
      wrong_class: A class of the detector that is not there gets a slot.
      wrong_noun: A built-in noun that is not there gets the first slot.
      caption_noun: A noun of the captions gets the first slot, as a user's name would.
      request: A sentence is told to name some of the slots that it does name.
      two_slots: "two dogs" becomes "a dog and a dog", with a slot each, as for two pets' names.
    """

    miss: float = 0.17
    miss_subject: float = 0.45
    wrong_class: float = 0.2
    wrong_noun: float = 0.08
    caption_noun: float = 0.3
    request: float = 0.35
    two_slots: float = 0.4

    def chance_of_missing(self, area: float) -> float:
        return self.miss_subject if area == 1 else self.miss * (3 if area < _SMALL_AREA else 1)


class ExampleBuilder:
    """Draws the training examples of one vocabulary. No slot ever names a held-out object."""

    def __init__(
        self, augmentation: Augmentation, vocabulary: Vocabulary, held_out: HeldOut
    ) -> None:
        self._augmentation, self._held_out = augmentation, held_out
        self._classes = [label for label in vocabulary.labels if not held_out.named_in(label)]
        self._nouns = [noun for noun in vocabulary.nouns if not held_out.named_in(noun)]
        # A "hot dog" is no mention of a dog, also where it has no slot.
        self._compounds = [form for c in self._classes for form in _slot(c)[:2] if " " in form]

    def example(
        self,
        found: Sequence[Detection],
        captions: Sequence[str],
        descriptions: Sequence[str],
        rng: random.Random,
    ) -> tuple[list[Slot], list[Text]]:
        texts = [(normalised(text, False), False) for text in captions]
        texts += [(normalised(text, True), True) for text in descriptions]
        slots, twins = self._memory(found, captions, rng), ""
        for number, slot in enumerate(slots):
            two = re.compile(rf"^ two {re.escape(slot.plural)}\b")
            fits = slot.readable and any(two.match(text) for text, _ in texts)
            if fits and rng.random() < self._augmentation.two_slots:
                twins = f" a {slot.singular} and a {slot.singular}"
                slots[number : number + 1] = [slot._replace(objects=1)] * 2
                texts = [(two.sub(twins, text), long) for text, long in texts]
                break
        slots = slots[:SLOTS]
        written = []
        for text, is_description in texts:
            pieces = list(self._pieces(text, slots))
            always = bool(twins) and text.startswith(twins)
            written.append(Text(pieces, self._asked(pieces, slots, always, rng), is_description))
        return slots, written

    def _memory(
        self, found: Sequence[Detection], captions: Sequence[str], rng: random.Random
    ) -> list[Slot]:
        augmentation, areas = self._augmentation, collections.defaultdict(list)
        for each in found:
            if not self._held_out.named_in(each.label):
                left, top, right, bottom = each.box
                areas[names.label_key(each.label)].append((right - left) * (bottom - top))
        slots = [
            _slot(label, len(areas[label]))
            for label in sorted(areas, key=lambda label: -max(areas[label]))
            if rng.random() > augmentation.chance_of_missing(max(areas[label]))
        ]
        said = [noun for text in captions for noun in nouns_in(text, list(areas))]
        said += [
            w for text in captions[:1] for w in tokens.words(text) if w in word_lists.ONE_PERSON
        ]
        for chance, labels, anywhere in (
            (augmentation.wrong_class, self._classes, True),
            (augmentation.caption_noun, said, False),
            (augmentation.wrong_noun, self._nouns, False),
        ):
            if labels and rng.random() < chance:
                added = _slot(rng.choice(labels))._replace(readable=True)
                slots = [slot for slot in slots if slot.singular != added.singular]
                slots.insert(rng.randint(0, len(slots)) * anywhere, added)
        return slots

    def _pieces(self, text: str, slots: Sequence[Slot]) -> Iterator[Piece]:
        """Eq. 8 and 9: a slot's first mention in each sentence becomes its placeholder."""
        choices = collections.defaultdict(list)
        for number, slot in enumerate(slots):
            for plural, form in enumerate(slot[:2] if slot.readable else ()):
                choices[f" {form}"].append(number + SLOTS * plural)
        forms = sorted({*choices, *(f" {form}" for form in self._compounds)}, key=len, reverse=True)
        nouns = "|".join(rf"{re.escape(form)}\b" for form in forms) or "$^"
        used, words = 0, ""
        for part in re.split(rf'( "[^"]*"[.,]?|{nouns}|\.)', text):
            choice = next((c for c in choices.get(part, ()) if not used >> c % SLOTS & 1), -1)
            if choice >= 0:
                yield from (Piece(words, -1, used), Piece(part, choice, used))
                used, words = used | 1 << choice % SLOTS, ""
            elif (words := words + part).endswith("."):
                yield Piece(words, -1, used)
                used, words = 0, ""
        yield Piece(words, -1, used)

    def _asked(
        self, pieces: Sequence[Piece], slots: Sequence[Slot], always: bool, rng: random.Random
    ) -> list[Asked]:
        named = {
            piece.choice % SLOTS: piece.choice >= SLOTS
            for piece in pieces[::-1]
            if piece.choice >= 0
        }
        asked = [Asked.NO] * SLOTS
        if not always and rng.random() >= self._augmentation.request:
            return asked
        for number, is_plural in named.items():
            if always or number == min(named) or rng.random() < 0.5:
                asked[number] = rng.choice(
                    [Asked.ANY, Asked.PLURAL if is_plural else Asked.SINGULAR]
                )
        words = {word for piece in pieces if piece.choice < 0 for word in tokens.words(piece.text)}
        for number, slot in enumerate(slots):
            if not slot.readable and words & word_lists.PEOPLE and rng.random() < 0.25:
                asked[number] = Asked.ANY
        return asked


def _slot(label: str, count: int = 1) -> Slot:
    """People stay ordinary words, which say more than the label "person" does."""
    name = names.name_of(names.label_key(label))
    return Slot(name.singular, name.plural, count, label != PERSON)
