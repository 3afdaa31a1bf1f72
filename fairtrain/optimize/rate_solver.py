"""The cheapest calibrated linear model whose hard decisions meet constraints on the rates.

SQP solves a smoothed problem, with the limits shifted by what smoothing hides. An exact line
search over hard decisions then restores feasibility. If that costs much, as it may with many small
groups, the temperature is lowered and the search goes on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.columns import row_weight
from ..parity.cells import Cells
from ..parity.constraints import Constraint, tightened
from ..parity.cutoffs import Cutoffs
from ..parity.diagnostics import is_hopeless
from .calibration import Calibration
from .convex import solve_convex
from .line_search import LineSearch, RankedModel, Tally
from .linearisation import Linearisation
from .objective import Objective
from .omission import without_tied_columns
from .problem import Point, Problem
from .rate_problem import RateProblem
from .rate_sqp import RateSqp
from .shrinkage import Shrinkage
from .sqp import Solution
from .step import newton_step

_SMOOTHING = 0.15  # a lower temperature fits the rows' noise, and a higher one blurs the ranking
_ANNEALING = (1, 7 / 15, 3 / 15)  # each stage's temperature, as a share of the first
_RESTARTS = (3, 1, 7 / 15)  # if that finds nothing: a smoother problem has fewer local optima
_SLACK = 0.7  # of the calibration's tolerances, for a search that needs room
_ROUGH_TOL = 1e-5  # of the unconstrained fit, where that is only the start of the search
_CLEAR_VIOLATION, _CLEAR_ROWS = 0.01, 3  # together, far more than finishing such a fit could remove
_FEW_ROWS = 4000
_MARGIN = 0.1  # of the limit, by which a restoring step aims inside it
_COLD_WORK = 1.5e5  # matrix entries in a pass, below which a cold start costs a few milliseconds
# The most steps of SQP and of restoration in a stage. Beyond them, another stage does more.
_EFFORT, _HOPELESS_EFFORT = (40, 10), (6, 3)
_LAST_RESORT = 40  # restoring steps after a restart: with tiny groups, each is a new try
_LONGEST_STEP = 0.1  # of a restoring step: the linearised rates hold no further
_TIE_BREAK = 1e-12  # in log-odds: above rounding, and below any tolerance
_ACCEPTABLE_LOSS = 0.002  # of accuracy, between the smoothed optimum and the feasible model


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
        # Where the search ends depends on its start. While an exact and cold one is cheap, it is
        # taken, so that neither a sweep nor the way in which rows are stored changes the model.
        self._is_large = self.design.n_rows > _FEW_ROWS and self.design.pass_work() > _COLD_WORK
        self._unconstrained, self._tol = Problem(objective), tol
        self.free = self._free_fit(max(tol, _ROUGH_TOL) if self._is_large else tol)
        if cutoffs.rate is not None:
            cutoff = cutoffs.decision(
                self.design.scores(self.free.theta), self.design.sample.weight
            )
            objective = replace(objective, costs=objective.costs.at_fixed_rate(cutoff))
        self.objective, self._free_selected = objective, self.tally.selected(self.free.theta)
        self.free_tables = self.cells.tables_by_cutoff(self._free_selected)
        self._starts_warm = may_start_warm and self._is_large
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
        search = LineSearch(self.objective, self.tally, constraints)
        best = search.rank(self.free.theta, self._free_selected)
        if best.violation < self._clear_violation:
            free, selected = self.exact_free
            if not (best := search.rank(free.theta, selected)).violation:
                return RateFit(free.theta, free.n_iter, free.converged)

        stages: Sequence[float] = _ANNEALING + _RESTARTS
        n_steps, n_restoring = _EFFORT
        if is_hopeless(self.design.sample, constraints, self.free_tables, self.design.width):
            stages, (n_steps, n_restoring) = stages[:1], _HOPELESS_EFFORT
        n_steps = min(n_steps, self.max_iter)
        problem, smooth, near = self._first_optimum(constraints, start, n_steps)
        n_iter, converged, reachable = self.free.n_iter, self.free.converged, np.inf
        fallback = self._constant(search)
        for stage, share in enumerate(stages):
            is_restart = stage >= len(_ANNEALING)
            if is_restart and best < fallback:
                break
            if stage != len(_ANNEALING) and stage and self._ranks_no_better_than_constant(smooth):
                continue
            if is_restart:
                n_restoring = _LAST_RESORT
            if stage:
                problem = self._problem(problem.rates, share)
                # The first restart begins afresh, since the last search may have run astray.
                theta = self.free.theta if stage == len(_ANNEALING) else smooth.theta
                point, slack = problem.evaluate(theta), _SLACK * is_restart
                smooth, near = RateSqp(problem, constraints, point, slack=slack).solve(n_steps)
            n_iter += smooth.n_iter
            converged &= smooth.converged or smooth.n_iter < self.max_iter
            ranks = [self._rank(search, point) for point in near]
            reachable = reachable if stage else min(x.cost for x in ranks)
            best = min(
                best, *ranks, self._restore_feasibility(problem, search, smooth, n_restoring)
            )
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

    def _free_fit(self, tol: float, start: np.ndarray | None = None) -> Solution:
        free = solve_convex(self._unconstrained, tol=tol, max_iter=self.max_iter, start=start)
        # Symmetric counts put rows exactly on the cut-off, where rounding would decide them.
        free.theta[-1] -= _TIE_BREAK * self.design.intercept
        return free

    @cached_property
    def _clear_violation(self) -> float:
        """In a small group, a row or two that change sides move a rate by much."""
        counts, sample = np.concatenate(self.free_tables), self.design.sample
        fewest = counts[counts > 0].min() / row_weight(sample.weight, sample.stands_for)
        return _CLEAR_VIOLATION + _CLEAR_ROWS / fewest

    @cached_property
    def exact_free(self) -> tuple[Solution, np.ndarray]:
        """The unconstrained fit to the user's tolerance, and whom it selects."""
        if not self._is_large or self._tol >= _ROUGH_TOL:
            return self.free, self._free_selected
        free = self._free_fit(self._tol, self.free.theta)
        return replace(free, n_iter=self.free.n_iter + free.n_iter), self.tally.selected(free.theta)

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration.like(self.objective, self.free)

    @property
    def _poor_loss(self) -> float:
        """That of a model which keeps half of the unconstrained one's gain."""
        return (self._calibration.loss + self.free.objective) / 2

    @cached_property
    def _shrinkage(self) -> Shrinkage | None:
        cells = (
            Cells(self.design.sample, likeliest=True) if self.cells.are_estimated else self.cells
        )
        return Shrinkage.learn(self.objective, cells, self.free.theta) if self.shrinks else None

    def _problem(self, rates: Linearisation, share: float) -> RateProblem:
        smoothing = share * self.smoothing
        extras = self._calibration, self._shrinkage
        return RateProblem(self.objective, self.tally, rates, smoothing, *extras)

    def _first_optimum(
        self, constraints: Sequence[Constraint], start: np.ndarray | None, n_steps: int
    ) -> tuple[RateProblem, Solution, list[Point]]:
        """The optimum at the first temperature, from that of the last like constraints."""
        kinds = tuple((type(x), x.rate, x.partition, x.groups, x.reference) for x in constraints)
        if kinds in self._warm:
            problem, last = self._warm[kinds]
            point = last.point
        else:
            problem = self._problem(Linearisation(self.cells, constraints), _ANNEALING[0])
            point, last = problem.evaluate(self.free.theta if start is None else start), None
        smooth, near = RateSqp(problem, constraints, point, last).solve(n_steps)
        if self._starts_warm:
            self._warm[kinds] = problem, smooth
        return problem, smooth, near

    def _rank(self, search: LineSearch, point: Point) -> RankedModel:
        """A fault in the calibration counts as a violation."""
        ranked = search.rank(point.theta, point.details.hard)
        return replace(ranked, violation=ranked.violation + self._calibration.excess(point.values))

    def _ranks_no_better_than_constant(self, smooth: Solution) -> bool:
        """Then no order of the rows came near the bound, and only a fresh start is worth a try."""
        return self.tally.cutoffs.rank and smooth.objective > self._calibration.loss - 1e-6

    def _restore_feasibility(
        self, problem: RateProblem, search: LineSearch, smooth: Solution, n_steps: int
    ) -> RankedModel:
        """Follow the cheapest direction into the constraints until the hard decisions meet them."""
        point, level, tried = smooth.point, np.zeros(self.design.width), []
        inner = tightened(search.constraints, 1 - _MARGIN)
        for _ in range(n_steps):
            tried.append(self._rank(search, point := problem.recalibrated(point)))
            if not tried[-1].violation:
                break
            limits = problem.limits(inner, point, _SLACK)
            # A tiny group's rate moves only by leaps, so every other step brings the rest to it.
            seen = problem.with_tiny_groups_fixed(point) if len(tried) % 2 == 0 else point
            step = newton_step(
                seen, limits, smooth.curvature, gradient=level, longest=_LONGEST_STEP
            )
            # The search is blind to calibration, so while that is off it stays near the step.
            reach = (0.5, 1.5) if problem.calibration.excess(point.values) else (0.0, 3.0)
            found = search.best(point.theta, step.direction, *reach)
            is_better = found < min(tried)
            point = problem.evaluate(found.theta if is_better else point.theta + step.direction)
        return min(tried)
