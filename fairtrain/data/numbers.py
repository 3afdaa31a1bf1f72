"""Which columns of a table are numbers, and those columns as one matrix."""

from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from ..utils.notices import one_at_a_time
from .columns import column_names, factorize, is_frame
from .levels import dates_error, not_numbers
from .tables import Matrix, columns_at

_TEMPORAL = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")


def with_column_types(X: Matrix) -> Any:
    """Give an array that mixes numbers and text one type for each column."""
    if isinstance(X, np.ndarray) and X.dtype.kind == "O":
        _refuse_dates(X)
        try:
            return X.astype(float)
        except (TypeError, ValueError):
            return pd.DataFrame(X)
    return X


@one_at_a_time
def numeric_columns(frame: Any) -> list[bool]:
    if isinstance(frame, pd.DataFrame):
        dtypes = frame.dtypes.tolist()
        temporal = [dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype) for dtype in dtypes]
        numeric = [
            _holds_numbers(frame.iloc[:, index])
            if dtype == np.object_
            else dtype.kind in "biuf" or dtype.type is Decimal
            for index, dtype in enumerate(dtypes)
        ]
    else:
        dtypes = nw.from_native(frame, eager_only=True).schema.dtypes()
        temporal = [dtype.is_temporal() for dtype in dtypes]
        numeric = [dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes]
    if any(temporal):
        raise dates_error(column_names(frame)[temporal.index(True)])
    return numeric


def _holds_numbers(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column)
    if kind in _TEMPORAL:
        raise dates_error(column.name)
    return kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def _refuse_dates(X: np.ndarray) -> None:
    """NumPy would turn them into numbers, in whichever unit they happen to have."""
    for position, column in enumerate(X.T if X.dtype.kind in "mMO" else ()):
        if pd.api.types.infer_dtype(column) in _TEMPORAL:
            raise dates_error(f"x{position}")


def numbers_of(frame: Any, is_numeric: list[bool]) -> Any:
    if not any(is_numeric):
        return np.empty((frame.shape[0], 0))
    return columns_at(frame, [index for index, numeric in enumerate(is_numeric) if numeric])


def as_numbers(X: Matrix) -> Matrix:
    if is_frame(X):
        X = _frame_values(X)
    elif sparse.issparse(X):
        X = sparse.csr_array(X)
    elif X.dtype.kind in "mMO":
        _refuse_dates(X)
        X = _frame_values(pd.DataFrame(X).add_prefix("x"))
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return X if X.dtype in (np.float32, np.float64) else X.astype(float)


@one_at_a_time
def _frame_values(frame: Any) -> np.ndarray:
    if not isinstance(frame, pd.DataFrame):
        values = nw.from_native(frame, eager_only=True).to_numpy()
        if values.dtype != object:
            return values
        frame = pd.DataFrame(values, columns=column_names(frame))
    dtypes = frame.dtypes.tolist()
    for name, dtype in zip(frame.columns, dtypes, strict=True):
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "mM":
            raise dates_error(name)
    dtype = np.float32 if set(dtypes) == {np.dtype(np.float32)} else np.float64
    try:
        return frame.to_numpy(dtype=dtype)
    except (TypeError, ValueError):
        return np.column_stack([_column_values(name, column) for name, column in frame.items()])


def _column_values(name: Any, column: pd.Series) -> np.ndarray:
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        cells = not_numbers(factorize(column)[1])
    raise ValueError(f"The column {name!r} held numbers in training, and comes{cells[1:]}.")
