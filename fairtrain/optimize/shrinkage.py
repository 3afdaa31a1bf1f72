"""A penalty that keeps a constrained fit from meeting its bound through noise.

Any column differs between the groups by chance, and hundreds of such differences can close a gap
on the training rows that stays open on new ones. So a coefficient may leave its unconstrained value
only as far as its column's tie to the group is more than chance. Scaling them all stays free.
Across a column's bins the change must also be smooth, the more so the smaller a group is.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from ..data.blocks import Block
from ..data.columns import are_repeats, row_weight
from ..data.copies import Copies
from ..data.design import Design
from ..parity.cells import Cells
from ..parity.criteria import quotient
from ..utils.threads import product
from .convex import sample_rows
from .objective import Objective

# Columns with no tie count as one free coefficient for each so many rows of the smallest group.
# That adds under 0.01 to the gap on new rows, and leaves tables with few columns as they are.
_ROWS_PER_FREE_COLUMN = 150
_FEWEST_FREE_COLUMNS = 8
# The rates read only the few rows near the cut-off, which show more chance than a column's mean.
_FIRMNESS = 2.0
# Of the change, as a multiple of the roughness for each row of the smallest group. With a group of
# 200 rows, it halved a scorecard's gap on new rows, to about that of a linear model.
_SMOOTHNESS = 3.0
# A scorecard's column is free from these shares of the strongest one's chi-squared: for its tie to
# the group, and for its effect on the label.
_ENOUGH_TIE, _ENOUGH_EFFECT = 0.05, 0.01
# The most that either holds it. A few points for a column without effect already decide tied rows.
_FIRMEST_BY_TIE, _FIRMEST_BY_EFFECT = 100.0, 300.0
_MOST_COPIES = 20  # tables with rows to spare even then are not searched for copies
_SEARCHED_ROWS = 20_000  # of a cluster's, which bounds what the client holds


@dataclass(frozen=True)
class Shrinkage:
    """Half of ``d @ weights @ d`` for ``d = theta - a * anchor``, at the a that makes it least.

    ``weights`` is a diagonal or a sparse matrix.
    """

    anchor: np.ndarray
    weights: Any

    @classmethod
    def learn(cls, objective: Objective, cells: Cells, free: np.ndarray) -> Self | None:
        """From the unconstrained coefficients; None if no column needs holding."""
        design = objective.design
        sizes = np.concatenate([table.sum(axis=1) for table in cells.tables(cells.totals)])
        smallest = sizes[sizes > 0].min()
        copies = row_weight(design.sample.weight, design.sample.stands_for)
        spare = smallest / _ROWS_PER_FREE_COLUMN / copies / _MOST_COPIES
        if design.n_features > max(spare, _FEWEST_FREE_COLUMNS):
            copies = _weight_of_an_observation(design)
        allowed = max(smallest / _ROWS_PER_FREE_COLUMN / copies, _FEWEST_FREE_COLUMNS)
        if objective.columns is None:
            weights = _garrote(objective, cells, free, copies, allowed)
            return None if weights is None else cls(free, weights)
        smoothing = objective.roughness * (_SMOOTHNESS * copies / smallest)
        return cls(free, smoothing + sparse.diags_array(_by_column(objective, cells, free, copies)))

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        pull = self._times(self.anchor)
        scale = product(pull, theta) / (product(pull, self.anchor) + 1e-300)
        gradient = self._times(theta - scale * self.anchor)
        return float(product(gradient, theta)) / 2, gradient

    def _times(self, vector: np.ndarray) -> np.ndarray:
        return self.weights * vector if self.weights.ndim == 1 else self.weights @ vector

    def curvature(self, ridge: np.ndarray) -> Any:
        """Its own and the ridge's, as a diagonal or a sparse matrix."""
        return self.weights + (ridge if self.weights.ndim == 1 else sparse.diags_array(ridge))


def _garrote(
    objective: Objective, cells: Cells, free: np.ndarray, copies: float, allowed: float
) -> np.ndarray | None:
    """Each coefficient's weight, if more than ``allowed`` of them have no tie to the group."""
    design = objective.design
    if design.n_features <= allowed:
        return None
    statistics, freedom = ties_to_groups(design, cells, copies)
    chance = chdtri(freedom, 0.5 / design.n_features)
    # The non-negative garrote: each column's share of signal, if it passes among so many.
    signal = 1 - chance / np.maximum(statistics, 1e-12)
    if (n_untied := np.count_nonzero(signal <= 0)) <= allowed:
        return None
    # Ties too weak to show one by one still show in their mean.
    mean = statistics[signal <= 0].mean()
    signal = np.maximum(signal, max(allowed / n_untied, 1 - freedom / max(mean, 1e-12)))
    curvature = _curvatures(objective, free)
    weights = np.zeros(design.width)
    weights[: len(signal)] = _FIRMNESS * (1 / signal - 1) * curvature[: len(signal)]
    return weights


def _by_column(objective: Objective, cells: Cells, free: np.ndarray, copies: float) -> np.ndarray:
    """The weights of a scorecard's bins, each of which shows only a part of its column's tie.

    So many free bins could also meet a bound as a lottery does. A column is therefore held the
    harder, the weaker its tie is beside the strongest; and under ``keeps_trends``, its effect.
    """
    assert objective.columns is not None
    columns, (statistics, freedom) = (
        objective.columns,
        ties_to_groups(objective.design, cells, copies),
    )
    curvature = _curvatures(objective, free)[: len(columns)]
    steps = np.maximum(np.bincount(columns) - 1, 1)

    def hold(chi_squared: np.ndarray, freedom: int, enough: float, firmest: float) -> np.ndarray:
        signal = np.maximum(np.bincount(columns, chi_squared) - chdtri(freedom * steps, 0.05), 1e-9)
        return np.clip(enough * max(signal.max(initial=0), 1) / signal - 1, 0, firmest)

    weights = hold(statistics, freedom, _ENOUGH_TIE, _FIRMEST_BY_TIE)
    if objective.keeps_trends is not None:
        effects = free[: len(columns)]
        means = np.bincount(columns, curvature * effects) / np.bincount(columns, curvature)
        wald = (effects - means[columns]) ** 2 * curvature * objective.total / copies
        by_effect = hold(wald, 1, _ENOUGH_EFFECT, _FIRMEST_BY_EFFECT)
        weights = np.maximum(weights, by_effect * objective.keeps_trends)
    return np.pad(weights[columns] * curvature, (0, objective.design.intercept))


def _curvatures(objective: Objective, theta: np.ndarray) -> np.ndarray:
    """The objective's second derivative in each coefficient, with its column centred."""

    def on_block(block: Block) -> tuple[np.ndarray, ...]:
        weights = objective.curvature(block.scores(theta), block.sample)
        return block.squares(weights), block.sums(weights), weights.sum()

    squares, sums, total = objective.design.total(on_block)
    return np.maximum(squares - sums**2 / (total + 1e-300), 0) + objective.ridge


def _weight_of_an_observation(design: Design) -> float:
    """The total weight over the effective number of independent rows."""
    if not design.is_local:
        design = design.take(sample_rows(design.n_rows, _SEARCHED_ROWS))
    sample, numbers = design.sample, design.dense if design.dense.size else design.sparse
    weight = sample.weighted(np.ones(len(sample)))
    if (originals := Copies(numbers, [], sample.cells).originals) is not None:
        weight = np.bincount(originals, weight)
    elif are_repeats(weight):
        return 1.0
    return float(product(weight, weight) / weight.sum())


def ties_to_groups(design: Design, cells: Cells, copies: float) -> tuple[np.ndarray, int]:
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
