"""The words and labels of a model, learned from training captions alone."""

import collections
import dataclasses
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import gin

from dnoc_tf.common import files, migrations
from dnoc_tf.common.errors import DnocError
from dnoc_tf.text import names, tokens, word_lists
from dnoc_tf.text.names import Name
from dnoc_tf.text.placeholders import PL, PL_PLURAL, MentionFinder

SPECIAL = ("<PAD>", "<GO>", "<EOS>", "<UNK>", PL, PL_PLURAL)
PAD_ID, GO_ID, EOS_ID, UNK_ID, PL_ID, PL_PLURAL_ID = range(len(SPECIAL))


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """What a model can read and write.

    Attributes:
      words: W_paired, after the `SPECIAL` tokens.
      labels: W_det, every label of the detector, with its name.
      known: The labels that were seen in training and are not held out.
      novel: The labels that are held out.
      modifiers: Words seen between a count and an object, like "brown" in "two brown bears".
      after_an: Words that take "an".
      nouns: The further names whose meanings an open model knows.
    """

    words: Sequence[str]
    labels: Mapping[str, Name]
    known: Sequence[str] = ()
    novel: Sequence[str] = ()
    modifiers: Sequence[str] = ()
    after_an: Sequence[str] = ()
    nouns: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.words)

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def encode(self, sentence: Iterable[str]) -> list[int]:
        return [self.ids.get(token, UNK_ID) for token in sentence]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Vocabulary":
        labels = {label: Name(*name) for label, name in fields["labels"].items()}
        return cls(**migrations.current({**fields, "labels": labels}))

    def extended(self, more: "Vocabulary") -> "Vocabulary":
        """With what `more` adds after its own words and labels, and with `more`'s novel ones."""

        def joined(field: str) -> Any:
            return list(dict.fromkeys([*getattr(self, field), *getattr(more, field)]))

        named = {label: self.labels[label] for label in self.known}
        return Vocabulary(
            **{f: joined(f) for f in ("words", "known", "modifiers", "after_an", "nouns")},
            labels={**self.labels, **more.labels, **named},
            novel=more.novel,
        )

    def fingerprint(self, *more: Any) -> str:
        """A hash of all that gives a model's weights their meaning."""
        return files.fingerprint([self.words, list(self.labels), self.known, *self.nouns, *more])


@gin.configurable(allowlist=["min_count"])
def build_vocabulary(
    images: Iterable[tuple[Sequence[str], Collection[str]]],
    labels: Sequence[str],
    novel: Collection[str],
    min_count: int = 5,
) -> Vocabulary:
    """Builds the vocabulary.

    Args:
      images: Each training image's captions and detected labels.
      labels: Every label of the detector.
      novel: Those among them that are held out.
      min_count: Rarer words become <UNK>, and rarer labels stay unknown.
    """
    finder = MentionFinder(label for label in labels if label not in novel)
    words: collections.Counter[str] = collections.Counter()
    seen: collections.Counter[str] = collections.Counter()
    modifiers: collections.Counter[str] = collections.Counter()
    said: dict[str, collections.Counter[Name]] = collections.defaultdict(collections.Counter)
    for captions, detected in images:
        seen.update(set(detected))
        for sentence in map(tokens.tokenize, captions):
            words.update(sentence)
            for span in finder.find(sentence, detected):
                said[span.label][span.name] += 1
                counts = word_lists.NUMERALS if span.plural else ("a", "an")
                if span.start >= 2 and sentence[span.start - 2] in counts:
                    modifiers[sentence[span.start - 1]] += 1
    kept = sorted((w for w, n in words.items() if n >= min_count), key=lambda w: (-words[w], w))
    if not kept:
        raise DnocError(
            f"No word stands {min_count} times in the training captions. "
            "Set --gin_param='build_vocabulary.min_count = 1', or add captions."
        )
    return Vocabulary(
        words=[*SPECIAL, *kept],
        # A known label is said as captions most often say it: "table" for "dining table".
        labels={
            label: said[label].most_common(1)[0][0] if said[label] else names.name_of(label)
            for label in labels
        },
        known=[label for label in labels if seen[label] >= min_count and label not in novel],
        novel=[label for label in labels if label in novel],
        modifiers=[w for w in kept if modifiers[w] >= 2 and w not in word_lists.UNFINISHED],
        after_an=[word for word in kept if names.article_for(word) == "an"],
        nouns=[],
    )
