"""Whatever a user does between runs, no text of theirs is lost or given to another photo.

Runs are in this process. A kill is an exception at a random write, after which nothing is written.
"""

import contextlib
import csv
import itertools
import os
import pathlib
import re
import tempfile
import time
from unittest import mock

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st
from PIL import Image

from dnoc_tf import Caption
from dnoc_tf.common import files
from dnoc_tf.formats.inputs import find_samples
from dnoc_tf.outputs.destinations import Destinations
from dnoc_tf.outputs.journal import Journal
from dnoc_tf.outputs.photo_file import PhotoFile

NAMES = st.sampled_from([f"{f}{n}.png" for f in ("", "blog/", "shop/") for n in "ab"])
SUFFIXES = ".txt", ".png.xmp"
KINDS = st.sampled_from([(), ("txt",), ("xmp",), ("txt", "xmp")])


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_after(writes):
    count = itertools.count()

    def dying(function):
        def call(*arguments, **options):
            if writes is not None and next(count) >= writes:
                raise Killed
            return function(*arguments, **options)

        return call

    with (
        contextlib.suppress(Killed),
        mock.patch.object(files, "rename", dying(files.rename)),
        mock.patch.object(files, "remove", dying(files.remove)),
        mock.patch.object(Journal, "add", dying(Journal.add)),
    ):
        yield


def number_of(photo):
    red, green, _ = Image.open(photo).getpixel((0, 0))
    return red // 20 * 12 + green // 20


def is_beside_its_photo(photo, suffix):
    sidecar = photo.with_suffix(suffix)
    said = set(re.findall(r"for (\d+)\.", sidecar.read_text() if sidecar.exists() else ""))
    return not said or photo.exists() and said == {str(number_of(photo))}


def tick():
    """File times must show the order of events, as they do at a person's pace."""
    time.sleep(0.011)


class Site(stateful.RuleBasedStateMachine):
    """Each picture has a number. Every text names the number of the picture that it is for.

    A user who carries a sidecar to a photo has given it to that photo. So they carry only the right
    ones, and leave a `carried` pair alone until a run has seen it.
    """

    def __init__(self):
        super().__init__()
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = pathlib.Path(self.temporary.name)
        self.site, self.table = self.folder / "site", self.folder / "alt.csv"
        self.numbers, self.typed, self.is_current = itertools.count(), set(), False
        self.carried = set()
        for name in ("a.png", "b.png", "blog/a.png", "shop/b.png"):
            self.add_or_replace(name)
        self.run("", ("txt", "xmp"), True, False, "", None)

    def teardown(self):
        self.temporary.cleanup()

    def photo(self, name):
        self.is_current = False
        (self.site / name).parent.mkdir(exist_ok=True, parents=True)
        return self.site / name

    @stateful.rule(name=NAMES)
    def add_or_replace(self, name):
        if name in self.carried:
            return
        red, green = divmod(next(self.numbers), 12)
        Image.new("RGB", (8, 8), (red * 20, green * 20, 0)).save(self.photo(name))
        tick()

    @stateful.rule(old=NAMES, new=NAMES, swap=st.booleans(), with_sidecars=st.booleans())
    def move(self, old, new, swap, with_sidecars):
        if old == new or not self.photo(old).exists():
            return
        if self.carried & {old, new}:
            return
        photos = [self.photo(name) for name in (old, new)]
        with_sidecars &= all(is_beside_its_photo(p, suffix) for p in photos for suffix in SUFFIXES)
        self.carried |= {old, new} if with_sidecars else set()
        for suffix in (".png", *(SUFFIXES if with_sidecars else ())):
            source, target = (self.photo(name).with_suffix(suffix) for name in (old, new))
            spare = self.folder / "spare"
            if target.exists() and swap:
                target.rename(spare)
            elif target.exists() and suffix != ".png":  # The user deletes it with its photo.
                self.typed = {text for text in self.typed if text not in target.read_text()}
                target.unlink()
            for first, second in (source, target), (spare, source):
                if first.exists():
                    first.rename(second)
        tick()

    def rows(self):
        with open(self.table, encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    @stateful.precondition(lambda self: self.is_current)
    @stateful.rule(name=NAMES, where=st.sampled_from(["table", ".txt", ".png.xmp"]))
    def correct(self, name, where):
        """A user corrects what they see beside the photo, and so may replace their own text."""
        if not (photo := self.site / name).exists():
            return
        number, path = (
            number_of(photo),
            self.table if where == "table" else photo.with_suffix(where),
        )
        text = f"typed {next(self.numbers)} for {number}."
        old = path.read_text() if path.exists() else ""
        if found := re.search(rf"(\w* ?model|typed \d+) for {number}\.", old):
            path.write_text(old.replace(found[0], text, 1))
            self.typed = self.typed - {found[0]} | {text}
            tick()

    @stateful.rule(
        part=st.sampled_from(["", "", "blog", "shop", "a.png", "blog/a.png"]),
        kinds=KINDS,
        with_table=st.booleans(),
        redo=st.sampled_from([False, False, False, True]),
        prefix=st.sampled_from(["", "P "]),
        writes=st.none() | st.integers(0, 30),
    )
    def run(self, part, kinds, with_table, redo, prefix, writes):
        given = self.site / part
        if not (given.is_file() or any(given.rglob("*.png"))):
            return
        samples, ended = find_samples([str(given)], None, None), False
        outputs = str(self.table) if with_table else None, kinds, redo, [str(given)]
        with killed_after(writes):
            with Destinations.open(samples, f"settings {prefix}", *outputs) as destinations:
                for index, sample in enumerate(destinations.samples):
                    new = Caption(f"{prefix}model for {number_of(sample.path)}.", "")
                    destinations.add(index, new if index in destinations.to_caption else None)
            ended = True
        tick()
        if ended:
            self.check(destinations, kinds)
            self.is_current |= not part and with_table and len(kinds) == 2
            self.carried = set() if self.is_current else self.carried

    @stateful.rule()
    def run_on_everything(self):
        self.run("", ("txt", "xmp"), True, False, "", None)

    def check(self, destinations, kinds):
        rows = self.rows()[1:]
        assert len({row[0] for row in rows}) == len(rows)
        for sample in destinations.samples:
            photo, number = pathlib.Path(sample.path), str(number_of(sample.path))
            texts = [
                photo.with_suffix(".txt" if k == "txt" else ".png.xmp").read_text() for k in kinds
            ]
            if destinations.output:
                texts += [row[1] for row in rows if row[0] == sample.file_name]
                assert str(photo).endswith(f"/{sample.file_name}") and len(texts) == len(kinds) + 1
            for text in texts:
                assert set(re.findall(r"for (\d+)\.", text)) == {number}, (photo, text)

    @stateful.invariant()
    def nothing_is_lost(self):
        kept = (p for p in self.folder.rglob("*") if p.suffix in (".csv", ".txt", ".xmp"))
        everything = "".join(path.read_text() for path in kept)
        assert [text for text in self.typed if text not in everything] == []


TestAnySequence = Site.TestCase
TestAnySequence.settings = hypothesis.settings(
    max_examples=int(os.environ.get("DNOC_TEST_SEQUENCES", 60)),
    stateful_step_count=25,
    phases=[hypothesis.Phase.generate],  # Shrinking takes minutes.
)


def test_a_rerun_reads_no_photo_again(tmp_path):
    """Its time is then that of one pass over the rows: see `tools/benchmark.py --only=rerun`."""
    for number in range(20):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(tmp_path / f"{number}.png")
    samples = find_samples([str(tmp_path)], None, None)

    def run():
        with Destinations.open(samples, "s", f"{tmp_path}/a.csv", ["txt", "xmp"]) as destinations:
            for index in range(20):
                destinations.add(
                    index, Caption("a", "") if index in destinations.to_caption else None
                )
        return len(destinations.to_caption)

    assert run() == 20
    fails = property(lambda photo: 1 / 0)
    with mock.patch.object(PhotoFile, "digest", fails), mock.patch.object(PhotoFile, "look", fails):
        assert run() == 0
