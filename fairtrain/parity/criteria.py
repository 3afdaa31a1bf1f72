"""The criteria table: the one place that says what each fairness criterion means.

A confusion table is a ``(n_groups, 4)`` array of weighted counts in the order TN, FP, FN, TP,
that is, at index ``2 * label + decision``. A rate is a numerator and a denominator over those
four counts, and a criterion is a tuple of rates. Leading axes broadcast, so a stack of tables is
judged in one call.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

Counts = tuple[int, ...]
Criterion = str | Sequence[str]

COUNT_NAMES = ("true_negatives", "false_positives", "false_negatives", "true_positives")


def quotient(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


@dataclass(frozen=True)
class Rate:
    """A share of rows: 0/1 weights over (TN, FP, FN, TP) for its numerator and denominator."""

    name: str
    numerator: Counts
    denominator: Counts

    def events(self, table: np.ndarray) -> np.ndarray:
        return _add_up(table, self.numerator)

    def trials(self, table: np.ndarray) -> np.ndarray:
        return _add_up(table, self.denominator)

    def values(self, table: np.ndarray) -> np.ndarray:
        """The rate of each group, NaN where it has no rows in the denominator."""
        return quotient(self.events(table), self.trials(table))

    def slopes(self, table: np.ndarray) -> np.ndarray:
        """How each group's rate moves when a unit of weight turns to a positive decision.

        The result has shape ``(n_groups, 2)``, by the label of the row whose decision turns.
        """
        values, trials = self.values(table)[..., None], self.trials(table)[..., None]
        return quotient(_turn(self.numerator) - values * self.trial_slopes, trials)

    @property
    def trial_slopes(self) -> np.ndarray:
        """The same for the denominator alone."""
        return _turn(self.denominator)

    @property
    def conditions_on_decisions(self) -> bool:
        """Whether the model's own decisions set the denominator, as they do for precision."""
        return self.denominator[0::2] != self.denominator[1::2]

    @property
    def reads_labels(self) -> bool:
        """Whether a row's label matters to the rate, as it does not to the selection rate."""
        return (self.numerator[:2], self.denominator[:2]) != (
            self.numerator[2:],
            self.denominator[2:],
        )

    def mirrors(self, other: "Rate") -> bool:
        """Whether swapping the two classes turns this rate into ``other`` or ``1 - other``."""
        complement = tuple(d - n for n, d in zip(other.numerator, other.denominator, strict=True))
        return self.denominator[::-1] == other.denominator and self.numerator[::-1] in (
            other.numerator,
            complement,
        )


def _add_up(table: np.ndarray, counts: Counts) -> np.ndarray:
    # Plain additions round alike for one table and for a stack, which a BLAS product need not.
    return reduce(np.add, [table[..., index] for index in range(4) if counts[index]])


def _turn(counts: Counts) -> np.ndarray:
    return np.array([counts[1] - counts[0], counts[3] - counts[2]], dtype=float)


RATES = {
    rate.name: rate
    for rate in (
        Rate("base_rate", (0, 0, 1, 1), (1, 1, 1, 1)),
        Rate("selection_rate", (0, 1, 0, 1), (1, 1, 1, 1)),
        Rate("true_positive_rate", (0, 0, 0, 1), (0, 0, 1, 1)),
        Rate("false_positive_rate", (0, 1, 0, 0), (1, 1, 0, 0)),
        Rate("false_negative_rate", (0, 0, 1, 0), (0, 0, 1, 1)),
        Rate("accuracy", (1, 0, 0, 1), (1, 1, 1, 1)),
        Rate("precision", (0, 0, 0, 1), (0, 1, 0, 1)),
        Rate("negative_predictive_value", (1, 0, 0, 0), (1, 0, 1, 0)),
    )
}
_NEGATIVE_SELECTION = Rate("selection_rate", (1, 0, 1, 0), (1, 1, 1, 1))

CRITERIA = {
    "demographic_parity": ("selection_rate",),
    "equal_opportunity": ("true_positive_rate",),
    "predictive_equality": ("false_positive_rate",),
    "equalized_odds": ("true_positive_rate", "false_positive_rate"),
    "accuracy_parity": ("accuracy",),
    "predictive_parity": ("precision",),
    "sufficiency": ("precision", "negative_predictive_value"),
}


def selection_rate_of(favours_positive: bool) -> Rate:
    """The share of the favourable decision."""
    return RATES["selection_rate"] if favours_positive else _NEGATIVE_SELECTION


def rates_of(criterion: Criterion) -> tuple[Rate, ...]:
    """The distinct rates that one criterion, or a list of them, holds equal."""
    names: Sequence[Any] = criterion if isinstance(criterion, list | tuple) else [criterion]
    if not names or not all(isinstance(name, str) and name in CRITERIA for name in names):
        raise ValueError(
            f"criterion must be one of {list(CRITERIA)} or a list of them; got {criterion!r}."
        )
    wanted = {rate for name in names for rate in CRITERIA[name]}
    return tuple(rate for rate in RATES.values() if rate.name in wanted)


def is_symmetric(rates: Sequence[Rate]) -> bool:
    """Whether the difference over these rates is the same whichever class is the positive one."""
    return all(any(rate.mirrors(other) for other in rates) for rate in rates)


def extremes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest rate over groups; NaN unless at least two groups have one."""
    comparable = np.where((values == values).sum(axis=-1) >= 2, 1.0, np.nan)
    return np.fmin.reduce(values, axis=-1) * comparable, np.fmax.reduce(values, axis=-1)


def gaps(tables: Iterable[np.ndarray], rates: Sequence[Rate]) -> tuple[np.ndarray, np.ndarray]:
    """The difference (max - min) and the ratio (min / max), each the worst over tables and rates.

    There is one table for each way of dividing the rows into groups. NaN wins over any number.
    """
    spans = [extremes(rate.values(table)) for table in tables for rate in rates]
    difference = reduce(np.maximum, [high - low for low, high in spans])
    ratio = reduce(np.minimum, [quotient(low, high) for low, high in spans])
    return difference, ratio
