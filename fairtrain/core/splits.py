"""Seeded splits of the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .groups import Partition
from .training import Targets

_FEWEST_IN_A_CELL = 5
_MOST_IN_TINY_CELLS = 0.1  # as a share of the rows


def shuffled_rows(n_rows: int, random_state: Any) -> np.ndarray:
    return check_random_state(random_state).permutation(n_rows)


def stratified_positions(targets: Targets, random_state: Any) -> np.ndarray:
    """A position in (0, 1) for each row, evenly spread within each (group, label) cell.

    ``positions < 0.3`` is then a stratified 30% part, and ``(positions * k).astype(int)`` gives
    k stratified folds. The result does not depend on how groups or classes are named.
    """
    cells = targets.positive.astype(np.intp)
    for partition in targets.partitions:
        cells = _divided(cells, partition)
    sizes = np.bincount(cells)
    order = shuffled_rows(len(cells), random_state)
    order = order[np.argsort(cells[order].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    ranks = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    positions = np.empty(len(cells))
    positions[order] = (ranks + 0.5) / np.repeat(sizes, sizes)
    return positions


def coarse_strata(targets: Targets) -> Targets:
    """The targets without the later partitions, if those would leave many rows in tiny cells.

    A row that is alone in its cell has the position 0.5, so all such rows share one fold.
    """
    if len(targets.partitions) < 2:
        return targets
    cells = targets.positive.astype(np.intp)
    for n_kept, partition in enumerate(targets.partitions):
        cells = _divided(cells, partition)
        sizes = np.bincount(cells)
        if n_kept and sizes[sizes < _FEWEST_IN_A_CELL].sum() > _MOST_IN_TINY_CELLS * len(cells):
            return replace(targets, partitions=targets.partitions[:n_kept])
    return targets


def _divided(cells: np.ndarray, partition: Partition) -> np.ndarray:
    return np.unique(cells * (partition.n_groups + 1) + partition.codes, return_inverse=True)[1]
