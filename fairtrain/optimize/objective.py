"""What a linear model minimises: a loss, the costs of errors, and a penalty."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from ..data.blocks import Block
from ..data.design import Design
from ..data.sample import Sample
from ..parity.costs import Costs
from ..utils.threads import product
from .order import NO_ORDER, Order

# Beyond this margin log1p(exp(x)) rounds to x, and a curvature would be a slow subnormal float32.
_SATURATED = 40.0


class Loss(Protocol):
    """A row's loss as a function of its score, before weights."""

    def by_row(self, scores: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and its slope in the score."""

    def curvature(self, scores: np.ndarray, sample: Sample) -> np.ndarray:
        """Each row's second derivative."""

    def best_constant(self, sample: Sample, weight: np.ndarray | None) -> float:
        """The one score with the least loss."""


class LogLoss:
    def by_row(self, scores: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        sign = sample.error_sign.astype(float)
        error = scores * sign
        odds = np.exp(np.minimum(error, _SATURATED))
        losses = np.maximum(np.log1p(odds), error, out=error)
        sign *= odds
        odds += 1
        sign /= odds
        return losses, sign

    def curvature(self, scores: np.ndarray, sample: Sample) -> np.ndarray:
        odds = np.exp(-np.minimum(np.abs(scores), _SATURATED))
        return odds / (1 + odds) ** 2

    def best_constant(self, sample: Sample, weight: np.ndarray | None) -> float:
        share = np.average(sample.positive, weights=weight)
        return float(np.log((share + 1e-12) / (1 - share + 1e-12)))


@dataclass(frozen=True)
class Objective:
    """scikit-learn's objective as a mean: ``(sum(weight * loss) + |w|^2 / 2C) / sum(weight)``.

    It is minimised over the coefficients that keep ``order``. ``roughness`` is a sparse matrix R
    that adds ``theta @ R @ theta`` to the squared norm in the penalty. If coefficients are the
    bins of columns, ``columns`` numbers the column of each, and a bound must not make a strong
    column out of one that has hardly any effect and is marked in ``keeps_trends``.
    """

    design: Design
    C: float
    costs: Costs = field(default_factory=Costs)
    loss: Loss = field(default_factory=LogLoss)
    order: Order = NO_ORDER
    roughness: Any = None
    columns: np.ndarray | None = None
    keeps_trends: np.ndarray | None = None

    @cached_property
    def total(self) -> float:
        weight = self.costs.weights(self.design.sample)
        return float(self.design.n_rows if weight is None else weight.sum())

    @cached_property
    def ridge(self) -> np.ndarray:
        """The penalty's curvature in each coefficient; the intercept is free."""
        ridge = np.zeros(self.design.width)
        ridge[: self.design.n_features] = 1 / (self.C * self.total)
        return ridge

    def penalty_gradient(self, theta: np.ndarray) -> np.ndarray:
        pull = self.ridge * theta
        if self.roughness is not None:
            pull += self.roughness @ theta / (self.C * self.total)
        return pull

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, design=self.design.take(rows))

    def weighted(self, values: np.ndarray, sample: Sample) -> np.ndarray:
        weight = self.costs.weights(sample)
        return values if weight is None else values * weight

    def terms(self, scores: np.ndarray, sample: Sample) -> tuple[float, np.ndarray]:
        """The weighted sum of these rows' losses, and its slope in each score."""
        losses, slopes = self.loss.by_row(scores, sample)
        return self.weighted(losses, sample).sum(), self.weighted(slopes, sample)

    def curvature(self, scores: np.ndarray, sample: Sample) -> np.ndarray:
        return self.weighted(self.loss.curvature(scores, sample), sample) * (1 / self.total)

    def finish(self, theta: np.ndarray, value: float, sums: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective and its gradient, from the sums over all rows."""
        pull = self.penalty_gradient(theta)
        return float(value / self.total + product(pull, theta) / 2), sums / self.total + pull

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        def on_block(block: Block) -> tuple[float, np.ndarray]:
            value, slopes = self.terms(block.scores(theta), block.sample)
            return value, block.sums(slopes)

        return self.finish(theta, *self.design.total(on_block))

    def best_constant(self) -> np.ndarray:
        theta, sample = np.zeros(self.design.width), self.design.sample
        if self.design.intercept:
            theta[-1] = self.loss.best_constant(sample, self.costs.weights(sample))
        return theta
