"""`caption --output`: what it writes, and that nothing is lost."""

import csv
import json
import os
import signal
import sys

import pytest

from dnoc_tf import Caption, DnocError
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs.journal import OutputFile
from tests.commands import Running, dnoc, refusal
from tests.formats.saving import table


def catalogue(folder, *names):
    rows = [("file_name", "label"), *((name, "circle") for name in names)]
    (folder / "c.csv").write_text(table(rows), "utf-8")
    return "--detections=c.csv"


def pause_after_five_lines():
    """Makes the moment of a kill certain."""
    from dnoc_tf.common import cli

    printed, print_row = [], cli.print_row

    def counting(*cells):
        print_row(*cells)
        printed.append(cells)
        if len(printed) == 5:
            open("paused", "w").close()
            signal.pause()

    cli.print_row = counting


@pytest.mark.parametrize(
    "name, stop",
    [("r.jsonl", signal.SIGKILL), ("r.csv", signal.SIGINT), ("r.json", signal.SIGTERM)],
)
def test_a_stopped_command_keeps_its_rows_and_goes_on(name, stop, demo, plus_export, tmp_path):
    command = "caption", f"--model={plus_export}", *sorted((demo / "scenes/val").iterdir())[:12]
    running = Running(*command, f"--output={name}", cwd=tmp_path, before=pause_after_five_lines)
    running.wait_until((tmp_path / "paused").exists)
    running.stop(stop)
    if name == "r.json":
        assert not (tmp_path / name).exists()
    else:
        assert (tmp_path / name).read_text("utf-8").count('.png",') == (10 if "json" in name else 5)
    for path in tmp_path.glob("r.*"):  # As if the kill had come in the middle of a line.
        path.write_bytes(path.read_bytes() + b'["cut')

    resumed = dnoc(*command, f"--output={name}", cwd=tmp_path)
    whole = dnoc(*command, f"--output=whole-{name}", cwd=tmp_path)
    assert "Going on after 5 of 12" in resumed.err and resumed.out == whole.out
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()
    assert not list(tmp_path.glob("*.progress"))


def test_rows_of_other_settings_or_of_a_changed_photo_are_never_mixed_in(tmp_path):
    path, row = f"{tmp_path}/r.jsonl", (Caption("old", ""), False)
    (photo := tmp_path / "a.jpg").write_text("one")
    sample = Sample("a", "a.jpg", path=str(photo))
    with pytest.raises(SystemExit), OutputFile.open(path, "settings") as output:
        output.add(sample, row)
        with pytest.raises(DnocError, match="in use"), OutputFile.open(path, "settings"):
            pass
        sys.exit()
    with pytest.raises(SystemExit), OutputFile.open(path, "other settings") as output:
        assert output.kept(sample) is None
        sys.exit()
    with OutputFile.open(path, "settings") as output:
        assert output.kept(sample) == row
        photo.write_text("another")
        assert output.kept(sample) is None
        output.add(sample, (Caption("new", ""), False))
    assert json.loads((tmp_path / "r.jsonl").read_text())["caption"] == "new"


def test_any_file_name_stays_text_in_a_csv_and_on_its_own_line(plus_export, tmp_path):
    names = ["=1+1.jpg", 'été, "b".jpg', "tab\tand\nbreak.jpg"]
    flags = f"--model={plus_export}", catalogue(tmp_path, *names), "--sentence"
    lines = dnoc("caption", *flags, "--output=r.CSV", cwd=tmp_path).out.splitlines()
    printed, captions = zip(*(line.split("\t") for line in lines), strict=True)
    assert printed == (*names[:2], r"tab\tand\nbreak.jpg")
    with open(tmp_path / "r.CSV", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["file_name", "caption", "objects"] and captions[0][0].isupper()
    assert rows == [[name, captions[0], "circle"] for name in ("'=1+1.jpg", *names[1:])]
    assert "does not end in" in dnoc("caption", *flags, "--output=r.xlsx", cwd=tmp_path).err


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 1)
    os.dup2(writer, 2)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", closefd=False) for number in (1, 2))


def test_a_closed_pipe_does_not_cost_the_output(plus_export, tmp_path):
    flags = f"--model={plus_export}", catalogue(tmp_path, "a", "b"), "--output=r.json"
    dnoc("caption", *flags, "--mention=yak", cwd=tmp_path, before=closed_pipe, status=3)
    assert len(json.loads((tmp_path / "r.json").read_text())) == 2


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--detections=c.csv", "--output=link/c.csv"], "same file as c.csv"),
        (["--detections=link/c.csv", "--report=c.csv"], "same file as link/c.csv"),
        (["--detections=y", "--output=link/y/a.txt"], "same file as y/a.txt"),
        (["y", "--output=link/y/a.jpg"], "same file as y/a.jpg"),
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
    assert cause in refusal("caption", *flags, cwd=tmp_path)
