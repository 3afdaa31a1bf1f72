"""The design matrix: the only code that knows how the rows are stored.

Its columns are the dense features less their means, the sparse features, and a column of ones if
there is an intercept. Neither the centring nor the ones are ever formed. A solver sees a block of
rows at a time, and only through sums over them.
"""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from .features import Features
from .missing import column_means
from .threads import map_blocks, map_rows, product

# A block stays in cache between its products, and is long enough to be worth a thread.
_BLOCK_ENTRIES = 2**20
_ENTRIES_PER_ROW = 12  # what the elementwise work on a row costs, in matrix entries
_CENTRE_ROWS = 512
# Below these sizes compressing does not pay; above, the copy matters more than the time.
_COMPRESSED_SIZES = (2**18, 2**27)
_COMPRESSED_DENSITY = 0.2
_ROUGH_WIDTH = 200
_ROUGH_SIZES = (2**19, 2**26)
_ROUGH_SQUARES = 1e24  # a sum of squares that leaves products far from overflow
# BLAS does about this many multiplications in the time that a sparse product does one.
_SPARSE_PRODUCT_COST = 100


@dataclass
class Block:
    """Some ``rows`` of the design matrix."""

    rows: slice
    dense: np.ndarray
    centre: np.ndarray
    sparse: Any
    intercept: bool

    def __post_init__(self) -> None:
        self.transposed: Any = None if self.sparse is None else self.sparse.T

    def _times(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A product with the dense columns, taken in their own precision."""
        if self.dense.dtype == float:
            return product(left, right)
        return product(np.asarray(left, np.float32), np.asarray(right, np.float32)).astype(float)

    def take(self, part: slice) -> "Block":
        rows = range(self.rows.start, self.rows.stop)[part]
        matrix = None if self.sparse is None else self.sparse[part]
        span = slice(rows.start, rows.stop, rows.step)
        return Block(span, self.dense[part], self.centre, matrix, self.intercept)

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """``X @ theta``."""
        weights = theta[: len(self.centre)]
        scores = self._times(self.dense, weights)
        scores += (theta[-1] if self.intercept else 0.0) - self.centre @ weights
        if self.sparse is not None:
            scores += self.sparse @ theta[len(weights) : len(theta) - self.intercept]
        return scores

    def sums(self, values: np.ndarray) -> np.ndarray:
        """``values @ X``, for one value for each row or a stack of them."""
        rest = None if self.sparse is None else (self.transposed @ values.T).T
        totals = values.sum(axis=-1, keepdims=True)
        return self._assemble(self._times(values, self.dense), rest, totals)

    def cell_sums(self, values: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
        """``values @ X`` within each cell. The cost does not grow with the number of cells."""
        # A product with a few columns reads the rows once, in whichever order they are stored.
        if n_cells <= (2 if self.sparse is None and self.dense.flags.c_contiguous else 8):
            return self.sums((cells == np.arange(n_cells)[:, None]) * values)
        starts = np.arange(len(cells) + 1, dtype=np.int32)
        by_cell = sparse.csc_array((values, cells, starts), shape=(n_cells, len(cells)))
        rest = None
        if self.sparse is not None:
            width, lengths = self.sparse.shape[1], np.diff(self.sparse.indptr)
            entries = np.repeat(cells * np.intp(width), lengths) + self.sparse.indices
            products = np.repeat(values, lengths) * self.sparse.data
            rest = np.bincount(entries, products, n_cells * width).reshape(n_cells, width)
        totals = np.bincount(cells, values, n_cells)[:, None]
        return self._assemble(by_cell @ self.dense, rest, totals)

    def _assemble(self, dense: np.ndarray, rest: Any, totals: np.ndarray) -> np.ndarray:
        parts = [dense - totals * self.centre]
        if rest is not None:
            parts.append(rest)
        if self.intercept:
            parts.append(totals)
        return np.concatenate(parts, axis=-1)

    def squares(self, weights: np.ndarray) -> np.ndarray:
        """The diagonal of ``gram``."""
        if self.centre.any():
            centred = self.dense - self.centre
            squared = np.square(centred, out=centred)
        else:
            squared = np.square(self.dense)
        parts = [product(weights.astype(squared.dtype, copy=False), squared).astype(float)]
        if self.sparse is not None:
            parts.append(self.transposed.power(2) @ weights)
        return np.concatenate([*parts, [weights.sum()] * self.intercept])

    def gram(self, weights: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """``X.T @ diag(weights) @ X`` for weights that are not negative, computed in ``dtype``."""
        if self.sparse is not None and not _worth_densifying(self.sparse):
            return self._sparse_gram(weights)
        scaled = self.toarray(dtype)
        scaled *= np.sqrt(weights).astype(dtype)[:, None]
        return np.dot(scaled.T, scaled).astype(float, copy=False)

    def _sparse_gram(self, weights: np.ndarray) -> np.ndarray:
        parts = [self.dense - self.centre] * bool(len(self.centre)) + [self.sparse]
        parts += [np.ones((len(weights), 1))] * self.intercept
        matrix = sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
        return (matrix.T @ (sparse.diags_array(weights) @ matrix)).toarray()

    def toarray(self, dtype: type = np.float64) -> np.ndarray:
        n_rows, n_dense = self.dense.shape
        width = n_dense + (0 if self.sparse is None else self.sparse.shape[1]) + self.intercept
        if self.sparse is None:
            array: np.ndarray = np.empty((n_rows, width), dtype)
        else:
            shifted = (self.sparse.data.astype(dtype), self.sparse.indices + n_dense)
            array = sparse.csr_array((*shifted, self.sparse.indptr), (n_rows, width)).toarray()
        np.subtract(self.dense, self.centre, out=array[:, :n_dense], casting="same_kind")
        if self.intercept:
            array[:, -1] = 1
        return array


def _worth_densifying(matrix: Any) -> bool:
    n_rows, width = matrix.shape
    return bool(width**2 < _SPARSE_PRODUCT_COST * (matrix.nnz / n_rows + 2) ** 2)


class Design:
    """Dense and sparse columns side by side. ``dense`` may be float32 or memory-mapped."""

    def __init__(
        self,
        dense: np.ndarray,
        sparse: Any,
        intercept: bool,
        centre: np.ndarray | None = None,
        *,
        is_rough: bool = False,
    ) -> None:
        self.is_rough = is_rough
        self.dense, self.sparse, self.intercept = dense, sparse, intercept
        self.n_rows, n_dense = dense.shape
        self.n_features = n_dense + (0 if sparse is None else sparse.shape[1])
        self.width = self.n_features + intercept
        self.n_entries = dense.size + (0 if sparse is None else sparse.nnz)
        if centre is None:
            # Centring only conditions the problem, so a rough mean will do.
            some = dense[:: 1 + self.n_rows // _CENTRE_ROWS]
            centre = column_means(some) if intercept else np.zeros(n_dense)
        self.centre = centre
        self._thinned: dict[int, Self] = {}
        self._blocks = [self._block(rows) for rows in self._split()]

    @classmethod
    def of(cls, features: Features, intercept: bool) -> Self:
        """The numeric columns, then one indicator for each level of the others."""
        if sparse.issparse(features.numeric):
            matrix = features.numeric.astype(float, copy=False)
            return cls(np.empty((len(features), 0)), matrix, intercept)
        return cls(features.numeric, indicators(features), intercept)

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
        return type(self)(dense[:, :0], sparse.csr_array(parts, shape=dense.shape), self.intercept)

    def rough(self) -> Self | None:
        """A copy that computes in single precision, if that pays and its entries allow it.

        A pass over wide dense rows waits for memory, so half the bytes are over twice as fast.
        """
        dense = self.dense
        if dense.shape[1] < _ROUGH_WIDTH or not _ROUGH_SIZES[0] < dense.size < _ROUGH_SIZES[1]:
            return None
        single = np.empty(dense.shape, np.float32)

        def fill(block: Block) -> bool:
            with np.errstate(over="ignore"):
                part = np.subtract(block.dense, self.centre, out=single[block.rows]).ravel()
                return bool(product(part, part) < _ROUGH_SQUARES)

        if not all(list(map_blocks(fill, self._blocks))):
            return None
        return type(self)(single, self.sparse, self.intercept, 0 * self.centre, is_rough=True)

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
        return Block(rows, self.dense[rows], self.centre, matrix, self.intercept)

    def take(self, rows: np.ndarray | slice) -> Self:
        """A copy of these rows, in the same coordinates."""
        matrix = None if self.sparse is None else self.sparse[rows]
        dense = np.ascontiguousarray(self.dense[rows], dtype=float)
        return type(self)(dense, matrix, self.intercept, self.centre)

    def thinned(self, stride: int) -> Self:
        """A view whose blocks hold every ``stride``-th row, for sums that need not be exact."""
        if stride not in self._thinned:
            self._thinned[stride] = view = copy.copy(self)
            view._thinned = {}
            # Each block starts at another offset, so that a period in the rows biases it less.
            view._blocks = [
                block.take(slice(index % stride, None, stride))
                for index, block in enumerate(self._blocks)
            ]
        return self._thinned[stride]

    def map(self, function: Callable[[Block], Any]) -> Any:
        """``function`` of each block, in order."""

        def in_double(block: Block) -> Any:
            dense = block.dense.astype(float)
            return function(Block(block.rows, dense, self.centre, block.sparse, self.intercept))

        as_stored = self.is_rough or self.dense.dtype == float
        return map_blocks(function if as_stored else in_double, self._blocks)

    def total(self, function: Callable[[Block], Sequence[Any]]) -> list[Any]:
        """Add up each of the values that ``function`` returns for a block."""
        results = iter(self.map(function))
        totals = list(next(results))
        for result in results:
            totals = [total + value for total, value in zip(totals, result, strict=True)]
        return totals

    def _stacked(self, function: Callable[[Block], np.ndarray], *row_shape: int) -> np.ndarray:
        """Each block's rows of the result, written in place so that none is held twice."""
        result = np.empty((self.n_rows, *row_shape))
        list(self.map(lambda block: result.__setitem__(block.rows, function(block))))
        return result

    def scores(self, theta: np.ndarray) -> np.ndarray:
        return self._stacked(lambda block: block.scores(theta))

    def toarray(self) -> np.ndarray:
        return self._stacked(Block.toarray, self.width)

    def uncentred(self) -> Any:
        """The features as one sparse or dense matrix, for solvers that want it whole."""
        if self.sparse is None:
            return np.asarray(self.dense, dtype=float)
        return sparse.hstack([sparse.csr_array(self.dense), self.sparse], format="csr")

    def pass_work(self) -> int:
        """The cost of one pass over the rows, in dense matrix entries."""
        # A sparse entry also costs an index and a scattered access.
        scattered = 0 if self.sparse is None else 2 * self.sparse.nnz
        saved = 3 * self.dense.size // 4 if self.is_rough else 0
        return self.n_entries - saved + scattered + _ENTRIES_PER_ROW * self.n_rows

    def gram_work(self) -> float:
        """The cost of one Gram matrix, in the same unit."""
        per_row = self.n_entries / self.n_rows + 2
        products = min(self.width**2, _SPARSE_PRODUCT_COST * per_row**2)
        return self.pass_work() + self.n_rows * (products / 50 + math.sqrt(products))

    def to_coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights and the intercept of the uncentred features."""
        weights = theta[: self.n_features].copy()
        shift = self.centre @ weights[: len(self.centre)]
        return weights, float(theta[-1] - shift) if self.intercept else 0.0

    def from_coefficients(self, weights: np.ndarray, intercept: float) -> np.ndarray:
        shift = self.centre @ weights[: len(self.centre)]
        return np.concatenate([weights, [intercept + shift] * self.intercept])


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
