"""Other libraries' results, in the shapes that those libraries give them."""

from types import SimpleNamespace as Object

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf import Detections, DnocError

SIZE, NAMES = (200, 100), {0: "cat", 1: "corgi"}
PIXELS, FRACTIONS, SCORES = (
    np.array([[40.0, 10, 160, 90]]),
    [(0.2, 0.1, 0.8, 0.9)],
    np.array([0.75]),
)
BOXES = Object(xyxy=PIXELS, cls=np.array([1.0]), conf=SCORES)
PROCESSED = {"boxes": PIXELS, "labels": np.array([1]), "scores": SCORES}
CORNERS = dict(zip(("xmin", "ymin", "xmax", "ymax"), PIXELS[0], strict=True))


def ultralytics(**parts):
    return Object(**{"boxes": None, "obb": None, **parts}, names=NAMES, orig_shape=(100, 200))


def supervision(**data):
    return Object(xyxy=PIXELS, class_id=np.array([1]), confidence=SCORES, data=data)


WAYS = {
    "fractions": lambda: Detections.from_arrays(FRACTIONS, ["corgi"], [0.75]),
    "pixels": lambda: Detections.from_arrays(
        PIXELS, [1], SCORES, size=SIZE, names=["cat", "corgi"]
    ),
    "tensors": lambda: Detections.from_arrays(*map(tf.constant, (FRACTIONS, ["corgi"], SCORES))),
    "processor": lambda: Detections.from_transformers(PROCESSED, NAMES, size=SIZE),
    "zero-shot": lambda: Detections.from_transformers(
        {**PROCESSED, "text_labels": ["corgi"]}, size=SIZE
    ),
    "pipeline": lambda: Detections.from_transformers(
        [{"score": 0.75, "label": "corgi", "box": CORNERS}], size=SIZE
    ),
    "ultralytics": lambda: Detections.from_ultralytics(ultralytics(boxes=BOXES)),
    "oriented": lambda: Detections.from_ultralytics([ultralytics(obb=BOXES)]),
    "supervision": lambda: Detections.from_supervision(
        supervision(class_name=["corgi"]), size=SIZE
    ),
    "its ids": lambda: Detections.from_supervision(supervision(), size=SIZE, names=NAMES),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_gives_the_same_detection(way):
    (found,) = WAYS[way]()
    assert (found.label, found.score) == ("corgi", 0.75)
    np.testing.assert_allclose(found.box, FRACTIONS[0], atol=1e-6)


def test_nothing_found_is_no_detections():
    assert len(Detections.from_arrays([], [])) == len(Detections.from_transformers([])) == 0


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: Detections.from_arrays(PIXELS, ["a"]), "Give the photo's size"),
        (
            lambda: Detections.from_arrays(PIXELS, ["a"], size=SIZE[::-1]),
            r"must be \(width, height",
        ),
        (lambda: Detections.from_arrays(FRACTIONS, [1]), "Give the classes' names"),
        (lambda: Detections.from_arrays(FRACTIONS, [5], names=NAMES), "names given lack it"),
        (lambda: Detections.from_arrays(FRACTIONS, SCORES, [1], names=NAMES), "no class number"),
        (lambda: Detections.from_arrays(FRACTIONS, [np.inf], names=NAMES), "no class number"),
        (lambda: Detections.from_arrays(FRACTIONS, [b"caf\xe9"]), "not valid text"),
        (lambda: Detections.from_arrays(FRACTIONS, ["a", "b"]), "shapes"),
        (lambda: Detections.from_arrays("box", ["a"]), "must be numbers"),
        (lambda: Detections.from_transformers([PROCESSED] * 2), "for one image"),
        (lambda: Detections.from_ultralytics(None), "Ultralytics' Results"),
        (lambda: Detections.from_supervision({}), "supervision.Detections"),
    ],
)
def test_what_cannot_be_used_is_named(make, cause):
    with pytest.raises(DnocError, match=cause):
        make()


def test_an_empty_label_of_grounding_dino_costs_only_its_own_box(capsys):
    result = {"boxes": FRACTIONS * 2, "text_labels": ["", "corgi"], "scores": [0.5, 0.75]}
    assert [(d.label, d.score) for d in Detections.from_transformers(result)] == [("corgi", 0.75)]
    assert "1 detection(s) have no label" in capsys.readouterr().err
