"""Turns a training photo's objects, text and sentences into a memory and templates."""

import collections
import difflib
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.formats.detections import Detection
from dnoc_tf.modeling.fluent.prompt import LEFT, OBJECT_SLOTS, RIGHT, SLOTS, Asked
from dnoc_tf.modeling.fluent.training_memory import Augmentation, MemoryBuilder, Slot
from dnoc_tf.text import names, nouns, quotations, tokens, word_lists
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.text.word_lists import NAMING

_QUOTED = re.compile(f"({quotations.QUOTATION})")
_SENTENCE = re.compile(rf"(?:{quotations.QUOTATION}|[^.])+\.?")
_PLACE = re.compile(r".+?ing (?:on|in(?! front)|across|through|along|over|at|down) (\S+ \S+ .+)")
_SAME_LINE = 0.75
"""How alike a quotation and a line that was read must be, by `difflib`, to be the same."""
_Drafts = list[tuple[str, bool]]
"""`normalised` texts, and whether each is a description."""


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


def _with_lines(
    texts: _Drafts, read: list[str], rng: random.Random, is_missed: bool
) -> tuple[_Drafts, list[str]]:
    """The texts, in which every quotation is one of the memory's lines, and those lines.

    A caption's quotation that was not read is added to the lines. A description loses the later
    sentences whose quotation was not read. Where a caption quotes, those that do not are dropped.
    """
    lines = [] if is_missed else read[: quotations.MOST_LINES]

    def line_of(quoted: re.Match[str]) -> str:
        lower = {line.lower(): line for line in lines}
        near = difflib.get_close_matches(quoted[0].lower(), lower, 1, _SAME_LINE)
        return lower[near[0]] if near else quoted[0]

    def is_read(text: str) -> bool:
        return set(_QUOTED.findall(text)) <= set(lines)

    for quoted in (q for text, long in texts if not long for q in _QUOTED.finditer(text)):
        if line_of(quoted) not in lines and not is_missed:
            lines.insert(rng.randint(0, min(1, len(lines))), quoted[0])
    lines, kept = lines[: quotations.MOST_LINES], []
    for text, long in texts:
        first, *later = _SENTENCE.findall(text := _QUOTED.sub(line_of, text)) if long else [text]
        if is_read(first := _QUOTED.sub(line_of, first)):
            kept.append((first + "".join(filter(is_read, later)), long))
    if any(_QUOTED.search(text) for text, long in kept if not long):
        kept = [(t, long) for t, long in kept if long or _QUOTED.search(t) or f" {NAMING} " in t]
    return kept, lines


def _as_read(text: str) -> str:
    return _QUOTED.sub(lambda quoted: re.sub(*quotations.FIRST_WORDS, quoted[0]), text)


class ExampleBuilder:
    """Draws the training examples of one vocabulary, anew in each epoch."""

    def __init__(
        self, augmentation: Augmentation, vocabulary: Vocabulary, held_out: HeldOut
    ) -> None:
        self._chances, self._held_out = augmentation, held_out
        self._memory = MemoryBuilder(augmentation, vocabulary, held_out)
        # A "hot dog" is no mention of a dog, also where it has no slot.
        forms = (form for label in self._memory.classes for form in Slot.of(label)[:2])
        self._compounds = [form for form in forms if " " in form]

    def example(
        self,
        found: Sequence[Detection],
        captions: Sequence[str],
        descriptions: Sequence[str],
        rng: random.Random,
    ) -> tuple[list[Slot], list[Text]]:
        every = [(normalised(text, False), False) for text in captions]
        every += [(normalised(text, True), True) for text in descriptions]
        read = [each.label for each in found if quotations.is_quotation(each.label)]
        objects = [each for each in found if each.label not in read]
        read = [line for line in read if not self._held_out.named_in(line)]
        texts, lines = _with_lines(every, read, rng, rng.random() < self._chances.miss_text)
        if not texts:
            texts, lines = _with_lines(every, read, rng, False)
        texts = [(_as_read(text), long) for text, long in texts or every]

        slots = self._memory.slots(objects, [_QUOTED.sub("", text) for text in captions], rng)
        slots, texts = self._with_twins(slots, texts, rng)
        slots = slots[:OBJECT_SLOTS] + [Slot(line, line) for line in map(_as_read, lines)]
        true = {Slot.of(each.label).singular for each in objects}
        written = [self._text(text, long, slots, true, rng) for text, long in texts]
        written = [text for text in written if not _lacks_its_name(text)] or written
        if rng.random() < self._chances.setting:
            written += _settings(every)[-1:]
        return slots, written

    def _with_twins(
        self, slots: list[Slot], texts: _Drafts, rng: random.Random
    ) -> tuple[list[Slot], _Drafts]:
        for number, slot in enumerate(slots):
            two = re.compile(rf"^ two( [\w-]+){{0,3}}? {re.escape(slot.plural)}\b")
            fits = slot.readable and any(two.match(text) for text, _ in texts)
            if fits and rng.random() < self._chances.two_slots:
                twins = f" {NAMING} {slot.singular} and {NAMING} {slot.singular}"
                both = [
                    slot._replace(objects=1, side=side) for side in rng.sample([LEFT, RIGHT], 2)
                ]
                slots = [*slots[:number], *both, *slots[number + 1 :]]
                return slots, [(two.sub(twins, t), long) for t, long in texts if two.match(t)]
        return slots, texts

    def _text(
        self, text: str, long: bool, slots: Sequence[Slot], true: set[str], rng: random.Random
    ) -> Text:
        """A text that is asked for a `true` slot says its noun: "dog", where it had "puppy"."""
        is_asked = rng.random() < self._chances.request
        for slot in slots if is_asked else ():
            if slot.singular in true and not tokens.has_phrase(tokens.words(text), slot[:2]):
                for form, (_, is_plural) in names.written_forms(slot.singular).items():
                    text = re.sub(rf"(?<!\ban) {re.escape(form)}\b", f" {slot[is_plural]}", text)
        pieces = list(self._pieces(text, slots))
        return Text(pieces, _asked(pieces, slots, is_asked, rng), long)

    def _pieces(self, text: str, slots: Sequence[Slot]) -> Iterator[Piece]:
        """Eq. 8 and 9: a slot's first mention in each sentence becomes its placeholder.

        A noun that only modifies another, as in "a dog bed", is no mention.
        """
        choices = collections.defaultdict(list)
        for number, slot in sorted(enumerate(slots), key=lambda pair: pair[1].side):
            for plural, form in enumerate(slot[:2] if slot.readable else ()):
                choices[f" {form}"].append(number + SLOTS * plural)
        plurals = {f" {slot.plural}" for slot in slots}
        every = {*choices, *(f" {form}" for form in self._compounds)}
        forms = sorted((form for form in sorted(every) if form in text), key=len, reverse=True)
        ending = {True: r"\b", False: rf"(?![\w'-]| (?!({word_lists.AFTER_A_NOUN})\b))"}
        heads = (re.escape(f) + ending[f in plurals] for f in forms if not f.startswith(' "'))
        # After "my", a noun is a name whatever follows it.
        named = (rf"(?<= {NAMING}){re.escape(form)}\b" for form in forms)
        pattern = re.compile("|".join([f" {quotations.QUOTATION}", *named, *heads, r"\."]))
        used, start = 0, 0
        for part in pattern.finditer(text):
            choice = next((c for c in choices.get(part[0], ()) if not used >> c % SLOTS & 1), -1)
            if choice >= 0:
                yield Piece(text[start : part.start()], -1, used)
                yield Piece(part[0], choice, used)
                used, start = used | 1 << choice % SLOTS, part.end()
            elif part[0] == ".":
                yield Piece(text[start : part.end()], -1, used)
                used, start = 0, part.end()
        yield Piece(text[start:], -1, used)


def _settings(texts: _Drafts) -> list[Text]:
    """For `only_listed`, the ends of captions that name no object: "a view of a sandy beach"."""
    places = (found[1] for text, long in texts if not long and (found := _PLACE.match(text)))
    words = nouns.setting_words() - {"it", "its", "his", "her", "their", "another", "background"}
    return [
        Text([Piece(f" a view of {place}", -1, 0)], [Asked.SETTING] * SLOTS, False)
        for place in places
        if set(tokens.words(place)) <= words
    ]


def _lacks_its_name(text: Text) -> bool:
    """Whether it says "my" before a noun that has no slot."""
    return any(f" {NAMING} " in piece.text for piece in text.pieces)


def _asked(
    pieces: Sequence[Piece], slots: Sequence[Slot], is_asked: bool, rng: random.Random
) -> list[Asked]:
    """A proper noun is always asked for, and a quotation never."""
    asked, numbers = [Asked.NO] * SLOTS, dict[int, Asked]()
    for before, piece in zip(pieces, pieces[1:], strict=False):
        if piece.choice >= 0 and before.text.endswith(f" {NAMING}"):
            asked[piece.choice % SLOTS] = Asked.NAMED
        elif piece.choice >= 0 and not piece.text.startswith(' "'):
            number = Asked.PLURAL if piece.choice >= SLOTS else Asked.SINGULAR
            numbers.setdefault(piece.choice % SLOTS, number)
    if not is_asked:
        return asked
    for slot, number in numbers.items():
        if slot == min(numbers) or rng.random() < 0.5:
            asked[slot] = asked[slot] or rng.choice([Asked.ANY, number])
    words = {word for piece in pieces if piece.choice < 0 for word in tokens.words(piece.text)}
    for slot, each in enumerate(slots):
        if not each.readable and words & word_lists.PEOPLE and rng.random() < 0.25:
            asked[slot] = Asked.ANY
    return asked
