"""A finished output is kept, with all that a user has done to it."""

import json
import os
import re
import shutil
import signal

import pytest
from PIL import Image

from dnoc_tf.outputs.output_file import CHANGED
from tests.formats.saving import ENCODINGS, table
from tests.outputs.library import DOUBT, Library

CSV = "--output=alt.csv"


@pytest.mark.parametrize("name", ["alt.csv", "alt.jsonl", "alt.json"])
def test_only_new_and_changed_photos_are_captioned_and_corrections_stay(name, library):
    library.caption(flag := f"--output={name}")
    library.edit(name, "a red ball", "Zoë's ball")
    library.caption(flag)
    before = (library.folder / name).stat()
    again = library.caption(flag)
    assert library.seen() is None and (library.folder / name).stat().st_ino == before.st_ino
    assert again.err == "Captioned 0 and kept 3 of 3 image(s); your own text stays for 1.\n"

    library.add("b.png", "white")
    library.add("d.png", "blue")
    os.utime(library.photos / "c.png", (0, 0))
    printed = [line.split("\t")[1] for line in library.caption(flag).out.splitlines()]
    assert library.seen() == ["b", "d"]
    assert printed == ["Zoë's ball", "a white ball", "a green ball", "a blue ball"]
    text = (library.folder / name).read_text("utf-8")
    assert all(text.count(f'"{caption}"') == 1 for caption in printed)


def test_a_name_with_other_spaces_or_accents_is_the_same_row(library):
    library.add("Zoe\u0308 9.00\u202fAM.png", "red")
    library.caption(CSV)
    library.edit("alt.csv", "Zoe\u0308 9.00\u202fAM", "Zoë 9.00 AM")
    assert library.caption(CSV).err == "Captioned 0 and kept 4 of 4 image(s).\n"


def test_a_copied_folder_needs_no_model(library, tmp_path_factory):
    library.caption(CSV)
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "copy"
    copy = Library(shutil.copytree(library.folder, elsewhere, copy_function=shutil.copy))
    assert "own text" not in copy.caption(CSV).err and copy.seen() is None


@pytest.mark.parametrize(
    "encoding, delimiter, title",
    [("Windows-1252", ";", ""), ("UTF-16", "\t", ""), ("CR", ",", "Alt text, May\n")],
)
def test_a_sheet_that_a_spreadsheet_saved_keeps_its_columns_and_order(
    encoding, delimiter, title, library
):
    library.caption(CSV)
    sheet = [
        ["Note", "Caption", "File name", "objects", "warnings", "Note", ""],
        ["=1+1", "a green ball ", "c.png", "ball", DOUBT, "-5", "x"],
        ["", 'Zoë; her "ball"\nat noon', "b.png", "ball", "", "", ""],
        ["old", "a photo that is gone", "z.png", "", "", "", ""],
        ["to do", "a red ball", "a.png", "ball", "", "", ""],
    ]
    saved = title + table([*sheet, [""] * 7], delimiter)
    (library.folder / "alt.csv").write_bytes(ENCODINGS[encoding](saved))
    library.add("d.png", "white")
    assert "1 row(s) of other images stay" in library.caption(CSV, "--prefix=P").err
    sheet[1][1], sheet[4][1] = "P a green ball", "P a red ball"
    sheet.append(["", "P a white ball", "d.png", "ball", "", "", ""])
    for row, added in zip(sheet, ["confidence", "0.50", "", "", "0.75", "0.62"], strict=True):
        row.append(added)
    assert library.rows(delimiter=delimiter)[bool(title) :] == sheet
    assert library.seen() == ["a", "c", "d"]


def test_with_other_settings_the_old_file_stays_until_the_new_one_is_whole(library):
    library.caption(CSV)
    library.edit("alt.csv", "a blue ball", "")
    old = (library.folder / "alt.csv").read_bytes()
    library.stopped(CSV, "--prefix=P", after=1)
    assert (library.folder / "alt.csv").read_bytes() == old
    library.caption(CSV, "--prefix=P")
    assert library.captions() == ["P a red ball", "", "P a green ball"] and library.seen() == ["c"]


def test_redo_replaces_corrections_and_goes_on_after_a_stop(library):
    library.caption(CSV)
    library.edit("alt.csv", "a red ball", "mine")
    library.stopped(CSV, "--redo", after=1)
    assert library.captions()[0] == "mine"
    (library.photos / "b.png").unlink()
    library.caption(CSV, "--redo")
    assert library.captions() == ["a red ball", "a blue ball", "a green ball"]
    assert library.seen() == ["c"] and '"mine"' in library.copies()


def test_redo_of_one_photo_leaves_the_others_and_says_where_the_old_text_is(library):
    library.add("blog/a.png", "white")
    library.caption(CSV)
    library.edit("alt.csv", "a red ball", "mine")
    library.edit("alt.csv", "a white ball", "mine too")
    said = library.caption(CSV, "--redo", photos="photos/blog/a.png").err
    assert library.captions() == ["mine", "a blue ball", "a white ball", "a green ball"]
    assert (
        "mine too" in (library.folder / re.search(r"\.dnoc-replaced/\S+csv", said)[0]).read_text()
    )


def test_a_correction_saved_during_a_run_stays(library):
    library.caption(CSV)
    running = library.paused(CSV, "--prefix=P", after=2)
    library.edit("alt.csv", "a red ball", "mine")
    assert running.stop(signal.SIGUSR1).status == 0
    assert library.captions() == ["mine", "P a blue ball", "P a green ball"]


def test_a_photo_that_was_saved_again_keeps_its_correction_with_a_warning(library):
    library.caption(CSV)
    library.edit("alt.csv", "a red ball", "mine")
    Image.open(library.photos / "a.png").resize((80, 60)).save(library.photos / "a.png")
    assert "a.png has changed" in library.caption(CSV).err
    assert "has changed" not in library.caption(CSV).err
    assert library.rows()[1] == ["a.png", "mine", "ball", "", CHANGED]
    library.edit("alt.csv", "mine", "checked")
    library.caption(CSV)
    assert library.rows()[1] == ["a.png", "checked", "ball", "", ""]


def test_a_corrected_row_drops_the_models_confidence_and_warnings(library):
    library.caption(CSV)
    library.caption("--output=r.jsonl")
    for name in ("alt.csv", "r.jsonl"):
        library.edit(name, "a green ball", "my ball")
        library.caption(f"--output={name}")
    assert library.rows()[3] == ["c.png", "my ball", "ball", "", ""]
    row = json.loads((library.folder / "r.jsonl").read_text().splitlines()[2])
    assert (row["confidence"], row["warnings"], row["mentions"][0]["start"]) == (None, [], 3)
    library.edit("alt.csv", "my ball", "a green ball")
    library.caption(CSV)
    assert library.rows()[3] == ["c.png", "a green ball", "ball", "0.50", DOUBT]


@pytest.mark.parametrize("typed", ["mine, all mine", "mine,all mine"])
@pytest.mark.parametrize("note", ["page 7", ""])
def test_a_stray_comma_costs_no_column(typed, note, library):
    library.caption(CSV)
    (library.folder / "alt.csv").write_text(
        "file_name,caption,objects,confidence,warnings,note\n"
        f"a.png,{typed},ball,0.75,,{note}\nb.png,mine too,ball,0.25,,page 8\n"
    )
    library.caption(CSV, "--redo", photos="photos/b.png")
    assert [(row[1], row[5]) for row in library.rows()[1:]] == [
        (typed, note),
        ("a blue ball", "page 8"),
    ]


@pytest.mark.parametrize("text", ["mine", "two\nlines", 'a 5"" disk'])
def test_a_last_row_that_was_edited_after_a_kill_survives(text, library):
    library.stopped(CSV, after=2)
    path = library.folder / "alt.csv"
    path.write_bytes(path.read_bytes().replace(b"a blue ball", text.encode()).rstrip())
    library.caption(CSV)
    assert library.captions() == ["a red ball", text.replace('""', '"'), "a green ball"]


def test_a_rewrite_keeps_the_permissions_and_follows_a_link(library):
    library.caption("--output=real.csv")
    (library.folder / "real.csv").chmod(0o600)
    (library.folder / "alt.csv").symlink_to("real.csv")
    library.edit("real.csv", "a red ball", "secret")
    library.caption(CSV, "--redo", "--prefix=P")
    assert (library.folder / "alt.csv").is_symlink()
    assert library.captions("real.csv")[0] == "P a red ball"
    for path in (library.folder / "real.csv", *library.folder.glob(".dnoc-replaced/*")):
        assert path.stat().st_mode & 0o777 == 0o600


def test_unreadable_photos_load_no_model_and_cost_no_row(library):
    library.caption(CSV)
    old = (library.folder / "alt.csv").read_bytes()
    for photo in library.photos.iterdir():
        photo.write_text("no photo")
    library.caption(CSV, status=3)
    assert library.seen() is None and (library.folder / "alt.csv").read_bytes() == old
    library.caption("--output=new.csv", status=3)
    assert not list(library.folder.glob("*new.csv*"))


def test_an_output_of_an_earlier_release_is_kept_whatever_the_flags(library):
    old = '\ufefffile_name,caption,objects\r\n"a.png","an old caption","dog"\r\n"b.png","",""\r\n'
    (library.folder / "alt.csv").write_bytes(old.encode())
    assert "no record of what wrote 1 caption(s)" in library.caption(CSV).err
    assert "no record" not in library.caption(CSV, "--prefix=P").err
    assert library.rows() == [
        ["file_name", "caption", "objects", "confidence", "warnings"],
        ["a.png", "an old caption", "dog", "", ""],
        ["b.png", "P a blue ball", "ball", "0.25", ""],
        ["c.png", "P a green ball", "ball", "0.50", DOUBT],
    ]


def test_warnings_survive_a_stop_and_a_users_keys_survive_new_settings(library):
    library.add("d.png", "red")
    library.stopped("--output=r.jsonl", after=3)
    (path := library.folder / "r.jsonl").unlink()
    library.caption("--output=r.jsonl")
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert [row["warnings"] for row in rows] == [[], [], [DOUBT], []] and library.seen() == ["d"]
    assert [row["confidence"] for row in rows] == [0.75, 0.25, 0.5, 0.75]
    library.edit("r.jsonl", '"caption"', '"page": 7, "caption"')
    library.caption("--output=r.jsonl", "--prefix=P")
    first = json.loads(path.read_text().splitlines()[0])
    assert (first["page"], first["caption"], first["mentions"][0]["start"]) == (
        7,
        "P a red ball",
        8,
    )


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("alt.csv", "file_name,alt\na.png,mine\n", "no columns named file_name and caption"),
        ("alt.csv", 'file_name,caption\na.png,"mine\nb.png,x\n', "line 2: a quote"),
        ("alt.csv", "file_name,caption,note\na.png,mine,all,mine\n", "line 2 has more cells"),
        ("alt.json", '{"images": []}', "has no 'caption'"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_even_with_redo(name, content, cause, library):
    (path := library.folder / name).write_text(content)
    assert cause in library.caption(f"--output={name}", "--redo", status=1).err
    assert path.read_text() == content


@pytest.mark.parametrize(
    "flag, name", [("--report=index.html", "index.html"), ("--pictures=.", "a.png.caption.jpg")]
)
def test_a_page_or_a_picture_replaces_only_its_own_kind(flag, name, library):
    library.caption(flag)
    library.caption(flag)
    library.add(f"../{name}.jpg", "red")
    content = (path := (library.folder / f"{name}.jpg").rename(library.folder / name)).read_bytes()
    assert "that dnoc wrote" in library.caption(flag, status=1).err
    assert path.read_bytes() == content and library.seen() is None


def test_letters_that_a_spreadsheet_lost_are_reported(library):
    library.caption(CSV, "--prefix=Łucja")
    library.edit("alt.csv", "Ł", "?")
    assert "save it as CSV UTF-8" in library.caption(CSV, "--prefix=Łucja").err
