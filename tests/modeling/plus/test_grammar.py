import pytest
import tensorflow as tf

from dnoc_tf.modeling.plus.grammar import Grammar
from dnoc_tf.selection.naming import names_of, spoken
from dnoc_tf.text import names
from tests.builders import VOCABULARY

STEPS = 8
GRAMMAR = Grammar(VOCABULARY, slots=1, steps=STEPS)
IDS = {**VOCABULARY.ids, "ONE": len(VOCABULARY), "MANY": len(VOCABULARY) + 1}


def encoded(sentence):
    ids = [IDS[word] for word in sentence.split()]
    return tf.constant(len(ids)), tf.constant([[ids + [0] * (STEPS - len(ids))]])


@pytest.mark.parametrize(
    "template, label, expected",
    [
        ("a ONE", "axolotl", "an axolotl"),
        ("a ONE", "unicorn", "a unicorn"),
        ("a brown ONE", "axolotl", "a brown axolotl"),
        ("a old ONE", "robot_vacuum", "an old robot vacuum"),
        ("two MANY", "robot_vacuum", "two robot vacuums"),
        ("two brown MANY", "mouse", "two brown mice"),
        ("a ONE", "luggage", "a piece of luggage"),
        ("two MANY", "luggage", "two pieces of luggage"),
        ("a ONE", "eyeglasses", "a pair of eyeglasses"),
        ("the ONE", "scissors", "the scissors"),
        ("a ONE", "smoke", "some smoke"),
        ("a ONE", "Löffel", "a Löffel"),
        ("a herd of brown ONE", "cow", "a herd of brown cows"),
        ("field of ONE", "wheat", "field of wheat"),
        ("a field ONE", "field mouse", "a field mouse"),
    ],
)
def test_a_name_is_written_to_agree_with_its_sentence(template, label, expected):
    _, words = GRAMMAR.write(encoded(template)[1][0], tf.constant([[list(names.name_of(label))]]))
    assert " ".join(word.decode() for word in words[0].numpy() if word) == expected


@pytest.mark.parametrize(
    "start, count, allowed",
    [
        ("a", 2, (True, False)),
        ("two", 2, (False, True)),
        ("two brown", 2, (False, True)),
        ("two", 3, (False, False)),
        ("the", 1, (True, False)),
        ("the", 3, (True, True)),
    ],
)
def test_singular_and_plural_follow_the_count(start, count, allowed):
    choices = GRAMMAR.placeholder_choices(
        *encoded(start), tf.constant([[count]]), tf.constant([[True]])
    )
    assert tuple(bool(choice[0, 0, 0]) for choice in choices) == allowed


@pytest.mark.parametrize(
    "start, banned",
    [
        ("a dog on grass", {"grass"}),
        ("a dog with a", {"a", "<EOS>"}),
        ("a brown dog a brown", {"brown", "dog"}),
        ("a dog", {"dog", "<EOS>"}),
    ],
)
def test_repeats_and_open_ends_are_ruled_out(start, banned):
    scores = GRAMMAR.restrict(tf.zeros([1, 1, GRAMMAR.tokens]), *encoded(start))[0, 0].numpy()
    assert {word for word, token in IDS.items() if scores[token] < 0} == banned


def test_the_graphs_tables_name_labels_as_inflect_does():
    labels = """axolotl robot_vacuum hour_glass unicorn ewe MRI_scanner USB_cable box berry knife
        wolf goose sheep goldfish fireman tomato luggage scissors bottle_of_wine Löffel
        x-ray grapes cactus potato piano woodlouse child ox geese people cattle Canada_Geese
        Chelsea_boots boots loris
        Christmas_Berry 8_ball eulogy R2 Canis_latrans AirPods LEGO burrito elk mango""".split()
    found = names_of(tf.constant(labels), VOCABULARY, None)
    expected = [list(names.name_of(label)) for label in labels]
    assert [[field.decode() for field in name] for name in found.numpy()] == expected
    assert spoken(tf.constant(" a__b ")).numpy() == b"a b"
