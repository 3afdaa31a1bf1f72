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
        low, high = self.low, self.high
        if self.is_two_sided:  # a group beside itself stands for parity, which is known exactly
            largest = np.nan_to_num(low.values).argmax()
            low, high = low.followed_by(low[[largest]]), high.followed_by(low[[largest]])
        found = low / high if measure == "ratio" else low - high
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
    low, high = _least_rise(old, new, tail, before.looks), -_least_rise(new, old, tail, after.looks)
    return (low, high) if measure == "ratio" else (-high, -low)


def _least_rise(old: Estimates, new: Estimates, tail: float, looks: int) -> float:
    """A lower limit of ``min(new) - min(old)``, which is at least ``min(new) - old[i]`` for any i.

    The i is chosen from among the rivals for the smallest, so they share the error. The likeliest
    to serve are the one that looks smallest, and the one that is most surely small.
    """
    smallest = int(old.values.argmin())
    leads = old - old.repeated(smallest, len(old))
    rivals = np.flatnonzero(leads.limits(_RIVALS_TAIL)[0] <= 0)
    tail /= len(rivals) * looks
    surest = rivals[old[rivals].limits(tail)[1].argmin()]
    rises = (new - old.repeated(i, len(new)) for i in {smallest, surest})
    return max(float(rise.limits(tail)[0].min()) for rise in rises)
