"""What tools/bundle/make_nouns.py asks of WordNet's database files, whose format is in wndb(5)."""

import collections
import pathlib
import re
from collections.abc import Iterator
from typing import NamedTuple

_NOUN = "1"
ANIMAL, ARTIFACT, BODY, FOOD, PERSON, PLANT = 5, 6, 8, 13, 18, 20
"""Some of the lexicographer files, which sort all senses by their kind."""


class Synset(NamedTuple):
    offset: str
    file: int
    words: tuple[str, ...]
    parents: tuple[str, ...]
    gloss: str


class WordNet:
    def __init__(self, folder: str) -> None:
        def rows(name: str) -> Iterator[str]:
            lines = pathlib.Path(folder, name).read_text("utf-8").splitlines()
            return (line for line in lines if not line.startswith(" "))  # The licence is indented.

        self._synsets = {}
        for line in rows("data.noun"):
            head, gloss = line.split(" | ", 1)
            offset, file, _, count, *rest = head.split()
            words = tuple(word.replace("_", " ") for word in rest[: 2 * int(count, 16) : 2])
            parents = tuple(re.findall(r" @ (\d{8}) n", head))
            self._synsets[offset] = Synset(offset, int(file), words, parents, gloss)
        self.nouns = {
            fields[0].replace("_", " "): fields[-int(fields[2]) :]
            for fields in map(str.split, rows("index.noun"))
        }
        self._other_classes = {
            line.split()[0] for name in ("index.adj", "index.verb") for line in rows(name)
        }
        self._as_noun: collections.Counter[str] = collections.Counter()
        for key, _, count in map(str.split, rows("cntlist.rev")):
            word, kind = key.split("%")
            self._as_noun[word] += int(count) * (1 if kind[0] == _NOUN else -1)

    def senses(self, name: str) -> list[Synset]:
        """The most usual first."""
        return [self._synsets[offset] for offset in self.nouns.get(name, ())]

    def ancestors(self, synset: Synset) -> list[Synset]:
        """The nearest first."""
        parents = [self._synsets[offset] for offset in synset.parents]
        return [*parents, *(above for parent in parents for above in self.ancestors(parent))]

    def is_mostly_noun(self, word: str) -> bool:
        return self._as_noun[word] >= (word in self._other_classes)
