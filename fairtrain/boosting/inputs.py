"""What LightGBM reads: one matrix, and the monotone constraints."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from ..core.features import Features, Schema, column_name, feature_positions
from ..core.notices import listing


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


def monotone_directions(constraints: Any, schema: Schema) -> list[int]:
    """-1, 0 or 1 for each column of ``tree_matrix``."""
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
