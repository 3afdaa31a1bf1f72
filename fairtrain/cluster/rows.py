"""The rows of one partition, and the few of them that stand for all on the client."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.attribute import sensitive_positions
from ..data.columns import (
    FEWEST_ROWS,
    as_columns,
    check_same_rows,
    column_names,
    factorize,
    is_frame,
    n_rows,
    read_weights,
    take_rows,
)
from ..data.copies import first_rows
from ..data.reader import InputRules
from ..data.tables import as_table, columns_at

_MOST_COMBINATIONS = 20_000  # five times what the most groups, two labels and two decisions make
_EXAMPLES = 2 * FEWEST_ROWS  # of each combination: enough that no group passes for a person


@dataclass(frozen=True)
class Rows:
    """``inputs`` are ``read_sample``'s. A row's combination is its labels and groups together.

    ``totals`` has, for each row, how many rows it stands for, their weight and their squared
    weights.
    """

    rules: InputRules
    inputs: dict[str, Any]
    totals: np.ndarray

    @classmethod
    def read(cls, rules: InputRules, part: dict[str, Any]) -> Self | None:
        """Those with a weight above 0, or None if there are none."""
        check_same_rows(**part)
        inputs = {name: x for name, x in part.items() if name != "sample_weight"}
        size, given = n_rows(next(iter(inputs.values()))), part.get("sample_weight")
        if not size or (given is not None and np.array_equal(given, np.zeros(size))):
            return None
        if "X" in inputs:
            inputs["X"] = as_table(inputs["X"])
        if (weight := read_weights(given, size)) is None:
            return cls(rules, inputs, np.broadcast_to(1.0, (size, 3)))
        rows = cls(rules, inputs, np.column_stack([np.ones(size), weight, weight**2]))
        return rows if weight.all() else rows.take(np.flatnonzero(weight))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        inputs = {name: stacked([x.inputs[name] for x in parts]) for name in parts[0].inputs}
        return cls(parts[0].rules, inputs, stacked([x.totals for x in parts]))

    @property
    def weight(self) -> np.ndarray | None:
        return None if (self.totals[:, 1] == 1).all() else self.totals[:, 1].copy()

    def take(self, rows: np.ndarray) -> Self:
        inputs = {name: take_rows(x, rows) for name, x in self.inputs.items()}
        return replace(self, inputs=inputs, totals=self.totals[rows])

    def combinations(self) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
        """Each row's, numbered as they first occur, and the values that make each one."""
        X, named = self.inputs.get("X"), self.rules.sensitive_columns
        columns = [x for name, x in self.inputs.items() if name != "X"]
        if named is not None:
            columns.append(columns_at(X, sensitive_positions(X, named)))
        names = column_names(X) if is_frame(X) else []
        columns += [self.inputs["X"][x.within] for x in self.rules.groupings if x.within in names]
        read = [factorize(column) for x in columns for _, column in as_columns(x, "The input")]
        numbers = _joint([codes for codes, _ in read])
        if len(firsts := first_rows(numbers)) > _MOST_COMBINATIONS:
            raise ValueError(
                f"The labels and groups form over {_MOST_COMBINATIONS:,} combinations. Dask input "
                "needs class labels, and groups that many rows share: bin any quantity first."
            )
        values = [[x[code] if code >= 0 else None for code in codes[firsts]] for codes, x in read]
        return numbers, list(zip(*values, strict=True))

    def examples(self, suspects: Sequence[int] = ()) -> Self:
        """A few rows of each combination, of which the first also stands for all others.

        They include any that show the columns of X at ``suspects`` to vary within a combination.
        """
        numbers, _ = self.combinations()
        kept = [_first_few(numbers)]
        for position in suspects:
            ((_, column),) = as_columns(columns_at(self.inputs["X"], [position]), "X")
            distinct = first_rows(_joint([numbers, factorize(column)[0]]))
            kept.append(distinct[_first_few(numbers[distinct])])
        rows = np.unique(np.concatenate(kept))
        examples, firsts = self.take(rows), first_rows(numbers[rows])
        numbers[rows] = len(firsts)  # a spare bin, which leaves the others in their own
        rest = [np.bincount(numbers, column)[:-1] for column in self.totals.T]
        examples.totals[firsts] += np.transpose(rest)
        return examples


def stacked(parts: Sequence[Any]) -> Any:
    """The rows of each in turn, in the container that they came in."""
    if parts[0] is None:
        return None
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts, ignore_index=True)
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def _joint(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Number the rows' distinct sets of codes, as they first occur."""
    keys, span = columns[0].astype(np.int64), int(columns[0].max()) + 2
    for codes in columns[1:]:
        if span > 2**31:  # the next product might overflow
            keys, distinct = pd.factorize(keys)
            span = len(distinct)
        size = int(codes.max()) + 2  # with -1, for a missing value
        keys *= size
        keys += codes
        span *= size
    # Without a hint, pandas would size its hash table for as many values as there are rows.
    return pd.factorize(keys, size_hint=min(span, _MOST_COMBINATIONS))[0]


def _first_few(numbers: np.ndarray) -> np.ndarray:
    """The first rows of each combination, in no order."""
    order = np.argsort(numbers.astype(np.int16), kind="stable")  # in linear time, for 16 bits
    counts = np.bincount(numbers)
    starts, ranks = counts.cumsum() - counts, np.arange(_EXAMPLES)
    return order[(starts[:, None] + ranks)[ranks < counts[:, None]]]
