"""What an estimator is made of, and where its settings are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from ..data.attribute import sensitive_positions
from ..data.columns import Column, column_names, is_frame
from ..data.tables import Table, as_table, columns_at
from ..parity.criteria import CRITERIA

# The parameters in which wrappers hold estimators, the deciding ones last.
_HOLDERS = (
    *("param_grid", "param_distributions", "remainder", "transformers", "transformer_list"),
    *("estimators", "estimator", "final_estimator", "steps"),
)


def is_frozen(estimator: BaseEstimator) -> bool:
    """Whether even a clone is the user's own object, which must never be changed."""
    own_clone = getattr(type(estimator), "__sklearn_clone__", None)
    return (
        own_clone not in (None, BaseEstimator.__sklearn_clone__) and clone(estimator) is estimator
    )


def named_steps(estimator: BaseEstimator, prefix: str = "") -> list[tuple[str, Any]]:
    """Each step of nested Pipelines, with the prefix of its parameters; or the estimator alone."""
    steps = getattr(estimator, "steps", None)
    if not isinstance(steps, list) or is_frozen(estimator):
        return [(prefix, estimator)]
    # A step that resamples changes y too, which only its own kind of Pipeline knows how to do.
    if any(hasattr(step, "fit_resample") for _, step in steps):
        return [(prefix, estimator)]
    return [
        pair
        for name, step in steps
        if step is not None and not isinstance(step, str)
        for pair in named_steps(step, f"{prefix}{name}__")
    ]


def steps_of(estimator: BaseEstimator) -> list[Any]:
    return [step for _, step in named_steps(estimator)]


def deciding_part(estimator: BaseEstimator) -> BaseEstimator:
    """The classifier whose decisions a Pipeline, a frozen model or a search returns as they are."""
    last = steps_of(estimator)[-1]
    if isinstance(last, FrozenEstimator):
        return deciding_part(last.estimator)
    if isinstance(getattr(last, "steps", None), list):  # a Pipeline that resamples
        return deciding_part(last.steps[-1][1])
    if hasattr(last, "refit") and hasattr(last, "error_score"):  # a search
        return deciding_part(last.estimator)
    return last


def estimators_in(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [found for item in items for found in estimators_in(item)]
    return [value] if hasattr(value, "fit") and not isinstance(value, type) else []


def wrapped_by(estimator: BaseEstimator) -> list[Any]:
    if isinstance(estimator, FrozenEstimator):  # it would show its model's attributes as its own
        return [estimator.estimator]
    return estimators_in([getattr(estimator, name, None) for name in _HOLDERS])[::-1]


def parts(estimator: BaseEstimator, *, frozen: bool = True) -> Iterator[Any]:
    """The estimator and all that it wraps, the deciding ones first; with or without the frozen."""
    if frozen or not is_frozen(estimator):
        yield estimator
        for part in wrapped_by(estimator):
            yield from parts(part, frozen=frozen)


def with_parameter(estimator: BaseEstimator, name: str | None, value: Any) -> Any:
    """An unfitted copy of any estimator, with this parameter set unless ``name`` is None."""
    estimator = clone(estimator, safe=False)
    if name is None:
        return estimator
    nested = estimator.get_params() if hasattr(estimator, "get_params") else {}
    owners = [estimator, *(part for at, part in nested.items() if name.startswith(f"{at}__"))]
    if any(map(is_frozen, owners)):
        raise ValueError(
            f"{name!r} belongs to a frozen estimator, which is never changed or refitted. Sweep "
            "a parameter outside it, or pass the estimator without freezing it."
        )
    value = clone(value, safe=False)
    if hasattr(estimator, "set_params"):
        estimator.set_params(**{name: value})
    else:
        getattr(estimator, name)  # a misspelt name must not pass in silence
        setattr(estimator, name, value)
    return estimator


def setting(estimator: BaseEstimator, name: str, y: Column | None = None) -> Any:
    """The value that the estimator, or one inside it, gives a parameter; None if none does.

    ``y`` supplies the labels for the ``pos_label`` of an ensemble that is not fitted yet.
    """
    value = getattr(estimator, name, None)
    # Trees have a criterion too, of another kind.
    is_foreign = name == "criterion" and not (
        isinstance(value, list | tuple) or (isinstance(value, str) and value in CRITERIA)
    )
    if value is not None and not is_foreign:
        return value
    inner = (setting(part, name, y) for part in wrapped_by(estimator))
    value = next((found for found in inner if found is not None), None)
    # Voting and stacking train their members on the labels' positions.
    if name == "pos_label" and value in (0, 1) and hasattr(type(estimator), "named_estimators"):
        labels = getattr(estimator, "classes_", y)
        return None if labels is None else np.unique(labels).tolist()[int(value)]
    return value


def _names_columns_of_x(estimator: BaseEstimator) -> bool:
    """Whether ``sensitive_columns`` is set on a part that gets X as it is."""
    if isinstance(estimator, FrozenEstimator):
        return _names_columns_of_x(estimator.estimator)
    if getattr(estimator, "sensitive_columns", None) is not None:
        return True
    if hasattr(estimator, "remainder"):
        return False
    inner = wrapped_by(estimator)
    return any(map(_names_columns_of_x, inner[-1:] if hasattr(estimator, "steps") else inner))


def named_groups(estimator: BaseEstimator, X: Table) -> Any:
    """The columns of X that the estimator's ``sensitive_columns`` names, or None."""
    named = setting(estimator, "sensitive_columns")
    if named is None:
        return None
    X = as_table(X)
    if not _names_columns_of_x(estimator):
        wanted = [named] if np.isscalar(named) else list(named)
        if not is_frame(X) or not set(wanted) <= set(column_names(X)):
            raise ValueError(
                f"sensitive_columns={named!r} refers to the output of an earlier Pipeline step, "
                "and X has no columns of that name. Pass the groups as sensitive_features too."
            )
    return columns_at(X, sensitive_positions(X, named))
