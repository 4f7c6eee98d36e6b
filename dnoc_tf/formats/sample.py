"""One image, before any model has seen it."""

import dataclasses
from collections.abc import Sequence

from dnoc_tf.formats.detections import Detections
from dnoc_tf.text.caption import Caption

ImageId = int | str


@dataclasses.dataclass(frozen=True)
class Sample:
    """An image with what files say of it.

    Attributes:
      path: Where the photo is, if there are pixels.
      size: `(width, height)` as annotated, or `(0, 0)` if the annotations do not say.
      detections: Those that came from a file and not from a detector.
      fault: Why that file has none for it: the program that wrote it failed on this image.
      domain: In nocaps, how far its objects are from COCO's, such as "out-domain".
      descriptions: Longer captions of several sentences, which teach `--detail`.
    """

    image_id: ImageId
    file_name: str
    captions: tuple[str, ...] = ()
    path: str | None = None
    size: tuple[int, int] = (0, 0)
    detections: Detections | None = None
    fault: str = ""
    domain: str = ""
    descriptions: tuple[str, ...] = ()


Captioned = Sequence[tuple[Sample, Caption]]
"""Images, each with the caption that was written for it."""
