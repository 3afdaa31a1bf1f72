"""Calling any estimator, ours or not: where its settings are, and which calls need the groups.

Pipelines are walked step by step. That gives each step exactly the arguments that its signature
names, whether metadata routing is on or off, and reaches ``transform``, which routing off cannot.
"""

import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import get_config

from ..core.columns import column_names, is_frame
from ..core.criteria import CRITERIA
from ..core.features import as_table, columns_at
from ..core.notices import listing
from ..core.training import sensitive_positions

GROUPS = "sensitive_features"


def named_steps(estimator: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """Each step of nested Pipelines, with the prefix of its parameters; or the estimator alone."""
    steps = getattr(estimator, "steps", None)
    # A step that resamples changes y too, which only its own kind of Pipeline knows how to do.
    if not isinstance(steps, list) or any(hasattr(step, "fit_resample") for _, step in steps):
        return [(prefix, estimator)]
    return [
        pair
        for name, step in steps
        if step is not None and not isinstance(step, str)
        for pair in named_steps(step, f"{prefix}{name}__")
    ]


def steps_of(estimator: Any) -> list[Any]:
    return [step for _, step in named_steps(estimator)]


def parts(estimator: Any) -> Iterator[Any]:
    """The estimator and all that it wraps, the deciding ones first."""
    yield estimator
    steps = getattr(estimator, "steps", None)
    inner = [step for _, step in steps[::-1]] if isinstance(steps, list) else []
    for part in [*inner, getattr(estimator, "estimator", None)]:
        if hasattr(part, "fit"):
            yield from parts(part)


def setting(estimator: Any, name: str) -> Any:
    """The value that the estimator, or one inside it, gives a parameter; None if none does."""
    for part in parts(estimator):
        value = getattr(part, name, None)
        # Trees have a criterion too, of another kind.
        is_foreign = name == "criterion" and not (
            isinstance(value, list | tuple) or (isinstance(value, str) and value in CRITERIA)
        )
        if value is not None and not is_foreign:
            return value
    return None


def named_groups(estimator: Any, X: Any) -> Any:
    """The columns of X that the estimator's ``sensitive_columns`` names, or None."""
    named = setting(estimator, "sensitive_columns")
    if named is None:
        return None
    X = as_table(X)
    pipeline = next((part for part in parts(estimator) if len(steps_of(part)) > 1), None)
    if pipeline is not None and setting(steps_of(pipeline)[0], "sensitive_columns") is None:
        wanted = [named] if np.isscalar(named) else list(named)
        if not is_frame(X) or not set(wanted) <= set(column_names(X)):
            raise ValueError(
                f"sensitive_columns={named!r} refers to the output of an earlier Pipeline step, "
                "and X has no columns of that name. Pass the groups as sensitive_features too."
            )
    return columns_at(X, sensitive_positions(X, named))


@functools.lru_cache(maxsize=256)
def _parameters(function: Any) -> tuple[frozenset[str], bool]:
    found = inspect.signature(function).parameters
    return frozenset(found), any(p.kind is p.VAR_KEYWORD for p in found.values())


def _signature(step: Any, method: str) -> tuple[frozenset[str], bool]:
    """The names that a method takes, and whether it takes any others."""
    bound = getattr(step, method, None)
    if inspect.ismethod(bound):
        return _parameters(bound.__func__)
    # Anything else may hold on to a model or its rows, so it stays out of the cache.
    return _parameters.__wrapped__(bound) if bound else (frozenset(), False)


def takes(step: Any, method: str, name: str) -> bool:
    return name in _signature(step, method)[0]


def takes_weights(step: Any) -> bool:
    """Voting and stacking name no ``sample_weight``, but pass it to their estimators."""
    return takes(step, "fit", "sample_weight") or hasattr(step, "named_estimators")


def _fit_keywords(step: Any, name: str) -> list[str]:
    """The keywords under which ``step.fit`` wants the groups or the weights."""
    if name == GROUPS and getattr(step, "sensitive_columns", None) is not None:
        return []
    named, takes_any = _signature(step, "fit")
    if (name in named) if name == GROUPS else takes_weights(step):
        return [name]
    if not takes_any:
        return []
    if any(kind.__module__.startswith("fairlearn.") for kind in type(step).__mro__):
        return [name] * (name == GROUPS)
    if isinstance(getattr(step, "steps", None), list):
        inner = [f"{at}__{key}" for at, part in step.steps for key in _fit_keywords(part, name)]
        return [name] * bool(inner) if get_config()["enable_metadata_routing"] else inner
    return _fit_keywords(step.estimator, name) if hasattr(step, "estimator") else []


def fit_arguments(step: Any, weight: Any, groups: Any, *, decides: bool = True) -> dict[str, Any]:
    arguments = dict.fromkeys(_fit_keywords(step, GROUPS), groups)
    if weight is not None:
        keywords = _fit_keywords(step, "sample_weight")
        if decides and not keywords:
            raise ValueError(f"{type(step).__name__}.fit does not take sample_weight.")
        arguments |= dict.fromkeys(keywords, weight)
    return arguments


def fit_transformers(steps: Sequence[Any], X: Any, y: Any, weight: Any, groups: Any) -> Any:
    """Fit the steps in place, and return the training rows as the next step sees them."""
    for step in steps:
        arguments = fit_arguments(step, weight, groups, decides=False)
        # fit_transform may differ from transform on purpose, as TargetEncoder's does.
        if hasattr(step, "fit_transform") and not takes(step, "transform", GROUPS):
            X = step.fit_transform(X, y, **arguments)
        else:
            step.fit(X, y, **arguments)
            X = call(step, "transform", X, groups)
    return X


def fit_model(estimator: Any, X: Any, y: Any, weight: Any, groups: Any) -> Any:
    """Fit an estimator in place, giving the groups and weights to the steps that take them."""
    *transformers, last = steps_of(estimator)
    X = fit_transformers(transformers, X, y, weight, groups)
    last.fit(X, y, **fit_arguments(last, weight, groups))
    return estimator


def call(step: Any, method: str, X: Any, groups: Any) -> Any:
    arguments = {}
    wanted = takes(step, method, GROUPS) and getattr(step, "sensitive_columns", None) is None
    if wanted and groups is not None:
        arguments[GROUPS] = groups
    if takes(step, method, "random_state") and getattr(step, "random_state", None) is None:
        arguments["random_state"] = 0
    return getattr(step, method)(X, **arguments)


def transform(steps: Sequence[Any], X: Any, groups: Any) -> Any:
    for step in steps:
        X = call(step, "transform", X, groups)
    return X


def last_step(model: Any, X: Any, groups: Any) -> tuple[Any, Any]:
    """The step of a fitted model that decides, and the rows as it sees them."""
    *transformers, last = steps_of(model)
    X = transform(transformers, X, groups)
    return last_step(last.best_estimator_, X, groups) if _is_search(last) else (last, X)


def _is_search(step: Any) -> bool:
    return hasattr(step, "best_estimator_") and hasattr(step, "cv_results_")


def decide(model: Any, X: Any, groups: Any, classes: Sequence[Any], pos_label: Any) -> np.ndarray:
    """Whether each row is given ``pos_label``; for a randomised model, the probability of that."""
    step, X = last_step(model, X, groups)
    if hasattr(step, "_expected_decisions"):
        second = np.asarray(call(step, "_expected_decisions", X, groups), dtype=float)
    elif hasattr(step, "_pmf_predict"):  # fairlearn's randomised classifiers
        second = np.asarray(call(step, "_pmf_predict", X, groups), dtype=float)[:, 1]
    else:
        predicted = np.ravel(call(step, "predict", X, groups))
        first, second = predicted == classes[0], predicted == classes[1]
        if not (first | second).all():
            raise ValueError(
                f"{type(step).__name__}.predict returned values other than the labels "
                f"{listing(classes)}; a classifier's decisions are needed."
            )
        return second if pos_label == classes[1] else first
    return second if pos_label == classes[1] else 1 - second


def needs_group(estimator: Any, columns_in_x: Sequence[str] = ()) -> bool:
    """Whether a decision needs the person's group, as an argument or as one of these columns."""
    for part in parts(estimator):
        by_signature = takes(part, "predict", GROUPS) or takes(part, "transform", GROUPS)
        if getattr(part, "needs_group_to_decide", by_signature):
            return True
    return any(_reads_column(estimator, name) for name in columns_in_x)


def _reads_column(estimator: Any, name: str) -> bool:
    """True unless the estimator is known to drop this sensitive column of X."""
    first = steps_of(estimator)[0]
    if name in np.ravel(setting(estimator, "sensitive_columns")).tolist():
        return bool(setting(estimator, "use_sensitive_columns"))
    if hasattr(first, "use_sensitive_columns"):
        return bool(first.use_sensitive_columns)
    if hasattr(first, "param_grid") or hasattr(first, "param_distributions"):
        return _reads_column(first.estimator, name)
    if not hasattr(first, "remainder"):
        return True
    # A ColumnTransformer. Positions and selector functions may pick any column.
    chosen = [
        (step != "drop", np.ravel(columns).tolist()) for _, step, columns in first.transformers
    ]
    if any(kept and (x == name or not isinstance(x, str)) for kept, xs in chosen for x in xs):
        return True
    return first.remainder != "drop" and not any(name in xs for _, xs in chosen)
