"""Which rows each fold keeps from its models, so that the bound can be enforced on them."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.sample import Sample
from ..data.splits import coarse_strata, stratified_positions
from ..exceptions import BoundNotMetError
from ..parity.criteria import Rate
from ..utils.notices import progress_bar
from ..utils.parameters import Seed
from ..utils.threads import Result
from .counts import n_observations
from .rows import TreeRows
from .trees import Grower, Tick, allowed_threads, on_threads, suits_this_thread, workers

_PLENTY = 10_000  # held rows behind a rate; its standard error is then at most 0.005


@dataclass(frozen=True)
class Schedule:
    """The split, the budget of trees for all corrections, and the threads and the bar."""

    n_folds: int
    validation_fraction: float | None
    n_correction_trees: float
    stops_early: bool
    n_threads: int
    progress: bool


class Folds:
    """``parts`` has the rows that each fold holds. Its ``Grower`` fits trees to the others."""

    def __init__(
        self, rows: TreeRows, sample: Sample, rates: Sequence[Rate], schedule: Schedule
    ) -> None:
        self.rows, self.sample, self.schedule = rows, sample, schedule
        split = schedule.validation_fraction, schedule.n_folds, rows.binned.parameters["seed"]
        self.parts = held_parts(sample, rates, *split)
        self.growers = on_threads(
            schedule.n_threads, lambda: [rows.binned.grower(held) for held in self.parts]
        )

    def __len__(self) -> int:
        return len(self.parts)

    def out_of_fold(self, by_fold: Sequence[np.ndarray]) -> np.ndarray:
        """From each fold's values for all rows, those of the rows that it holds, part by part."""
        return np.concatenate([x[held] for x, held in zip(by_fold, self.parts, strict=True)])

    def map(
        self, grow: Callable[[int, Grower, Tick], Result], n_trees: int, title: str
    ) -> list[Result]:
        """Grow the folds side by side. An error or Ctrl-C stops them all within a round."""
        stop = threading.Event()

        def tick(n_grown: int) -> None:
            if stop.is_set():
                raise CancelledError
            bar.update(n_grown)

        # On tables small enough for folds, a thread for each gains more than threads within a tree.
        n_threads = self.schedule.n_threads or allowed_threads()
        n_workers = min(n_threads, len(self))
        bar = progress_bar(n_trees, title, self.schedule.progress)
        with bar, workers(n_workers, n_threads // n_workers) as pool:
            spread: Any = map if n_workers == 1 and suits_this_thread(n_threads) else pool.map
            try:
                return list(spread(lambda k: grow(k, self.growers[k], tick), range(len(self))))
            finally:
                stop.set()


def held_parts(
    sample: Sample, rates: Sequence[Rate], fraction: float | None, n_folds: int, random_state: Seed
) -> list[np.ndarray]:
    """Folds that hold every row once, or a single part if ``fraction`` is given or rows abound."""
    positions = stratified_positions(coarse_strata(sample), random_state)
    if fraction is not None:
        return [_one_part(sample, positions, fraction)]
    tables = [part.table(sample.positive, sample.positive) for part in sample.partitions]
    counts = np.concatenate([rate.trials(table) for table in tables for rate in rates])
    if counts[counts > 0].min() * n_observations(sample) / len(sample) / 10 >= _PLENTY:
        return [_one_part(sample, positions, 0.1)]
    folds = (positions * n_folds).astype(np.intp)
    parts = [np.flatnonzero(folds == fold) for fold in np.flatnonzero(np.bincount(folds))]
    return parts if len(parts) > 1 else [_one_part(sample, positions, 0.5)]


def _one_part(sample: Sample, positions: np.ndarray, fraction: float) -> np.ndarray:
    is_held = positions < fraction
    # However small a group is, it must not drop out of the bound.
    for partition in sample.partitions:
        cells = partition.codes * np.intp(2) + sample.positive
        for cell in np.flatnonzero((np.bincount(cells, is_held) == 0) & (np.bincount(cells) > 0)):
            rows = np.flatnonzero(cells == cell)
            is_held[rows[positions[rows].argmin()]] = True
    if sample.originals is not None:
        is_held = np.isin(sample.originals, sample.originals[is_held])
    if is_held.all():
        raise BoundNotMetError(
            f"No row is left to grow trees on: all {len(sample)} are needed to enforce the bound. "
            "Give more rows, merge small groups, or lower validation_fraction."
        )
    return np.flatnonzero(is_held)
