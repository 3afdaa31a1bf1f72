"""Seeded splits of the training rows."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .training import Targets


def shuffled_rows(n_rows: int, random_state: Any) -> np.ndarray:
    return check_random_state(random_state).permutation(n_rows)


def stratified_positions(targets: Targets, random_state: Any) -> np.ndarray:
    """A position in (0, 1) for each row, evenly spread within each (group, label) cell.

    ``positions < 0.3`` is then a stratified 30% part, and ``(positions * k).astype(int)`` gives
    k stratified folds. The result does not depend on how groups or classes are named.
    """
    cells = targets.positive.astype(np.intp)
    for partition in targets.partitions:
        pairs = cells * (partition.n_groups + 1) + partition.codes
        _, cells = np.unique(pairs, return_inverse=True)
    sizes = np.bincount(cells)
    order = shuffled_rows(len(cells), random_state)
    order = order[np.argsort(cells[order].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    ranks = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    positions = np.empty(len(cells))
    positions[order] = (ranks + 0.5) / np.repeat(sizes, sizes)
    return positions
