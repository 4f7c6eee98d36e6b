"""What an open model may say of a thing that its captions never named, if the photo confirms it.

A phrase holds "{}" where the thing stands, and "person" where any word for one person may.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from dnoc_tf.text.word_lists import split_at_commas

THING, SOMEONE = "{}", "person"
ANY_PHOTO = "a photo of {}"
SAFE = (ANY_PHOTO, "a person with {}", "a person and {}")
"""These claim nothing but what was detected."""
COLOURS = tuple("black white gray red orange yellow green blue purple pink brown".split())
BEINGS = "character"
"""The kind of people and their likes, of whom no colour is said."""


class Kind(NamedTuple):
    """Things of which the same can be said.

    Attributes:
      like: Nouns of this kind. A name belongs to the kind whose nouns it is nearest to in meaning.
      places: What can follow the thing's name.
      uses: What a person can be doing with it.
      portable: Whether a person beside it is "with" it.
    """

    like: str
    places: str
    uses: str = ""
    portable: bool = True


_OUTDOORS = "in the snow, in the grass, in the sand, on a rock, on the ground, on a beach"
_STUDIO = """on a white background, on a black background, on a gray background,
    on a blue background, on a red background, on a pink background, on a green background"""
_INDOORS = """on a table, on a wooden surface, on the floor, on a carpet, on a bed, on a cloth,
    in a room, in a store"""

KINDS = {
    "animal": Kind(
        """wolf monkey lizard parrot turtle rabbit deer spider butterfly beetle shark fish penguin
        duck snail crab owl dog cat cow horse""",
        f"""{_OUTDOORS}, standing in a field, lying in the grass, lying on the ground, on a road,
        in the woods, in a tree, on a tree branch, on a log, on a leaf, on a flower, on a fence,
        on a wall, among green plants, in the water, swimming in the water, under water,
        near the water, flying in the sky, in a cage, in a zoo enclosure, in the dirt, in dry grass,
        in the dark, on a bed, on the floor, on a wooden surface, on a plate, on a white background,
        on a black background, on a blue background, on an orange background, looking at the camera,
        sleeping, eating""",
        "holding, riding, feeding",
    ),
    "object": Kind(
        """hammer camera clock candle bucket box printer radio meter pen kettle toy lamp basket ball
        tool machine speaker pillow blanket cabinet soap bag purse coin""",
        f"""{_OUTDOORS}, {_STUDIO}, {_INDOORS}, on a wooden table, on a desk, on a counter,
        on a shelf, on a wall, in a box, in a kitchen, in a bathroom, in a living room,
        in an office, in a garage, next to a window, on a sidewalk, on a road, on a city street,
        in a park, in a garden, in a field, in the woods, in the water, near the water, in the sky,
        in the dark""",
        "holding, using, standing next to, sitting on, lying in",
    ),
    "food": Kind(
        """hamburger bread cheese soup strawberry tomato cookie pasta sausage lemon potato dessert
        coffee onion""",
        f"""{_OUTDOORS}, {_STUDIO}, on a plate, in a bowl, in a pan, in a basket, in a glass,
        in a cup, on a tray, on a cutting board, on a table, on a wooden table, on a counter,
        on a grill, in a box, on paper, at a market, on a tree, growing in a garden""",
        "holding, eating",
    ),
    "vehicle": Kind(
        "taxi van ambulance scooter canoe helicopter wagon tram ship jeep trailer sled",
        """in the snow, in the grass, on a beach, on a white background, on a road,
        on a city street, on a dirt road, in a parking lot, in a field, next to some trees,
        in front of a building, in a garage, on the tracks, on a runway, in the water, in a harbor,
        flying in the sky, at night""",
        "riding, driving, standing next to",
        portable=False,
    ),
    "building": Kind(
        "castle tower bridge barn windmill temple statue tent house dam monument gate",
        """in the snow, under a blue sky, under a cloudy sky, at night, at sunset, in a city,
        in a park, in a field, on a hill, near the water, near the ocean, surrounded by trees,
        in the mountains, in the desert, in black and white""",
        "standing in front of",
        portable=False,
    ),
    "plant": Kind(
        "rose tulip cactus fern tree mushroom orchid moss bush",
        f"""{_OUTDOORS}, on a white background, on a black background, in a garden, in a field,
        in the woods, in a pot, in a vase, among green leaves, in the water, under a blue sky,
        in the desert, on a table""",
        "holding",
    ),
    "garment": Kind(
        "jacket dress hat scarf boot sweater glove shirt necklace skirt sock uniform mask",
        f"{_OUTDOORS}, {_STUDIO}, {_INDOORS}",
        "wearing, holding",
    ),
    "musical instrument": Kind(
        "guitar piano violin drum trumpet saxophone harp banjo clarinet",
        f"{_STUDIO}, {_INDOORS}, in the grass, on a stage, against a wall, in a case",
        "playing, holding",
    ),
    BEINGS: Kind(
        "man woman boy girl person child worker player officer chef rider",
        """in the snow, on a beach, in a room, in a kitchen, in an office, on a city street,
        in a park, in a field, in the woods, near the water, on a stage, at a table,
        on a white background, smiling, looking at the camera""",
        portable=False,
    ),
}
"""By the word that stands for the thing when the encoder reads a phrase."""


def sayable(words: Collection[str]) -> Mapping[str, Mapping[str, list[str]]]:
    """`Vocabulary.phrases` for a model with these words: each kind's nouns and phrases."""
    known = {*words, THING, "an"}

    def of(kind: Kind) -> list[str]:
        places = [f"{THING} {place}" for place in split_at_commas(kind.places)]
        uses = [f"a {SOMEONE} {use} {THING}" for use in split_at_commas(kind.uses) if use]
        safe = ANY_PHOTO, SAFE[1 if kind.portable else 2]
        every = [*safe, f"a close up of {THING}", *places, *uses]
        return [phrase for phrase in every if known.issuperset(phrase.split())]

    if not known.issuperset(ANY_PHOTO.split()):
        return {}
    return {noun: {"like": kind.like.split(), "phrases": of(kind)} for noun, kind in KINDS.items()}
