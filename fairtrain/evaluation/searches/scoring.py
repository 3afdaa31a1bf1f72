"""The measure of quality that a frontier sets against the gap."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from ...data.columns import Label
from ...data.sample import Sample
from ...data.tables import Table
from ...foreign.calls import call, last_step
from ...foreign.requests import scorer_arguments
from ...parity.criteria import RATES, quotient
from ...utils.notices import listing

Scorer = Callable[..., float]
Scoring = str | Scorer | Sequence[str | Scorer] | Mapping[str, str | Scorer] | None

_recall, _fallout = RATES["true_positive_rate"].values, RATES["false_positive_rate"].values


def _overlap(table: np.ndarray, hit_weight: int) -> np.ndarray:
    hits = hit_weight * table[..., 3]
    return np.nan_to_num(quotient(hits, hits + table[..., 1] + table[..., 2]))


OF_SELECTED = "precision_of_selected"  # of the favourable decision, where that is not pos_label

# These follow from the confusion table: they cost nothing, respect pos_label, and are expected
# values for a randomised model. As in scikit-learn, selecting nobody scores 0.
FROM_TABLE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "accuracy": RATES["accuracy"].values,
    "balanced_accuracy": lambda table: (_recall(table) + 1 - _fallout(table)) / 2,
    "f1": lambda table: _overlap(table, 2),
    "jaccard": lambda table: _overlap(table, 1),
    "precision": lambda table: np.nan_to_num(RATES["precision"].values(table)),
    OF_SELECTED: RATES["precision"].values,
    "recall": _recall,
    "positive_likelihood_ratio": lambda table: quotient(_recall(table), _fallout(table)),
    "neg_negative_likelihood_ratio": lambda table: quotient(
        _recall(table) - 1, 1 - _fallout(table)
    ),
}

BY_COST = "1 - cost"  # the score's name where the estimators state costs

NEEDS_POS_LABEL = (
    *(name for name in FROM_TABLE if not name.endswith(("accuracy", OF_SELECTED))),
    "average_precision",
)


# A scorer's name heads a column, so it must differ from the table's other columns.
_TAKEN = {
    *("method", "parameter", "value", "candidate", "split", "score", "accuracy", "cost", "error"),
    *(
        "difference",
        "ratio",
        "selection_rate",
        "mean_probability",
        "pareto",
        "rank",
        "note",
        "bound_used",
    ),
}


_MADE = r"make_scorer\((?:functools.partial\(<function )?(?:\S+\.)??([\w<>]+)[ ,()]"


def listed(scoring: Scoring) -> list[tuple[str, str | Scorer]]:
    """Each scorer with its name. The first ranks the candidates."""
    if isinstance(scoring, Mapping):
        named = [(str(name), scorer) for name, scorer in scoring.items()]
    else:
        scorers: Sequence[Any] = scoring if isinstance(scoring, list | tuple) else [scoring]
        named = [(_name_of(scorer), scorer) for scorer in scorers]
    if not named or not all(isinstance(scorer, str) or callable(scorer) for _, scorer in named):
        raise ValueError(
            f"scoring must be a scorer or its name, or a list or a dict of them; got {scoring!r}."
        )
    named = [(name + "_score" * (name in _TAKEN and name != x), x) for name, x in named]
    if len(dict(named)) < len(named):
        raise ValueError(
            f"The scorers' names repeat: {listing(name for name, _ in named)}. Name them in a dict."
        )
    return named


def _name_of(scorer: Any) -> str:
    if isinstance(scorer, str):
        return scorer
    if made := re.match(_MADE, repr(scorer)):
        name = "neg_" * ("greater_is_better=False" in repr(scorer)) + made[1]
    else:
        function = getattr(scorer, "func", scorer)  # of a functools.partial
        name = getattr(function, "__name__", type(function).__name__)
    return "custom_score" if "<lambda>" in name else name


def read_scorer(scoring: str | Scorer, pos_label: Label) -> str | Scorer:
    """The name of a formula of the confusion table if there is one, and else a scorer."""
    from sklearn import metrics

    if callable(scoring):
        metrics.check_scoring(scoring=scoring)  # refuses a metric, such as f1_score
        return scoring
    # These named scorers assume that the positive label is 1.
    label = {"pos_label": pos_label}
    if scoring == "neg_brier_score":
        options = {"response_method": "predict_proba", "greater_is_better": False}
        return metrics.make_scorer(metrics.brier_score_loss, **options, **label)
    if scoring == "average_precision":
        options = {"response_method": ("decision_function", "predict_proba")}
        return metrics.make_scorer(metrics.average_precision_score, **options, **label)
    return scoring if scoring in FROM_TABLE else metrics.get_scorer(scoring)


class _WithGroups(ClassifierMixin, BaseEstimator):
    """A fitted model as a scorer expects it: answering for the test rows with no further input."""

    def __init__(self, step: BaseEstimator, inputs: Table, rows: Sample) -> None:
        self.step, self.inputs, self.rows = step, inputs, rows
        self.classes_ = getattr(step, "classes_", np.array(rows.classes))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        return tags if self.rows.target is None else replace(tags, estimator_type="regressor")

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
