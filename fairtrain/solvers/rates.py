"""The most accurate linear model whose hard decisions meet a bound on the reported rates.

The Newton method solves a smoothed problem, with the bound shifted by what smoothing hides. An
exact search over hard decisions then lands on the right side of the bound. If that costs much
accuracy, as it may with many small groups, the smoothing is sharpened and the search goes on.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from ..core.bounds import Bound
from ..core.columns import row_weight
from ..core.design import Block
from ..core.threads import product
from .cells import Cells
from .convex import solve_convex
from .hard_search import Candidate, Judge, Verdict, wander
from .newton import Solution, minimize, newton_step
from .problem import LogLoss, Point, Problem
from .smooth_rates import RateConstraints, RateProblem

# The smoothing as a share of the scores' mean absolute deviation. Sharper fits the rows' noise.
_BLUR = 0.15
_SHARPENING = (7 / 15, 3 / 15)  # the later stages, as shares of the first blur
_SMOOTH_TOL = 1e-4
_SMALL_GROUP = 150  # rows; below this, single rows decide whether a bound holds
_WANDER_WORK = 2e7  # matrix entries for one walk
_COLD_WORK = 1.5e5  # matrix entries in a pass
_ACCEPTABLE_LOSS = 0.002  # of accuracy, between the smoothed optimum and the landed model


@dataclass(frozen=True)
class RateFit:
    """The best model found. The caller checks that it meets the bound."""

    theta: np.ndarray
    n_iter: int
    converged: bool


class RateSolver:
    """Solves one data set under any number of bounds, a large one from where the last ended."""

    def __init__(
        self,
        loss: LogLoss,
        cells: Cells,
        threshold: float,
        class_weights: np.ndarray,
        tol: float,
        max_iter: int,
        *,
        blur: float = _BLUR,
        chances: np.ndarray | None = None,
        may_start_warm: bool = True,
    ) -> None:
        """``blur`` and ``chances`` are those of the first ``RateProblem``."""
        self.blur, self.chances = blur, chances
        self.loss, self.design, self.cells = loss, loss.design, cells
        self.threshold, self.cut = threshold, float(logit(threshold))
        self.costs = 2 * np.array([threshold, 1 - threshold]) * class_weights
        self.costs /= loss.total / cells.totals[cells.everyone].sum()
        self.max_iter = max_iter
        self.free = solve_convex(Problem(loss), tol=tol, max_iter=max_iter)
        self._free_selected = self._selected(self.free.theta)
        self.free_tables = cells.tables(self._free_selected)
        # Where the search ends depends on its start. While a cold one is cheap, a sweep takes it,
        # and so gives the very models that single fits would.
        self._starts_warm = may_start_warm and self.design.pass_work() > _COLD_WORK
        self._warm: tuple[tuple[bool, bool], RateProblem, Solution] | None = None

    def _selected(self, theta: np.ndarray) -> np.ndarray:
        return self.cells.sums(self.design.scores(theta) > self.cut, slice(None))

    def solve(self, bound: Bound, *, thorough: bool = True) -> RateFit:
        """Without ``thorough``, stop at the first model that meets the bound, however it came."""
        judge = Judge(self.cells, bound, self.free_tables, self.costs)
        best = Candidate(judge.verdict(self._free_selected), self.free.theta)
        if not best.verdict.violation:
            return RateFit(best.theta, self.free.n_iter, self.free.converged)

        problem, smooth = self._first_optimum(bound)
        n_iter = self.free.n_iter + smooth.n_iter
        free_error = best.verdict.error
        hope = Verdict(0.0, judge.verdict(smooth.point.details.hard).error + _ACCEPTABLE_LOSS)
        best = min(best, self._land(problem, judge, smooth))

        def is_done(unfinished: bool) -> bool:
            if best.verdict.violation:
                return False
            return not thorough or (best.verdict <= hope and not unfinished)

        for stage, share in enumerate(_SHARPENING):
            if is_done(unfinished=stage == 0 and self._is_dear(smooth.point)):
                break
            problem = problem.with_blur(share * self.blur)
            smooth = self._smooth_optimum(problem, bound, problem.evaluate(smooth.theta))
            n_iter += smooth.n_iter
            best = min(best, self._land(problem, judge, smooth))
        if best.verdict > hope or best.verdict.error > self._constant_error(judge):
            best = min(best, *(self._best_cut(judge, x) for x in (self.free.theta, best.theta)))
        is_costly = best.verdict.error > free_error + _ACCEPTABLE_LOSS
        if not is_done(unfinished=is_costly and self._has_small_group(bound)):
            best = self._wander(judge, best, smooth.theta)
        return RateFit(self._calibrated(best.theta), n_iter, True)

    def _first_optimum(self, bound: Bound) -> tuple[RateProblem, Solution]:
        """The optimum at the widest blur, from the last bound's if that had the same limits."""
        kinds = bound.max_difference is None, not bound.min_ratio
        if self._warm and self._warm[0] == kinds:
            _, problem, smooth = self._warm
            smooth = self._smooth_optimum(problem, bound, smooth.point, smooth)
        else:
            constraints = RateConstraints(self.cells, bound, self.free_tables)
            problem = RateProblem(self.loss, constraints, self.threshold, self.blur, self.chances)
            smooth = self._smooth_optimum(problem, bound, problem.evaluate(self.free.theta))
        if self._starts_warm:
            self._warm = kinds, problem, smooth
        return problem, smooth

    def _is_dear(self, point: Point) -> bool:
        """With many groups the shifts never all settle. On many rows, a few rounds at each of two
        blurs get further than chasing them at one.
        """
        return len(point.values) > 16 and self.design.pass_work() > 2e6

    def _has_small_group(self, bound: Bound) -> bool:
        row = row_weight(self.cells.targets.weight)
        trials = [rate.trials(table) for table in self.free_tables for rate in bound.rates]
        return any(counts[counts > 0].min(initial=np.inf) < _SMALL_GROUP * row for counts in trials)

    def _wander(self, judge: Judge, best: Candidate, smooth: np.ndarray) -> Candidate:
        n_lines = int(np.clip(_WANDER_WORK / self.design.pass_work(), 8, 70))
        units = self.free.curvature.scale
        for start in (self.free.theta, smooth, None):
            start = best.theta if start is None else start
            best = min(best, wander(judge, self.design, self.cut, start, units, n_lines))
        return best

    def _constant_error(self, judge: Judge) -> float:
        return min(judge.verdict(share * self.cells.totals).error for share in (0, 1))

    def _smooth_optimum(
        self, problem: RateProblem, bound: Bound, point: Point, last: Solution | None = None
    ) -> Solution:
        """Solve in rounds, since the shift and the curvature both belong to the round's start."""
        n_iter = 0
        for round_ in range(3 if self._is_dear(point) else 8):
            fresh = last is None or (round_ > 0 and last.n_iter >= 4)
            last = minimize(
                problem,
                point,
                problem.limits(bound, point),
                tol=_SMOOTH_TOL,
                max_iter=min(4 + 2 * round_, self.max_iter),
                curvature=None if fresh or last is None else last.curvature,
                multipliers=last.multipliers if last else None,
            )
            point, n_iter = last.point, n_iter + last.n_iter
            if last.converged and (round_ >= 2 or last.n_iter <= 1):
                break
        assert last is not None
        return replace(last, n_iter=n_iter)

    def _land(self, problem: RateProblem, judge: Judge, smooth: Solution) -> Candidate:
        """Follow the cheapest direction towards the bound until the hard decisions meet it."""
        point, level = smooth.point, np.zeros(self.design.width)
        best = Candidate(judge.verdict(point.details.hard), point.theta)
        for margin in (0.02, 0.05, 0.1, 0.1, 0.2, 0.2, 0.3, 0.3, 0.5, 0.5):
            if not best.verdict.violation:
                break
            limits = problem.limits(judge.bound.scaled(1 - margin), point)
            step = newton_step(point, limits, smooth.curvature, gradient=level, longest=0.02)
            found = self._best_on_line(judge, point.theta, step.direction, 0.0, 3.0)
            theta = found.theta if found < best else point.theta + step.direction
            best = min(best, found)
            if best.verdict.violation:
                point = problem.evaluate(theta)
        if best.theta is smooth.point.theta and smooth.price and not best.verdict.violation:
            # Tied rows turn together, which can leave part of the bound unused: try to spend it.
            limits = problem.limits(judge.bound.scaled(1.2), point)
            step = newton_step(point, limits, smooth.curvature)
            best = min(best, self._best_on_line(judge, best.theta, step.direction, 0.0, 2.0))
        return best

    def _best_on_line(
        self, judge: Judge, theta: np.ndarray, direction: np.ndarray, low: float, high: float
    ) -> Candidate:
        scores = self.design.scores(theta) - self.cut
        return judge.line(scores, self.design.scores(direction), low, high).best(theta, direction)

    def _best_cut(self, judge: Judge, theta: np.ndarray) -> Candidate:
        """The best intercept. The two constants are among them, and they meet most bounds."""
        direction = np.zeros(len(theta))
        if not self.design.intercept:
            return Candidate(judge.verdict(self._selected(direction)), direction)
        direction[-1] = 1
        reach = np.abs(self.design.scores(theta) - self.cut).max() + 1
        return self._best_on_line(judge, theta, direction, -reach, reach)

    def _calibrated(self, theta: np.ndarray) -> np.ndarray:
        """Stretch the scores about the cut to the least log loss. No decision changes."""
        if self.cut and not self.design.intercept:
            return theta
        base = np.zeros(len(theta))
        base[-1] = self.cut
        distances = self.design.scores(theta) - self.cut
        penalty = float(self.loss.ridge @ theta**2)
        return base + best_stretch(self.loss, distances, self.cut, penalty) * (theta - base)


def best_stretch(loss: LogLoss, distances: np.ndarray, cut: float, penalty: float) -> float:
    """The a > 0 with the least log loss of ``cut + a * distances`` plus ``penalty * a^2 / 2``."""
    stretch = 1.0
    for _ in range(20):

        def on_block(block: Block, stretch: float = stretch) -> tuple[float, float]:
            part = distances[block.rows]
            scores = cut + stretch * part
            slopes = loss.terms(scores, block.rows)[1]
            bend = product(loss.curvature(scores, block.rows), part**2)
            return float(product(slopes, part)) / loss.total, float(bend)

        slope, bend = loss.design.total(on_block)
        change = -(slope + penalty * stretch) / (bend + penalty + 1e-300)
        stretch, before = (
            float(np.clip(stretch + change, max(stretch / 3, 1e-3), 3 * stretch)),
            stretch,
        )
        if abs(stretch - before) < 0.01 * before:
            break
    return stretch
