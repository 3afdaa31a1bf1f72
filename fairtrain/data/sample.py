"""The checked rows that every learner, metric and audit works on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .columns import Label, are_repeats, take_rows
from .copies import Copies
from .features import Features, encode_features, learn_features
from .labels import labels_of
from .partition import Partition, confusion_table
from .schema import Schema, feature_positions
from .tables import Matrix, as_table, columns_at


@dataclass(frozen=True)
class Sample:
    """What ``read_sample`` returns. No weight is 0, and None means that all are 1.

    ``positive`` says which rows have ``pos_label``, and ``decisions`` which were given it.
    ``knows_pos_label`` is False where either class would do, and the second was taken. ``X``, ``y``
    and ``groups`` are in the user's containers, and ``kept`` lists the input rows if some were
    dropped for a weight of 0. ``schema`` says which columns of ``X`` are features.

    For regression, ``target`` has the numbers. There are no classes, and the rows above the mean
    are ``positive``, which serves to stratify them.

    ``originals`` is set by ``with_originals``, for a split: rows with the same number are copies of
    one observation, as a whole weight then is too.

    If the rows are on a cluster, each row here ``stands_for`` so many that have its label and
    groups, and has their total weight.
    """

    positive: np.ndarray
    weight: np.ndarray | None
    partitions: list[Partition]
    classes: np.ndarray = field(default_factory=lambda: np.empty(0))
    pos_label: Label = None
    knows_pos_label: bool = True
    decisions: np.ndarray | None = None
    scores: np.ndarray | None = None
    target: np.ndarray | None = None
    X: Matrix = None
    y: Any = None
    groups: Any = None
    kept: np.ndarray | None = None
    originals: np.ndarray | None = None
    stands_for: np.ndarray | None = None
    schema: Schema = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positive)

    def take(self, rows: np.ndarray | slice) -> Self:
        arrays = ("positive", "weight", "decisions", "scores", "target", "originals", "stands_for")
        taken = {name: take_rows(vars(self)[name], rows) for name in (*arrays, "X", "y", "groups")}
        taken["y"], taken["groups"] = by_position(taken["X"], taken["y"], taken["groups"])
        return replace(self, partitions=[part.take(rows) for part in self.partitions], **taken)

    @cached_property
    def outcomes(self) -> Self:
        """The same rows without the user's containers, which are slow to take rows from."""
        return replace(self, X=None, y=None, groups=None)

    @property
    def attributes(self) -> list[Partition]:
        """The partitions by known groups, without the strata that they are compared in."""
        return [part.without_strata() for part in self.partitions if not part.estimate]

    @property
    def sign(self) -> int:
        """Turns the log-odds of ``pos_label`` into those of ``classes[1]``, and back."""
        return 1 if len(self.classes) < 2 or self.pos_label == self.classes[1] else -1

    @cached_property
    def error_sign(self) -> np.ndarray:
        """The sign of a score that gets each row wrong."""
        return 1 - 2 * self.positive.view(np.int8)

    @cached_property
    def cells(self) -> list[np.ndarray]:
        """For each partition, each row's ``2 * group + label``."""
        return [part.codes * np.int16(2) + self.positive for part in self.partitions]

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weight is None else values * self.weight

    def labels(self, positive: np.ndarray) -> np.ndarray:
        """From "is it ``pos_label``?" to the user's labels."""
        return labels_of(positive, self.classes, self.pos_label)

    def tables(self, decisions: np.ndarray) -> list[np.ndarray]:
        """The confusion table of each partition."""
        return [part.table(self.positive, decisions, self.weight) for part in self.partitions]

    def decision_tables(self) -> list[np.ndarray]:
        assert self.decisions is not None
        return self.tables(self.decisions)

    def overall_table(self, decisions: np.ndarray) -> np.ndarray:
        """The counts over all rows, with or without a group."""
        return confusion_table(
            np.zeros(len(self), np.int8), 1, self.positive, decisions, self.weight
        )[0]

    @property
    def has_counts(self) -> bool:
        """After ``with_originals``: whether a weight of 3 is three observations that tie."""
        return self.originals is None and self.weight is not None and are_repeats(self.weight)

    def with_originals(self) -> Self:
        """Find the copies, if chance can be ruled out as the cause of identical rows."""
        if not self.schema:
            return self
        outcomes = [self.positive, *(partition.codes for partition in self.partitions)]
        return replace(self, originals=Copies.of(as_table(self.X), outcomes).originals)

    def feature_columns(self, schema: Schema | None = None) -> Any:
        return columns_at(self.X, feature_positions(schema or self.schema))

    def features(self, *, keep_nan: bool = False, missing_is_rare: bool = False) -> Features:
        """The feature columns, with their encoding learned from these rows."""
        outcomes = [self.positive, *(partition.codes for partition in self.partitions)]
        options = {"keep_nan": keep_nan, "missing_is_rare": missing_is_rare}
        return learn_features(self.feature_columns(), self.schema, self.weight, outcomes, **options)

    def encode(self, schema: Schema) -> Features:
        """The feature columns, as other rows' ``features`` were encoded."""
        return encode_features(self.feature_columns(schema), schema)


def by_position(X: object, *others: Any) -> list[Any]:
    """The others without their index, if X has none.

    With pandas output a transformer numbers such rows afresh, and would seem to reorder them.
    """
    if isinstance(X, pd.DataFrame):
        return list(others)
    kinds = pd.Series, pd.DataFrame
    return [x.reset_index(drop=True) if isinstance(x, kinds) else x for x in others]
