"""What MegaDetector's and SpeciesNet's readers share: how a box and a species make a label."""

import contextlib
from collections.abc import Iterator

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import taxa

CATEGORIES = {"1": taxa.ANIMAL, "2": taxa.PERSON, "3": taxa.VEHICLE}
SURE_OF_SPECIES = 0.5
"""Below this, the detector's own category is said."""


def label_of(category: str, species: str, confidence: float) -> str | None:
    """A box's label, or None if the classifier found it blank.

    A classifier may have judged the whole image, and its answer is then on every box. So a person
    or a vehicle keeps its category, and an animal takes only the name of an animal.
    """
    kind = taxa.common_name(CATEGORIES.get(category, category))
    if kind in (taxa.PERSON, taxa.VEHICLE, taxa.BLANK):
        return None if kind == taxa.BLANK else kind
    name = taxa.common_name(species) if confidence >= SURE_OF_SPECIES else taxa.ANIMAL
    if category == "unknown":  # A box that only stands for the classifier's answer.
        return None if name in (taxa.BLANK, taxa.ANIMAL) else name
    return None if name == taxa.BLANK else kind if name in taxa.GENERAL else name


@contextlib.contextmanager
def expecting(maker: str, path: str) -> Iterator[None]:
    """Names the faults of a file that is not as `maker` writes it."""
    try:
        yield
    except KeyError as error:
        raise DnocError(f"{path} is not whole {maker} output: it lacks {error}.") from None
    except (TypeError, AttributeError, IndexError):
        raise DnocError(f"{path} does not have the shape of {maker}'s output.") from None
