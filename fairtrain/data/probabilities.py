"""Groups that are known only as each row's probabilities, such as BISG's of race.

There are two estimates of a group's counts. Weighting the rows by their probabilities understates a
disparity. Regressing each count on the probabilities is unbiased if they are tied to a decision
only through the true group, and overstates it if they also act directly (Elzayn et al. 2023).
"""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..utils.notices import listing
from .partition import Partition, confusion_table

ESTIMATES = WEIGHTED, REGRESSION = "weighted", "regression"
ASSUMPTION = (
    "These are estimates. They assume that the probabilities are calibrated, and tied to the "
    "decisions only through the true group."
)

_ROUNDING = 0.005  # for each column, as when they are stored with two decimals
# Of a group's variance. Below it, the regression multiplies any flaw in them by over twenty.
_LEAST_EXPLAINED = 0.05


@dataclass(frozen=True)
class EstimatedPartition(Partition):
    """Each stratum has a group for each column of ``probabilities``; ``codes`` is the likeliest."""

    _: KW_ONLY
    probabilities: np.ndarray
    estimate: str = WEIGHTED

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, codes=self.codes[rows], probabilities=self.probabilities[rows])

    @cached_property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        first = self.codes - self.codes % self.probabilities.shape[1]
        is_known = self.codes < self.n_groups
        return [
            (np.where(is_known, first + group, self.codes), np.ascontiguousarray(column))
            for group, column in enumerate(self.probabilities.T)
        ]

    def unmixing(self, weight: np.ndarray | None) -> np.ndarray | None:
        """``diag(sizes) @ inv(P.T @ P)``, which is block diagonal over the strata."""
        if self.estimate == WEIGHTED:
            return None
        size = self.n_groups + 1
        gram = np.zeros(size * size)
        for rows, first in self.layers:
            for columns, second in self.layers:
                products = first * second * (1 if weight is None else weight)
                gram += np.bincount(rows * np.intp(size) + columns, products, len(gram))
        known = gram.reshape(size, size)[:-1, :-1]
        return known.sum(axis=1)[:, None] * np.linalg.pinv(known, 1e-12, hermitian=True)

    def table(
        self, positive: np.ndarray, decisions: np.ndarray, weight: np.ndarray | None = None
    ) -> np.ndarray:
        mass = 1.0 if weight is None else weight
        table = np.sum(
            [
                confusion_table(codes, self.n_groups, positive, decisions, mass * shares)
                for codes, shares in self.layers
            ],
            axis=0,
        )
        if (unmixing := self.unmixing(weight)) is None:
            return table
        # An estimated count can be negative, or exceed its label's total.
        counts = (unmixing @ table).reshape(-1, 2, 2)
        totals = np.maximum(counts.sum(axis=2, keepdims=True), 0)
        return counts.clip(0, totals).reshape(-1, 4)

    def totals(self, weight: np.ndarray | None = None) -> np.ndarray:
        mass, size = 1.0 if weight is None else weight, self.n_groups + 1
        return np.sum([np.bincount(c, mass * x, size)[:-1] for c, x in self.layers], axis=0)

    def explained(self, weight: np.ndarray | None) -> np.ndarray:
        """For each column, the share of its group's variance that it explains, if calibrated."""
        is_known = self.codes < self.n_groups
        chances, weight = self.probabilities[is_known], None if weight is None else weight[is_known]
        mean, square = (np.average(x, axis=0, weights=weight) for x in (chances, chances**2))
        return (square - mean**2) / np.maximum(mean * (1 - mean), 1e-300)

    def known(self) -> Partition:
        """The rows whose group has a probability of 1."""
        codes = np.where(self.probabilities.max(axis=1) == 1, self.codes, self.n_groups)
        return Partition(self.columns, self.labels, codes.astype(self.codes.dtype))

    def check_informative(self, weight: np.ndarray | None) -> None:
        assert self.grouping is not None
        names, explained = self.grouping.probabilities, self.explained(weight)
        compared = {group % len(names) for groups in self.compared for group in groups}
        if weak := [group for group in sorted(compared) if explained[group] < _LEAST_EXPLAINED]:
            raise ValueError(
                f"The probabilities {listing(names[group] for group in weak)} say almost nothing "
                f"of who is in the group: they explain at most {explained[weak].max():.1%} of its "
                f"variance, and an estimate needs {_LEAST_EXPLAINED:.0%}. Add them to another "
                "column, or leave rare groups out with min_group_size."
            )


def read_probabilities(
    columns: dict[Any, Any], strata: Partition | None, missing_groups: str
) -> EstimatedPartition:
    """From the named columns, and the partition that they are compared ``within``."""
    names = list(columns)
    try:
        chances = np.column_stack([np.asarray(x, dtype=float) for x in columns.values()])
    except (TypeError, ValueError):
        raise ValueError(f"The probabilities {listing(names)} must be numbers.") from None
    is_missing, sums = np.isnan(chances).any(axis=1), chances.sum(axis=1)
    if missing_groups == "raise" and is_missing.any():
        raise ValueError(
            f"The probabilities {listing(names)} are missing in {is_missing.sum()} of {len(sums)} "
            'rows. Fill them in, or set missing_groups="ignore" to leave those rows out of the '
            "comparison of groups."
        )
    is_wrong = (np.abs(sums - 1) > _ROUNDING * len(names) + 1e-9) | (chances < 0).any(axis=1)
    if is_wrong.any():
        raise ValueError(
            f"The probabilities {listing(names)} must lie between 0 and 1 and sum to 1, but in "
            f"{is_wrong.sum():,} of {len(sums):,} rows they do not; the first of those sums to "
            f"{sums[is_wrong][0]:.4g}. Give a column for every group, the remainder included, and "
            "shares instead of percentages."
        )
    chances /= sums[:, None]
    chances[is_missing] = 1 / len(names)
    codes, labels, title = chances.argmax(axis=1), names, ("estimated group",)
    if strata is not None:
        codes += strata.codes * np.intp(len(names))
        labels, title = [(x, name) for x in strata.labels for name in names], strata.columns + title
    codes = np.where(is_missing, len(labels), codes.clip(max=len(labels)))
    return EstimatedPartition(title, labels, codes.astype(np.int32), probabilities=chances)
