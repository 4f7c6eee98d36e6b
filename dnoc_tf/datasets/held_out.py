"""The held-out rule of Hendricks et al. (2016): no training caption may name a novel object."""

import dataclasses
import functools
from collections.abc import Sequence

import gin

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text import tokens

BENCHMARK_FORMS = {
    "bottle": ("bottle", "bottles"),
    "bus": ("bus", "buses", "busses"),
    "couch": ("couch", "couches", "sofa", "sofas"),
    "microwave": ("microwave", "microwaves"),
    "pizza": ("pizza", "pizzas"),
    "racket": ("racket", "rackets", "rackett", "racquet", "racquets"),
    "suitcase": ("suitcase", "suitcases", "luggage", "luggages"),
    "zebra": ("zebra", "zebras"),
}
BENCHMARK_OBJECTS = tuple(BENCHMARK_FORMS)


@functools.cache
def forms_of(name: str) -> tuple[str, ...]:
    """Every known spelling of an object, for dropping captions and for scoring."""
    if name in BENCHMARK_FORMS:
        return BENCHMARK_FORMS[name]
    from dnoc_tf.text import names

    return tuple(names.written_forms(name))


@gin.configurable
@dataclasses.dataclass(frozen=True)
class HeldOut:
    """The novel objects of an experiment. There may be none."""

    objects: Sequence[str] = BENCHMARK_OBJECTS

    def __post_init__(self) -> None:
        if isinstance(self.objects, str) or not all(
            isinstance(name, str) and tokens.words(name) for name in self.objects
        ):
            raise DnocError("HeldOut.objects must be a list of names, such as ['zebra', 'bus'].")

    @functools.cached_property
    def _forms(self) -> list[str]:
        return [form for name in self.objects for form in forms_of(name)]

    def named_in(self, text: str) -> bool:
        """Whether a caption, or a label such as "tennis racket", names a novel object."""
        return tokens.has_phrase(tokens.words(text), self._forms)

    def keep(self, samples: Sequence[Sample]) -> list[Sample]:
        """Drops each image, with all its captions, if any of them names a novel object."""
        return [s for s in samples if not any(map(self.named_in, (*s.captions, *s.descriptions)))]
