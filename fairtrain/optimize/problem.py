"""What SQP needs from a problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.sample import Sample
from ..utils.threads import product
from .objective import Objective

RowWeights = Callable[[np.ndarray, Sample], np.ndarray]


@dataclass(frozen=True)
class Point:
    """The objective and the constraint ``values`` at ``theta``, with their first derivatives."""

    theta: np.ndarray
    objective: float
    gradient: np.ndarray
    values: np.ndarray
    jacobian: np.ndarray
    details: Any = None


class Problem:
    """An objective, with ``matrix @ theta`` as its constraint values.

    Subclasses reshape the objective or the constraints. All keep the same shape of curvature: the
    Hessian of the Lagrangian is near ``X.T @ diag(row weights) @ X`` plus a penalty's.
    """

    # Linear constraints hold exactly after a full step, however long it is.
    linear = True
    # If they are not: the steps that a new Hessian of a few columns must save, to be measured.
    hessian_steps = 0.5

    def __init__(self, objective: Objective, matrix: np.ndarray | None = None) -> None:
        self.objective, self.design = objective, objective.design
        self.matrix = np.empty((0, objective.design.width)) if matrix is None else matrix

    def evaluate(self, theta: np.ndarray) -> Point:
        return Point(
            theta, *self.objective.evaluate(theta), product(self.matrix, theta), self.matrix
        )

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        """A function from a block's scores to its row weights, none of them negative."""
        return self.objective.curvature

    def penalty_curvature(self, point: Point, multipliers: np.ndarray) -> np.ndarray:
        """The rest of the Hessian, as a diagonal or a matrix."""
        return self.objective.ridge
