"""A bound as the user states it, and the constraints that it stands for."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..utils.parameters import check_number
from .comparison import Comparison, worst_gaps
from .constraints import Constraint, Difference, Floor, Gap, Ratio, Tables
from .criteria import Criterion, Rate, is_symmetric, rates_of

DEFAULT_DIFFERENCE = 0.02


@dataclass(frozen=True)
class Bound:
    """The largest difference and the smallest ratio allowed between the groups' ``rates``.

    Without ``comparisons``, all groups of each table are compared. ``scope`` names them in words.
    """

    rates: tuple[Rate, ...]
    max_difference: float | None
    min_ratio: float | None
    comparisons: tuple[Comparison, ...] = ()
    scope: str = ""

    @classmethod
    def from_parameters(
        cls, criterion: Criterion, max_difference: float | None, min_ratio: float | None
    ) -> Self:
        """Check a user's parameters. With neither limit, the difference is held to 0.02."""
        if max_difference is None and min_ratio is None:
            max_difference = DEFAULT_DIFFERENCE
        bound = cls(rates_of(criterion), max_difference, min_ratio)
        for name, limit in bound.stated.items():
            check_number(name, limit, 0, 1)
        return bound

    @property
    def stated(self) -> dict[str, float]:
        limits = {"max_difference": self.max_difference, "min_ratio": self.min_ratio}
        return {name: limit for name, limit in limits.items() if limit is not None}

    @property
    def needs_pos_label(self) -> bool:
        return self.min_ratio is not None or not is_symmetric(self.rates)

    def compared(self, n_tables: int) -> tuple[Comparison, ...]:
        return self.comparisons or tuple(
            Comparison(rate, partition) for partition in range(n_tables) for rate in self.rates
        )

    def gaps(self, tables: Tables) -> tuple[np.ndarray, np.ndarray]:
        """The difference and the ratio, each the worst over the comparisons."""
        return worst_gaps(self.compared(len(tables)), tables)

    def _limits_on(self, comparison: Comparison) -> list[Gap]:
        kinds = {"max_difference": Difference, "min_ratio": Ratio}
        return [kinds[name](**vars(comparison), limit=x) for name, x in self.stated.items()]

    def constraints(self, unconstrained: Tables) -> list[Constraint]:
        """One for each comparison and limit, given the unconstrained model's tables."""
        found: list[Constraint] = []
        for comparison in self.compared(len(unconstrained)):
            found += self._limits_on(comparison)
            if comparison.rate.conditions_on_decisions:
                found.append(Floor.under(comparison, unconstrained[comparison.partition]))
        return found

    def excess(self, difference: np.ndarray | float, ratio: np.ndarray | float) -> np.ndarray:
        """For gaps that come without tables: at most 0 if they meet the bound, infinite for NaN."""
        limits = self._limits_on(Comparison(self.rates[0], 0))
        worst = functools.reduce(np.maximum, [gap.beyond(difference, ratio) for gap in limits])
        return np.where(np.isnan(worst), np.inf, worst)

    def share_used(self, tables: Tables) -> float:
        """The gaps as a multiple of what the limits allow. A limit of exact parity has none."""
        difference, ratio = self.gaps(tables)
        room = None if self.min_ratio is None else 1 - self.min_ratio
        shares = [x / y for x, y in [(difference, self.max_difference), (1 - ratio, room)] if y]
        return float(np.nanmax([0.0, *shares]))

    def describe(self, difference: float | np.ndarray, ratio: float | np.ndarray) -> str:
        """Name the figures that this bound looks at, as in "difference 0.031 and ratio 0.78"."""
        figures = {
            "max_difference": f"difference {difference:.4g}",
            "min_ratio": f"ratio {ratio:.4g}",
        }
        return " and ".join(figures[name] for name in self.stated)

    def __str__(self) -> str:
        stated = ", ".join(f"{name}={limit:.4g}" for name, limit in self.stated.items())
        return f"{stated} on {' and '.join(rate.name for rate in self.rates)}{self.scope}"

    def sweep(
        self, unconstrained: Tables, n_points: int, noise: float = 0.0
    ) -> tuple[str, list[float]]:
        """The limit that the user set, and values for it from no constraint to a tight one.

        The first allows anything, and the others divide the distance from the unconstrained gap to
        parity evenly. They stop short of exact parity, which often only a constant meets, and of
        the gap that is ``noise``.
        """
        difference, ratio = self.gaps(unconstrained)
        if self.max_difference is None:
            start = float(np.nan_to_num(ratio))
            name, free, stop = "min_ratio", 0.0, max(0.98, 1 - (1 - start) / n_points)
        else:
            start = float(np.nan_to_num(difference, nan=1.0))
            name, free, stop = "max_difference", 1.0, min(0.005, start / n_points)
            stop = max(stop, min(noise, start / 2))
        return name, [free, *(float(f"{x:.4g}") for x in np.linspace(start, stop, n_points)[1:])]
