"""The gap intervals of results in stored format 1, which keep the figures that they reported.

They combine two groups' exact limits by squaring and adding (Newcombe's rule for a difference,
MOVER-R for a ratio), which is close to the melded limits except far in the tails.
"""

from collections.abc import Sequence

import numpy as np

from ..parity.criteria import Rate, quotient
from ..parity.intervals import rate_limits
from ..parity.uncertainty import effective_table


def format_1_intervals(
    tables: Sequence[np.ndarray],
    squares: Sequence[np.ndarray | None],
    rates: Sequence[Rate],
    tail: float,
) -> tuple[float, float, float, float]:
    """The low and high limit of the difference, then those of the ratio."""
    worst, best = [], []
    for rate in rates:
        parts = [effective_table(rate, *pair) for pair in zip(tables, squares, strict=True)]
        parts = [part[rate.trials(part) > 0] for part in parts]
        if min(map(len, parts)) < 2:
            return np.nan, np.nan, np.nan, np.nan
        n_claims = len(rates) * sum(len(part) * (len(part) - 1) for part in parts)
        worst += [_pair_limits(rate, part, tail).min(axis=1) for part in parts]
        best += [_pair_limits(rate, part, tail / n_claims).max(axis=1) for part in parts]
    (least, ratio_low), (low, most) = np.min(worst, axis=0), np.max(best, axis=0)
    return max(low, 0.0), -least, min(ratio_low, 1.0), 1 / max(most, 1.0)


def _pair_limits(rate: Rate, table: np.ndarray, tail: float) -> np.ndarray:
    """Lower limits of the difference and of the ratio, for each ordered pair of groups."""
    events, trials = rate.events(table), rate.trials(table)
    (lower, upper), (low, high), (least, most) = (
        rate_limits(events, trials, share) for share in (tail, 0.5, tail / 2)
    )
    difference = low[:, None] - high - np.hypot((low - lower)[:, None], upper - high)
    product, constant = low[:, None] * high, (lower * (2 * low - lower))[:, None]
    root = np.sqrt(np.maximum(product**2 - constant * upper * (2 * high - upper), 0))
    limits = np.maximum(difference, -1), np.nan_to_num(quotient(constant, product + root))
    few = np.minimum(events, trials - events) < 10  # the rule is unreliable with fewer
    end_to_end = least[:, None] - most, least[:, None] / most
    return np.where(few[:, None] & few, end_to_end, limits)[:, ~np.eye(len(table), dtype=bool)]
