"""SQP's model of the Hessian: measured now and then, and updated in between."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrs

from ..data.blocks import Block
from ..utils.threads import product
from .order import NO_ORDER, Order
from .problem import Point, Problem

_MEMORY = 12  # L-BFGS pairs; more bought no iterations on wide data
_ROWS_PER_COLUMN = 100  # so many rows measure a Hessian to about 10%
_MAX_FACTORED_WIDTH = 4000  # above this a d x d matrix is never formed
_ITERATION_OVERHEAD = 80_000  # an iteration's Python calls, in matrix entries
_SMALLEST_FLOAT32_PIVOT = 3e-5  # a few hundred times single precision's rounding
_UNTHREADED_ENTRIES = 1000  # a larger solve wakes OpenBLAS's threads, which then hold up ours
_FEW_PRODUCTS = 2e6  # below this, float32 saves nothing


@dataclass(frozen=True)
class Curvature:
    """An inverse Hessian: a measured one, corrected by the L-BFGS pairs seen since.

    ``factor`` is the Cholesky factor of the Hessian with its diagonal scaled to 1 by ``scale``,
    or None when only the diagonal was measured. ``order`` is the objective's, which steps keep.
    """

    scale: np.ndarray
    factor: np.ndarray | None
    needs_double: bool = False
    pairs: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    stretch: float = 1.0
    order: Order = NO_ORDER

    def _solve_measured(self, vectors: np.ndarray) -> np.ndarray:
        vectors = vectors * self.scale
        if self.factor is not None:
            size = _UNTHREADED_ENTRIES // len(self.factor) or len(vectors)
            for part in (
                [vectors]
                if vectors.ndim == 1
                else np.split(vectors, range(size, len(vectors), size))
            ):
                part[...] = dpotrs(self.factor, part.T)[0].T
        vectors *= self.scale
        return vectors

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse Hessian times each row of ``vectors``."""
        vectors, shares = vectors.copy(), []
        for step, change in reversed(self.pairs):
            shares.append(product(vectors, step))
            vectors -= shares[-1][:, None] * change
        vectors = self._solve_measured(vectors)
        vectors *= self.stretch
        for (step, change), share in zip(self.pairs, reversed(shares), strict=True):
            vectors += (share - product(vectors, change))[:, None] * step
        return vectors

    def updated(self, step: np.ndarray, change: np.ndarray, expected: np.ndarray) -> Self:
        """Learn that the gradient changed by ``change`` over ``step``, and not by ``expected``."""
        seen, modelled = float(product(step, change)), float(product(step, expected))
        if not modelled > 0:
            return self
        if seen < 0.2 * modelled:  # Powell's damping keeps the model convex where the problem isn't
            share = 0.8 * modelled / (modelled - seen)
            change, seen = share * change + (1 - share) * expected, 0.2 * modelled
        stretch = seen / float(product(change, self._solve_measured(change)))
        pair = step / np.sqrt(seen), change / np.sqrt(seen)
        return replace(self, pairs=(*self.pairs[1 - _MEMORY :], pair), stretch=stretch)

    def with_diagonal_of(self, other: "Curvature") -> Self:
        return replace(self, scale=other.scale, stretch=1.0)


def _cholesky(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """The upper factor, and whether it failed. SciPy's BLAS threads would fight NumPy's."""
    try:
        return np.linalg.cholesky(matrix).T, False
    except np.linalg.LinAlgError:
        return matrix, True


def _stride(problem: Problem) -> int:
    """Where the Hessian is only a model anyway, a share of the rows measures it well enough."""
    design = problem.design
    return 1 if problem.linear else design.n_rows // (_ROWS_PER_COLUMN * design.width + 4000) | 1


def factoring_cost(problem: Problem) -> float:
    """How many iterations cost as much as measuring and factoring the whole Hessian."""
    design = problem.design
    if design.width > _MAX_FACTORED_WIDTH:
        return np.inf
    if not problem.linear:
        # Here the path decides where the search ends, so it must not depend on how the rows are
        # stored, or on whether they are repeated or weighted.
        return problem.hessian_steps + design.width / 100
    cost = design.gram_work() + design.width**3 / 30  # the factor, and the solves with it
    return cost / (design.pass_work() + _ITERATION_OVERHEAD)


def _penalty(problem: Problem, point: Point, multipliers: np.ndarray, full: bool) -> np.ndarray:
    """The problem's own penalty curvature, plus that of the objective's roughness."""
    objective, own = problem.objective, problem.penalty_curvature(point, multipliers)
    if objective.roughness is None:
        return own
    rough = objective.roughness / (objective.C * objective.total)
    rough += sparse.diags_array(own) if own.ndim == 1 else sparse.csr_array(own)
    return rough.toarray() if full else rough.diagonal()


def measure_curvature(
    problem: Problem,
    point: Point,
    multipliers: np.ndarray,
    damping: float = 0.0,
    *,
    full: bool,
    needs_double: bool = False,
) -> Curvature:
    """The Hessian at ``point``, or only its diagonal.

    ``damping`` is added to each row's curvature. Far from the boundary a row has none, so without
    it the model thinks that such a row can be moved any distance for free.
    """
    design, row_weights = problem.design, problem.row_curvature(point, multipliers)
    stride = 1 if damping else _stride(problem)
    penalty, order = _penalty(problem, point, multipliers, full), problem.objective.order

    def total(summand: Callable[[Block, np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        def on_block(block: Block) -> tuple[np.ndarray, float]:
            weights = row_weights(block.scores(point.theta), block.sample)
            if damping:
                each = np.full(len(weights), damping / problem.objective.total)
                weights += problem.objective.weighted(each, block.sample)
            with np.errstate(over="ignore", invalid="ignore"):  # float32 may overflow
                return summand(block, weights), weights.sum()

        result, mass = (stride * total for total in design.total(on_block, stride=stride))
        # A constant column is rounding noise once centred, and must not be scaled up to a signal.
        floor = np.full(design.width, 1e-200)
        floor[: len(design.centre)] += mass * (1e-7 * design.centre) ** 2
        return result, floor

    if not full:
        diagonal, floor = total(Block.squares)
        diagonal += floor + (penalty if penalty.ndim == 1 else penalty.diagonal())
        return Curvature(diagonal**-0.5, None, needs_double, order=order)

    def scaled_hessian(dtype: type) -> tuple[np.ndarray, np.ndarray]:
        hessian, floor = total(lambda block, weights: block.gram(weights, dtype))
        if penalty.ndim == 1:
            floor += penalty
        else:
            hessian += penalty
        hessian.flat[:: design.width + 1] += floor
        scale = hessian.diagonal() ** -0.5
        with np.errstate(invalid="ignore"):
            hessian *= scale
            hessian *= scale[:, None]
        return hessian.T, scale

    if not needs_double and design.n_rows * design.width**2 > _FEW_PRODUCTS:
        hessian, scale = scaled_hessian(np.float32)
        factor, failed = _cholesky(hessian)
        # A small pivot is a near-collinearity that single precision cannot resolve.
        if not failed and factor.diagonal().min() ** 2 > _SMALLEST_FLOAT32_PIVOT:
            return Curvature(scale, factor, order=order)
        needs_double = True
    hessian, scale = scaled_hessian(np.float64)
    for jitter in (1e-11, 1e-8, 1e-5, 1e-2):  # for exact collinearity without a penalty
        hessian.flat[:: design.width + 1] += jitter
        factor, failed = _cholesky(hessian)
        if not failed and np.isfinite(factor[-1, -1]):
            return Curvature(scale, factor, needs_double, order=order)
    raise ValueError("The features are too large to square in double precision. Rescale them.")
