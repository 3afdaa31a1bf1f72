"""A penalty that keeps a constrained fit from meeting its bound through noise.

Any column differs between the groups by chance, and hundreds of such differences can close a gap
on the training rows that stays open on new ones. So a coefficient may leave its unconstrained value
only as far as its column's tie to the group is more than chance. Scaling them all stays free.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from ..data.blocks import Block
from ..data.columns import are_repeats, row_weight
from ..data.copies import Copies
from ..data.design import Design
from ..parity.cells import Cells
from ..parity.criteria import quotient
from ..utils.threads import product
from .objective import Objective

# Columns with no tie count as one free coefficient for each so many rows of the smallest group.
# That adds under 0.01 to the gap on new rows, and leaves tables with few columns as they are.
_ROWS_PER_FREE_COLUMN = 150
_FEWEST_FREE_COLUMNS = 8
_MOST_COPIES = 20  # tables with rows to spare even then are not searched for copies


@dataclass(frozen=True)
class Shrinkage:
    """Half of ``weights * (theta - a * anchor)^2``, summed, at the scale a that makes it least."""

    anchor: np.ndarray
    weights: np.ndarray

    @classmethod
    def learn(cls, objective: Objective, cells: Cells, free: np.ndarray) -> Self | None:
        """From the unconstrained coefficients; None if no column needs holding."""
        design = objective.design
        sizes = np.concatenate([table.sum(axis=1) for table in cells.tables(cells.totals)])
        smallest = sizes[sizes > 0].min() / _ROWS_PER_FREE_COLUMN
        copies = row_weight(design.sample.weight)
        if design.n_features > max(smallest / copies / _MOST_COPIES, _FEWEST_FREE_COLUMNS):
            copies = _weight_of_an_observation(design)
        allowed = max(smallest / copies, _FEWEST_FREE_COLUMNS)
        if design.n_features <= allowed:
            return None
        statistics, freedom = _ties(design, cells, copies)
        # A column's bins are judged together, since each shows only a part of its tie.
        columns = np.arange(design.n_features) if objective.columns is None else objective.columns
        n_bins = np.bincount(columns)
        statistics, steps = np.bincount(columns, statistics) / n_bins, np.maximum(n_bins - 1, 1)
        chance = chdtri(freedom * steps, 0.5 / len(n_bins)) / steps
        statistics, chance = statistics[columns], chance[columns]
        # The non-negative garrote: each column's share of signal, if it passes among so many.
        signal = 1 - chance / np.maximum(statistics, 1e-12)
        if (n_untied := np.count_nonzero(signal <= 0)) <= allowed:
            return None
        # Ties too weak to show one by one still show in their mean.
        mean = statistics[signal <= 0].mean()
        signal = np.maximum(signal, max(allowed / n_untied, 1 - freedom / max(mean, 1e-12)))
        curvature = _curvatures(objective, free)
        weights = np.zeros(design.width)
        weights[: len(signal)] = (1 / signal - 1) * curvature[: len(signal)]
        return cls(free, weights)

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        pull = self.weights * self.anchor
        scale = product(pull, theta) / (product(pull, self.anchor) + 1e-300)
        gradient = self.weights * (theta - scale * self.anchor)
        return float(product(gradient, theta)) / 2, gradient


def _curvatures(objective: Objective, theta: np.ndarray) -> np.ndarray:
    """The objective's second derivative in each coefficient, with its column centred."""

    def on_block(block: Block) -> tuple[np.ndarray, ...]:
        weights = objective.curvature(block.scores(theta), block.sample)
        return block.squares(weights), block.sums(weights), weights.sum()

    squares, sums, total = objective.design.total(on_block)
    return np.maximum(squares - sums**2 / (total + 1e-300), 0) + objective.ridge


def _weight_of_an_observation(design: Design) -> float:
    """The total weight over the effective number of independent rows."""
    sample, numbers = design.sample, design.dense if design.dense.size else design.sparse
    weight = sample.weighted(np.ones(len(sample)))
    if (originals := Copies(numbers, [], sample.cells).originals) is not None:
        weight = np.bincount(originals, weight)
    elif are_repeats(weight):
        return 1.0
    return float(product(weight, weight) / weight.sum())


def _ties(design: Design, cells: Cells, copies: float) -> tuple[np.ndarray, int]:
    """Each column's chi-squared statistic for equal group means, and the degrees of freedom."""

    def on_block(block: Block) -> tuple[np.ndarray, ...]:
        ones = np.ones(len(block.dense))
        weights = block.sample.weighted(ones)
        return cells.gradients(ones, block), block.sums(weights), block.squares(weights)

    by_cell, sums, squares = (x[..., : design.n_features] for x in design.total(on_block))
    total = cells.overall_table(cells.totals).sum()
    between, freedom = np.zeros(design.n_features), 0
    for span in cells.spans:
        sizes, by_group = (x[span][::2] + x[span][1::2] for x in (cells.totals, by_cell))
        sizes, by_group = sizes[sizes > 0], by_group[sizes > 0]
        deviations = by_group - sizes[:, None] * (by_group.sum(axis=0) / sizes.sum())
        between += (deviations**2 / sizes[:, None]).sum(axis=0)
        freedom += len(sizes) - 1
    variance = squares / total - (sums / total) ** 2
    return np.nan_to_num(quotient(between / copies, variance)), max(freedom, 1)
