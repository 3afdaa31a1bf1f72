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
from .shrinkage import Shrinkage
from .sqp import Solution, minimize
from .step import newton_step

_SMOOTHING = 0.15  # a lower temperature fits the rows' noise, and a higher one blurs the ranking
_ANNEALING = (1, 7 / 15, 3 / 15)  # each stage's temperature, as a share of the first
_RESTARTS = (3, 1, 7 / 15)  # if that finds nothing: a smoother problem has fewer local optima
_SLACK = 0.7  # of the calibration's tolerances, for a search that needs room
_SMOOTH_TOL = 1e-4  # finer than the sampling noise of any cost
_ROUNDS, _FEW_ROUNDS = 8, 3  # the shifts of a few groups settle in two or three
_MARGIN = 0.1  # of the limit, by which a restoring step aims inside it
_COLD_WORK = 1.5e5  # matrix entries in a pass, below which a cold start costs a few milliseconds
_MANY_VALUES, _MUCH_WORK = 16, 2e6  # constraint values, and matrix entries in a pass
_RESTORING_STEPS = 10  # beyond these, a lower temperature does more than another step
_LONGEST_STEP = 0.02  # of a restoring step: the linearised rates hold no further
_TIE_BREAK = 1e-12  # in log-odds: above rounding, and below any tolerance
_ACCEPTABLE_LOSS = 0.002  # of accuracy, between the smoothed optimum and the feasible model


@dataclass(frozen=True)
class RateFit:
    """The best model found. The caller checks that it meets the constraints."""

    theta: np.ndarray
    n_iter: int
    converged: bool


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
        self.free = solve_convex(Problem(objective), tol=tol, max_iter=max_iter)
        # Symmetric counts put rows exactly on the cut-off, where rounding would decide them.
        self.free.theta[-1] -= _TIE_BREAK * self.design.intercept
        if cutoffs.rate is not None:
            cutoff = cutoffs.decision(
                self.design.scores(self.free.theta), self.design.sample.weight
            )
            objective = replace(objective, costs=objective.costs.at_fixed_rate(cutoff))
        self.objective, self._free_selected = objective, self.tally.selected(self.free.theta)
        self.free_tables = self.cells.tables_by_cutoff(self._free_selected)
        # Where the search ends depends on its start. While a cold one is cheap, a sweep takes it,
        # and so gives the very models that single fits would.
        self._starts_warm = may_start_warm and self.design.pass_work() > _COLD_WORK
        self._warm: dict[tuple[object, ...], tuple[RateProblem, Solution]] = {}

    def solve(self, constraints: Sequence[Constraint], *, thorough: bool = True) -> RateFit:
        """Without ``thorough``, stop at the first model that meets them, whatever it costs."""
        search = LineSearch(self.objective, self.tally, constraints)
        best = search.rank(self.free.theta, self._free_selected)
        if not best.violation:
            return RateFit(best.theta, self.free.n_iter, self.free.converged)

        problem, smooth = self._first_optimum(constraints)
        n_iter, converged = self.free.n_iter, self.free.converged
        target = search.rank(smooth.theta, smooth.point.details.hard).cost + _ACCEPTABLE_LOSS
        stages = (1,) if is_hopeless(self.design.sample, constraints) else _ANNEALING + _RESTARTS
        for stage, share in enumerate(stages):
            is_restart = stage >= len(_ANNEALING)
            if is_restart and not best.violation:
                break
            if stage != len(_ANNEALING) and stage and self._ranks_no_better_than_constant(smooth):
                continue
            if stage:
                problem = self._problem(problem.rates, share)
                # The first restart begins afresh, since the last search may have run astray.
                theta = self.free.theta if stage == len(_ANNEALING) else smooth.theta
                start, slack = problem.evaluate(theta), _SLACK * is_restart
                smooth = self._smooth_optimum(problem, constraints, start, slack=slack)
            n_iter += smooth.n_iter
            converged &= smooth.converged or smooth.n_iter < self.max_iter
            best = min(best, self._restore_feasibility(problem, search, smooth))
            is_done = best.cost <= target and (stage or not self._has_many_groups(smooth.point))
            if not best.violation and (is_done or not thorough):
                break
        if self.tally.cutoffs.scans and (best.violation or best.cost > self._poor_loss):
            for theta in without_tied_columns(self.objective, self.cells):
                best = min(best, search.rank(theta, self.tally.selected(theta)))
        if self.objective.costs.fixed_rate:
            return RateFit(best.theta, n_iter, converged)
        # The best constant is calibrated too, and meets most bounds on a difference.
        constant = self.objective.best_constant()
        ranked = search.rank(constant, self.tally.selected(constant))
        return RateFit((best if ranked.violation else min(best, ranked)).theta, n_iter, converged)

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

    def _first_optimum(self, constraints: Sequence[Constraint]) -> tuple[RateProblem, Solution]:
        """The optimum at the first temperature, from that of the last like constraints."""
        kinds = tuple((type(x), x.rate, x.partition, x.groups, x.reference) for x in constraints)
        if kinds in self._warm:
            problem, last = self._warm[kinds]
            smooth = self._smooth_optimum(problem, constraints, last.point, last)
        else:
            problem = self._problem(Linearisation(self.cells, constraints), _ANNEALING[0])
            smooth = self._smooth_optimum(problem, constraints, problem.evaluate(self.free.theta))
        if self._starts_warm:
            self._warm[kinds] = problem, smooth
        return problem, smooth

    def _ranks_no_better_than_constant(self, smooth: Solution) -> bool:
        """Then no order of the rows came near the bound, and only a fresh start is worth a try."""
        return self.tally.cutoffs.rank and smooth.objective > self._calibration.loss - 1e-6

    def _has_many_groups(self, point: Point) -> bool:
        """Their shifts never all settle. On many rows, two short stages beat one long one."""
        return len(point.values) > _MANY_VALUES and self.design.pass_work() > _MUCH_WORK

    def _smooth_optimum(
        self,
        problem: RateProblem,
        constraints: Sequence[Constraint],
        point: Point,
        last: Solution | None = None,
        slack: float = 0.0,
    ) -> Solution:
        """Solve in rounds, since the shift and the curvature both belong to the round's start."""
        n_iter = 0
        for round_ in range(_FEW_ROUNDS if self._has_many_groups(point) else _ROUNDS):
            has_moved = last is None or (round_ > 0 and last.n_iter >= 4)
            last = minimize(
                problem,
                point,
                problem.limits(constraints, point, slack),
                tol=_SMOOTH_TOL,
                # Early rounds are short, since their shifts are soon out of date.
                max_iter=min(4 + 2 * round_, self.max_iter - n_iter),
                curvature=None if has_moved or last is None else last.curvature,
                multipliers=last.multipliers if last else None,
            )
            point, n_iter = last.point, n_iter + last.n_iter
            if n_iter >= self.max_iter or (last.converged and (round_ >= 2 or last.n_iter <= 1)):
                break
        assert last is not None
        return replace(last, n_iter=n_iter)

    def _restore_feasibility(
        self, problem: RateProblem, search: LineSearch, smooth: Solution
    ) -> RankedModel:
        """Follow the cheapest direction into the constraints until the hard decisions meet them."""
        point, level, tried = smooth.point, np.zeros(self.design.width), []
        inner = tightened(search.constraints, 1 - _MARGIN)
        for _ in range(_RESTORING_STEPS):
            ranked = search.rank(point.theta, point.details.hard)
            excess = ranked.violation + problem.calibration.excess(point.values)
            tried.append(replace(ranked, violation=excess))
            if not excess:
                break
            limits = problem.limits(inner, point, _SLACK)
            step = newton_step(
                point, limits, smooth.curvature, gradient=level, longest=_LONGEST_STEP
            )
            # The search is blind to calibration, so while that is off it stays near the step.
            reach = (0.0, 3.0) if excess == ranked.violation else (0.5, 1.5)
            found = search.best(point.theta, step.direction, *reach)
            is_better = found < min(tried)
            point = problem.evaluate(found.theta if is_better else point.theta + step.direction)
        return min(tried)
