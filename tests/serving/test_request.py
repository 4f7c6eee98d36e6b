import pytest
import tensorflow as tf

from dnoc_tf import Captioner, Detection, DnocError
from dnoc_tf.common.tensors import label_keys
from dnoc_tf.text.names import label_key

BOX = (0.1, 0.1, 0.9, 0.9)
LABELS = "hot dog", "teddy bear", "sea_otter", "dining table", "tennis racket", "sku_7"


@pytest.fixture(scope="module")
def captioner():
    return Captioner("open", labels={"sku_7": "drill"})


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
def test_a_mention_is_a_whole_name_or_one_of_its_forms(mention, met, captioner):
    given = [Detection(label, BOX, 0.01) for label in LABELS]
    (result,) = captioner.stream(None, [given], mention=mention)
    assert [each.label for each in result.caption.mentions] == [met] * bool(met)
    assert list(result.missing) == [mention] * (not met)


@pytest.mark.parametrize("label", ["grapes", "scissors", "chips"])
def test_a_plural_label_is_not_said_as_one_thing(label, captioner):
    (mention,) = captioner.caption(None, [Detection(label, BOX)], mention=label).mentions
    assert mention.text.endswith(label)


@pytest.mark.parametrize("label", [" hot  dog ", "Hot_Dog", "hot\u00a0dog", "hot__dog"])
def test_a_labels_key_is_the_same_in_python_and_in_the_graph(label):
    assert label_keys(tf.constant([label])).numpy()[0].decode() == label_key(label) == "hot dog"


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
