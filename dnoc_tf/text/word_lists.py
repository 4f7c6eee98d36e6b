"""Closed lists of English words that the grammar needs. No synonym is a novel object's."""


def split_at_commas(text: str) -> list[str]:
    return [" ".join(part.split()) for part in text.split(",")]


ARTICLES = frozenset({"a", "an", "the"})
PREPOSITIONS = frozenset(
    """aboard about above across after against along alongside amid among amongst around as at atop
    before behind below beneath beside besides between beyond by down during for from in inside into
    like near next of off on onto out outside over past through throughout to toward towards under
    underneath until up upon with within without""".split()
)
NUMERALS = {
    word: value
    for value, word in enumerate("two three four five six seven eight nine ten".split(), 2)
}
UNFINISHED = (
    ARTICLES
    | PREPOSITIONS
    | set(NUMERALS)
    | set(
        """and or but is are was were be being has have that which who while where its his their
        some several many very 's""".split()
    )
)
"""A sentence may not end with one of these."""

NAMING = "my"
"""For the fluent writer, Rex is this word and his kind: "my dog"."""
AFTER_A_NOUN = r"\w+(ing|ed|s)|" + "|".join(
    sorted(UNFINISHED) + "alone asleep close full held hung made seen set shown worn".split()
)
"""Matches the words that may follow a singular noun without making it a modifier."""

CLAIM_NOTHING = UNFINISHED | set("it this there close view picture photo image".split())
"""Words that cannot be false of a photo in themselves."""
ADJECTIVES = frozenset(
    """black blue brown colorful dark gold gray green grey orange pink purple red silver white
    yellow big large little small tall wooden""".split()
)
TRAILING = ADJECTIVES | set(
    """bare close covered decorated dressed filled laying lying metal old parked perched shown side
    sitting standing striped""".split()
)
"""Words that can end a sentence, and mostly do so because it was cut short."""

COLLECTIVES = frozenset("bunch couple flock group herd pair row".split())
"""After one of these and "of" comes a plural."""

PERSON_LABELS = ("person", "people", "pedestrian", "human")
ANIMAL_LABELS = tuple("bear bird cat cow dog elephant giraffe horse sheep zebra".split())
PEOPLE = frozenset(
    """person people man men woman women boy boys girl girls child children kid kids guy guys lady
    ladies player players skier skiers surfer surfers snowboarder snowboarders skateboarder
    skateboarders rider riders batter pitcher catcher toddler chef adults someone""".split()
)
"""Stay ordinary words: they say more than the label "person" does."""
ONE_PERSON = frozenset("person man woman boy girl child".split())
PRONOUNS = {"man": ("he", "him", "his", "himself"), "woman": ("she", "her", "hers", "herself")}
BY_SEX = (("man", "boy", "guy"), ("woman", "girl", "lady"))
BY_SEX_IN_PLURAL = (("men", "boys", "guys"), ("women", "girls", "ladies"))
SENSITIVE = frozenset(
    """aboriginal african amish amputee arab asian autistic bishop buddhist catholic caucasian
    chinese christian complexion crippled disabled dwarf ethnic european gypsy handicapped hijab
    hindu hispanic imam indian indigenous islamic japanese jew jewish korean latina latino mexican
    midget monk monks muslim negro nun nuns oriental paralyzed pope priest priests rabbi sikh
    skinned tribal""".split()
)
"""These tell a person's race, origin, religion or disability."""
SENSITIVE_BEFORE_PEOPLE = frozenset(
    "black blind brown colored dark deaf native pale red tan tanned white yellow".split()
)
"""These do so before a word for people or for skin."""

MASS_NOUNS = frozenset(
    """luggage baggage furniture equipment machinery jewelry jewellery clothing footwear cutlery
    silverware hardware rubbish garbage trash litter debris mail broccoli cauliflower asparagus
    lettuce spinach celery garlic bread toast cheese bacon meat beef pork sushi pasta seafood candy
    paper cardboard wood lumber coral seaweed""".split()
)
"""Counted in pieces."""
SUBSTANCES = frozenset(
    """water milk juice coffee tea wine oil soup rice flour sugar salt butter popcorn sand gravel
    snow ice grass hay mud smoke fire rust corrosion""".split()
)
"""Counted in portions or patches, so a count is dropped and "a" becomes "some"."""
PAIR_NOUNS = frozenset(
    """scissors shears pliers tongs tweezers binoculars glasses eyeglasses sunglasses goggles
    headphones earphones earbuds trousers pants jeans shorts leggings pajamas pyjamas skis
    chopsticks""".split()
)
"""Counted in pairs."""

WORN_IN_PAIRS = frozenset(
    """boots shoes sneakers trainers sandals slippers loafers heels clogs skates socks stockings
    gloves mittens earrings cufflinks""".split()
)
"""Plurals that are counted in pairs where they may not be made singular."""
PLURAL_ONLY = frozenset("algae cattle clothes livestock police poultry vermin wildlife".split())
"""These have no singular, so they take "some" as substances do."""
SINGULAR_OF = dict(
    pair.split(":")
    for pair in """people:person men:man women:woman children:child grandchildren:grandchild
    businessmen:businessman firemen:fireman fishermen:fisherman gentlemen:gentleman
    policemen:policeman postmen:postman snowmen:snowman workmen:workman geese:goose oxen:ox
    mice:mouse dormice:dormouse lice:louse woodlice:woodlouse feet:foot teeth:tooth cacti:cactus
    fungi:fungus octopi:octopus larvae:larva antennae:antenna bacteria:bacterium emus:emu gnus:gnu
    menus:menu tutus:tutu taxis:taxi""".split()
)
"""Plurals that inflect would put in the plural again. Its own singulars include "raman"."""
SINGULAR_IN_S = frozenset("loris pancreas thermos".split())
"""Singulars that inflect takes for plurals."""

HERD_NOUNS = frozenset("bison caribou dice eland elk grouse wildebeest".split())
"""The same in the plural, as inflect knows of sheep and deer."""
TAKE_OES = tuple(
    "buffalo cargo domino echo hero mango mosquito potato tomato tornado torpedo volcano".split()
)
"""The other nouns in -o take only -s, where inflect would write "burritoes"."""

SYNONYMS = {
    "airplane": ("plane", "jet", "airliner", "aircraft", "jetliner", "air plane", "aeroplane"),
    "backpack": ("back pack",),
    "baseball bat": ("bat",),
    "baseball glove": ("glove", "mitt"),
    "bicycle": ("bike",),
    "boat": ("ship", "sailboat"),
    "cat": ("kitten", "kitty"),
    "cell phone": ("phone", "cellphone", "smartphone", "smart phone", "mobile phone"),
    "cow": ("cattle", "bull", "calf"),
    "cup": ("mug",),
    "dining table": ("table",),
    "dog": ("puppy",),
    "donut": ("doughnut",),
    "fire hydrant": ("hydrant",),
    "hair drier": ("hair dryer", "blow dryer"),
    "handbag": ("purse",),
    "horse": ("pony",),
    "hot dog": ("hotdog",),
    "laptop": ("laptop computer", "lap top"),
    "motorcycle": ("motorbike", "motor bike", "motor cycle", "bike"),
    "oven": ("stove",),
    "parking meter": ("meter",),
    "potted plant": ("plant",),
    "refrigerator": ("fridge",),
    "remote": ("remote control",),
    "sheep": ("lamb",),
    "skateboard": ("skate board",),
    "snowboard": ("snow board",),
    "sports ball": ("ball",),
    "surfboard": ("surf board",),
    "tie": ("necktie", "neck tie"),
    "toothbrush": ("tooth brush",),
    "traffic light": ("stop light", "stoplight", "traffic signal"),
    "tv": ("television",),
}
"""Other words that captions use for COCO's classes."""
