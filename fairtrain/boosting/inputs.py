"""What LightGBM reads: one matrix, and what its columns are."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..data.columns import as_builtin, as_column, factorize, take_rows
from ..data.features import Features
from ..data.levels import RARE, level_name
from ..data.missing import count_by_column, filled
from ..data.sample import Sample
from ..data.schema import Schema, column_name, feature_positions
from ..data.tables import columns_at
from .model_text import TreeColumns

# A split has nothing to learn from fewer missing numbers, and would send them an arbitrary way.
_FEWEST_MISSING = 10
_MEDIAN_ROWS = 1000  # they place a median to within about 2% of the rows


def learn_columns(sample: Sample) -> tuple[Features, TreeColumns]:
    """The training features as the trees take them, and what the saved model says of them.

    A category column cannot tell LightGBM an unknown value from a missing one, so both are rare.
    """
    features = sample.features(keep_nan=True, missing_is_rare=True)
    schema, numeric = features.schema, features.numeric
    categorical = categorical_columns(schema)
    schema["typical"][:] = np.nan  # the trees themselves know the way of a NaN
    medians, positions = _medians(numeric), feature_positions(schema)
    if schema["missing"]:
        is_few = count_by_column(numeric, np.isnan) < _FEWEST_MISSING
        numeric = filled(numeric, np.where(is_few, medians, np.nan), [])
    typical = np.zeros(len(positions))
    categories: dict[int, list[object]] = {}
    typical[np.delete(np.arange(len(positions)), categorical)] = medians
    for column, codes in zip(categorical, features.codes, strict=True):
        levels, categories[column] = schema["categories"][positions[column]], []
        if levels:
            is_last = levels[-1] == RARE
            typical[column] = len(levels) - 1 if is_last else _typical_level(codes, sample)
            cells = as_column(columns_at(sample.X, [positions[column]]), "X")
            categories[column] = _as_given(levels, codes, cells)
    names = [str(column_name(schema, position)) for position in positions]
    return replace(features, numeric=numeric), TreeColumns(names, typical.tolist(), categories)


def _medians(numeric: Any) -> np.ndarray:
    some, medians = numeric[:: 1 + numeric.shape[0] // _MEDIAN_ROWS], np.zeros(numeric.shape[1])
    columns = np.arange(len(medians))
    if sparse.issparse(some):
        columns = np.flatnonzero(np.bincount(some.indices) >= some.shape[0] / 2)
        some = some[:, columns].toarray()
    middle = np.count_nonzero(some == some, axis=0) // 2  # NaN is sorted last
    medians[columns] = np.sort(some, axis=0)[middle, np.arange(len(columns))]
    return medians


def _typical_level(codes: np.ndarray, sample: Sample) -> int:
    """The level whose label rate is nearest to that of all rows."""
    weight = 1.0 if sample.weight is None else sample.weight
    sizes = np.bincount(codes, sample.weight)
    rates = np.bincount(codes, weight * sample.positive) / sizes
    return int(np.argmin(abs(rates - np.average(rates, weights=sizes))))


def _as_given(levels: list[Any], codes: np.ndarray, cells: Any) -> list[Any]:
    """The levels as the table spells them, spaces and all: LightGBM matches nothing else."""
    rows = np.arange(0, len(codes), 1 + len(codes) // _MEDIAN_ROWS)
    rows = np.concatenate([rows, np.unique(codes, return_index=True)[1]])
    positions, values = factorize(take_rows(cells, rows))
    usual = Counter(zip(codes[rows].tolist(), positions.tolist(), strict=True)).most_common()
    spelt = dict(pair for pair, _ in reversed(usual))
    return [
        level_name(x) if x == RARE else as_builtin(values[spelt[k]]) for k, x in enumerate(levels)
    ]


def tree_matrix(features: Features) -> Any:
    """The feature columns in their order in X, with codes for categories and NaN for new ones."""
    numeric = features.numeric
    if sparse.issparse(numeric):
        return sparse.csr_matrix(numeric)
    if not features.codes:
        return numeric
    categorical = categorical_columns(features.schema)
    matrix = np.empty((len(features), numeric.shape[1] + len(categorical)), numeric.dtype)
    matrix[:, np.delete(np.arange(matrix.shape[1]), categorical)] = numeric
    for column, codes in zip(categorical, features.codes, strict=True):
        matrix[:, column] = np.where(codes < 0, np.nan, codes)
    return matrix


def categorical_columns(schema: Schema) -> list[int]:
    positions = feature_positions(schema)
    return [column for column, position in enumerate(positions) if position in schema["categories"]]
