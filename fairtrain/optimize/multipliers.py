"""Limits on a problem's constraint values, and the dual programme of an SQP step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.optimize import nnls

# Relative to a step of unit length: how freely a band slides, and how far all limits give way.
# The give keeps limits that coincide, such as 0 <= v <= 0, consistent under rounding.
_SLIDE = 100.0
_GIVE = 1e-6


@dataclass(frozen=True)
class Limits:
    """``lower <= values <= upper``, and in each band ``max - min <= width``.

    A band is a slice of the values and a width. It is held as ``t <= value <= t + width`` with a
    free level t, which takes two rows for each value and not one for each pair. ``offset`` is
    added to the values first.
    """

    lower: np.ndarray
    upper: np.ndarray
    bands: tuple[tuple[slice, float], ...] = ()
    offset: np.ndarray | float = 0.0

    @classmethod
    def within(cls, size: np.ndarray) -> Self:
        return cls(-size, size)

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each inequality: the value that it limits, its sign, and the level's coefficients."""
        index = [np.arange(len(self.lower))] * 2
        index += [index[0][members] for members, _ in self.bands for _ in range(2)]
        side = np.repeat(np.arange(len(index)), [len(part) for part in index])
        sign = 1.0 - 2 * (side % 2)
        levels = (side // 2 == np.arange(1, len(self.bands) + 1)[:, None]) * -sign
        return np.concatenate(index), sign, levels

    def _excess(self, values: np.ndarray) -> np.ndarray:
        values = values + self.offset
        parts = [values - self.upper, self.lower - values]
        for members, width in self.bands:
            centred = values[members] - (values[members].max() + values[members].min()) / 2
            parts += [centred - width / 2, -centred - width / 2]
        return np.concatenate(parts)

    def violation(self, values: np.ndarray) -> float:
        return float(self._excess(values).max(initial=0.0))

    def multipliers(
        self, values: np.ndarray, coupling: np.ndarray, allowance: float = 0.0
    ) -> tuple[np.ndarray, float]:
        """The cheapest m for which ``values - coupling @ m`` is within ``allowance`` of the limits.

        The cost is ``m @ coupling @ m``. Also returns the sum of the inequalities' multipliers,
        which is the price of a unit of violation. This is a least-distance problem, which Lawson
        and Hanson reduce to non-negative least squares.

        Any values beyond the limits' own must not be negative. They get no allowance, do not give
        way, and have no part in the price.
        """
        n_own, n_firm = len(self.lower), len(values) - len(self.lower)
        excess = np.concatenate([self._excess(values[:n_own]) - allowance, -values[n_own:]])
        worst, reach = excess.max(initial=0.0), np.sqrt(coupling.diagonal().max(initial=0.0))
        if worst <= 0 or not reach > 1e-20:  # saturated scores leave no slope to follow
            return np.zeros(len(values)), 0.0
        index, sign, levels = self._rows
        if n_firm:
            index = np.append(index, np.arange(n_own, len(values)))
            sign = np.append(sign, np.full(n_firm, -1))
            levels = np.hstack([levels, np.zeros((len(levels), n_firm))])
        if excess.min() == -np.inf:
            finite = excess > -np.inf
            index, sign, levels, excess = (
                index[finite],
                sign[finite],
                levels[:, finite],
                excess[finite],
            )
        factor, pivots, rank, _ = dpstrf(coupling)
        position = pivots.argsort()[index]
        matrix = np.empty((rank + len(levels) + 2, len(index)))
        matrix[:rank] = factor[:rank, position] * (np.arange(rank)[:, None] <= position)
        matrix[:rank] *= sign / reach
        matrix[rank:-2] = _SLIDE * levels
        matrix[-2] = _GIVE * (index < n_own)
        matrix[-1] = excess / worst
        target = np.zeros(len(matrix))
        target[-1] = 1
        solution, residual = nnls(matrix, target, maxiter=30 * len(index))
        solution *= worst / (reach * max(residual, 1e-12)) ** 2
        price = float(solution[index < n_own].sum())
        return np.bincount(index, sign * solution, len(values)), price


def give(coupling: np.ndarray) -> float:
    """The violation that ``multipliers`` leaves on purpose, for each unit of price."""
    return _GIVE**2 * float(coupling.diagonal().max())


NO_LIMITS = Limits(np.empty(0), np.empty(0))
