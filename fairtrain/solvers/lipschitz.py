"""The logistic loss with the weights' dual norm inside a ball.

The constraint's multiplier acts as a quadratic penalty, so this is a sequence of unconstrained
solves, with Newton's method on the multiplier as in a trust-region subproblem.
"""

import math
from dataclasses import replace

import numpy as np

from .convex import solve_convex
from .limits import Limits
from .newton import Solution, minimize, newton_step
from .problem import LogLoss, Point, Problem


class _Penalised(Problem):
    """The loss plus ``theta @ penalty @ theta / 2``, for a diagonal or a full penalty."""

    def __init__(self, loss: LogLoss, forbidden: np.ndarray, penalty: np.ndarray) -> None:
        super().__init__(loss, forbidden)
        self.penalty = penalty

    def evaluate(self, theta: np.ndarray) -> Point:
        point, pull = super().evaluate(theta), _times(self.penalty, theta)
        return replace(
            point, objective=point.objective + pull @ theta / 2, gradient=point.gradient + pull
        )

    def penalty_curvature(self, point: Point, multipliers: np.ndarray) -> np.ndarray:
        ridge = self.loss.ridge
        return self.penalty + (ridge if self.penalty.ndim == 1 else np.diag(ridge))


def _times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return matrix * vector if matrix.ndim == 1 else matrix @ vector


def _invert(metric: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The dual norm's matrix, and orthonormal rows for the directions that the metric ignores."""
    padding = (0, width - len(metric))
    if metric.ndim == 1:
        ignored = np.flatnonzero(metric == 0)
        forbidden = 1.0 * (ignored[:, None] == np.arange(width))
        return np.pad(1 / np.where(metric > 0, metric, np.inf), padding), forbidden
    # In units of the diagonal, so that a column's scale is not taken for a null direction.
    unit = 1 / np.sqrt(np.where(metric.diagonal() > 0, metric.diagonal(), 1))
    values, vectors = np.linalg.eigh(metric * unit * unit[:, None])
    vectors, seen = vectors * unit[:, None], values > 1e-10
    dual = (vectors[:, seen] / values[seen]) @ vectors[:, seen].T
    return np.pad(dual, padding), np.pad(np.linalg.qr(vectors[:, ~seen])[0].T, ((0, 0), padding))


def solve_lipschitz(
    loss: LogLoss, metric: np.ndarray, radius: float, *, tol: float, max_iter: int
) -> Solution:
    """``metric`` is the distance's matrix, or its diagonal."""
    dual, forbidden = _invert(metric, loss.design.width)
    limits = Limits.within(np.zeros(len(forbidden)))
    last = solve_convex(Problem(loss, forbidden), limits, tol=tol, max_iter=max_iter)
    n_iter, multiplier, low, high = last.n_iter, 0.0, 0.0, np.inf
    for _ in range(60):
        pull = _times(dual, last.theta)
        norm = math.sqrt(max(pull @ last.theta, 0))
        if (norm <= radius and not multiplier) or abs(norm / radius - 1) < 1e-4:
            break
        low, high = (multiplier, high) if norm > radius else (low, multiplier)
        drift = newton_step(last.point, limits, last.curvature, gradient=pull).direction
        multiplier += (norm / radius - 1) * norm**2 / max(-(pull @ drift), 1e-300)
        if not low < multiplier < high:
            multiplier = math.sqrt(low * high) if low else high / 10
        problem = _Penalised(loss, forbidden, multiplier * dual)
        last = minimize(problem, problem.evaluate(last.theta), limits, tol=tol, max_iter=max_iter)
        n_iter += last.n_iter
    else:
        last = replace(last, converged=False)

    # Ending exactly on the sphere keeps the bound, with only a second-order error in the loss.
    theta = last.theta - (forbidden @ last.theta) @ forbidden
    norm = math.sqrt(max(_times(dual, theta) @ theta, 0))
    if multiplier or norm > radius:
        theta[: len(metric)] *= radius / norm * (1 - 1e-12)
    return replace(last, theta=theta, objective=loss.evaluate(theta)[0], n_iter=n_iter)
