"""`caption --output`: what it writes, and that nothing is lost."""

import csv
import json
import os
import signal
import sys

import pytest

from dnoc_tf import DnocError
from dnoc_tf.outputs.output_file import OutputFile
from tests.commands import dnoc, refusal
from tests.formats.saving import table
from tests.outputs.library import Library


def catalogue(folder, *names):
    rows = [("file_name", "label"), *((name, "circle") for name in names)]
    (folder / "c.csv").write_text(table(rows), "utf-8")
    return "--detections=c.csv"


@pytest.mark.parametrize(
    "name, stop",
    [("r.jsonl", signal.SIGKILL), ("r.csv", signal.SIGINT), ("r.json", signal.SIGTERM)],
)
def test_a_stopped_command_keeps_its_rows_and_goes_on(name, stop, tmp_path):
    library = Library(tmp_path, **dict.fromkeys("abcdefghijkl", "red"))
    library.stopped(f"--output={name}", after=5, stop=stop)
    if name == "r.json":
        assert not (tmp_path / name).exists()
    else:
        assert (tmp_path / name).read_text("utf-8").count('.png",') == (10 if "json" in name else 5)
    for path in tmp_path.glob("r.*"):  # As if the kill had come in the middle of a line.
        path.write_bytes(path.read_bytes() + b'["cut')

    resumed = library.caption(f"--output={name}")
    assert library.seen() == list("fghijkl") and "Captioned 7 and kept 5 of 12" in resumed.err
    assert resumed.out == library.caption(f"--output=whole-{name}").out
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()
    assert not list(tmp_path.glob("*.progress"))


def test_an_output_in_use_is_refused(tmp_path):
    arguments = f"{tmp_path}/r.jsonl", [], "settings", False
    with OutputFile.open(*arguments), pytest.raises(DnocError, match="in use"):
        OutputFile.open(*arguments).__enter__()


def test_pictures_inside_the_photos_are_not_captioned(tmp_path):
    library = Library(tmp_path, a="red")
    library.add("drawn/b.png", "blue")
    library.caption("--pictures=photos/drawn")
    assert library.seen() == ["a"]


def test_results_take_their_integer_ids_from_a_file_such_as_nocaps(tmp_path):
    library = Library(tmp_path, a="red", b="blue")
    images = [{"id": n, "open_images_id": s, "file_name": f"{s}.png"} for n, s in enumerate("ba")]
    (tmp_path / "info.json").write_text(json.dumps({"licenses": [], "images": images}))
    library.caption("--output=r.json")
    library.caption("--output=r.json", "--image_ids=info.json")
    assert [row["image_id"] for row in json.loads((tmp_path / "r.json").read_text())] == [1, 0]
    assert library.seen() is None
    library.add("c.png", "red")
    assert "gives no id for c.png" in library.caption("--image_ids=info.json", status=1).err


def test_any_file_name_stays_text_in_a_csv_and_on_its_own_line(tmp_path):
    names = ["=1+1.jpg", 'été, "b".jpg', "tab\tand\nbreak.jpg"]
    flags = "--model=small", catalogue(tmp_path, *names), "--sentence"
    lines = dnoc("caption", *flags, "--output=r.CSV", cwd=tmp_path).out.splitlines()
    printed, captions = zip(*(line.split("\t") for line in lines), strict=True)
    assert printed == (*names[:2], r"tab\tand\nbreak.jpg")
    with open(tmp_path / "r.CSV", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert (
        header == ["file_name", "caption", "objects", "confidence", "warnings"]
        and captions[0][0].isupper()
    )
    assert 0 < float(sure := rows[0][3]) < 1
    assert rows == [[name, captions[0], "circle", sure, ""] for name in ("'=1+1.jpg", *names[1:])]
    again = dnoc("caption", *flags, "--output=r.CSV", cwd=tmp_path)
    assert again.err == "Captioned 0 and kept 3 of 3 image(s).\n"
    assert "does not end in" in dnoc("caption", *flags, "--output=r.xlsx", cwd=tmp_path).err


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 1)
    os.dup2(writer, 2)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", closefd=False) for number in (1, 2))


def test_a_closed_pipe_does_not_cost_the_output(tmp_path):
    flags = "--model=small", catalogue(tmp_path, "a", "b"), "--output=r.json"
    dnoc("caption", *flags, "--mention=yak", cwd=tmp_path, before=closed_pipe, status=3)
    assert len(json.loads((tmp_path / "r.json").read_text())) == 2


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--detections=c.csv", "--output=link/c.csv"], "same file as c.csv"),
        (["--detections=link/c.csv", "--report=c.csv"], "same file as link/c.csv"),
        (["--detections=y", "--output=link/y/a.txt"], "same file as y/a.txt"),
        (["y", "--output=link/y/a.jpg"], "same file as y/a.jpg"),
        (["y", "--detections=y", "--sidecars=txt", "--redo"], "name of a photo's sidecar"),
        (["--detections=c.csv", "--sidecars=txt"], "Give the photos too"),
        (["y", "--sidecars=json"], "takes txt, xmp or txt,xmp"),
        (["--detections=c.csv", "--output=/proc/r.json"], "Nothing can be written in /proc"),
        (["--detections=c.csv", "--pictures=c.csv/out"], "Nothing can be written in c.csv/out"),
    ],
)
def test_an_output_that_is_an_input_or_unwritable_is_refused_first(flags, cause, tmp_path):
    catalogue(tmp_path, "a")
    (tmp_path / "y").mkdir()
    (tmp_path / "y/a.txt").write_text("cup .5 .5 .5 .5")
    (tmp_path / "y/a.jpg").touch()
    (tmp_path / "link").symlink_to(tmp_path)
    assert cause in refusal("caption", "--model=small", *flags, cwd=tmp_path)
