"""A convex objective under linear limits, from a cold start.

The first steps are taken on a cheaper likeness of the problem, if it has one: a sample of many
rows, or the space that a few very wide rows span. The last steps, and the test of convergence, are
always on the problem itself.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import ssyrk
from scipy.linalg.lapack import spotrf

from ..data.design import Design
from ..utils.threads import product
from .curvature import Curvature, measure_curvature
from .multipliers import NO_LIMITS, Limits
from .problem import Point, Problem
from .sqp import Solution, minimize
from .step import newton_step

_SAMPLE_SHARE = 12  # a few steps on a twelfth of the rows cost about one pass
_SAMPLE_ROWS_PER_COLUMN = 25  # with fewer, a sample's optimum is no better than the constant
_HESSIAN_ROWS_PER_COLUMN = 150  # with fewer, its Hessian costs more steps than it saves
_FEWEST_SAMPLE_ROWS = 1500  # below this, a pass costs less than the Python around it
_MOST_SAMPLE_ENTRIES = 2**22  # a copy of 32 MB
_MOST_SPANNING_ROWS = 2000  # the products of more rows cost more than the passes that they save
_FEWEST_SPANNED_ENTRIES = 2**19  # a smaller matrix stays in cache, and its passes are cheap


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
    n_iter, design, order = 0, problem.design, problem.objective.order
    theta = problem.objective.best_constant() if start is None else order.enforced(start)
    theta = point.theta if point else theta
    is_dense = design.is_local and design.sparse is None
    is_wide = is_dense and design.n_rows <= min(design.width / 3, _MOST_SPANNING_ROWS)
    # An order pushes the optimum out of the rows' span.
    if start is None and is_wide and not order and design.n_entries > _FEWEST_SPANNED_ENTRIES:
        theta, n_iter = _in_span_of_rows(problem, limits, theta, tol, max_iter // 2)
    point, allowed = point or problem.evaluate(theta), max_iter - n_iter
    last = minimize(problem, point, limits, tol=tol, max_iter=allowed, curvature=curvature)
    return replace(last, n_iter=n_iter + last.n_iter)


def _from_sample(problem: Problem, limits: Limits) -> tuple[Point | None, Curvature | None]:
    """A sample's optimum and its Hessian, each if there are rows enough to trust it."""
    design, objective = problem.design, problem.objective
    affordable = _MOST_SAMPLE_ENTRIES * design.n_rows // (design.n_entries + 1)
    size = min(design.n_rows // _SAMPLE_SHARE, affordable)
    if size < max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * design.width):
        return None, None
    sample = objective.take(sample_rows(design.n_rows, size))
    # Rare columns separate a sample's classes by chance, so a sample always has a penalty.
    penalised = replace(sample, C=min(objective.C, size / sample.total))
    noise = design.width / size  # about how far a sample's optimum is off, in the loss
    rough = solve_convex(Problem(penalised, problem.matrix), limits, tol=noise / 2, max_iter=8)
    point = problem.evaluate(rough.theta)
    if not point.objective < rough.objective + 0.1:  # the sample missed outliers
        return None, None
    if size < _HESSIAN_ROWS_PER_COLUMN * design.width:
        return point, None
    like_whole = Problem(replace(sample, C=objective.C * objective.total / sample.total))
    curvature = measure_curvature(like_whole, point, rough.multipliers, full=True)
    missed_a_rare_column = newton_step(point, limits, curvature).size > 4 * noise
    return point, None if missed_a_rare_column else curvature


def _in_span_of_rows(
    problem: Problem, limits: Limits, constant: np.ndarray, tol: float, max_iter: int
) -> tuple[np.ndarray, int]:
    """The optimum is a mix of the rows, so it can be found with one coefficient for each row.

    With ``X @ X.T = L @ L.T``, the columns of L are X in an orthonormal basis of that span.
    """
    design = problem.design
    # These products are nearly all of the work, and single precision is twice as fast.
    X, n_dense = np.empty(design.dense.shape, np.float32), design.n_features
    with np.errstate(over="ignore", invalid="ignore"):
        np.subtract(design.dense, design.centre, out=X, casting="same_kind")
    # NumPy and SciPy each have a BLAS, whose idle threads hold up the other's: so use only one.
    products = ssyrk(1.0, X.T, trans=True, lower=True)
    products.flat[:: len(X) + 1] *= 1 + 3e-6  # centred or repeated rows are not independent
    lower, failed = spotrf(products, lower=True, overwrite_a=True)
    if failed or not np.isfinite(lower[-1, -1]):
        return constant, 0
    on_rows = product(X, problem.matrix[:, :n_dense].T.astype(np.float32))
    turned = solve_triangular(lower, on_rows, lower=True, check_finite=False).T
    spanned = Design(lower.astype(float), None, design.intercept, design.sample, np.zeros(len(X)))
    matrix = np.hstack([turned, problem.matrix[:, n_dense:]])
    small = Problem(replace(problem.objective, design=spanned), matrix)
    start = small.evaluate(small.objective.best_constant())
    found = minimize(small, start, limits, tol=tol / 10, max_iter=max_iter)
    weights = found.theta[: len(X)].astype(np.float32)
    shares = solve_triangular(lower, weights, trans="T", lower=True, check_finite=False)
    return np.concatenate([product(shares, X), found.theta[len(X) :]]), found.n_iter
