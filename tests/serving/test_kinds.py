"""A name's kind, and when a name is said with no article."""

import numpy as np
import pytest

from dnoc_tf import Detection, Detections
from dnoc_tf.formats.detections import WHOLE_PHOTO
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.lexicon import Lexicon, labels_in
from dnoc_tf.serving.request import Request

INFO = ExportInfo.read(presets.PRESETS["fluent"])


def given(*labels, box=WHOLE_PHOTO):
    found = Detections.of([Detection(label, box) for label in labels]).of_caller("detections")
    return found.replace(nouns=np.array(["seen"] * len(labels), object))


@pytest.mark.parametrize("option", ["labels", "objects"])
def test_a_kind_column_gives_the_noun_and_makes_a_capitalised_name_a_proper_one(option, tmp_path):
    (table := tmp_path / "names.csv").write_text(
        "Name,Kind\nBilly,Dog\ncordless drill,tool\nyak,\n"
    )
    request = Request().replace(**{option: table})
    lexicon = Lexicon(request, INFO, request.objects)
    found = lexicon.with_kinds(given("Billy", "cordless drill", "yak"))
    assert list(found.nouns) == ["dog", "tool", "seen"]
    assert list(lexicon.tensors(labels_in(found)).names[:, 2]) == ["none", "a", "a"]


@pytest.mark.parametrize(
    "found, is_subject",
    [
        (given("sks dog"), True),
        (given("KLOCKIS alarm clock"), True),
        (given("Red Fox"), False),
        (given("okapi"), False),
        (given("sks dog", "yak"), False),
        (given("sks dog", box=(0, 0, 0.5, 0.5)), False),
    ],
)
def test_a_sole_coined_name_with_no_box_is_the_photos_subject(found, is_subject):
    names = Lexicon(Request(), INFO, None).with_kinds(found).names
    assert (names is not None and tuple(names[0, ::2]) == (found.labels[0], "none")) == is_subject


@pytest.mark.parametrize(
    "line, box, label",
    [
        ('"EARL GREY"', (0.1, 0.4, 0.4, 0.5), "Earl Grey tea"),
        ('"EARL GREY"', (0.6, 0.4, 0.9, 0.5), "green tea"),
        ('"TEA"', (0.1, 0.4, 0.4, 0.5), "green tea"),
        ('"COFFEE"', (0.1, 0.4, 0.4, 0.5), "green tea"),
    ],
)
def test_the_words_on_a_product_choose_among_listed_names_that_share_a_word(line, box, label):
    request = Request().replace(objects=["Earl Grey tea", "green tea", "coffee"])
    found = Detections.of([Detection("green tea", (0, 0, 0.5, 1)), Detection(line, box)])
    found = found.replace(sources=np.array(["objects", "text"], object))
    assert Lexicon(request, INFO, request.objects).as_printed(found).labels[0] == label
