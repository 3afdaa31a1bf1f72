"""The cheapest linear model whose hard decisions meet constraints on the reported rates.

SQP solves a smoothed problem, with the limits shifted by what smoothing hides. An exact line
search over hard decisions then restores feasibility. If that costs much, as it may with many small
groups, the temperature is lowered and the search goes on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.blocks import Block
from ..parity.cells import Cells
from ..parity.constraints import Constraint, tightened
from ..utils.threads import product
from .convex import solve_convex
from .line_search import LineSearch, RankedModel
from .objective import Objective
from .problem import Point, Problem
from .rate_problem import Linearisation, RateProblem
from .sqp import Solution, minimize, newton_step

_SMOOTHING = 0.15  # a lower temperature fits the rows' noise, and a higher one blurs the ranking
_ANNEALING = (1, 7 / 15, 3 / 15)  # each stage's temperature, as a share of the first
_SMOOTH_TOL = 1e-4  # finer than the sampling noise of any cost
_ROUNDS, _FEW_ROUNDS = 8, 3  # the shifts of a few groups settle in two or three
_MARGIN = 0.1  # of the limit, by which a restoring step aims inside it
_COLD_WORK = 1.5e5  # matrix entries in a pass, below which a cold start costs a few milliseconds
_ACCEPTABLE_LOSS = 0.002  # of accuracy, between the smoothed optimum and the feasible model


@dataclass(frozen=True)
class RateFit:
    """The best model found. The caller checks that it meets the constraints."""

    theta: np.ndarray
    n_iter: int
    converged: bool


class RateSolver:
    """Solves one objective under any number of bounds, a large one from where the last ended."""

    def __init__(
        self,
        objective: Objective,
        *,
        tol: float,
        max_iter: int,
        smoothing: float = _SMOOTHING,
        may_start_warm: bool = True,
    ) -> None:
        self.objective, self.design, self.cutoff = (
            objective,
            objective.design,
            objective.costs.cutoff,
        )
        self.cells, self.smoothing, self.max_iter = Cells(self.design.sample), smoothing, max_iter
        self.free = solve_convex(Problem(objective), tol=tol, max_iter=max_iter)
        self._free_selected = self._selected(self.free.theta)
        self.free_tables = self.cells.tables(self._free_selected)
        # Where the search ends depends on its start. While a cold one is cheap, a sweep takes it,
        # and so gives the very models that single fits would.
        self._starts_warm = may_start_warm and self.design.pass_work() > _COLD_WORK
        self._warm: dict[tuple[type, ...], tuple[RateProblem, Solution]] = {}

    def _selected(self, theta: np.ndarray) -> np.ndarray:
        return self.design.total(
            lambda block: [self.cells.sums(block.scores(theta) > self.cutoff, block.sample)]
        )[0]

    def solve(self, constraints: Sequence[Constraint], *, thorough: bool = True) -> RateFit:
        """Without ``thorough``, stop at the first model that meets them, whatever it costs."""
        search = LineSearch(self.objective, self.cells, constraints)
        best = search.rank(self.free.theta, self._free_selected)
        if not best.violation:
            return RateFit(best.theta, self.free.n_iter, self.free.converged)

        problem, smooth = self._first_optimum(constraints)
        n_iter, converged = self.free.n_iter, self.free.converged
        target = search.rank(smooth.theta, smooth.point.details.hard).cost + _ACCEPTABLE_LOSS
        for share in _ANNEALING:
            if share < 1:
                problem = RateProblem(self.objective, problem.rates, share * self.smoothing)
                smooth = self._smooth_optimum(problem, constraints, problem.evaluate(smooth.theta))
            n_iter += smooth.n_iter
            converged &= smooth.converged or smooth.n_iter < self.max_iter
            best = min(best, self._restore_feasibility(problem, search, smooth))
            is_done = best.cost <= target and (share < 1 or not self._has_many_groups(smooth.point))
            if not best.violation and (is_done or not thorough):
                break
        constant = self.objective.costs.of_best_constant(
            self.cells.overall_table(self.cells.totals)
        )
        if best.violation or best.cost > min(target, constant):
            best = min(
                best, *(self._best_intercept(search, x) for x in (self.free.theta, best.theta))
            )
        return RateFit(self._calibrated(best.theta), n_iter, converged)

    def _first_optimum(self, constraints: Sequence[Constraint]) -> tuple[RateProblem, Solution]:
        """The optimum at the first temperature, from that of the last like constraints."""
        kinds = tuple(map(type, constraints))
        if kinds in self._warm:
            problem, last = self._warm[kinds]
            smooth = self._smooth_optimum(problem, constraints, last.point, last)
        else:
            problem = RateProblem(
                self.objective, Linearisation(self.cells, constraints), self.smoothing
            )
            smooth = self._smooth_optimum(problem, constraints, problem.evaluate(self.free.theta))
        if self._starts_warm:
            self._warm[kinds] = problem, smooth
        return problem, smooth

    def _has_many_groups(self, point: Point) -> bool:
        """Their shifts never all settle. On many rows, two short stages beat one long one."""
        return len(point.values) > 16 and self.design.pass_work() > 2e6

    def _smooth_optimum(
        self,
        problem: RateProblem,
        constraints: Sequence[Constraint],
        point: Point,
        last: Solution | None = None,
    ) -> Solution:
        """Solve in rounds, since the shift and the curvature both belong to the round's start."""
        n_iter = 0
        for round_ in range(_FEW_ROUNDS if self._has_many_groups(point) else _ROUNDS):
            has_moved = last is None or (round_ > 0 and last.n_iter >= 4)
            last = minimize(
                problem,
                point,
                problem.limits(constraints, point),
                tol=_SMOOTH_TOL,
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
        point, level = smooth.point, np.zeros(self.design.width)
        best, inner = (
            search.rank(point.theta, point.details.hard),
            tightened(search.constraints, 1 - _MARGIN),
        )
        for _ in range(10):
            if not best.violation:
                break
            limits = problem.limits(inner, point)
            step = newton_step(point, limits, smooth.curvature, gradient=level, longest=0.02)
            found = search.best(point.theta, step.direction, 0.0, 3.0)
            theta = found.theta if found < best else point.theta + step.direction
            best = min(best, found)
            if best.violation:
                point = problem.evaluate(theta)
        return best

    def _best_intercept(self, search: LineSearch, theta: np.ndarray) -> RankedModel:
        """The two constants are among the models tried, and they meet most bounds."""
        direction = np.zeros(len(theta))
        if not self.design.intercept:
            return search.rank(direction, self._selected(direction))
        direction[-1] = 1
        reach = np.abs(self.design.scores(theta) - self.cutoff).max() + 1
        return search.best(theta, direction, -reach, reach)

    def _calibrated(self, theta: np.ndarray) -> np.ndarray:
        """Stretch the scores about the cutoff to the least loss. No decision changes."""
        if self.cutoff and not self.design.intercept:
            return theta
        objective, stretch, base = self.objective, 1.0, np.zeros(len(theta))
        base[-1], penalty = self.cutoff, float(product(objective.ridge, theta**2))
        distances = list(self.design.map(lambda block: block.scores(theta - base)))

        def derivatives(block: Block, distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scores = self.cutoff + stretch * distance
            slope = product(objective.terms(scores, block.sample)[1], distance) / objective.total
            return slope, product(objective.curvature(scores, block.sample), distance**2)

        for _ in range(20):  # Newton's method, with each step held to a factor of 3
            slope, curvature = self.design.total(derivatives, distances)
            change = -(slope + penalty * stretch) / (curvature + penalty + 1e-300)
            before = stretch
            stretch = float(np.clip(stretch + change, max(stretch / 3, 1e-3), 3 * stretch))
            if abs(stretch - before) < 0.01 * before:
                break
        return base + stretch * (theta - base)
