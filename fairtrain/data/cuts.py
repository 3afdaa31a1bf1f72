"""Where to cut a column into bins.

Cuts go greedily where the label's rate changes by more than chance. Those that are left halve the
largest bins: cuts that chased noise would overfit, and a column with no cuts would lose an effect
that shows only beside the other columns.
"""

import numpy as np
from scipy.special import xlogy

from .columns import FEWEST_ROWS

_CANDIDATES = 1000  # quantiles at which a cut may fall; a rare tail needs them this fine
# Only strong evidence makes a bin this small. A share of 1% cost 0.006 of accuracy on Adult's
# validation rows, and gained next to nothing on other tables.
_SMALLEST_SHARE, _SMALLEST_ROWS = 0.002, 30
_SIGNIFICANT_GAIN = 8.0  # in log-likelihood: four standard errors, for the best of many cuts
_SOME_GAIN = 0.01  # for rates that are already shrunk for chance
_NEARLY_BEST_GAIN, _NEARLY_HALF = 1.0, 0.85  # within these, the rounder edge wins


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
    edges, digits = _roundest(knots[:-1], knots[1:])
    edges = np.r_[-np.inf, edges, np.inf]
    hits, hits_below = _sorted(values[positive], None if weight is None else weight[positive])
    totals = below[ordered.searchsorted(edges)], hits_below[hits.searchsorted(edges)]
    least_half = below[-1] / max_bins / 2
    return edges[_cuts(np.array(totals), digits, max_bins, _SIGNIFICANT_GAIN, least_half)]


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
    cuts = _cuts(totals, np.zeros(len(sizes) - 1), max_bins, _SOME_GAIN, np.inf)
    return cuts.searchsorted(order.argsort(), side="right")


def _cuts(
    totals: np.ndarray, digits: np.ndarray, max_bins: int, least_gain: float, least_half: float
) -> np.ndarray:
    """The cuts, as places among the running totals of rows and of positives.

    ``digits`` counts those of the edge at each inner place.
    Where no cut has ``least_gain``, a bin is halved if that leaves ``least_half`` on each side.
    """
    ends = np.array([0, totals.shape[1] - 1])
    places, smallest = np.arange(1, ends[1]), _smallest_bin(totals[0, -1])
    while len(ends) <= max_bins and len(places):
        after = ends.searchsorted(places)
        left = totals[:, places] - totals[:, ends[after - 1]]
        right = totals[:, ends[after]] - totals[:, places]
        gains = _likelihood(left) + _likelihood(right) - _likelihood(left + right)
        # Rounded, so that the order of a sum breaks no tie.
        lesser = np.minimum(left[0], right[0]).round(6)
        gains = np.where(lesser < smallest, 0, gains.round(6))
        if gains.max() >= least_gain:
            merits, enough = gains, max(gains.max() - _NEARLY_BEST_GAIN, least_gain)
        else:
            merits, enough = lesser, max(_NEARLY_HALF * lesser.max(), least_half, smallest)
        if not len(good := np.flatnonzero(merits >= enough)):
            break
        best = good[np.lexsort((-merits[good], digits[good]))[0]]
        ends = np.insert(ends, after[best], places[best])
    return ends[1:-1]


def _smallest_bin(n_rows: float) -> float:
    return max(_SMALLEST_SHARE * n_rows, min(_SMALLEST_ROWS, n_rows / 20), FEWEST_ROWS)


def _likelihood(counts: np.ndarray) -> np.ndarray:
    parts = np.maximum([counts[1], counts[0] - counts[1], counts[0]], 0)
    return np.array([1, 1, -1]) @ xlogy(parts, parts)


def _sorted(values: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, and the weight before each place among them."""
    if weight is None:
        return np.sort(values), np.arange(len(values) + 1.0)
    order = values.argsort()
    return values[order], np.append(0, weight[order].cumsum())


def _roundest(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number with the fewest digits in each interval, and how many those are.

    Such an edge reads well and gives no row's value away. ``upper`` itself serves only if whole:
    single precision could round a fraction to below it.
    """
    with np.errstate(all="ignore"):
        first = np.ceil(np.log10(np.maximum(-lower, upper)))
        exponents = first - np.arange(17)[:, None]
        up, down = 10 ** np.maximum(exponents, 0), 10 ** np.maximum(-exponents, 0)
        tried = np.floor((lower / 2 + upper / 2) * down / up + 0.5) * up / down
        fits = (lower < tried) & ((tried < upper) | ((tried == upper) & (exponents >= 0)))
    tried[-1], fits[-1] = upper, True
    digits = fits.argmax(axis=0)
    return tried[digits, np.arange(len(lower))], digits
