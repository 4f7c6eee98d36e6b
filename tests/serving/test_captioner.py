import itertools
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from dnoc_tf import Captioner, Detection, DnocError

LEFT = (0.05, 0.1, 0.3, 0.9)


@pytest.fixture(scope="module")
def captioner(plus_export):
    return Captioner(plus_export)


def test_a_photo_may_be_a_path_bytes_an_image_or_pixels(captioner, demo):
    path = demo / "scenes/val/0-00001.png"
    kinds = [path, str(path), path.read_bytes(), Image.open(path), np.asarray(Image.open(path))]
    assert set(captioner.caption_batch(kinds)) == {captioner.caption(path)}


def test_a_stream_is_lazy_and_a_bad_photo_costs_one_result(captioner, demo):
    good, taken = demo / "scenes/val/0-00001.png", itertools.count()
    endless = (b"no photo" if number == 1 else good for number in taken)
    first, bad, third = itertools.islice(captioner.stream(endless), 3)
    assert first.caption == third.caption == captioner.caption(good) and first.error is None
    assert bad.caption is None and isinstance(bad.error, DnocError) and next(taken) <= 9
    with pytest.raises(DnocError, match="^Image 2 of the batch: .*missing.jpg"):
        captioner.caption_batch([good, "missing.jpg", good])


def test_a_stream_warns_of_a_missing_mention_and_goes_on(captioner):
    found = [[Detection("cup", LEFT)], [Detection("yak", LEFT)]]
    cup, yak = captioner.stream(detections=iter(found), mention="yak")
    assert list(cup.missing) == ["yak"] and "not detected" in cup.caption.warnings[0]
    assert "yak" in yak.caption.text and not yak.missing and not yak.caption.warnings
    with pytest.raises(DnocError, match="as many lists of detections"):
        list(captioner.stream(iter([None]), iter(found)))


def test_a_mention_says_where_it_stands_and_which_box_it_came_from(captioner):
    caption = captioner.caption(detections=[Detection("Löffel_Set", LEFT, 0.8)])
    (mention,) = caption.mentions
    assert caption.text[mention.start : mention.end] == mention.text == "Löffel Set"
    assert (mention.label, mention.box, mention.score, mention.count) == (
        "Löffel_Set",
        LEFT,
        0.8,
        1,
    )


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({}, "Nothing to caption"),
        ({"photo": "missing.jpg"}, "missing.jpg cannot be read"),
        ({"photo": np.zeros((4, 4, 3))}, "must be uint8"),
        ({"detections": [Detection("cup", (10, 20, 30, 40))]}, "as fractions"),
        ({"detections": [Detection("cup", LEFT, 90)]}, "from 0 to 1"),
        ({"photo": 42}, "must be a path, bytes"),
        ({"detections": 42}, "must be a list"),
        ({"detections": [Detection("cup", "left")]}, "must be numbers"),
        ({"detections": [Detection("cup", LEFT, None)]}, "from 0 to 1"),
        ({"detections": [], "mention": 3}, "must be a label"),
        ({"detections": [Detection("", LEFT)]}, "is not a name"),
        ({"detections": [("cup", LEFT)]}, "must be dnoc_tf.Detection"),
        (
            {"detections": [Detection("cup", LEFT)], "mention": "yak"},
            r"not detected \(found: cup\)",
        ),
    ],
)
def test_unusable_input_is_named(arguments, cause, captioner):
    with pytest.raises(DnocError, match=cause):
        captioner.caption(**arguments)


@pytest.mark.parametrize(
    "options",
    [{"labels": 3}, {"labels": [["a"]]}, {"model": 3}, {"detector": []}, {"min_score": "a"}],
)
def test_an_option_of_the_wrong_type_is_named(options):
    with pytest.raises(DnocError, match="must be"):
        Captioner(**options)


def test_a_photo_that_the_caller_found_empty_gains_no_object(captioner, demo):
    photos = [demo / f"scenes/val/0-0000{number}.png" for number in (1, 2, 3)]
    own, bare = captioner.caption_batch(photos), captioner.caption_batch(photos, [[]] * 3)
    assert all(c.mentions for c in own) and not any(c.mentions for c in bare)
    assert not {m.text for c in own for m in c.mentions} & {w for c in bare for w in c.text.split()}
    assert all(c.text and "only the setting" in c.warnings[0] for c in bare)


def test_a_placeholder_that_the_papers_recipe_cannot_fill_is_a_thing_and_explained(dnoc_export):
    caption = Captioner(dnoc_export).caption(Image.new("RGB", (64, 64), "white"))
    assert caption.text == caption.template.replace("<PL>", "thing") != caption.template
    assert "nothing was detected" in caption.warnings[0]


def test_the_papers_recipe_says_what_only_dnoc_plus_can_do(dnoc_export, demo):
    captioner, photo = Captioner(dnoc_export), demo / "scenes/val/0-00001.png"
    for arguments in ([None, []], [photo, []]):
        with pytest.raises(DnocError, match=r"Use a DNOC\+ model"):
            captioner.caption(*arguments)


def test_what_is_no_usable_export_is_named(dnoc_run, dnoc_export, tmp_path):
    with pytest.raises(DnocError, match="It is a run folder"):
        Captioner(dnoc_run)
    copy = shutil.copytree(dnoc_export, tmp_path / "export")
    (copy / "saved_model.pb").write_bytes(b"cut")
    with pytest.raises(DnocError, match="is damaged"):
        Captioner(copy)
    (copy / "assets.extra/dnoc.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(DnocError, match="format version 99"):
        Captioner(copy)
