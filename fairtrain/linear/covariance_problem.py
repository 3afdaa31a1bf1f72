"""Zafar's covariances between each group's indicator and a function of the score.

For the selection rate the function is the score itself, so the covariance is linear in the
coefficients. For an error rate it is the hinge ``min(0, y * score)``, over the rows of that rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.blocks import Block
from ..data.design import Design
from ..data.sample import Sample
from ..optimize.objective import Objective
from ..optimize.problem import Point, Problem, RowWeights
from ..parity.cells import Cells
from ..parity.criteria import Rate


@dataclass(frozen=True)
class Covariances:
    """One covariance for each rate, partition and group, each a mix of the cells' sums.

    ``keys`` holds (rate, partition, group) as positions. Of two groups only the first is listed,
    since the other's covariance is its negative.
    """

    design: Design
    cells: Cells
    keys: np.ndarray
    mix: np.ndarray
    hinged: np.ndarray
    matrix: np.ndarray  # the linear covariances are matrix @ theta; the hinged rows are 0

    @classmethod
    def of(cls, design: Design, rates: Sequence[Rate]) -> Self:
        cells, keys, mixes = Cells(design.sample), [], []
        for r, rate in enumerate(rates):
            labels = np.array(rate.denominator[::2], dtype=float)
            for p, span in enumerate(cells.spans):
                sizes = cells.totals[span].reshape(-1, 2) @ labels
                groups = np.flatnonzero(sizes)
                groups = groups[:1] if len(groups) == 2 else groups
                total = sizes.sum()
                centred = (groups[:, None] == np.arange(len(sizes))) - sizes[groups, None] / total
                mix = np.zeros((len(groups), cells.n_cells))
                mix[:, span] = (centred[:, :, None] * (labels / total)).reshape(len(groups), -1)
                mixes.append(mix)
                keys += [(r, p, group) for group in groups]
        mix = np.concatenate(mixes)
        hinged = np.array([rates[key[0]].reads_labels for key in keys])
        matrix = np.zeros((len(keys), design.width))
        if not hinged.all():
            matrix[~hinged] = cells.mixed_gradients(design, mix[~hinged])
        return cls(design, cells, np.array(keys), mix, hinged, matrix)

    def largest_of_each_rate(self, values: np.ndarray) -> np.ndarray:
        """For each covariance, the largest size among those of its rate and partition."""
        families = self.keys[:, 0] * len(self.cells.spans) + self.keys[:, 1]
        largest = np.zeros(families.max() + 1)
        np.maximum.at(largest, families, np.abs(values))
        return largest[families]

    def rest_on_outliers(self, sample: Sample, scores: np.ndarray, values: np.ndarray) -> bool:
        """Whether the linear covariances would be much larger without the most extreme scores."""
        if self.hinged.all() or max(scores.max(), -scores.min()) < 100:
            return False
        clipped = self.mix @ self.cells.sums(np.clip(scores, -50, 50), sample)
        return bool((np.abs(clipped) - np.abs(values))[~self.hinged].max() > 0.05)


class HingeProblem(Problem):
    """The logistic loss with all the covariances, the hinge rounded over ``|score| < smoothing``.

    A point's ``details`` are the covariances of the exact hinge.
    """

    linear = False

    def __init__(self, objective: Objective, covariances: Covariances, smoothing: float) -> None:
        super().__init__(objective, covariances.matrix)
        self.cells, self.smoothing = covariances.cells, smoothing
        self.mix = covariances.mix * covariances.hinged[:, None]

    def evaluate(self, theta: np.ndarray) -> Point:
        def on_block(block: Block) -> tuple[float | np.ndarray, ...]:
            scores, sample = block.scores(theta), block.sample
            value, slopes = self.objective.terms(scores, sample)
            sign = sample.error_sign
            error = scores * sign
            exact = np.maximum(error, 0)
            ramp = np.clip(0.5 + error / (2 * self.smoothing), 0, 1)
            rounded = np.maximum(self.smoothing * ramp**2, error)
            return (
                value,
                block.sums(slopes),
                self.cells.sums(exact, sample),
                self.cells.sums(rounded, sample),
                self.cells.gradients(ramp * sign, block),
            )

        value, sums, exact, rounded, gradients = self.design.total(on_block)
        linear = self.matrix @ theta
        return Point(
            theta,
            *self.objective.finish(theta, value, sums),
            linear - self.mix @ rounded,
            self.matrix - self.mix @ gradients,
            linear - self.mix @ exact,
        )

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        by_cell = -(multipliers @ self.mix) / (2 * self.smoothing)

        def weights(scores: np.ndarray, sample: Sample) -> np.ndarray:
            own = self.objective.curvature(scores, sample)
            kinks = self.cells.by_row(by_cell, sample) * (np.abs(scores) < self.smoothing)
            return np.maximum(own + kinks, own / 2)

        return weights
