"""Boosted trees under a bound on the reported rates.

The most accurate rule under such a bound is the unconstrained score plus, for each constraint, a
multiplier times the constraint's expected slope given the features. So one ensemble learns the
labels and a few small ones learn those slopes, all on the fitting rows. The multipliers are the
coefficients of a linear model on the ensembles' outputs, which ``RateSolver`` finds on the held
rows. No tree depends on the bound's size, so a sweep grows them once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from ..core.bounds import Bound
from ..core.criteria import Rate
from ..core.design import Design
from ..core.notices import progress_bar
from ..core.threads import block_threads
from ..core.training import Targets
from .boost_trees import Ensemble, Grower
from .cells import Cells
from .problem import LogLoss
from .rates import RateSolver

_MOST_CONTRASTS = 12  # for all rates together; beyond it, groups with like rates share one
_CORRECTION_SHARE = 0.6  # trees in all corrections, for each tree on the labels
_CORRECTION_ROUNDS = (8, 30)
_CORRECTION_REACH = 7.5  # rounds times learning rate
_LEAST_CURVATURE = 0.0025  # so that rows with a sure label still count a little


@dataclass(frozen=True)
class Schedule:
    """How long the ensemble on the labels grows, and whether a bar shows it."""

    n_rounds: int
    patience: int | None
    progress: bool


@dataclass(frozen=True)
class Mixture:
    """The log-odds of the positive class: ``offset`` plus the weighted ensembles."""

    ensembles: Sequence[Ensemble]
    weights: np.ndarray
    offset: float


class BoostSolver:
    """Grows the trees for one data set and criterion, and mixes them for any number of bounds."""

    def __init__(
        self,
        grower: Grower,
        fitting: Targets,
        held: Targets,
        rates: Sequence[Rate],
        threshold: float,
        class_weights: np.ndarray,
        schedule: Schedule,
    ) -> None:
        self.grower, self.parts, self.held = grower, (fitting, held), held
        self.rates, self.threshold, self.schedule = rates, threshold, schedule
        self.class_weights = class_weights
        self.is_monotone = any(grower.parameters.get("monotone_constraints", ()))
        self._loss_weights = [part.loss_weights(class_weights) for part in self.parts]
        with progress_bar(schedule.n_rounds, "Trees", schedule.progress) as bar:
            self.labels = grower.grow(
                [part.positive for part in self.parts],
                [None if weight is None else _relative(weight) for weight in self._loss_weights],
                schedule.n_rounds,
                schedule.patience,
                bar.update,
                objective="binary",
            )
        self.free_tables = held.tables(self.labels.held > threshold)
        self._solvers: dict[tuple[int, ...], RateSolver] = {}

    def solve(self, bound: Bound) -> Mixture:
        """The best mixture found. The caller checks that it meets the bound."""
        if bound.violation(self.free_tables, self.free_tables) <= 0:
            return Mixture([self.labels], np.ones(1), 0.0)
        ensembles = [self.labels, *self._corrections]
        used = np.flatnonzero(np.ptp(self._columns, axis=0) > 1e-9)
        weights = np.zeros(len(ensembles))
        while True:
            with block_threads():
                solver = self._solver(tuple(used))
                # A thorough search would fit the held rows' noise, and widen the gap on new ones.
                theta = solver.solve(bound, thorough=False).theta
                decisions = solver.design.scores(theta) > solver.cut
                if decisions.all() or not decisions.any():  # tied scores can strand the quick one
                    theta = solver.solve(bound).theta
            found, offset = solver.design.to_coefficients(theta)
            # A sum of monotone ensembles is monotone only if no weight is negative.
            if not self.is_monotone or (found >= 0).all():
                weights[used] = found
                return Mixture(ensembles, weights, offset)
            used = np.delete(used, found.argmin())

    def _solver(self, used: tuple[int, ...]) -> RateSolver:
        if used not in self._solvers:
            design = Design(np.ascontiguousarray(self._columns[:, list(used)]), None, True)
            weight = self._loss_weights[1]
            C = 1.0 if weight is None else 1 / weight.mean()
            loss = LogLoss(design, self.held.positive, weight, C)
            self._solvers[used] = RateSolver(
                loss, Cells(self.held), self.threshold, self.class_weights, 1e-6, 100
            )
            # The floors of precision bounds are those of the trees on the labels alone.
            self._solvers[used].free_tables = self.free_tables
        return self._solvers[used]

    @cached_property
    def _columns(self) -> np.ndarray:
        log_odds = logit(np.clip(self.labels.held, 1e-300, 1 - 1e-16))
        return np.column_stack([log_odds, *(each.held for each in self._corrections)])

    @cached_property
    def _corrections(self) -> list[Ensemble]:
        contrasts = list(self._contrasts())
        if self.is_monotone:  # each may only be added, so both signs are needed
            contrasts += [replace(each, slopes=-each.slopes) for each in contrasts]
        share = _CORRECTION_SHARE * self.labels.n_trees / max(len(contrasts), 1)
        n_rounds = int(np.clip(share, *_CORRECTION_ROUNDS))
        total = n_rounds * len(contrasts)
        with progress_bar(total, "Corrections", self.schedule.progress) as bar:
            return [self._correction(contrast, n_rounds, bar.update) for contrast in contrasts]

    def _contrasts(self) -> Iterator["Contrast"]:
        tables = self.parts[0].tables(self.labels.fitting > self.threshold)
        most = max(_MOST_CONTRASTS // (len(tables) * len(self.rates)), 1)
        for partition, table in enumerate(tables):
            for rate in self.rates:
                for slopes in contrast_slopes(rate, table, most):
                    yield Contrast(partition, slopes)

    def _correction(
        self, contrast: "Contrast", n_rounds: int, on_round: Callable[[], Any]
    ) -> Ensemble:
        """Regress the rows' slopes on the features, most closely where a decision may turn."""
        targets, weights = [], []
        for part, chance in zip(self.parts, (self.labels.fitting, self.labels.held), strict=True):
            # The chance of a positive label stands in for the label, whose noise trees would fit.
            if_negative, if_positive = contrast.slopes[part.partitions[contrast.partition].codes].T
            targets.append(if_negative + chance * (if_positive - if_negative))
            curvature = chance * (1 - chance) + _LEAST_CURVATURE
            weights.append(curvature * (1 if part.weight is None else _relative(part.weight)))
        scale = np.sqrt(np.average(targets[0] ** 2, weights=weights[0])) or 1.0
        return self.grower.grow(
            [target / scale for target in targets],
            weights,
            n_rounds,
            self.schedule.patience and 3,
            on_round,
            objective="l2",
            learning_rate=min(_CORRECTION_REACH / n_rounds, 0.5),
        )


@dataclass(frozen=True)
class Contrast:
    """How a difference of rates moves with a row's decision, by the row's group and label."""

    partition: int
    slopes: np.ndarray


def contrast_slopes(rate: Rate, table: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """The slopes of one group's rate less the others', for each group but the largest.

    If that would give more than ``most``, neighbours in the order of their rates are pooled. Each
    result has a row for each group, and a last one of zeros for rows without a group.
    """
    # A trace of each decision gives a precision to a group in which nobody is selected.
    table = table + 1e-3 * table[:, [1, 0, 3, 2]]
    groups = np.flatnonzero(rate.trials(table))
    if len(groups) < 2:
        return
    groups = groups[np.argsort(rate.values(table)[groups], kind="stable")]
    pools = np.array_split(groups, min(len(groups), most + 1))
    del pools[int(np.argmax([table[pool].sum() for pool in pools]))]
    for pool in pools:
        others = np.setdiff1d(groups, pool)
        inside, outside = rate.slopes(np.array([table[pool].sum(0), table[others].sum(0)]))
        slopes = np.zeros((len(table) + 1, 2))
        slopes[pool], slopes[others] = inside, -outside
        yield slopes


def _relative(weight: np.ndarray) -> np.ndarray:
    """LightGBM's limits and penalties are in units of one row, whatever the weights' own unit."""
    return weight / weight.mean()
