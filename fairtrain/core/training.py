"""The input rules that every learner shares, from the arguments of ``fit`` to a training set."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from .columns import as_columns, check_same_rows, column_names, is_frame, spelling, take_rows
from .features import Schema, as_table, columns_at, new_schema, select_columns
from .groups import Partition, read_groups
from .labels import read_labels, resolve_label
from .notices import listing, warn
from .outcomes import drop_weightless
from .parameters import check_flags, check_number


@dataclass(frozen=True)
class Targets:
    """What is known about each row besides its features. No weight is 0; None means all 1."""

    positive: np.ndarray
    weight: np.ndarray | None
    partitions: list[Partition]

    def __len__(self) -> int:
        return len(self.positive)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self,
            positive=self.positive[rows],
            weight=None if self.weight is None else self.weight[rows],
            partitions=[partition.take(rows) for partition in self.partitions],
        )

    def error_rate(self, decisions: np.ndarray) -> float:
        """Over all rows, with or without a group."""
        return float(np.average(decisions != self.positive, weights=self.weight))

    def loss_weights(self, by_class: np.ndarray) -> np.ndarray | None:
        """The sample weights times the weights of the negative and the positive class."""
        if (by_class == 1).all():
            return self.weight
        weights = by_class.take(self.positive.view(np.int8))
        return weights if self.weight is None else weights * self.weight

    def tables(self, decisions: np.ndarray) -> list[np.ndarray]:
        return [part.table(self.positive, decisions, self.weight) for part in self.partitions]


@dataclass(frozen=True)
class TrainingSet:
    """Checked arguments of ``fit``, without the rows of weight 0.

    ``X`` holds the feature columns, not yet encoded and in the user's container. Where ``y`` was
    optional and not given, ``classes`` is None and no row is positive.
    """

    X: Any
    schema: Schema
    classes: np.ndarray | None
    pos_label: Any
    targets: Targets

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, X=take_rows(self.X, rows), targets=self.targets.take(rows))


def read_training_set(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    sensitive_features: Any,
    *,
    needs_pos_label: bool,
    needs_y: bool = True,
    needs_groups: bool = True,
) -> TrainingSet:
    """Apply the shared rules.

    They are set by the estimator's ``sensitive_columns``, ``use_sensitive_columns``,
    ``intersectional``, ``missing_groups`` and ``pos_label``, where it has those parameters.
    """
    X = as_table(X)
    y, sample_weight = _indexable(y), _indexable(sample_weight)
    if _lists_columns(sensitive_features, X):
        raise ValueError(
            "sensitive_features takes each row's group. To name columns of X, pass "
            f"sensitive_columns={sensitive_features!r} to the constructor."
        )
    check_same_rows(X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight)
    schema = _find_sensitive_columns(estimator, X, sensitive_features, needs_groups)
    weight, _, (X, y, sensitive_features) = drop_weightless(
        sample_weight, X.shape[0], X, y, sensitive_features
    )
    classes, pos_label, positive = None, None, np.zeros(X.shape[0], dtype=bool)
    if needs_y or y is not None:
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        labels, pos_label, (positive,) = read_labels(
            {"y": y}, getattr(estimator, "pos_label", None), needs_pos_label=needs_pos_label
        )
        classes = _classes_array(labels, y)
    partitions = []
    if needs_groups:
        partitions = read_groups(
            columns_at(X, schema["sensitive"]) if schema["sensitive"] else sensitive_features,
            intersectional=getattr(estimator, "intersectional", True),
            missing_groups=getattr(estimator, "missing_groups", "raise"),
        )
    features = select_columns(X, schema, None, type(estimator).__name__)
    return TrainingSet(features, schema, classes, pos_label, Targets(positive, weight, partitions))


def class_weights(data: TrainingSet, class_weight: Any) -> np.ndarray:
    """The weights of the negative and the positive class, read as in scikit-learn."""
    if class_weight is None or data.classes is None:
        return np.ones(2)
    if isinstance(class_weight, dict):
        for label, weight in class_weight.items():
            resolve_label("A key of class_weight", label, data.classes.tolist())
            check_number(f"class_weight[{label!r}]", weight, 0, ends="()")
        labels = sorted(data.classes.tolist(), key=lambda label: label == data.pos_label)
        return np.array([class_weight.get(label, 1) for label in labels], dtype=float)
    if class_weight == "balanced":
        totals = np.bincount(data.targets.positive, data.targets.weight)
        return totals.mean() / totals
    raise ValueError(f'class_weight must be a dict or "balanced"; got {class_weight!r}.')


def _lists_columns(data: Any, X: Any) -> bool:
    if not (isinstance(data, list) and 0 < len(data) < X.shape[0] and is_frame(X)):
        return False
    return all(isinstance(name, str) and name in column_names(X) for name in data)


def _indexable(data: Any) -> Any:
    return np.asarray(data) if hasattr(data, "__array__") and not hasattr(data, "shape") else data


def _classes_array(labels: list[Any], y: Any) -> np.ndarray:
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return np.array(labels, dtype=dtype)
    return np.array(labels, dtype=object if any(isinstance(x, str) for x in labels) else None)


def _find_sensitive_columns(
    estimator: Any, X: Any, sensitive_features: Any, needs_groups: bool
) -> Schema:
    named = getattr(estimator, "sensitive_columns", None)
    keep = getattr(estimator, "use_sensitive_columns", False)
    check_flags(use_sensitive_columns=keep)
    names = column_names(X) if is_frame(X) else []
    if named is not None and sensitive_features is not None:
        raise ValueError(
            "Both sensitive_columns and sensitive_features were given. Use one: name columns of X "
            "in the constructor, or pass the groups to fit."
        )
    if named is None and sensitive_features is None and needs_groups:
        choices = f" The columns of X are {listing(names, 40)}." if names else ""
        raise ValueError(
            f"{type(estimator).__name__} needs each row's group. Pass sensitive_features to fit, "
            f"or name a column of X in sensitive_columns.{choices}"
        )
    sensitive = in_x = [] if named is None else sensitive_positions(X, named)
    if sensitive_features is not None and (names or not hasattr(sensitive_features, "shape")):
        columns = as_columns(sensitive_features, "sensitive_features")
        # "Sex" and " sex" are the attribute as much as "sex" is.
        if passed := {spelling(name) for name, _ in columns if isinstance(name, str)}:
            in_x = [p for p, x in enumerate(names) if isinstance(x, str) and spelling(x) in passed]
    if not keep and len(in_x) == X.shape[1]:
        raise ValueError("X has no columns besides the sensitive ones.")
    return new_schema(X, sensitive, [] if keep else in_x)


def sensitive_positions(X: Any, sensitive_columns: Any) -> list[int]:
    """Where the named columns are. An integer that is not a column's name is a position."""
    names, width = column_names(X) if is_frame(X) else [], X.shape[1]
    wanted = [sensitive_columns] if np.isscalar(sensitive_columns) else list(sensitive_columns)
    if not wanted:
        raise ValueError("sensitive_columns is empty; name at least one column of X.")
    positions = []
    for column in wanted:
        if column in names:
            positions.append(names.index(column))
        elif isinstance(column, Integral) and -width <= int(column) < width:
            positions.append(int(column) % width)
        elif names:
            raise ValueError(
                f"sensitive_columns names {column!r}, but the columns of X are "
                f"{listing(names, 40)}."
            )
        else:
            raise ValueError(
                f"sensitive_columns names {column!r}, but X has {width} columns without names. "
                "Give a position, or pass a DataFrame; in a Pipeline, call "
                'set_output(transform="pandas").'
            )
    return list(dict.fromkeys(positions))
