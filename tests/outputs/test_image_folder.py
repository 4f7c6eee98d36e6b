"""`metadata.csv`, as the `datasets` library loads it."""

import pytest

datasets = pytest.importorskip("datasets", reason="needs the 'dev' extra")


def loaded(library, *source, **options):
    found = datasets.load_dataset(*source, cache_dir=str(library.folder / "cache"), **options)
    return {
        split: {row["image"].filename.rpartition("/")[2]: row["caption"] for row in rows}
        for split, rows in found.items()
    }


def test_odd_names_a_deleted_photo_and_an_empty_caption_load_beside_text_files(library):
    library.add("-1.png", "white")
    flags = "--output=photos/metadata.csv", "--sidecars=txt", "--prefix=@sks"
    library.caption(*flags)
    library.edit("photos/metadata.csv", "@sks a red ball", "")
    library.edit("photos/metadata.csv", "@sks a blue ball", "mine")
    (library.photos / "b.png").rename(away := library.folder / "b.png")
    assert "b.png" in library.caption(*flags).err and "mine" in library.copies()
    expected = {"-1.png": "@sks a white ball", "a.png": " ", "c.png": "@sks a green ball"}
    assert loaded(library, str(library.photos)) == {"train": expected}
    assert loaded(library, "imagefolder", data_dir=str(library.photos)) == {"train": expected}
    away.rename(library.photos / "back.png")
    library.caption(*flags)
    assert library.table("photos/metadata.csv")["back.png"] == "mine"


def test_splits_agree_though_only_one_has_warnings_or_a_confidence(library):
    library.add("data/train/green.png", "green")
    library.add("data/test/inner/red.png", "red")
    for split, given in ("train", ""), ("test", "/inner"), ("test", ""):
        folder = f"photos/data/{split}"
        library.caption(f"--output={folder}/metadata.csv", photos=folder + given)
        if given:
            library.edit(f"{folder}/metadata.csv", "a red ball", "mine")
    assert loaded(library, "imagefolder", data_dir=str(library.photos / "data")) == {
        "train": {"green.png": "a green ball"},
        "test": {"red.png": "mine"},
    }
