"""Fitting and calling any estimator. Pipelines go step by step, so a sweep can share them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import clone, config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from ..data.columns import Column, Label, n_rows
from ..data.tables import GroupData, Table
from ..utils.notices import listing
from . import requests
from .fairlearn_models import fairlearn_chances
from .requests import GROUPS, WEIGHT, is_router, routing_is_on, sources_of, takes
from .structure import is_frozen, steps_of, wrapped_by


def _fit(
    step: BaseEstimator,
    method: str,
    X: Table,
    y: Column,
    weight: np.ndarray | None,
    groups: GroupData | None,
) -> Any:
    """Call a clone's ``fit`` or ``fit_transform``."""
    if is_frozen(step):
        return getattr(step, method)(X, y)
    if requests.can_route(step):
        requests.complete_requests(step)
        arguments = requests.routed_arguments(step, "fit", weight, groups)
        routing = bool(arguments) or routing_is_on()
    else:
        arguments = requests.fit_arguments(step, weight, groups)
        is_wrapper = hasattr(step, "estimator") or wrapped_by(step) or is_router(step)
        routing = routing_is_on() and not (arguments and is_wrapper)
    with config_context(enable_metadata_routing=routing):
        return getattr(step, method)(X, y, **arguments)


def _check_weights_arrive(step: BaseEstimator) -> None:
    """Refuse a deciding estimator that would ignore the weights without having declined them."""
    if is_frozen(step) or takes(step, "fit", WEIGHT):
        return
    if is_router(step) and (inner := wrapped_by(step)):
        for part in inner[:1] if hasattr(step, "steps") else inner:
            if hasattr(part, "predict"):
                _check_weights_arrive(part)
    elif WEIGHT not in sources_of(step, "fit").values():
        raise ValueError(f"{type(step).__name__}.fit does not take sample_weight.")


class _KeptRows(ClassifierMixin, BaseEstimator):
    def fit(self, X: Table, y: Column, **_: Any) -> "_KeptRows":
        self.rows_ = X, y
        return self


def _fit_stack(
    stack: BaseEstimator, X: Table, y: Column, weight: np.ndarray | None, groups: GroupData | None
) -> None:
    """Stacking hands its final estimator whatever the members requested, so fit that one here."""
    from sklearn.linear_model import LogisticRegression

    final, stack.final_estimator = stack.final_estimator, _KeptRows()
    _fit(stack, "fit", X, y, weight, groups)
    (X, y), stack.final_estimator = stack.final_estimator_.rows_, final
    final = LogisticRegression() if final is None else clone(final)
    stack.final_estimator_ = fit_model(final, X, y, weight, groups)


def fit_transformers(
    steps: Sequence[BaseEstimator],
    X: Table,
    y: Column,
    weight: np.ndarray | None,
    groups: GroupData | None,
) -> Any:
    """Fit the steps in place, and return the training rows as the next step sees them."""
    for step in steps:
        # fit_transform may differ from transform on purpose, as TargetEncoder's does.
        if hasattr(step, "fit_transform") and GROUPS not in sources_of(step, "transform").values():
            X = _fit(step, "fit_transform", X, y, weight, groups)
        else:
            _fit(step, "fit", X, y, weight, groups)
            X = call(step, "transform", X, groups)
    return X


def fit_model(
    estimator: BaseEstimator,
    X: Table,
    y: Column,
    weight: np.ndarray | None,
    groups: GroupData | None,
) -> Any:
    """Fit a clone in place, giving the groups and weights to the parts that take them."""
    *transformers, last = steps_of(estimator)
    if weight is not None:
        _check_weights_arrive(last)
    X = fit_transformers(transformers, X, y, weight, groups)
    if isinstance(last, ClassifierMixin) and hasattr(last, "stack_method"):
        _fit_stack(last, X, y, weight, groups)
    else:
        _fit(last, "fit", X, y, weight, groups)
    return estimator


def call(model: BaseEstimator, method: str, X: Table, groups: GroupData | None) -> Any:
    step, X = last_step(model, X, groups)
    if method == "transform" and wrapped_by(step) and is_router(step):
        routed = requests.routed_arguments(step, method, None, groups)
        with config_context(enable_metadata_routing=bool(routed) or routing_is_on()):
            return step.transform(X, **routed)
    arguments = requests.keyword_arguments(sources_of(step, method), None, groups)
    if takes(step, method, "random_state") and getattr(step, "random_state", None) is None:
        arguments["random_state"] = 0
    return getattr(step, method)(X, **arguments)


def transform(steps: Sequence[BaseEstimator], X: Table, groups: GroupData | None) -> Table:
    for step in steps:
        X = call(step, "transform", X, groups)
    return X


def last_step(model: BaseEstimator, X: Table, groups: GroupData | None) -> tuple[Any, Any]:
    """The step of a fitted model that decides, and the rows as it sees them."""
    *transformers, last = steps_of(model)
    X = transform(transformers, X, groups)
    if isinstance(last, FrozenEstimator):
        return last_step(last.estimator, X, groups)
    is_search = hasattr(last, "best_estimator_") and hasattr(last, "cv_results_")
    return last_step(last.best_estimator_, X, groups) if is_search else (last, X)


def decide(
    model: BaseEstimator,
    X: Table,
    groups: GroupData | None,
    classes: Sequence[Label],
    pos_label: Label,
) -> np.ndarray:
    """Whether each row is given ``pos_label``; for a randomised model, the probability of that."""
    step, X = last_step(model, X, groups)
    if method := chances_method(step):
        second = np.asarray(call(step, method, X, groups), dtype=float)[:, 1]
        return second if pos_label == classes[1] else 1 - second
    predicted = np.ravel(call(step, "predict", X, groups))
    first, second = predicted == classes[0], predicted == classes[1]
    if not (first | second).all():
        raise ValueError(
            f"{type(step).__name__}.predict returned values other than the labels "
            f"{listing(classes)}; a classifier's decisions are needed."
        )
    return second if pos_label == classes[1] else first


def positive_probability(
    step: BaseEstimator,
    X: Table,
    groups: GroupData | None,
    classes: Sequence[Label],
    pos_label: Label,
) -> np.ndarray:
    """Each row's probability of ``pos_label``, from a ``last_step``; NaN if it has none."""
    if not hasattr(step, "predict_proba"):
        return np.full(n_rows(X), np.nan)
    return np.asarray(call(step, "predict_proba", X, groups))[:, classes.index(pos_label)]


def chances_method(step: BaseEstimator) -> str | None:
    """For a randomised model, the method that gives its chance of each decision."""
    return "predict_proba" if getattr(step, "decides_at_random", False) else fairlearn_chances(step)
