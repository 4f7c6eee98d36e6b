import numpy as np
import pytest

from dnoc_tf import Captioner, Detection, Detections, DnocError
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.requests import Requests, Settings
from dnoc_tf.vision.recognisers.things import Things

BOX = (0.1, 0.1, 0.9, 0.9)
LABELS = "hot dog", "teddy bear", "sea_otter", "dining table", "tennis racket", "sku_7"


@pytest.mark.parametrize(
    "mention, met",
    [
        ("dog", None),
        ("bear", None),
        ("otter", None),
        ("Hot Dogs", "hot dog"),
        ("hotdog", "hot dog"),
        ("sea otters", "sea_otter"),
        ("table", "dining table"),
        ("racket", "tennis racket"),
        ("drill", "sku_7"),
    ],
)
def test_a_mention_is_a_whole_name_or_one_of_its_forms(mention, met):
    settings = Settings(read_labels({"sku_7": "drill"}), 0.2)
    requests = Requests(ExportInfo.read(presets.PRESETS["open"]), settings, {}, [mention])
    given = Detections.from_arrays([BOX] * len(LABELS), LABELS).of_caller("detections")
    found, missing = requests.marked(requests.chosen(given), np.ones(len(LABELS), bool), Things())
    assert list(found.labels[found.mention]) == [met] * bool(met)
    assert list(missing) == [mention] * (not met)


@pytest.mark.parametrize("model", ["open", "small"])
def test_excluded_words_are_replaced_and_excluded_objects_left_out(model):
    found = [Detection("person", BOX), Detection("surfboard", BOX), Detection("yak", BOX, 0.9)]
    assert "man" in Captioner(model).caption(detections=found[:2]).text.split()
    words = Captioner(model, exclude="man,woman,yaks").caption(detections=found).text.split()
    assert "surfboard" in words and not {"man", "men", "woman", "yak"} & set(words)


def test_a_prefix_moves_the_mentions():
    caption = Captioner("small", prefix="ohwx,", sentence=True).caption(
        None, [Detection("yak", BOX)]
    )
    (yak,) = caption.mentions
    assert caption.text.startswith("ohwx, A ") and caption.text[yak.start : yak.end] == "yak"


def test_the_papers_recipe_cannot_exclude(dnoc_export):
    with pytest.raises(DnocError, match="cannot be told to --exclude"):
        Captioner(dnoc_export, exclude="red")
