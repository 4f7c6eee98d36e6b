#!/usr/bin/env python3
"""Draws the built-in nouns from LVIS, Open Images and WordNet. Needs `pip install wordfreq`.

python tools/make_nouns.py --lvis=lvis.yaml --open_images=classes.csv \\
    --wordnet=/usr/share/wordnet --photographed=imagenet21k_synsets.txt \\
    --output=dnoc_tf/bundled/nouns.csv

The two class lists may be in any form that `--labels` reads. Run tools/make_text_vectors.py next.
"""

import csv
import functools
import io
import re
from collections.abc import Iterator

from absl import flags
from wordnet import Synset, WordNet

from dnoc_tf.common import cli, files
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.text import names, word_lists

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

_ANIMAL, _ARTIFACT, _FOOD, _PERSON, _PLANT = 5, 6, 13, 18, 20
"""WordNet's lexicographer files."""
_LEAST_ZIPF = {_ANIMAL: 2.2, _ARTIFACT: 2.25, _FOOD: 2.5, _PLANT: 2.7}
"""The files that nouns come from, and how common a word must be that only WordNet offers."""
_EVERYDAY = 4.75
"""So common a word is taken only if the thing is its usual meaning: not "date" or "cast"."""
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


@functools.cache
def _zipf(name: str) -> float:
    """How common a name is: 3 is once in a million words. A phrase is rarer than its words."""
    from wordfreq import zipf_frequency

    return float(zipf_frequency(name, "en") - 1.5 * len(re.findall("[ -]", name)))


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
        if _zipf(first) >= _EVERYDAY and not (senses[:1] == [sense] and net.is_mostly_noun(first)):
            continue
        # LVIS runs some words together, as in "icecream".
        spaced = (w for w in (sense.words if sense else ()) if w.replace(" ", "") == first)
        first = next(spaced, first)
        clear = [n for n in others if net.senses(n)[:1] == [sense] and net.is_mostly_noun(n)]
        rare = _zipf(first) < (3.2 if " " in first else 2.2)
        commoner = [n for n in clear if rare and _zipf(n) > _zipf(first) + (0.4 if " " in n else 0)]
        yield max(commoner, key=_zipf, default=first), sense


def _from_wordnet(net: WordNet) -> Iterator[tuple[str, Synset | None]]:
    """Common words for things that people photograph."""
    things = {sense for name in _THINGS for sense in net.senses(name)[:2]}
    photographed = set(re.findall(r"n(\d{8})", files.read_bytes(_PHOTOGRAPHED.value).decode()))
    for name in sorted(filter(str.isalpha, net.nouns), key=lambda name: -_zipf(name)):
        seen = [s for s in net.senses(name) if s.file in _LEAST_ZIPF and s.offset in photographed]
        if not (seen and things & set(net.ancestors(sense := seen[0]))):
            continue
        # A word's frequency speaks for a sense only if it is that sense's own, usual name.
        usual = net.senses(name)[0] == sense and net.is_mostly_noun(name)
        if sense.file == _ANIMAL and sense.words[0] == name and _zipf(name) < 3.8:
            first = net.senses(name)[0]
            usual = not (first.file == _PERSON and first.words[0] == name)
        common = _zipf(name) >= _LEAST_ZIPF[sense.file]
        commonest = max(sense.words[:2], key=lambda word: _zipf(word) * (word == word.lower()))
        if usual and common and len(name) > 2 and name in (sense.words[0], commonest):
            yield name, sense


def choose(net: WordNet) -> list[tuple[str, str]]:
    """Each noun, with its source."""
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
        "LVIS": _from_list(net, _LVIS.value),
        "Open Images": _from_list(net, _OPEN_IMAGES.value),
        "WordNet": _from_wordnet(net),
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
            if re.search(_BROAD_PHRASE, name) or (unfit and (sense is None or sense.file != _FOOD)):
                continue
            if source == "WordNet" and _ENOUGH & {named.get(above) for above in line}:
                continue
            taken |= {one, *spellings}
            chosen[one] = source
            named |= {sense: one} if sense else {}
    return sorted(chosen.items())


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    rows, table = choose(WordNet(_WORDNET.value)), io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([("name", "source"), *rows])
    files.write_text(_OUTPUT.value, table.getvalue())
    print(f"{len(rows):,} nouns in {_OUTPUT.value}")


if __name__ == "__main__":
    cli.run(main)
