"""`exclude`, `prefix` and `objects` for one call, with the presets."""

from dnoc_tf import Captioner, Detection
from dnoc_tf.serving import export, tracing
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


def test_objects_for_one_call_load_neither_the_vision_models_nor_the_writer_again(
    downloads, shared, monkeypatch
):
    loaded = []

    def counted(function):
        return lambda *arguments: loaded.append(function.__name__) or function(*arguments)

    for module, name in (export, "vision_of"), (tracing, "traced"), (siglip, "TextTower"):
        monkeypatch.setattr(module, name, counted(getattr(module, name)))
    captioner = Captioner("open", objects=["teapot", "tiger"])
    photo = shared / "subjects/teapot/0.jpg"
    first = captioner.caption(photo)
    other = captioner.caption(photo, objects=["clay teapot", "tiger"])
    assert "a teapot" in first.text and "clay teapot" in other.text
    assert captioner.caption(photo) == first
    towers = loaded.count("TextTower")
    captioner.caption(photo, objects=["enamel kettle"])
    assert sorted(loaded) == ["TextTower"] * towers + ["traced", "vision_of"]
