"""The chance that a caption is true. tools/fit_confidence.py fits a scorer for each preset."""

from collections.abc import Mapping

from dnoc_tf.common.scorer import shipped
from dnoc_tf.formats.detections import Source
from dnoc_tf.text.caption import Caption
from dnoc_tf.vision.scene import Scene

FILE = "confidence.json"
_LOWEST = -50.0
"""Of a search's score. A search that found no sentence reports a huge negative number."""


def signals_of(caption: Caption, scene: Scene, search: Mapping[str, float]) -> dict[str, float]:
    """What the chance is told from.

    Args:
      search: The writer's `SEARCH_OUTPUTS` for this caption.
    """
    mentions, found = caption.mentions, scene.detections
    unsaid = found.scores[[label not in {m.label for m in mentions} for label in found.labels]]
    return {
        **{name: max(value, _LOWEST) for name, value in search.items()},
        "words": len(caption.text.split()),
        "least sure mention": min((mention.score for mention in mentions), default=1.0),
        "detector's mentions": sum(mention.source == Source.DETECTOR for mention in mentions),
        "surest thing left unsaid": float(unsaid.max(initial=0)),
    }


def confidence_of(recipe: str, signals: Mapping[str, float]) -> float | None:
    """None for a kind of writer that no preset has."""
    scorer = shipped(FILE).get(recipe)
    return round(float(scorer(signals)), 3) if scorer else None
