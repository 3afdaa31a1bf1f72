"""The logistic loss under linear limits, from a cold start."""

from dataclasses import replace

import numpy as np

from .curvature import measure_curvature
from .limits import NO_LIMITS, Limits
from .newton import Solution, minimize, newton_step
from .problem import Problem

_SAMPLE_SHARE = 12
_SAMPLE_ROWS_PER_COLUMN = 25
_HESSIAN_ROWS_PER_COLUMN = 150
_FEWEST_SAMPLE_ROWS = 1500
_MOST_SAMPLE_ENTRIES = 2**22


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """About ``size`` rows, one from each stretch, so that no order or period biases them."""
    stride = max(n_rows // size, 1)
    starts = np.arange(0, n_rows - stride + 1, stride)
    return starts + np.random.default_rng(0).integers(stride, size=len(starts))


def solve_convex(
    problem: Problem,
    limits: Limits = NO_LIMITS,
    *,
    tol: float,
    max_iter: int,
    start: np.ndarray | None = None,
) -> Solution:
    """Solve, taking the first steps on a sample of the rows if there are many."""
    design, loss, curvature, point = problem.design, problem.loss, None, None
    affordable = _MOST_SAMPLE_ENTRIES * design.n_rows // (design.n_entries + 1)
    size = min(design.n_rows // _SAMPLE_SHARE, affordable)
    if start is None and size >= max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * design.width):
        sample = loss.take(sample_rows(design.n_rows, size))
        # Rare columns separate a sample's classes by chance, so a sample always has a penalty.
        penalised = replace(sample, C=min(loss.C, size / sample.total))
        noise = design.width / size  # about how far a sample's optimum is off, in the loss
        rough = solve_convex(Problem(penalised, problem.matrix), limits, tol=noise / 2, max_iter=8)
        point = problem.evaluate(rough.theta)
        if not point.objective < rough.objective + 0.1:  # the sample missed outliers
            point = None
        elif size >= _HESSIAN_ROWS_PER_COLUMN * design.width:
            like_whole = Problem(replace(sample, C=loss.C * loss.total / sample.total))
            curvature = measure_curvature(like_whole, point, rough.multipliers, full=True)
            if newton_step(point, limits, curvature).size > 4 * noise:  # it missed a rare column
                curvature = None
    point = point or problem.evaluate(loss.best_constant() if start is None else start)
    return minimize(problem, point, limits, tol=tol, max_iter=max_iter, curvature=curvature)
