"""Which columns of X a model reads, and how.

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
``missing_shares``
    Only where columns are ``indicated``: the share of the training rows that lack each.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..utils.notices import listing
from .columns import column_names, is_frame
from .levels import level_name
from .tables import Matrix, by_names, columns_at

Schema = dict[str, Any]


def new_schema(X: Matrix, sensitive: list[int], left_out: list[int]) -> Schema:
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


def select_columns(X: Matrix, schema: Schema, positions: list[int] | None, owner: str) -> Matrix:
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
        return X[wanted] if isinstance(X, pd.DataFrame) else by_names(X, wanted)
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
