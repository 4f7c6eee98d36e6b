"""How English uses words, for make_nouns.py: how often, and whether they are counted."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence

import lemminflect
import numpy as np

from dnoc_tf.common import runtime
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.text import names, word_lists
from tools.bundle.wordnet import ANIMAL, ARTIFACT, BODY, FOOD, PERSON, PLANT, Synset, WordNet

_RATHER_SOME = 1.0
"""By how much, in nats, the language model must prefer "some X" to "a X"."""
_RATHER_A_NAME = 1.0
"""The same, for a word to count as a proper noun."""
_RATHER_ANOTHER = 2.0
"""The same, for a synonym to take the place of a list's own phrase."""
_COMMON_WORDS = 12_000
_SETTINGS = "structure", "way", "area", "facility", "surface", "representation", "land"
"""Kinds of these are where a photo is, or what it is, and not things in it."""
_BEINGS = "animal", "person", "people", "social group", "animal group", "wildlife"
_PRONOUNS = "he she him her his hers they them their someone somebody something who i we you one"


@functools.cache
def zipf(name: str) -> float:
    """How common a name is: 3 is once in a million words. A phrase is rarer than its words."""
    from wordfreq import zipf_frequency

    return float(zipf_frequency(name, "en") - 1.5 * len(re.findall("[ -]", name)))


def _log_likelihoods(phrases: Iterable[str]) -> np.ndarray:
    """What SmolVLM's language model gives each phrase, after "There is"."""
    runtime.import_tensorflow()
    import tensorflow as tf

    from dnoc_tf.modeling.fluent.decoder import Adapter, pretrained, tokenizer_of
    from dnoc_tf.vision.smolvlm import smolvlm_files

    tokenizer, decoder = tokenizer_of(smolvlm_files(None)), pretrained(smolvlm_files(None))
    ids = tokenizer.encode(tf.constant([f"There is {each} on" for each in phrases])).to_tensor()
    real = ids.numpy() > 0
    visible = np.tri(ids.shape[1], dtype=bool) & real[..., None]
    states = decoder.states(decoder.embed(ids), visible, Adapter(decoder.sizes, 1))[0]
    losses = [
        tf.nn.sparse_softmax_cross_entropy_with_logits(ids[:, t + 1], decoder.logits(state))
        for t, state in enumerate(tf.unstack(states[:, :-1], axis=1))
    ]
    return np.array(-(np.transpose(losses) * real[:, 1:]).sum(1))


def _counted(nouns: Iterable[str]) -> list[str]:
    return [f"{names.article_for(noun)} {noun}" for noun in nouns]


def uncounted(nouns: Sequence[str]) -> set[str]:
    """The nouns that are rather said with "some" than with "a"."""
    leads = _log_likelihoods(f"some {n}" for n in nouns) - _log_likelihoods(_counted(nouns))
    return {noun for noun, lead in zip(nouns, leads, strict=True) if lead > _RATHER_SOME}


def mostly_names(nouns: Sequence[str]) -> set[str]:
    """The nouns that are more often proper nouns, with a capital and no article: "Dobson"."""
    common = np.logaddexp(_log_likelihoods(_counted(nouns)), _log_likelihoods(nouns))
    leads = _log_likelihoods(map(str.title, nouns)) - common
    return {noun for noun, lead in zip(nouns, leads, strict=True) if lead > _RATHER_A_NAME}


def likeliest(synonyms: Sequence[Sequence[str]]) -> list[str]:
    """The usual one of each group of phrases. Words' frequencies cannot tell that."""
    every = [phrase for group in synonyms for phrase in group]
    scores = dict(zip(every, _log_likelihoods(_counted(every)), strict=True))
    return [
        max(group, key=lambda phrase: scores[phrase] + _RATHER_ANOTHER * (phrase == group[0]))
        for group in synonyms
    ]


def setting_words(net: WordNet, built_in: Mapping[str, Synset | None]) -> list[str]:
    """Common words, in all their forms, that name no animal, person, food or movable object."""
    from wordfreq import top_n_list

    settings = {s for name in _SETTINGS for s in net.senses(name) if s.file == ARTIFACT}
    beings = {sense for name in _BEINGS for sense in net.senses(name)[:1]}

    def is_thing(sense: Synset | None) -> bool:
        if sense is None:
            return True
        line = {sense, *net.ancestors(sense)}
        movable = sense.file == ARTIFACT and not settings & line
        return movable or bool(beings & line) or sense.file in (ANIMAL, BODY, FOOD, PERSON)

    things = {name for name, sense in built_in.items() if is_thing(sense) and not _grows(net, name)}
    things |= {form for label in COCO_CLASSES.values() for form in names.written_forms(label)}
    things |= {*word_lists.PEOPLE, *_PRONOUNS.split(), "object", "thing"}

    def fits(word: str) -> bool:
        lemmas = lemminflect.getAllLemmas(word)
        nouns = {word, *lemmas.get("NOUN", ())} if "NOUN" in lemmas else {word}
        usual = [net.senses(n)[0] for n in nouns if net.senses(n) and net.is_mostly_noun(n)]
        is_plain = not word.endswith("ing") or word in things
        return bool(lemmas) and not (is_plain and (things & nouns or any(map(is_thing, usual))))

    common = filter(re.compile("[a-z]+").fullmatch, top_n_list("en", _COMMON_WORDS))
    grammar = word_lists.CLAIM_NOTHING - things | word_lists.ADJECTIVES - things
    return sorted({*filter(fits, common), *filter(str.isalpha, grammar)})


def _grows(net: WordNet, name: str) -> bool:
    return any(sense.file == PLANT for sense in net.senses(name)[:1])
