"""The measure of quality that a frontier sets against the gap."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from ...data.columns import Label
from ...data.sample import Sample
from ...data.tables import Table
from ...foreign.calls import call, last_step
from ...foreign.requests import scorer_arguments
from ...parity.criteria import RATES, quotient

Scorer = Callable[..., float]
Scoring = str | Scorer | None

_recall, _fallout = RATES["true_positive_rate"].values, RATES["false_positive_rate"].values


def _overlap(table: np.ndarray, hit_weight: int) -> np.ndarray:
    hits = hit_weight * table[..., 3]
    return np.nan_to_num(quotient(hits, hits + table[..., 1] + table[..., 2]))


# These follow from the confusion table: they cost nothing, respect pos_label, and are expected
# values for a randomised model. As in scikit-learn, selecting nobody scores 0.
FROM_TABLE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "accuracy": RATES["accuracy"].values,
    "balanced_accuracy": lambda table: (_recall(table) + 1 - _fallout(table)) / 2,
    "f1": lambda table: _overlap(table, 2),
    "jaccard": lambda table: _overlap(table, 1),
    "precision": lambda table: np.nan_to_num(RATES["precision"].values(table)),
    "recall": _recall,
    "positive_likelihood_ratio": lambda table: quotient(_recall(table), _fallout(table)),
    "neg_negative_likelihood_ratio": lambda table: quotient(
        _recall(table) - 1, 1 - _fallout(table)
    ),
}

BY_COST = "1 - cost"  # the score's name where the estimators state costs

NEEDS_POS_LABEL = (
    *(name for name in FROM_TABLE if not name.endswith("accuracy")),
    "average_precision",
)


def read_scoring(scoring: Scoring, pos_label: Label) -> tuple[str, Scorer | None]:
    """The score's name, and its scorer unless it follows from the table."""
    from sklearn import metrics

    scoring = "accuracy" if scoring is None else scoring
    if callable(scoring):
        metrics.check_scoring(scoring=scoring)  # refuses a metric, such as f1_score
        if made := re.match(r"make_scorer\(([^,)]+)(, greater_is_better=False)?", repr(scoring)):
            return f"{'neg_' * bool(made[2])}{made[1].partition('(')[0]}()", scoring
        return f"{getattr(scoring, '__name__', type(scoring).__name__)}()", scoring
    if not isinstance(scoring, str):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")
    # These named scorers assume that the positive label is 1.
    label = {"pos_label": pos_label}
    if scoring == "neg_brier_score":
        options = {"response_method": "predict_proba", "greater_is_better": False}
        return scoring, metrics.make_scorer(metrics.brier_score_loss, **options, **label)
    if scoring == "average_precision":
        options = {"response_method": ("decision_function", "predict_proba")}
        return scoring, metrics.make_scorer(metrics.average_precision_score, **options, **label)
    return scoring, None if scoring in FROM_TABLE else metrics.get_scorer(scoring)


class _WithGroups(ClassifierMixin, BaseEstimator):
    """A fitted model as a scorer expects it: answering for the test rows with no further input."""

    def __init__(self, step: BaseEstimator, inputs: Table, rows: Sample) -> None:
        self.step, self.inputs, self.rows = step, inputs, rows
        self.classes_ = getattr(step, "classes_", np.array(rows.classes))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "step":
            raise AttributeError(name)
        found = getattr(self.step, name)
        if not name.startswith(("predict", "decision_function")):
            return found

        def method(X: Table) -> Any:
            if X is not self.rows.X:
                raise ValueError("A scorer must predict for the rows that it is given, unchanged.")
            return call(self.step, name, self.inputs, self.rows.groups)

        method.__name__ = name
        return method


def apply_scorer(scorer: Scorer, model: BaseEstimator, inputs: Table, rows: Sample) -> float:
    """Score a model on ``rows``, whose features it takes as ``inputs``."""
    arguments = scorer_arguments(scorer, rows.weight, rows.groups)
    view = _WithGroups(*last_step(model, inputs, rows.groups), rows)
    return float(scorer(view, rows.X, rows.y, **arguments))
