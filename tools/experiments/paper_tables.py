"""Tables 1 to 3 and Figure 5 of the paper, from our results."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS

Result = Mapping[str, Any]
"""Maps each object, "average", "pooled", "METEOR" and "CIDEr" to `[value, low, high]`."""

LRCN, NO_DETECTOR, NO_MEMORY, DNOC = (
    "LRCN",
    "DNOC w/o detection model",
    "DNOC w/o object memory",
    "DNOC",
)
_NOVEL = (*BENCHMARK_OBJECTS, "average", "METEOR")
_KNOWN = ("bear", "cat", "dog", "elephant", "horse", "motorcycle", "average")


def _row(columns: Sequence[str], *values: float) -> dict[str, float]:
    return dict(zip(columns, values, strict=True))


PUBLISHED_NOVEL = {
    LRCN: _row(_NOVEL, 0, 0, 0, 0, 0, 0, 0, 0, 0, 19.33),
    NO_DETECTOR: {"average": 0, "METEOR": 17.52},
    NO_MEMORY: _row(_NOVEL, 26.91, 57.14, 46.05, 41.88, 58.50, 18.41, 48.04, 75.17, 46.51, 20.41),
    DNOC: _row(_NOVEL, 33.04, 76.87, 53.97, 46.57, 75.82, 32.98, 59.48, 84.58, 57.92, 21.57),
}
PUBLISHED_KNOWN = {
    LRCN: _row(_KNOWN, 66.23, 75.73, 53.62, 65.49, 55.20, 71.45, 64.62),
    DNOC: _row(_KNOWN, 62.86, 87.28, 71.57, 77.46, 71.20, 77.59, 74.66),
}


def _table(
    results: Mapping[str, Result],
    columns: Sequence[str],
    published: Mapping[str, Mapping[str, float]],
) -> str:
    """A Markdown table with a row for each measure and a column for each model."""
    columns = [c for c in columns if all(c in result for result in results.values())]
    cells = {
        name: ["{:.1f} ({:.1f}–{:.1f})".format(*result[c]) for c in columns]
        for name, result in results.items()
    }
    for name in [name for name in results if name in published]:
        cells[f"{name}, in the paper"] = [str(published[name].get(c, "")) for c in columns]
    titles = [f"F1 {c}" if c not in ("METEOR", "CIDEr") else c for c in columns]
    rows = [["", *cells], ["---"] * (len(cells) + 1), *zip(titles, *cells.values(), strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def tables(
    novel: Mapping[str, Result],
    known: Mapping[str, Result],
    sweep: Mapping[int, Result],
    full: bool,
) -> str:
    """The tables as Markdown. The paper's figures stand beside ours only if the data is `full`."""
    on_novel, on_known = (PUBLISHED_NOVEL, PUBLISHED_KNOWN) if full else ({}, {})
    first = {name: novel[name] for name in (LRCN, NO_MEMORY, DNOC)}
    summary = ["average", "pooled", "METEOR", "CIDEr"]
    curve = [
        f"| {n} | "
        + " | ".join(f"{result[c][0]:.1f}" if c in result else "" for c in summary)
        + " |"
        for n, result in sweep.items()
    ]
    sections = {
        "Table 1: novel objects": _table(first, list(novel[DNOC]), on_novel),
        "Table 2: known objects": _table(
            known, [c for c in known[DNOC] if c not in summary[2:]], on_known
        ),
        "Table 3: ablations": _table(novel, summary, on_novel),
        "Figure 5: N_det": "![Scores against N_det](figure5.png)\n\n"
        + "\n".join(
            ["| N_det | F1 average | F1 pooled | METEOR | CIDEr |", "|---" * 5 + "|", *curve]
        ),
    }
    return "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items()) + "\n"


def plot_sweep(path: str, sweep: Mapping[int, Result]) -> None:
    """Figure 5, with the intervals as bands."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = {"F1": ("average", "pooled"), "METEOR": ("METEOR",), "CIDEr": ("CIDEr",)}
    drawn = {
        title: keys for title, keys in panels.items() if all(keys[0] in r for r in sweep.values())
    }
    for axes, (title, keys) in zip(
        figure.subplots(1, len(drawn), squeeze=False)[0], drawn.items(), strict=True
    ):
        for key in keys:
            value, low, high = zip(*(result[key] for result in sweep.values()), strict=True)
            axes.plot(list(sweep), value, marker="o", markersize=3, label=key)
            axes.fill_between(list(sweep), low, high, alpha=0.2)
        axes.set(title=title, xlabel="$N_{det}$", xticks=list(sweep))
        if len(keys) > 1:
            axes.legend()
    figure.savefig(content := io.BytesIO(), format="png", dpi=110)
    files.write_bytes(path, content.getvalue())
