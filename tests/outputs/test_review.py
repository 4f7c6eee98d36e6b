"""`caption --report`, in a real browser."""

from tests.formats.saving import table
from tests.outputs.library import DOUBT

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
    page.focus("#save")
    for key in "Tab", "Control+a", *'=Zoe; "hi"', "Enter", "x", "Escape", "Enter", "End", "!":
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


def test_an_unsaved_edit_outlives_a_new_page_but_not_a_correction_in_the_file(page, library):
    opened(page, library, *FLAGS)
    for place in (0, 1):
        page.locator("textarea").nth(place).fill("unsaved")
    library.edit("alt.csv", "a blue ball", "from the sheet")
    opened(page, library, *FLAGS, "--prefix=P")
    assert values(page) == ["unsaved", "P a red ball", "from the sheet"]


def test_markup_stays_text(page, library):
    library.add(name := '<b>"&lt;.png', "green")
    opened(page, library, *FLAGS, env={"THING": MARKUP})
    assert (page.title(), page.locator("img").count()) == ("Captions", 4)
    assert (names(page)[0], values(page)[0]) == (name, f"a green {MARKUP}")
    assert page.locator(".box").first.text_content() == MARKUP


def test_two_thousand_photos_can_all_be_edited_at_phone_width(page, library):
    for number in range(1997):
        (library.photos / f"p{number}.png").hardlink_to(library.photos / "a.png")
    phone = page.context.browser.new_page(viewport={"width": 320, "height": 640})
    opened(phone, library, *FLAGS)
    assert phone.locator("#count").inner_text() == "2000 of 2000 images"
    phone.locator("textarea").last.fill("the last")
    assert phone.evaluate("document.documentElement.scrollWidth") == 320
    phone.fill("#text", "the last")
    assert names(phone) == ["p999.png"]
    save(phone, library)
    assert library.captions()[-2:] == ["a red ball", "the last"]
