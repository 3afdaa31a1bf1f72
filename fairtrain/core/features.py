"""From the user's X to numbers and category codes.

A schema is what a fitted model remembers about X. It is a dict of builtins, so that it can be
stored:

``names``
    Every column of the training X in order, or None if X had no column names.
``width``
    The number of those columns.
``sensitive``
    The positions of the columns that hold the groups.
``left_out``
    The positions that are not features.
``categories``
    For each position that is encoded, its levels in order; None stands for a missing value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .columns import (
    check_unique_names,
    column_names,
    is_frame,
)
from .levels import dates_error, encode_levels, learn_levels
from .notices import listing

Schema = dict[str, Any]


@dataclass(frozen=True)
class Features:
    """The feature columns of X: the numeric ones as one matrix, the others as codes.

    ``numeric`` is a float32 or float64 array or a CSR array, and is the user's own memory
    wherever possible. ``codes`` has an array for each entry of the schema's ``categories``, with
    -1 for a level that training did not see.
    """

    schema: Schema
    numeric: Any
    codes: list[np.ndarray]

    def __len__(self) -> int:
        return int(self.numeric.shape[0])

    @property
    def level_counts(self) -> list[int]:
        return [len(levels) for levels in self.schema["categories"].values()]

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, numeric=self.numeric[rows], codes=[c[rows] for c in self.codes])


def as_table(X: Any) -> Any:
    """X as a DataFrame, a sparse matrix or a 2-d array, without looking at its values."""
    if is_frame(X):
        check_unique_names(column_names(X), "X")
    elif not sparse.issparse(X):
        if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
            raise ValueError(
                "X holds its columns in dicts; pass a DataFrame, as in pd.DataFrame(X)."
            )
        if nw.dependencies.is_polars_lazyframe(X):
            raise ValueError("X is a LazyFrame; pass X.collect().")
        array = np.asarray(X)
        # NumPy turns a list of mixed rows into text, numbers included.
        X = np.asarray(X, dtype=object) if array.dtype.kind == "U" else array
    if len(X.shape) != 2 or 0 in X.shape:
        check_array(X, accept_sparse=True, dtype=None)  # raises scikit-learn's usual message
    return X


def new_schema(X: Any, sensitive: list[int], left_out: list[int]) -> Schema:
    names = column_names(X) if is_frame(X) else None
    return {"names": names, "width": X.shape[1], "sensitive": sensitive, "left_out": left_out}


def feature_positions(schema: Schema) -> list[int]:
    left_out = set(schema["left_out"])
    return [position for position in range(schema["width"]) if position not in left_out]


def numeric_positions(schema: Schema) -> list[int]:
    return [p for p in feature_positions(schema) if p not in schema["categories"]]


def column_name(schema: Schema, position: int) -> Any:
    return f"x{position}" if schema["names"] is None else schema["names"][position]


def encoded_names(schema: Schema) -> np.ndarray:
    """The names of the numeric columns, then ``column=level`` for each level of the others."""
    names = [str(column_name(schema, position)) for position in numeric_positions(schema)]
    for position, levels in schema["categories"].items():
        column = column_name(schema, position)
        names += [f"{column}={'<missing>' if level is None else level}" for level in levels]
    return np.array(names, dtype=object)


def select_columns(X: Any, schema: Schema, positions: list[int] | None, owner: str) -> Any:
    """The columns at these training positions, or the features if None, still in X's container.

    A DataFrame is read by name if the training X was one, and anything else by position.
    """
    if schema["names"] is not None and is_frame(X):
        positions = feature_positions(schema) if positions is None else positions
        wanted, present = [schema["names"][p] for p in positions], column_names(X)
        if wanted == present:
            return X
        if absent := set(wanted) - set(present):
            lacking = listing(name for name in wanted if name in absent)
            raise ValueError(f"X lacks the columns {lacking}, which {owner} was fitted with.")
        return X[wanted] if isinstance(X, pd.DataFrame) else _select(X, wanted)
    if X.shape[1] != schema["width"]:
        raise ValueError(
            f"X has {X.shape[1]} features, but {owner} is expecting {schema['width']} features as "
            "input."
        )
    if positions is None:
        if not schema["left_out"]:
            return X
        positions = feature_positions(schema)
    return columns_at(X, positions)


def columns_at(X: Any, positions: list[int]) -> Any:
    if len(positions) == X.shape[1] and positions == sorted(positions):
        return X
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, positions]
    if is_frame(X):
        names = column_names(X)
        return _select(X, [names[position] for position in positions])
    if sparse.issparse(X):
        return X.tocsr()[:, positions]
    if positions and positions == list(range(positions[0], positions[-1] + 1)):
        return X[:, positions[0] : positions[-1] + 1]  # a view
    return X[:, positions]


def _select(frame: Any, names: list[Any]) -> Any:
    return nw.from_native(frame, eager_only=True)[:, names].to_native()


def learn_features(X: Any, schema: Schema, *, allow_nan: bool = False) -> Features:
    """Encode the training features, and complete the schema with their categories."""
    X = _with_column_types(X)
    categories: dict[int, list[Any]] = {}
    codes = []
    if is_frame(X):
        positions, names = feature_positions(schema), column_names(X)
        is_numeric = _numeric_columns(X)
        for position, name, numeric in zip(positions, names, is_numeric, strict=True):
            if not numeric:
                column = X[name]
                row_codes, categories[position] = learn_levels(
                    column_name(schema, position), column
                )
                codes.append(row_codes)
        X = _numbers_of(X, is_numeric)
    schema = {**schema, "categories": categories}
    return _checked(Features(schema, _as_numbers(X), codes), allow_nan)


def encode_features(X: Any, schema: Schema, *, allow_nan: bool = False) -> Features:
    """Encode the features of new rows as the training rows were."""
    return _checked(encode_unchecked(X, schema), allow_nan)


def encode_unchecked(X: Any, schema: Schema) -> Features:
    """The same, for a caller that will see NaN in its own result and can save the pass."""
    codes = []
    if schema["categories"]:
        if not is_frame(X):
            X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
        positions = feature_positions(schema)
        for position, name in zip(positions, column_names(X), strict=True):
            if (levels := schema["categories"].get(position)) is not None:
                column = X[name]
                codes.append(encode_levels(column_name(schema, position), column, levels))
        X = _numbers_of(X, [position not in schema["categories"] for position in positions])
    return Features(schema, _as_numbers(X), codes)


def _with_column_types(X: Any) -> Any:
    """Give an array that mixes numbers and text one type for each column."""
    if isinstance(X, np.ndarray) and X.dtype.kind == "O":
        try:
            return X.astype(float)
        except (TypeError, ValueError):
            return pd.DataFrame(X)
    return X


def _numeric_columns(frame: Any) -> list[bool]:
    if isinstance(frame, pd.DataFrame):
        dtypes = frame.dtypes.tolist()
        temporal = [dtype.kind in "mM" for dtype in dtypes]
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
    if kind in ("date", "datetime"):
        raise dates_error(column.name)
    return kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def _numbers_of(frame: Any, is_numeric: list[bool]) -> Any:
    if not any(is_numeric):
        return np.empty((frame.shape[0], 0))
    return columns_at(frame, [index for index, numeric in enumerate(is_numeric) if numeric])


def _as_numbers(X: Any) -> Any:
    if is_frame(X):
        X = _frame_values(X)
    elif sparse.issparse(X):
        X = sparse.csr_array(X)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return X if X.dtype in (np.float32, np.float64) else X.astype(float)


def _checked(features: Features, allow_nan: bool) -> Features:
    X = features.numeric
    values = X.data if sparse.issparse(X) else X
    # A sum is finite only if every term is, and BLAS takes it with no temporary of X's size.
    # But trees come next if NaN is allowed, and BLAS's threads would spin on and slow theirs.
    with np.errstate(all="ignore"):
        by_blas = values.ndim == 2 and not allow_nan
        total = values @ np.ones(X.shape[1], X.dtype) if by_blas else values
        if not np.isfinite(total.sum()):
            refuse_non_finite(features, allow_nan)
    return features


def _frame_values(frame: Any) -> np.ndarray:
    if not isinstance(frame, pd.DataFrame):
        values = nw.from_native(frame, eager_only=True).to_numpy()
        if values.dtype != object:
            return values
        frame = pd.DataFrame(values, columns=column_names(frame))
    dtype = np.float32 if set(frame.dtypes) == {np.dtype(np.float32)} else np.float64
    try:
        return frame.to_numpy(dtype=dtype)
    except (TypeError, ValueError):
        return np.column_stack([_column_values(name, column) for name, column in frame.items()])


def _column_values(name: Any, column: pd.Series) -> np.ndarray:
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The column {name!r} held numbers in training: {error}.") from error


def refuse_non_finite(features: Features, allow_nan: bool = False) -> None:
    X, schema = features.numeric, features.schema
    values = X.data if sparse.issparse(X) else X
    bad = np.isinf(values) if allow_nan else ~np.isfinite(values)
    columns = np.unique(X.indices[bad]) if sparse.issparse(X) else np.flatnonzero(bad.any(axis=0))
    if len(columns):
        positions = numeric_positions(schema)
        names = listing(column_name(schema, positions[column]) for column in columns)
        kind = "infinity" if allow_nan else "NaN or infinity"
        raise ValueError(f"Input X contains {kind} in the columns {names}. Impute those values.")
