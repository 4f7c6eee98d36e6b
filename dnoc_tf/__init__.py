"""Captions for objects that no training sentence names.

    import dnoc_tf

    print(dnoc_tf.Captioner().caption("photo.jpg").text)

The names in `__all__` are the public Python API. TensorFlow is imported when a `Captioner` is made.
"""

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.serving.captioner import Captioner
from dnoc_tf.text.caption import Caption, Mention, Result

__version__ = "1.4.0"
__all__ = ["Caption", "Captioner", "Detection", "Detections", "DnocError", "Mention", "Result"]
