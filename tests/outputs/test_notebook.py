import base64
import dataclasses
import io
import json
import pickle
import re
import sys
import types

import numpy as np
from PIL import Image

from dnoc_tf import Caption, Mention
from dnoc_tf.outputs.notebook import shown_with

CAPTION = Caption("a <b>", "a <PL>", (Mention("<b>", 2, 5, "<b>", (0.5, 0.25, 1, 1), 0.9, 1),))
BLUE = Image.new("RGB", (960, 480), "blue")


def shown(caption):
    encoded = re.search(r'base64,([^"]+)', caption._repr_html_())[1]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded)))).astype(int)


def test_a_caption_shows_as_its_photo_with_boxes(tmp_path):
    BLUE.save(path := tmp_path / "a.png")
    pixels = shown(caption := shown_with(CAPTION, path))
    assert pixels.shape == (240, 480, 3) and abs(pixels[200, 100] - [0, 0, 255]).max() < 8
    assert pixels[200, 240, 0] > 120  # The box's left side is red.
    assert "a &lt;b&gt;" in caption._repr_html_() and "<b>" not in caption._repr_html_()
    path.unlink()
    assert abs(shown(caption)[200, 100] - 0xE8).max() < 8


def test_pixels_are_kept_only_in_a_notebook(monkeypatch):
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    assert shown(shown_with(CAPTION, BLUE))[200, 100, 0] > 200
    monkeypatch.setitem(sys.modules, "IPython", types.ModuleType("IPython"))
    assert shown(shown_with(CAPTION, BLUE))[200, 100, 0] < 8


def test_it_stays_a_plain_value():
    caption = shown_with(CAPTION, "a.png")
    assert {caption} == {CAPTION} == {pickle.loads(pickle.dumps(caption))}
    assert pickle.dumps(caption) == pickle.dumps(CAPTION) and repr(caption) == repr(CAPTION)
    assert json.dumps(dataclasses.asdict(caption)) == json.dumps(dataclasses.asdict(CAPTION))
    assert CAPTION._repr_html_() is None
