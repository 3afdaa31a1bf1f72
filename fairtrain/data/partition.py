"""One way of dividing the rows into groups, and their counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self, TypeAlias

import numpy as np

from .columns import recode

Layer: TypeAlias = tuple[np.ndarray, np.ndarray | None]  # each row's group, and its share in it


@dataclass(frozen=True)
class Grouping:
    """The columns that a requirement names; see ``Parity``."""

    by: tuple[Any, ...] = ()
    probabilities: tuple[Any, ...] = ()
    within: Any = None


@dataclass(frozen=True)
class Partition:
    """One way of dividing the rows into groups: by one column, or by several together.

    ``labels`` are sorted, and are tuples when there are several ``columns``. ``codes`` holds each
    row's position among them, or ``n_groups`` for a row whose group is missing.

    If the ``grouping`` has ``within``, that is the first column, and its values are the strata.
    ``left_out`` has the label and the rows of each group under ``min_group_size``. ``estimate``
    is empty if the groups are known, and otherwise names how their counts are estimated.
    """

    columns: tuple[Any, ...]
    labels: list[Any]
    codes: np.ndarray
    grouping: Grouping | None = None
    left_out: tuple[tuple[Any, float], ...] = ()
    estimate: str = ""

    @property
    def n_groups(self) -> int:
        return len(self.labels)

    @property
    def name(self) -> str:
        return " x ".join(map(str, self.columns))

    @property
    def has_strata(self) -> bool:
        return self.grouping is not None and self.grouping.within is not None

    @property
    def compared(self) -> list[tuple[int, ...]]:
        """The groups of each stratum, or all of them, less those that are left out."""
        small = {label for label, _ in self.left_out}
        groups = [group for group, label in enumerate(self.labels) if label not in small]
        strata = groupby(groups, lambda group: self.has_strata and self.labels[group][0])
        return [tuple(members) for _, members in strata]

    def own_label(self, group: int) -> Any:
        """A group's label without its stratum."""
        label = self.labels[group]
        return label if not self.has_strata else label[1] if len(label) == 2 else label[1:]

    def without_strata(self) -> "Partition":
        if not self.has_strata:
            return self
        own = [self.own_label(group) for group in range(self.n_groups)]
        labels = list(dict.fromkeys(own))
        return Partition(self.columns[1:], labels, recode(self.codes, own, labels, len(labels)))

    @property
    def layers(self) -> Sequence[Layer]:
        """Sums over a group add up over the layers. Here each row is wholly in one group."""
        return [(self.codes, None)]

    def share_in(self, groups: Sequence[int]) -> np.ndarray:
        """Whether each row is in one of these groups, or its chance of that."""
        is_one = np.isin(np.arange(self.n_groups + 1), groups)
        first, *others = (is_one[c] if x is None else is_one[c] * x for c, x in self.layers)
        return sum(others, first)

    def unmixing(self, weight: np.ndarray | None) -> np.ndarray | None:
        """A matrix that turns the layers' sums into the groups', or None if they are those."""
        return None

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows, with the codes and labels of the whole."""
        return replace(self, codes=self.codes[rows])

    def table(
        self, positive: np.ndarray, decisions: np.ndarray, weight: np.ndarray | None = None
    ) -> np.ndarray:
        return confusion_table(self.codes, self.n_groups, positive, decisions, weight)

    def totals(self, weight: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes, weight, self.n_groups + 1)[:-1]


def confusion_table(
    codes: np.ndarray,
    n_groups: int,
    positive: np.ndarray,
    decisions: np.ndarray,
    weight: np.ndarray | None = None,
) -> np.ndarray:
    """Count rows by group, label and decision; a code of ``n_groups`` is a row with no group.

    ``decisions`` is boolean, or each row's probability of a positive decision, which gives the
    expected table.
    """
    cells = codes * np.intp(4)
    cells += positive.view(np.int8) * np.int8(2)
    size = 4 * (n_groups + 1)
    if decisions.dtype == bool:
        cells += decisions
        counts = np.bincount(cells, weight, size).astype(float, copy=False)
    else:
        mass = 1.0 if weight is None else weight
        counts = np.bincount(cells, mass * (1 - decisions), size)
        counts += np.bincount(cells + 1, mass * decisions, size)
    return counts.reshape(-1, 4)[:n_groups]
