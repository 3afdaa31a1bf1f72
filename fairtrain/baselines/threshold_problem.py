"""The most accurate randomised thresholds, one rule for each group, that meet a bound.

Mixing thresholds reaches any point in the convex hull of a group's ROC curve, and a rate whose
denominator the labels fix is linear in the mixture. So the rows are sorted once and reduced to
the hulls' corners, and each bound is then a small linear programme over those.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from ..data.groups import intersect
from ..data.partition import Partition
from ..data.sample import Sample
from ..optimize.mixtures import Contributions, best_mixture
from ..parity.constraints import Constraint
from ..parity.costs import Costs


@dataclass(frozen=True)
class Corners:
    """The corners of the ROC hulls, by group: "select the scores above ``thresholds``".

    ``counts`` has each corner's TN, FP, FN and TP among the rows of its group.
    """

    groups: np.ndarray
    thresholds: np.ndarray
    counts: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        return Costs().total(self.counts)


@dataclass(frozen=True)
class ThresholdRules:
    """For each group, a row of thresholds and the probability of using each; unused ones are 0."""

    thresholds: np.ndarray
    weights: np.ndarray

    def probabilities(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Each row's probability of a positive decision."""
        total = np.zeros(len(scores))
        for thresholds, weights in zip(self.thresholds.T, self.weights.T, strict=True):
            total += weights.take(codes) * (scores > thresholds.take(codes))
        return np.minimum(total, 1.0, out=total)


class ThresholdProblem:
    """Scored rows, reduced once so that any number of bounds can be solved.

    Each of ``groups`` gets a rule. Rows without a group are out of the bound, and share a last
    rule: with ``allow_missing`` the most accurate threshold over all rows, and otherwise "never".
    """

    def __init__(self, scores: np.ndarray, sample: Sample, *, allow_missing: bool) -> None:
        self.scores, self.sample, self.groups = scores, sample, finest_partition(sample)
        rows = (scores, sample.positive, sample.weight)
        self.corners = hull_corners(*rows, self.groups.codes, self.groups.n_groups)
        self.fallback = best_threshold(*rows) if allow_missing else np.inf

    def solve(self, constraints: Sequence[Constraint]) -> tuple[ThresholdRules, list[np.ndarray]]:
        """The rules, and their expected tables."""
        codes, partitions = self.groups.codes, self.sample.partitions
        members = [np.zeros(self.groups.n_groups + 1, np.intp) for _ in partitions]
        for member, partition in zip(members, partitions, strict=True):
            member[codes] = partition.codes
        unknown = np.flatnonzero(codes == self.groups.n_groups)
        fixed = self.sample.take(unknown).tables(self.scores[unknown] > self.fallback)
        found = solve_thresholds(
            self.corners, constraints, [member[:-1] for member in members], fixed
        )
        first = np.eye(1, found.weights.shape[1])
        rules = ThresholdRules(
            np.vstack([found.thresholds, np.where(first, self.fallback, np.inf)]),
            np.vstack([found.weights, first]),
        )
        return rules, self.sample.tables(rules.probabilities(self.scores, codes))

    def unconstrained(self) -> list[np.ndarray]:
        """The tables of each group's most accurate threshold."""
        corners = self.corners
        order = np.lexsort((corners.errors, corners.groups))
        best = order[np.searchsorted(corners.groups, np.arange(self.groups.n_groups))]
        thresholds = np.append(corners.thresholds[best], self.fallback)
        return self.sample.tables(self.scores > thresholds.take(self.groups.codes))


def finest_partition(sample: Sample) -> Partition:
    """The intersections of all sensitive columns, even if the bound is on each alone."""
    partitions = sample.partitions
    return partitions[0] if len(partitions) == 1 else intersect(partitions)


def hull_corners(
    scores: np.ndarray,
    positive: np.ndarray,
    weight: np.ndarray | None,
    codes: np.ndarray,
    n_groups: int,
) -> Corners:
    """The corners for the groups ``0 .. n_groups - 1``, each of which must have rows."""
    order = np.argsort(scores)[::-1]
    order = order[np.argsort(codes[order], kind="stable")]  # on 16 bits, a linear radix sort
    ends = np.cumsum(np.bincount(codes, minlength=n_groups))[:n_groups]
    hulls = [
        _hull(scores[rows], positive[rows], np.ones(len(rows)) if weight is None else weight[rows])
        for rows in np.split(order, ends)[:n_groups]
    ]
    thresholds, counts = zip(*hulls, strict=True)
    groups = np.repeat(np.arange(n_groups), [len(corners) for corners in thresholds])
    return Corners(groups, np.concatenate(thresholds), np.concatenate(counts))


def _hull(
    scores: np.ndarray, positive: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The thresholds and counts at the corners, for one group's rows by falling score."""
    hits = weight * positive
    if not (distinct := scores[1:] != scores[:-1]).all():  # no threshold can part equal scores
        starts = np.flatnonzero(np.r_[True, distinct])
        scores, weight, hits = scores[starts], *(np.add.reduceat(x, starts) for x in (weight, hits))
    # The steps of an isotonic fit of the labels are the hull's edges: a falling fit gives its
    # upper side and a rising fit its lower side, in one linear pass each.
    labels = hits / weight
    cuts = np.union1d(
        *(isotonic_regression(labels, weights=weight, increasing=up).blocks for up in (False, True))
    )
    fp, tp = (np.r_[0, np.add.reduceat(x, cuts[:-1]).cumsum()] for x in (weight - hits, hits))
    above, below = scores[cuts[1:-1] - 1], scores[cuts[1:-1]]
    middle = above / 2 + below / 2
    thresholds = np.r_[np.inf, np.where(middle < above, middle, below), -np.inf]
    return thresholds, np.column_stack([fp[-1] - fp, fp, tp[-1] - tp, tp])


def best_threshold(scores: np.ndarray, positive: np.ndarray, weight: np.ndarray | None) -> float:
    """The most accurate single threshold for all rows."""
    corners = hull_corners(scores, positive, weight, np.zeros(len(scores), np.int16), 1)
    return float(corners.thresholds[corners.errors.argmin()])


def solve_thresholds(
    corners: Corners,
    constraints: Sequence[Constraint],
    members: Sequence[np.ndarray],
    fixed: Sequence[np.ndarray],
) -> ThresholdRules:
    """The rules with the fewest expected errors that meet the bound.

    The bound holds within each of several partitions. For each one, ``members`` gives the part
    that each group of ``corners`` lies in, and ``fixed`` is the confusion table of any further
    rows, whose decisions are already made.
    """
    n_corners, n_groups = len(corners.groups), int(corners.groups[-1]) + 1
    partitions = []
    for member, table in zip(members, fixed, strict=True):
        totals = table.copy()
        np.add.at(totals, member, corners.counts[corners.thresholds == np.inf])
        # The further rows are one more choice, alone in its block and so always taken.
        groups = np.r_[member[corners.groups], np.arange(len(table))]
        choices = np.minimum(np.arange(len(groups)), n_corners)
        partitions.append(
            Contributions(groups, choices, np.vstack([corners.counts, table]), totals)
        )
    errors, blocks = np.r_[corners.errors, 0], np.r_[corners.groups, n_groups]
    mixture = best_mixture(errors, blocks, partitions, constraints)[:-1]

    used = np.flatnonzero(mixture)
    groups = corners.groups[used]
    slots = np.arange(len(used)) - np.searchsorted(groups, groups)
    shape = (n_groups, slots.max() + 1)
    thresholds, weights = np.full(shape, np.inf), np.zeros(shape)
    thresholds[groups, slots], weights[groups, slots] = corners.thresholds[used], mixture[used]
    return ThresholdRules(thresholds, weights)
