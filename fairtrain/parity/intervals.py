"""Confidence limits from counts, for ``audit`` and for ``confidence``.

A rate's exact (Clopper-Pearson) limits are quantiles of two beta distributions. A limit of the
difference or the ratio of two rates is a quantile of the difference or the ratio of such betas:
the melded limits of Fay, Proschan and Brittain (2015). A gap is the worst pair of groups:

* To show that a gap is *small*, every pair must look close. That can only be wrong if it is wrong
  for the pair that is truly furthest apart, so the number of groups and rates costs nothing.
* To show that a gap is *large*, any one pair will do, so the error is shared among all pairs.
  This is what keeps the limit at zero for a max - min that is only noise.

``tail`` is always the probability that one limit is on the wrong side of the truth. ``counts``
has two rows, the events and the trials, and a column for each group. With ``log``, a limit is of
the difference of the rates' logarithms, and so of their ratio.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import betainc, betainccinv, betaincinv, betaln, xlog1py, xlogy

from .criteria import Rate

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)  # enough for the enumerated coverage
_ONE_ROW = 1 - 1e-9  # less the rounding of weights
_LIKELIEST_PAIRS = 4  # the worst pair is nearly always among them
_PAIRS_AT_ONCE = 4096  # their quadrature stays in cache


def rate_limits(
    events: np.ndarray, trials: np.ndarray, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """Exact lower and upper limits of binomial rates; 0 and 1 where there are no trials."""
    others = trials - events
    lower = np.where(events > 0, betaincinv(events, others + 1, tail), 0.0)
    upper = np.where(others > 0, betainccinv(events + 1, others, tail), 1.0)
    return lower, upper


def pair_limits(
    first: np.ndarray,
    second: np.ndarray,
    tail: float,
    *,
    log: bool,
    enough: np.ndarray | float = np.inf,
) -> np.ndarray:
    """Lower limits of each rate in ``first`` minus the one beside it in ``second``.

    A limit that is known to be above ``enough`` is not refined further.
    """
    (a, n), (events, m) = _whole(first, second)
    b, c, d = n - a + 1, events + 1, m - events
    # The exact limits end to end are on the safe side, and are the answer if one beta is a point.
    is_point = (a == 0) | (d == 0)
    share = np.where(is_point, tail, tail / 2)
    lower = np.where(a > 0, betaincinv(a, b, share), 0.0)
    upper = np.where(d > 0, betainccinv(c, d, share), 1.0)
    limits = _scaled(lower, log) - _scaled(upper, log)

    # That start leaves at least tail^2 / 4 below it, beside which the betas' far ends are nothing.
    far = 1e-4 * tail**2
    at = np.flatnonzero(~is_point & (limits < enough))
    betas = np.array([a, b, c, d])[:, at]
    ends = [f(*beta, far) for beta in (betas[:2], betas[2:]) for f in (betaincinv, betainccinv)]
    betas, enough = np.vstack([betas, ends]), np.broadcast_to(enough, limits.shape)
    # The distribution is log-concave, so Newton's steps on its logarithm stay on the safe side.
    for _ in range(30):
        if not len(at):
            break
        chance, density = _distribution(limits[at], betas, log)
        with np.errstate(divide="ignore", invalid="ignore"):
            shortfall = np.log(tail / chance)
            # A limit within rounding of -1 has nothing below it, and stays where it is.
            limits[at] += np.where(density > 0, shortfall * chance / density, 0)
        going = (shortfall > 1e-3) & (limits[at] < enough[at])
        at, betas = at[going], betas[:, going]
    return limits


def lowest_limits(
    counts: np.ndarray, tail: float, *, log: bool, against: np.ndarray | None = None
) -> np.ndarray:
    """The lowest of the ``pair_limits`` of distinct groups, as an array of one.

    Given a mask of groups to compare ``against``, it is each group's lowest: infinite if there is
    no other group in the mask.
    """
    events, trials = counts
    others = trials - events
    if against is None:
        rows, columns = _leaders(others, events), _leaders(events, others)
    else:
        rows = np.arange(len(events))
        columns = np.flatnonzero(against)[_leaders(events[against], others[against])]
    lower, upper = _ends(*_whole(counts[:, rows], counts[:, columns]), tail / 2, log)
    floor = np.where(rows[:, None] == columns, np.inf, lower[:, None] - upper)
    floor = floor.reshape(1 if against is None else len(rows), -1)
    lowest = np.full(len(floor), np.inf)
    # The likeliest pairs go first: what they show rules out most others at a glance.
    order = np.argsort(floor, axis=1) + floor.shape[1] * np.arange(len(floor))[:, None]
    for pairs in np.split(order.T, [_LIKELIEST_PAIRS]):
        pairs = pairs[floor.flat[pairs] < lowest]
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            batch = pairs[start : start + _PAIRS_AT_ONCE]
            (i, j), owner = np.divmod(batch, len(columns)), batch // floor.shape[1]
            sides = counts[:, rows[i]], counts[:, columns[j]]
            np.minimum.at(lowest, owner, pair_limits(*sides, tail, log=log, enough=lowest[owner]))
    return lowest


def highest_limits(
    counts: np.ndarray, tail: float, *, log: bool, among: np.ndarray | None = None
) -> np.ndarray:
    """The highest of the ``pair_limits`` of distinct groups, as an array of one.

    Given a mask, it is for each group the highest limit of another ``among`` these minus its own.
    The caller shares the error among all pairs, so it is safe to try only the likeliest.
    """
    groups = np.arange(counts.shape[1])
    rows = groups if among is None else groups[among]
    # A normal approximation ranks the pairs. It is NaN for a ratio with no events on top.
    (lower, upper), (low, high) = (_ends(counts[:, rows], counts, t, log) for t in (tail, 0.5))
    with np.errstate(invalid="ignore"):
        guess = low - high[:, None] - np.hypot(low - lower, (upper - high)[:, None])
    guess[np.isnan(guess) | (rows == groups[:, None])] = -np.inf
    guess = guess.reshape(1 if among is None else len(groups), -1)
    n_tried = min(_LIKELIEST_PAIRS, guess.shape[1])
    pairs = np.argpartition(guess, -n_tried)[:, -n_tried:]
    j, i = np.divmod(pairs + len(rows) * np.arange(len(pairs))[:, None], len(rows))
    limits, distinct = np.full(pairs.shape, -np.inf), rows[i] != j
    sides = counts[:, rows[i[distinct]]], counts[:, j[distinct]]
    limits[distinct] = pair_limits(*sides, tail, log=log)
    return limits.max(axis=1)


def worst_case_gaps(
    tables: Sequence[np.ndarray], rates: Sequence[Rate], tail: float, *, skip_empty: bool = True
) -> tuple[float, float]:
    """An upper limit of the difference and a lower limit of the ratio.

    A group with an empty denominator is left out, as it is of the gap itself; without
    ``skip_empty`` it counts as a rate about which nothing is known.
    """
    counts = _counts(tables, rates, skip_empty)
    if any(each.shape[1] < 2 for each in counts):
        return np.nan, np.nan
    difference, ratio = (
        np.min([lowest_limits(each, tail, log=log) for each in counts], initial=0)
        for log in (False, True)
    )
    return -difference, np.exp(ratio)


def best_case_gaps(
    tables: Sequence[np.ndarray], rates: Sequence[Rate], tail: float
) -> tuple[float, float]:
    """A lower limit of the difference and an upper limit of the ratio."""
    counts = _counts(tables, rates, skip_empty=True)
    if any(each.shape[1] < 2 for each in counts):
        return np.nan, np.nan
    tail /= sum(each.shape[1] * (each.shape[1] - 1) for each in counts)
    difference, ratio = (
        np.max([highest_limits(each, tail, log=log) for each in counts], initial=0)
        for log in (False, True)
    )
    return difference, np.exp(-ratio)


def _counts(
    tables: Sequence[np.ndarray], rates: Sequence[Rate], skip_empty: bool
) -> list[np.ndarray]:
    counts = [np.array([rate.events(t), rate.trials(t)]) for t in tables for rate in rates]
    return [each[:, each[1] > 0] for each in counts] if skip_empty else counts


def _whole(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round to the safe side where weights leave under a row, whose density has no bound."""
    first, second = first.astype(float), second.astype(float)
    first[0, first[0] < _ONE_ROW] = 0
    second[0] = np.where(second[1] - second[0] < _ONE_ROW, second[1], second[0])
    return first, second


def _scaled(rates: np.ndarray, log: bool) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(rates) if log else rates


def _ends(
    first: np.ndarray, second: np.ndarray, tail: float, log: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The exact lower limits of ``first`` and the exact upper limits of ``second``."""
    lower, upper = rate_limits(first[0], first[1], tail), rate_limits(second[0], second[1], tail)
    return _scaled(lower[0], log), _scaled(upper[1], log)


def _leaders(more: np.ndarray, fewer: np.ndarray) -> np.ndarray:
    """The groups that at most one other beats on both counts; that one may be the pair's other."""
    order = np.lexsort((fewer, -more))
    return order[np.tril(fewer[order, None] >= fewer[order], -1).sum(axis=1) < 2]


def _distribution(limits: np.ndarray, betas: np.ndarray, log: bool) -> tuple[np.ndarray, ...]:
    """The chance that the first beta minus the second is below ``limits``, and its derivative."""
    a, b, c, d, first_low, first_high, second_low, second_high = betas[..., None]
    slope, shift = (np.exp(limits[:, None]), 0.0) if log else (1.0, limits[:, None])
    # Only where both have mass: the integrand is smooth there, however unequal the groups are.
    start = np.clip((first_low - shift) / slope, second_low, second_high)
    stop = np.clip((first_high - shift) / slope, second_low, second_high)
    second = start + (stop - start) * (_NODES + 1) / 2
    first = np.clip(slope * second + shift, 0, 1)
    mass = (stop - start) / 2 * _WEIGHTS * _beta_density(c, d, second)
    chance = (mass * betainc(a, b, first)).sum(axis=1) + betainc(d, c, 1 - stop)[:, 0]
    return chance, (mass * _beta_density(a, b, first) * (first if log else 1)).sum(axis=1)


def _beta_density(a: np.ndarray, b: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.exp(xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b))
