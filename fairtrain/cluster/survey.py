"""Sums over each column of X, from which the client learns how to encode it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.columns import factorize, is_frame
from ..data.features import check_any_feature, learn_category
from ..data.levels import read_values
from ..data.missing import are_empty, column_means, count_by_column, filled, missing_shares
from ..data.numbers import as_numbers, numbers_of, numeric_columns
from ..data.schema import Schema, column_name, feature_positions
from ..data.tables import Matrix

_MOST_VALUES = 100_000  # of one text column; an identifier would bring every row to the client


@dataclass(frozen=True)
class Survey:
    """``numbers`` has three rows: each column's count of numbers, their weight and weighted sum.

    ``texts`` has, for the position of any other column, the rows and the weight of each value.
    ``declared`` are the positions of categorical columns. ``sizes`` has the rows of each partition,
    by its number, and ``stored`` counts each column's entries if X is sparse.
    """

    sizes: dict[int, int]
    stored: np.ndarray
    weight: float
    numbers: np.ndarray
    texts: dict[int, dict[Any, np.ndarray]]
    declared: set[int]

    @cached_property
    def n_rows(self) -> int:
        return sum(self.sizes.values())

    @classmethod
    def of(cls, number: int, X: Matrix, weight: np.ndarray | None) -> Self:
        if not is_frame(X) and X.dtype.kind in "OSU":
            raise ValueError("A Dask array X must hold numbers. Pass text in a Dask DataFrame.")
        size, width = X.shape
        total = float(size if weight is None else weight.sum())
        is_numeric = numeric_columns(X) if is_frame(X) else [True] * width
        numeric = as_numbers(numbers_of(X, is_numeric))
        numbers, texts, declared = np.zeros((3, width)), {}, set()
        means, counts, shares = column_means(numeric, weight), size, np.ones(1)
        if not np.isfinite(means).all():
            means = column_means(filled(numeric, np.zeros(len(means)), []), weight)
            counts = size - count_by_column(numeric, np.isnan)
            shares = 1 - missing_shares(numeric, list(range(len(means))), weight)
        numbers[:, is_numeric] = np.broadcast_arrays(counts, total * shares, total * means)
        for position in np.flatnonzero(np.logical_not(is_numeric)).tolist():
            codes, values = factorize(column := X.iloc[:, position])
            sums = [np.bincount(codes + np.intp(1), x, len(values) + 1)[1:] for x in (None, weight)]
            texts[position] = dict(
                zip(values[: _MOST_VALUES + 1], np.transpose(sums), strict=False)
            )
            if isinstance(column.dtype, pd.CategoricalDtype):
                declared.add(position)
        stored = np.bincount(X.indices if sparse.issparse(X) else np.empty(0, int), minlength=width)
        return cls({number: size}, stored, total, numbers, texts, declared)

    def __add__(self, other: Self) -> Self:
        texts = {position: dict(values) for position, values in self.texts.items()}
        for position, values in other.texts.items():
            if len(own := texts.setdefault(position, {})) <= _MOST_VALUES:
                own.update({value: own.get(value, 0) + sums for value, sums in values.items()})
        sizes = self.sizes | other.sizes, self.stored + other.stored, self.weight + other.weight
        return type(self)(
            *sizes, self.numbers + other.numbers, texts, self.declared | other.declared
        )

    def complete(self, schema: Schema) -> Schema:
        """The schema that ``learn_features`` gives, except that copies count as distinct rows."""
        schema, numeric = {**schema, "categories": {}, "shares": {}}, []
        for position in feature_positions(schema):
            if self.texts.get(position):
                self._learn_text(schema, position)
            elif are_empty(self.n_rows - self.numbers[0, position], self.n_rows):
                schema["left_out"] = [*schema["left_out"], position]
            else:
                numeric.append(position)
        check_any_feature(schema)
        counts, weights, sums = self.numbers[:, numeric]
        schema["typical"] = sums / weights
        schema["missing"] = np.flatnonzero(counts < self.n_rows).tolist()
        if schema["missing"]:
            schema["missing_shares"] = 1 - weights[schema["missing"]] / self.weight
        return schema

    def _learn_text(self, schema: Schema, position: int) -> None:
        name, found = column_name(schema, position), self.texts[position]
        if self.numbers[0, position]:
            raise ValueError(
                f"The column {name!r} holds numbers in some partitions and text in others. Give "
                "it one type, for example with astype."
            )
        if len(found) > _MOST_VALUES:
            raise ValueError(
                f"The column {name!r} has over {_MOST_VALUES:,} different values, which is too "
                "many for Dask input. Leave it out if it is an identifier, or merge its values."
            )
        lacking = np.array([self.n_rows, self.weight]) - np.sum(list(found.values()), axis=0)
        if lacking[0]:
            found = {**found, None: lacking}
        rows, weights = np.transpose(list(found.values()))
        column = pd.Series(list(found), dtype="category" if position in self.declared else object)
        learn_category(
            schema,
            position,
            *read_values(name, column),
            weights,
            distinct_rows=lambda codes: np.bincount(codes, rows),
            stands_for=rows,
        )
