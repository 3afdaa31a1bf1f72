"""Boosted trees under a bound on the reported rates.

The most accurate rule under such a bound is the unconstrained score plus, for each constraint, a
multiplier times the constraint's expected slope given the features. So one ensemble learns the
labels and a few small ones learn those slopes. The multipliers are the coefficients of a linear
model on the ensembles' outputs, which ``RateSolver`` finds on held rows. With several folds, each
row is held by one of them, and the model is their mean. No tree depends on the bound's size, so a
sweep grows them once.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.design import Design
from ..data.sample import Sample
from ..optimize.objective import Objective
from ..optimize.rate_solver import RateSolver
from ..parity.constraints import Constraint, Gap, tightened, violation
from ..parity.costs import Costs
from ..parity.criteria import Rate
from ..parity.intervals import best_case_gaps
from ..utils.notices import progress_bar
from .corrections import Fold, contrasts
from .folds import held_parts
from .trees import BinnedRows, Ensemble, allowed_threads, on_threads, suits_this_thread, workers

_CORRECTION_SHARE = 0.6  # the most trees in all corrections, for each allowed on the labels
_CORRECTION_ROUNDS = (6, 30)  # fewer miss the slopes, and more gained no accuracy
_DRIFT_TAIL = 0.5  # for two groups, this allows two thirds of a standard error


@dataclass(frozen=True)
class Schedule:
    """The trees on the labels, as if in one ensemble, and the threads and the bar for them."""

    n_trees: int
    learning_rate: float
    patience: int | None
    validation_fraction: float | None
    n_threads: int
    progress: bool


@dataclass(frozen=True)
class Mixture:
    """A fold's log-odds of the positive class: ``offset`` plus its weighted ensembles."""

    weights: np.ndarray
    offset: float

    def scores(self, columns: np.ndarray) -> np.ndarray:
        return columns[:, : len(self.weights)] @ self.weights + self.offset


class BoostSolver:
    """Grows the trees for one data set and criterion, and mixes them for any number of bounds."""

    def __init__(
        self,
        rows: BinnedRows,
        sample: Sample,
        rates: Sequence[Rate],
        costs: Costs,
        schedule: Schedule,
    ) -> None:
        self.rows, self.sample, self.rates = rows, sample, rates
        self.costs, self.schedule = costs, schedule
        parts = held_parts(
            sample, rates, schedule.validation_fraction, schedule.n_trees, rows.parameters["seed"]
        )
        self.is_monotone = any(rows.parameters.get("monotone_constraints", ()))
        # The folds share out the trees, and each steps as far in one round as all would in theirs.
        n_folds = len(parts)
        rate = schedule.learning_rate
        step = rate * sum(max(1 - rate, 0) ** k for k in range(n_folds))
        patience = schedule.patience and -(-schedule.patience // n_folds)
        growers = on_threads(schedule.n_threads, lambda: [rows.grower(x, step) for x in parts])
        self.folds = [Fold(x, sample, held) for x, held in zip(growers, parts, strict=True)]
        weight = costs.weights(sample)
        # LightGBM's limits and penalties are in units of one row, whatever the weights' own unit.
        weight = None if weight is None else weight / weight.mean()

        def grow_labels(k: int, on_round: Callable[[], None]) -> None:
            n_rounds = len(range(k, schedule.n_trees, n_folds))
            self.folds[k].grow_labels(weight, n_rounds, patience, on_round)

        self._in_each_fold(grow_labels, schedule.n_trees, "Trees")
        chances = np.concatenate([fold.chances[fold.held] for fold in self.folds])
        self.held = replace(sample.take(np.concatenate(parts)), scores=chances)
        self.free_tables = self.held.tables(chances > costs.threshold)
        self._solvers: dict[tuple[int, ...], RateSolver] = {}

    def solve(self, constraints: Sequence[Constraint]) -> Mixture:
        """The best mixture found. The caller checks it on the held rows."""
        mixture = self._mix(constraints)
        if len(self.folds) == 1 or len(mixture.weights) == 1:
            return mixture
        # The mean is less noisy than a fold, which tends to widen its gap a little. Leave room.
        gaps = [constraint for constraint in constraints if isinstance(constraint, Gap)]
        excess = float(violation(gaps, self._tables_of_mean(mixture)))
        room = min(-gap.beyond(0.0, 1.0) for gap in gaps)
        if excess <= 0 or not room:
            return mixture
        tighter = self._mix(tightened(constraints, max(1 - excess / float(room), 0.5)))
        return tighter if violation(constraints, self._held_tables(tighter)) <= 0 else mixture

    def _mix(self, constraints: Sequence[Constraint]) -> Mixture:
        if violation(constraints, self.free_tables) <= 0:
            return Mixture(np.ones(1), 0.0)
        used = np.flatnonzero(np.ptp(self._columns, axis=0) > 1e-9)
        weights = np.zeros(self._columns.shape[1])
        while True:
            solver = self._solver(tuple(used))
            # A thorough search would fit the held rows' noise, and widen the gap on new ones.
            theta = solver.solve(constraints, thorough=False).theta
            decisions = solver.design.scores(theta) > solver.cutoff
            if decisions.all() or not decisions.any():  # tied scores can defeat the quick search
                theta = solver.solve(constraints).theta
            found, offset = solver.design.to_coefficients(theta)
            # A sum of monotone ensembles is monotone only if no weight is negative.
            if not self.is_monotone or (found >= 0).all():
                weights[used] = found
                return Mixture(weights, offset)
            used = np.delete(used, found.argmin())

    def held_scores(self, mixture: Mixture) -> np.ndarray:
        """Each held row's score, by the fold that holds it."""
        return np.concatenate([mixture.scores(fold.columns(fold.held)) for fold in self.folds])

    def mean_breaks(self, constraints: Sequence[Constraint], mixture: Mixture) -> bool:
        """Whether the folds' mean breaks the bound by more than one held part would likely err.

        Where many rows tie, folds that decide them differently meet a bound as a lottery would,
        and their mean cannot.
        """
        if len(self.folds) == 1:
            return False
        weight = self.sample.weight
        to_rows = 1.0 if weight is None else weight.sum() / (weight @ weight)
        tables = [to_rows * table for table in self._tables_of_mean(mixture)]
        least = best_case_gaps(tables, self.rates, _DRIFT_TAIL)
        return not all(gap.beyond(*least) <= 0 for gap in constraints if isinstance(gap, Gap))

    def _held_tables(self, mixture: Mixture) -> list[np.ndarray]:
        return self.held.tables(self.held_scores(mixture) > self.costs.cutoff)

    def _tables_of_mean(self, mixture: Mixture) -> list[np.ndarray]:
        """The held rows' tables, moved by what taking the folds' mean changes on all rows."""
        scores = np.array([mixture.scores(fold.columns(slice(None))) for fold in self.folds])
        scores -= self.costs.cutoff
        of_mean = self.sample.tables(scores.mean(axis=0) > 0)
        of_lottery = self.sample.tables((scores > 0).mean(axis=0))
        tables = zip(self._held_tables(mixture), of_mean, of_lottery, strict=True)
        return [np.maximum(held + mean - lottery, 0) for held, mean, lottery in tables]

    def terms(self, mixture: Mixture) -> list[tuple[Ensemble, float]]:
        """The ensembles of the folds' mean, with their weights."""
        shares = (mixture.weights / len(self.folds)).tolist()
        return [pair for fold in self.folds for pair in zip(fold.ensembles, shares, strict=False)]

    def _in_each_fold(
        self, grow: Callable[[int, Callable[[], None]], None], n_trees: int, title: str
    ) -> None:
        """Grow the folds side by side. An error or Ctrl-C stops them all within a round."""
        stop = threading.Event()

        def on_round() -> None:
            if stop.is_set():
                raise CancelledError
            bar.update()

        # On tables small enough for folds, a thread for each gains more than threads within a tree.
        n_threads = self.schedule.n_threads or allowed_threads()
        n_workers = min(n_threads, len(self.folds))
        bar = progress_bar(n_trees, title, self.schedule.progress)
        with bar, workers(n_workers, n_threads // n_workers) as pool:
            spread: Any = map if n_workers == 1 and suits_this_thread(n_threads) else pool.map
            try:
                list(spread(lambda k: grow(k, on_round), range(len(self.folds))))
            finally:
                stop.set()

    def _solver(self, used: tuple[int, ...]) -> RateSolver:
        if used not in self._solvers:
            design = Design(
                np.ascontiguousarray(self._columns[:, list(used)]), None, True, self.held
            )
            weight = self.costs.weights(self.held)
            objective = Objective(design, 1.0 if weight is None else 1 / weight.mean(), self.costs)
            # With so few coefficients, a low temperature does not overfit many rows.
            smoothing = float(np.clip(13 / np.sqrt(len(self.held)), 0.05, 0.3))
            self._solvers[used] = RateSolver(
                objective, tol=1e-6, max_iter=100, smoothing=smoothing, may_start_warm=False
            )
        return self._solvers[used]

    @cached_property
    def _columns(self) -> np.ndarray:
        """The held rows' raw scores. The first use grows the corrections."""
        wanted = list(contrasts(self.free_tables, self.rates))
        if self.is_monotone:  # each may only be added, so both signs are needed
            wanted += [replace(each, slopes=-each.slopes) for each in wanted]
        n_ensembles = len(wanted) * len(self.folds)
        share = _CORRECTION_SHARE * self.schedule.n_trees / max(n_ensembles, 1)
        n_rounds = int(np.clip(share, *_CORRECTION_ROUNDS))
        stops_early = self.schedule.patience is not None

        def grow_corrections(k: int, on_round: Callable[[], None]) -> None:
            for contrast in wanted:
                self.folds[k].grow_correction(contrast, n_rounds, stops_early, on_round)

        self._in_each_fold(grow_corrections, n_rounds * n_ensembles, "Corrections")
        return np.concatenate([fold.columns(fold.held) for fold in self.folds])
