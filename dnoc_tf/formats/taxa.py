"""The classes of camera-trap classifiers, as words that a caption can use.

SpeciesNet writes a class as `id;class;order;family;genus;species;common name`. When it is unsure of
the species it answers with a group, such as "cat family" or "canis species".
"""

import re

from dnoc_tf.formats import text_files

BLANK, ANIMAL, PERSON, VEHICLE = "blank", "animal", "person", "vehicle"
GENERAL = (BLANK, ANIMAL, PERSON, VEHICLE)
"""The answers that name no kind of animal."""

_SYNONYMS = {
    **dict.fromkeys((BLANK, "empty"), BLANK),
    **dict.fromkeys((ANIMAL, "", "unknown", "other", "no cv result"), ANIMAL),
    **dict.fromkeys((PERSON, "human", "homo species", "homo sapiens"), PERSON),
    VEHICLE: VEHICLE,
}
_GROUP = re.compile(
    r".* (species|spp?\.?|genus|family|order)|lizards and snakes|butterflies and moths"
)


def is_taxon(text: str) -> bool:
    """Whether this is a class in SpeciesNet's long form."""
    return re.fullmatch(r"[0-9a-f-]{36}(;[^;]*){6}", text) is not None


def common_name(written: str) -> str:
    """The name for a class in either form. A group becomes "bird" or "animal"."""
    *ranks, name = map(text_files.tidy, written.split(";"))
    if _GROUP.fullmatch(name.lower()) and name.lower() not in _SYNONYMS:
        return "bird" if "aves" in ranks else ANIMAL
    return _SYNONYMS.get(name.lower(), name)
