"""The user's ``monotone_constraints``, read against the columns of X."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..utils.notices import listing
from .schema import Schema, column_name, feature_positions


def monotone_directions(constraints: Any, schema: Schema) -> list[int]:
    """-1, 0 or 1 for each feature column, in the order of X."""
    names = schema["names"] or list(range(schema["width"]))
    if hasattr(constraints, "keys"):  # a pandas Series is read by its labels too
        constraints = dict(constraints)
    if isinstance(constraints, Mapping):
        if unknown := [name for name in constraints if name not in names]:
            raise ValueError(
                f"monotone_constraints names {listing(unknown)}, but the columns of X are "
                f"{listing(names, 40)}."
            )
        constraints = [constraints.get(name, 0) for name in names]
    if np.shape(constraints) != (len(names),) or any(c not in (-1, 0, 1) for c in constraints):
        raise ValueError(
            f"monotone_constraints must give -1, 0 or 1 for each of the {len(names)} columns of X, "
            f"or be a dict of those by column; got {constraints!r}."
        )
    for position in schema["categories"]:
        if constraints[position]:
            raise ValueError(
                f"The column {column_name(schema, position)!r} holds categories, so it cannot have "
                "a monotone constraint. Turn it into numbers in the order that you mean."
            )
    return [int(constraints[position]) for position in feature_positions(schema)]
