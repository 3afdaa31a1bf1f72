"""What fairness allows the next split: what is left of the bound, or a price for each gap.

Let two strata hold shares of a leaf that differ by d, and of one of its sides by r. The two sides
then add ``max(|d| / 2, |r - d / 2|)`` to the strata's total variation, where the leaf added
``|d| / 2``. So a split is judged by each stratum's *imbalance*: its share of one side, less half
its share of the leaf.
"""

from abc import ABC, abstractmethod

import numpy as np

from ..parity.constraints import ROUNDING
from .bound import total_variations
from .strata import Strata


class Budget(ABC):
    """``held`` is each stratum's share of the leaf. ``shares`` are those above each cutoff."""

    def __init__(self, strata: Strata, held: np.ndarray) -> None:
        self.strata, self.held = strata, held
        self.widths = [0.0] * len(strata.bands)

    def imbalance(self, shares: np.ndarray) -> np.ndarray:
        return np.asarray((shares.T - self.held / 2).T)

    def bands(self, aim: float) -> tuple[tuple[slice, float], ...]:
        """The steered strata of each band, and the range of imbalances to aim at."""
        ends = [np.searchsorted(self.strata.steered, [x.start, x.stop]) for x in self.strata.bands]
        pairs = zip(ends, self.widths, strict=True)
        return tuple((slice(*x), aim * width) for x, width in pairs if x[1] - x[0] > 1)

    @abstractmethod
    def best_cutoff(
        self, shares: np.ndarray, gains: np.ndarray, to_beat: float
    ) -> tuple[int | None, float]:
        """The best cutoff and its merit; None if there is none with more than ``to_beat``."""

    def is_settled(self, shares: np.ndarray) -> bool:
        """Whether a search whose steps have become short may end at this split."""
        return True


class Bounded(Budget):
    """The split may use the part ``spend`` of what each pair of strata has left of ``limit``."""

    def __init__(
        self, strata: Strata, table: np.ndarray, leaf: int, limit: float, spend: float
    ) -> None:
        super().__init__(strata, table[leaf])
        self.slack = []
        for band in strata.bands:
            left = np.maximum(limit - total_variations(table[:, band]), 0)
            slack = spend * left + total_variations(table[[leaf], band]) - ROUNDING
            np.fill_diagonal(slack, np.inf)
            self.slack.append(slack)
        self.widths = [float(np.clip(slack.min(), 0, 1)) for slack in self.slack]

    def best_cutoff(
        self, shares: np.ndarray, gains: np.ndarray, to_beat: float
    ) -> tuple[int | None, float]:
        imbalance, is_open = self.imbalance(shares), gains > to_beat
        for band, slack in zip(self.strata.bands, self.slack, strict=True):
            # The two strata that lie furthest apart rule out most cutoffs at a glance.
            values = imbalance[band]
            is_open &= np.ptp(values, axis=0) <= slack[values.argmax(axis=0), values.argmin(axis=0)]
        candidates = np.flatnonzero(is_open)
        for at in candidates[np.argsort(-gains[candidates], kind="stable")]:
            if self.is_settled(shares[:, at]):
                return int(at), float(gains[at])
        return None, to_beat

    def is_settled(self, shares: np.ndarray) -> bool:
        values, pairs = self.imbalance(shares), zip(self.strata.bands, self.slack, strict=True)
        return all((values[band, None] - values[band] <= slack).all() for band, slack in pairs)


class Priced(Budget):
    """The split pays ``weight`` times what it adds to the fairness loss."""

    def __init__(self, strata: Strata, table: np.ndarray, leaf: int, weight: float) -> None:
        super().__init__(strata, table[leaf])
        self.weight = weight
        self.widths = [0.0 if weight else 1.0] * len(strata.bands)

    def best_cutoff(
        self, shares: np.ndarray, gains: np.ndarray, to_beat: float
    ) -> tuple[int | None, float]:
        held = self.held[:, None]
        added = sum(mean_distances(self.strata, x) for x in (shares, held - shares))
        merits = gains - self.weight * (added - mean_distances(self.strata, held))
        at = int(merits.argmax())
        return (at, float(merits[at])) if merits[at] > to_beat else (None, to_beat)


def mean_distances(strata: Strata, shares: np.ndarray) -> np.ndarray:
    """For each column, the distance between two strata's shares, averaged over pairs and bands."""
    total = np.zeros(shares.shape[1])
    for band in strata.bands:
        if (n := band.stop - band.start) > 1:
            total += np.arange(1 - n, n, 2) @ np.sort(shares[band], axis=0) / (n * (n - 1) / 2)
    return total / len(strata.bands)
