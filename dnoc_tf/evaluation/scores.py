"""All scores of a set of captions, with bootstrap intervals on request."""

import contextlib
import functools
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from dnoc_tf.common.progress import warn
from dnoc_tf.evaluation import faults, java
from dnoc_tf.evaluation.f1 import PROTOCOLS, Outcomes
from dnoc_tf.formats.sample import Captioned
from dnoc_tf.text import tokens

CAPTION_METRICS = ("METEOR", "CIDEr", "BLEU-4", "ROUGE-L")
DOMAINS = ("in-domain", "near-domain", "out-domain")
ONE_IMAGE = "CIDEr weighs words by how few images have them, so for a single image it is always 0."
Tokenized = tuple[list[str], list[list[str]]]


def _run(metric: Any, tokenized: Tokenized) -> tuple[Any, Any]:
    captions, references = tokenized
    with contextlib.redirect_stdout(io.StringIO()):
        return metric.compute_score(
            dict(enumerate(references)), {i: [c] for i, c in enumerate(captions)}
        )


class CaptionMetrics:
    """Scores one caption for each image against that image's references, in percent."""

    def __init__(
        self, captions: Sequence[str], references: Sequence[Sequence[str]], objects: Sequence[str]
    ) -> None:
        self.captions = [java.one_line(caption) for caption in captions]
        self.references = [[java.one_line(text) for text in image] for image in references]
        self.objects = objects
        self.left_out: list[str] = []

    @classmethod
    def of(cls, captioned: Captioned, objects: Sequence[str]) -> "CaptionMetrics":
        return cls([c.text for _, c in captioned], [s.captions for s, _ in captioned], objects)

    def _regroup(self, flat: list[str]) -> Tokenized:
        rest = iter(flat[len(self.captions) :])
        return flat[: len(self.captions)], [
            [next(rest) for _ in image] for image in self.references
        ]

    def _flat(self) -> list[str]:
        return [*self.captions, *(text for image in self.references for text in image)]

    @functools.cached_property
    def _plain(self) -> Tokenized:
        return self._regroup([" ".join(tokens.tokenize(text)) for text in self._flat()])

    @functools.cached_property
    def _tokenized(self) -> Tokenized:
        try:
            return self._regroup(java.ptb_tokenize(self._flat()))
        except java.JavaError as error:
            warn(
                "METEOR is left out, and the other metrics use a simpler tokenizer, so they differ "
                f"slightly from published ones. {error}"
            )
            self.left_out += ["METEOR", "PTB tokenizer"]
            return self._plain

    @functools.cached_property
    def _meteor_counts(self) -> np.ndarray | None:
        tokenized = self._tokenized
        return None if self.left_out else self._or_leave_out(java.meteor_statistics, *tokenized)

    def _or_leave_out(self, ask: Any, *arguments: Any) -> Any:
        try:
            return ask(*arguments)
        except java.JavaError as error:
            warn(f"METEOR is left out. {error}")
            self.left_out.append("METEOR")
            return None

    def _meteor(self, times: np.ndarray) -> np.ndarray | None:
        counts = self._meteor_counts
        scores = None if counts is None else self._or_leave_out(java.meteor_scores, times @ counts)
        return None if scores is None else 100 * np.array(scores)

    @functools.cached_property
    def _cider(self) -> np.ndarray:
        return 100 * _run(Cider(), self._tokenized)[1]

    def cider_by_domain(self, domains: Sequence[str]) -> dict[str, float]:
        """CIDEr in each of nocaps' domains, given each image's. Words weigh as in the whole."""
        each = np.array(domains)
        return {
            name: float(self._cider[each == name].mean()) for name in DOMAINS if name in domains
        }

    def outcomes(self, protocol: str = "all_forms") -> Outcomes:
        return Outcomes.of(self.captions, self.references, self.objects, protocol)

    def quick_scores(self) -> dict[str, Any]:
        """`all_forms` F1, and CIDEr with a plain tokenizer: for every epoch, and without Java."""
        cider = 100 * float(_run(Cider(), self._plain)[0])
        return {"f1": {"all_forms": self.outcomes().f1()}, "CIDEr": cider}

    def scores(self) -> dict[str, Any]:
        """The `--json` result. A metric that cannot be computed is absent and under "left_out"."""
        if len(self.captions) == 1:
            warn(ONE_IMAGE)
        meteor = self._meteor(np.ones((1, len(self.captions))))
        faulty = [bool(faults.grammar_faults(caption)) for caption in self.captions]
        return {
            "images": len(self.captions),
            "f1": {name: self.outcomes(name).f1() for name in PROTOCOLS},
            **({} if meteor is None else {"METEOR": float(meteor[0])}),
            "CIDEr": float(self._cider.mean()),
            "BLEU-4": 100 * _run(Bleu(4), self._tokenized)[0][3],
            "ROUGE-L": 100 * float(_run(Rouge(), self._tokenized)[0]),
            "faulty_captions": 100 * float(np.mean(faulty)),
            "left_out": self.left_out,
        }

    def with_intervals(self, protocol: str, resamples: int = 1000) -> dict[str, list[float]]:
        """Each F1, METEOR and CIDEr as `[value, low, high]`: 95% of resamplings of the images."""
        count = len(self.captions)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
        times = np.vstack([np.ones(count), draws])
        outcomes = self.outcomes(protocol)
        f1 = [outcomes.f1(row) for row in times]
        values = {name: np.array([each[name] for each in f1]) for name in f1[0]}
        if (meteor := self._meteor(times)) is not None:
            values["METEOR"] = meteor
        values["CIDEr"] = times @ self._cider / count
        return {
            n: [float(v[0]), *np.percentile(v[1:], [2.5, 97.5]).tolist()] for n, v in values.items()
        }


def format_scores(scores: dict[str, Any]) -> str:
    """The result of `CaptionMetrics.scores` as a plain table."""
    protocols = scores["f1"]
    rows = list(protocols["all_forms"])
    width = max(map(len, [*rows, "CIDEr near-domain"])) + 2
    lines = [f"{scores['images']:,} images"]
    if rows:
        lines += ["", "F1".ljust(width) + "".join(f"{name:>10}" for name in protocols)]
        lines += [
            r.ljust(width) + "".join(f"{p[r]:10.1f}" for p in protocols.values()) for r in rows
        ]
    others = {name: scores[name] for name in CAPTION_METRICS if name in scores}
    others |= {f"CIDEr {name}": value for name, value in scores.get("CIDEr by domain", {}).items()}
    others["faulty captions"] = scores["faulty_captions"]
    others |= {f"CHAIR {kind}": value for kind, value in scores.get("CHAIR", {}).items()}
    lines += ["", *(f"{name.ljust(width)}{value:10.1f}" for name, value in others.items())]
    return "\n".join([*lines, *(["", scores["notice"]] if scores.get("notice") else [])])
