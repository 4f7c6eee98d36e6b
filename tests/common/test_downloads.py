import contextlib
import hashlib
import io
import os
import pathlib
import random
import re
import tarfile
import zipfile

import pytest

from dnoc_tf import DnocError
from dnoc_tf.common import downloads
from dnoc_tf.common.downloads import Download
from tests.web import serving

CONTENT = random.Random(0).randbytes(3 << 20)
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture(autouse=True)
def quick_and_private(monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "_RETRIES", 2)
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path / "cache"))


def fetched(server, checksum=CHECKSUM):
    return pathlib.Path(Download(f"{server.url}/a", None, checksum).file()).read_bytes()


def test_a_dropped_download_resumes_where_it_stopped_and_is_cached(capsys):
    with serving({"/a": CONTENT}, cuts=[1 << 20] * 2) as server:
        assert fetched(server) == fetched(server) == CONTENT
    assert [r for _, r in server.requests] == [None, f"bytes={1 << 20}-", f"bytes={2 << 20}-"]
    assert capsys.readouterr().err.count("Downloading") == 1


def test_a_server_that_cannot_resume_gives_an_error_whose_remedy_works():
    with serving({"/a": CONTENT}, cuts=[1 << 20], resumes=False) as server:
        with pytest.raises(DnocError) as raised:
            fetched(server)
        os.remove(re.search("delete (.*) to start anew", str(raised.value))[1])
        assert fetched(server) == CONTENT


def test_giving_up_keeps_the_part_for_the_next_run():
    with serving({"/a": CONTENT}, cuts=[0] * 2 + [1 << 20]) as server:
        with pytest.raises(DnocError, match="Cannot download.*Run the command again"):
            fetched(server)
        assert fetched(server) == CONTENT
    assert server.requests[-1] == ("/a", f"bytes={1 << 20}-")


def test_a_server_that_is_busy_costs_no_part():
    with serving({"/a": CONTENT}, cuts=[1 << 20], busy=range(2, 99)) as server:
        with pytest.raises(DnocError, match="Cannot download.*Run the command again"):
            fetched(server)
        server.busy = ()
        assert fetched(server) == CONTENT
    assert server.requests[-1] == ("/a", f"bytes={1 << 20}-")


def test_a_missing_file_is_not_asked_for_twice():
    with serving({}) as server, pytest.raises(DnocError, match="Not Found"):
        fetched(server)
    assert len(server.requests) == 1


def test_a_wrong_checksum_leaves_no_file():
    with serving({"/a": CONTENT[1:]}) as server, pytest.raises(DnocError, match="checksum"):
        fetched(server)
    assert not Download(f"{server.url}/a").is_cached()


def test_what_cannot_fit_is_refused_before_it_starts():
    with serving({}) as server, pytest.raises(DnocError, match="Set DNOC_CACHE"):
        downloads.announce([Download(f"{server.url}/a", 10**18)])
    assert not server.requests


@pytest.mark.parametrize("kind", ["zip", "tar", "link"])
def test_an_archive_cannot_write_outside_its_folder(kind, tmp_path):
    path = tmp_path / "archive"
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("../outside", "x")
    else:
        member = tarfile.TarInfo("../outside" if kind == "tar" else "link")
        if kind == "link":
            member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
        with tarfile.open(path, "w") as archive:
            archive.addfile(member, io.BytesIO())
    refused = pytest.raises(DnocError, match="is refused")
    with contextlib.nullcontext() if kind == "zip" else refused:  # Zip passes such a member over.
        downloads.unpacked(str(path))
    assert not any("outside" in names for _, _, names in os.walk(tmp_path))
