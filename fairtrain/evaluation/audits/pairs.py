"""Intervals for the worst of many pairs of rates that have a covariance, and for its change.

As in ``parity.intervals``, showing that the worst pair is fine costs nothing for the number of
pairs, and showing that it is not shares the error among them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ...parity.criteria import quotient
from .influence import Estimates

_RIVALS_TAIL = 0.01  # a pair that is worse than another at this level may still be the worst


@dataclass(frozen=True)
class Pairs:
    """The rates that must not be too ``low``, each beside the one that must not be too ``high``.

    ``is_two_sided`` says that each pair is there in both orders, so that parity is the best that
    can be. ``looks`` is how many independent tries it took to find each pair.
    """

    low: Estimates
    high: Estimates
    is_two_sided: bool
    looks: int

    def intervals(self, tail: float) -> tuple[float, float, float, float]:
        """The low and high limit of the largest difference, then those of the smallest ratio."""
        difference, shared = self.high - self.low, tail / (len(self.low) * self.looks)
        return (
            np.fmax.reduce(difference.limits(shared)[0]).clip(-1, 1),
            difference.limits(tail)[1].max().clip(-1, 1),
            self._ratio_limits(tail)[0].min(),
            np.fmin.reduce(self._ratio_limits(shared)[1]),
        )

    def standings(self, measure: str) -> Estimates:
        """The defined ratios or differences, such that the smallest is the worst."""
        found = self.low / self.high if measure == "ratio" else self.low - self.high
        return found[np.flatnonzero(~np.isnan(found.values))]

    def _ratio_limits(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """Fieller's: the ratios r for which ``low - r * high`` could be 0."""
        low, high, z_squared = self.low, self.high, ndtri(tail) ** 2
        covariance = (low.variance + high.variance - (high - low).variance) / 2
        a = high.values**2 - z_squared * high.variance
        b = low.values * high.values - z_squared * covariance
        root = np.sqrt(np.maximum(b**2 - a * (low.values**2 - z_squared * low.variance), 0))
        lower, upper = quotient(b - root, a), quotient(b + root, a)
        return np.where(a > 0, lower, 0).clip(min=0), np.where(a > 0, upper, np.inf)


def change_interval(before: Pairs, after: Pairs, measure: str, tail: float) -> tuple[float, float]:
    """The limits of the change in the largest "difference" or in the smallest "ratio"."""
    old, new = before.standings(measure), after.standings(measure)
    if not len(old) or not len(new):
        return np.nan, np.nan
    parity = float(measure == "ratio") if before.is_two_sided else np.inf
    low, high = (_least_rise(*x, tail, before.looks, parity) for x in ((old, new), (new, old)))
    return (low, -high) if measure == "ratio" else (high, -low)


def _least_rise(old: Estimates, new: Estimates, tail: float, looks: int, parity: float) -> float:
    """A lower limit of ``min(new) - min(old)``, which is at least ``min(new) - old[i]`` for any i.

    The i that looks smallest was chosen from among its rivals, so they share the error. Near
    ``parity`` all are rivals, and it can be sharper to say that ``min(old)`` is at most that.
    """
    smallest, limit = int(old.values.argmin()), -np.inf
    if old.limits(_RIVALS_TAIL / len(old))[1].min() >= parity:
        tail /= 2
        limit = new.limits(tail)[0].min() - parity
    leads = old - old.repeated(smallest, len(old))
    n_rivals = np.count_nonzero(leads.limits(_RIVALS_TAIL)[0] <= 0)
    rises = new - old.repeated(smallest, len(new))
    return float(max(limit, rises.limits(tail / (n_rivals * looks))[0].min()))
