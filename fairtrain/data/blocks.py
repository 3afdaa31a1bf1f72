"""A block of the design matrix: the only code that knows how rows are stored.

Its columns are the dense features less their means, the sparse features, and a column of ones if
there is an intercept. Neither the centring nor the ones are ever formed. A solver sees a block of
rows at a time, and only through sums over them.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..utils.threads import product
from .sample import Sample

# BLAS does about this many multiplications in the time that a sparse product does one.
SPARSE_PRODUCT_COST = 100


@dataclass
class Block:
    """Some rows of the design matrix, with their own labels, weights and groups in ``sample``."""

    sample: Sample
    dense: np.ndarray
    centre: np.ndarray
    sparse: Any
    intercept: bool

    def __post_init__(self) -> None:
        self.transposed: Any = None if self.sparse is None else self.sparse.T

    def take(self, rows: slice) -> Self:
        matrix = None if self.sparse is None else self.sparse[rows]
        return replace(self, sample=self.sample.take(rows), dense=self.dense[rows], sparse=matrix)

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """``X @ theta``."""
        weights = theta[: len(self.centre)]
        scores = product(self.dense, weights)
        scores += (theta[-1] if self.intercept else 0.0) - product(self.centre, weights)
        if self.sparse is not None:
            scores += self.sparse @ theta[len(weights) : len(theta) - self.intercept]
        return scores

    def sums(self, values: np.ndarray) -> np.ndarray:
        """``values @ X``, for one value for each row or a stack of them."""
        rest = None if self.sparse is None else (self.transposed @ values.T).T
        totals = values.sum(axis=-1, keepdims=True)
        return self._assemble(product(values, self.dense), rest, totals)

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
        parts = [product(weights, squared)]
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
        """The dense columns stay out of the sparse product, which is by far the slowest."""
        n_dense, matrix = len(self.centre), self.sparse
        dense = np.column_stack(
            [self.dense - self.centre, np.ones((len(weights), int(self.intercept)))]
        )
        scaled = matrix.data * np.repeat(weights, np.diff(matrix.indptr))
        scaled = sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)
        rows = self.sums(dense.T * weights) if dense.size else np.empty((0, matrix.shape[1]))
        gram, inner = np.empty((rows.shape[1],) * 2), slice(n_dense, n_dense + matrix.shape[1])
        outer = np.delete(np.arange(len(gram)), inner)
        gram[outer], gram[:, outer] = rows, rows.T
        gram[inner, inner] = (self.transposed @ scaled).toarray()
        return gram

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
    return bool(width**2 < SPARSE_PRODUCT_COST * (matrix.nnz / n_rows + 2) ** 2)
