"""Whether an estimator needs a person's group to decide."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from .requests import GROUPS, is_router, sources_of, takes
from .structure import estimators_in, parts, setting, wrapped_by


def needs_group(estimator: BaseEstimator, columns_in_x: Sequence[tuple[Any, int]] = ()) -> bool:
    """Whether a decision needs the person's group, as an argument or as one of these columns."""
    for part in parts(estimator):
        sources = [*sources_of(part, "predict").values(), *sources_of(part, "transform").values()]
        by_signature = takes(part, "predict", GROUPS) or takes(part, "transform", GROUPS)
        if getattr(part, "needs_group_to_decide", by_signature or GROUPS in sources):
            return True
    return any(_reads_column(estimator, *column) for column in columns_in_x)


def _reads_column(estimator: BaseEstimator, name: Any, position: int) -> bool:
    """True unless the estimator is known to drop this sensitive column of X."""
    if isinstance(estimator, str):
        return estimator != "drop"
    if isinstance(estimator, FrozenEstimator):
        return _reads_column(estimator.estimator, name, position)
    if hasattr(estimator, "use_sensitive_columns"):
        return bool(estimator.use_sensitive_columns)
    if getattr(estimator, "sensitive_columns", None) is not None:
        return False
    if hasattr(estimator, "steps"):
        steps = estimators_in(estimator.steps)
        # After the first step, the column is still itself only for a step that names it.
        naming = [
            x for x in steps[1:] if name in np.ravel(setting(x, "sensitive_columns")).tolist()
        ]
        return all(_reads_column(step, name, position) for step in steps[:1] + naming)
    if hasattr(estimator, "remainder"):
        # A ColumnTransformer. A mask, a slice or a function may pick any column.
        inner, is_left = [], True
        for _, step, columns in estimator.transformers:
            listed = np.ravel(columns).tolist()
            is_plain = all(type(x) is str or (type(x) is int and x >= 0) for x in listed)
            is_chosen = is_plain and (name in listed or position in listed)
            inner += [step] * (is_chosen or not is_plain)
            is_left &= not is_chosen
        inner += [estimator.remainder] * is_left
    elif members := getattr(estimator, "transformer_list", getattr(estimator, "estimators", None)):
        inner = [member for _, member in members] if is_router(estimator) else ["passthrough"]
        inner += [estimator.final_estimator] if getattr(estimator, "passthrough", False) else []
    elif wrapped_by(estimator) and not hasattr(estimator, "get_support"):  # not a selector
        inner = [estimator.estimator] if hasattr(estimator, "estimator") else ["passthrough"]
    else:
        return True
    return any(_reads_column(part, name, position) for part in inner)
