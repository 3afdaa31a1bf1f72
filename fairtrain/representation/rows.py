"""The training rows of the prototype model: merged, sorted by group and cut into blocks."""

import functools
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..data.columns import FEWEST_ROWS, are_repeats
from ..data.copies import MOST_COPIED
from ..data.sample import Sample
from ..data.standardised import Standardised
from ..utils.threads import map_blocks, product

_BLOCK_ROWS = 16384  # with ten prototypes, a block's work arrays then stay in cache
_BLOCK_ENTRIES = 2**21
# Standardised rows are kept between passes up to this many entries, and made afresh beyond it.
_KEPT_ENTRIES = 2**25
_FEWEST_SAMPLED_ROWS = 256  # of each cell
# A prototype of twice the fewest rows that may share a stored value has a majority of that many.
FEWEST_PEOPLE = 2 * FEWEST_ROWS


@dataclass(frozen=True)
class Points:
    """Standardised rows. Sparse ones are centred by subtracting ``offset`` from each product."""

    matrix: Any
    offset: np.ndarray | None
    dtype: type

    @classmethod
    def of(cls, table: Standardised, rows: np.ndarray | slice, dtype: type) -> Self:
        offset = table.centre / table.scale if table.is_sparse else None
        return cls(table.matrix(rows, dtype), offset, dtype)

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """``vectors @ X.T``."""
        if self.offset is None:
            return product(vectors.astype(self.dtype, copy=False), self.matrix.T)
        products = self.matrix @ vectors.T - vectors @ self.offset
        return np.ascontiguousarray(products.T, self.dtype)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """``values @ X``, in double precision."""
        if self.offset is None:
            return product(self.matrix.T, values.T).T.astype(float)
        values = values.astype(float)
        return values @ self.matrix - values.sum(axis=1, keepdims=True) * self.offset

    def column_squares(self, weight: np.ndarray) -> np.ndarray:
        """``weight @ X**2``, for weights that add up to 1."""
        if self.offset is None:
            squares = np.einsum("n,nd,nd->d", weight.astype(self.dtype), self.matrix, self.matrix)
            return squares.astype(float)
        crossed = self.offset * (2 * (weight @ self.matrix) - self.offset)
        return np.maximum(weight @ self.matrix.power(2) - crossed, 0)

    def squared_norms(self) -> np.ndarray:
        if self.offset is None:
            return np.einsum("nd,nd->n", self.matrix, self.matrix).astype(float)
        crossed = 2 * (self.matrix @ self.offset) - self.offset @ self.offset
        return self.matrix.power(2).sum(axis=1) - crossed


def block_rows(table: Standardised) -> int:
    width = table.design.width
    # A sparse block returns arrays as wide as the table, which must stay the smaller part.
    return (
        max(_BLOCK_ROWS, width)
        if table.is_sparse
        else min(_BLOCK_ROWS, 64 + _BLOCK_ENTRIES // width)
    )


def _fits_in_memory(table: Standardised, n_rows: int) -> bool:
    # A sparse copy is small beside the memberships, or beside the user's own matrix.
    return table.is_sparse or n_rows * table.design.width <= _KEPT_ENTRIES


@dataclass(frozen=True)
class DistinctRows:
    """Distinct rows of ``table``, sorted by cell. A cell is one combination of groups.

    ``weight`` adds up to 1, and ``positive`` is the share of each row's weight with the positive
    label. ``people`` is how many different people a row surely stands for. ``cell_groups`` has a
    row for each partition: the group of each cell, which is that partition's entry of ``n_groups``
    where the group is missing. ``cell_sizes`` counts the observations behind each cell.
    """

    table: Standardised
    index: np.ndarray
    weight: np.ndarray
    positive: np.ndarray
    people: np.ndarray
    cells: np.ndarray
    cell_groups: np.ndarray
    n_groups: list[int]
    cell_sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.index)

    @classmethod
    def merge(cls, table: Standardised, sample: Sample) -> tuple[Self, list[np.ndarray]]:
        """Merge identical rows, and return them with each partition's new number for each group.

        The loss is not convex, so a change in rounding can lead to another minimum. Rows and
        groups are therefore ordered by their content alone: shuffling the rows, repeating them in
        place of weights, or renaming the groups changes no bit of the problem.
        """
        keys = table.keys()
        weight = np.ones(len(keys)) if sample.weight is None else sample.weight
        scrambled = keys * 1024 % 1
        cells = np.zeros(len(keys), dtype=np.intp)
        cell_groups, numbers = np.zeros((0, 1), dtype=np.intp), []
        for partition in sample.partitions:
            signature = partition.totals(weight * (1 + scrambled + sample.positive))
            numbers.append(signature.argsort(kind="stable").argsort())
            size = partition.n_groups + 1
            cells = cells * size + np.append(numbers[-1], size - 1)[partition.codes]
            seen = np.bincount(cells) > 0
            cells = (seen.cumsum() - 1)[cells]
            earlier, group = np.divmod(np.flatnonzero(seen), size)
            cell_groups = np.vstack([cell_groups[:, earlier], group])
        order = np.argsort(2 * cells + scrambled)
        starts = np.flatnonzero(
            np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(cells[order]) != 0)]
        )
        totals = np.add.reduceat(weight[order], starts)
        positive = np.add.reduceat((weight * sample.positive)[order], starts) / totals
        index, n_groups = order[starts], [part.n_groups for part in sample.partitions]
        # Whole weights count as repeated rows; any others are relative.
        counts = totals if are_repeats(weight) else np.diff(starts, append=len(order))
        sizes = np.bincount(cells[index], counts)
        by_row = (index, totals / totals.sum(), positive, _people(counts, sample), cells[index])
        return cls(table, *by_row, cell_groups, n_groups, sizes), numbers

    def sample(self, n_rows: int) -> Self:
        """About this many rows, weighted so that each cell keeps its share."""
        sizes = np.bincount(self.cells)
        wanted = np.maximum(
            sizes * n_rows / len(self), min(_FEWEST_SAMPLED_ROWS, 1 + n_rows // len(sizes))
        )
        # Within a cell the order is already as good as random.
        ranks = np.arange(len(self)) - (sizes.cumsum() - sizes)[self.cells]
        some = self.take(np.flatnonzero(ranks < wanted[self.cells]))
        growth = np.bincount(self.cells, self.weight) / np.bincount(some.cells, some.weight)
        cell_sizes = self.cell_sizes * np.bincount(some.cells) / sizes
        return replace(some, weight=some.weight * growth[some.cells], cell_sizes=cell_sizes)

    def take(self, rows: np.ndarray | slice) -> Self:
        fields = ("index", "weight", "positive", "people", "cells")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def group_sizes(self) -> list[np.ndarray]:
        partitions = zip(self.cell_groups, self.n_groups, strict=True)
        return [np.bincount(groups, self.cell_sizes)[:count] for groups, count in partitions]

    def group_averages(self) -> list[Any]:
        """For each partition, the matrix that turns weighted sums by cell into means by group."""
        cell_weight, matrices = np.bincount(self.cells, self.weight), []
        for groups, n_groups in zip(self.cell_groups, self.n_groups, strict=True):
            entries = 1 / np.bincount(groups, cell_weight)[groups]
            shape = (n_groups + 1, len(groups))
            matrix = sparse.csr_array((entries, (groups, np.arange(len(groups)))), shape)[:-1]
            matrices.append(matrix.toarray() if len(groups) <= 64 else matrix)
        return matrices

    def blocks(self, *, one_cell_each: bool, dtype: type) -> list["RowBlock"]:
        keep = _fits_in_memory(self.table, len(self))
        # Rows that are fetched on every pass are fetched far faster in their stored order.
        rows = self if keep else self.take(np.lexsort((self.index, self.cells)))
        ends = np.bincount(self.cells).cumsum() if one_cell_each else [len(self)]
        pieces = []
        for start, stop in pairwise([0, *ends]):
            count = -((start - stop) // block_rows(self.table))
            edges = np.linspace(start, stop, count + 1 + (count > 1 and count % 2), dtype=int)
            pieces += [rows.take(slice(*edge)) for edge in pairwise(edges)]
        return list(map_blocks(functools.partial(RowBlock, dtype=dtype, keep=keep), pieces))


def _people(counts: np.ndarray, sample: Sample) -> np.ndarray:
    """Identical rows may be copies of one person, unless they are many and rows tie by chance."""
    are_many = (counts >= FEWEST_ROWS) & (counts > MOST_COPIED * counts.sum())
    if are_many.any() and sample.with_originals().originals is None:
        return np.where(are_many, counts, 1.0)
    return np.ones(len(counts))


class RowBlock:
    """Consecutive rows in the working precision. ``cells`` lists the runs that they form."""

    def __init__(self, rows: DistinctRows, dtype: type, keep: bool) -> None:
        self.weight: np.ndarray = rows.weight.astype(dtype)
        self.positive: np.ndarray = rows.positive.astype(dtype)
        self.cells, self.starts, self.lengths = np.unique(
            rows.cells, return_index=True, return_counts=True
        )
        self._fetch = functools.partial(Points.of, rows.table, rows.index, dtype)
        points = self._fetch()
        self.squares = float(product(rows.weight, points.squared_norms()))
        if keep and points.offset is None:  # BLAS takes the products twice as fast by column
            points = replace(points, matrix=np.asfortranarray(points.matrix))
        self._kept = points if keep else None

    def points(self) -> Points:
        return self._kept or self._fetch()
