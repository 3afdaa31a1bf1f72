"""Equalities that keep a constrained model's probabilities as true as the unconstrained model's.

The mean probability is the mean label, and the slope of the labels on the scores is the
unconstrained model's, which a penalty holds a little above 1. A bound can then be met only by a
change in the ranking, and not by moving everyone past the cutoff.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.columns import row_weight
from ..utils.threads import product
from .objective import Objective
from .problem import Point
from .sqp import Solution

# The relative errors of the slope and of the mean that pass for none are their standard errors,
# within these limits: a step to the nearest model that meets the bound moves both a little.
_TOLERANCES = np.array([[0.03, 0.01], [0.1, 0.04]])
# SQP's merit function prices every constraint like the dearest, so these are scaled down.
_UNITS = np.array([0.1, 0.2])
# The loss's curvature falls as the scores spread. If the slope's unit ignored that, its error would
# fall again beyond some scale, and a search that got there would stay. It must exceed 0.31.
_SATURATION = 0.4
_ROWS = 2**17  # at a time, for the constant's loss, which needs no pass over the features
_SCALES = np.geomspace(1 / 3, 3, 45)


@dataclass(frozen=True)
class Calibration:
    """``constant`` is the best constant model and ``loss`` its mean loss.

    ``shrinkage`` is the unconstrained loss's slope in the scores' scale, over its gain on that.
    """

    constant: np.ndarray
    loss: float
    shrinkage: float
    curvature: float
    tolerances: np.ndarray

    @classmethod
    def like(cls, objective: Objective, free: Solution) -> Self:
        constant, sample = objective.best_constant(), objective.design.sample
        parts = (sample.take(slice(i, i + _ROWS)) for i in range(0, len(sample), _ROWS))
        loss = sum(objective.terms(np.full(len(x), constant[-1]), x)[0] for x in parts)
        loss /= objective.total
        penalty = float(product(objective.penalty_gradient(free.theta), free.theta))
        gain = loss - free.objective + penalty / 2
        curvature = objective.loss.curvature(constant[-1:], sample.take(slice(1)))
        shrinkage = penalty / max(gain, penalty, 1e-300)
        n_rows = objective.total / row_weight(objective.costs.weights(sample), sample.stands_for)
        errors = (n_rows * np.array([2 * max(gain, 1e-12), curvature[0]])) ** -0.5
        tolerances = (_UNITS * np.clip(errors, *_TOLERANCES))[: 1 + objective.design.intercept]
        return cls(constant, loss, shrinkage, float(curvature[0]), tolerances)

    @property
    def n_equalities(self) -> int:
        return len(self.tolerances)

    def at(
        self,
        theta: np.ndarray,
        loss: float,
        derivatives: np.ndarray,
        spread: float,
        log_spread_gradient: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The relative errors of the slope and of the mean, and their gradients.

        ``derivatives`` are the mean loss's gradient, and its Hessian times ``theta`` and times the
        intercept's direction. ``spread`` is the scores' mean absolute deviation.
        """
        gradient, along_theta, along_intercept = derivatives
        slope = product(gradient, theta - self.constant) + self.shrinkage * (self.loss - loss)
        by_slope = (
            (1 - self.shrinkage) * gradient + along_theta - self.constant[-1] * along_intercept
        )
        # A normal variable's variance is pi / 2 times its squared mean absolute deviation.
        kept_share = 1 / (1 + _SATURATION * spread**2)
        unit = self.curvature * np.pi / 2 * spread**2 * kept_share
        values = np.array([slope / unit, gradient[-1] / self.curvature])
        jacobian = [
            (by_slope - 2 * kept_share * slope * log_spread_gradient) / unit,
            along_intercept / self.curvature,
        ]
        kept = slice(self.n_equalities)
        return (_UNITS * values)[kept], (_UNITS[:, None] * jacobian)[kept]

    def excess(self, values: np.ndarray) -> float:
        """How far the last of these values, which are ``at``'s, lie beyond their tolerances."""
        return float(np.maximum(np.abs(values[-self.n_equalities :]) - self.tolerances, 0).max())

    def best_scale(self, point: Point, stretch: np.ndarray) -> float:
        """The multiple of ``stretch`` that should leave the least excess, or 1 if none halves it.

        The slope's error is nearly linear in its inverse, where a Newton step would overshoot.
        """
        values, slopes = (x[-self.n_equalities :] for x in (point.values, point.jacobian @ stretch))
        moves = np.array([1 - 1 / _SCALES, _SCALES - 1]).T[:, : self.n_equalities]
        excess = (np.abs(values + moves * slopes) - self.tolerances).max(axis=1)
        return float(_SCALES[excess.argmin()]) if 2 * excess.min() < self.excess(values) else 1.0
