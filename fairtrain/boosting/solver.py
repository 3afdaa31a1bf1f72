"""Corrections to a model of the labels, under constraints on the reported rates.

The most accurate rule under such constraints is the unconstrained score plus, for each of them, a
multiplier times its expected slope given the features. Small ensembles learn those slopes. The
multipliers are the coefficients of a linear model on the score and the ensembles' outputs, which
``RateSolver`` finds on held rows. With several folds, each row is held by one of them, and the
model is their mean. No tree depends on a limit, so a sweep grows them once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from ..data.design import Design
from ..optimize.objective import Loss, Objective
from ..optimize.order import Order
from ..optimize.rate_solver import RateSolver
from ..parity.constraints import Constraint, Gap, tightened, violation
from ..parity.costs import Costs
from ..parity.cutoffs import FAINT_SPREAD, Cutoffs
from .contrasts import Compared, compared_by, contrasts
from .corrections import grow_corrections
from .counts import n_observations
from .folds import Folds
from .transport import grow_transport
from .trees import Ensemble

_DRIFT_TAIL = 0.5  # for two groups, this allows two thirds of a standard error
_ROWS_FOR_DRIFT = 500  # in a smaller group the drift is noise, and room for it cost 0.003
# With many small groups the search can miss the thin feasible set, and end near a constant. It is
# then repeated at these multiples of the temperature.
_RESTARTS = (2.5, 1.6, 0.6)
_ASTRAY = 0.007  # of accuracy, behind the smoothed optimum; nearer to it, they gained nothing
_FAINT_SCALE = 0.1  # with less of the labels' score the ranking is noise: a constant wins a tie
_SUSPECT_LOSS, _COLLAPSE = 0.25, 0.9  # of the unconstrained model's gain over the best constant


class LabelModel(Protocol):
    """What is corrected. Every array covers all training rows, and is of the positive class."""

    @property
    def log_odds(self) -> Sequence[np.ndarray]:
        """For each fold, scores that owe nothing to the labels of the rows that it holds."""

    @property
    def chances(self) -> Sequence[np.ndarray]:
        """The same as calibrated probabilities."""

    @property
    def final_log_odds(self) -> np.ndarray:
        """The scores of the model that is kept."""


Labels = TypeVar("Labels", bound=LabelModel)


@dataclass(frozen=True)
class Mixture:
    """A fold's log-odds: ``scale`` times the labels', ``offset``, and its weighted corrections.

    ``shortfall`` is that of its ``RateFit``.
    """

    corrections: Sequence[Sequence[Ensemble]]
    scale: float
    offset: float
    weights: np.ndarray
    shortfall: float = 0.0

    def shift(self, fold: int) -> np.ndarray | float:
        pairs = zip(self.corrections[fold], self.weights, strict=True)
        return sum((weight * ensemble.output for ensemble, weight in pairs), self.offset)

    def terms(self, fold: int) -> list[tuple[Ensemble, float]]:
        """This fold's corrections, with their weights in the folds' mean."""
        shares = (self.weights / len(self.corrections)).tolist()
        return list(zip(self.corrections[fold], shares, strict=True))


class CorrectionSolver(Generic[Labels]):
    """Grows the corrections when they are first needed, and mixes them for any limits."""

    def __init__(
        self, folds: Folds, labels: Labels, costs: Costs, cutoffs: Cutoffs, loss: Loss
    ) -> None:
        self.folds, self.labels, self.cutoffs, self.sample = folds, labels, cutoffs, folds.sample
        held, log_odds = (
            self.sample.take(np.concatenate(folds.parts)),
            folds.out_of_fold(labels.log_odds),
        )
        self.held = replace(held, scores=folds.out_of_fold(labels.chances))
        self.free_tables = cutoffs.tables(held, log_odds)
        if cutoffs.rate is not None:
            costs = costs.at_fixed_rate(cutoffs.decision(log_odds, held.weight))
        self.costs, self.loss = costs, loss
        self._corrections: dict[Compared, list[list[Ensemble]]] = {}
        self._transported: dict[Compared, np.ndarray] = {}
        self._solvers: dict[tuple[Compared, float], tuple[RateSolver, np.ndarray]] = {}

    def solve(self, constraints: Sequence[Constraint]) -> Mixture:
        """The best mixture found. The caller checks it on the held rows."""
        if violation(constraints, self.free_tables) <= 0:
            return Mixture([[]] * len(self.folds), 1.0, 0.0, np.zeros(0))
        mixture = self._best_mixture(constraints)
        return mixture if len(self.folds) == 1 else self._with_room_for_drift(constraints, mixture)

    def held_log_odds(self, mixture: Mixture) -> np.ndarray:
        """Each held row's score, by the fold that holds it."""
        return self.folds.out_of_fold(self._by_fold(mixture))

    def final_log_odds(self, mixture: Mixture) -> np.ndarray:
        """Each training row's score by the model that is kept."""
        shift = sum(map(mixture.shift, range(len(self.folds)))) / len(self.folds)
        return mixture.scale * self.labels.final_log_odds + shift

    def mean_breaks(self, constraints: Sequence[Constraint], mixture: Mixture) -> bool:
        """Whether the folds' mean breaks the bound by more than one held part would likely err.

        Where many rows tie, folds that decide them differently meet a bound as a lottery would,
        and their mean cannot.
        """
        if len(self.folds) == 1:
            return False
        tables = [self._rows_for_a_unit * table for table in self._tables_of_mean(mixture)]
        return any(
            gap.beyond(*gap.best_case_gaps(tables[gap.partition], _DRIFT_TAIL)) > 0
            for gap in constraints
            if isinstance(gap, Gap)
        )

    def _with_room_for_drift(self, constraints: Sequence[Constraint], mixture: Mixture) -> Mixture:
        """The mean is less noisy than a fold, which tends to widen its gap a little."""
        tables = self._tables_of_mean(mixture)
        gaps = [
            gap
            for gap in constraints
            if isinstance(gap, Gap)
            and self._rows_for_a_unit * gap.among(gap.rate.trials(tables[gap.partition])).min()
            >= _ROWS_FOR_DRIFT
        ]
        if not gaps:
            return mixture
        excess, room = float(violation(gaps, tables)), min(-gap.beyond(0.0, 1.0) for gap in gaps)
        if excess <= 0 or not room:
            return mixture
        tighter = self._best_mixture(tightened(constraints, max(1 - excess / float(room), 0.5)))
        most = 0, (1 + self._rank(constraints, mixture)[1]) / 2  # half of the gain that is left
        return tighter if self._rank(constraints, tighter) <= most else mixture

    @cached_property
    def _rows_for_a_unit(self) -> float:
        """Turns weight into the number of independent rows that would be as precise."""
        weight = self.sample.weight
        rows = 1.0 if weight is None else weight.sum() / (weight @ weight)
        return rows * n_observations(self.sample) / len(self.sample)

    def _best_mixture(self, constraints: Sequence[Constraint]) -> Mixture:
        best = self._mixture(constraints, 1.0)
        rank = self._rank(constraints, best)
        # With one or two multipliers, only tied scores defeat the search, and they cost all gain.
        suspect = _SUSPECT_LOSS if len(best.weights) > 2 else 0.99
        if self.cutoffs.rank:  # other temperatures found no better ranking
            suspect = np.inf
        for temperature in _RESTARTS:
            if rank <= (0, max(suspect, _COLLAPSE * (best.shortfall <= _ASTRAY))):
                break
            other = self._mixture(constraints, temperature)
            if (other_rank := self._rank(constraints, other)) < rank:
                best, rank = other, other_rank
        constant = replace(best, scale=0.0, offset=self._constant, weights=0 * best.weights)
        if self.cutoffs.rank and self.held_log_odds(best).std() < FAINT_SPREAD:
            return constant
        if best.scale >= _FAINT_SCALE or self.costs.fixed_rate:
            return best
        return constant if self._rank(constraints, constant) <= rank else best

    def _rank(self, constraints: Sequence[Constraint], mixture: Mixture) -> tuple[float, float]:
        """On the held rows: the violation, and the share that is lost of the free model's gain."""
        tables = self._held_tables(mixture)
        if self.cutoffs.rank:
            cost, (free, constant) = self._mean_loss(self.held_log_odds(mixture)), self._losses
        else:
            counts = tables[0].sum(axis=0)
            cost, free = (
                float(self.costs.of(x)) for x in (counts, self.free_tables[0].sum(axis=0))
            )
            constant = self.costs.of_best_constant(counts)
        gain = max(constant - free, 1e-3)
        return max(float(violation(constraints, tables)), 0), (cost - free) / gain

    @cached_property
    def _constant(self) -> float:
        return self.loss.best_constant(self.held, self.costs.weights(self.held))

    @cached_property
    def _losses(self) -> tuple[float, float]:
        """Those of the unconstrained model and of the best constant."""
        free = self.folds.out_of_fold(self.labels.log_odds)
        return self._mean_loss(free), self._mean_loss(np.full(len(free), self._constant))

    def _mean_loss(self, scores: np.ndarray) -> float:
        losses = self.loss.by_row(scores, self.held)[0]
        return float(np.average(losses, weights=self.costs.weights(self.held)))

    def _mixture(self, constraints: Sequence[Constraint], temperature: float) -> Mixture:
        compared = compared_by(constraints, self.sample)
        if compared not in self._corrections:
            self._corrections[compared] = self._grow(constraints)
        if (compared, temperature) not in self._solvers:
            self._solvers[compared, temperature] = self._solver(compared, temperature)
        solver, is_used = self._solvers[compared, temperature]
        fit, weights = solver.solve(constraints, start=self._start(compared, solver)), 0.0 * is_used
        theta = solver.objective.order.enforced(fit.theta)  # against rounding
        weights[is_used], offset = solver.design.to_coefficients(theta)
        corrections = self._corrections[compared]
        return Mixture(corrections, float(weights[0]), offset, weights[1:], fit.shortfall)

    def _start(self, compared: Compared, solver: RateSolver) -> np.ndarray | None:
        """The mixture that transport ended at. From the unconstrained one, SQP often misses it."""
        if compared not in self._transported:
            return None
        theta = np.linalg.lstsq(solver.design.toarray(), self._transported[compared], 1e-4)[0]
        return solver.objective.order.enforced(theta)

    def _grow(self, constraints: Sequence[Constraint]) -> list[list[Ensemble]]:
        sample, labels, cutoffs = self.sample, self.labels, self.cutoffs
        wanted = list(contrasts(compared_by(constraints, sample), self.free_tables))
        grown = grow_corrections(self.folds, labels.chances, wanted)
        further = [x for x in constraints if x.partition >= len(sample.partitions)]
        strata = {(partition, stratum) for partition, _, stratum in compared_by(further, sample)}
        if not (ranked := [k for k, x in enumerate(wanted) if (x.partition, x.stratum) in strata]):
            return grown
        shares = cutoffs.further_shares
        if sample.target is None:
            counts = self.free_tables[0].sum(axis=0)
            shares = np.append(shares, counts[1::2].sum() / counts.sum())
        outputs = np.array([[x.output for x in fold] for fold in grown])
        if self.folds.rows.is_monotone:  # the trees of each sign found only that part of a slope
            outputs = outputs[:, : len(wanted)] - outputs[:, len(wanted) :]
        wanted = [wanted[k] for k in ranked]
        more, moved = grow_transport(
            self.folds, labels.log_odds, wanted, outputs[:, ranked], shares
        )
        self._transported[compared_by(constraints, sample)] = moved
        return [first + second for first, second in zip(grown, more, strict=True)]

    def _solver(self, compared: Compared, temperature: float) -> tuple[RateSolver, np.ndarray]:
        """On the held rows' log-odds and corrections; and which of those vary in some fold."""
        outputs = [[x.output for x in fold] for fold in self._corrections[compared]]
        by_column = self.labels.log_odds, *zip(*outputs, strict=True)
        columns = np.column_stack([self.folds.out_of_fold(column) for column in by_column])
        is_used = np.array([max(map(np.ptp, column)) > 1e-6 for column in by_column])
        weight = self.costs.weights(self.held)
        design = Design(np.ascontiguousarray(columns[:, is_used]), None, True, self.held)
        # A sum of monotone ensembles is monotone only if no weight is negative.
        order = Order.of_signs(np.full(design.n_features, self.folds.rows.is_monotone))
        C = 1.0 if weight is None else 1 / weight.mean()
        objective = Objective(design, C, self.costs, self.loss, order)
        # With so few coefficients, a low temperature does not overfit many rows.
        smoothing = temperature * float(np.clip(13 / np.sqrt(len(self.held)), 0.05, 0.3))
        settings: dict[str, Any] = {"tol": 1e-6, "max_iter": 100, "may_start_warm": False}
        return RateSolver(objective, self.cutoffs, smoothing=smoothing, **settings), is_used

    def _by_fold(self, mixture: Mixture) -> list[np.ndarray]:
        return [mixture.scale * x + mixture.shift(k) for k, x in enumerate(self.labels.log_odds)]

    def _held_tables(self, mixture: Mixture) -> list[np.ndarray]:
        return self.cutoffs.tables(self.held, self.held_log_odds(mixture))

    def _tables_of_mean(self, mixture: Mixture) -> list[np.ndarray]:
        """The held rows' tables, moved by what taking the folds' mean changes on all rows."""
        scores = self._by_fold(mixture)
        cutoffs = self.cutoffs.pinned(self.held_log_odds(mixture), self.held)
        of_mean, *by_fold = (
            cutoffs.tables(self.sample, x) for x in (np.mean(scores, axis=0), *scores)
        )
        of_lottery = [np.mean(tables, axis=0) for tables in zip(*by_fold, strict=True)]
        tables = zip(self._held_tables(mixture), of_mean, of_lottery, strict=True)
        return [np.maximum(held + mean - lottery, 0) for held, mean, lottery in tables]
