"""Two-sided intervals for confusion tables, weighted or not.

Weights are sampling weights of independent rows, unless the user says that they are counts. Each
rate then counts as the number of unweighted rows that would give it the same variance. That needs
``squares``, the table of the squared weights.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.columns import are_repeats
from ..utils.parameters import check_flags, check_number
from .comparison import Comparison
from .criteria import Rate, quotient
from .intervals import best_case_gaps, rate_limits, worst_case_gaps


def tail_of(confidence: float) -> float:
    """The probability left beyond each end of a two-sided interval."""
    check_number("confidence", confidence, 0, 1, ends="()")
    return (1 - confidence) / 2


def squared_weights(weight: np.ndarray | None, are_counts: bool = False) -> np.ndarray | None:
    """The weights to make ``squares`` with, or None where the tables are counts."""
    check_flags(weights_are_counts=are_counts)
    if weight is not None and are_counts and not are_repeats(weight):
        raise ValueError(
            "weights_are_counts=True says that each row stands for a number of observed rows, but "
            "sample_weight is not all whole numbers. For sampling weights, leave it False."
        )
    return None if weight is None or are_counts else weight**2


def effective_table(rate: Rate, table: np.ndarray, squares: np.ndarray | None) -> np.ndarray:
    """The table in unweighted rows, as far as this rate's variance goes.

    The size is Kish's, or the one that the estimated variance implies if that is smaller, as it
    is when the rare outcome carries the large weights.
    """
    if squares is None:
        return table
    return table * np.nan_to_num(effective_share(rate, table, squares))[..., None]


def effective_share(rate: Rate, table: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """For each group, the unweighted rows that a unit of weight is worth."""
    value, events, trials = rate.values(table), rate.events(squares), rate.trials(squares)
    spread = (1 - value) ** 2 * events + value**2 * (trials - events)
    squared = np.fmax(trials, quotient(spread, value * (1 - value)))
    return quotient(rate.trials(table), squared)


def rate_interval(
    rate: Rate, table: np.ndarray, squares: np.ndarray | None, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's limits, NaN where its rate is."""
    table = effective_table(rate, table, squares)
    low, high = rate_limits(rate.events(table), rate.trials(table), tail)
    defined = rate.trials(table) > 0
    return np.where(defined, low, np.nan), np.where(defined, high, np.nan)


def comparison_interval(
    x: Comparison, table: np.ndarray, tail: float, shared_tail: float
) -> np.ndarray:
    """As ``gap_intervals``, for one comparison among several, on its effective table.

    Any of them may show that the worst gap is wide, so that side has only ``shared_tail``.
    """
    if np.isnan(x.gaps(table)[0]):
        return np.full(4, np.nan)
    x = replace(x, groups=tuple(g for g in x.groups or () if x.rate.trials(table[g]) > 0))
    high, ratio_low = x.worst_case_gaps(table, tail)
    low, ratio_high = x.best_case_gaps(table, shared_tail)
    return np.array([low, min(high, 1), ratio_low, ratio_high])


def gap_intervals(
    tables: Sequence[np.ndarray],
    squares: Sequence[np.ndarray | None],
    rates: Sequence[Rate],
    tail: float,
) -> tuple[float, float, float, float]:
    """The low and high limit of the difference, then those of the ratio."""
    worst, best = [], []
    for rate in rates:
        counts = [effective_table(rate, *pair) for pair in zip(tables, squares, strict=True)]
        worst.append(worst_case_gaps(counts, [rate], tail))
        best.append(best_case_gaps(counts, [rate], tail / len(rates)))
    (high, ratio_low), (low, ratio_high) = np.transpose(worst), np.transpose(best)
    return low.max(), high.max(), ratio_low.min(), ratio_high.min()
