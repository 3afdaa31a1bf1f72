"""From rows to their memberships in fitted prototypes, and back."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.levels import RARE, level_name
from ..data.schema import Schema, column_name, feature_positions, indicated, numeric_positions
from ..data.standardised import Standardised
from ..utils.threads import map_blocks
from .loss import alpha_of, memberships
from .rows import Points, block_rows


def encode(
    table: Standardised, prototypes: np.ndarray, alpha: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Each row's memberships, in double precision. ``prototypes`` are in the input's units."""
    n_rows, size = table.design.n_rows, block_rows(table)
    locations = (prototypes - table.centre) / table.scale
    result = np.empty((n_rows, len(locations)))
    pieces: list[tuple[Any, np.ndarray]] = []
    if groups is None:
        pieces += [(slice(start, start + size), alpha) for start in range(0, n_rows, size)]
    else:
        by_group = np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])
        for group, rows in enumerate(by_group):
            weights = alpha_of(alpha, group)
            pieces += [(rows[start : start + size], weights) for start in range(0, len(rows), size)]

    def fill(piece: tuple[Any, np.ndarray]) -> None:
        rows, weights = piece
        result[rows] = memberships(Points.of(table, rows, np.float64), locations, weights).T

    list(map_blocks(fill, pieces))
    return result


def decode(members: np.ndarray, prototypes: np.ndarray, schema: Schema, index: Any) -> Any:
    """The mixtures of the prototypes, as the feature columns of the training X."""
    numeric = numeric_positions(schema)
    numbers = members @ prototypes[:, : len(numeric)]
    if schema["names"] is None and not schema["categories"]:
        return numbers
    columns, start = dict(zip(numeric, numbers.T, strict=True)), len(numeric)
    start += len(indicated(schema))
    for position, levels in schema["categories"].items():
        shares = prototypes[:, start : start + len(levels)]
        start += len(levels)
        names = [level_name(level) if level == RARE else level for level in levels]
        columns[position] = np.array(names or [None], dtype=object)[_likeliest(members, shares)]
    frame = pd.DataFrame(
        {column_name(schema, p): columns[p] for p in feature_positions(schema)}, index=index
    )
    return frame.to_numpy() if schema["names"] is None else frame


def _likeliest(members: np.ndarray, shares: np.ndarray) -> np.ndarray:
    if not shares.size:  # an identifier, which the model does not use
        return np.zeros(len(members), dtype=int)
    size = 1 + 2**20 // shares.shape[1]
    starts = range(0, len(members), size)
    return np.concatenate([(members[i : i + size] @ shares).argmax(axis=1) for i in starts])
