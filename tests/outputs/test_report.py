import dataclasses
import os

import numpy as np
import pytest
from PIL import Image

from dnoc_tf import Caption, Mention
from dnoc_tf.evaluation.f1 import Outcomes
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import report

MARKUP = '<img src=x onerror="document.title=1"></script>&amp;$cards'


def card(said, wanted, path=None, name="photo.jpg"):
    mention = Mention(said, 2, 2 + len(said), said, (0.25, 0.5, 0.75, 1.0), 0.9, 1)
    return Sample(name, name, (f"a {wanted}",), path), Caption(f"a {said}", "a <PL>", (mention,))


def written(folder, captioned, objects=("zebra", "bus")):
    outcomes = Outcomes.of(
        [c.text for _, c in captioned], [s.captions for s, _ in captioned], objects
    )
    scores = {"images": len(captioned), "f1": {"all_forms": outcomes.f1()}, "CIDEr": 12.3}
    report.write_report(str(path := folder / "report.html"), captioned, outcomes, scores)
    return path


@pytest.fixture
def photo(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    Image.fromarray(noise).resize((640, 480)).save(tmp_path / "photo.jpg")
    return str(tmp_path / "photo.jpg")


def test_filters_choose_by_object_and_outcome(page, tmp_path):
    pairs = [("zebra", "zebra"), ("dog", "zebra"), ("zebra", "bus"), ("bus", "bus"), ("dog", "dog")]
    page.goto(
        written(tmp_path, [card(*pair, name=str(i)) for i, pair in enumerate(pairs)]).as_uri()
    )
    for kind, name, expected in [
        ("", "", "01234"),
        ("hit", "", "03"),
        ("miss", "", "12"),
        ("", "zebra", "012"),
        ("false alarm", "zebra", "2"),
        ("false alarm", "bus", ""),
    ]:
        page.select_option("#outcome", kind)
        page.select_option("#object", name)
        assert "".join(sorted(page.locator("article:visible .name").all_inner_texts())) == expected
    assert page.locator("tbody tr").first.inner_text().split() == ["zebra", "50.0", "1", "1", "1"]


def test_a_novel_word_is_tied_to_its_box_in_a_page_that_needs_no_other_file(page, photo, tmp_path):
    path = written(tmp_path, [card("zebra", "zebra", photo)])
    os.remove(photo)
    page.goto(path.as_uri())
    assert page.locator("img").evaluate("image => image.naturalWidth") == 360
    page.hover(".mention.novel")
    box, image = (page.locator(selector).bounding_box() for selector in (".box.active", "img"))
    shares = (box["x"] - image["x"]) / image["width"], box["height"] / image["height"]
    assert shares == pytest.approx((0.25, 0.5), abs=0.01)


def test_at_phone_width_nothing_is_cut_off(page, photo, tmp_path):
    sample, caption = card("microwave", "microwave", photo)
    corner = dataclasses.replace(caption.mentions[0], box=(0.9, 0.9, 1.0, 1.0))
    captioned = [(sample, dataclasses.replace(caption, mentions=(corner,)))]
    phone = page.context.browser.new_page(viewport={"width": 320, "height": 640})
    phone.goto(written(tmp_path, captioned, ["microwave"]).as_uri())
    assert phone.evaluate("document.documentElement.scrollWidth") == 320
    label, image = (phone.locator(selector).bounding_box() for selector in (".box span", "img"))
    assert label["x"] + label["width"] <= image["x"] + image["width"] + 1


def test_captions_labels_and_file_names_stay_text(page, tmp_path):
    captioned = [card(MARKUP, MARKUP, name=MARKUP)]
    page.goto(written(tmp_path, captioned, [MARKUP]).as_uri())
    assert page.locator("img").count() == 0
    for part in (".mention", ".box", ".name", "#object option:last-child"):
        assert page.locator(part).text_content() == MARKUP


def test_twenty_thousand_images_give_a_bounded_page_that_keeps_rare_cases(photo, tmp_path):
    captioned = [card("zebra", "zebra", photo)] * 20_000 + [card("bus", "dog", photo, "rare.jpg")]
    text = written(tmp_path, captioned).read_text()
    assert text.count("<article>") == report.MAX_CARDS and "rare.jpg" in text
    assert len(text) < 25e6
