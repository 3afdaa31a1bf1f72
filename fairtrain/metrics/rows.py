"""The rows that a model is measured on, and the rules for measuring, by default its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.attribute import find_attribute
from ..core.columns import as_columns, check_same_rows, column_names, is_frame, n_rows, take_rows
from ..core.criteria import Criterion, confusion_table, rates_of
from ..core.features import as_table
from ..core.groups import read_groups, warn_undefined
from ..core.labels import read_labels
from ..core.notices import listing
from ..core.outcomes import drop_weightless
from ..core.training import Targets
from .models import named_groups, setting

_DEFAULT_RULES = {
    "criterion": "demographic_parity",
    "pos_label": None,
    "intersectional": True,
    "missing_groups": "raise",
}


@dataclass(frozen=True)
class Rows:
    """Rows as the user's estimators take them, and as ``targets`` for counting."""

    X: Any
    y: Any
    groups: Any
    targets: Targets
    classes: list[Any]
    pos_label: Any

    def take(self, rows: np.ndarray) -> "Rows":
        X, y, groups = (take_rows(data, rows) for data in (self.X, self.y, self.groups))
        y, groups = by_position(X, y, groups)
        return Rows(X, y, groups, self.targets.take(rows), self.classes, self.pos_label)

    def attribute_columns(self) -> list[tuple[Any, int]]:
        """The name and the position of each column of X that is the attribute."""
        try:
            X = as_table(self.X)
        except ValueError:  # texts or records, for a pipeline that knows what to do with them
            return []
        names = column_names(X) if is_frame(X) else range(X.shape[1])
        found = find_attribute(X, self.targets.partitions, self.groups).positions
        return [(names[position], position) for position in found]

    def count(self, decisions: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """Every partition's confusion table, one below the other, and last that of all rows."""
        tables = [
            # One group more than there are, to count the rows whose group is missing.
            confusion_table(part.codes, part.n_groups + 1, self.targets.positive, decisions, weight)
            for part in self.targets.partitions
        ]
        return np.vstack([*(table[:-1] for table in tables), tables[0].sum(axis=0)])


def by_position(X: Any, *others: Any) -> list[Any]:
    """The others without their index, if X has none.

    With pandas output a transformer numbers such rows afresh, and would seem to reorder them.
    """
    if isinstance(X, pd.DataFrame):
        return list(others)
    kinds = pd.Series, pd.DataFrame
    return [x.reset_index(drop=True) if isinstance(x, kinds) else x for x in others]


def measuring_rules(estimators: Sequence[Any], given: dict[str, Any], y: Any) -> dict[str, Any]:
    """The rules for ``read_rows``: those given, or else the estimators', or else the defaults."""
    return {
        name: _shared_setting(estimators, name, default, y) if given[name] is None else given[name]
        for name, default in _DEFAULT_RULES.items()
    }


def _shared_setting(
    estimators: Sequence[Any], name: str, default: Any = None, y: Any = None
) -> Any:
    found = [value for each in estimators if (value := setting(each, name, y)) is not None]
    if any(not np.array_equal(np.ravel(value), np.ravel(found[0])) for value in found):
        advice = "sensitive_features" if name == "sensitive_columns" else name
        raise ValueError(
            f"The estimators differ in {name}: {listing(dict.fromkeys(map(str, found)))}. Pass "
            f"{advice} to say what all of them are measured by."
        )
    return found[0] if found else default


def groups_of(estimators: Sequence[Any], X: Any, sensitive_features: Any) -> Any:
    if sensitive_features is not None:
        return sensitive_features
    if _shared_setting(estimators, "sensitive_columns") is None:
        raise ValueError(
            "Each row's group is needed. Pass sensitive_features, or name a column of X in the "
            "estimator's sensitive_columns."
            + (f" The columns of X are {listing(column_names(X), 40)}." if is_frame(X) else "")
        )
    return next(found for each in estimators if (found := named_groups(each, X)) is not None)


def read_rows(
    X: Any,
    y: Any,
    groups: Any,
    sample_weight: Any,
    *,
    criterion: Criterion,
    pos_label: Any,
    needs_pos_label: bool = True,
    classes: Any = None,
    **group_rules: Any,
) -> tuple[Rows, np.ndarray | None]:
    """The checked rows, and the positions of those kept if some had weight 0.

    ``classes`` are a fitted model's, since a small fold may lack one that the model knows.
    """
    as_columns(groups, "sensitive_features")
    check_same_rows(X=X, y=y, sensitive_features=groups, sample_weight=sample_weight)
    weight, kept, (X, y, groups) = drop_weightless(sample_weight, n_rows(X), X, y, groups)
    labels = {"y": y} if classes is None else {"y": y, "classes_": classes}
    classes, pos_label, (positive, *_) = read_labels(
        labels, pos_label, needs_pos_label=needs_pos_label
    )
    targets = Targets(
        positive, weight, read_groups(groups, weighted=weight is not None, **group_rules)
    )
    for partition, table in zip(targets.partitions, targets.tables(positive), strict=True):
        warn_undefined(partition, table, rates_of(criterion))
    y, groups = by_position(X, y, groups)
    return Rows(X, y, groups, targets, classes, pos_label), kept
