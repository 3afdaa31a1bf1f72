"""The input rules that every learner shares, from the arguments of ``fit`` to a training set."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from .attribute import Attribute, find_attribute, sensitive_positions
from .columns import check_same_rows, column_names, is_frame, take_rows
from .features import (
    Features,
    Schema,
    as_table,
    column_name,
    columns_at,
    encode_features,
    feature_positions,
    learn_features,
    new_schema,
    select_columns,
)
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
    optional and not given, ``classes`` is None and no row is positive. ``restated`` lists the
    columns that were left out for only restating the groups.
    """

    X: Any
    schema: Schema
    classes: np.ndarray | None
    pos_label: Any
    targets: Targets
    restated: list[int]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, X=take_rows(self.X, rows), targets=self.targets.take(rows))

    def features(self, *, keep_nan: bool = False, missing_is_rare: bool = False) -> Features:
        targets, options = self.targets, {"keep_nan": keep_nan, "missing_is_rare": missing_is_rare}
        outcomes = [targets.positive, *(partition.codes for partition in targets.partitions)]
        return learn_features(self.X, self.schema, targets.weight, outcomes, **options)

    def encode(self, schema: Schema) -> Features:
        """These rows as ``schema`` encodes them, which may have left out further columns."""
        used = set(feature_positions(schema))
        kept = [i for i, position in enumerate(feature_positions(self.schema)) if position in used]
        return encode_features(columns_at(self.X, kept), schema)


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
    _check_source_of_groups(estimator, X, sensitive_features, needs_groups)
    named = getattr(estimator, "sensitive_columns", None)
    schema = new_schema(X, [] if named is None else sensitive_positions(X, named), [])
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
            weighted=weight is not None,
        )
    keep = getattr(estimator, "use_sensitive_columns", False)
    check_flags(use_sensitive_columns=keep)
    attribute = Attribute([], [])
    if not keep:
        known = partitions
        if named is not None and not needs_groups:
            with suppress(ValueError):  # columns that are only left out need not be groups
                known = read_groups(columns_at(X, schema["sensitive"]), missing_groups="ignore")
        attribute = find_attribute(X, known, sensitive_features, named)
        schema = _leave_out(schema, attribute)
    features = select_columns(X, schema, None, type(estimator).__name__)
    targets = Targets(positive, weight, partitions)
    return TrainingSet(features, schema, classes, pos_label, targets, attribute.restated)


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


def _check_source_of_groups(estimator: Any, X: Any, sensitive_features: Any, needed: bool) -> None:
    named = getattr(estimator, "sensitive_columns", None)
    if named is not None and sensitive_features is not None:
        raise ValueError(
            "Both sensitive_columns and sensitive_features were given. Use one: name columns of X "
            "in the constructor, or pass the groups to fit."
        )
    if named is None and sensitive_features is None and needed:
        choices = f" The columns of X are {listing(column_names(X), 40)}." if is_frame(X) else ""
        raise ValueError(
            f"{type(estimator).__name__} needs each row's group. Pass sensitive_features to fit, "
            f"or name a column of X in sensitive_columns.{choices}"
        )


def _leave_out(schema: Schema, attribute: Attribute) -> Schema:
    if len(attribute.positions) == schema["width"]:
        raise ValueError(
            "X has no columns besides the sensitive ones, and those that restate them."
        )
    if attribute.restated:
        warn(
            f"The columns {listing(column_name(schema, p) for p in attribute.restated)} only "
            "restate the groups, so the model does not use them. Where it may use the group, set "
            "use_sensitive_columns=True."
        )
    return {**schema, "left_out": attribute.positions}
