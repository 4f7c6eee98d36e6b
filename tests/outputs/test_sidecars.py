"""Sidecars, with ExifTool as the other program that reads and writes XMP."""

import json
import shutil
import signal
import subprocess

import pytest

TXT, XMP = "--sidecars=txt", "--sidecars=xmp"


@pytest.fixture
def exiftool(library):
    if not shutil.which("exiftool"):
        pytest.skip("needs ExifTool")

    def run(name, *changes, read="-xmp:all"):
        path = library.photos / name
        if changes:
            subprocess.run(["exiftool", "-q", "-overwrite_original", *changes, path], check=True)
        command = ["exiftool", "-json", read, "-validate", "-warning", path]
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
    assert not (library.photos / "a.png.xmp").exists()
    assert [exiftool("a.xmp")[tag] for tag in ("Rating", "Description")] == [2, "a red ball"]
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


def as_immich_reads(exiftool, photo, sidecar):
    """Its rules, in `getExifTags`, `getTagList` and `handleMetadataExtraction`."""
    tags = exiftool(photo, read="-all") | exiftool(sidecar)
    keywords = tags.get("TagsList") or tags.get("HierarchicalSubject") or tags.get("Keywords")
    return tags.get("ImageDescription") or tags.get("Description"), keywords


def test_a_sidecar_begins_from_the_photos_exif_and_iptc(library, exiftool):
    library.add("d.jpg", "red")
    iptc = "-IPTC:Caption-Abstract=Première", "-IPTC:Keywords=Holiday", "-IPTC:Keywords=Family"
    exiftool("d.jpg", *iptc, "-IPTC:City=Köln", "-EXIF:Artist=Zoë", "-EXIF:UserComment=Łódź")
    library.caption(XMP)
    expected = "Première", ["Holiday", "Family", "ball"]
    assert as_immich_reads(exiftool, "d.jpg", "d.jpg.xmp") == expected
    found = exiftool("d.jpg.xmp")
    assert (found["Description"], found["Subject"]) == expected and found["Validate"] == "OK"
    assert (found["City"], found["Creator"], found["UserComment"]) == ("Köln", "Zoë", "Łódź")


def test_a_sidecar_that_lacks_a_field_gets_the_photos_faces_and_text(library, exiftool):
    library.add("d.jpg", "red")
    face = "-RegionInfo={RegionList=[{Name=Ann,Type=Face}]}", "-XMP:CreateDate=2001:01:01 00:00:00"
    own = "-XMP:Rating=5", "-XMP:Description=Inside", "-EXIF:DateTimeOriginal=2020:01:01 00:00:00"
    exiftool("d.jpg", *face, *own)
    exiftool("d.jpg.xmp", "-Rating=3")
    library.caption(XMP)
    found = exiftool("d.jpg.xmp")
    assert (found["Rating"], found["Description"], found["RegionName"]) == (3, "Inside", "Ann")
    assert "CreateDate" not in found  # Immich would take it for the date of the photo.


@pytest.mark.parametrize(
    "held, shown", [("OLYMPUS DIGITAL CAMERA", "a red ball"), ("My digital camera",) * 2]
)
def test_our_caption_wins_over_a_cameras_stock_phrase_only(held, shown, library, exiftool):
    library.add("d.jpg", "red")
    exiftool("d.jpg", f"-EXIF:ImageDescription={held}")
    library.caption(XMP)
    assert as_immich_reads(exiftool, "d.jpg", "d.jpg.xmp")[0] == shown
    assert exiftool("d.jpg.xmp")["Description"] == shown


def test_a_description_that_is_added_later_is_not_hidden(library, exiftool):
    library.add("d.jpg", "red")
    library.caption(XMP)
    exiftool("d.jpg", "-IPTC:Caption-Abstract=In the photo", "-IPTC:Keywords=Rex")
    for text in ("In the sidecar", "Once more"):
        exiftool("a.png.xmp", f"-Description={text}")
        library.caption(XMP)
        assert as_immich_reads(exiftool, "a.png", "a.png.xmp")[0] == text
    assert as_immich_reads(exiftool, "d.jpg", "d.jpg.xmp") == ("In the photo", ["Rex", "ball"])


def test_redo_keeps_a_copy_of_a_description_with_the_files_permissions(library, exiftool):
    exiftool("a.png.xmp", "-Description=Mine", "-GPSLatitude=48")
    (path := library.photos / "a.png.xmp").chmod(0o600)
    assert ".dnoc-replaced" in library.caption(XMP, "--redo").err and "Mine" in library.copies()
    assert exiftool("a.png.xmp")["Description"] == "a red ball"
    modes = {p.stat().st_mode & 0o777 for p in (path, *library.photos.glob(".dnoc-replaced/*"))}
    assert modes == {0o600}


def test_alt_text_is_cut_to_250_characters_and_stays_ours(library, exiftool):
    library.caption(XMP, env={"THING": "ball." + " It is round." * 30})
    alt = exiftool("a.png.xmp")["AltTextAccessibility"]
    assert 237 < len(alt) <= 250 and alt.endswith("round.")
    library.caption(XMP, "--prefix=P")
    assert exiftool("a.png.xmp")["AltTextAccessibility"] == "P a red ball"


@pytest.mark.parametrize("redo", [[], ["--redo"]])
@pytest.mark.parametrize(
    "name, text",
    [("b.txt", "0 0.5 0.5 0.6 0.8\n"), ("b.txt", "car 1 2 3 4"), ("classes.txt", "dog")],
)
def test_a_folder_of_a_detectors_labels_is_refused(name, text, redo, library):
    (library.photos / "a.txt").touch()
    (library.photos / name).write_text(text)
    assert "labels" in library.caption(TXT, *redo, photos="photos/a.png", status=1).err
    assert texts(library) == ["", text]


def test_two_runs_at_once_both_finish_and_know_each_others_text(library):
    first = library.paused("--sidecars=txt,xmp", after=1)
    library.caption("--sidecars=txt,xmp", "--prefix=P")
    assert first.stop(signal.SIGUSR1).status == 0
    assert texts(library) == ["P a red ball\n", "a blue ball\n", "a green ball\n"]
    assert "own text" not in library.caption("--sidecars=txt,xmp", "--prefix=Q").err
    assert all(text.startswith("Q ") for text in texts(library))
