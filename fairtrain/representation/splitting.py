"""The best split of one prototype's rows in two that keeps the groups' shares within the bound.

Rows are split by ``target - multipliers @ corrections > cutoff``. Newton's method on the dual moves
the multipliers, with the real groups' hard shares as its residual. At each step all cutoffs are
scored from a histogram, and the best that meets the bound is kept, so nothing rests on convergence.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ..optimize.multipliers import Limits
from ..utils.threads import product
from .budget import Budget
from .loss import Terms
from .rows import FEWEST_PEOPLE, DistinctRows

_N_BINS = 512
_MIDDLE = _N_BINS // 2
_OFFSET = 0.382  # of a bin, so that no cutoff falls on the round scores that discrete rows share
_MOMENT_ROWS = 4096  # enough for the covariances, which only choose a direction and a step
_MOST_STEPS = 30
# In units of the scores' mean size:
_BANDWIDTH = 0.25  # of the kernel that measures the density of rows at the cutoff
_LONGEST_STEP = 0.7
_SETTLED = 0.02
# The share of the targets' covariance with the corrections that a fair split is taken to lose.
# It is below 1 since a correction may be small, or not needed.
_LOST = 0.9
_HARMLESS = 0.1  # a group's chance that varies by this share of its mean opens gaps of about 0.04


class Split(NamedTuple):
    """Rows with ``coefficients @ summary > cutoff`` go to a new prototype."""

    coefficients: np.ndarray
    cutoff: float


@dataclass(frozen=True)
class Leaf:
    """The rows of one prototype, and their columns of the summary."""

    rows: DistinctRows
    summary: np.ndarray
    n_targets: int
    weights: Terms

    def take(self, chosen: np.ndarray) -> "Leaf":
        at = np.flatnonzero(chosen)
        return Leaf(self.rows.take(at), self.summary.take(at, axis=1), self.n_targets, self.weights)

    @cached_property
    def weight(self) -> float:
        return float(self.rows.weight.sum())

    @cached_property
    def by_label(self) -> np.ndarray:
        positives = self.rows.weight * self.rows.positive
        return np.array([self.rows.weight - positives, positives])

    @cached_property
    def some(self) -> slice:
        """Rows are sorted by cell and then at random, so this is a stratified sample."""
        return slice(None, None, 1 + len(self.rows) // _MOMENT_ROWS)

    @cached_property
    def directions(self) -> tuple[np.ndarray, np.ndarray]:
        """Combinations of the targets, best first, and about what a split along each would gain.

        To second order, both losses fall by a variance between the two sides. So these are the
        principal components of the weighted targets, less what the corrections explain.
        """
        n, share = self.n_targets, self.rows.weight[self.some] / self.rows.weight[self.some].sum()
        centred = self.summary[:, self.some].astype(float)
        means = product(centred, share)
        centred -= means[:, None]
        covariance = product(centred * share, centred.T)
        within = covariance[:n, :n]
        if self.weights.fairness:
            inverse = np.linalg.inv(
                covariance[n:, n:] + np.diag((_HARMLESS * means[n:]) ** 2 + 1e-20)
            )
            within = within - _LOST * covariance[:n, n:] @ inverse @ covariance[n:, :n]
        rate = np.clip(self.by_label[1].sum() / self.weight, 1e-3, 1 - 1e-3)
        scales = np.full(n, np.sqrt(self.weights.reconstruction))
        scales[0] = np.sqrt(self.weights.prediction / (2 * rate * (1 - rate)))
        variances, vectors = np.linalg.eigh(within * scales * scales[:, None])
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(n)])
        return (vectors.T * scales)[::-1], self.weight * variances[::-1]


def best_split(
    leaf: Leaf, direction: np.ndarray, budget: Budget, least_weight: float, decides: bool = False
) -> Split | None:
    """The best split found along this combination of the targets, if any is allowed and gains.

    One that ``decides`` gains accuracy, and any other lowers the weighted losses.
    """
    strata, n = budget.strata, leaf.n_targets
    target = product(direction, leaf.summary[:n])
    level = 0.5 if decides else product(leaf.rows.weight, target) / leaf.weight
    corrections = leaf.summary[n:] / strata.totals[:, None]
    scan = _Scan(leaf, direction, least_weight, decides)
    sampled, sampled_weight = corrections[:, leaf.some], leaf.rows.weight[leaf.some]
    sampled_weight = sampled_weight * leaf.weight / sampled_weight.sum()
    multipliers, last_move = np.zeros(len(corrections)), np.zeros(len(sampled_weight))
    best, best_merit, damping, aim = None, 0.0, 1.0, 0.95
    for _ in range(_MOST_STEPS):
        scores = target - level - product(multipliers, corrections)
        size = product(leaf.rows.weight, np.abs(scores)) / leaf.weight
        if not size > 1e-6 * (abs(level) + 1e-6):  # the rows differ by rounding alone
            break
        above, gains = scan(scores / size)
        shares = strata.averages @ above
        at, merit = budget.best_cutoff(shares, gains, best_merit)
        if at is not None:
            coefficients = np.r_[direction, -multipliers / strata.totals]
            best, best_merit = Split(coefficients, float(level + size * _CUTOFFS[at])), merit

        density = sampled_weight * _kernel(scores[leaf.some] / size) / size
        coupling = product(sampled * density, sampled.T)
        values = budget.imbalance(shares[:, _MIDDLE])[strata.steered] + coupling @ multipliers
        unlimited = np.full(len(values), np.inf)
        limits = Limits(-unlimited, unlimited, budget.bands(aim))
        step = limits.multipliers(values, coupling)[0] - multipliers
        move = product(step, sampled) / size
        if product(move * sampled_weight, last_move) < 0:
            damping *= 0.6
        length = damping * np.sqrt(product(move**2, sampled_weight) / leaf.weight)
        if length < _SETTLED:
            if budget.is_settled(shares[:, _MIDDLE]) or not length:
                break
            aim *= 0.7
        multipliers = multipliers + step * damping * min(1, _LONGEST_STEP / length)
        last_move = move
    return best


def _bins(scores: np.ndarray) -> np.ndarray:
    """Narrow bins near 0, where the cutoff is likely to be, and wide ones in the tails."""
    return ((scores / (1 + np.abs(scores)) + 1) * (_MIDDLE - 1) + 1 + _OFFSET).astype(np.intp)


def _lower_edges() -> np.ndarray:
    squashed = np.clip((np.arange(_N_BINS) - 1 - _OFFSET) / (_MIDDLE - 1) - 1, -1 + 1e-9, 1)
    return np.asarray(squashed / (1 - np.abs(squashed)))


_CUTOFFS = _lower_edges()


def _kernel(scores: np.ndarray) -> np.ndarray:
    """Student's density with two degrees of freedom, whose tails reach rows far from the cutoff."""
    spread = 2 + (scores / _BANDWIDTH) ** 2
    return np.asarray(1 / (_BANDWIDTH * spread * np.sqrt(spread)))


class _Scan:
    """For every cutoff: the weight above it by label and cell, and what that split gains."""

    def __init__(self, leaf: Leaf, direction: np.ndarray, least_weight: float, decides: bool):
        self.leaf, self.least_weight, self.decides = leaf, least_weight, decides
        self.starts = leaf.rows.cells * _N_BINS
        # Of the reconstruction, only the gain along the split's own direction is counted.
        axis = direction[1:] / (np.linalg.norm(direction[1:]) or 1)
        self.moments = leaf.rows.weight * product(axis, leaf.summary[1 : leaf.n_targets])

    def __call__(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        leaf, bins = self.leaf, _bins(scores)
        places, n_cells = self.starts + bins, len(leaf.rows.cell_sizes)
        by_cell = np.array([_above(places, x, n_cells) for x in leaf.by_label])
        negatives, positives = (_sides(x) for x in by_cell.sum(axis=1))
        weight = np.maximum(negatives + positives, 1e-300)
        if self.decides:
            merits = np.maximum(negatives, positives).sum(axis=0)
        else:
            entropy = -xlogy(negatives, negatives / weight) - xlogy(positives, positives / weight)
            between = _sides(_above(bins, self.moments)[0]) ** 2 / weight
            merits = leaf.weights.reconstruction * between - leaf.weights.prediction * entropy
            merits = merits.sum(axis=0)
        people = _sides(_above(bins, leaf.rows.people)[0])
        allowed = ((people >= FEWEST_PEOPLE) & (weight >= self.least_weight)).all(axis=0)
        # The first cutoff leaves all rows on one side. A gain within rounding is none.
        gains = np.where(allowed, merits - merits[0] - 1e-9 * abs(merits[0]), -np.inf)
        return by_cell.reshape(-1, _N_BINS), gains


def _above(places: np.ndarray, weights: np.ndarray, n_cells: int = 1) -> np.ndarray:
    histogram = np.bincount(places, weights, n_cells * _N_BINS).reshape(n_cells, _N_BINS)
    return histogram[:, ::-1].cumsum(axis=1)[:, ::-1]


def _sides(above: np.ndarray) -> np.ndarray:
    return np.array([above, above[0] - above])
