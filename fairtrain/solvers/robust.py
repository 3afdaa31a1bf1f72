"""Hashimoto's bound on the loss of every large enough group, known or not.

The objective is ``c * sqrt(mean(max(loss - eta, 0)^2)) + eta``. For given coefficients the best
eta is a one-dimensional root, so it is found at every evaluation and the Newton method never sees
it.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from ..core.design import Block
from ..core.threads import product
from .newton import Solution, minimize
from .problem import LogLoss, Point, Problem, RowWeights

# The root has a kink where all losses are equal, which on noisy labels is the optimum itself. It is
# rounded by each of these in turn; the last moves the objective by under c times as much.
_ROUNDINGS = (0.03, 1e-4, 2e-8)


class RobustProblem(Problem):
    """A point's ``details`` are eta and the root."""

    # Eliminating eta takes curvature away that row weights cannot express; L-BFGS must learn it.
    linear = False

    def __init__(self, loss: LogLoss, min_share: float, rounding: float) -> None:
        super().__init__(loss)
        self.rounding = rounding
        self.factor = math.sqrt(2 * (1 / min_share - 1) ** 2 + 1)

    def _moments(self, losses: np.ndarray, eta: float) -> tuple[float, float]:
        excess = np.maximum(losses - eta, 0)
        weighted = self.loss.weighted(excess, slice(None))
        root = math.sqrt(product(weighted, excess) / self.loss.total + self.rounding**2)
        return weighted.sum() / self.loss.total, root

    def _best_eta(self, losses: np.ndarray) -> float:
        def slope(eta: float) -> float:
            mean, root = self._moments(losses, eta)
            return 1 - self.factor * mean / root

        least, most = losses.min(), losses.max()
        width = most - least + self.rounding
        low = least - 2 * width / math.sqrt(self.factor**2 - 1)
        return float(brentq(slope, low, most, xtol=1e-11 * width))

    def evaluate(self, theta: np.ndarray) -> Point:
        losses, slopes = np.empty((2, self.design.n_rows))

        def measure(block: Block) -> None:
            losses[block.rows], slopes[block.rows] = self.loss.by_row(
                block.scores(theta), block.rows
            )

        list(self.design.map(measure))
        eta = self._best_eta(losses)
        root = self._moments(losses, eta)[1]

        def on_block(block: Block) -> list[np.ndarray]:
            pull = np.maximum(losses[block.rows] - eta, 0) * slopes[block.rows]
            return [block.sums(self.loss.weighted(pull, block.rows))]

        (sums,) = self.design.total(on_block)
        value = (self.factor * root + eta) * self.loss.total
        objective, gradient = self.loss.finish(theta, value, sums * (self.factor / root))
        return Point(theta, objective, gradient, self.matrix @ theta, self.matrix, (eta, root))

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        eta, root = point.details

        def weights(scores: np.ndarray, rows: slice) -> np.ndarray:
            losses, slopes = self.loss.by_row(scores, rows)
            # Rows below eta have no curvature, but may be about to rise above it.
            steep = np.where(losses > eta, 1, 1e-3) * self.loss.weighted(slopes**2, rows)
            bent = np.maximum(losses - eta, 0) * self.loss.curvature(scores, rows)
            return (bent + steep / self.loss.total) * (self.factor / root)

        return weights


def solve_robust(loss: LogLoss, min_share: float, *, tol: float, max_iter: int) -> Solution:
    starts, n_iter = [np.zeros(loss.design.width)], 0
    for rounding, following in zip(_ROUNDINGS, (*_ROUNDINGS[1:], 0), strict=True):
        problem = RobustProblem(loss, min_share, rounding)
        start = min(map(problem.evaluate, starts), key=lambda point: point.objective)
        last = minimize(problem, start, tol=max(tol, 1e-3 * following), max_iter=max_iter)
        # An optimum at the kink moves in with the rounding; any other stays where it is.
        starts, n_iter = [last.theta, last.theta * (following / rounding)], n_iter + last.n_iter
    return replace(last, n_iter=n_iter)
