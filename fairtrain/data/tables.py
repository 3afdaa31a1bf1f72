"""Whole tables of user input, whichever library holds them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.typing import IntoDataFrame
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from .columns import Column, check_unique_names, column_names, is_frame, refuse_dask, unmasked

Table: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix | pd.DataFrame | IntoDataFrame
Matrix: TypeAlias = Any  # what ``as_table`` returns; its libraries share no type
GroupData: TypeAlias = Column | Table  # one sensitive feature, or several


def as_table(X: Any) -> Matrix:
    """X as a DataFrame, a sparse matrix or a 2-d array, without looking at its values."""
    if is_frame(X):
        check_unique_names(column_names(X), "X")
    elif sparse.issparse(X):
        X = _canonical(X) if X.ndim == 2 else X
    else:
        refuse_dask(X, "X")
        if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
            raise ValueError(
                "X holds its columns in dicts; pass a DataFrame, as in pd.DataFrame(X)."
            )
        if nw.dependencies.is_polars_lazyframe(X):
            raise ValueError("X is a LazyFrame; pass X.collect().")
        array = np.asarray(unmasked(X))
        # NumPy turns a list of mixed rows into text, numbers included.
        X = np.asarray(X, dtype=object) if array.dtype.kind == "U" else array
    if len(X.shape) != 2 or 0 in X.shape:
        check_array(X, accept_sparse=True, dtype=None)  # raises scikit-learn's usual message
    return X


def _canonical(X: Matrix) -> Matrix:
    """CSR with sorted, distinct entries. SciPy would sort and merge the user's own in place."""
    X = X.tocsr()
    X = type(X)((X.data, X.indices, X.indptr), X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def columns_at(X: Matrix, positions: list[int]) -> Matrix:
    if len(positions) == X.shape[1] and positions == sorted(positions):
        return X
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, positions]
    if is_frame(X):
        names = column_names(X)
        return by_names(X, [names[position] for position in positions])
    if sparse.issparse(X):
        return X.tocsr()[:, positions]
    if positions and positions == list(range(positions[0], positions[-1] + 1)):
        return X[:, positions[0] : positions[-1] + 1]  # a view
    return X[:, positions]


def by_names(frame: Any, names: list[Any]) -> Any:
    return nw.from_native(frame, eager_only=True)[:, names].to_native()
