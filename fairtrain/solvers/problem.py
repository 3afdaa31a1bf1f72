"""What the Newton method needs from a problem, and the penalised logistic loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..core.design import Block, Design

RowWeights = Callable[[np.ndarray, slice], np.ndarray]


@dataclass(frozen=True)
class Point:
    """The objective and the constraint ``values`` at ``theta``, with their first derivatives."""

    theta: np.ndarray
    objective: float
    gradient: np.ndarray
    values: np.ndarray
    jacobian: np.ndarray
    details: Any = None


@dataclass(frozen=True)
class LogLoss:
    """scikit-learn's objective as a mean: ``(sum(weight * loss) + |w|^2 / 2C) / sum(weight)``."""

    design: Design
    positive: np.ndarray
    weight: np.ndarray | None
    C: float

    @cached_property
    def total(self) -> float:
        return float(len(self.positive) if self.weight is None else self.weight.sum())

    @cached_property
    def ridge(self) -> np.ndarray:
        """The penalty's curvature in each coefficient; the intercept is free."""
        ridge = np.zeros(self.design.width)
        ridge[: self.design.n_features] = 1 / (self.C * self.total)
        return ridge

    @cached_property
    def wrong_way(self) -> np.ndarray:
        """The sign of a score that gets the row wrong."""
        return 1 - 2 * self.positive.view(np.int8)

    def take(self, rows: np.ndarray) -> Self:
        weight = None if self.weight is None else self.weight[rows]
        return replace(
            self, design=self.design.take(rows), positive=self.positive[rows], weight=weight
        )

    def weighted(self, values: np.ndarray, rows: slice) -> np.ndarray:
        return values if self.weight is None else values * self.weight[rows]

    def by_row(self, scores: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss and its slope in the score, before weights."""
        sign = self.wrong_way[rows].astype(float)
        error = scores * sign
        odds = np.exp(np.minimum(error, 40.0))  # beyond 40, log1p(exp(x)) rounds to x
        losses = np.maximum(np.log1p(odds), error, out=error)
        sign *= odds
        odds += 1
        sign /= odds
        return losses, sign

    def terms(self, scores: np.ndarray, rows: slice) -> tuple[float, np.ndarray]:
        """The weighted sum of these rows' losses, and its slope in each score."""
        losses, slopes = self.by_row(scores, rows)
        return self.weighted(losses, rows).sum(), self.weighted(slopes, rows)

    def curvature(self, scores: np.ndarray, rows: slice) -> np.ndarray:
        # The cap keeps subnormal numbers, which are very slow, out of a float32 Gram matrix.
        odds = np.exp(-np.minimum(np.abs(scores), 40.0))
        return self.weighted(odds / ((1 + odds) ** 2 * self.total), rows)

    def finish(self, theta: np.ndarray, value: float, sums: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective and its gradient, from the sums over all rows."""
        pull = self.ridge * theta
        return float(value / self.total + pull @ theta / 2), sums / self.total + pull

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        def on_block(block: Block) -> tuple[float, np.ndarray]:
            value, slopes = self.terms(block.scores(theta), block.rows)
            return value, block.sums(slopes)

        return self.finish(theta, *self.design.total(on_block))

    def best_constant(self) -> np.ndarray:
        theta = np.zeros(self.design.width)
        if self.design.intercept:
            share = self.weighted(self.positive, slice(None)).sum() / self.total
            theta[-1] = np.log((share + 1e-12) / (1 - share + 1e-12))
        return theta


class Problem:
    """The logistic loss, with ``matrix @ theta`` as its constraint values.

    Subclasses change the objective or the constraints. All keep the same shape of curvature: the
    Hessian of the Lagrangian is near ``X.T @ diag(row weights) @ X`` plus a penalty's.
    """

    # Linear constraints hold exactly after a full step, however long it is.
    linear = True

    def __init__(self, loss: LogLoss, matrix: np.ndarray | None = None) -> None:
        self.loss, self.design = loss, loss.design
        self.matrix = np.empty((0, loss.design.width)) if matrix is None else matrix

    def evaluate(self, theta: np.ndarray) -> Point:
        return Point(theta, *self.loss.evaluate(theta), self.matrix @ theta, self.matrix)

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        """A function from a block's scores to its row weights, none of them negative."""
        return self.loss.curvature

    def penalty_curvature(self, point: Point, multipliers: np.ndarray) -> np.ndarray:
        """The rest of the Hessian, as a diagonal or a matrix."""
        return self.loss.ridge
