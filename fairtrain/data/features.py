"""From the user's X to numbers and category codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..utils.notices import listing, warn
from .columns import FEWEST_ROWS, column_names, is_frame
from .copies import Copies
from .levels import RARE, encode_levels, learn_levels, read_values
from .missing import are_empty, column_means, count_by_column, filled, known_means, missing_shares
from .numbers import as_numbers, numbers_of, numeric_columns, with_column_types
from .schema import Schema, column_name, feature_positions, indicated, numeric_positions
from .tables import Matrix

_FEW_CELLS = 4096  # so few are tested directly, sooner than a pass over blocks is set up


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


def learn_features(
    X: Matrix,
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
    X, read = with_column_types(X), {}
    if is_frame(X):
        is_numeric = numeric_columns(X)
        for p, name, flag in zip(
            feature_positions(schema), column_names(X), is_numeric, strict=True
        ):
            if not flag:
                read[p] = read_values(column_name(schema, p), X[name])
        X = numbers_of(X, is_numeric)
    numeric, schema = _learn_numbers(as_numbers(X), {**schema, "categories": read}, weight)
    if keep_nan:
        schema["typical"][schema["missing"]] = np.nan
    copies = Copies(numeric, [codes for codes, _ in read.values()], outcomes)
    schema["categories"], schema["shares"], codes = {}, {}, []
    for p, (raw, values) in read.items():
        options = {"distinct_rows": copies.distinct_rows, "missing_is_rare": missing_is_rare}
        if (row_codes := learn_category(schema, p, raw, values, weight, **options)) is not None:
            codes.append(row_codes)
    check_any_feature(schema)
    if schema["missing"]:
        if flagged := indicated(schema):
            schema["missing_shares"] = missing_shares(numeric, flagged, weight)
        numeric = filled(numeric, schema["typical"], flagged)
    return Features(schema, numeric, codes)


def learn_category(
    schema: Schema,
    position: int,
    codes: np.ndarray,
    values: list[Any],
    weight: np.ndarray | None,
    **options: Any,
) -> np.ndarray | None:
    """Add a column's levels to the schema, by ``learn_levels``; or leave it out, if it is empty."""
    if len(values) == 1:
        schema["left_out"] = [*schema["left_out"], position]
        return None
    codes, levels = learn_levels(column_name(schema, position), codes, values, **options)
    totals = np.bincount(codes, weight, len(levels)) if levels else np.zeros(0)
    schema["categories"][position], schema["shares"][position] = levels, totals / totals.sum()
    return codes


def check_any_feature(schema: Schema) -> None:
    if not feature_positions(schema):
        raise ValueError("Every feature column of X is empty: NaN or None in nearly all rows.")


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


def encode_features(X: Matrix, schema: Schema) -> Features:
    """Encode the features of new rows as the training rows were."""
    return completed(encode_with_nan(X, schema))


def encode_with_nan(X: Matrix, schema: Schema) -> Features:
    """The first half, for a caller that will see NaN in its own result and can save a pass."""
    codes = []
    if schema["categories"] and not is_frame(X):
        X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    if is_frame(X):
        numeric_columns(X)  # refuses dates
    if schema["categories"]:
        positions = feature_positions(schema)
        for position, name in zip(positions, column_names(X), strict=True):
            if (levels := schema["categories"].get(position)) is not None:
                codes.append(encode_levels(column_name(schema, position), X[name], levels))
                _warn_of_new_levels(schema, position, codes[-1])
        X = numbers_of(X, [position not in schema["categories"] for position in positions])
    return Features(schema, as_numbers(X), codes)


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


def is_finite(X: Matrix) -> bool:
    values = X.data if sparse.issparse(X) else X
    return bool(np.isfinite(column_means(X) if values.size > _FEW_CELLS else values).all())


def refuse_missing(features: Features) -> None:
    """For models of stored format 1, which have no typical value to fill in."""
    _refuse(features.numeric, features.schema, np.isnan, "NaN")


def _refuse(X: Matrix, schema: Schema, test: np.ufunc, kind: str) -> None:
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
    # Warn from half-way between the usual share and all rows, unless the usual one is most rows.
    if (n_new := np.count_nonzero(codes == code)) > (1 + usual) / 2 * len(codes) and usual < 0.9:
        warn(
            f"In {n_new:,} of {len(codes):,} rows, the column {column_name(schema, position)!r} "
            "is missing or has a value that the model does not know. Those rows are scored as if "
            f"they had a {'typical' if code < 0 else 'rare'} value."
        )
