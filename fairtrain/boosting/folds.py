"""Which rows each fold keeps from its trees, so that the bound can be enforced on them."""

from collections.abc import Sequence

import numpy as np

from ..data.sample import Sample
from ..data.splits import coarse_strata, stratified_positions
from ..exceptions import BoundNotMetError
from ..parity.criteria import Rate
from ..utils.parameters import Seed

_PLENTY = 10_000  # held rows behind a rate; its standard error is then at most 0.005
_FEW_ROWS = 20_000  # below this, the trees gain from more folds; an even number suits the cores
_TREES_FOR_A_PAIR = 50  # folds share the trees, and with too few each, they fit poorly
_FEWEST_TREES = 20  # for any folds at all


def held_parts(
    sample: Sample, rates: Sequence[Rate], fraction: float | None, n_trees: int, random_state: Seed
) -> list[np.ndarray]:
    """Folds that hold every row once, or a single part if ``fraction`` is given or rows abound."""
    positions = stratified_positions(coarse_strata(sample), random_state)
    if fraction is not None:
        return [_one_part(sample, positions, fraction)]
    tables = [part.table(sample.positive, sample.positive) for part in sample.partitions]
    counts = np.concatenate([rate.trials(table) for table in tables for rate in rates])
    if counts[counts > 0].min() / 10 >= _PLENTY:
        return [_one_part(sample, positions, 0.1)]
    n_pairs = max(n_trees // _TREES_FOR_A_PAIR, int(n_trees >= _FEWEST_TREES))
    n_folds = min(6 if len(sample) < _FEW_ROWS else 4, 2 * n_pairs)
    folds = (positions * n_folds).astype(np.int8)
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    return parts if len(parts) > 1 else [_one_part(sample, positions, 0.5)]


def _one_part(sample: Sample, positions: np.ndarray, fraction: float) -> np.ndarray:
    is_held = positions < fraction
    # However small a group is, it must not drop out of the bound.
    for partition in sample.partitions:
        cells = partition.codes * np.intp(2) + sample.positive
        for cell in np.flatnonzero((np.bincount(cells, is_held) == 0) & (np.bincount(cells) > 0)):
            rows = np.flatnonzero(cells == cell)
            is_held[rows[positions[rows].argmin()]] = True
    if is_held.all():
        raise BoundNotMetError(
            f"No row is left to grow trees on: all {len(sample)} are needed to enforce the bound. "
            "Give more rows, merge small groups, or lower validation_fraction."
        )
    return np.flatnonzero(is_held)
