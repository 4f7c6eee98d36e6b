"""Lets a reader judge the captions of caption_table.py without knowing whose they are.

python -m tools.quality.blind_labels --data_dir=DATA --sheets=FOLDER fluent.json smolvlm.json
python -m tools.quality.blind_labels --labels=labels.csv fluent.json smolvlm.json

The first draws sheets of photos, and lists each photo's captions beside them, in lower case and in
random order, each under a code. The reader writes a table of `code,true,claims,subject`. For a
caption, `claims` is 1, `true` is 1 if every word and number is true, and `subject` is 1 if it names
the main subject rightly and usefully. For a description, the first two count its statements. The
second command prints the shares.
"""

import collections
import io
import os

from absl import flags
from PIL import Image, ImageDraw, ImageFont, ImageOps
from sklearn.metrics import roc_auc_score

from dnoc_tf.common import cli, files
from dnoc_tf.formats.photos import read_photo
from tools.quality.photo_sets import code_of, read_labels

_DATA_DIR = flags.DEFINE_string("data_dir", "", "The folder of the photos.")
_SHEETS = flags.DEFINE_string("sheets", None, "The folder to draw the sheets in.")
_LABELS = flags.DEFINE_string("labels", None, "The reader's table.")
_SETS = "things", "web", "graphics", "detail", "subject", "taught", "taught_detail", "tuning"
_SIDE, _ACROSS, _DOWN, _TITLE = 540, 3, 2, 28


def _draw(folder: str, name: str, captions: dict[str, set[str]]) -> None:
    photos, font = sorted(captions), ImageFont.load_default(20)
    for start in range(0, len(photos), _ACROSS * _DOWN):
        sheet, lines = Image.new("RGB", (_ACROSS * _SIDE, _DOWN * _SIDE), "white"), []
        for place, photo in enumerate(photos[start : start + _ACROSS * _DOWN]):
            left, top = place % _ACROSS * _SIDE, place // _ACROSS * _SIDE
            image = Image.fromarray(read_photo(os.path.join(_DATA_DIR.value, photo)))
            sheet.paste(ImageOps.contain(image, (_SIDE - 8, _SIDE - _TITLE)), (left, top + _TITLE))
            ImageDraw.Draw(sheet).text((left, top), photo, "black", font)
            coded = (f"  {code_of(photo, t)}: {t.lower().rstrip('.')}" for t in captions[photo])
            lines += [photo, *sorted(coded)]
        path = os.path.join(folder, f"{name}-{start // (_ACROSS * _DOWN):02d}")
        sheet.save(content := io.BytesIO(), "PNG", compress_level=1)
        files.write_bytes(f"{path}.png", content.getvalue())
        files.write_text(f"{path}.txt", "\n".join(lines) + "\n")


def main(paths: list[str]) -> None:
    models = {path: files.read_json(path) for path in paths}
    for name in _SETS if _SHEETS.value else ():
        captions = collections.defaultdict(set)
        for sets in models.values():
            for photo, text in sets.get(name, {}).items():
                captions[photo].add(text)
        _draw(_SHEETS.value, name, captions)
    if _LABELS.value:
        labels = read_labels(_LABELS.value)
        for path, sets in models.items():
            for name in filter(sets.get, _SETS):
                judged = [labels[code_of(photo, text)] for photo, text in sets[name].items()]
                true, claims, _ = map(sum, zip(*judged, strict=True))
                both = sum(each.true == each.claims and each.subject for each in judged)
                cli.print_row(
                    path,
                    name,
                    f"{true} of {claims} true, {100 * true / claims:.1f}%",
                    f"{both} of {len(judged)} wholly true and with the subject",
                )
            if sure := sets.get("confidence"):
                texts, order = (
                    sets["things"] | sets["web"],
                    sorted(sure, key=sure.get, reverse=True),
                )
                truth = [labels[code_of(photo, texts[photo])].true for photo in order]
                half, area = (
                    truth[: len(truth) // 2],
                    roc_auc_score(truth, list(map(sure.get, order))),
                )
                cli.print_row(path, "the surer half", f"{100 * sum(half) / len(half):.1f}%")
                cli.print_row(path, "area under the ROC curve", f"{area:.2f}")


if __name__ == "__main__":
    cli.run(main)
