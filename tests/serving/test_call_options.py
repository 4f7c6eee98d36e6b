"""Options for one call, with the presets."""

import pytest

from dnoc_tf import Captioner, Detection, DnocError
from dnoc_tf.serving import stored, tracing
from dnoc_tf.text import tokens
from dnoc_tf.vision import siglip


def test_without_man_and_woman_the_search_finds_a_person():
    boxes = [
        Detection("person", (0.3, 0.1, 0.6, 0.8)),
        Detection("surfboard", (0.2, 0.7, 0.8, 0.9)),
    ]
    assert "man" in tokens.words(Captioner("small").caption(detections=boxes).text)
    caption = Captioner("small", exclude="man,woman", prefix="sks,").caption(detections=boxes)
    assert caption.text.startswith("sks, a person ")
    assert {caption.text[m.start : m.end] for m in caption.mentions} >= {"surfboard"}
    assert "<figcaption" in caption._repr_html_()


def test_a_calls_options_are_the_constructors_and_last_for_that_call(monkeypatch):
    boxes = [Detection("person", (0.3, 0.1, 0.6, 0.8)), Detection("kite", (0.2, 0.0, 0.4, 0.2))]
    options = {"exclude": ["man", "woman"], "prefix": "sks,", "sentence": True}
    expected = Captioner("small", **options).caption(None, boxes)
    plain = (captioner := Captioner("small")).caption(None, boxes)
    monkeypatch.delattr(tracing, "traced")
    assert captioner.caption(None, boxes, **options) == expected != plain
    assert captioner.caption_batch(None, [boxes], **options) == [expected]
    assert [r.caption for r in captioner.stream(None, [boxes], **options)] == [expected]
    assert captioner.caption(None, boxes) == plain


def test_a_subject_is_said_as_typed_with_no_article():
    boxes = [Detection("frisbee", (0.2, 0.0, 0.4, 0.2))]
    caption = Captioner("small").caption(None, boxes, subject="ohwx")
    before = caption.text.split()[: caption.text.split().index("ohwx")]
    assert before[-1:] not in (["a"], ["an"], ["the"])
    assert "ohwx" in {mention.text for mention in caption.mentions}


def test_a_calls_options_are_checked():
    captioner, boxes = Captioner("small"), [Detection("yak", (0, 0, 1, 1))]
    with pytest.raises(TypeError, match="no option 'colour'"):
        captioner.caption(None, boxes, colour=True)
    with pytest.raises(DnocError, match="--detail needs --model=fluent"):
        captioner.caption(None, boxes, detail=True)


def test_objects_for_one_call_load_neither_the_vision_models_nor_the_writer_again(
    downloads, shared, monkeypatch
):
    loaded = []

    def counted(function):
        return lambda *given, **named: loaded.append(function.__name__) or function(*given, **named)

    for module, name in (stored, "vision_of"), (tracing, "traced"), (siglip, "TextTower"):
        monkeypatch.setattr(module, name, counted(getattr(module, name)))
    captioner = Captioner("open", objects=["teapot", "tiger"])
    photo = shared / "subjects/teapot/0.jpg"
    first = captioner.caption(photo)
    other = captioner.caption(photo, objects=["clay teapot", "tiger"])
    assert "teapot" in first.text and "clay" not in first.text and "clay teapot" in other.text
    assert captioner.caption(photo) == first
    towers = loaded.count("TextTower")
    captioner.caption(photo, objects=["enamel kettle"])
    assert sorted(loaded) == ["TextTower"] * towers + ["traced", "vision_of"]
