"""The logistic loss under linear limits, from a cold start.

The first steps are taken on a cheaper likeness of the problem, if it has one: a sample of many
rows, single precision for wide rows, or the space that a few very wide rows span. The last steps,
and the test of convergence, are always on the problem itself.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import spotrf

from ..core.design import Design
from .curvature import Curvature, measure_curvature
from .limits import NO_LIMITS, Limits
from .newton import Solution, minimize, newton_step
from .problem import Point, Problem

_SAMPLE_SHARE = 12
_SAMPLE_ROWS_PER_COLUMN = 25
_HESSIAN_ROWS_PER_COLUMN = 150
_FEWEST_SAMPLE_ROWS = 1500
_MOST_SAMPLE_ENTRIES = 2**22
_ROUGH_TOL = 1e-10  # what single precision can reach
_MOST_SPANNING_ROWS = 2000  # the products of more rows cost more than the passes that they save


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
    point, curvature = _from_sample(problem, limits) if start is None else (None, None)
    theta = point.theta if point else problem.loss.best_constant() if start is None else start
    n_iter = 0
    if curvature is None and (design := problem.design.rough()):
        rough = Problem(replace(problem.loss, design=design), problem.matrix)
        if start is None and design.n_rows <= min(design.width / 3, _MOST_SPANNING_ROWS):
            theta, n_iter = _in_span_of_rows(rough, limits, theta, max_iter // 2)
        rough_tol, allowed = max(tol / 2, _ROUGH_TOL), max_iter - n_iter - 1
        last = minimize(rough, rough.evaluate(theta), limits, tol=rough_tol, max_iter=allowed)
        theta, point, curvature, n_iter = last.theta, None, last.curvature, n_iter + last.n_iter
    point, allowed = point or problem.evaluate(theta), max_iter - n_iter
    last = minimize(problem, point, limits, tol=tol, max_iter=allowed, curvature=curvature)
    return replace(last, n_iter=n_iter + last.n_iter)


def _from_sample(problem: Problem, limits: Limits) -> tuple[Point | None, Curvature | None]:
    """A sample's optimum and its Hessian, each if there are rows enough to trust it."""
    design, loss = problem.design, problem.loss
    affordable = _MOST_SAMPLE_ENTRIES * design.n_rows // (design.n_entries + 1)
    size = min(design.n_rows // _SAMPLE_SHARE, affordable)
    if size < max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * design.width):
        return None, None
    sample = loss.take(sample_rows(design.n_rows, size))
    # Rare columns separate a sample's classes by chance, so a sample always has a penalty.
    penalised = replace(sample, C=min(loss.C, size / sample.total))
    noise = design.width / size  # about how far a sample's optimum is off, in the loss
    rough = solve_convex(Problem(penalised, problem.matrix), limits, tol=noise / 2, max_iter=8)
    point = problem.evaluate(rough.theta)
    if not point.objective < rough.objective + 0.1:  # the sample missed outliers
        return None, None
    if size < _HESSIAN_ROWS_PER_COLUMN * design.width:
        return point, None
    like_whole = Problem(replace(sample, C=loss.C * loss.total / sample.total))
    curvature = measure_curvature(like_whole, point, rough.multipliers, full=True)
    missed_a_rare_column = newton_step(point, limits, curvature).size > 4 * noise
    return point, None if missed_a_rare_column else curvature


def _in_span_of_rows(
    problem: Problem, limits: Limits, constant: np.ndarray, max_iter: int
) -> tuple[np.ndarray, int]:
    """The optimum is a mix of the rows, so it can be found with one coefficient for each row.

    With ``X @ X.T = L @ L.T``, the columns of L are X in an orthonormal basis of that span.
    """
    design = problem.design
    if design.sparse is not None:
        return constant, 0
    X, n_dense = design.dense, design.n_features
    products = X @ X.T
    products.flat[:: len(X) + 1] *= 1 + 3e-6  # centred or repeated rows are not independent
    lower, failed = spotrf(products.T, lower=True, overwrite_a=True)
    if failed:
        return constant, 0
    on_rows = X @ problem.matrix[:, :n_dense].T.astype(np.float32)
    turned = solve_triangular(lower, on_rows, lower=True, check_finite=False).T
    spanned = Design(lower, None, design.intercept, np.zeros(len(X)), is_rough=True)
    matrix = np.hstack([turned, problem.matrix[:, n_dense:]])
    small = Problem(replace(problem.loss, design=spanned), matrix)
    start = small.evaluate(small.loss.best_constant())
    found = minimize(small, start, limits, tol=_ROUGH_TOL, max_iter=max_iter)
    weights = found.theta[: len(X)].astype(np.float32)
    shares = solve_triangular(lower, weights, trans="T", lower=True, check_finite=False)
    return np.concatenate([shares @ X, found.theta[len(X) :]]), found.n_iter
