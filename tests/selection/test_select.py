import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.selection.select import MemoryRules, select
from tests.builders import VOCABULARY, changed, request_of, scene_of

BY_CLASS = MemoryRules(VOCABULARY, 3, by_class=True, max_mentions=2)
HINTS = BY_CLASS._replace(min_hint_score=0.8)


def slots(rows, rules=BY_CLASS, **request):
    """Rows of a label, a score and a source. Gives each slot's name, with "!" if it is required."""
    labels, scores, sources = zip(*rows, strict=True)
    scene = changed(
        scene_of([labels]),
        scores=tf.constant([scores]),
        sources=tf.constant([sources]),
        binding=tf.constant([[source != "detector" for source in sources]]),
    )
    found = select(scene, request_of(**request), rules).found
    said = (found.names[..., 0] if rules.by_class else found.labels)[0].numpy()
    required = found.mention[0].numpy() if rules.by_class else [False] * len(said)
    return [n.decode() + "!" * int(must) for n, must in zip(said, required, strict=True) if n]


def table(key, name=("",) * 4, unwanted=False, meanings=()):
    columns = {"keys": key, "names": name, "renamed": any(name), "unwanted": unwanted}
    return {n: [c] for n, c in columns.items()} | {"meanings": np.array([meanings], np.int32)}


DOG, CAT = ("dog", 0.9, "detector"), ("cat", 0.1, "detector")


def test_a_weak_detection_is_dropped_unless_it_must_be_mentioned():
    assert slots([CAT, DOG], min_score=0.2) == ["dog"]
    asked = table("detector/cat", meanings=[1])
    assert sorted(slots([CAT, DOG], min_score=0.2, **asked)) == ["cat!", "dog"]


def test_a_mention_that_nothing_fits_is_reported():
    request = request_of(**table("detector/dog", meanings=[0, 1]))
    unmet = select(scene_of([["dog"], ["cat"]]), request, BY_CLASS).offer.unmet
    assert unmet.numpy().tolist() == [[True, False], [True, True]]


def test_the_request_gives_the_spoken_name_and_rules_labels_out():
    assert slots([DOG], **table("detector/dog", ("beagle", "beagles", "a", ""))) == ["beagle"]
    assert slots([DOG, CAT], **table("detector/dog", unwanted=True)) == ["cat"]


def test_what_was_looked_for_and_found_is_required_while_there_is_room():
    found = [("yak", 0.9, "objects"), ("yak", 0.8, "objects"), ("emu", 0.7, "objects")]
    assert sorted(slots([*found, ("elk", 0.6, "objects")])) == ["elk", "emu!", "yak!"]


@pytest.mark.parametrize("source, expected", [("detector", []), ("detections", ["dog!"])])
def test_a_hint_needs_a_high_score_and_a_callers_name_does_not(source, expected):
    assert slots([("dog", 0.5, source)], HINTS) == expected


def test_the_papers_memory_holds_the_best_boxes_whatever_their_labels():
    assert slots([CAT, DOG, DOG], MemoryRules(VOCABULARY, 2)) == ["dog", "dog"]
