"""Reads the most prominent lines of text in an image, with RapidOCR's own models."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import gin
import numpy as np
from PIL import Image

from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.text import quotations
from dnoc_tf.vision.interfaces import FrozenModel

_SIDE = 960
"""Lines are looked for in a copy that is at most this large, and read in the image itself."""
_TALL, _MOST_PARTS, _OVERLAP = 2, 8, 0.1
"""An image over `_TALL` times as high as it is wide is searched in overlapping parts."""
_MOST_TRIED, _FEWEST_LETTERS, _LONGEST = 10, 3, 64
_LOWEST_LINE = 10
"""In pixels. Smaller text is often misread."""
_YEARS = re.compile(r"(?<![\d.-])(19|20)\d\d ?[-–/] ?(19|20)\d\d(?![\d.-])")
_PRIVATE = re.compile(r"(\d[\s().\-–/]*){6}|([*•x#]{3}|\bending( in)?)[\s-]*\d|\w@\w", re.I)
"""Card, phone and account numbers, whole or masked, and mail addresses."""
_WATERMARK = re.compile(r"[©®]\s*\w|\(c\)|copyright|^@|www\.|https?:|\w\.(com|net|org)\b", re.I)
_MENU_BAR = re.compile(
    r"((File|Edit|View|Help|Window|Tools)\b ?)+|.*\b(Edit|File) .*\b(View|Help)\b.*"
)


def is_quotable(line: str) -> bool:
    """Whether a line is words, and neither private, a watermark nor a program's menu bar."""
    has_word = re.search(rf"[^\W\d_]{{{_FEWEST_LETTERS}}}", line)
    unwanted = _PRIVATE.search(_YEARS.sub("", line)) or _WATERMARK.search(line)
    unwanted = unwanted or _MENU_BAR.fullmatch(line)
    return bool(has_word) and len(line) <= _LONGEST and not unwanted


def _tidy(line: str) -> str:
    """Without icons at its ends, which are read as symbols, and without double quotes."""
    line = " ".join(unicodedata.normalize("NFKC", line).replace('"', "'").split())
    return re.sub(r"""^[^\w(\[$€£#©®@'*•]+|[^\w)\].!?%']+$""", "", line)


@gin.configurable
class TextReader(FrozenModel):
    """Gives each line as a detection whose label is a quotation. No export holds it.

    Args:
      min_score: A line that is read less surely is left out.
    """

    def __init__(self, min_score: float = 0.95) -> None:
        super().__init__()
        self.min_score = min_score

    def identity(self) -> dict[str, Any]:
        return {"name": "RapidOCR", "min_score": self.min_score}

    def load(self) -> None:
        from rapidocr import RapidOCR

        # Photos are read side by side, so each gets one thread.
        threads = {f"EngineConfig.onnxruntime.{n}_op_num_threads": 1 for n in ("intra", "inter")}
        common = {**threads, "Global.use_cls": False, "Global.log_level": "critical"}
        limits = {"Det.limit_type": "max", "Det.limit_side_len": _SIDE}
        self._find: Any = RapidOCR(params={**common, **limits, "Global.use_rec": False})
        self._read: Any = RapidOCR(params={**common, "Global.use_det": False})

    def __call__(self, pixels: np.ndarray) -> Detections:
        """The lines of a uint8 RGB image, the most prominent first."""
        from rapidocr.utils.process_img import get_rotate_crop_image

        size, lines = np.array(pixels.shape[1::-1]), dict[str, Detection]()
        boxed = [
            (np.r_[c.min(0) / size, c.max(0) / size].clip(0, 1), c) for c in self._corners(pixels)
        ]
        boxed.sort(key=lambda each: -quotations.prominence(*each[0][1::2]))
        for box, corners in boxed[:_MOST_TRIED]:
            read = self._read(Image.fromarray(get_rotate_crop_image(pixels, corners)))
            line, score = _tidy(read.txts[0]), float(read.scores[0])
            if score >= self.min_score and is_quotable(line):
                lines.setdefault(line.casefold(), Detection(f'"{line}"', tuple(box), score))
            if len(lines) == quotations.MOST_LINES:
                break
        return Detections.of(lines.values())

    def _corners(self, pixels: np.ndarray) -> Iterator[np.ndarray]:
        """The four corners, in pixels, of each line that runs across the image."""
        height, width = pixels.shape[:2]
        if min(height, width) < _LOWEST_LINE:
            return
        count = min(-(-height // (_TALL * width)), _MOST_PARTS)
        step, spare = height / count, _OVERLAP * width
        for number in range(count):
            top, bottom = max(0, round(number * step - spare)), round((number + 1) * step + spare)
            part = Image.fromarray(pixels[top:bottom])
            part.thumbnail((_SIDE, _SIDE))
            if min(part.size) < _LOWEST_LINE:
                continue
            scale, found = (
                np.divide(pixels[top:bottom].shape[1::-1], part.size),
                self._find(part).boxes,
            )
            for corners in () if found is None else (found * scale + (0, top)).astype(np.float32):
                across, down = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
                if across > down >= _LOWEST_LINE and corners[:, 1].mean() // step == number:
                    yield corners
