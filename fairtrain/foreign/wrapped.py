"""Fitting and questioning an estimator that one of our learners wraps."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator

from ..data.columns import Label
from ..data.tables import Table
from ..utils.notices import listing
from .requests import takes_weights


def preprocesses(estimator: BaseEstimator) -> bool:
    """Whether it takes the user's own columns, as a Pipeline and our own learners do."""
    nested = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return any(
        hasattr(part, "steps")
        or isinstance(part, FrozenEstimator)
        or hasattr(part, "sensitive_columns")
        for part in (estimator, *nested)
    )


def check_trainable(estimator: BaseEstimator, owner: BaseEstimator) -> None:
    """For the baselines that train ``estimator``, and then take its decisions as they are."""
    while hasattr(estimator, "steps") and not isinstance(estimator, FrozenEstimator):
        estimator = estimator.steps[-1][1]
    if isinstance(estimator, FrozenEstimator):  # it ignores fit, and would stay as unfair as it is
        raise ValueError(
            f"{type(owner).__name__} works by training its estimator, so that cannot be frozen. "
            "For a model that is already fitted, use GroupThresholdClassifier."
        )
    if isinstance(estimator, RegressorMixin):
        raise ValueError(
            f"{type(owner).__name__} needs a classifier, but {type(estimator).__name__} is a "
            "regressor. To decide by a regressor's scores, use GroupThresholdClassifier."
        )


def weight_parameter(estimator: BaseEstimator) -> str:
    """The argument of ``fit`` that takes weights to the final classifier, with routing off."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_parameter(last)}"
    if takes_weights(estimator):
        return "sample_weight"
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search passes them on
        return weight_parameter(estimator.estimator)
    raise ValueError(
        f"The rows must be weighted here, but {type(estimator).__name__}.fit has no "
        "sample_weight. Use an estimator that has; or, without weights, RelabelingClassifier or "
        "GroupThresholdClassifier."
    )


def fit_clone(estimator: BaseEstimator, X: Table, y: np.ndarray, weight: np.ndarray | None) -> Any:
    """A fitted copy. A frozen estimator is returned as it is."""
    if isinstance(estimator, FrozenEstimator):
        return estimator
    weights = {} if weight is None else {weight_parameter(estimator): weight}
    model = clone(estimator, safe=False)
    # The weights are the method, so they must not depend on what the user has requested.
    with config_context(enable_metadata_routing=False):
        model.fit(X, y, **weights)
    return model


def _known_labels(model: BaseEstimator, classes: np.ndarray) -> list[Label]:
    known = list(getattr(model, "classes_", classes))
    if set(known) != set(classes):
        raise ValueError(
            f"The model was fitted on the labels {listing(np.array(known).tolist())}, but y has "
            f"{listing(classes.tolist())}. Use the same labels."
        )
    return known


def chances_of(model: BaseEstimator, X: Table, classes: np.ndarray, pos_label: Label) -> np.ndarray:
    """Each row's probability of ``pos_label``."""
    column = _known_labels(model, classes).index(pos_label)
    return _finite(np.asarray(model.predict_proba(X))[:, column])


def scores_of(model: BaseEstimator, X: Table, classes: np.ndarray, pos_label: Label) -> np.ndarray:
    """A number for each row that rises with the evidence for ``pos_label``."""
    known = _known_labels(model, classes)
    sign = 1 if known[1] == pos_label else -1
    if hasattr(model, "decision_function"):  # first, as probabilities round to ties near 0 and 1
        scores = sign * np.asarray(model.decision_function(X), dtype=float)
    elif hasattr(model, "predict_proba"):
        scores = chances_of(model, X, classes, pos_label)
    elif hasattr(model, "classes_"):
        scores = np.asarray(model.predict(X)) == pos_label
    else:  # a regressor of the labels
        scores = sign * np.asarray(model.predict(X), dtype=float)
    return _finite(scores)


def _finite(scores: np.ndarray) -> np.ndarray:
    scores = np.asarray(scores, dtype=float).ravel()
    if not np.isfinite(scores).all():
        n_bad = np.count_nonzero(~np.isfinite(scores))
        raise ValueError(f"The scorer gave NaN or infinity for {n_bad} of {len(scores)} rows.")
    return scores
