"""Where to cut a column into bins.

Cuts go greedily where the label's rate changes by more than chance. Those that are left halve the
largest bins: cuts that chased noise would overfit, and a column with no cuts would lose an effect
that shows only beside the other columns.
"""

import numpy as np
from scipy.special import xlogy

from .columns import FEWEST_ROWS

_CANDIDATES = 200  # quantiles at which a cut may fall; a rare tail needs them this fine
_SMALLEST_SHARE = 0.01  # the customary 5% hides such tails, as of capital gains in Adult
_SIGNIFICANT_GAIN = 6.0  # in log-likelihood; noise gains as much in about one column of 50
_SOME_GAIN = 0.01  # for rates that are already shrunk for chance


def number_edges(
    values: np.ndarray, positive: np.ndarray, weight: np.ndarray | None, max_bins: int
) -> np.ndarray:
    """The inner edges of intervals that are closed on the left."""
    if not len(values):
        return np.empty(0)
    ordered, below = _sorted(values, weight)
    marks = (np.arange(_CANDIDATES) + 0.5) * below[-1] / _CANDIDATES
    knots, repeats = np.unique(ordered[below.searchsorted(marks) - 1], return_counts=True)
    # A value that many rows share, such as a balance of 0, may have an interval to itself.
    after = ordered.searchsorted(knots[repeats > 1], side="right")
    knots = np.union1d(knots, ordered[after[after < len(ordered)]])
    edges = np.r_[-np.inf, _roundest(knots[:-1], knots[1:]), np.inf]
    hits, hits_below = _sorted(values[positive], None if weight is None else weight[positive])
    totals = below[ordered.searchsorted(edges)], hits_below[hits.searchsorted(edges)]
    return edges[_cuts(np.array(totals), max_bins, _SIGNIFICANT_GAIN, below[-1] / max_bins / 2)]


def group_levels(counts: np.ndarray, max_bins: int) -> np.ndarray:
    """Each level's bin, from its rows and its positives. Levels of like rates share one."""
    sizes, hits = counts
    if len(sizes) <= max_bins:
        return np.arange(len(sizes))
    rate = hits.sum() / sizes.sum()
    noise, surplus = rate * (1 - rate), hits - rate * sizes
    # Rates are shrunk to the mean by their true variance, from DerSimonian and Laird's moments.
    excess = (surplus**2 / sizes).sum() - noise * (len(sizes) - 1)
    variance = max(excess, 0) / (sizes.sum() - sizes @ sizes / sizes.sum())
    rates = rate + surplus * variance / (sizes * variance + noise + 1e-300)
    order = rates.round(12).argsort(kind="stable")
    totals = np.pad(np.array([sizes, sizes * rates])[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    return _cuts(totals, max_bins, _SOME_GAIN, np.inf).searchsorted(order.argsort(), side="right")


def _cuts(totals: np.ndarray, max_bins: int, least_gain: float, least_half: float) -> np.ndarray:
    """The cuts, as places among the running totals of rows and of positives.

    Where no cut has ``least_gain``, a bin is halved if that leaves ``least_half`` on each side.
    """
    ends = np.array([0, totals.shape[1] - 1])
    places, smallest = np.arange(1, ends[1]), max(_SMALLEST_SHARE * totals[0, -1], FEWEST_ROWS)
    while len(ends) <= max_bins and len(places):
        after = ends.searchsorted(places)
        left = totals[:, places] - totals[:, ends[after - 1]]
        right = totals[:, ends[after]] - totals[:, places]
        gains = _likelihood(left) + _likelihood(right) - _likelihood(left + right)
        # Rounded, so that the order of a sum breaks no tie.
        lesser = np.minimum(left[0], right[0]).round(6)
        gains = np.where(lesser < smallest, 0, gains.round(6))
        if gains.max() < least_gain and lesser.max() < max(least_half, smallest):
            break
        best = (gains if gains.max() >= least_gain else lesser).argmax()
        ends = np.insert(ends, after[best], places[best])
    return ends[1:-1]


def _likelihood(counts: np.ndarray) -> np.ndarray:
    parts = np.maximum([counts[1], counts[0] - counts[1], counts[0]], 0)
    return np.array([1, 1, -1]) @ xlogy(parts, parts)


def _sorted(values: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, and the weight before each place among them."""
    if weight is None:
        return np.sort(values), np.arange(len(values) + 1.0)
    order = values.argsort()
    return values[order], np.append(0, weight[order].cumsum())


def _roundest(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The number with the fewest digits in each interval, which reads well and is no one's value.

    ``upper`` itself serves only if whole: single precision could round a fraction to below it.
    """
    with np.errstate(all="ignore"):
        first = np.ceil(np.log10(np.maximum(-lower, upper)))
        exponents = first - np.arange(17)[:, None]
        up, down = 10 ** np.maximum(exponents, 0), 10 ** np.maximum(-exponents, 0)
        tried = np.floor((lower / 2 + upper / 2) * down / up + 0.5) * up / down
        fits = (lower < tried) & ((tried < upper) | ((tried == upper) & (exponents >= 0)))
    return np.where(fits.any(axis=0), tried[fits.argmax(axis=0), np.arange(len(lower))], upper)


