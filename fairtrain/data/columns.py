"""Single columns of user input, whichever library holds them."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ..utils.notices import listing, one_at_a_time

# A value that fewer rows share may be a person's own, and is neither stored nor quoted.
FEWEST_ROWS = 5
# So few distinct values are kinds and not people, and an indicator for each serves a number too.
FEW_VALUES = 10

Label: TypeAlias = Any  # a class or a group, as the user wrote it
Column: TypeAlias = ArrayLike | pd.Series
Columns: TypeAlias = str | int | Sequence[str | int] | None  # names or positions

PANDAS_COLUMNS = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)


def is_frame(data: object) -> bool:
    return not isinstance(data, np.ndarray) and nw.dependencies.is_into_dataframe(data)


def is_dask(data: object) -> bool:
    return type(data).__module__.startswith(("dask.", "dask_expr."))


def refuse_dask(data: object, what: str, user: str = "this") -> None:
    """NumPy would compute it, and so bring every row to this machine without a word."""
    if is_dask(data):
        raise ValueError(
            f"{what} is a Dask collection, but {user} needs all rows on one machine. If they fit, "
            f"pass {what}.compute(); if not, compute a sample of them. Only FairLogisticRegression "
            "and CovarianceLogisticRegression fit on a cluster, with every input a Dask collection."
        )


def column_names(frame: Any) -> list[Any]:
    if isinstance(frame, pd.DataFrame):
        return frame.columns.tolist()
    return nw.from_native(frame, eager_only=True).columns


def unmasked(data: Any) -> Any:
    """A masked array with its masked entries missing; NumPy would read what lies under them."""
    if not isinstance(data, np.ma.MaskedArray):
        return data
    if not data.mask.any() or data.dtype.kind in "mM":
        return data.data
    kind = data.dtype.kind
    return np.where(data.mask, np.nan, data.data if kind in "biuf" else data.data.astype(object))


@one_at_a_time
def as_columns(data: Any, what: str) -> list[tuple[Any, Any]]:
    """Split a column or a table into (name, column) pairs; a column with no name gets None."""
    refuse_dask(data, what)
    if isinstance(data, Mapping):
        raise ValueError(f"{what} is a dict; pass a DataFrame, as in pd.DataFrame({what}).")
    if is_frame(data):
        names = column_names(data)
        check_unique_names(names, what)
        return [(name, data[name]) for name in names]
    if not isinstance(data, np.ndarray):
        if isinstance(data, PANDAS_COLUMNS) or nw.dependencies.is_into_series(data):
            return [(getattr(data, "name", None) or None, data)]
        if sparse.issparse(data):
            data = data.toarray()
    # A list goes to objects, or NumPy would turn a NaN among strings into the string "nan".
    array = np.asarray(unmasked(data), dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim not in (1, 2):
        advice = " To name a column of X, use sensitive_columns." if isinstance(data, str) else ""
        raise ValueError(
            f"{what} must have one entry for each row; got {type(data).__name__} of shape "
            f"{array.shape}.{advice}"
        )
    return [(None, column) for column in ([array] if array.ndim == 1 else array.T)]


def as_column(data: Any, what: str) -> Any:
    columns = as_columns(data, what)
    if len(columns) != 1:
        raise ValueError(f"{what} should be a 1d array; got {len(columns)} columns.")
    return columns[0][1]


def check_unique_names(names: list[Any], what: str) -> None:
    if len(set(names)) < len(names):
        repeated = {name for name in names if names.count(name) > 1}
        raise ValueError(f"{what} has several columns named {listing(repeated)}.")


def factorize(column: Any) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the column's distinct values, -1 if missing, and those values.

    The values are builtins in no particular order, and unused categories are not among them.
    """
    if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
        values = column if isinstance(column, pd.Categorical) else column.array
        return _drop_unused(values.codes, values.categories.tolist())
    if not isinstance(column, (np.ndarray, *PANDAS_COLUMNS)):
        series = nw.from_native(column, series_only=True)
        is_text = series.dtype in (nw.String, nw.Categorical, nw.Enum)
        if is_text and len(series) < 1000:  # the library's own query would take longer to plan
            return factorize(np.array(series.to_list(), dtype=object))
        if is_text:
            series = series.cast(nw.String)
            levels = series.drop_nulls().unique().to_list()
            if not levels:
                return np.full(len(series), -1), []
            codes = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
            return codes.fill_null(-1).to_numpy(), levels
        column = series.to_numpy()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "bi" and len(column):
        column = np.asarray(column)
        if column.min() >= 0 and (top := int(column.max())) < 256:  # counting beats hashing
            return _drop_unused(column, np.arange(top + 1).astype(column.dtype).tolist())
    codes, values = pd.factorize(column)
    if len(values) == 1 and pd.isna(values).all():  # pandas 2 makes a value of Arrow's null type
        return np.full(len(codes), -1), []
    if values.dtype == object:
        return codes, [value.item() if isinstance(value, np.generic) else value for value in values]
    return codes, values.tolist()


def _drop_unused(codes: np.ndarray, values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    codes = codes.view(np.int8) if codes.dtype == bool else codes
    used = np.zeros(len(values) + 1, dtype=bool)
    used[codes] = True
    if used[:-1].all():
        return codes, values
    kept = [value for value, is_used in zip(values, used, strict=False) if is_used]
    return recode(codes, values, kept), kept


def recode(codes: np.ndarray, values: list[Any], levels: list[Any], other: int = -1) -> np.ndarray:
    """Turn positions among ``values`` into positions among ``levels``.

    Values that are not levels become ``other``, as do missing rows unless None is a level.
    """
    position = {level: index for index, level in enumerate(levels)}
    lookup = [position.get(value, other) for value in (*values, None)]
    return np.array(lookup, dtype=np.int16 if len(levels) < 2**15 else np.int32).take(codes)


def sort_values(values: list[Any]) -> list[Any]:
    """Sort values of one type by size, and of mixed types as text."""
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=str)


def as_builtin(value: Any) -> Any:
    """A value as a model stores it: others, such as the intervals of ``pandas.cut``, as text."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (str, bytes, int, float, bool, tuple) else str(value)


def spelling(value: object) -> str:
    """The same text for values that differ only in case, spacing, Unicode form or a final dot."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")


def n_rows(data: Any) -> int:
    shape = getattr(data, "shape", None)
    return int(shape[0]) if shape else len(data)


def take_rows(data: Any, rows: np.ndarray | slice) -> Any:
    """The rows at these positions, in the container that they came in."""
    if data is None:
        return None
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.take(rows)
    if sparse.issparse(data):
        return data.tocsr()[rows]
    if isinstance(data, list | tuple):
        return [data[row] for row in np.arange(len(data))[rows]]
    if isinstance(data, (np.ndarray, *PANDAS_COLUMNS)):
        return data[rows]
    return nw.from_native(data, eager_only=True, allow_series=True)[rows].to_native()


def check_same_rows(**inputs: Any) -> None:
    """Require equal lengths, and refuse pandas inputs that hold the same rows in other orders."""
    for name, data in inputs.items():
        refuse_dask(data, name)
    given = [
        (name, data)
        for name, data in inputs.items()
        # Whatever has no rows is refused later, by the reader that can say what it expected.
        if isinstance(data, list | tuple) or getattr(data, "shape", None)
    ]
    for name, data in given[1:]:
        if n_rows(data) != n_rows(given[0][1]):
            raise ValueError(
                f"Found inconsistent numbers of samples: {name} has {n_rows(data)} rows but "
                f"{given[0][0]} has {n_rows(given[0][1])}."
            )
    indexed = [(name, x.index) for name, x in given if isinstance(x, pd.DataFrame | pd.Series)]
    for position, (name, index) in enumerate(indexed):
        for first, reference in indexed[:position]:
            if not index.equals(reference) and _same_entries(index, reference):
                raise ValueError(
                    f"The index of {name} is the index of {first} in another order, so their rows "
                    f"would be paired wrongly. Use {name}.loc[{first}.index], or pass arrays if "
                    "the rows already match by position."
                )


def _same_entries(index: pd.Index, other: pd.Index) -> bool:
    return bool(index.isin(other).all() and other.isin(index).all())


def are_repeats(weight: np.ndarray) -> bool:
    """Whether the weights are whole numbers, and so count as repeated rows."""
    return bool((weight == weight.round()).all())


def row_weight(weight: np.ndarray | None, stands_for: np.ndarray | None = None) -> float:
    """What one row weighs. Weights that are not repeats are only relative."""
    if weight is None or are_repeats(weight):
        return 1.0
    return float(weight.mean() / (1 if stands_for is None else stands_for.mean()))


def read_weights(sample_weight: Any, n_samples: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    refuse_dask(sample_weight, "sample_weight")
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_samples, sample_weight)
    try:
        weight = np.asarray(unmasked(sample_weight), dtype=float)
    except (TypeError, ValueError):
        raise ValueError("sample_weight must hold numbers, with none missing.") from None
    if weight.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weight.shape}; expected ({n_samples},).")
    if not (weight.min() >= 0 and np.isfinite(weight.max())):
        raise ValueError("sample_weight must be finite and not negative, with no missing values.")
    if not weight.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weight


def read_scores(y_score: Any) -> np.ndarray:
    if len(as_columns(y_score, "y_score")) > 1:
        raise ValueError(
            "y_score has several columns. Pass the one of the positive label, such as "
            "predict_proba(X)[:, 1]."
        )
    return read_numbers(y_score, "y_score")


def read_numbers(data: Any, name: str) -> np.ndarray:
    if data is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    column = np.asarray(as_column(data, name))
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in {name}.")
    if column.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Turn them into numbers, such as days.")
    try:
        numbers = column.astype(float, copy=False)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers, with none missing.") from None
    if n_bad := np.count_nonzero(~np.isfinite(numbers)):
        raise ValueError(f"{name} is missing or infinite in {n_bad} rows.")
    return numbers
