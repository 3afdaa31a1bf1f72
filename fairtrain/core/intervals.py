"""Confidence limits from counts, for ``audit`` and for ``confidence``.

Each group's rate gets exact (Clopper-Pearson) limits. The limits of two groups are combined by
the square-and-add rule (Newcombe's method for a difference, MOVER-R for a ratio), and a gap is
the worst pair of groups:

* To show that a gap is *small*, every pair must look close. That can only be wrong if it is wrong
  for the pair that is truly furthest apart, so the number of groups and rates costs nothing.
* To show that a gap is *large*, any one pair will do, so the error is shared among all pairs.
  This is what keeps the limit at zero for a max - min that is only noise.

``tail`` is always the probability that one limit is on the wrong side of the truth.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from .criteria import Rate, quotient

_FEW_EVENTS = 10


def rate_limits(
    events: np.ndarray, trials: np.ndarray, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """Exact lower and upper limits of binomial rates; 0 and 1 where there are no trials."""
    others = trials - events
    lower = np.where(events > 0, betaincinv(events, others + 1, tail), 0.0)
    upper = np.where(others > 0, betaincinv(events + 1, others, 1 - tail), 1.0)
    return lower, upper


def pair_limits(
    events: np.ndarray, trials: np.ndarray, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """Lower limits of ``rate[i] - rate[j]`` and of ``rate[i] / rate[j]``, as two matrices.

    The upper limits are minus the transpose of the first, and one over that of the second.
    """
    lower, upper = rate_limits(events, trials, tail)
    # Measured from the median-unbiased limits; from the observed rates, coverage dips near 0 and 1.
    low, high = rate_limits(events, trials, 0.5)
    difference = low[:, None] - high - np.hypot((low - lower)[:, None], upper - high)
    # The smaller root r of (p_i - r p_j)^2 = (p_i - l_i)^2 + r^2 (u_j - p_j)^2.
    product = low[:, None] * high
    constant = (lower * (2 * low - lower))[:, None]
    root = np.sqrt(np.maximum(product**2 - constant * upper * (2 * high - upper), 0))
    ratio = np.nan_to_num(quotient(constant, product + root))
    # Squares add only for roughly normal errors. With few events, set the exact limits end to end.
    few = np.minimum(events, trials - events) < _FEW_EVENTS
    if few.any():
        lower, upper = rate_limits(events, trials, tail / 2)
        exact = few[:, None] & few
        difference = np.where(exact, lower[:, None] - upper, difference)
        ratio = np.where(exact, lower[:, None] / upper, ratio)
    return np.maximum(difference, -1), ratio


def worst_case_gaps(
    tables: Sequence[np.ndarray], rates: Sequence[Rate], tail: float, *, skip_empty: bool = True
) -> tuple[float, float]:
    """An upper limit of the difference and a lower limit of the ratio.

    A group with an empty denominator is left out, as it is of the gap itself; without
    ``skip_empty`` it counts as a rate about which nothing is known.
    """
    counts = _counts(tables, rates, skip_empty)
    if any(len(trials) < 2 for _, trials in counts):
        return np.nan, np.nan
    limits = [_between_groups(events, trials, tail) for events, trials in counts]
    return -min(d.min() for d, _ in limits), min(1.0, *(r.min() for _, r in limits))


def best_case_gaps(
    tables: Sequence[np.ndarray], rates: Sequence[Rate], tail: float
) -> tuple[float, float]:
    """A lower limit of the difference and an upper limit of the ratio."""
    counts = _counts(tables, rates, skip_empty=True)
    if any(len(trials) < 2 for _, trials in counts):
        return np.nan, np.nan
    n_pairs = sum(len(trials) * (len(trials) - 1) for _, trials in counts)
    limits = [_between_groups(events, trials, tail / n_pairs) for events, trials in counts]
    return max(0.0, *(d.max() for d, _ in limits)), 1 / max(1.0, *(r.max() for _, r in limits))


def _counts(
    tables: Sequence[np.ndarray], rates: Sequence[Rate], skip_empty: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    counts = [(rate.events(table), rate.trials(table)) for table in tables for rate in rates]
    return [(events[n > 0], n[n > 0]) for events, n in counts] if skip_empty else counts


def _between_groups(
    events: np.ndarray, trials: np.ndarray, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    distinct = ~np.eye(len(trials), dtype=bool)
    difference, ratio = pair_limits(events, trials, tail)
    return difference[distinct], ratio[distinct]
