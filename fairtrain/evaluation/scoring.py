"""The measure of quality that a frontier sets against the gap."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from ..core.criteria import RATES, quotient
from ..metrics.models import GROUPS, call, last_step, takes
from .study import Rows


def _balanced_accuracy(table: np.ndarray) -> np.ndarray:
    hits, alarms = (RATES[f"{kind}_positive_rate"].values(table) for kind in ("true", "false"))
    return (hits + 1 - alarms) / 2


def _f1(table: np.ndarray) -> np.ndarray:
    doubled = 2 * table[..., 3]
    return np.nan_to_num(quotient(doubled, doubled + table[..., 1] + table[..., 2]))


# These follow from the confusion table: they cost nothing, respect pos_label, and are expected
# values for a randomised model. As in scikit-learn, selecting nobody scores 0.
FROM_TABLE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "accuracy": RATES["accuracy"].values,
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
    "precision": lambda table: np.nan_to_num(RATES["precision"].values(table)),
    "recall": RATES["true_positive_rate"].values,
}


def read_scoring(scoring: Any, pos_label: Any) -> tuple[str, Any]:
    """The score's name, and its scorer unless it follows from the table."""
    from sklearn.metrics import average_precision_score, get_scorer, make_scorer

    scoring = "accuracy" if scoring is None else scoring
    if callable(scoring):
        function = getattr(scoring, "_score_func", scoring)
        name = getattr(function, "__name__", type(function).__name__)
        return f"{'neg_' * (getattr(scoring, '_sign', 1) < 0)}{name}()", scoring
    if not isinstance(scoring, str):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")
    if scoring == "average_precision":  # the named scorer assumes that the positive label is 1
        methods = ("decision_function", "predict_proba")
        scorer = make_scorer(average_precision_score, response_method=methods, pos_label=pos_label)
        return scoring, scorer
    return scoring, None if scoring in FROM_TABLE else get_scorer(scoring)


class _WithGroups(ClassifierMixin, BaseEstimator):
    """A fitted model as a scorer expects it: answering for the test rows with no further input."""

    def __init__(self, step: Any, inputs: Any, rows: Rows) -> None:
        self.step, self.inputs, self.rows = step, inputs, rows
        self.classes_ = getattr(step, "classes_", np.array(rows.classes))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "step":
            raise AttributeError(name)
        found = getattr(self.step, name)
        if not name.startswith(("predict", "decision_function")):
            return found

        def method(X: Any) -> Any:
            if X is not self.rows.X:
                raise ValueError("A scorer must predict for the rows that it is given, unchanged.")
            return call(self.step, name, self.inputs, self.rows.groups)

        method.__name__ = name
        return method


def apply_scorer(scorer: Any, model: Any, inputs: Any, rows: Rows) -> float:
    """Score a model on ``rows``, whose features it takes as ``inputs``."""
    arguments = {GROUPS: rows.groups} if takes(scorer, "__call__", GROUPS) else {}
    if rows.targets.weight is not None:
        arguments["sample_weight"] = rows.targets.weight
    view = _WithGroups(*last_step(model, inputs, rows.groups), rows)
    return float(scorer(view, rows.X, rows.y, **arguments))
