"""From a smoothed optimum to a calibrated model whose hard decisions meet the constraints."""

from dataclasses import replace

import numpy as np

from ..parity.constraints import tightened
from .line_search import LineSearch, RankedModel
from .problem import Point
from .rate_problem import RateProblem
from .sqp import Solution
from .step import newton_step

SLACK = 0.7  # of the calibration's tolerances, for a search that needs room
_MARGIN = 0.1  # of the limit, by which a step aims inside it
_LONGEST_STEP = 0.1  # the linearised rates hold no further
_LEAP = 0.01  # in a rate, by one row: half of the usual bound


def rank_point(problem: RateProblem, search: LineSearch, point: Point) -> RankedModel:
    """A fault in the calibration counts as a violation."""
    ranked = search.rank(point.theta, point.details.hard)
    return replace(ranked, violation=ranked.violation + problem.calibration.excess(point.values))


def restore_feasibility(
    problem: RateProblem, search: LineSearch, smooth: Solution, n_steps: int
) -> RankedModel:
    """Follow the cheapest direction into the constraints until the hard decisions meet them."""
    point, level, tried = smooth.point, np.zeros(problem.design.width), []
    inner = tightened(search.constraints, 1 - _MARGIN)
    for number in range(n_steps):
        point = _recalibrated(problem, point)
        tried.append(rank_point(problem, search, point))
        if not tried[-1].violation:
            break
        # A tiny group's rate moves only by leaps, so every other step brings the rest to it.
        seen = _with_tiny_groups_fixed(problem, point) if number % 2 else point
        limits = problem.limits(inner, point, SLACK)
        step = newton_step(seen, limits, smooth.curvature, gradient=level, longest=_LONGEST_STEP)
        # The search is blind to calibration, so while that is off it stays near the step.
        reach = (0.5, 1.5) if problem.calibration.excess(point.values) else (0.0, 3.0)
        found = search.best(point.theta, step.direction, *reach)
        is_better = found < min(tried)
        point = problem.evaluate(found.theta if is_better else point.theta + step.direction)
    return min(tried)


def _recalibrated(problem: RateProblem, point: Point) -> Point:
    """If the calibration is off: scaled about the cut-off, so as to keep the decisions."""
    if not problem.calibration.excess(point.values):
        return point
    stretch = point.theta.copy()
    stretch[-1] -= problem.design.intercept * point.details.cuts[0]
    scale = problem.calibration.best_scale(point, stretch)
    return point if scale == 1 else problem.evaluate(point.theta + (scale - 1) * stretch)


def _with_tiny_groups_fixed(problem: RateProblem, point: Point) -> Point:
    """Without the slopes of the rates that a single row moves by much."""
    leaps = np.abs(point.details.mix).max(axis=1) * problem.row_weight
    is_fine = np.append(leaps < _LEAP, [True] * problem.calibration.n_equalities)
    return replace(point, jacobian=point.jacobian * is_fine[:, None])
