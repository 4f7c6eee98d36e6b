"""Fits a `LogisticModel` with scikit-learn, which comes with the Model Garden."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn import linear_model, metrics, model_selection, neural_network

from dnoc_tf.common import cli

_FOLDS = 5


def fitted(name: str, rows: Sequence[Mapping[str, float]], units: int = 0) -> dict[str, Any]:
    """The fields of a scorer. Prints how it does on photos that are left out of the fit in turn.

    Args:
      rows: Signals by name, with `true`, and a number for their `photo`.
      units: Of its hidden layer, if it has one.
    """
    signals = [key for key in rows[0] if key not in ("true", "photo")]
    table = np.array(sorted([row[key] for key in ("photo", "true", *signals)] for row in rows))
    photos, truth, x = table[:, 0], table[:, 1] > 0, table[:, 2:]
    mean, scale = x.mean(0), x.std(0) + 1e-6
    x, model = (x - mean) / scale, linear_model.LogisticRegression()
    if units:
        model = neural_network.MLPClassifier(units, "tanh", solver="lbfgs", alpha=3, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "lbfgs failed to converge")
        folds = model_selection.GroupKFold(_FOLDS).split(x, truth, photos)
        chances = model_selection.cross_val_predict(
            model, x, truth, cv=folds, method="predict_proba"
        )
        model.fit(x, truth)
    said = chances[:, 1] > 0.5
    cli.print_row(
        name,
        f"{len(x)} rows, {truth.mean():.0%} true",
        f"area under the ROC curve {metrics.roc_auc_score(truth, chances[:, 1]):.3f}",
        f"over 0.5: {truth[said].mean():.0%} true, where {chances[said, 1].mean():.0%} is expected",
        f"{said[truth].mean():.0%} found",
    )
    kernels, biases = (
        (model.coefs_, model.intercepts_) if units else ([model.coef_.T], [model.intercept_])
    )
    first = kernels[0] / scale[:, None]
    layers = zip([first, *kernels[1:]], [biases[0] - mean @ first, *biases[1:]], strict=True)
    return {
        "signals": signals,
        "layers": [[k.round(4).tolist(), b.round(4).tolist()] for k, b in layers],
    }
