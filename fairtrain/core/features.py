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
    For each position that is encoded, its levels in order, as ``levels.py`` describes them.
``shares``
    For each of those positions, the share of the training rows at each level.
``typical``
    For each numeric column, what a missing number stands for. NaN leaves it to the model.
``missing``
    Which of the numeric columns had missing numbers in training.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .columns import FEWEST_ROWS, check_unique_names, column_names, factorize, is_frame, unmasked
from .copies import Copies
from .levels import (
    RARE,
    dates_error,
    encode_levels,
    learn_levels,
    level_name,
    not_numbers,
    read_values,
)
from .missing import are_empty, column_means, count_by_column, filled, known_means
from .notices import listing, one_at_a_time, warn

Schema = dict[str, Any]

_TEMPORAL = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")


@dataclass(frozen=True)
class Features:
    """The feature columns of X: the numeric ones as one matrix, the others as codes.

    ``numeric`` is a float32 or float64 array or a CSR array, and is the user's own memory
    wherever possible; it ends with the indicators of ``indicated``. ``codes`` has an array for each
    entry of the schema's ``categories``, with -1 for a value that has no level.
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
    elif sparse.issparse(X):
        X = _canonical(X) if X.ndim == 2 else X
    else:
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


def _canonical(X: Any) -> Any:
    """CSR with sorted, distinct entries. SciPy would sort and merge the user's own in place."""
    X = X.tocsr()
    X = type(X)((X.data, X.indices, X.indptr), X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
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


def indicated(schema: Schema) -> list[int]:
    """The numeric columns that have an indicator of being missing."""
    return [column for column in schema["missing"] if not np.isnan(schema["typical"][column])]


def encoded_names(schema: Schema) -> np.ndarray:
    """The names of the numeric columns, then ``column=level`` for each indicator."""
    names = [str(column_name(schema, position)) for position in numeric_positions(schema)]
    names += [f"{names[column]}={level_name(None)}" for column in indicated(schema)]
    for position, levels in schema["categories"].items():
        names += [f"{column_name(schema, position)}={level_name(level)}" for level in levels]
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


def learn_features(
    X: Any,
    schema: Schema,
    weight: np.ndarray | None = None,
    outcomes: Sequence[np.ndarray] = (),
    *,
    keep_nan: bool = False,
    missing_is_rare: bool = False,
) -> Features:
    """Encode the training features, and complete the schema.

    ``outcomes`` are the rows' labels and groups, which tell copies from rows that tie by chance.
    ``keep_nan`` is for a model that learns from missing numbers in its own way.
    """
    X, read = _with_column_types(X), {}
    if is_frame(X):
        is_numeric = _numeric_columns(X)
        for p, name, flag in zip(
            feature_positions(schema), column_names(X), is_numeric, strict=True
        ):
            if not flag:
                read[p] = read_values(column_name(schema, p), X[name])
        X = _numbers_of(X, is_numeric)
    numeric, schema = _learn_numbers(_as_numbers(X), {**schema, "categories": read}, weight)
    if keep_nan:
        schema["typical"][schema["missing"]] = np.nan
    copies = Copies(numeric, [codes for codes, _ in read.values()], outcomes)
    schema["categories"], schema["shares"], codes = {}, {}, []
    for p, (raw, values) in read.items():
        if len(values) == 1:  # no cell is filled
            schema["left_out"] = [*schema["left_out"], p]
            continue
        name, count = column_name(schema, p), copies.distinct_rows
        row_codes, levels = learn_levels(name, raw, values, count, missing_is_rare=missing_is_rare)
        totals = np.bincount(row_codes, weight, len(levels)) if levels else np.zeros(0)
        schema["categories"][p], schema["shares"][p] = levels, totals / totals.sum()
        codes.append(row_codes)
    if not feature_positions(schema):
        raise ValueError("Every feature column of X is empty: NaN or None in nearly all rows.")
    if schema["missing"]:
        numeric = filled(numeric, schema["typical"], indicated(schema))
    return Features(schema, numeric, codes)


def _learn_numbers(numeric: Any, schema: Schema, weight: np.ndarray | None) -> tuple[Any, Schema]:
    """The numeric columns without the empty ones, and the schema with what they lack."""
    typical = column_means(numeric, weight)
    if np.isfinite(typical).all():
        return numeric, {**schema, "typical": typical, "missing": []}
    _refuse(numeric, schema, np.isinf, "infinity")
    n_missing = count_by_column(numeric, np.isnan)
    if (empty := are_empty(n_missing, numeric.shape[0])).any():
        dropped = np.compress(empty, numeric_positions(schema)).tolist()
        schema = {**schema, "left_out": schema["left_out"] + dropped}
        numeric, n_missing = numeric[:, ~empty], n_missing[~empty]
    missing = np.flatnonzero(n_missing).tolist()
    return numeric, {**schema, "typical": known_means(numeric, weight), "missing": missing}


def encode_features(X: Any, schema: Schema) -> Features:
    """Encode the features of new rows as the training rows were."""
    return completed(encode_with_nan(X, schema))


def encode_with_nan(X: Any, schema: Schema) -> Features:
    """The first half, for a caller that will see NaN in its own result and can save a pass."""
    codes = []
    if schema["categories"] and not is_frame(X):
        X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    if is_frame(X):
        _numeric_columns(X)  # refuses dates
    if schema["categories"]:
        positions = feature_positions(schema)
        for position, name in zip(positions, column_names(X), strict=True):
            if (levels := schema["categories"].get(position)) is not None:
                codes.append(encode_levels(column_name(schema, position), X[name], levels))
                _warn_of_new_levels(schema, position, codes[-1])
        X = _numbers_of(X, [position not in schema["categories"] for position in positions])
    return Features(schema, _as_numbers(X), codes)


def completed(features: Features) -> Features:
    """The second half: refuse infinity, and fill in missing numbers."""
    X, schema = features.numeric, features.schema
    if not indicated(schema) and is_finite(X):
        return features
    _refuse(X, schema, np.isinf, "infinity")
    counts = count_by_column(X, np.isnan)
    counts[schema["missing"]] = 0
    for column in np.flatnonzero((counts > len(features) / 2) & (counts >= FEWEST_ROWS)):
        name = column_name(schema, numeric_positions(schema)[column])
        warn(
            f"The column {name!r} is missing in {counts[column]:,} of {len(features):,} rows, and "
            "never was in training. Those rows are scored as if they had a typical value."
        )
    return replace(features, numeric=filled(X, schema["typical"], indicated(schema)))


def is_finite(X: Any) -> bool:
    values = X.data if sparse.issparse(X) else X
    return bool(np.isfinite(column_means(X) if values.size > 4096 else values).all())


def refuse_missing(features: Features) -> None:
    """For models of stored format 1, which have no typical value to fill in."""
    _refuse(features.numeric, features.schema, np.isnan, "NaN")


def _refuse(X: Any, schema: Schema, test: np.ufunc, kind: str) -> None:
    if len(columns := np.flatnonzero(count_by_column(X, test))):
        positions = numeric_positions(schema)
        names = listing(column_name(schema, positions[column]) for column in columns)
        raise ValueError(f"Input X contains {kind} in the columns {names}. Replace those values.")


def _warn_of_new_levels(schema: Schema, position: int, codes: np.ndarray) -> None:
    levels = schema["categories"][position]
    if not levels or len(codes) < FEWEST_ROWS:
        return
    code = levels.index(RARE) if RARE in levels[-2:] else -1
    usual = schema["shares"][position][code] if code >= 0 else 0.0
    if (n_new := np.count_nonzero(codes == code)) > (1 + usual) / 2 * len(codes) and usual < 0.9:
        warn(
            f"In {n_new:,} of {len(codes):,} rows, the column {column_name(schema, position)!r} "
            "is missing or has a value that the model does not know. Those rows are scored as if "
            f"they had a {'typical' if code < 0 else 'rare'} value."
        )


def _with_column_types(X: Any) -> Any:
    """Give an array that mixes numbers and text one type for each column."""
    if isinstance(X, np.ndarray) and X.dtype.kind == "O":
        _refuse_dates(X)
        try:
            return X.astype(float)
        except (TypeError, ValueError):
            return pd.DataFrame(X)
    return X


@one_at_a_time
def _numeric_columns(frame: Any) -> list[bool]:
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


def _numbers_of(frame: Any, is_numeric: list[bool]) -> Any:
    if not any(is_numeric):
        return np.empty((frame.shape[0], 0))
    return columns_at(frame, [index for index, numeric in enumerate(is_numeric) if numeric])


def _as_numbers(X: Any) -> Any:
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
    dtype = np.float32 if set(frame.dtypes) == {np.dtype(np.float32)} else np.float64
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
