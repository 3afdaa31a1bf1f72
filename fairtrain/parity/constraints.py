"""Constraints on the groups' rates. Each kind says here, once, all that any solver asks of it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from .comparison import Comparison

# An expected rate is a sum of fractions, so exact parity holds only to rounding. A linear
# programme tightens a limit by this much, and the limit then holds as reported.
ROUNDING = 1e-9
_TINY = 1e-9  # keeps a logarithm finite
_LOWEST_RATE = 1e-4  # rates that are all zero have no ratio, so a programme keeps them above this

Tables: TypeAlias = Sequence[np.ndarray]


@dataclass(frozen=True)
class Constraint(Comparison, ABC):
    """A requirement on the rates that a ``Comparison`` names."""

    @abstractmethod
    def excess(self, table: np.ndarray) -> np.ndarray:
        """The check of a confusion table, or of a stack of them: at most 0 if it is met."""

    @abstractmethod
    def linearised(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A value for each group, and its ``Rate.slopes``. ``limits`` applies to the values."""

    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """The least that a value may be, and the widest that their range may be.

        With a reference, the range counts only from its value to a worse one.
        """

    def programme_rows(self) -> list[tuple[float, float, float]]:
        """Rows (a, b, c) of ``a * lowest rate + b * highest rate <= c``."""
        return []

    def certified_excess(self, table: np.ndarray, tail: float) -> float:
        """The population's excess is above this with a probability of at most ``tail``."""
        return -np.inf

    def tightened(self, share: float) -> Self:
        """The constraint that allows ``share`` of this one's distance from exact parity."""
        return self


@dataclass(frozen=True)
class Gap(Constraint):
    """A limit on how far the groups' rates lie apart."""

    limit: float

    @abstractmethod
    def beyond(
        self, difference: np.ndarray | float, ratio: np.ndarray | float
    ) -> np.ndarray | float:
        """The excess of these gaps."""

    def excess(self, table: np.ndarray) -> np.ndarray:
        return np.asarray(self.beyond(*self.gaps(table)))

    def certified_excess(self, table: np.ndarray, tail: float) -> float:
        return float(self.beyond(*self.worst_case_gaps(table, tail)))


class Difference(Gap):
    """The highest rate is at most ``limit`` above the lowest."""

    def beyond(
        self, difference: np.ndarray | float, ratio: np.ndarray | float
    ) -> np.ndarray | float:
        return difference - self.limit

    def linearised(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.rate.values(table), self.rate.slopes(table)

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf, self.limit

    def programme_rows(self) -> list[tuple[float, float, float]]:
        return [(-1, 1, max(self.limit - ROUNDING, 0))] if self.limit < 1 else []

    def tightened(self, share: float) -> Self:
        return replace(self, limit=share * self.limit)


class Ratio(Gap):
    """The lowest rate is at least ``limit`` times the highest: a difference of logarithms."""

    def beyond(
        self, difference: np.ndarray | float, ratio: np.ndarray | float
    ) -> np.ndarray | float:
        return self.limit - ratio

    def linearised(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _in_logs(self.rate.values(table), self.rate.slopes(table))

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf, -float(np.log(self.limit or _TINY))

    def programme_rows(self) -> list[tuple[float, float, float]]:
        rows = [(-1.0, min(self.limit + ROUNDING, 1), 0.0), (-1.0, 0.0, -_LOWEST_RATE)]
        return rows if self.limit else []

    def tightened(self, share: float) -> Self:
        return replace(self, limit=1 - share * (1 - self.limit))


@dataclass(frozen=True)
class Floor(Constraint):
    """Each group keeps ``fewest`` of its weight in a denominator that the decisions set.

    Selecting almost nobody would otherwise be the cheapest way to equal precision.
    """

    fewest: np.ndarray

    @classmethod
    def under(cls, comparison: Comparison, unconstrained: np.ndarray) -> Self:
        """A quarter of what the unconstrained model put there, and more than nothing."""
        least = np.finfo(float).eps * unconstrained.sum()
        fewest = np.maximum(comparison.rate.trials(unconstrained) / 4, least)
        return cls(**vars(comparison), fewest=fewest)

    def excess(self, table: np.ndarray) -> np.ndarray:
        """A shortfall ranks behind any gap, whose excess is at most 1."""
        short = (1 - self.among(self.rate.trials(table) / self.fewest)).max(axis=-1)
        return np.where(short > 0, 1 + short, -np.inf)

    def linearised(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = self.rate.trial_slopes / self.fewest[:, None]
        return _in_logs(self.rate.trials(table) / self.fewest, slopes)

    @property
    def limits(self) -> tuple[float, float]:
        return 0.05, np.inf  # 5% above the floor, since smoothed counts are not exact


def violation(constraints: Sequence[Constraint], tables: Tables) -> np.ndarray:
    """The largest excess, given one table (or stack) for each partition; infinite for NaN."""
    worst = functools.reduce(np.maximum, [x.excess(tables[x.partition]) for x in constraints])
    return np.where(np.isnan(worst), np.inf, worst)


def tightened(constraints: Sequence[Constraint], share: float) -> list[Constraint]:
    return [constraint.tightened(share) for constraint in constraints]


def _in_logs(values: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.log(values + _TINY), slopes / (values[:, None] + _TINY)
