"""Recognition in a world where each pixel's value says what is there, with scorers to suit it."""

import types

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.common.logistic_model import LogisticModel, shipped
from dnoc_tf.formats.detections import WHOLE_PHOTO, Detections
from dnoc_tf.vision.interfaces import Detector, Encoding, ImageTextEncoder
from dnoc_tf.vision.pooling import pool_boxes
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.examples import Examples
from dnoc_tf.vision.recognisers.names import BuiltInNouns, ListedNames, Usual, prompts
from dnoc_tf.vision.recognisers.recogniser import Views
from dnoc_tf.vision.recognisers.recognition import Recognition
from dnoc_tf.vision.scene_builder import SceneBuilder
from dnoc_tf.vision.vision import Vision

THINGS = ["grass", "tiger", "dog", "person", "piano", "quokka", "macaw", "parrot", "nothing"]
CLASSES = ["zebra", "dog", "person", "bed"]
BIG, LEFT, RIGHT = (0.05, 0.05, 0.95, 0.95), (0, 0, 0.45, 1), (0.55, 0, 1, 1)
CORNER, EYE = (0.6, 0.6, 1, 1), np.eye(len(THINGS) + 1, dtype=np.float32)
CALIBRATION = Calibration(117.33, -12.93, 0 * EYE[0], EYE[[THINGS.index("nothing")]])


def scorer(bias, weights):
    return LogisticModel(list(weights), [[[[float(w)] for w in weights.values()], [float(bias)]]])


BOX = scorer(-12, {"inside the view": 10, "under the view": 1, "detector's score": 5})
SCORERS = {
    "built-in noun": scorer(-32, {"over settings": 1, "over classes": 1, "share": 25}),
    "listed name": scorer(-8, {"over other names": 1, "under nouns": 5}),
    "example": scorer(-13, {"similarity": 1}),
    "box": BOX,
    "detector's label": scorer(2, {"lead": 1, "person": 20}),
}


class Shares(ImageTextEncoder):
    """A vector is the shares of the things in view."""

    map_shape = (20, 20, len(EYE))

    def identity(self):
        return {}

    def encode(self, image):
        cells = tf.image.resize(tf.one_hot(image[..., 0], len(EYE)), [20, 20], "area")
        return Encoding(self.pool(cells, tf.constant([WHOLE_PHOTO]))[0], cells)

    def pool(self, feature_map, boxes):
        return tf.math.l2_normalize(pool_boxes(feature_map, boxes), -1)

    def text_encoder(self):
        return vectors


def vectors(texts):
    """A name has a logit of about 2 on a view full of its thing, and of -9 where there is none."""
    words = [text.rstrip(".").split(" ", 4)[-1] for text in texts]
    own = np.array([[word == thing for thing in THINGS] for word in words]) * 0.095 + 0.033
    return np.concatenate([own, np.ones((len(own), 1))], 1).astype(np.float32)


class Given(Detector):
    def __init__(self, rows, score):
        super().__init__()
        boxes, labels = [box for _, box in rows], [label for label, _ in rows]
        self.found = Detections.from_arrays(boxes, labels, [score] * len(rows))

    def identity(self):
        return {}

    def class_names(self):
        return CLASSES

    def detect(self, image, encoding):
        labels = tf.constant(self.found.labels, tf.string)
        return Detections(labels, tf.constant(self.found.boxes), tf.constant(self.found.scores))


USUAL = Usual(vectors, CLASSES, CALIBRATION)


def listed(*labels):
    return ListedNames(labels, vectors(prompts(labels)), USUAL)


def built_in():
    return BuiltInNouns(USUAL)


def rex():
    taught = Examples(["Rex"], own := EYE[[THINGS.index("dog")]], 0 * EYE[0])
    taught.nouns = USUAL.kinds(own)
    return taught


def seen(
    recognisers, painted, detected, given=False, min_score=0.0, score=1.0, required=(), width=100
):
    image = np.zeros((100, width, 3), np.uint8)
    for thing, box in painted:
        left, top, right, bottom = np.multiply(box, (width, 100) * 2).round().astype(int)
        image[top:bottom, left:right] = THINGS.index(thing)
    graphs = Vision(Shares(), detector := Given(detected, score)).graphs()
    builder = SceneBuilder(graphs, Recognition(graphs, recognisers, USUAL, min_score, SCORERS))
    rows = detector.found.of_caller("detections") if given else None
    return builder.see(image, rows, required).detections


def recognise(*arguments, **options):
    rows = seen(*arguments, **options)
    boxes = map(tuple, rows.boxes.astype(float).round(2).tolist())
    return sorted(zip(rows.labels, boxes, rows.sources, strict=True))


def test_a_thing_takes_the_box_of_the_wrong_label_and_other_wrong_labels_go():
    detected = [("zebra", BIG), ("bed", CORNER)]
    assert recognise([built_in()], [("tiger", BIG)], detected) == [("tiger", BIG, "built-in")]


def test_a_thing_that_no_box_holds_stands_for_the_whole_photo():
    assert recognise([built_in()], [("piano", BIG)], []) == [("piano", WHOLE_PHOTO, "built-in")]


@pytest.mark.parametrize("score, box", [(1.0, BIG), (0.1, WHOLE_PHOTO)])
def test_a_box_is_taken_only_if_it_likely_holds_the_thing(score, box):
    found = recognise([built_in()], [("piano", WHOLE_PHOTO)], [("bed", BIG)], score=score)
    assert found == [("piano", box, "built-in")]


def test_the_broader_noun_is_said_where_the_narrow_one_is_a_guess():
    assert recognise([built_in()], [("macaw", BIG)], [])[0][0] == "macaw"
    both = [("parrot", WHOLE_PHOTO), ("macaw", (0, 0, 0.51, 1))]
    assert recognise([built_in()], both, [])[0][0] == "parrot"


@pytest.mark.parametrize("given", [False, True])
def test_each_box_gets_its_own_name_and_so_each_name_its_count(given):
    boxes = [(left, 0.0, round(left + 0.3, 2), 1.0) for left in (0.0, 0.35, 0.7)]
    painted = list(zip(["quokka", "tiger", "tiger"], boxes, strict=True))
    found = recognise([listed("tiger", "quokka")], painted, [("zebra", b) for b in boxes], given)
    assert found == [(*thing, "objects") for thing in painted]


def test_two_things_with_no_box_are_both_named():
    found = recognise([listed("tiger", "quokka")], [("tiger", LEFT), ("quokka", RIGHT)], [])
    (quokka, right, _), (tiger, left, _) = found
    assert (quokka, tiger) == ("quokka", "tiger") and left[2] <= 0.5 <= right[0]


@pytest.mark.parametrize("recogniser", [built_in, lambda: listed("tiger", "quokka")])
def test_a_thing_at_the_edge_of_a_panorama_is_found(recogniser):
    ((label, box, _),) = recognise([recogniser()], [("tiger", (0.9, 0, 1, 1))], [], width=900)
    assert (label, box) == ("tiger", (0.89, 0, 1, 1))


def test_a_photo_that_the_caller_found_empty_gains_nothing():
    assert recognise([listed("tiger")], [("tiger", BIG)], [], given=True) == []


def test_animals_stay_counted():
    found = recognise([built_in()], [("tiger", BIG)], [("zebra", LEFT), ("zebra", RIGHT)])
    assert found == [("tiger", LEFT, "built-in"), ("tiger", RIGHT, "built-in")]


@pytest.mark.parametrize("other, score", [("bed", 1.0), ("zebra", 0.7)])
def test_boxes_that_are_unlike_or_unsure_do_not_make_a_thing_several(other, score):
    detected = [("zebra", LEFT), (other, RIGHT)]
    ((label, box, _),) = recognise([built_in()], [("tiger", BIG)], detected, score=score)
    assert label == "tiger" and box in (LEFT, RIGHT)


@pytest.mark.parametrize("recogniser", [built_in, lambda: listed("tiger", "quokka")])
def test_a_right_label_stays_and_nothing_absent_is_named(recogniser):
    assert recognise([recogniser()], [("dog", BIG)], [("dog", BIG)]) == [("dog", BIG, "detector")]
    assert recognise([recogniser()], [], []) == []


def test_a_person_is_never_given_a_nouns_name():
    found = recognise([built_in()], [("tiger", BIG)], [("person", BIG)])
    assert found == [("person", BIG, "detector"), ("tiger", WHOLE_PHOTO, "built-in")]


def test_a_small_listed_thing_is_found_by_a_closer_look():
    ((label, box, source),) = recognise([listed("quokka", "piano")], [("quokka", CORNER)], [])
    assert (label, source) == ("quokka", "objects") and box == (0.56, 0.56, 1, 1)


def test_an_example_replaces_its_kind_and_a_list_names_the_other_thing():
    painted, detected = [("dog", LEFT), ("quokka", RIGHT)], [("dog", LEFT), ("zebra", RIGHT)]
    found = recognise([rex(), listed("quokka")], painted, detected)
    assert found == [("Rex", LEFT, "examples"), ("quokka", RIGHT, "objects")]


def test_a_face_names_the_whole_dog_and_one_dog_has_the_surer_name():
    dogs = Examples(["Rex", "Tom"], EYE[[THINGS.index("dog")] * 2], 0 * EYE[0])
    dogs.nouns, face, paw = tf.constant(["dog"] * 2), (0.1, 0.1, 0.2, 0.2), (0.1, 0.8, 0.2, 0.9)
    signals = {"similarity": tf.constant([15.0, 14.0])}
    dogs.views = lambda *_: Views(tf.range(2), tf.constant([face, paw]), EYE[:2], signals)
    found = recognise([dogs], [("dog", LEFT), ("dog", RIGHT)], [("dog", LEFT), ("dog", RIGHT)])
    assert found == [("Rex", LEFT, "examples"), ("dog", RIGHT, "detector")]


def test_what_an_example_has_named_is_not_named_again():
    tiger = Examples(["Raja"], EYE[[THINGS.index("tiger")]], np.zeros(len(EYE), np.float32))
    found = recognise([tiger, built_in()], [("tiger", BIG)], [("zebra", BIG)])
    assert found == [("Raja", BIG, "examples")]


def test_given_labels_yield_to_the_callers_names_and_not_to_the_built_in_ones():
    scene = [("tiger", BIG)], [("animal", BIG)]
    assert recognise([built_in()], *scene, given=True) == [("animal", BIG, "detections")]
    assert recognise([listed("tiger")], *scene, given=True) == [("tiger", BIG, "objects")]


def test_a_list_overrules_the_detector_for_its_own_classes():
    found = recognise([listed("dog")], [("dog", LEFT)], [("zebra", LEFT)])
    assert found == [("dog", LEFT, "objects")]


def test_a_sure_label_that_the_photo_contradicts_is_dropped_unless_it_is_the_callers():
    scene = [("dog", LEFT), ("piano", CORNER)], [("dog", LEFT), ("bed", CORNER)]
    assert [row[0] for row in recognise([], *scene)] == ["dog"]
    assert [row[0] for row in recognise([], *scene, given=True)] == ["bed", "dog"]


def test_a_setting_that_fills_the_view_does_not_contradict_a_label():
    assert [row[0] for row in recognise([], [("dog", CORNER)], [("dog", BIG)])] == ["dog"]


def test_a_make_must_fit_better_than_the_common_noun_does():
    def found(label):
        names = ListedNames([label], vectors(["piano"]), USUAL)
        return [row[0] for row in recognise([names], [("piano", BIG)], [])]

    assert found("upright piano") == ["upright piano"] and found("Acme Concert Master") == []


def test_a_thing_below_the_least_score_replaces_nothing():
    scene = [listed("tiger")], [("tiger", BIG)], [("zebra", BIG)]
    assert [row[0] for row in recognise(*scene, score=0.6)] == ["tiger"]
    assert recognise(*scene, score=0.6, min_score=1.0) == [("zebra", BIG, "detector")]


def test_a_required_label_keeps_its_last_detection():
    one = [rex()], [("dog", BIG)], [("dog", BIG)]
    assert recognise(*one, required=["dog"]) == [("dog", BIG, "detector")]
    both = [("Rex", WHOLE_PHOTO, "examples"), ("dog", BIG, "detector")]
    assert recognise(*one, required=["dog", "rex"]) == both
    beside = [built_in()], [("tiger", BIG)], [("zebra", BIG), ("bed", CORNER)]
    assert [row[0] for row in recognise(*beside, required=["bed"])] == ["bed", "tiger"]


def test_a_row_carries_its_names_vector_a_common_noun_and_whether_it_binds():
    painted, detected = [("dog", LEFT), ("quokka", RIGHT)], [("dog", LEFT), ("zebra", RIGHT)]
    rows = seen([rex(), listed("quokka")], painted, detected)
    found = dict(zip(rows.labels, zip(rows.nouns, rows.binding, strict=True), strict=True))
    assert found == {"Rex": ("dog", True), "quokka": ("quokka", True)}
    (vector,) = rows.name_vectors[rows.labels == "quokka"]
    assert THINGS[vector[:-1].argmax()] == "quokka"
    assert not seen([built_in()], [("tiger", BIG)], [("person", BIG)]).binding.any()


def test_a_place_that_is_more_like_a_look_alike_or_another_taught_thing_is_not_rex():
    vectors = tf.constant([EYE[0] + 0.5 * EYE[2], EYE[0] + 2 * EYE[2], EYE[0] + 2 * EYE[1]])
    photo = types.SimpleNamespace(overview=(tf.range(3), vectors))
    for known, things in ((2, [0, 0, 1]), (3, [0, 1])):
        views = Examples(["Rex", "Tom"], EYE[:known], 0 * EYE[0]).views(photo, None)
        assert views.things.numpy().tolist() == things


def test_the_shipped_scorers_name_what_is_there_and_nothing_else(monkeypatch):
    for name, fitted in shipped().items():
        monkeypatch.setitem(SCORERS, name, fitted)
    for recogniser in (built_in(), listed("tiger", "quokka")):
        for painted, labels in (("tiger", ["tiger"]), ("dog", ["dog"])):
            found = recognise([recogniser], [(painted, BIG)], [("dog", BIG)])
            assert [row[:2] for row in found] == [(label, BIG) for label in labels]
        assert recognise([recogniser], [], []) == []


@pytest.mark.parametrize("share, labels", [(0.55, ["tiger"]), (1.0, ["quokka", "tiger"])])
def test_a_thing_that_looks_like_two_names_gets_one_and_another_thing_its_own(share, labels):
    names, (tiger, quokka) = listed("tiger", "quokka"), EYE[[1, 5]]
    mixed = [0.6 * tiger + 0.4 * quokka, (1 - share) * tiger + share * quokka]
    signals = {"over other names": tf.constant([12.0, 10.0]), "under nouns": tf.zeros(2)}
    views = Views(tf.range(2), tf.constant([WHOLE_PHOTO, RIGHT]), tf.constant(mixed), signals)
    names.views = lambda *_: views
    assert [row[0] for row in recognise([names], [], [])] == labels
