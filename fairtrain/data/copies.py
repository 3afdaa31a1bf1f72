"""Rows that are copies of one observation, as after oversampling."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..utils.threads import map_rows
from .columns import FEWEST_ROWS, as_columns, factorize, is_frame
from .tables import Matrix

# With fewer distinct values, a column of numbers or of codes may list kinds and not people.
_FEWEST_NUMBERS, _FEWEST_CODES = 20, 100
_MOST_COPIED = 0.02  # a value on a larger share of the rows is no one person's


class Copies:
    """Identical rows are copies only where chance is ruled out.

    That takes a column that tells nearly all the other rows apart, and identical features that
    nearly always come with the same ``outcomes`` (label and groups).
    """

    def __init__(
        self,
        numeric: np.ndarray | sparse.csr_array,
        codes: Sequence[np.ndarray],
        outcomes: Sequence[np.ndarray],
    ) -> None:
        self.numeric, self.codes, self.outcomes = numeric, codes, outcomes

    @classmethod
    def of(cls, X: Matrix, outcomes: Sequence[np.ndarray]) -> Self:
        """From a table of any columns, which need not be fit to be features."""
        if sparse.issparse(X):
            return cls(sparse.csr_array(X), [], outcomes)
        if not is_frame(X) and X.dtype.kind in "biuf":
            return cls(X, [], outcomes)
        numbers, codes = [np.empty((X.shape[0], 0))], []
        for _, column in as_columns(X, "X"):
            column = column if isinstance(column, np.ndarray | pd.Series) else column.to_numpy()
            if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
                numbers.append(np.asarray(column, dtype=float))
            else:
                with suppress(TypeError):  # cells such as lists
                    codes.append(factorize(column)[0])
        return cls(np.column_stack(numbers), codes, outcomes)

    @cached_property
    def feature_keys(self) -> np.ndarray:
        """A hash of each row's features. Integer arithmetic is exact, whatever the magnitudes."""
        numeric = self.numeric
        factors = np.random.default_rng(0).integers(2**63, size=numeric.shape[1], dtype=np.uint64)
        factors |= np.uint64(1)
        if isinstance(numeric, np.ndarray):
            keys = np.concatenate(map_rows(lambda rows: _bits(numeric[rows]) @ factors, numeric))
        else:
            parts = _bits(numeric.data), numeric.indices, numeric.indptr
            keys = sparse.csr_array(parts, numeric.shape) @ factors
        return _extended(keys, self.codes)

    @cached_property
    def keys(self) -> np.ndarray:
        return _extended(self.feature_keys, self.outcomes)

    @cached_property
    def originals(self) -> np.ndarray | None:
        """For each row, the number of the observation that it is; None if chance can tie rows."""
        numbers, distinct = pd.factorize(self.keys)
        if len(distinct) > 1.1 * len(pd.unique(self.feature_keys)):
            return None
        rows = first_rows(numbers)
        rows = rows[:: 1 + len(rows) // 1000]
        numeric = self.numeric[rows]
        if not isinstance(numeric, np.ndarray):
            filled = np.bincount(numeric.indices, minlength=numeric.shape[1]) > len(rows) / 2
            numeric = numeric[:, filled].toarray()
        n_numbers = 1 + (np.diff(np.sort(numeric, axis=0), axis=0) > 0).sum(axis=0).max(initial=0)
        n_codes = max((len(np.unique(codes[rows])) for codes in self.codes), default=0)
        most = max(n_numbers * (n_numbers >= _FEWEST_NUMBERS), n_codes * (n_codes >= _FEWEST_CODES))
        return numbers if most > len(rows) / 2 else None

    def distinct_rows(self, codes: np.ndarray) -> np.ndarray:
        """The rows of each code, with copies counted once.

        What counts as a copy here is wider than in ``originals``: a false one only hides a value.
        """
        counts = np.bincount(codes)
        is_small = (counts >= FEWEST_ROWS) & (counts <= _MOST_COPIED * len(codes))
        if not is_small.any():
            return counts
        rows = np.flatnonzero(is_small.take(codes))
        small = Copies(
            self.numeric[rows], [x[rows] for x in self.codes], [x[rows] for x in self.outcomes]
        )
        firsts = first_rows(pd.factorize(small.keys)[0])
        distinct = np.where(
            is_small, np.bincount(codes[rows[firsts]], minlength=len(counts)), counts
        )
        firsts = firsts[distinct[codes[rows[firsts]]] < FEWEST_ROWS]
        return (
            counts if len(firsts) > 1.1 * len(np.unique(small.feature_keys[firsts])) else distinct
        )


def first_rows(numbers: np.ndarray) -> np.ndarray:
    """Where each number first occurs, if they count up in that order, as ``factorize``'s do."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def _bits(values: np.ndarray) -> np.ndarray:
    """Round numbers differ only in their high bits, which a product would lose; so fold them."""
    bits = np.asarray(values, dtype=float).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _extended(keys: np.ndarray, columns: Sequence[np.ndarray]) -> np.ndarray:
    for column in columns:
        keys = keys * np.uint64(0x9E3779B97F4A7C15)
        np.add(keys, column, out=keys, dtype=np.uint64, casting="unsafe")
    return keys
