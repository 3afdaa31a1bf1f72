"""Missing numbers: each stands for its column's mean, with an indicator if training had some."""

import numpy as np
from scipy import sparse

from ..utils.threads import map_rows, product
from .columns import FEWEST_ROWS
from .tables import Matrix


def column_means(X: Matrix, weight: np.ndarray | None = None) -> np.ndarray:
    """One pass with no copy. A mean is finite only if all of its column is."""
    n_rows = X.shape[0]
    share = np.full(n_rows, 1 / n_rows, X.dtype) if weight is None else weight / weight.sum()
    with np.errstate(all="ignore"):
        if sparse.issparse(X):
            return share.astype(float) @ X
        share = share.astype(X.dtype, copy=False)
        return np.sum(map_rows(lambda rows: product(share[rows], X[rows]), X), axis=0, dtype=float)


def count_by_column(X: Matrix, test: np.ufunc) -> np.ndarray:
    if sparse.issparse(X):
        return np.bincount(X.indices[test(X.data)], minlength=X.shape[1])
    return np.sum(map_rows(lambda rows: test(X[rows]).sum(axis=0), X), axis=0)


def are_empty(n_missing: np.ndarray, n_rows: int) -> np.ndarray:
    """With so few numbers a column teaches nothing, and its mean would give them away."""
    return n_missing > max(n_rows - FEWEST_ROWS, n_rows / 2)


def missing_shares(X: Matrix, columns: list[int], weight: np.ndarray | None) -> np.ndarray:
    return column_means(_indicators(X, columns), weight)


def known_means(X: Matrix, weight: np.ndarray | None) -> np.ndarray:
    zeros, everything = np.zeros(X.shape[1]), list(range(X.shape[1]))
    return column_means(filled(X, zeros, []), weight) / (1 - missing_shares(X, everything, weight))


def filled(X: Matrix, typical: np.ndarray, indicated: list[int]) -> Matrix:
    """A copy with ``typical`` for each NaN, and then an indicator for each of these columns."""
    if sparse.issparse(X):
        values = np.where(np.isnan(X.data), typical[X.indices], X.data)
        numbers = sparse.csr_array((values, X.indices, X.indptr), X.shape)
        return sparse.hstack([numbers, _indicators(X, indicated)], format="csr")
    result = np.hstack([X, _indicators(X, indicated)])
    np.copyto(result[:, : X.shape[1]], typical, "same_kind", np.isnan(X))
    return result


def _indicators(X: Matrix, columns: list[int]) -> Matrix:
    X = X[:, columns]
    if not sparse.issparse(X):
        return np.isnan(X).astype(X.dtype)
    X.data = np.isnan(X.data).astype(float)
    X.eliminate_zeros()
    return X
