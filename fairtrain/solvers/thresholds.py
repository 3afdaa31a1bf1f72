"""The most accurate randomised thresholds, one rule for each group, that meet a bound.

Mixing thresholds reaches any point in the convex hull of a group's ROC curve, and a rate whose
denominator the labels fix is linear in the mixture. So the rows are sorted once and reduced to
the hulls' corners, and each bound is then a small linear programme over those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression, linprog

from ..core.bounds import Bound, BoundNotMetError

# An expected rate is a sum of fractions, so exact parity holds only to rounding. A bound that
# leaves room is tightened by this much, and then holds as reported.
ROUNDING = 1e-9
# Rates that are all zero have no ratio, so under a ratio bound they stay at least this high.
_LOWEST_RATE = 1e-4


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
        return self.counts[:, 1] + self.counts[:, 2]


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
    corners: Corners, bound: Bound, members: Sequence[np.ndarray], fixed: Sequence[np.ndarray]
) -> ThresholdRules:
    """The rules with the fewest expected errors that meet the bound.

    The bound holds within each of several partitions. For each one, ``members`` gives the part
    that each group of ``corners`` lies in, and ``fixed`` is the confusion table of any further
    rows, whose decisions are already made.
    """
    n_corners, n_groups = len(corners.groups), int(corners.groups[-1]) + 1
    rates = []
    for member, table in zip(members, fixed, strict=True):
        cells = (member[corners.groups], np.arange(n_corners))
        totals = table.copy()
        np.add.at(totals, member, corners.counts[corners.thresholds == np.inf])
        for rate in bound.rates:
            events = sparse.coo_array((rate.events(corners.counts), cells), (len(table), n_corners))
            # The further rows are one more candidate, alone in its block and so always chosen.
            events = sparse.hstack([events, sparse.coo_array(rate.events(table)[:, None])])
            rates.append((events, rate.trials(totals)))
    errors, blocks = np.r_[corners.errors, 0], np.r_[corners.groups, n_groups]
    mixture = best_mixture(errors, blocks, rates, bound)[:-1]

    used = np.flatnonzero(mixture)
    groups = corners.groups[used]
    slots = np.arange(len(used)) - np.searchsorted(groups, groups)
    shape = (n_groups, slots.max() + 1)
    thresholds, weights = np.full(shape, np.inf), np.zeros(shape)
    thresholds[groups, slots], weights[groups, slots] = corners.thresholds[used], mixture[used]
    return ThresholdRules(thresholds, weights)


def best_mixture(
    errors: np.ndarray, blocks: np.ndarray, rates: Sequence[tuple[Any, np.ndarray]], bound: Bound
) -> np.ndarray:
    """Probabilities of candidates, adding up to 1 in each block, with the fewest expected errors.

    Each of ``rates`` is a matrix of events, by group and candidate, and each group's trials. It
    is held in a band with two free ends, which takes two rows a group and not one a pair.
    """
    n_candidates, n_ends = len(errors), 2 * len(rates)
    widths, width_limits = _band_rows(bound)
    inside, ends, limits = [], [], []
    for events, trials in rates:
        defined = np.flatnonzero(trials)
        values = sparse.diags_array(1 / trials[defined]) @ sparse.csr_array(events)[defined]
        inside += [-values, values, sparse.csr_array((len(widths), n_candidates))]
        ends.append(np.vstack([np.repeat([[1, 0], [0, -1]], len(defined), axis=0), widths]))
        limits += [0.0] * (2 * len(defined)) + width_limits
    sums = sparse.coo_array(
        (np.ones(n_candidates), (blocks, np.arange(n_candidates))),
        shape=(blocks.max() + 1, n_candidates + n_ends),
    )
    result = linprog(
        # In units of the largest, since the solver's tolerances are absolute.
        np.r_[errors / (errors.max() or 1), np.zeros(n_ends)],
        A_ub=sparse.hstack([sparse.vstack(inside), sparse.block_diag(ends)]),
        b_ub=limits,
        A_eq=sums,
        b_eq=np.ones(sums.shape[0]),
        method="highs-ds",  # a vertex, so that few candidates are mixed
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-9},
    )
    if not result.success:
        raise BoundNotMetError(f"No mixture of decisions meets {bound}: {result.message}")
    mixture = np.where(result.x[:n_candidates] > 1e-14, result.x[:n_candidates], 0.0)
    return mixture / np.bincount(blocks, mixture)[blocks]


def _band_rows(bound: Bound) -> tuple[np.ndarray, list[float]]:
    """The bound as ``rows @ (low, high) <= limits``."""
    rows, limits = [], []
    if bound.max_difference is not None and bound.max_difference < 1:
        rows.append([-1.0, 1.0])
        limits.append(max(bound.max_difference - ROUNDING, 0.0))
    if bound.min_ratio:
        rows += [[-1.0, min(bound.min_ratio + ROUNDING, 1.0)], [-1.0, 0.0]]
        limits += [0.0, -_LOWEST_RATE]
    return np.reshape(rows, (-1, 2)), limits
