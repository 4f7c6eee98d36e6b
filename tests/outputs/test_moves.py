"""A photo is known by where it is and what it holds, in a table and in its sidecars."""

import pathlib
import shutil

import pytest

from tests.outputs.library import Library

CSV, TXT = "--output=alt.csv", "--sidecars=txt"
RELEASED = sorted(pathlib.Path(__file__).parents[1].glob("released/outputs-*.zip"))


def test_a_namesake_in_another_folder_has_its_own_row(tmp_path):
    library = Library(
        tmp_path, **{"2023/IMG_1": "red", "2023/IMG_2": "blue", "2024/IMG_1": "white"}
    )
    library.caption(CSV, photos="photos/2023")
    library.edit("alt.csv", "a red ball", "mine")
    library.caption(CSV, TXT, photos="photos/2024")
    expected = {"IMG_1.png": "mine", "IMG_2.png": "a blue ball", "2024/IMG_1.png": "a white ball"}
    assert library.table() == expected
    assert (library.photos / "2024/IMG_1.txt").read_text() == "a white ball\n"
    library.caption(CSV, photos="photos/2023 photos/2024")
    assert library.table() == expected and library.seen() is None


@pytest.mark.parametrize("way", ["photos/blog", "link", "photos/blog/a.png photos/blog", "."])
def test_a_photo_has_one_row_however_it_is_reached(way, library):
    library.add("blog/a.png", "white")
    library.caption(CSV)
    (library.folder / "link").symlink_to("photos/blog")
    before = library.rows()
    library.caption(CSV, photos=way)
    assert library.rows() == before and library.seen() is None


def test_a_new_photo_in_a_subfolder_is_named_like_its_neighbours(library):
    library.caption(CSV)
    library.add("blog/a.png", "white")
    library.caption(CSV, photos="photos/blog")
    assert list(library.table()) == ["a.png", "b.png", "c.png", "blog/a.png"]


def test_corrections_follow_a_rename_and_a_move_of_the_whole_folder(library):
    library.caption(CSV, TXT)
    library.edit("alt.csv", "a red ball", "in the table")
    (library.photos / "b.txt").write_text("in the sidecar")
    (library.photos / "old").mkdir()
    (library.photos / "a.png").rename(library.photos / "z.png")
    (library.photos / "b.png").rename(library.photos / "old/y.png")
    library.photos = library.photos.rename(library.folder / "moved")
    library.caption(CSV, TXT, photos="moved")
    assert library.seen() is None
    assert library.table() == {
        "z.png": "in the table",
        "old/y.png": "a blue ball",
        "c.png": "a green ball",
    }
    assert {path.name: path.read_text().strip() for path in library.photos.rglob("*.txt")} == {
        "z.txt": "in the table",
        "y.txt": "in the sidecar",
        "c.txt": "a green ball",
    }


@pytest.mark.parametrize(
    "flag, name",
    [(CSV, "alt.csv"), (TXT, "photos/a.txt"), ("--sidecars=xmp", "photos/a.png.xmp")],
)
def test_another_picture_takes_no_text_over_and_the_first_gets_it_back(flag, name, library):
    library.caption(flag)
    library.edit(name, "a red ball", "mine")
    (library.photos / "a.png").rename(away := library.folder / "away.png")
    library.add("a.png", "white")
    said = library.caption(flag).err
    text = (library.folder / name).read_text()
    assert ".dnoc-replaced" in said and "mine" in library.copies()
    assert "a white ball" in text and "mine" not in text
    away.rename(library.photos / "back.png")
    assert "photos/back.png\tmine" in library.caption(flag).out


@pytest.mark.parametrize("flag, name", [(CSV, "alt.csv"), (TXT, "photos/a.txt")])
def test_text_that_was_typed_for_the_new_picture_stays_with_a_warning(flag, name, library):
    library.caption(flag)
    library.add("a.png", "white")
    library.caption(photos="photos/b.png")  # Time passes.
    library.edit(name, "a red ball", "mine")
    result = library.caption(flag)
    assert "a.png has changed" in result.err and "photos/a.png\tmine" in result.out


def test_a_sidecar_that_is_renamed_with_a_replaced_photo_is_not_taken_for_its_own(library):
    library.caption(TXT)
    library.add("a.png", "white")
    for suffix in ("png", "txt"):
        (library.photos / f"a.{suffix}").rename(library.photos / f"z.{suffix}")
    assert "z.png\ta white ball" in library.caption(TXT).out


@pytest.mark.parametrize("archive", RELEASED, ids=lambda path: path.stem)
def test_what_a_release_wrote_keeps_its_corrections(archive, tmp_path):
    """In each archive, a.png is corrected in the table and b.png in its sidecar."""
    shutil.unpack_archive(archive, tmp_path)
    library, flags = Library(tmp_path), (CSV, "--sidecars=txt,xmp", "--prefix=P")
    library.add("../2024/a.png", "white")
    library.caption(*flags, photos="photos/blog")
    library.caption(CSV, photos="2024")
    (library.photos / "a.png").rename(library.photos / "z.png")
    assert "no record" not in library.caption(*flags).err
    assert library.table() == {
        "z.png": "in the table",
        "b.png": "P a blue ball",
        "blog/a.png": "P a green ball",
        "2024/a.png": "a white ball",
    }
    texts = [(library.photos / f"{name}.txt").read_text().strip() for name in ("z", "b", "blog/a")]
    assert texts == ["in the table", "in the sidecar", "P a green ball"]
