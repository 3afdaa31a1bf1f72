"""The constrained Newton method that all linear learners run on.

Each iteration minimises a quadratic model of the objective under the linearised constraints,
which is one solve with the Hessian and a small programme in the multipliers, and then searches
along that step. An iteration costs one pass over the rows. The Hessian costs several, so it is
measured again only when the progress without it says that it would pay.
"""

import math
from dataclasses import dataclass

import numpy as np

from .curvature import Curvature, factoring_cost, measure_curvature
from .limits import NO_LIMITS, Limits, give
from .problem import Point, Problem

_SUFFICIENT_DECREASE = 1e-4
_CHEAP_HESSIAN = 6.0  # in iterations; a dearer one is put off until the diagonal proves slow
_LONGEST_CORRECTION = 0.1  # twice the loss that one step may spend on nonlinear constraints
_LEAST_DAMPING = 1e-10
_ROUNDING = 1e-13  # a line search cannot see a smaller share of the objective
_SINGLE_ROUNDING = 3e-7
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


@dataclass(frozen=True)
class Step:
    """``force`` is the Hessian times ``direction``; ``repair`` is the violation that it removes."""

    direction: np.ndarray
    force: np.ndarray
    multipliers: np.ndarray
    price: float
    repair: float

    @property
    def size(self) -> float:
        """What is left to gain, in units of the objective."""
        return abs(float(self.direction @ self.force)) / 2 + self.price * self.repair


def newton_step(
    point: Point,
    limits: Limits,
    curvature: Curvature,
    *,
    longest: float = np.inf,
    gradient: np.ndarray | None = None,
) -> Step:
    """Minimise the quadratic model under the linearised limits.

    If meeting them would take a correction beyond ``longest``, the step goes part of the way.
    """
    gradient = point.gradient if gradient is None else gradient
    solved = curvature.solve(np.concatenate([gradient[None], point.jacobian]))
    if not len(point.values):
        return Step(-solved[0], -gradient, point.values, 0.0, 0.0)
    products = solved @ point.jacobian.T
    free_values, coupling = point.values - products[0], products[1:]
    repair = violation = limits.violation(point.values)
    # Cancelling the free step's own violation is always possible, so it does not count as long.
    longest += 4 * float(solved[0] @ gradient)
    for _ in range(12):
        multipliers, price = limits.multipliers(free_values, coupling, violation - repair)
        if not repair or (longest == np.inf or price * repair <= longest):
            break
        repair *= min(0.5, max(0.1, math.sqrt(longest / (price * repair))))
    repair = max(repair - 2 * price * give(coupling), 0.0)
    direction = -solved[0] - multipliers @ solved[1:]
    return Step(direction, -gradient - multipliers @ point.jacobian, multipliers, price, repair)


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
    point, cost = start, factoring_cost(problem)
    longest = np.inf if problem.linear else _LONGEST_CORRECTION
    prices = np.zeros(len(point.values)) if multipliers is None else multipliers

    damping = 0.0

    def measure(full: bool) -> Curvature:
        needs_double = curvature is not None and curvature.needs_double
        return measure_curvature(
            problem, point, prices, full=full, needs_double=needs_double, damping=damping
        )

    fresh = curvature is None
    curvature = curvature or measure(cost <= _CHEAP_HESSIAN)
    sizes: list[float] = []  # of the steps since the Hessian was measured
    penalty, n_iter = 0.0, 0
    while True:
        step = newton_step(point, limits, curvature, longest=longest)
        enough = tol * max(abs(point.objective), _SMALLEST_OBJECTIVE)
        if n_iter >= max_iter or (step.size <= enough and not damping):
            break
        sizes.append(step.size)
        if step.size <= enough or (
            not fresh and _hessian_would_pay(sizes, enough, cost, curvature)
        ):
            damping = damping / 30 if damping > _LEAST_DAMPING else 0.0
            curvature, sizes, fresh = measure(cost < np.inf), [], True
            continue
        if not fresh and curvature.factor is None and n_iter in (3, 30, 100):
            curvature, fresh = curvature.with_diagonal_of(measure(False)), True
            sizes.pop()
            continue
        penalty = max(1.5 * step.price, (penalty + 1.5 * step.price) / 2)
        reached, length = _line_search(problem, point, limits, curvature, step, penalty)
        n_iter += 1
        prices = step.multipliers
        # A diagonal overshoots along correlated columns, which the update below learns from.
        learns = problem.linear and curvature.factor is None
        if reached is None or (length < 0.05 and not learns):
            point = reached or point
            if problem.design.is_rough:  # whatever is wrong, double precision will see it better
                break
            if fresh:
                if damping > 1 or step.size < _ROUNDING * abs(point.objective):
                    break
                damping = max(100 * damping, _LEAST_DAMPING / max(length, 1e-6))
            curvature, sizes, fresh = measure(curvature.factor is not None), [], True
            continue
        change = reached.gradient - point.gradient
        if not problem.linear and len(prices):
            change += prices @ (reached.jacobian - point.jacobian)
        moved, point = reached.theta - point.theta, reached
        if fresh := cost < 0.7 and problem.linear and not damping:
            curvature, sizes = measure(True), []
        else:
            curvature = curvature.updated(moved, change, length * step.force)

    converged = step.size <= max(enough, _ROUNDING * abs(point.objective))
    theta, objective = point.theta, point.objective
    if converged and problem.linear:
        theta = theta + step.direction
        objective += float(step.direction @ (point.gradient + step.force / 2))
    return Solution(
        theta, objective, point, step.multipliers, step.price, curvature, n_iter, converged
    )


def _hessian_would_pay(sizes: list[float], enough: float, cost: float, model: Curvature) -> bool:
    """Whether, at the present rate, more iterations remain than a new Hessian costs."""
    steps = len(sizes) - 1
    if steps < max(1, cost / 3):
        return False
    span = min(steps, 2 if model.factor is not None else 5)
    rate = math.log(sizes[-1 - span] / sizes[-1]) / span
    # A new Hessian typically gains two digits an iteration.
    distance = math.log(sizes[-1] / enough)
    return distance > rate * (cost + distance / math.log(100))


def _line_search(
    problem: Problem, point: Point, limits: Limits, curvature: Curvature, step: Step, penalty: float
) -> tuple[Point | None, float]:
    """Shorten the step until it lowers the objective plus ``penalty`` times the violation."""

    def merit(at: Point) -> float:
        return at.objective + (penalty and penalty * limits.violation(at.values))

    before = merit(point) + problem.design.is_rough * _SINGLE_ROUNDING * abs(point.objective)
    slope = min(float(point.gradient @ step.direction) - penalty * step.repair, 0.0)
    length = 1.0
    for attempt in range(8):
        trial = problem.evaluate(point.theta + length * step.direction)
        rise = merit(trial) - before
        if rise <= _SUFFICIENT_DECREASE * length * slope:
            return trial, length
        if not (attempt or problem.linear) and step.price:
            # A good step along a curved constraint leaves it slightly, and only needs a way back.
            back = newton_step(trial, limits, curvature, gradient=np.zeros_like(trial.gradient))
            hope = trial.objective + trial.gradient @ back.direction + back.size
            if hope < before and back.size < 2 * step.size:
                corrected = problem.evaluate(trial.theta + back.direction)
                if merit(corrected) - before <= _SUFFICIENT_DECREASE * slope:
                    return corrected, length
        best = -slope * length / (2 * (rise - slope * length))  # the vertex of a parabola
        length *= min(best, 0.5) if best > 0.1 else 0.1
    return None, 0.0
