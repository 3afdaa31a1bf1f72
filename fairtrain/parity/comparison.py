"""Whose rates are compared with whose."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import reduce

import numpy as np

from .criteria import Rate, extremes, quotient
from .intervals import best_case_gaps, pair_limits, worst_case_gaps

_MEAN_KS = 0.87  # the mean of Kolmogorov's distribution


@dataclass(frozen=True)
class Comparison:
    """One ``rate``, among the ``groups`` (by default all) of the table numbered ``partition``.

    With a ``reference``, each other group is compared with that one, and only in one direction:
    ``better`` is 1 if a higher rate is better, and -1 if a lower one is. A gap is then negative, or
    its ratio above 1, if all others are better off. ``is_scanned`` says that the table is at the
    cut-off where these very rows show the largest gap.
    """

    rate: Rate
    partition: int
    _: KW_ONLY
    groups: tuple[int, ...] | None = None
    reference: int | None = None
    better: int = 1
    is_scanned: bool = False

    def among(self, by_group: np.ndarray) -> np.ndarray:
        return by_group if self.groups is None else by_group[..., self.groups]

    @property
    def others(self) -> list[int]:
        """The groups that are compared with the reference."""
        return [group for group in self.groups or () if group != self.reference]

    def gaps(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The difference and the ratio, for a table or a stack of them."""
        values = self.rate.values(table)
        if self.reference is None:
            low, high = extremes(self.among(values))
        elif self.better > 0:
            low, high = np.fmin.reduce(values[..., self.others], -1), values[..., self.reference]
        else:
            low, high = values[..., self.reference], np.fmax.reduce(values[..., self.others], -1)
        return high - low, quotient(low, high)

    def chance_gap(self, table: np.ndarray) -> float:
        """The largest difference at any cut-off that the two smallest groups show by chance.

        That is its mean if their scores have one distribution. The table must count rows.
        """
        trials = self.among(self.rate.trials(table))
        return min(_MEAN_KS * float(np.sqrt((1 / np.sort(trials[trials > 0])[:2]).sum())), 1.0)

    def worst_case_gaps(self, table: np.ndarray, tail: float) -> tuple[float, float]:
        """An upper limit of the difference and a lower limit of the ratio.

        A group with no rows counts as a rate about which nothing is known.
        """
        if not self.is_scanned:
            return self._worst_case_gaps(table, tail)
        # The population's worst cut-off is a fixed one, so the cut-offs need not share the error.
        # It may be where the rates' errors are largest, which is at one half.
        halves = table.reshape(-1, 2, 2).mean(axis=2).repeat(2, axis=1)
        return float(self.gaps(table)[0]) + self._worst_case_gaps(halves, tail)[0], 0.0

    def _worst_case_gaps(self, table: np.ndarray, tail: float) -> tuple[float, float]:
        if self.reference is None:
            return worst_case_gaps([self.among(table.T).T], [self.rate], tail, skip_empty=False)
        low, high = self._pairs(table)
        difference, ratio = (pair_limits(low, high, tail, log=x).min() for x in (False, True))
        return -float(difference), float(np.exp(ratio))

    def best_case_gaps(self, table: np.ndarray, tail: float) -> tuple[float, float]:
        """A lower limit of the difference and an upper limit of the ratio."""
        if self.reference is None:
            return best_case_gaps([self.among(table.T).T], [self.rate], tail)
        (low, high), tail = self._pairs(table), tail / len(self.others)
        difference, ratio = (pair_limits(high, low, tail, log=x).max() for x in (False, True))
        with np.errstate(over="ignore"):
            return float(difference), float(np.exp(-ratio))

    def _pairs(self, table: np.ndarray) -> tuple[np.ndarray, ...]:
        """The counts of the sides that must not be too low, and of those beside them."""
        counts = np.array([self.rate.events(table), self.rate.trials(table)])
        sides = counts[:, self.others], counts[:, np.full(len(self.others), self.reference)]
        return sides[:: self.better]


def worst_gaps(
    comparisons: Iterable[Comparison], tables: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The largest difference and the smallest ratio. NaN wins over any number."""
    differences, ratios = zip(*(x.gaps(tables[x.partition]) for x in comparisons), strict=True)
    return reduce(np.maximum, differences), reduce(np.minimum, ratios)
