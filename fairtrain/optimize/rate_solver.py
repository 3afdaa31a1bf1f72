"""The cheapest calibrated linear model whose hard decisions meet constraints on the rates.

SQP solves a smoothed problem, with the limits shifted by what smoothing hides. An exact line
search over hard decisions then restores feasibility. If that costs much, as it may with many small
groups, the temperature is lowered and the search goes on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..parity.cells import Cells
from ..parity.constraints import Constraint
from ..parity.cutoffs import Cutoffs
from ..parity.diagnostics import is_hopeless
from .calibration import Calibration
from .free_fit import FreeFit
from .line_search import LineSearch, RankedModel, Tally
from .linearisation import Linearisation
from .objective import Objective
from .omission import without_tied_columns
from .problem import Point
from .rate_problem import RateProblem
from .rate_sqp import RateSqp
from .restoration import SLACK, rank_point, restore_feasibility
from .shrinkage import Shrinkage
from .sqp import Solution

_SMOOTHING = 0.15  # a lower temperature fits the rows' noise, and a higher one blurs the ranking
_ACCEPTABLE_LOSS = 0.002  # of accuracy, between the smoothed optimum and the feasible model


@dataclass(frozen=True)
class Stage:
    """One search, at this share of the temperature and with at most so many steps of each kind."""

    temperature: float
    n_steps: int = 40
    n_restoring: int = 10
    is_restart: bool = False
    is_fresh: bool = False


_ANNEALING = (Stage(1), Stage(7 / 15), Stage(3 / 15))
# For when nothing beats the constant. The last search may have run astray, and a smoother problem
# has fewer local optima. With tiny groups, each restoring step is a new try.
_RESTARTS = tuple(
    Stage(share, n_restoring=40, is_restart=True, is_fresh=share > 1) for share in (3, 1, 7 / 15)
)
_HOPELESS = (Stage(1, n_steps=6, n_restoring=3),)


@dataclass(frozen=True)
class RateFit:
    """The best model found. The caller checks that it meets the constraints.

    ``shortfall`` is what it costs beyond the smoothed optimum: much, if the search went astray.
    """

    theta: np.ndarray
    n_iter: int
    converged: bool
    shortfall: float = 0.0


class RateSolver:
    """Solves one objective under any number of bounds, a large one from where the last ended.

    ``shrinks`` applies ``Shrinkage``, for columns that may be noise.
    """

    def __init__(
        self,
        objective: Objective,
        cutoffs: Cutoffs,
        *,
        tol: float,
        max_iter: int,
        smoothing: float = _SMOOTHING,
        may_start_warm: bool = True,
        shrinks: bool = False,
    ) -> None:
        self.design, self.cells = objective.design, Cells(objective.design.sample)
        self.smoothing, self.max_iter, self.shrinks = smoothing, max_iter, shrinks
        self.tally = Tally(self.design, self.cells, cutoffs)
        self.free = FreeFit(objective, self.tally, tol, max_iter)
        if cutoffs.rate is not None:
            scores = self.design.scores(self.free.start.theta)
            cutoff = cutoffs.decision(scores, self.design.sample.weight)
            objective = replace(objective, costs=objective.costs.at_fixed_rate(cutoff))
        self.objective, self._starts_warm = objective, may_start_warm and self.free.is_large
        self._warm: dict[tuple[object, ...], tuple[RateProblem, Solution]] = {}

    def solve(
        self,
        constraints: Sequence[Constraint],
        *,
        thorough: bool = True,
        start: np.ndarray | None = None,
    ) -> RateFit:
        """Without ``thorough``, stop at the first model that meets them, whatever it costs.

        The search begins at ``start``, or else at the unconstrained model.
        """
        search, free = LineSearch(self.objective, self.tally, constraints), self.free
        if not (best := free.rank(search)).violation:
            return RateFit(free.exact.theta, free.exact.n_iter, free.exact.converged)

        hopeless = is_hopeless(self.design.sample, constraints, free.tables, self.design.width)
        stages = _HOPELESS if hopeless else _ANNEALING + _RESTARTS
        problem, smooth, near = self._first_optimum(constraints, start, stages[0])
        reachable = min(rank_point(problem, search, point).cost for point in near)
        n_iter, converged, fallback = (
            free.start.n_iter,
            free.start.converged,
            self._constant(search),
        )
        for number, stage in enumerate(stages):
            if stage.is_restart and best < fallback:
                break
            if number and not stage.is_fresh and self._ranks_no_better_than_constant(smooth):
                continue
            if number:
                problem = self._problem(problem.rates, stage)
                point = problem.evaluate(free.start.theta if stage.is_fresh else smooth.theta)
                sqp = RateSqp(problem, constraints, point, slack=SLACK * stage.is_restart)
                smooth, near = sqp.solve(min(stage.n_steps, self.max_iter))
            n_iter += smooth.n_iter
            converged &= smooth.converged or smooth.n_iter < self.max_iter
            restored = restore_feasibility(problem, search, smooth, stage.n_restoring)
            best = min(best, *(rank_point(problem, search, point) for point in near), restored)
            if not best.violation and (best.cost <= reachable + _ACCEPTABLE_LOSS or not thorough):
                break
        if self.tally.cutoffs.scans and (best.violation or best.cost > self._poor_loss):
            for theta in without_tied_columns(self.objective, self.cells):
                best = min(best, search.rank(theta, self.tally.selected(theta)))
        best = min(best, fallback) if fallback.cost < np.inf else best
        return RateFit(best.theta, n_iter, converged, max(best.cost - reachable, 0.0))

    def _constant(self, search: LineSearch) -> RankedModel:
        """It is calibrated too, and meets most bounds on a difference; if not, its cost is inf."""
        theta = self.objective.best_constant()
        ranked = search.rank(theta, self.tally.selected(theta))
        is_allowed = not (ranked.violation or self.objective.costs.fixed_rate)
        return ranked if is_allowed else RankedModel(0.0, np.inf, theta)

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration.like(self.objective, self.free.start)

    @property
    def _poor_loss(self) -> float:
        """That of a model which keeps half of the unconstrained one's gain."""
        return (self._calibration.loss + self.free.start.objective) / 2

    @cached_property
    def _shrinkage(self) -> Shrinkage | None:
        cells = (
            Cells(self.design.sample, likeliest=True) if self.cells.are_estimated else self.cells
        )
        return (
            Shrinkage.learn(self.objective, cells, self.free.start.theta) if self.shrinks else None
        )

    def _problem(self, rates: Linearisation, stage: Stage) -> RateProblem:
        smoothing = stage.temperature * self.smoothing
        extras = self._calibration, self._shrinkage
        return RateProblem(self.objective, self.tally, rates, smoothing, *extras)

    def _first_optimum(
        self, constraints: Sequence[Constraint], start: np.ndarray | None, stage: Stage
    ) -> tuple[RateProblem, Solution, list[Point]]:
        """The optimum at the first temperature, from that of the last like constraints."""
        kinds = tuple((type(x), x.rate, x.partition, x.groups, x.reference) for x in constraints)
        if kinds in self._warm:
            problem, last = self._warm[kinds]
            point = last.point
        else:
            problem = self._problem(Linearisation(self.cells, constraints), stage)
            point, last = problem.evaluate(self.free.start.theta if start is None else start), None
        smooth, near = RateSqp(problem, constraints, point, last).solve(
            min(stage.n_steps, self.max_iter)
        )
        if self._starts_warm:
            self._warm[kinds] = problem, smooth
        return problem, smooth, near

    def _ranks_no_better_than_constant(self, smooth: Solution) -> bool:
        """Then no order of the rows came near the bound, and only a fresh start is worth a try."""
        return self.tally.cutoffs.rank and smooth.objective > self._calibration.loss - 1e-6
