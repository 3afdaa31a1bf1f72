"""SQP for the smoothed rates, whose limits follow the point and whose optimum need not be exact.

Smoothing hides a part of each rate, which changes with the model, so the limits are shifted anew
after each step. The search ends once the next step would gain less than the rows can tell. What
that step would repair is left to the exact line search, which has to follow in any case.
"""

from collections import deque
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..parity.constraints import Constraint
from ..utils.threads import product
from .problem import Point
from .rate_problem import RateProblem
from .sqp import Solution, Sqp
from .step import Step

_TOL = 2e-4  # of the objective, and about 0.0001 of accuracy
_SHARE_OF_OVERFIT = 0.04  # of what d coefficients gain on n rows by chance, which is d / 2n
_SLACK_GAIN = 2.5  # in tolerances: what unused room in the limits may still be worth
_TRUST = 0.25  # where the cost of errors, which a bound raises more than the loss, is the objective
_MOST_SHIFTS = 8  # with the limits in reach; the shifts of small groups are noise, and never settle
_NEAR, _NEAR_POINTS = 0.002, 6  # a violation, and how many such points are kept


class RateSqp(Sqp):
    """``last`` solved a like problem. The calibration may use ``slack`` of its tolerances."""

    def __init__(
        self,
        problem: RateProblem,
        constraints: Sequence[Constraint],
        start: Point,
        last: Solution | None = None,
        slack: float = 0.0,
    ) -> None:
        self._limits_at = partial(problem.limits, constraints, slack=slack)
        self._tol = _TOL + _SHARE_OF_OVERFIT * problem.design.width / (2 * problem.n_rows)
        self._n_shifts, self._is_in_reach = 0, True
        self._near: deque[Point] = deque(maxlen=_NEAR_POINTS)
        self.trust = Sqp.trust if problem.cutoffs.rank else _TRUST
        warm = (last.curvature, last.multipliers) if last else (None, None)
        super().__init__(problem, start, self._limits_at(start), *warm)

    def solve(self, max_iter: int) -> tuple[Solution, list[Point]]:
        """The solution, and the last points near the limits, of which any may meet them."""
        solution = self.run(self._tol, max_iter)
        return solution, [*(x for x in self._near if x is not solution.point), solution.point]

    def _is_done(self, step: Step, enough: float) -> bool:
        self._is_in_reach = self.limits.violation(self.point.values) - step.repair < 1e-4
        if step.size <= enough or not self._is_in_reach:
            return step.size <= enough
        length = abs(float(product(step.direction, step.force))) / 2
        gain = -float(product(step.direction, self.point.gradient)) - length
        return length <= self._tol and gain <= _SLACK_GAIN * self._tol

    def _move(self, reached: Point, expected: np.ndarray) -> None:
        super()._move(reached, expected)
        if self.limits.violation(reached.values) < _NEAR:
            self._near.append(reached)
        self._n_shifts += self._is_in_reach
        if self._n_shifts <= _MOST_SHIFTS:
            self.limits = self._limits_at(reached)
