"""A folder of one-colour photos, and `dnoc caption` with a stand-in that names their colour."""

import csv
import itertools
import os
import pathlib
import signal

from PIL import Image, ImageColor

from dnoc_tf import Caption, DnocError, Mention, Result
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.text.caption import with_prefix
from tests.commands import Running, dnoc

SCORES = {"red": 0.9, "blue": 0.4, "green": 0.95, "white": 0.6}
CONFIDENCE = {"red": 0.75, "blue": 0.25, "green": 0.5, "white": 0.625}
DOUBT = "it may be grass."
"""The warning for a green photo."""
_NUMBERS = itertools.count()


class ColourCaptioner:
    """Writes "a red ball". The variables THING and PAUSE_AFTER change what it does."""

    def __init__(self, model, prefix, **_):
        self._model, self._prefix = model, prefix
        pathlib.Path("seen").touch()

    def stream(self, photos, detections, mention):
        for number, photo in enumerate(photos):
            if str(number) == os.environ.get("PAUSE_AFTER"):
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
                pathlib.Path("paused").touch()
                while not signal.sigtimedwait([signal.SIGUSR1], 0.05):
                    pass
            try:
                yield Result(self._caption(photo), None, {}, self._model)
            except DnocError as error:
                yield Result(None, error, {}, self._model)

    def _caption(self, photo):
        pixel, thing = read_photo(photo)[0, 0].astype(int), os.environ.get("THING", "ball")
        colour = min(SCORES, key=lambda name: abs(pixel - ImageColor.getrgb(name)).sum())
        with open("seen", "a") as file:
            print(pathlib.Path(photo).stem, file=file)
        text, box = f"a {colour} {thing}", (0.1, 0.2, 0.6, 0.9)
        mention = Mention(thing, len(colour) + 3, len(text), thing, box, SCORES[colour], 1)
        doubts = (DOUBT,) * (colour == "green"), CONFIDENCE[colour]
        caption = Caption(text, f"a {colour} <PL>", (mention,), *doubts)
        return with_prefix(caption, self._prefix)


def _stand_in():
    from dnoc_tf.serving import captioner

    captioner.Captioner = ColourCaptioner


class Library:
    """`photos/` in a folder, with a PNG for each name and colour."""

    def __init__(self, folder, **colours):
        self.folder, self.photos = folder, folder / "photos"
        for name, colour in colours.items():
            self.add(f"{name}.png", colour)

    def add(self, name, colour, **options):
        """No two are the same file, since each has a pixel of its own."""
        (self.photos / name).parent.mkdir(exist_ok=True, parents=True)
        image = Image.new("RGB", (40, 30), colour)
        image.putpixel((39, 29), (*divmod(next(_NUMBERS), 256), 0))
        image.save(self.photos / name, **options)

    def caption(self, *flags, photos="photos", **options):
        (self.folder / "seen").unlink(missing_ok=True)
        command = "caption", "--model=small", *flags, *photos.split()
        return dnoc(*command, cwd=self.folder, before=_stand_in, **options)

    def paused(self, *flags, after):
        """A command that waits for SIGUSR1 after so many photos."""
        command, env = ("caption", "--model=small", *flags, "photos"), {"PAUSE_AFTER": str(after)}
        running = Running(*command, cwd=self.folder, before=_stand_in, env=env)
        running.wait_until((self.folder / "paused").exists)
        (self.folder / "paused").unlink()
        return running

    def stopped(self, *flags, after, stop=signal.SIGKILL):
        return self.paused(*flags, after=after).stop(stop)

    def seen(self):
        """The photos that the last command captioned; None if it made no captioner."""
        seen = self.folder / "seen"
        return seen.read_text().split() if seen.exists() else None

    def rows(self, name="alt.csv", delimiter=","):
        with open(self.folder / name, encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file, delimiter=delimiter))

    def captions(self, name="alt.csv"):
        return [row[1] for row in self.rows(name)[1:]]

    def table(self, name="alt.csv"):
        return {row[0]: row[1] for row in self.rows(name)[1:]}

    def copies(self):
        """All that was copied aside."""
        return "".join(path.read_text() for path in self.folder.rglob(".dnoc-replaced/*"))

    def edit(self, name, old, new):
        content = (self.folder / name).read_bytes()
        assert old.encode() in content
        (self.folder / name).write_bytes(content.replace(old.encode(), new.encode(), 1))
