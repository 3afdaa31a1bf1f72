"""Standard errors from each row's influence, for figures that are not binomial counts.

An estimate's error is nearly a sum of one term for each row. The products of those terms give the
covariance of any figures on the same rows, and so paired intervals without a bootstrap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from ...data.columns import FEWEST_ROWS
from ...data.partition import Partition
from ...parity.criteria import Rate, quotient

# A rate's variance allows for this many events more than were seen, as Wilson's interval does.
# Otherwise a rate of 0, or two models that agree on a small group, would seem certain.
_UNSEEN_EVENTS = 2


@dataclass(frozen=True)
class Influence:
    """Some figures, each row's term in their errors (rows by figures), and any further variance."""

    values: np.ndarray
    terms: Any
    extra_variance: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Estimates:
    """Figures with their ``slopes`` in those that ``covariance`` describes: the delta method."""

    values: np.ndarray
    slopes: sparse.csr_array
    covariance: sparse.csr_array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, positions: Any) -> "Estimates":
        return Estimates(self.values[positions], self.slopes[positions], self.covariance)

    def __sub__(self, other: Self) -> "Estimates":
        return Estimates(self.values - other.values, self.slopes - other.slopes, self.covariance)

    def __truediv__(self, other: Self) -> "Estimates":
        inverse = quotient(np.ones(len(other)), other.values)
        own, others = map(sparse.diags_array, (inverse, self.values * inverse**2))
        slopes = own @ self.slopes - others @ other.slopes
        return Estimates(self.values * inverse, slopes.tocsr(), self.covariance)

    def repeated(self, position: int, n: int) -> "Estimates":
        return self[np.full(n, position)]

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(((self.slopes @ self.covariance) * self.slopes).sum(axis=1), 0)

    def limits(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        margin = -ndtri(tail) * np.sqrt(self.variance)
        return self.values - margin, self.values + margin

    def columns(self, name: str, tail: float | None) -> dict[str, np.ndarray]:
        """As a table has them."""
        if tail is None:
            return {name: self.values}
        low, high = self.limits(tail)
        return {name: self.values, f"{name}_low": low, f"{name}_high": high}


def jointly(*sets: Sequence[Influence]) -> list[Estimates]:
    """The figures of each set one after another, with a covariance that all sets share."""
    parts = [part for each in sets for part in each]
    terms = sparse.hstack([sparse.csc_array(part.terms) for part in parts], format="csc")
    extra = np.concatenate([np.broadcast_to(x.extra_variance, len(x.values)) for x in parts])
    covariance = (terms.T @ terms + sparse.diags_array(extra)).tocsr()
    values = np.concatenate([part.values for part in parts])
    whole = Estimates(values, sparse.eye_array(len(values), format="csr"), covariance)
    ends = list(accumulate(sum(len(part.values) for part in each) for each in sets))
    return [whole[positions] for positions in np.split(np.arange(len(values)), ends[:-1])]


@dataclass(frozen=True)
class Rows:
    """The rows' weights, and the ``tail`` of the intervals, which is None if none are wanted.

    A row's term in an error grows with its ``spread``: a sampling weight, or the root of a count.
    """

    weight: np.ndarray
    spread: np.ndarray
    tail: float | None

    @classmethod
    def of(
        cls, n: int, weight: np.ndarray | None, squares: np.ndarray | None, tail: float | None
    ) -> Self:
        weight = np.ones(n) if weight is None else weight
        return cls(weight, np.sqrt(weight) if squares is None else weight, tail)

    @property
    def everyone(self) -> Partition:
        return Partition(("all",), ["all"], np.zeros(len(self.weight), np.int8))

    def average(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weight))

    def figure(self, value: float, influence: np.ndarray) -> Influence:
        """One figure, whose error is the mean of the ``influence`` function."""
        terms = np.nan_to_num(influence) * self.spread / self.weight.sum()
        return Influence(np.array([value]), terms[:, None])

    def deviation(self, values: np.ndarray) -> Influence:
        """The standard deviation over all rows."""
        squared = (values - self.average(values)) ** 2
        variance = self.average(squared) if np.ptp(values) else np.nan
        return self.figure(variance**0.5, (squared - variance) / (2 * variance**0.5))

    def rates(
        self, partition: Partition, rate: Rate, positive: np.ndarray, decisions: np.ndarray
    ) -> Influence:
        """Each group's rate. ``decisions`` may be each row's chance of a positive one."""
        cell, chance = 2 * positive, decisions.astype(float)
        events, trials = (
            np.take(counts, cell) * (1 - chance) + np.take(counts, cell + 1) * chance
            for counts in (rate.numerator, rate.denominator)
        )
        values, terms, size = self._quotients(partition, events, trials)
        return Influence(values.clip(0, 1), terms, np.nan_to_num(_UNSEEN_EVENTS / size**2))

    def means(self, partition: Partition, values: np.ndarray) -> Influence:
        """Each group's mean; NaN for a group so small that it would be someone's own value."""
        means, terms, size = self._quotients(partition, values, np.ones(len(values)))
        size, tail = np.fmax(size, 2), self.tail or 0.025
        # Student's limits, since a small group's variance is itself uncertain.
        widening = stdtrit(size - 1, tail) / ndtri(tail) * np.sqrt(size / (size - 1))
        people = partition.totals((self.weight / self.spread) ** 2)
        means = np.where(people < FEWEST_ROWS - 1e-9, np.nan, means)
        return Influence(means, terms @ sparse.diags_array(widening))

    def _quotients(
        self, partition: Partition, events: np.ndarray, trials: np.ndarray
    ) -> tuple[np.ndarray, sparse.csc_array, np.ndarray]:
        """Each group's ``events`` over its ``trials``, the terms, and its effective rows."""
        members, unmixing = _memberships(partition), partition.unmixing(self.weight)
        counted = members if unmixing is None else members @ sparse.csr_array(unmixing.T)
        top, bottom = (counted.T @ (self.weight * x) for x in (events, trials))
        values, ones = quotient(top, bottom), np.ones(len(top))
        entries = counted.tocoo()
        row, group = entries.coords
        leverage = entries.data * self.spread[row] * np.nan_to_num(quotient(ones, bottom))[group]
        size = quotient(ones, np.bincount(group, leverage**2 * trials[row], len(top)))
        if unmixing is not None:  # a regression's error comes from its residuals
            totals = partition.totals(self.weight)
            events = events - members @ np.nan_to_num(quotient(top, totals))
            trials = trials - members @ np.nan_to_num(quotient(bottom, totals))
        errors = events[row] - np.nan_to_num(values)[group] * trials[row]
        return values, sparse.csc_array((leverage * errors, (row, group)), entries.shape), size


def _memberships(partition: Partition) -> sparse.csr_array:
    """Each row's share in each group."""
    n = len(partition.codes)
    codes = np.column_stack([codes for codes, _ in partition.layers])
    shares = np.column_stack([np.ones(n) if x is None else x for _, x in partition.layers])
    starts = np.arange(n + 1) * codes.shape[1]
    matrix = sparse.csr_array((shares.ravel(), codes.ravel(), starts), (n, partition.n_groups + 1))
    return matrix[:, :-1]


def standardized_differences(means: Estimates, deviation: Estimates, reference: int) -> Estimates:
    """Each group's mean less the reference's, in standard deviations of all rows."""
    return (means - means.repeated(reference, len(means))) / deviation.repeated(0, len(means))
