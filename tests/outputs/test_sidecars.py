"""Sidecars, with ExifTool as the other program that reads and writes XMP."""

import json
import shutil
import subprocess

import pytest

TXT, XMP = "--sidecars=txt", "--sidecars=xmp"


@pytest.fixture
def exiftool(library):
    if not shutil.which("exiftool"):
        pytest.skip("needs ExifTool")

    def run(name, *changes):
        path = library.photos / name
        if changes:
            subprocess.run(["exiftool", "-q", "-overwrite_original", *changes, path], check=True)
        command = ["exiftool", "-json", "-xmp:all", "-validate", "-warning", path]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]

    return run


def texts(library):
    return [path.read_text("utf-8") for path in sorted(library.photos.glob("*.txt"))]


def test_text_files_are_written_once_and_the_photos_never(library):
    photos = {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in library.photos.iterdir()}
    flags = "--sidecars=txt,xmp", "--prefix=sks,"
    assert "wrote 6 sidecar(s)" in library.caption(*flags).err
    assert texts(library) == [f"sks, a {colour} ball\n" for colour in ("red", "blue", "green")]
    assert "wrote 0 sidecar(s)" in library.caption(*flags).err and library.seen() is None
    assert photos == {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in photos}


def test_a_users_text_is_replaced_only_with_redo(library):
    (library.photos / "a.txt").write_text("there before")
    library.caption(TXT)
    (library.photos / "b.txt").write_text("corrected")
    (library.photos / "c.txt").write_bytes("a green ball\r\n".encode("utf-8-sig"))
    assert "a.png\tthere before" in library.caption(TXT, "--prefix=P").out
    assert texts(library) == ["there before", "corrected", "P a green ball\n"]
    assert library.seen() == ["c"]
    library.caption(TXT, "--redo")
    assert texts(library) == ["a red ball\n", "a blue ball\n", "a green ball\n"]


def test_a_stopped_run_goes_on(library):
    library.stopped(TXT, after=2)
    library.caption(TXT)
    assert library.seen() == ["c"] and len(texts(library)) == 3
    assert [path.name for path in library.photos.glob(".*")] == [".sidecars.dnoc"]


def test_corrections_in_the_table_reach_the_sidecars_and_stay_there(library, exiftool):
    flags = "--sidecars=txt,xmp", "--output=alt.csv"
    library.caption(*flags)
    for old, new in ("a red ball", "my ball"), ("my ball", "a tomato"):
        library.edit("alt.csv", old, new)
        library.caption(*flags)
        assert texts(library)[0] == f"{new}\n" and library.seen() is None
        assert ("Subject" in exiftool("a.png.xmp")) == ("ball" in new)
    library.caption("--sidecars=txt,xmp", "--prefix=P")
    assert texts(library)[:2] == ["a tomato\n", "P a blue ball\n"]
    assert exiftool("a.png.xmp")["Description"] == "a tomato"


def test_photos_that_would_share_a_text_file_get_a_message(library):
    library.add("a.jpg", "blue")
    result = library.caption("--sidecars=txt,xmp", photos="photos/a.png", status=3)
    assert "a.jpg and a.png would share photos/a.txt" in result.err
    assert not texts(library) and (library.photos / "a.png.xmp").exists()


@pytest.mark.parametrize("name", ["Rex", '<b>Zoë & "Tom"]]>&amp;'])
def test_exiftool_reads_the_description_the_alt_text_and_the_keywords(name, library, exiftool):
    library.caption(XMP, env={"THING": name})
    found = exiftool("a.png.xmp")
    assert found["Description"] == found["AltTextAccessibility"] == f"a red {name}"
    assert found["Subject"] == found["TagsList"] == name
    assert found["Validate"] == "OK"


def test_an_existing_xmp_keeps_its_fields_and_its_users_text(library, exiftool):
    own = "-Rating=4", "-Description=Mine", "-Description-de=Meins", "-Subject=holiday"
    before = exiftool("a.png.xmp", *own, "-HierarchicalSubject=Trips|holiday", "-XMP-crs:Tint=3")
    library.caption(XMP)
    added = {"Subject": ["holiday", "ball"], "HierarchicalSubject": ["Trips|holiday", "ball"]}
    assert exiftool("a.png.xmp") == before | added | {"AltTextAccessibility": "a red ball"}
    library.caption(XMP, "--redo", env={"THING": "cube"})
    found = exiftool("a.png.xmp")
    assert (found["Description"], found["Description-de"]) == ("a red cube", "Meins")
    assert (found["Rating"], found["Subject"]) == (4, ["holiday", "cube"])


def test_edits_in_another_program_survive_other_settings(library, exiftool):
    library.caption(XMP)
    exiftool("a.png.xmp", "-Description=Mine", "-Subject=", "-TagsList=")
    exiftool("b.png.xmp", "-Rating=5")
    library.caption(XMP, "--prefix=P")
    first, second = exiftool("a.png.xmp"), exiftool("b.png.xmp")
    assert first["Description"] == "Mine" and "Subject" not in first
    assert (second["Description"], second["Rating"]) == ("P a blue ball", 5)


def test_a_new_xmp_hides_nothing_that_the_photo_or_its_other_sidecar_says(library, exiftool):
    exiftool("a.xmp", "-Rating=2")
    library.add("d.jpg", "red")
    exiftool("d.jpg", "-XMP:Description=In the photo", "-XMP:Subject=holiday")
    library.caption(XMP)
    assert exiftool("a.png.xmp")["Rating"] == 2
    found = exiftool("d.jpg.xmp")
    assert (found["Description"], found["TagsList"]) == ("In the photo", ["holiday", "ball"])


def test_a_description_written_as_an_attribute_is_a_users_text(library, exiftool):
    (library.photos / "a.png.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'rdf:about="" xmlns:d="http://purl.org/dc/elements/1.1/" d:description="Mine"/>'
        "</rdf:RDF></x:xmpmeta>"
    )
    library.caption(XMP)
    assert exiftool("a.png.xmp")["Description"] == "Mine"


def test_a_damaged_xmp_is_named_and_left_alone(library):
    (path := library.photos / "a.png.xmp").write_text("<x:xmpmeta")
    assert "a.png.xmp is not valid XML" in library.caption(XMP, "--redo", status=3).err
    assert path.read_text() == "<x:xmpmeta" and (library.photos / "b.png.xmp").exists()
