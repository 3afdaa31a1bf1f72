"""From sensitive features to group codes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..utils.notices import listing
from ..utils.parameters import check_choice, check_flags
from .columns import (
    FEW_VALUES,
    FEWEST_ROWS,
    are_repeats,
    as_builtin,
    as_columns,
    factorize,
    recode,
    sort_values,
    spelling,
)

MAX_GROUPS = 1000  # a column with more values is a quantity or an identifier

# What a missing value becomes when a column passes through str() or a text file.
_MISSING_AS_TEXT = {"", "nan", "NaN", "<NA>", "N/A", "n/a", "#N/A", "NULL", "null"}
_FRACTION = re.compile(r"\s*-?\d*\.\d*[1-9]\d*\s*")


@dataclass(frozen=True)
class Partition:
    """One way of dividing the rows into groups: by one column, or by several together.

    ``labels`` are sorted, and are tuples when there are several ``columns``. ``codes`` holds each
    row's position among them, or ``n_groups`` for a row whose group is missing.
    """

    columns: tuple[Any, ...]
    labels: list[Any]
    codes: np.ndarray

    @property
    def n_groups(self) -> int:
        return len(self.labels)

    @property
    def name(self) -> str:
        return " x ".join(map(str, self.columns))

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows, with the codes and labels of the whole."""
        return replace(self, codes=self.codes[rows])

    def table(
        self, positive: np.ndarray, decisions: np.ndarray, weight: np.ndarray | None = None
    ) -> np.ndarray:
        return confusion_table(self.codes, self.n_groups, positive, decisions, weight)

    def totals(self, weight: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes, weight, self.n_groups + 1)[:-1]


def read_groups(
    sensitive_features: Any,
    *,
    intersectional: bool = True,
    missing_groups: str = "raise",
    min_groups: int = 2,
    weight: np.ndarray | None = None,
) -> list[Partition]:
    """One partition for the intersections of the columns, or one for each column alone.

    New rows may hold any number of groups, of any size: pass ``min_groups=0`` for them.
    """
    check_flags(intersectional=intersectional)
    check_choice("missing_groups", missing_groups, ("raise", "ignore"))
    if sensitive_features is None:
        raise ValueError("sensitive_features is None; pass each row's group.")
    columns = as_columns(sensitive_features, "sensitive_features")
    if not columns:
        raise ValueError("sensitive_features has no columns.")
    unnamed = ["group"] if len(columns) == 1 else [f"group_{i}" for i in range(len(columns))]
    partitions = [
        _read_column(fallback if name is None else name, column, missing_groups)
        for (name, column), fallback in zip(columns, unnamed, strict=True)
    ]
    joint = [intersect(partitions)] if intersectional and len(partitions) > 1 else []
    for partition in [*partitions, *joint] if min_groups else ():
        if are_people(partition, weight):
            raise ValueError(
                f"Nearly all of the {partition.n_groups:,} groups of {partition.name!r} are single "
                "people, who have no rates. Pass an attribute that many rows share."
            )
    for partition in partitions:
        check_spellings(partition.columns[0], partition.labels)
    partitions = joint or partitions
    for partition in partitions:
        if partition.n_groups < min_groups:
            found = f"only one group, {partition.labels[0]!r}" if partition.labels else "no group"
            raise ValueError(f"{partition.name!r} has {found}; at least two are needed to compare.")
    return partitions


def _read_column(name: Any, column: Any, missing_groups: str) -> Partition:
    # The head settles most continuous columns without hashing millions of distinct values.
    if len(column) > 100 * MAX_GROUPS:
        head = column.iloc if hasattr(column, "iloc") else column
        _check_discrete(name, factorize(head[: 5 * MAX_GROUPS])[1])
    codes, values = factorize(column)
    _check_discrete(name, values)
    present = [x for x in values if not (isinstance(x, str) and x.strip() in _MISSING_AS_TEXT)]
    # Whole floats are integer codes that a missing value or a spreadsheet turned into floats.
    labels = sort_values([int(x) if isinstance(x, float) else x for x in present])
    codes = recode(codes, values, labels, other=len(labels))
    if missing_groups == "raise" and (n_missing := np.count_nonzero(codes == len(labels))):
        raise ValueError(
            f"The group {name!r} is missing in {n_missing} of {len(codes)} rows. Fill it in, or "
            'set missing_groups="ignore" to leave those rows out of the comparison of groups.'
        )
    return Partition((name,), [as_builtin(label) for label in labels], codes)


def are_people(partition: Partition, weight: np.ndarray | None) -> bool:
    """Whether nearly all of many groups have only a few rows, as an identifier's would."""
    if partition.n_groups <= FEW_VALUES:
        return False
    sizes = partition.totals()
    if weight is not None and are_repeats(weight):  # a table of counts has two to four rows a group
        sizes = np.where(sizes > 1, partition.totals(weight), sizes)
    return bool((sizes < FEWEST_ROWS).mean() >= 0.9)


def _check_discrete(name: Any, values: list[Any]) -> None:
    if len(values) > MAX_GROUPS:
        raise _too_many_groups(name)
    for value in values:
        is_fraction = isinstance(value, float) and not value.is_integer()
        # A few labels such as "1.1" and "1.2" may well be names.
        if is_fraction or (len(values) > FEW_VALUES and _FRACTION.fullmatch(str(value))):
            raise ValueError(
                f"The sensitive feature {name!r} holds fractional numbers, which do not name "
                "groups. Bin it first, for example with pandas.cut."
            )


def _too_many_groups(name: Any) -> ValueError:
    return ValueError(
        f"The sensitive feature {name!r} has over {MAX_GROUPS:,} groups. Bin or merge its values "
        "first, for example with pandas.cut."
    )


def check_spellings(name: Any, labels: list[Any]) -> None:
    """Refuse labels that are one value in several spellings."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[spelling(label)].append(label)
    if clashes := [listing(same) for same in spellings.values() if len(same) > 1]:
        raise ValueError(
            f"{name!r} spells one value in several ways: {'; '.join(clashes)}. Make them the same, "
            "or rename them if they really differ."
        )


def intersect(partitions: Sequence[Partition]) -> Partition:
    """The combinations that occur. A row is missing if any of its groups is."""
    known = np.logical_and.reduce([part.codes < part.n_groups for part in partitions])
    columns = tuple(column for part in partitions for column in part.columns)
    labels: list[tuple[Any, ...]] = [()]
    codes = np.zeros(len(known), dtype=np.int16)
    for part in partitions:
        size = len(labels) * part.n_groups
        pairs = np.where(known, codes * np.intp(part.n_groups) + part.codes, size)
        seen = np.flatnonzero(np.bincount(pairs, minlength=size + 1)[:-1])
        if len(seen) > MAX_GROUPS:
            raise _too_many_groups(" x ".join(map(str, columns)))
        labels = [(*labels[i // part.n_groups], part.labels[i % part.n_groups]) for i in seen]
        lookup = np.full(size + 1, len(seen), dtype=np.int16)
        lookup[seen] = np.arange(len(seen))
        codes = lookup.take(pairs)
    return Partition(columns, labels, codes)


def codes_among(partition: Partition, labels: list[Any]) -> np.ndarray:
    """Each row's position among the groups seen in training, for a ``predict`` that needs it."""
    if unseen := set(partition.labels) - set(labels):
        names = f"The groups {listing(sort_values(list(unseen)))}"
        raise ValueError(
            f"{names if len(unseen) <= FEW_VALUES else 'Many groups'} were not seen in training, "
            f"so this model has no rule for them. It knows {listing(labels)}."
        )
    return recode(partition.codes, partition.labels, labels, other=len(labels))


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
