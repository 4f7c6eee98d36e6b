import random

import pytest

from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.datasets.varied_images import _written
from dnoc_tf.formats.detections import Detection
from dnoc_tf.modeling.fluent.examples import Augmentation, ExampleBuilder, normalised
from dnoc_tf.modeling.fluent.prompt import SLOTS, Asked
from dnoc_tf.text.vocabulary import Vocabulary
from tests import builders

VOCABULARY = Vocabulary((), builders.VOCABULARY.labels, nouns=["otter", "school bus", "hat"])
UNSPOILED = dict.fromkeys("miss wrong_class wrong_noun caption_noun two_slots".split(), 0)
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
    captions = ["A person and a dog eat a hot dog by a dog.", 'Cats under a "dog" sign']
    slots, texts = example(found, captions, ["A dog sits. The dog is brown."])
    assert [(s.singular, s.objects) for s in slots] == [("dog", 1), ("cat", 2), ("person", 1)]
    assert list(map(template, texts)) == [
        " a person and a <0> eat a hot dog by a dog",
        f' <{SLOTS + 1}> under a "dog" sign',
        " a <0> sits. the <0> is brown.",
    ]
    assert [piece.used for piece in texts[0].pieces] == [0, 0, 1]


def test_two_of_a_kind_can_get_a_slot_each():
    slots, (text,) = example([("dog", BIG)] * 2, ["Two dogs are running"], two_slots=1)
    assert [slot.objects for slot in slots] == [1, 1]
    assert template(text) == " a <0> and a <1> are running"
    assert Asked.NO not in text.asked[:2]


@pytest.mark.parametrize("seed", range(20))
def test_wrong_hints_are_never_held_out_never_said_and_never_asked_for(seed):
    found = [("zebra", BIG), ("dog", SMALL)]
    slots, (text,) = example(found, ["A dog"], (), seed, wrong_class=1, wrong_noun=1, request=1)
    names = [slot.singular for slot in slots]
    assert names[0] in ("otter", "hat") and "zebra" not in names
    assert template(text) == f" a <{names.index('dog')}>"
    assert [names[n] for n, asked in enumerate(text.asked) if asked] == ["dog"]


def test_no_written_sentence_names_a_held_out_object():
    rows = _written()
    assert len(rows) > 700 and not any(HeldOut().named_in(" ".join(row.values())) for row in rows)
