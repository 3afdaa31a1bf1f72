"""Sequential quadratic programming (SQP), which all linear learners run on.

Each iteration minimises a quadratic model of the objective under the linearised constraints,
which is one solve with the Hessian and a small programme in the multipliers, and then backtracks
along that step on an exact-penalty merit function. An iteration costs one pass over the rows. The
Hessian costs several, so BFGS updates stand in for it until a new one would pay. The objective's
order is linear and holds at the start, so every iterate keeps it and the merit leaves it out.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..utils.threads import product
from .curvature import Curvature, factoring_cost, measure_curvature
from .multipliers import NO_LIMITS, Limits
from .problem import Point, Problem
from .step import Step, newton_step

_ARMIJO = 1e-4  # the textbook share of the predicted decrease that a step must achieve
_CHEAP_HESSIAN = 6.0  # in iterations; a costlier one is put off until the diagonal proves slow
_LEAST_DAMPING = 1e-10  # the curvature of a row whose margin is about 23
_ROUNDING = 1e-13  # a line search cannot see a smaller share of the objective
_SMALLEST_OBJECTIVE = 1e-3  # separable classes drive the loss to 0, and a relative test with it


@dataclass(frozen=True)
class Solution:
    """``theta`` is one short step past ``point``, the last place where the problem was evaluated.

    ``point`` and ``curvature`` are the warm start for a nearby problem. ``price`` is how fast the
    objective falls as all limits are loosened.
    """

    theta: np.ndarray
    objective: float
    point: Point
    multipliers: np.ndarray
    price: float
    curvature: Curvature
    n_iter: int
    converged: bool


def minimize(
    problem: Problem,
    start: Point,
    limits: Limits = NO_LIMITS,
    *,
    tol: float,
    max_iter: int,
    curvature: Curvature | None = None,
    multipliers: np.ndarray | None = None,
) -> Solution:
    """Iterate from ``start`` until under ``tol`` of the objective is left to gain."""
    return Sqp(problem, start, limits, curvature, multipliers).run(tol, max_iter)


class Sqp:
    """The state of one solve. ``is_fresh`` says that the Hessian was measured at ``point``."""

    trust = 0.1  # twice the loss that one step may spend on constraints that are not linear

    def __init__(
        self,
        problem: Problem,
        start: Point,
        limits: Limits,
        curvature: Curvature | None,
        multipliers: np.ndarray | None,
    ) -> None:
        self.problem, self.point, self.limits = problem, start, limits
        self.multipliers = np.zeros(len(start.values)) if multipliers is None else multipliers
        self.hessian_cost, self.is_fresh = factoring_cost(problem), curvature is None
        self.penalty = self.damping = 0.0
        self.step_sizes: list[float] = []  # since the Hessian was measured
        full = self.hessian_cost <= _CHEAP_HESSIAN
        curvature = curvature or measure_curvature(problem, start, self.multipliers, full=full)
        self.order = problem.objective.order
        self.curvature = replace(curvature, order=self.order)

    def run(self, tol: float, max_iter: int) -> Solution:
        n_iter, longest = 0, np.inf if self.problem.linear else self.trust
        while True:
            step = newton_step(self.point, self.limits, self.curvature, longest=longest)
            enough = tol * max(abs(self.point.objective), _SMALLEST_OBJECTIVE)
            if (is_done := self._is_done(step, enough)) or n_iter >= max_iter:
                break
            if self._refresh_hessian(step, enough, n_iter):
                continue
            reached, length = self._backtrack(step)
            n_iter, self.multipliers = n_iter + 1, step.multipliers
            # A diagonal overshoots along correlated columns, which BFGS learns from.
            is_instructive = self.problem.linear and self.curvature.factor is None
            if reached is not None and (length >= 0.05 or is_instructive):
                self._move(reached, length * step.force)
            elif not self._recover(reached, step, length):
                break
        theta, value = self.point.theta, self.point.objective
        converged = is_done or step.size <= max(enough, _ROUNDING * abs(value))
        if converged and self.problem.linear:  # the model is exact enough to skip a last pass
            theta = self.order.enforced(theta + step.direction)
            value += float(step.direction @ (self.point.gradient + step.force / 2))
        return Solution(
            theta,
            value,
            self.point,
            step.multipliers,
            step.price,
            self.curvature,
            n_iter,
            converged,
        )

    def _is_done(self, step: Step, enough: float) -> bool:
        return step.size <= enough and not self.damping

    def _measure(self, *, full: bool) -> Curvature:
        self.is_fresh = True
        options = {"needs_double": self.curvature.needs_double, "full": full}
        return measure_curvature(
            self.problem, self.point, self.multipliers, self.damping, **options
        )

    def _refresh_hessian(self, step: Step, enough: float, n_iter: int) -> bool:
        """Measure it again if it was damped or progress is slow, and a diagonal now and then."""
        sizes = [*self.step_sizes, step.size]
        if step.size <= enough or (not self.is_fresh and self._hessian_would_pay(sizes, enough)):
            self.damping = self.damping / 30 if self.damping > _LEAST_DAMPING else 0.0
            self.curvature, self.step_sizes = self._measure(full=self.hessian_cost < np.inf), []
            return True
        if not self.is_fresh and self.curvature.factor is None and n_iter in (3, 30, 100):
            self.curvature = self.curvature.with_diagonal_of(self._measure(full=False))
            return True
        self.step_sizes = sizes
        return False

    def _hessian_would_pay(self, sizes: list[float], enough: float) -> bool:
        """Whether, at the present rate, more iterations remain than a new Hessian costs."""
        steps = len(sizes) - 1
        if steps < max(1, self.hessian_cost / 3):
            return False
        span = min(steps, 2 if self.curvature.factor is not None else 5)
        rate = math.log(sizes[-1 - span] / sizes[-1]) / span
        # A new Hessian typically gains two digits an iteration.
        distance = math.log(sizes[-1] / enough)
        return distance > rate * (self.hessian_cost + distance / math.log(100))

    def _merit(self, point: Point) -> float:
        return point.objective + (
            self.penalty and self.penalty * self.limits.violation(point.values)
        )

    def _backtrack(self, step: Step) -> tuple[Point | None, float]:
        """Shorten the step until it meets Armijo's condition on the merit function."""
        # Above the multipliers' sum, a penalty makes the step one of descent (Powell's rule).
        self.penalty = max(1.5 * step.price, (self.penalty + 1.5 * step.price) / 2)
        before, length = self._merit(self.point), 1.0
        slope = min(
            float(product(self.point.gradient, step.direction)) - self.penalty * step.repair, 0.0
        )
        for _ in range(8):
            theta = self.order.enforced(self.point.theta + length * step.direction)
            trial = self.problem.evaluate(theta)
            rise = self._merit(trial) - before
            if rise <= _ARMIJO * length * slope:
                return trial, length
            vertex = (
                -slope * length / (2 * (rise - slope * length))
            )  # of the interpolating parabola
            length *= min(vertex, 0.5) if vertex > 0.1 else 0.1
        return None, 0.0

    def _move(self, reached: Point, expected: np.ndarray) -> None:
        """Accept a step, and update the Hessian by the change in the Lagrangian's gradient."""
        change = reached.gradient - self.point.gradient
        if not self.problem.linear and len(self.multipliers):
            change += self.multipliers @ (reached.jacobian - self.point.jacobian)
        moved, self.point, self.is_fresh = reached.theta - self.point.theta, reached, False
        if self.hessian_cost < 0.7 and self.problem.linear and not self.damping:
            self.curvature, self.step_sizes = self._measure(full=True), []
        else:
            self.curvature = self.curvature.updated(moved, change, expected)

    def _recover(self, reached: Point | None, step: Step, length: float) -> bool:
        """After a failed step: a new Hessian, damped (Levenberg-Marquardt) if the last was new."""
        self.point = reached or self.point
        if self.is_fresh:
            if self.damping > 1 or step.size < _ROUNDING * abs(self.point.objective):
                return False
            self.damping = max(100 * self.damping, _LEAST_DAMPING / max(length, 1e-6))
        self.curvature, self.step_sizes = self._measure(full=self.curvature.factor is not None), []
        return True
