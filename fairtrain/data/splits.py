"""Seeded splits of the training rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..utils.parameters import Seed
from .copies import first_rows
from .partition import Partition
from .sample import Sample

_FEWEST_IN_A_CELL = 5  # about one row for each fold
_MOST_IN_TINY_CELLS = 0.1  # a share of the rows that unbalances no fold by much


def shuffled_rows(n_rows: int, random_state: Seed) -> np.ndarray:
    return check_random_state(random_state).permutation(n_rows)


def stratified_positions(sample: Sample, random_state: Seed) -> np.ndarray:
    """A position in (0, 1) for each row, evenly spread within each (group, label) cell.

    ``positions < 0.3`` is then a stratified 30% part, and ``(positions * k).astype(int)`` gives
    k stratified folds. The result does not depend on how groups or classes are named. Copies
    share a position.
    """
    if sample.originals is not None:
        numbers = pd.factorize(sample.originals)[0]
        distinct = replace(sample.outcomes, originals=None).take(first_rows(numbers))
        return stratified_positions(distinct, random_state)[numbers]
    cells = sample.positive.astype(np.intp)
    for partition in sample.partitions:
        cells = _divided(cells, partition)
    sizes = np.bincount(cells)
    order = shuffled_rows(len(cells), random_state)
    order = order[np.argsort(cells[order].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    ranks = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    positions = np.empty(len(cells))
    positions[order] = (ranks + 0.5) / np.repeat(sizes, sizes)
    return positions


def coarse_strata(sample: Sample) -> Sample:
    """The sample without the later partitions, if those would leave many rows in tiny cells.

    A row that is alone in its cell has the position 0.5, so all such rows share one fold.
    """
    if len(sample.partitions) < 2:
        return sample
    cells = sample.positive.astype(np.intp)
    for n_kept, partition in enumerate(sample.partitions):
        cells = _divided(cells, partition)
        sizes = np.bincount(cells)
        if n_kept and sizes[sizes < _FEWEST_IN_A_CELL].sum() > _MOST_IN_TINY_CELLS * len(cells):
            return replace(sample, partitions=sample.partitions[:n_kept])
    return sample


def _divided(cells: np.ndarray, partition: Partition) -> np.ndarray:
    return np.unique(cells * (partition.n_groups + 1) + partition.codes, return_inverse=True)[1]
