"""A bound in the reported metric, and the one test of whether confusion tables meet it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .criteria import Criterion, Rate, gaps, is_symmetric, rates_of
from .parameters import check_number
from .stored import public

DEFAULT_DIFFERENCE = 0.02


@public("fairtrain")
class BoundNotMetError(ValueError):
    """``fit`` found no model that meets the bound, or had too few rows to certify one."""


@dataclass(frozen=True)
class Bound:
    """The largest difference and the smallest ratio allowed between the groups' ``rates``."""

    rates: tuple[Rate, ...]
    max_difference: float | None
    min_ratio: float | None

    @classmethod
    def from_parameters(
        cls, criterion: Criterion, max_difference: float | None, min_ratio: float | None
    ) -> Self:
        """Check a user's parameters. With neither limit, the difference is held to 0.02."""
        if max_difference is None and min_ratio is None:
            max_difference = DEFAULT_DIFFERENCE
        for name, limit in (("max_difference", max_difference), ("min_ratio", min_ratio)):
            if limit is not None:
                check_number(name, limit, 0, 1)
        return cls(rates_of(criterion), max_difference, min_ratio)

    @property
    def needs_pos_label(self) -> bool:
        return self.min_ratio is not None or not is_symmetric(self.rates)

    def scaled(self, share: float) -> Self:
        """The bound that allows ``share`` of this one's distance from exact parity."""
        return replace(
            self,
            max_difference=None if self.max_difference is None else share * self.max_difference,
            min_ratio=None if self.min_ratio is None else 1 - share * (1 - self.min_ratio),
        )

    def excess(self, difference: np.ndarray | float, ratio: np.ndarray | float) -> np.ndarray:
        """How far the gaps are beyond the bound: at most 0 if they meet it, infinite for NaN."""
        excess = np.asarray(-np.inf)
        if self.max_difference is not None:
            excess = np.maximum(excess, difference - self.max_difference)
        if self.min_ratio is not None:
            excess = np.maximum(excess, self.min_ratio - ratio)
        return np.where(np.isnan(excess), np.inf, excess)

    def violation(
        self, tables: Sequence[np.ndarray], unconstrained: Sequence[np.ndarray] | None = None
    ) -> np.ndarray:
        """The excess of these tables, one (or one stack) for each partition of the rows.

        Given the ``unconstrained`` model's tables, a model that empties a denominator such as
        precision's is a violation too, above any that a gap can cause.
        """
        violation = self.excess(*gaps(tables, self.rates))
        for table, reference in zip(tables, unconstrained or (), strict=False):
            for rate in self.rates:
                if rate.conditions_on_decisions:
                    short = (1 - rate.trials(table) / fewest_trials(rate, reference)).max(axis=-1)
                    violation = np.where(short > 0, 1 + short, violation)
        return violation

    def describe(self, difference: float, ratio: float) -> str:
        """Name the figures that this bound looks at, as in "difference 0.031 and ratio 0.78"."""
        parts = [f"difference {difference:.4g}"] * (self.max_difference is not None)
        return " and ".join(parts + [f"ratio {ratio:.4g}"] * (self.min_ratio is not None))

    def __str__(self) -> str:
        limits = {"max_difference": self.max_difference, "min_ratio": self.min_ratio}
        stated = ", ".join(f"{name}={x:.4g}" for name, x in limits.items() if x is not None)
        return f"{stated} on {' and '.join(rate.name for rate in self.rates)}"


def fewest_trials(rate: Rate, unconstrained: np.ndarray) -> np.ndarray:
    """The weight that each group must keep in a denominator that the decisions set.

    It is a quarter of what the unconstrained model put there, and more than nothing: selecting
    almost nobody would otherwise be the cheapest way to equal precision.
    """
    return np.maximum(rate.trials(unconstrained) / 4, np.finfo(float).eps * unconstrained.sum())
