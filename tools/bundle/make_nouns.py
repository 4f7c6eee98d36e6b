"""Draws the built-in nouns from LVIS, Open Images and WordNet. Needs `pip install wordfreq`.

python -m tools.bundle.make_nouns --lvis=lvis.yaml --open_images=classes.csv \\
    --wordnet=/usr/share/wordnet --photographed=imagenet21k_miil_w21_synsets.txt \\
    --output=dnoc_tf/bundled/nouns.csv --setting_words=dnoc_tf/bundled/setting_words.txt

The two class lists may be in any form that `--labels` reads. Run make_text_vectors.py next.
"""

import collections
import csv
import io
import re
from collections.abc import Iterable, Iterator

from absl import flags

from dnoc_tf.common import cli, files
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.text import names, word_lists
from tools.bundle.word_usage import likeliest, mostly_names, setting_words, uncounted, zipf
from tools.bundle.wordnet import ANIMAL, ARTIFACT, FOOD, PERSON, PLANT, Synset, WordNet

_LVIS = flags.DEFINE_string("lvis", None, "LVIS v1's classes.", required=True)
_OPEN_IMAGES = flags.DEFINE_string("open_images", None, "Its boxable classes.", required=True)
_WORDNET = flags.DEFINE_string("wordnet", None, "WordNet 3.0's database.", required=True)
_PHOTOGRAPHED = flags.DEFINE_string(
    "photographed",
    None,
    "The ids of WordNet's senses that ImageNet-21k has photos of.",
    required=True,
)
_OUTPUT = flags.DEFINE_string("output", None, "The table to write.", required=True)
_SETTING_WORDS = flags.DEFINE_string("setting_words", None, "The list to write.", required=True)

_LEAST_ZIPF = {ANIMAL: 2.2, ARTIFACT: 2.25, FOOD: 2.5, PLANT: 2.7}
"""The files that nouns come from, and how common a word must be that only WordNet offers."""
_EVERYDAY = 4.75
"""So common a word is taken only if the thing is its usual meaning: not "date" or "cast"."""
_RARE = 2.7
"""A rarer word gives way if the next broader one is in the list: "tigress" to "tiger"."""
_MOST_KINDS = 15
"""A word that only WordNet offers is too broad if it covers more of the nouns: "placental"."""
_UNFIT = re.compile("ethnic slur|offensive (name|term)|obscene terms|prostitut|vagin|contracept")
"""Marks, in WordNet's definitions, the words that nobody wants said of a photo by mistake."""
_THINGS = word_lists.split_at_commas(
    """animal, device, container, conveyance, implement, equipment, furniture, home appliance,
    clothing, footwear, plaything, game equipment, barrier, shelter, memorial, food, nutriment,
    foodstuff, flower, tree, fruit, fungus, tableware, building, tower, bridge, jewelry"""
)
"""Only kinds of these are taken from WordNet."""
_NOT_THINGS = word_lists.split_at_commas(
    """body part, animal material, room, area, way, fabric, drug, surface, sheet, layer, creation,
    young, insignia, microorganism, vibrator, burka, fetus, vegetarianism, diet, hominid, meal,
    course, instrument of execution, mercantile establishment, place of business, strip, opening,
    mechanism, circuit, undergarment, vestment, headscarf, head covering, skullcap, turban,
    manacle"""
)
"""No kind of these is taken: places, parts and stuff, and what would be a guess about a person."""
_TOO_BROAD = word_lists.split_at_commas(
    """animal, mammal, carnivore, herbivore, predator, prey, primate, rodent, reptile, amphibian,
    invertebrate, vertebrate, arthropod, marsupial, crustacean, mollusk, canine, feline, bovine,
    livestock, poultry, fowl, waterfowl, pet, beast, creature, critter, fauna, wildlife, pest,
    vermin, female, male, adult, giant, plant, food, produce, snack, seafood, dish, vehicle, craft,
    vessel, aircraft, watercraft, transport, tool, device, machine, machinery, equipment, gear,
    gadget, appliance, instrument, implement, utensil, container, furniture, clothing, clothes,
    apparel, attire, garment, outfit, footwear, weapon, hardware, kitchenware, tableware, toy,
    building, product, supplies, accessory, part, goods, item, fruit, vegetable, dessert, drink,
    fixture, agent, legume, meat, shellfish, seabird, sportswear, cosmetic, jewelry, pottery,
    chinaware, projectile, firearm"""
)
"""Nobody points at a thing and calls it only this."""
_ENOUGH = set(COCO_CLASSES.values()) - {"bird"}
"""People speak at the level of these, so WordNet's breeds and makes of them are left out."""
_BROAD_PHRASE = f" and | (?:{'|'.join(set(_TOO_BROAD) - {'machine'})})s?$"


def _from_list(net: WordNet, path: str) -> Iterator[tuple[str, Synset | None]]:
    """Each class under its commonest name. LVIS writes "bean curd/tofu" and "bat/bat animal"."""
    labels = read_labels(path)
    for label in labels.listed or labels.by_id.values():
        label = labels.spoken.get(label, ("",))[0] or label
        first, *others = (names.label_key(re.sub(r"\(.*", "", n)) for n in label.split("/"))
        senses = net.senses(first) or net.senses(names.name_of(first).singular)
        seen = [sense for sense in senses if sense.file in _LEAST_ZIPF]
        if first.startswith("human ") or (senses and not seen):
            continue
        sense = max(seen, key=lambda s: len({*others} & {*s.words}), default=None)
        if zipf(first) >= _EVERYDAY and not (senses[:1] == [sense] and net.is_mostly_noun(first)):
            continue
        # LVIS runs some words together, as in "icecream".
        spaced = (w for w in (sense.words if sense else ()) if w.replace(" ", "") == first)
        first = next(spaced, first)
        clear = [n for n in others if net.senses(n)[:1] == [sense] and net.is_mostly_noun(n)]
        rare = zipf(first) < (3.2 if " " in first else 2.2)
        commoner = [n for n in clear if rare and zipf(n) > zipf(first) + (0.4 if " " in n else 0)]
        yield max(commoner, key=zipf, default=first), sense


def _usual_names(
    net: WordNet, candidates: Iterable[tuple[str, Synset | None]]
) -> Iterator[tuple[str, Synset | None]]:
    """Each sense under the word that people use for it: "piggy bank", not "penny bank"."""
    groups, senses = [], []
    for name, sense in candidates:
        words = [word for word in (sense.words if sense else ()) if word.islower()]
        own = [word for word in words if net.senses(word)[0] == sense]
        if " " in name:
            rivals = [w for w in words if (" " in w and w in own) or _is_head(net, w, name, sense)]
        else:  # "barrow" mostly means something else, and "wheelbarrow" does not.
            rivals = [word for word in own if word.endswith(name) and word.isalpha()]
        only_rivals = rivals and " " not in name and name not in own
        groups.append(list(dict.fromkeys(rivals if only_rivals else [name, *rivals])))
        senses.append(sense)
    chosen = iter(likeliest([group for group in groups if len(group) > 1]))
    for group, sense in zip(groups, senses, strict=True):
        yield next(chosen) if len(group) > 1 else group[0], sense


def _is_head(net: WordNet, word: str, phrase: str, sense: Synset | None) -> bool:
    """Whether a phrase's last word alone names the same thing, as in "edible corn"."""
    things = [s for s in net.senses(word) if s.file in (ANIMAL, ARTIFACT, FOOD)]
    return phrase.endswith(f" {word}") and things[:1] == [sense]


def _common_nouns(candidates: list[tuple[str, Synset]]) -> list[tuple[str, Synset]]:
    names_too = mostly_names([name for name, _ in candidates])
    return [(name, sense) for name, sense in candidates if name not in names_too]


def _from_wordnet(net: WordNet) -> Iterator[tuple[str, Synset]]:
    """Common words for things that people photograph."""
    things = {sense for name in _THINGS for sense in net.senses(name)[:2]}
    photographed = set(re.findall(r"n(\d{8})", files.read_bytes(_PHOTOGRAPHED.value).decode()))
    for name in sorted(filter(str.isalpha, net.nouns), key=lambda name: -zipf(name)):
        seen = [s for s in net.senses(name) if s.file in _LEAST_ZIPF and s.offset in photographed]
        if not (seen and things & set(net.ancestors(sense := seen[0]))):
            continue
        # A word's frequency speaks for a sense only if it is that sense's own, usual name.
        usual = net.senses(name)[0] == sense and net.is_mostly_noun(name)
        if sense.file == ANIMAL and sense.words[0] == name and zipf(name) < 3.8:
            first = net.senses(name)[0]
            usual = not (first.file == PERSON and first.words[0] == name)
        common = zipf(name) >= _LEAST_ZIPF[sense.file]
        commonest = max(sense.words[:2], key=lambda word: zipf(word) * (word == word.lower()))
        if usual and common and len(name) > 2 and name in (sense.words[0], commonest):
            yield name, sense


def choose(net: WordNet) -> dict[str, tuple[str, Synset | None]]:
    """Each noun, with its source and its sense."""
    unwanted = {s for name in _NOT_THINGS for s in net.senses(name)[:3]}
    taken = {form for label in COCO_CLASSES.values() for form in names.written_forms(label)}
    taken |= {
        *_TOO_BROAD,
        *word_lists.PEOPLE,
        *(label.split()[-1] for label in COCO_CLASSES.values()),
    }
    named: dict[Synset, str] = {}
    for label in COCO_CLASSES.values():
        named |= dict.fromkeys([s for s in net.senses(label) if s.file in _LEAST_ZIPF][:1], label)
    sources = {
        "LVIS": _usual_names(net, _from_list(net, _LVIS.value)),
        "Open Images": _usual_names(net, _from_list(net, _OPEN_IMAGES.value)),
        "WordNet": _common_nouns(list(_from_wordnet(net))),
    }
    chosen = {}
    for source, candidates in sources.items():
        for name, sense in candidates:
            name = f"{name}s" if f"{name}s" in word_lists.PAIR_NOUNS else name
            line = [sense, *net.ancestors(sense)] if sense else []
            one, spellings = names.name_of(name).singular, {name, re.sub("[ -]|s$", "", name)}
            if (one != name and name in net.nouns) or not re.fullmatch("[a-z][a-z -]+", name):
                continue  # "tights" is no plural of "tight".
            if {one, *spellings} & taken or sense in named or unwanted & set(line):
                continue
            unfit = [s for s in net.senses(name) if _UNFIT.search(s.gloss)]
            if re.search(_BROAD_PHRASE, name) or (unfit and (sense is None or sense.file != FOOD)):
                continue
            if source == "WordNet" and _ENOUGH & {named.get(above) for above in line}:
                continue
            plural = names.name_of(name).plural
            is_rare = zipf(name) < _RARE and zipf(plural) < _RARE - 1
            if source == "WordNet" and is_rare and line[1] in named:
                continue
            taken |= {one, *spellings}
            chosen[one] = source, sense
            named |= {sense: one} if sense else {}
    return dict(sorted(chosen.items()))


def _rows(net: WordNet, chosen: dict[str, tuple[str, Synset | None]]) -> Iterator[tuple[str, ...]]:
    """Each noun with its source, the nearest broader noun, and "some" if it is not counted."""
    named = {sense: name for name, (_, sense) in chosen.items() if sense}
    foods = [
        name
        for name, (_, sense) in chosen.items()
        if sense
        and sense.file == FOOD
        and {ANIMAL, ARTIFACT}.isdisjoint(s.file for s in net.senses(name))
    ]
    stuff = uncounted(foods)
    for name, (source, sense) in chosen.items():
        above = [named[s] for s in (net.ancestors(sense) if sense else ()) if s in named]
        broader = next((noun for noun in above if zipf(noun) > zipf(name)), "")
        yield name, source, broader, "some" * (name in stuff)


def _without_broad(rows: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    kinds = collections.Counter(broader for _, _, broader, _ in rows)
    broad = {name for name, source, *_ in rows if source == "WordNet" and kinds[name] > _MOST_KINDS}
    return [(n, s, "" if b in broad else b, u) for n, s, b, u in rows if n not in broad]


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    net, table = WordNet(_WORDNET.value), io.StringIO()
    rows = _without_broad(list(_rows(net, chosen := choose(net))))
    csv.writer(table, lineterminator="\n").writerows([("name", "source", "broader", "unit"), *rows])
    files.write_text(_OUTPUT.value, table.getvalue())
    words = setting_words(net, {name: sense for name, (_, sense) in chosen.items()})
    files.write_text(_SETTING_WORDS.value, "\n".join(words) + "\n")
    print(f"{len(rows):,} nouns in {_OUTPUT.value}, {len(words):,} words in {_SETTING_WORDS.value}")


if __name__ == "__main__":
    cli.run(main)
