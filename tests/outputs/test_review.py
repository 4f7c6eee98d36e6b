"""`caption --report`, in a real browser."""

import pytest
from PIL import Image

from tests.formats.saving import table
from tests.outputs.library import DOUBT, Library

FLAGS = "--output=alt.csv", "--report=r.html"
MARKUP = '<img src=x onerror="document.title=1"></script></textarea>&amp;'


def opened(page, library, *flags, **options):
    library.caption(*flags, **options)
    page.goto((library.folder / "r.html").as_uri())


def names(page):
    return page.locator("article:not([hidden]) .name").all_text_contents()


def values(page):
    return page.locator("textarea").evaluate_all("all => all.map(each => each.value)")


def save(page, library):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path := library.folder / download.value.suggested_filename)
    return path


def test_the_least_sure_come_first_with_their_warnings_and_text_filters_them(page, library):
    opened(page, library, "--report=r.html")
    assert names(page) == ["c.png", "b.png", "a.png"]
    assert page.locator("article").first.locator(".warning").inner_text() == DOUBT
    shown = page.locator(".confidence").all_inner_texts()
    assert shown == ["Confidence 0.50", "Confidence 0.25", "Confidence 0.75"]
    for text, expected in ("BALL red", ["a.png"]), ("grass", ["c.png"]), ("b.png", ["b.png"]):
        page.fill("#text", text)
        assert names(page) == expected
    assert save(page, library).name == "captions.csv" and len(library.rows("captions.csv")) == 4


def test_an_unedited_page_saves_the_very_file(page, library):
    opened(page, library, *FLAGS)
    written = (library.folder / "alt.csv").read_bytes()
    assert save(page, library).read_bytes() == written


def test_edits_from_the_keyboard_survive_a_reload_and_the_next_run(page, library):
    library.caption(*FLAGS)
    sheet = [[*row, note] for row, note in zip(library.rows(), ["page", 1, 2, 3], strict=True)]
    (library.folder / "alt.csv").write_text(table([*sheet, ["z.png", "gone", "", "", "", 4]], ";"))
    opened(page, library, *FLAGS)
    page.locator("textarea").first.focus()
    for key in "Control+a", *'=Zoe; "hi"', "Enter", "x", "Escape", "Enter", "End", "!":
        page.keyboard.press(key)
    page.reload()
    assert values(page) == ['=Zoe; "hi"', "a blue ball", "a red ball!"]

    save(page, library)
    opened(page, library, *FLAGS, "--prefix=P")
    assert [(row[1], row[5]) for row in library.rows(delimiter=";")[1:]] == [
        ("a red ball!", "1"),
        ("P a blue ball", "2"),
        ('\'=Zoe; "hi"', "3"),
        ("gone", "4"),
    ]
    assert values(page) == ["P a blue ball", '=Zoe; "hi"', "a red ball!"]
    assert page.locator(".edited").count() == 0 and page.locator(".corrected").count() == 2


def editor(page, name):
    return page.locator("article", has=page.get_by_text(name, exact=True)).locator("textarea")


def test_an_edit_is_laid_over_a_newer_table_or_another_photo_only_if_the_user_says(page, library):
    opened(page, library, *FLAGS)
    for name in "abc":
        editor(page, f"{name}.png").fill(f"mine for {name}")
    library.edit("alt.csv", "a blue ball", "from the sheet")
    library.add("a.png", "white")
    (library.photos / "c.png").rename(library.photos / "z.png")
    opened(page, library, *FLAGS)
    assert values(page) == ["mine for c", "a white ball", "from the sheet"]
    assert page.locator(".conflict q").all_inner_texts() == ["mine for a", "mine for b"]
    assert page.inner_text("#edits") == "1 not downloaded, 2 to decide"
    page.locator(".keep-other").first.click()
    page.click("#undo")
    assert page.locator(".conflict").count() == 2
    page.locator(".keep-other").first.click()
    page.click(".use-mine")
    page.reload()
    assert values(page) == ["mine for c", "a white ball", "mine for b"]
    assert not page.locator(".conflict").count()


@pytest.mark.parametrize("second", ["second", "a red ball"])
def test_an_edit_after_a_download_outlives_the_next_run(second, page, library):
    opened(page, library, *FLAGS)
    editor(page, "a.png").fill("first")
    assert page.inner_text("#edits") == "1 not downloaded"
    save(page, library)
    assert page.inner_text("#edits") == "All 1 downloaded"
    editor(page, "a.png").fill(second)
    opened(page, library, *FLAGS)
    assert editor(page, "a.png").input_value() == second and not page.locator(".conflict").count()
    save(page, library)
    opened(page, library, *FLAGS)
    library.edit("alt.csv", second, "from the sheet")
    opened(page, library, *FLAGS)
    assert "from the sheet" in values(page) and page.inner_text("#edits") == ""


def test_escape_takes_back_only_this_visit_and_can_be_undone(page, library):
    opened(page, library, *FLAGS)
    editor(page, "a.png").fill("earlier")
    editor(page, "b.png").focus()
    editor(page, "a.png").press("Escape")
    editor(page, "a.png").fill("later")
    editor(page, "a.png").press("Escape")
    for expected in ("earlier", "later", "earlier"):
        assert editor(page, "a.png").input_value() == expected
        page.click("#undo")
    assert editor(page, "a.png").input_value() == "a red ball"


def test_a_download_has_the_edits_of_both_tabs(page, library):
    opened(page, library, *FLAGS)
    other = page.context.new_page()
    other.goto(page.url)
    editor(other, "b.png").fill("second tab")
    editor(page, "a.png").fill("first tab")
    page.wait_for_function("document.querySelectorAll('.edited').length === 2")
    other.close()
    save(page, library)
    assert library.captions() == ["first tab", "second tab", "a green ball"]


def test_a_moved_folder_has_its_edits_and_those_of_a_deleted_row_are_shown(page, library):
    opened(page, library, *FLAGS)
    editor(page, "a.png").fill("mine")
    editor(page, "b.png").fill("of a deleted photo")
    moved = Library(library.folder.rename(f"{library.folder}-moved"))
    (moved.photos / "b.png").unlink()
    moved.edit("alt.csv", '"b.png","a blue ball","ball","0.25",""\r\n', "")
    opened(page, moved, *FLAGS)
    assert "mine" in values(page) and page.inner_text("#strays q") == "of a deleted photo"


def test_accepted_captions_stay_and_tomorrow_goes_on_from_there(page, library):
    opened(page, library, *FLAGS)
    page.click("#next")
    page.keyboard.press("Control+Enter")
    page.keyboard.press("End")
    page.keyboard.type("!")
    assert page.inner_text("#progress") == "2 of 3 read."
    save(page, library)
    page.evaluate("localStorage.clear()")
    opened(page, library, *FLAGS, "--prefix=P")
    assert [(row[1], row[3], row[5]) for row in library.rows()[1:]] == [
        ("P a red ball", "0.75", ""),
        ("a blue ball!", "", ""),
        ("a green ball", "0.50", "yes"),
    ]
    page.click("#next")
    assert page.inner_text("#progress") == "2 of 3 read."
    assert page.evaluate("document.activeElement.value") == "P a red ball"


def test_whole_words_are_replaced_in_all_captions_and_that_is_undone_at_once(page, library):
    opened(page, library, *FLAGS)
    editor(page, "a.png").fill("Ball, ballet, éball, ball's")
    before = values(page)
    page.fill("#find", "ball")
    page.fill("#with", "orb $&")
    page.click("#replace")
    assert values(page) == ["a green orb $&", "a blue orb $&", "Orb $&, ballet, éball, orb $&'s"]
    page.click("#undo")
    assert values(page) == before


def test_a_photo_is_enlarged_from_its_own_file_and_its_boxes_can_be_hidden(page, library):
    Image.new("RGB", (3000, 2000), "green").save(library.photos / "c.png")
    opened(page, library, *FLAGS)
    page.locator(".frame").first.click()
    page.wait_for_function("document.querySelector('img').naturalWidth === 3000")
    assert page.locator("img").first.bounding_box()["width"] > 700
    page.uncheck("#boxes")
    assert not page.locator(".box").first.is_visible()


def test_markup_stays_text(page, library):
    library.add(name := '<b>"&lt;.png', "green")
    opened(page, library, *FLAGS, env={"THING": MARKUP})
    assert (page.title(), page.locator("img").count()) == ("Captions", 4)
    assert (names(page)[0], values(page)[0]) == (name, f"a green {MARKUP}")
    assert page.locator(".box").first.text_content() == MARKUP


def test_two_thousand_photos_can_all_be_edited_at_phone_width(page, library):
    for number in range(1997):
        (library.photos / f"p{number}.png").hardlink_to(library.photos / "a.png")
    (library.photos / "b.png").rename(library.photos / f"{'b' * 200}.png")
    phone = page.context.browser.new_page(viewport={"width": 320, "height": 640})
    opened(phone, library, *FLAGS)
    assert phone.locator("#count").inner_text() == "2000 of 2000 images"
    phone.locator("textarea").last.fill("the last")
    assert phone.evaluate("document.documentElement.scrollWidth") == 320
    assert phone.locator("nav").bounding_box()["height"] < 80 and phone.is_enabled("#undo")
    phone.fill("#text", "ball")
    assert 0 < phone.locator("article").first.bounding_box()["y"] < 200
    phone.fill("#text", "the last")
    assert names(phone) == ["p999.png"]
    save(phone, library)
    assert library.captions()[-2:] == ["a red ball", "the last"]
