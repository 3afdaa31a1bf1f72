"""The quadratic programme of one SQP iteration, solved in its multipliers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..utils.threads import product
from .curvature import Curvature
from .multipliers import NO_LIMITS, Limits, give
from .problem import Point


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
        return abs(float(product(self.direction, self.force))) / 2 + self.price * self.repair


def newton_step(
    point: Point,
    limits: Limits,
    curvature: Curvature,
    *,
    longest: float = np.inf,
    gradient: np.ndarray | None = None,
) -> Step:
    """Minimise the quadratic model under the linearised limits and the coefficients' order.

    If meeting the limits would take a correction beyond ``longest``, the step goes part of the way.
    The order, which ``point`` must keep, holds all along the step.
    """
    point = point if gradient is None else replace(point, gradient=gradient)
    order, n_values = curvature.order, len(point.values)
    # Few of the order's inequalities bind, so the working set grows only by those that break.
    working = order.is_active(point.theta)
    while True:
        step = _step(point, limits, curvature, longest, working)
        if not order:
            return step
        reached = point.theta + step.direction
        if not (broken := ~working & (order.slack(reached) < 0)).any():
            break
        working |= broken
    tight = np.zeros(len(order), dtype=bool)
    tight[working] = step.multipliers[n_values:] != 0
    direction = order.enforced(reached, tight) - point.theta
    return replace(step, direction=direction, multipliers=step.multipliers[:n_values])


def _step(
    point: Point, limits: Limits, curvature: Curvature, longest: float, working: np.ndarray
) -> Step:
    """The step under the limits and the ``working`` inequalities, whose multipliers come last."""
    order, gradient, n_values = curvature.order, point.gradient, len(point.values)
    rows = np.concatenate([gradient[None], point.jacobian, order.matrix(working, len(gradient))])
    solved, jacobian = curvature.solve(rows), rows[1:]
    if not len(jacobian):
        return Step(-solved[0], -gradient, point.values, 0.0, 0.0)
    products = product(solved, jacobian.T)
    values = np.append(point.values, order.slack(point.theta)[working]) - products[0]
    units = _units(products[1:].diagonal(), n_values)
    values, coupling = values * units, products[1:] * units * units[:, None]
    repair = violation = limits.violation(point.values)
    # Cancelling the free step's own violation is always possible, so it does not count as long.
    free_length = float(product(solved[0], gradient))
    if repair and longest < np.inf and len(values) > n_values:
        held = coupling[n_values:, n_values:]
        pushes = NO_LIMITS.multipliers(values[n_values:], held)[0]
        free_length = max(free_length - float(pushes @ held @ pushes), 0.0)
    longest += 4 * free_length
    for attempt in range(12):
        multipliers, price = limits.multipliers(values, coupling, violation - repair)
        if not repair or (longest == np.inf or price * repair <= longest):
            break
        # Limits that nearly conflict have a huge price, which says nothing of half the way there.
        least = 0.5 if attempt < 3 else 0.1
        repair *= min(0.5, max(least, math.sqrt(longest / (price * repair))))
    repair, multipliers = max(repair - 2 * price * give(coupling), 0.0), multipliers * units
    direction = -solved[0] - product(multipliers, solved[1:])
    return Step(direction, -gradient - product(multipliers, jacobian), multipliers, price, repair)


def _units(variances: np.ndarray, n_values: int) -> np.ndarray:
    """Scales for the order's rows, which have the columns' units, to match the limits' rows."""
    largest, units = variances[:n_values].max(initial=0.0), np.ones(len(variances))
    units[n_values:] = np.sqrt((largest if largest > 1e-30 else 1) / variances[n_values:])
    return units
