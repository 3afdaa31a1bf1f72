"""Signs and orderings of coefficients, which every iterate of a solver keeps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

ZERO = -1  # as a reference, the number 0 and not a coefficient
_TIE = 1e-12  # relative; rounding leaves coefficients that were equal about this far apart


@dataclass(frozen=True)
class Order:
    """The inequalities ``sign * (theta[index] - theta[reference]) >= 0``.

    No coefficient is an ``index`` twice, and references form no cycle. The feasible set is a cone
    that holds every constant model, so scaling a model or moving its intercept stays inside it.
    """

    index: np.ndarray
    reference: np.ndarray
    sign: np.ndarray

    @classmethod
    def of_signs(cls, signs: np.ndarray) -> Self:
        """From 1, -1 or 0 for each of the first coefficients."""
        index = np.flatnonzero(signs)
        return cls(index, np.full(len(index), ZERO), signs[index].astype(float))

    @classmethod
    def of_chains(cls, chains: list[np.ndarray]) -> Self:
        """Each chain lists coefficients from the least to the greatest."""
        pairs = [pair for chain in chains for pair in zip(chain[1:], chain, strict=False)]
        index, reference = np.array(pairs, dtype=int).reshape(-1, 2).T
        return cls(index, reference, np.ones(len(index)))

    def __len__(self) -> int:
        return len(self.index)

    def slack(self, theta: np.ndarray) -> np.ndarray:
        """The left side of each inequality."""
        return self.sign * (theta[self.index] - np.append(theta, 0)[self.reference])

    def is_active(self, theta: np.ndarray) -> np.ndarray:
        return self.slack(theta) <= _TIE * np.abs(theta[self.index])

    def matrix(self, chosen: np.ndarray, width: int) -> np.ndarray:
        """The rows that give the ``slack`` of the chosen inequalities."""
        sign = self.sign[chosen]
        rows, matrix = np.arange(len(sign)), np.zeros((len(sign), width + 1))
        matrix[rows, self.index[chosen]], matrix[rows, self.reference[chosen]] = sign, -sign
        return matrix[:, :width]

    def enforced(self, theta: np.ndarray, tight: np.ndarray | bool = False) -> np.ndarray:
        """With each broken inequality, and each ``tight`` one, made an exact equality."""
        for _ in range(len(self)):
            slack = self.slack(theta)
            if not (wrong := (slack < 0) | (tight & (slack > 0))).any():
                break
            theta = theta.copy()
            theta[self.index[wrong]] = np.append(theta, 0)[self.reference[wrong]]
        return theta

    def longest_step(self, theta: np.ndarray, direction: np.ndarray) -> float:
        """The greatest t for which ``theta + t * direction`` is feasible, but for rounding."""
        change = self.slack(direction)
        sizes = np.abs(theta[self.index]) + np.abs(direction[self.index])
        falls = change < -_TIE * sizes
        return float((np.maximum(self.slack(theta), 0)[falls] / -change[falls]).min(initial=np.inf))


NO_ORDER = Order.of_signs(np.empty(0))
