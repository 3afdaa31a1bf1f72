"""Parameters that are given by column, such as ``monotone_constraints``."""

from typing import Any

import numpy as np

from ..utils.notices import listing
from .schema import Schema, column_name, feature_positions


def named_columns(parameter: str, by_column: Any, schema: Schema) -> dict[int, Any]:
    """From a dict by column. A pandas Series is read by its labels too."""
    names, by_column = schema["names"] or list(range(schema["width"])), dict(by_column)
    if unknown := [name for name in by_column if name not in names]:
        raise ValueError(
            f"{parameter} names {listing(unknown)}, but the columns of X are {listing(names, 40)}."
        )
    return {names.index(name): value for name, value in by_column.items()}


def monotone_directions(constraints: Any, schema: Schema) -> list[int]:
    """-1, 0 or 1 for each feature column, in the order of X."""
    width = schema["width"]
    if hasattr(constraints, "keys"):
        named = named_columns("monotone_constraints", constraints, schema)
        constraints = [named.get(position, 0) for position in range(width)]
    if np.shape(constraints) != (width,) or any(c not in (-1, 0, 1) for c in constraints):
        raise ValueError(
            f"monotone_constraints must give -1, 0 or 1 for each of the {width} columns of X, "
            f"or be a dict of those by column; got {constraints!r}."
        )
    for position in schema["categories"]:
        if constraints[position]:
            raise ValueError(
                f"The column {column_name(schema, position)!r} holds categories, so it cannot have "
                "a monotone constraint. Turn it into numbers in the order that you mean."
            )
    return [int(constraints[position]) for position in feature_positions(schema)]
