import random

import pytest

from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.datasets.varied_images import written
from dnoc_tf.formats.detections import Detection
from dnoc_tf.modeling.fluent.examples import ExampleBuilder, normalised
from dnoc_tf.modeling.fluent.prompt import LEFT, SLOTS, Asked
from dnoc_tf.modeling.fluent.training_memory import Augmentation
from dnoc_tf.text import nouns
from dnoc_tf.text.vocabulary import Vocabulary
from tests import builders

VOCABULARY = Vocabulary((), builders.VOCABULARY.labels, nouns=["otter", "school bus", "hat"])
UNSPOILED = dict.fromkeys(vars(Augmentation()), 0)
BIG, SMALL = (0, 0, 0.9, 0.9), (0, 0, 0.3, 0.3)


def example(found, captions, descriptions=(), seed=0, **changes):
    builder = ExampleBuilder(Augmentation(**UNSPOILED | changes), VOCABULARY, HeldOut())
    return builder.example(
        [Detection(*d) for d in found], captions, descriptions, random.Random(seed)
    )


def template(text):
    return "".join(f" <{p.choice}>" if p.choice >= 0 else p.text for p in text.pieces)


def test_text_is_lower_case_outside_quotes_and_a_caption_loses_its_full_stop():
    assert normalised('A  Sign reads "STOP".\n', False) == ' a sign reads "STOP"'
    assert normalised("A dog. It sits.", True) == " a dog. it sits."


def test_a_slots_first_mention_in_each_sentence_becomes_its_placeholder():
    found = [("cat", SMALL), ("dog", BIG), ("cat", SMALL), ("person", SMALL)]
    captions = ["A person and a dog eating a hot dog by a dog.", "Cats under a dog sign"]
    slots, texts = example(found, captions, ["A dog sits. The dog is brown."])
    assert [(s.singular, s.objects) for s in slots] == [("dog", 1), ("cat", 2), ("person", 1)]
    assert list(map(template, texts)) == [
        " a person and a <0> eating a hot dog by a dog",
        f" <{SLOTS + 1}> under a dog sign",
        " a <0> sits. the <0> is brown.",
    ]
    assert [piece.used for piece in texts[0].pieces] == [0, 0, 1]


def test_two_of_a_kind_can_get_a_slot_each():
    slots, (text,) = example([("dog", BIG)] * 2, ["Two dogs are running"], two_slots=1)
    assert [slot.objects for slot in slots] == [1, 1]
    left = [slot.side for slot in slots].index(LEFT)
    assert template(text) == f" my <{left}> and my <{1 - left}> are running"
    assert text.asked[:2] == [Asked.NAMED] * 2


def test_a_named_sentence_is_asked_for_by_name_and_is_not_taught_without_its_slot():
    captions = ["A brown dog on a rug", "my dog lying on a rug"]
    plain, named = example([("dog", BIG)], captions)[1]
    assert (template(named), named.asked[0]) == (" my <0> lying on a rug", Asked.NAMED)
    assert plain.asked[0] == Asked.NO
    assert list(map(template, example([], captions)[1])) == [" a brown dog on a rug"]


def test_a_sentence_that_is_asked_for_a_slot_says_its_noun_in_place_of_a_synonym():
    assert (
        template(example([("dog", BIG)], ["A puppy on a rug"], request=1)[1][0])
        == " a <0> on a rug"
    )
    assert template(example([("dog", BIG)], ["A puppy on a rug"])[1][0]) == " a puppy on a rug"


def test_a_quotation_is_the_placeholder_of_the_line_that_was_read():
    found = [('"Try again"', SMALL), ('"Payment failed!"', BIG)]
    captions = ['A dialog titled "Payment Failed".', "A gray dialog."]
    descriptions = ['A dialog says "Payment failed". It says "Never read". It is gray.']
    slots, texts = example(found, captions, descriptions)
    assert [slot.singular for slot in slots] == ['"Try again"', '"Payment failed!"']
    assert list(map(template, texts)) == [" a dialog titled <1>", " a dialog says <1>. it is gray."]
    slots, texts = example(found, captions, descriptions, miss_text=1)
    assert not slots and list(map(template, texts)) == [" a gray dialog"]


def test_a_setting_is_taught_alone_only_if_it_names_no_object():
    *_, text = example([], ["A dog running on a sandy beach"], setting=1)[1]
    assert (template(text), text.asked[0]) == (" a view of a sandy beach", Asked.SETTING)
    assert len(example([], ["A dog running on a large horse"], setting=1)[1]) == 1


def test_a_missed_subject_gets_a_like_noun_in_its_place():
    vocabulary = Vocabulary((), builders.VOCABULARY.labels, nouns=list(nouns.built_in()))
    chances = Augmentation(**UNSPOILED | {"miss_subject": 1, "near_noun": 1})
    builder, found = (
        ExampleBuilder(chances, vocabulary, HeldOut()),
        [Detection("fox", (0, 0, 1, 1))],
    )
    drawn = {builder.example(found, ["A fox"], (), random.Random(n))[0][0][0] for n in range(60)}
    assert "fox" not in drawn and {"wolf", "coyote"} & drawn and len(drawn) <= 12


@pytest.mark.parametrize("seed", range(20))
def test_wrong_hints_are_never_held_out_never_said_and_never_asked_for(seed):
    found = [("zebra", BIG), ("dog", SMALL)]
    slots, (text,) = example(found, ["A dog"], (), seed, wrong_class=1, wrong_noun=1, request=1)
    names = [slot.singular for slot in slots]
    assert names[0] in ("otter", "hat") and "zebra" not in names
    assert template(text) == f" a <{names.index('dog')}>"
    assert [names[n] for n, asked in enumerate(text.asked) if asked] == ["dog"]


def test_no_written_sentence_names_a_held_out_object():
    rows = [row | {"image": ""} for row in written()]
    assert len(rows) > 1500 and not any(HeldOut().named_in(" ".join(row.values())) for row in rows)
