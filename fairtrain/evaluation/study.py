"""The rows and splits that every candidate of a frontier or a comparison shares, read once."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..core.columns import as_columns, check_same_rows, column_names, is_frame, n_rows, take_rows
from ..core.criteria import Criterion, confusion_table, rates_of
from ..core.groups import read_groups, warn_undefined
from ..core.labels import read_labels
from ..core.notices import listing
from ..core.outcomes import drop_weightless
from ..core.parameters import check_integer
from ..core.splits import stratified_positions
from ..core.training import Targets
from ..metrics.models import named_groups, setting

Split = tuple[np.ndarray, np.ndarray]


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
        return Rows(X, y, groups, self.targets.take(rows), self.classes, self.pos_label)

    @property
    def columns_in_x(self) -> list[str]:
        """The columns of X that have the name of a sensitive feature."""
        names = column_names(self.X) if is_frame(self.X) else []
        given = [name for name, _ in as_columns(self.groups, "sensitive_features")]
        return [name for name in given if isinstance(name, str) and name in names]

    def count(self, decisions: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """Every partition's confusion table, one below the other, and last that of all rows."""
        tables = [
            # One group more than there are, to count the rows whose group is missing.
            confusion_table(part.codes, part.n_groups + 1, self.targets.positive, decisions, weight)
            for part in self.targets.partitions
        ]
        return np.vstack([*(table[:-1] for table in tables), tables[0].sum(axis=0)])


def shared_setting(estimators: Sequence[Any], name: str, given: Any, default: Any = None) -> Any:
    """The argument if it was given, or else the value that the estimators agree on."""
    if given is not None:
        return given
    found = [value for each in estimators if (value := setting(each, name)) is not None]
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
    if shared_setting(estimators, "sensitive_columns", None) is None:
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
    **group_rules: Any,
) -> tuple[Rows, np.ndarray | None]:
    """The checked rows, and the positions of those kept if some had weight 0."""
    as_columns(groups, "sensitive_features")
    check_same_rows(X=X, y=y, sensitive_features=groups, sample_weight=sample_weight)
    weight, kept, (X, y, groups) = drop_weightless(sample_weight, n_rows(X), X, y, groups)
    classes, pos_label, (positive,) = read_labels({"y": y}, pos_label, needs_pos_label=True)
    targets = Targets(positive, weight, read_groups(groups, **group_rules))
    for partition, table in zip(targets.partitions, targets.tables(positive), strict=True):
        warn_undefined(partition, table, rates_of(criterion))
    return Rows(X, y, groups, targets, classes, pos_label), kept


def make_splits(
    cv: Any, rows: Rows, kept: np.ndarray | None, n_given: int, random_state: Any
) -> tuple[list[Split], str]:
    """The splits as positions among ``rows``, and a description that holds no row."""
    if isinstance(cv, Integral | float | str) or cv is None:
        n_folds: Any = 5 if cv is None else cv
        check_integer("cv", n_folds, 2)
        fold = (stratified_positions(rows.targets, random_state) * n_folds).astype(int)
        splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
        description = f"{n_folds} folds, stratified by group and label"
    elif hasattr(cv, "split") and not hasattr(cv, "test_fold"):
        splits, description = list(cv.split(rows.X, rows.y)), " ".join(repr(cv).split())
    else:
        # These positions count the user's rows, among them those dropped for a weight of 0.
        position = np.full(n_given, -1)
        position[slice(None) if kept is None else kept] = np.arange(len(rows.targets))
        given = [
            (position[a], position[b]) for a, b in (cv.split() if hasattr(cv, "split") else cv)
        ]
        splits = [(train[train >= 0], test[test >= 0]) for train, test in given]
        description = f"{len(splits)} given splits"
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError(
            f"cv ({description}) leaves no training or no test rows in a split of these "
            f"{len(rows.targets)} rows. Use fewer folds."
        )
    return splits, description


def distinct_share(splits: Sequence[Split], n_samples: int) -> float:
    """Distinct test rows over all test rows: 1 for folds, less when splits test a row again."""
    times_tested = np.bincount(np.concatenate([test for _, test in splits]), minlength=n_samples)
    return float(np.count_nonzero(times_tested) / times_tested.sum())
