"""The one rule for which columns of X are the sensitive attribute.

A column is the attribute if ``sensitive_columns`` names it, if it has the name of a sensitive
feature, or if it only restates the groups: it has one value in each group, and not the same in all.
"""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..utils.notices import listing, one_at_a_time
from .columns import FEWEST_ROWS, Columns, as_columns, column_names, is_frame, spelling, take_rows
from .levels import meaning
from .partition import Partition
from .tables import Matrix, columns_at

_SCREENED_ROWS = 48  # an ordinary column varies within a group long before this many rows
_MOST_ENTRIES = 2**22  # compared at once


@dataclass(frozen=True)
class Attribute:
    """The positions in X of the attribute: by name, and by content alone."""

    named: list[int]
    restated: list[int]

    @property
    def positions(self) -> list[int]:
        return self.named + self.restated


def find_attribute(
    X: Matrix,
    partitions: list[Partition],
    sensitive_features: Any,
    sensitive_columns: Columns = None,
    strata: Collection[Any] = (),
) -> Attribute:
    """``X`` is from ``as_table``, and ``partitions`` are its rows' groups.

    ``strata`` names those of ``sensitive_features`` that are not the attribute.
    """
    named = [] if sensitive_columns is None else sensitive_positions(X, sensitive_columns)
    if sensitive_features is not None and is_frame(X):
        # "Sex" and " sex" are the attribute as much as "sex" is.
        columns = as_columns(sensitive_features, "sensitive_features")
        passed = {
            spelling(name) for name, _ in columns if isinstance(name, str) and name not in strata
        }
        names = enumerate(column_names(X))
        named += [p for p, x in names if isinstance(x, str) and spelling(x) in passed]
        named = list(dict.fromkeys(named))
    return Attribute(named, _restating(X, partitions, named) if partitions else [])


def sensitive_positions(X: Matrix, sensitive_columns: Any) -> list[int]:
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


def _restating(X: Matrix, partitions: list[Partition], named: list[int]) -> list[int]:
    """Most columns are cleared on a few rows, and only the rest are read whole."""
    groups = _joint_codes(partitions)
    last = np.full(groups.max() + 2, -1, dtype=np.int32)
    last[groups] = np.arange(len(groups), dtype=np.int32)
    rows = np.concatenate(
        [last[last >= 0], np.arange(0, len(groups), 1 + len(groups) // _SCREENED_ROWS)]
    )
    suspects = np.delete(np.arange(X.shape[1]), named)
    if len(suspects):
        suspects = _set_by_group(take_rows(X, rows), groups[rows], suspects, is_whole=False)
    return _set_by_group(X, groups, suspects, is_whole=True).tolist() if len(suspects) else []


def _joint_codes(partitions: list[Partition]) -> np.ndarray:
    """Each row's combination of groups, or -1 if one of them is missing."""
    codes = partitions[0].codes
    for part in partitions[1:]:
        codes = pd.factorize(codes * np.intp(part.n_groups + 1) + part.codes)[0]
    known = np.logical_and.reduce([part.codes < part.n_groups for part in partitions])
    return np.where(known, codes, -1)


def _set_by_group(
    X: Matrix, groups: np.ndarray, columns: np.ndarray, *, is_whole: bool
) -> np.ndarray:
    """Those of ``columns`` that these rows show to restate the groups, or leave in doubt."""
    sizes = np.bincount(groups + 1)[1:]
    # Any column has one value in a group of one row.
    order = np.flatnonzero(np.append(sizes > is_whole, False)[groups])
    order = order[np.argsort(groups[order], kind="stable")]
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    if len(starts) < 2:
        return columns[:0]
    sizes, found = np.diff(starts, append=len(order))[:, None], [columns[:0]]
    if sparse.issparse(X):  # such a column is stored in every row of some group
        members = np.ones(len(order)), order, np.append(starts, len(order))
        stored = (sparse.csr_array(members, (len(starts), X.shape[0])) @ X.astype(bool)).tocoo()
        columns = np.intersect1d(columns, stored.col[stored.data == sizes[stored.row, 0]])
    size = 1 + _MOST_ENTRIES // len(groups)
    for part in (columns[i : i + size] for i in range(0, len(columns), size)):
        values = comparable(columns_at(X, part.tolist()))[order]
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        n_known = np.add.reduceat(values == values, starts, dtype=np.intp)
        # A copy with gaps counts if groups of some size differ in it; so does a dummy of 1 or NaN.
        has_gaps = ((n_known > 0) & (n_known < sizes)).any(axis=0)
        shown = np.where((n_known >= FEWEST_ROWS * is_whole) | ~has_gaps, low, np.nan)
        varies = np.fmin.reduce(shown) < np.fmax.reduce(shown)
        varies |= (n_known < sizes).any(axis=0) & n_known.any(axis=0) & ~(has_gaps & is_whole)
        found.append(part[varies & ~(low < high).any(axis=0)])
    return np.concatenate(found)


@one_at_a_time
def comparable(X: Matrix) -> np.ndarray:
    """Numbers that are equal where a column's cells mean the same, and NaN where it has none."""
    values = X.toarray() if sparse.issparse(X) else np.asarray(X)
    if values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    try:
        codes, distinct = pd.factorize(values.ravel())
    except TypeError:  # cells such as lists, for a pipeline that knows what to do with them
        codes, distinct = pd.factorize(np.frompyfunc(str, 1, 1)(values.ravel()))
    meanings: dict[Any, float] = {"": np.nan}
    spelt = (meaning(x) if isinstance(x, str) else x for x in distinct)
    numbers = [meanings.setdefault(x, len(meanings)) for x in spelt]
    return np.array([*numbers, np.nan])[codes].reshape(values.shape)
