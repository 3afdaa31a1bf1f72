"""The rows that a model is measured on, and the rules for measuring, by default its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..data.attribute import find_attribute
from ..data.columns import Column, column_names, is_frame
from ..data.reader import InputRules, read_sample
from ..data.sample import Sample
from ..data.tables import GroupData, Table, as_table
from ..parity.criteria import rates_of
from ..parity.diagnostics import warn_undefined
from ..utils.notices import listing
from .structure import named_groups, setting

DEFAULT_RULES = {
    "criterion": "demographic_parity",
    "pos_label": None,
    "intersectional": True,
    "missing_groups": "raise",
    "favorable_label": None,
    "min_group_size": None,
}


def attribute_columns(sample: Sample) -> list[tuple[Any, int]]:
    """The name and the position of each column of X that is the attribute."""
    try:
        X = as_table(sample.X)
    except ValueError:  # texts or records, for a pipeline that knows what to do with them
        return []
    names = column_names(X) if is_frame(X) else range(X.shape[1])
    known = sample.attributes
    strata = {part.columns[0] for part in sample.partitions if part.has_strata}
    strata -= {column for part in known for column in part.columns}
    return [(names[p], p) for p in find_attribute(X, known, sample.groups, None, strata).positions]


def measuring_rules(estimators: Sequence[Any], given: dict[str, Any], y: Column) -> dict[str, Any]:
    """Those given, or else the estimators', or else the defaults."""
    return {
        name: shared_setting(estimators, name, default, y)
        if given.get(name) is None
        else given[name]
        for name, default in DEFAULT_RULES.items()
    }


def shared_setting(
    estimators: Sequence[BaseEstimator], name: str, default: Any = None, y: Column | None = None
) -> Any:
    found = [value for each in estimators if (value := setting(each, name, y)) is not None]
    if any(not np.array_equal(np.ravel(value), np.ravel(found[0])) for value in found):
        advice = "sensitive_features" if name == "sensitive_columns" else name
        raise ValueError(
            f"The estimators differ in {name}: {listing(dict.fromkeys(map(str, found)))}. Pass "
            f"{advice} to say what all of them are measured by."
        )
    return found[0] if found else default


def groups_of(estimators: Sequence[BaseEstimator], X: Table, given: GroupData) -> GroupData:
    if given is not None:
        return given
    if shared_setting(estimators, "sensitive_columns") is None:
        raise ValueError(
            "Each row's group is needed. Pass sensitive_features, or name a column of X in the "
            "estimator's sensitive_columns."
            + (f" The columns of X are {listing(column_names(X), 40)}." if is_frame(X) else "")
        )
    return next(found for each in estimators if (found := named_groups(each, X)) is not None)


def read_measured(
    rules: dict[str, Any], sample_weight: ArrayLike | None, needs_pos_label: bool, **inputs: Any
) -> Sample:
    """Read rows by the result of ``measuring_rules``, and by a policy's ``groupings`` if given."""
    reading = {name: x for name, x in rules.items() if name not in ("criterion", "favorable_label")}
    given = InputRules(**reading, groupings=inputs.pop("groupings", ()))
    sample = read_sample(given, sample_weight, needs_pos_label=needs_pos_label, **inputs)
    warn_undefined(sample, rates_of(rules["criterion"]))
    return sample
