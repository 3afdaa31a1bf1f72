"""What LightGBM reads: one matrix, two parts of its rows, and the monotone constraints."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..core.bounds import BoundNotMetError
from ..core.criteria import Rate
from ..core.features import Features, Schema, column_name, feature_positions
from ..core.notices import listing
from ..core.splits import stratified_positions
from ..core.training import Targets

_ENOUGH_HELD_ROWS = 200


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


def validation_split(
    targets: Targets, rates: Sequence[Rate], fraction: float | None, random_state: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to grow trees on, and the rows to enforce the bound on."""
    if fraction is None:
        # The noise of a gap depends on the number of held rows, so large tables need a low share.
        fraction = float(np.interp(np.log10(len(targets)), (3.6, 4.5, 6), (0.5, 0.2, 0.1)))
        # But a small group's rate must not rest on a handful of rows, or we fit their noise.
        tables = [part.table(targets.positive, targets.positive) for part in targets.partitions]
        counts = np.concatenate([rate.trials(table) for table in tables for rate in rates])
        fraction = max(fraction, min(0.5, _ENOUGH_HELD_ROWS / counts[counts > 0].min()))
    positions = stratified_positions(targets, random_state)
    is_held = positions < fraction
    # However small a group is, it must not drop out of the bound.
    for partition in targets.partitions:
        cells = partition.codes * np.intp(2) + targets.positive
        for cell in np.flatnonzero((np.bincount(cells, is_held) == 0) & (np.bincount(cells) > 0)):
            rows = np.flatnonzero(cells == cell)
            is_held[rows[positions[rows].argmin()]] = True
    if is_held.all():
        raise BoundNotMetError(
            f"No row is left to grow trees on: all {len(targets)} are needed to enforce the bound. "
            "Give more rows, merge small groups, or lower validation_fraction."
        )
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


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
