"""The design matrix, cut into blocks that a solver passes over."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..utils.threads import Result, map_blocks, map_rows, product
from .blocks import SPARSE_PRODUCT_COST, Block
from .features import Features
from .missing import column_means
from .sample import Sample

# A block stays in cache between its products, and is long enough to be worth a thread.
_BLOCK_ENTRIES = 2**20
_ENTRIES_PER_ROW = 12  # what the elementwise work on a row costs, in matrix entries
_CENTRE_ROWS = 512  # centring only conditions the problem, so a rough mean will do
# Below these sizes compressing does not pay; above, the copy matters more than the time.
_COMPRESSED_SIZES = (2**18, 2**27)
_COMPRESSED_DENSITY = 0.2  # a sparse entry costs about five dense ones


class Design:
    """Dense and sparse columns side by side. ``dense`` may be float32 or memory-mapped."""

    is_local = True  # if not, only sums over the rows and samples of them can be had

    def __init__(
        self,
        dense: np.ndarray,
        sparse: Any,
        intercept: bool,
        sample: Sample | None = None,
        centre: np.ndarray | None = None,
    ) -> None:
        self.sample = (
            Sample(np.zeros(len(dense), dtype=bool), None, []) if sample is None else sample
        )
        self.dense, self.sparse, self.intercept = dense, sparse, intercept
        self.n_rows, n_dense = dense.shape
        self.n_features = n_dense + (0 if sparse is None else sparse.shape[1])
        self.width = self.n_features + intercept
        self.n_entries = dense.size + (0 if sparse is None else sparse.nnz)
        if centre is None:
            some = dense[:: 1 + self.n_rows // _CENTRE_ROWS]
            centre = column_means(some) if intercept else np.zeros(n_dense)
        self.centre = centre
        self._thinned: dict[int, list[Block]] = {}
        self._blocks = [self._block(rows) for rows in self._split()]

    @classmethod
    def of(cls, features: Features, intercept: bool, sample: Sample | None = None) -> Self:
        """The numeric columns, then one indicator for each level of the others."""
        if sparse.issparse(features.numeric):
            matrix = features.numeric.astype(float, copy=False)
            return cls(np.empty((len(features), 0)), matrix, intercept, sample)
        return cls(features.numeric, indicators(features), intercept, sample)

    def compressed(self) -> Self:
        """The same matrix stored sparsely, if it is dense but mostly zeros, as one-hot is."""
        dense = self.dense
        if self.sparse is not None or not _COMPRESSED_SIZES[0] < dense.size < _COMPRESSED_SIZES[1]:
            return self
        some = dense[:: 1 + min(dense.size // 20_000, self.n_rows // 16)]
        if np.count_nonzero(some) > _COMPRESSED_DENSITY * some.size:
            return self
        if (np.abs(self.centre) > 30 * some.std(axis=0)).any(where=some.all(axis=0)):
            return self  # such a column needs its centring

        def entries(block: Block) -> tuple[np.ndarray, ...]:
            flat = np.flatnonzero(block.dense != 0).astype(np.int32)
            rows = flat // np.int32(dense.shape[1])
            columns = flat - rows * np.int32(dense.shape[1])
            values = (
                block.dense.ravel().take(flat)
                if dense.flags.c_contiguous
                else block.dense[rows, columns]
            )
            return values, columns, np.bincount(rows, minlength=len(block.dense))

        values, columns, lengths = zip(*map_blocks(entries, self._blocks), strict=True)
        starts = np.concatenate([[0], *lengths]).cumsum(dtype=np.int32)
        parts = np.concatenate(values, dtype=float), np.concatenate(columns), starts
        return type(self)(
            dense[:, :0], sparse.csr_array(parts, shape=dense.shape), self.intercept, self.sample
        )

    def _split(self) -> list[slice]:
        # Each block returns vectors as wide as the matrix, which must stay the smaller part.
        n_blocks = math.ceil(self.pass_work() / max(_BLOCK_ENTRIES, 64 * self.width))
        size = math.ceil(self.n_rows / (n_blocks + n_blocks % 2 if n_blocks > 1 else 1))
        return [slice(i, min(i + size, self.n_rows)) for i in range(0, self.n_rows, size)]

    def _block(self, rows: slice) -> Block:
        matrix = self.sparse
        if matrix is not None and rows.stop - rows.start < self.n_rows:
            starts = matrix.indptr[rows.start : rows.stop + 1]
            entries = slice(starts[0], starts[-1])
            parts = (matrix.data[entries], matrix.indices[entries], starts - starts[0])
            matrix = sparse.csr_array(parts, shape=(len(starts) - 1, matrix.shape[1]))
        sample = self.sample if rows == slice(0, self.n_rows) else self.sample.take(rows)
        return Block(sample, self.dense[rows], self.centre, matrix, self.intercept)

    def take(self, rows: np.ndarray | slice) -> Self:
        """A copy of these rows, in the same coordinates."""
        matrix = None if self.sparse is None else self.sparse[rows]
        dense = np.ascontiguousarray(self.dense[rows], dtype=float)
        return type(self)(dense, matrix, self.intercept, self.sample.take(rows), self.centre)

    def _every(self, stride: int) -> list[Block]:
        if stride > 1 and stride not in self._thinned:
            # Each block starts at another offset, so that a period in the rows biases it less.
            blocks = enumerate(self._blocks)
            self._thinned[stride] = [x.take(slice(i % stride, None, stride)) for i, x in blocks]
        return self._thinned.get(stride, self._blocks)

    def map(
        self, function: Callable[..., Result], *states: Sequence[Any], stride: int = 1
    ) -> Iterator[Result]:
        """``function`` of each block, in order, with what earlier calls returned for that block.

        With ``stride``, a block holds only every so many rows, for sums that need not be exact.
        """

        def in_double(arguments: tuple[Any, ...]) -> Result:
            block, *rest = arguments
            if block.dense.dtype != float:
                block = replace(block, dense=block.dense.astype(float))
            return function(block, *rest)

        return map_blocks(in_double, list(zip(self._every(stride), *states, strict=True)))

    def total(
        self, function: Callable[..., Sequence[Any]], *states: Sequence[Any], stride: int = 1
    ) -> list[Any]:
        """Add up each of the values that ``function`` returns for a block."""
        return added(self.map(function, *states, stride=stride))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """A value for each row, as a state for ``map``."""
        return [values[..., rows] for rows in self._split()]

    def scores(self, theta: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self.map(lambda block: block.scores(theta))))

    def scored(self, theta: np.ndarray, cutoff: float = 0.0) -> tuple[Sample, np.ndarray]:
        """Rows and their scores. A cluster merges like rows, but never across ``cutoff``."""
        return self.sample, self.scores(theta)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return self.total(lambda block, part: [block.sums(part)], self.split(values))[0]

    def toarray(self) -> np.ndarray:
        result = np.empty(
            (self.n_rows, self.width)
        )  # filled in place, so that no row is held twice
        list(self.map(lambda block, part: np.copyto(part.T, block.toarray()), self.split(result.T)))
        return result

    def uncentred(self) -> Any:
        """The features as one sparse or dense matrix, for solvers that want it whole."""
        if self.sparse is None:
            return np.asarray(self.dense, dtype=float)
        return sparse.hstack([sparse.csr_array(self.dense), self.sparse], format="csr")

    def pass_work(self) -> int:
        """The cost of one pass over the rows, in dense matrix entries."""
        return pass_work(self.n_rows, self.n_entries, self.n_entries - self.dense.size)

    def gram_work(self) -> float:
        """The cost of one Gram matrix, in the same unit."""
        per_row = self.n_entries / self.n_rows + 2
        products = min(self.width**2, SPARSE_PRODUCT_COST * per_row**2)
        return self.pass_work() + self.n_rows * (products / 50 + math.sqrt(products))

    def to_coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights and the intercept of the uncentred features."""
        weights = theta[: self.n_features].copy()
        shift = self.centre @ weights[: len(self.centre)]
        return weights, float(theta[-1] - shift) if self.intercept else 0.0

    def from_coefficients(self, weights: np.ndarray, intercept: float) -> np.ndarray:
        shift = self.centre @ weights[: len(self.centre)]
        return np.concatenate([weights, [intercept + shift] * self.intercept])


def pass_work(n_rows: int, n_entries: int, n_sparse: int) -> int:
    """Those of the entries that are sparse also cost an index and a scattered access."""
    return n_entries + 2 * n_sparse + _ENTRIES_PER_ROW * n_rows


def added(results: Iterable[Sequence[Any]]) -> list[Any]:
    """The sum of the first value of each result, that of the second, and so on."""
    results = iter(results)
    totals = list(next(results))
    for result in results:
        totals = [total + value for total, value in zip(totals, result, strict=True)]
    return totals


def indicators(features: Features) -> Any:
    """One for each level. A value with no level gets each one's share of the training rows."""
    matrix, shares = one_hot(features.codes, features.level_counts), level_shares(features)
    pairs = zip(features.codes, shares, strict=True)
    if any(len(share) and codes.min() < 0 for codes, share in pairs):
        unknown = sparse.csr_array(np.column_stack(features.codes) < 0)
        matrix = matrix + unknown @ sparse.block_diag(
            [sparse.csr_array(x[None]) for x in shares], "csr"
        )
    return matrix


def level_shares(features: Features) -> list[np.ndarray]:
    return list(features.schema["shares"].values())


def one_hot(codes: list[np.ndarray], level_counts: list[int]) -> Any:
    """Indicators as a CSR array, or None if there are no levels. A code of -1 sets none."""
    columns = [(c, count) for c, count in zip(codes, level_counts, strict=True) if count]
    if not columns:
        return None
    n_rows = len(columns[0][0])
    indices = np.empty((n_rows, len(columns)), dtype=np.int32)
    values = np.ones(indices.shape)
    width = 0
    for position, (column, count) in enumerate(columns):
        if column.min() < 0:
            values[:, position], column = column >= 0, np.maximum(column, 0)
        np.add(column, width, out=indices[:, position], dtype=np.int32)
        width += count
    index_type = np.int32 if indices.size < 2**31 else np.int64
    starts = np.arange(0, indices.size + 1, len(columns), dtype=index_type)
    return sparse.csr_array((values.ravel(), indices.ravel(), starts), shape=(n_rows, width))


def linear_scores(features: Features, weights: np.ndarray, intercept: float) -> np.ndarray:
    """``X @ weights + intercept`` in double precision, with the columns of ``Design.of``."""
    numeric = features.numeric
    start = numeric.shape[1]
    if sparse.issparse(numeric):
        scores = numeric @ weights[:start]
    else:  # a block at a time, since NumPy would make a double-precision copy of the whole
        scores = np.concatenate(
            map_rows(
                lambda rows: product(np.asarray(numeric[rows], float), weights[:start]), numeric
            )
        )
    scores += intercept
    for codes, shares in zip(features.codes, level_shares(features), strict=True):
        own = weights[start : start + len(shares)]
        scores += np.append(own, shares @ own).take(codes)
        start += len(shares)
    return scores
