"""The fluent writer's memory, search and spelling, with a table of word pairs as its decoder."""

import functools
import itertools
import types

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.choosing import choose
from dnoc_tf.modeling.fluent import rules
from dnoc_tf.modeling.fluent.hints import hints_of
from dnoc_tf.modeling.fluent.prompt import OBJECT_SLOTS
from dnoc_tf.modeling.fluent.search import FluentSearch, Prompted
from dnoc_tf.modeling.fluent.shortening import Shortening
from dnoc_tf.modeling.fluent.spelling import spell
from dnoc_tf.modeling.fluent.tokenizer import END, Tokenizer
from dnoc_tf.selection.select import MemoryRules, select
from dnoc_tf.text import names
from dnoc_tf.text.caption import captions_from
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.vision.scene import Scene
from tests import builders
from tests.vision import tiny_smolvlm

FILE = tiny_smolvlm.tokenizer_file()
TOKENIZER = Tokenizer(FILE, len(FILE["model"]["vocab"]))
VOCABULARY = Vocabulary((), builders.VOCABULARY.labels, ["dog", "cat"], nouns=["fox", "otter"])
ON_GRASS = [
    "a brown dog on the grass",
    "two dogs on",
    "three dogs",
    "a dog",
    "a cat on",
    "dogs",
]


def row(label, source="detector", name=("",) * 4, noun="", mention=False, score=1.0):
    binding = source not in ("detector", "built-in")
    return label, (0.1, 0.1, 0.9, 0.9), score, list(name), mention, source, binding, noun


@tf.function(autograph=False, reduce_retracing=True)
def _written(table, columns, request):
    def network(ids, visible, prompted, first_ids, free):
        words = tf.gather(table, ids)
        of_nouns = tf.gather(words, first_ids, axis=2, batch_dims=1)
        return words, tf.where(tf.tile(free, [1, 1, 2]), of_nouns, -1e9), prompted

    rules = MemoryRules(VOCABULARY, OBJECT_SLOTS, True, 0.0, 6, min_hint_score=0.8, lines=4)
    slots = select(Scene(None, Detections(**columns)), request, rules)
    hints = hints_of(slots.found, VOCABULARY)
    search = FluentSearch(
        token_bonus=0, detail_bonus=0, hint_bonus=0, novel_bonus=0, quotation_bonus=0
    )
    nothing = tf.zeros([1, 1])
    prompt = tf.compat.v1.placeholder_with_default([[True]], [None, None])
    found = search.run(
        network, TOKENIZER, Prompted(nothing, nothing), prompt, hints, slots.offer, request
    )
    candidates = spell(found, hints, TOKENIZER, Shortening(*[-1e9] * 5), request.detail)
    return choose(candidates, slots.found, request.unfilled)


def write(sentences, *rows, excluded=(), setting_only=False, detail=False, step=1):
    """A pair of tokens is likelier the earlier its sentence stands. The first one also ends."""
    table = np.full([TOKENIZER.size] * 2, -30, np.float32)
    for rank, sentence in reversed(list(enumerate(sentences))):
        pieces = [":", f" {sentence}", *[END] * (rank == 0)]
        for pair in itertools.pairwise(TOKENIZER.encode(tf.constant(pieces)).values.numpy()):
            table[pair] = -0.1 - rank * step
    fields = "labels boxes scores names mention sources binding nouns".split()
    columns = {
        n: tf.constant([list(c)]) for n, c in zip(fields, zip(*rows, strict=True), strict=True)
    }
    request = builders.request_of(excluded=excluded, setting_only=[setting_only], detail=detail)
    return captions_from(_written(tf.constant(table), columns, request))[0]


given = functools.partial(row, source="detections", noun="dog")


def test_beside_the_memorys_names_only_words_for_the_setting_are_written():
    sentences = ["a cat on the grass", "a dog on", "the grass"]
    assert write(sentences, given("dog"), setting_only=True).text == "a dog on the grass"
    assert "cat" not in write(sentences, row("cat", score=0.1), setting_only=True).text
    assert write(sentences, row("cat", score=0.1)).text == "a cat on the grass"


def test_a_hint_fills_a_placeholder_and_a_wrong_or_weak_one_is_dropped():
    caption = write(ON_GRASS, row("elephant"), row("dog", score=0.9))
    assert (caption.text, caption.template) == (
        "a brown dog on the grass",
        "a brown <PL> on the grass",
    )
    (dog,) = caption.mentions
    assert (dog.start, dog.end, dog.label, dog.source, dog.score) == (8, 11, "dog", "detector", 0.9)
    assert write(ON_GRASS, row("dog", score=0.5)).mentions == ()


@pytest.mark.parametrize(
    "rows, said",
    [
        ([given("sks")], "a brown sks on the grass"),
        ([given("Zorvex_Mk2")], "a brown Zorvex Mk2 on the grass"),
        ([given("ontril", noun="cat")], "an ontril on the grass"),
        ([given("wug")] * 2, "two wugs on the grass"),
        ([given("wug")] * 3, "three wugs on the grass"),
        ([given('27" wug')], 'a brown 27" wug on the grass'),
        ([given("brown wug")], "a brown wug on the grass"),
        ([row("Rex", "examples", names.proper("Rex"), "dog")], "Rex on the grass"),
        ([row("Cat", "examples", names.proper("Cat"), "dog")], "Cat on the grass"),
        ([given("x", name=names.name_of("geese", None, True))], "geese on the grass"),
    ],
)
def test_a_callers_name_is_said_as_typed_with_its_article_and_number(rows, said):
    caption = write(ON_GRASS, *rows)
    assert caption.text == said
    (mention,) = caption.mentions
    assert (mention.label, mention.source) == (rows[0][0], rows[0][5])
    assert caption.text[mention.start : mention.end] == mention.text in said


def test_a_noun_of_several_tokens_is_read_whole_and_printed_once():
    caption = write(["a zebra on the grass"], row("zebra"))
    assert (caption.text, caption.template) == ("a zebra on the grass", "a <PL> on the grass")


def test_the_end_of_a_noun_chooses_its_number():
    assert write(["the zebras on grass"], row("zebra")).text == "the zebras on grass"
    assert write(["the zebra on grass"], row("zebra")).text == "the zebra on grass"


def test_no_letter_runs_on_from_a_name():
    assert write(["a dogk on the grass", "a dog on"], given("wug")).text == "a wug on the grass"


def test_other_words_for_a_hint_point_to_its_box():
    caption = write(["a woman and the puppy"], row("dog"), row("person"))
    assert [(m.text, m.label) for m in caption.mentions] == [("woman", "person"), ("puppy", "dog")]


def test_a_required_person_is_named_by_an_ordinary_word():
    person = row("person", "detections", mention=True)
    assert write([*ON_GRASS, "a man on"], person).text == "a man on the grass"


def test_excluded_words_and_phrases_are_kept_out_during_the_search():
    sentences = ["a man on the grass", "a woman on", "a person on", "a person on a circle"]
    assert write(sentences, row("cat"), excluded=["man", "woman"]).text == "a person on the grass"
    assert "the grass" not in write(sentences, row("cat"), excluded=["the grass"]).text


def test_no_capital_letter_is_written_and_only_the_memory_quotes():
    assert write(["a dog in Paris", "a dog in the grass"], row("dog")).text.count("Paris") == 0
    assert '"' not in write(['a star on "X"', "a star on grass"], row("dog")).text
    assert "'" not in write(["a star on 'a'", "a star on grass"], row("dog")).text
    line = '"X y_z 5 Paris. is it!"'
    caption = write(['a star on "X y_z 5 Paris."'], row(line, "text"))
    assert (caption.text, caption.template) == (f"a star on {line}", "a star on <PL>")
    assert [(m.text, m.source) for m in caption.mentions] == [(line, "text")]


def test_a_callers_quotation_is_text_that_need_not_be_said():
    assert write(ON_GRASS, given('"X"')).mentions == ()
    assert write(['a star on "X"'], given('"X"')).mentions[0].source == "text"


def test_a_name_is_no_modifier():
    rex = row("Rex", "examples", names.proper("Rex"), "dog")
    assert write(["the dog star on grass", "dog on"], rex).text == "Rex on grass"
    assert write(["a dog star on grass", "dog on"], given("sks")).text == "a sks on grass"


def test_my_stands_for_a_name_and_is_never_written():
    rex, sentences = (
        row("Rex", "examples", names.proper("Rex"), "dog"),
        ["my dog on grass", "a dog"],
    )
    assert write(sentences, rex).text == "Rex on grass"
    assert write(sentences, row("dog")).text == "a dog on grass"


def test_a_guessed_sex_is_a_person_and_no_skin_colour_is_told():
    either = ["a man on grass", "a woman on", "a cat", "a person on"]
    assert write(either, row("cat"), step=0.3).text == "a person on grass"
    assert write(either, row("cat"), step=3).text == "a man on grass"
    assert write(["a brown man on grass", "a man on"], row("cat"), step=3).text == "a man on grass"


def test_a_guess_between_left_and_right_is_a_side():
    tokenizer = types.SimpleNamespace(texts=[b" left", b" right", b" side"], size=3)
    words = tf.math.log([[[0.5, 0.3, 0.2], [0.7, 0.1, 0.2]]])
    (chances,) = np.exp(rules.without_guesses(words, tokenizer, 0.8))
    assert chances == pytest.approx(np.array([[0, 0, 1], [0.7, 0, 0.2]]))


def test_a_sentence_does_not_end_on_an_articles_adjectives():
    caption = write(["a red and brown", "brown grass"], row("cat", score=0.1))
    assert caption.text.startswith("a red and brown ")


def test_detail_has_several_sentences_with_capitals_under_the_same_names():
    caption = write(["a dog sits. the grass is green."], given("sks"), detail=True)
    assert caption.text == "A sks sits. The grass is green."
    rex = row("Rex Jr.", "examples", names.proper("Rex Jr."), "dog")
    caption = write(["a dog sits. the grass is green."], rex, detail=True)
    assert caption.text == "Rex Jr. sits. The grass is green."
