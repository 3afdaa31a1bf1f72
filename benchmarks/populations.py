"""Populations whose true probabilities are known, and the best group-blind rule in each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.special import expit, softmax

from fairtrain.parity.criteria import gaps, rates_of

_N_NUMBERS, _N_LEVELS = 8, 12
_REFERENCE_ROWS = 60_000  # they are scored in expectation, so even a group of 1% is measured well


@dataclass(frozen=True)
class Rows:
    """``joint`` is each row's true P(group, label | x), of shape (n_rows, n_groups, 2)."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray
    joint: np.ndarray

    def table(self, decisions: np.ndarray) -> np.ndarray:
        """The expected confusion table, as shares of all rows."""
        selected = np.tensordot(decisions.astype(float), self.joint, 1)
        counts = np.stack([self.joint.sum(axis=0) - selected, selected], axis=-1)
        return counts.reshape(-1, 4) / len(decisions)

    def measure(self, decisions: np.ndarray, criterion: str) -> tuple[float, float]:
        """The expected accuracy and gap."""
        table = self.table(decisions)
        return table[:, [0, 3]].sum(), float(gaps([table], rates_of(criterion))[0])

    def ceiling(self, criterion: str, gap: float) -> float:
        """The best accuracy of any rule that sees only x and has at most this gap.

        That is a linear programme. Its dual is minimised in a smoothed form and then evaluated
        exactly, so any error makes the ceiling too high.
        """
        table, rates = self.table(np.zeros(len(self.y))), rates_of(criterion)
        slopes = np.hstack([(self.joint * rate.slopes(table)).sum(axis=2) for rate in rates])
        negative, positive = self.joint.sum(axis=1).T
        scale = np.sqrt(table.sum(axis=1))

        def prices(free: np.ndarray) -> np.ndarray:
            by_rate = free.reshape(len(rates), -1) * scale
            return (by_rate - by_rate.sum(axis=1, keepdims=True) * scale**2).ravel()

        to_prices = np.array([prices(unit) for unit in np.eye(slopes.shape[1])])

        def dual(free: np.ndarray, temperature: float) -> tuple[float, np.ndarray]:
            price = free @ to_prices
            gain = (positive - negative - slopes @ price) / temperature
            size = np.hypot(price, temperature / 30)
            value = temperature * np.logaddexp(0, gain).mean() + gap * size.sum() / 2
            return value, to_prices @ (gap * price / size / 2 - expit(gain) @ slopes / len(gain))

        free = np.zeros(len(to_prices))
        for temperature in (0.03, 0.003):
            free = minimize(dual, free, (temperature,), "BFGS", jac=True, tol=1e-4).x
        return negative.mean() + dual(free, 1e-12)[0]


@dataclass(frozen=True)
class Population:
    """Eight normal columns and one of twelve categories. The label is not linear in them.

    ``tie`` says what tells the groups apart: "linear", "curved" (squares and steps), "crossed"
    (products of columns) or "categories". ``direct`` is the spread of the groups' own effects on
    the label's log-odds.
    """

    seed: int
    shares: tuple[float, ...]
    tie: str
    positives: float
    direct: float = 0.0

    def _terms(self, numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
        first, last = numbers[:, :4], numbers[:, 4:]
        return {
            "linear": lambda: numbers,
            "curved": lambda: np.hstack([1.6 * (abs(first) - 0.8), np.sign(last)]),
            "crossed": lambda: np.hstack([first, 1.6 * np.tanh(first * last)]),
            "categories": lambda: np.hstack([first, 2 * np.eye(_N_LEVELS)[levels]]),
        }[self.tie]()

    def _scores(self, n_rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """X, and the log-odds of each group and of the label in each, before their intercepts."""
        fixed, rng = np.random.default_rng(self.seed), np.random.default_rng([self.seed, seed])
        numbers, levels = rng.normal(size=(n_rows, _N_NUMBERS)), rng.choice(_N_LEVELS, n_rows)
        terms, n_groups = self._terms(numbers, levels), len(self.shares)
        of_groups = terms @ fixed.normal(0, 0.45, (terms.shape[1], n_groups))
        of_label = terms @ fixed.normal(0, 0.45, terms.shape[1])
        of_label += numbers @ fixed.normal(0, 0.4, _N_NUMBERS) + numbers[:, 0] * numbers[:, 1] / 2
        X = pd.DataFrame(numbers).add_prefix("x")
        X["kind"] = pd.Categorical.from_codes(levels, [f"k{k}" for k in range(_N_LEVELS)])
        return X, of_groups, of_label[:, None] + fixed.normal(0, self.direct, n_groups)

    @cached_property
    def _intercepts(self) -> tuple[np.ndarray, float]:
        _, of_groups, of_label = self._scores(20_000, 10**6)
        shifts = np.zeros(len(self.shares))
        for _ in range(30):
            chances = softmax(of_groups + shifts, axis=1)
            shifts += np.log(self.shares / chances.mean(axis=0))

        def surplus(shift: float) -> float:
            return (chances * expit(of_label + shift)).sum(axis=1).mean() - self.positives

        return shifts, brentq(surplus, -20, 20)

    def draw(self, n_rows: int, seed: int) -> Rows:
        (X, of_groups, of_label), (shifts, shift) = self._scores(n_rows, seed), self._intercepts
        chances, positive = softmax(of_groups + shifts, axis=1), expit(of_label + shift)
        joint = chances[..., None] * np.stack([1 - positive, positive], axis=-1)
        draws = np.random.default_rng([self.seed, seed, 1]).random((n_rows, 1))
        cells = (joint.reshape(n_rows, -1).cumsum(axis=1)[:, :-1] < draws).sum(axis=1)
        return Rows(X, cells % 2, cells // 2, joint)

    def reference(self) -> Rows:
        """The rows that stand for the population."""
        return self.draw(_REFERENCE_ROWS, 10**6 + 1)


_FIVE = (0.8, 0.12, 0.05, 0.02, 0.01)
_TWELVE = (0.3, 0.2, 0.12, 0.1, 0.08, 0.06, 0.04, 0.03, 0.03, 0.02, 0.01, 0.01)

# Defaults are chosen on these, and figures are reported on the others.
TUNING = {
    "2 linear": Population(1, (0.7, 0.3), "linear", 0.3, 0.5),
    "3 crossed": Population(2, (0.75, 0.2, 0.05), "crossed", 0.15),
    "4 curved": Population(3, (0.6, 0.3, 0.08, 0.02), "curved", 0.5, 0.3),
    "5 linear": Population(4, _FIVE, "linear", 0.4),
    "8 categories": Population(5, (0.4, 0.2, 0.15, 0.1, 0.06, 0.04, 0.03, 0.02), "categories", 0.3),
}
REPORTING = {
    "2 crossed": Population(11, (0.5, 0.5), "crossed", 0.5),
    "2 curved, one small": Population(12, (0.97, 0.03), "curved", 0.25, 0.3),
    "3 linear, rare label": Population(13, (0.6, 0.3, 0.1), "linear", 0.03),
    "4 categories": Population(14, (0.85, 0.1, 0.04, 0.01), "categories", 0.25, 0.3),
    "5 curved": Population(15, _FIVE, "curved", 0.35),
    "6 crossed": Population(16, (0.3, 0.25, 0.2, 0.15, 0.07, 0.03), "crossed", 0.1, 0.3),
    "6 linear, equal": Population(17, (1 / 6,) * 6, "linear", 0.5, 0.3),
    "12 linear": Population(18, _TWELVE, "linear", 0.4),
}
