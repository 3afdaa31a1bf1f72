"""From sensitive features to group codes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from ..utils.notices import listing
from ..utils.parameters import check_choice, check_flags, check_integer, check_number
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
from .partition import Partition

MAX_GROUPS = 1000  # a column with more values is a quantity or an identifier

# What a missing value becomes when a column passes through str() or a text file.
_MISSING_AS_TEXT = {"", "nan", "NaN", "<NA>", "N/A", "n/a", "#N/A", "NULL", "null"}
_FRACTION = re.compile(r"\s*-?\d*\.\d*[1-9]\d*\s*")

GroupSize: TypeAlias = int | float | None  # rows, or a share of them


def read_groups(
    sensitive_features: Any,
    *,
    intersectional: bool = True,
    missing_groups: str = "raise",
    min_groups: int = 2,
    min_group_size: GroupSize = None,
    weight: np.ndarray | None = None,
    stands_for: np.ndarray | None = None,
) -> list[Partition]:
    """One partition for the intersections of the columns, or one for each column alone.

    New rows may hold any number of groups, of any size: pass ``min_groups=0`` for them.
    """
    found = read_partitions(named_columns(sensitive_features), intersectional, missing_groups)
    partitions = [without_small_groups(part, min_group_size, weight, stands_for) for part in found]
    for partition in partitions if min_groups else ():
        check_compared(partition, weight, min_groups)
    return partitions


def named_columns(sensitive_features: Any) -> dict[Any, Any]:
    if sensitive_features is None:
        raise ValueError("sensitive_features is None; pass each row's group.")
    columns = as_columns(sensitive_features, "sensitive_features")
    if not columns:
        raise ValueError("sensitive_features has no columns.")
    unnamed = ["group"] if len(columns) == 1 else [f"group_{i}" for i in range(len(columns))]
    pairs = zip(columns, unnamed, strict=True)
    return {fallback if name is None else name: column for (name, column), fallback in pairs}


def read_partitions(
    columns: dict[Any, Any], intersectional: bool, missing_groups: str
) -> list[Partition]:
    check_flags(intersectional=intersectional)
    partitions = [read_column(name, column, missing_groups) for name, column in columns.items()]
    return [intersect(partitions)] if intersectional and len(partitions) > 1 else partitions


def without_small_groups(
    partition: Partition,
    min_group_size: GroupSize,
    weight: np.ndarray | None,
    stands_for: np.ndarray | None = None,
) -> Partition:
    """The rows of smaller groups then have no group. Probabilities keep theirs, for estimates."""
    if min_group_size is None:
        return partition
    sizes = partition.totals(weight if weight is not None and are_repeats(weight) else stands_for)
    if isinstance(min_group_size, Integral):
        check_integer("min_group_size", min_group_size, 0)
        is_small = sizes < min_group_size
    else:
        check_number("min_group_size, as a share,", min_group_size, 0, 1, ends="[)")
        shares = partition.totals(weight).astype(float)
        for groups in map(list, partition.compared):
            shares[groups] /= shares[groups].sum() or 1
        is_small = shares < min_group_size
    labels = partition.labels
    small = tuple((labels[group], sizes[group].item()) for group in np.flatnonzero(is_small))
    if partition.estimate:
        return replace(partition, left_out=small)
    kept = [labels[group] for group in np.flatnonzero(~is_small)]
    codes = recode(partition.codes, labels, kept, other=len(kept))
    return replace(partition, labels=kept, codes=codes, left_out=small)


def check_compared(partition: Partition, weight: np.ndarray | None, min_groups: int = 2) -> None:
    if are_people(partition, weight):
        raise ValueError(
            f"Nearly all of the {partition.n_groups:,} groups of {partition.name!r} are single "
            "people, who have no rates. Pass an attribute that many rows share."
        )
    if len(most := max(partition.compared, key=len, default=())) >= min_groups:
        return
    found = f"only one group, {partition.own_label(most[0])!r}" if most else "no group"
    found += ", in any stratum" * partition.has_strata
    if partition.left_out:
        found += f", besides the {len(partition.left_out)} under min_group_size"
    raise ValueError(f"{partition.name!r} has {found}; at least two are needed to compare.")


def read_column(name: Any, column: Any, missing_groups: str) -> Partition:
    check_choice("missing_groups", missing_groups, ("raise", "ignore"))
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
    partition = Partition((name,), [as_builtin(label) for label in labels], codes)
    if not are_people(partition, None):  # whose names must not be quoted
        check_spellings(name, partition.labels)
    return partition


def are_people(partition: Partition, weight: np.ndarray | None) -> bool:
    """Whether nearly all of many groups have only a few rows, as an identifier's would."""
    if partition.n_groups <= FEW_VALUES:
        return False
    sizes = partition.totals()
    if weight is not None and are_repeats(weight):  # a table of counts has two to four rows a group
        sizes = np.where(sizes > 1, partition.totals(weight), sizes)
    return bool((sizes < FEWEST_ROWS).mean() >= 0.9)


def _check_discrete(name: Any, values: list[Any]) -> None:
    are_shares = all(isinstance(value, float) and 0 <= value <= 1 for value in values)
    advice = are_shares * (
        " If it holds each row's chance of a group, name such columns in "
        "constraints=[Parity(probabilities=[...])]."
    )
    if len(values) > MAX_GROUPS:
        raise _too_many_groups(name, advice)
    for value in values:
        is_fraction = isinstance(value, float) and not value.is_integer()
        # A few labels such as "1.1" and "1.2" may well be names.
        if is_fraction or (len(values) > FEW_VALUES and _FRACTION.fullmatch(str(value))):
            raise ValueError(
                f"The sensitive feature {name!r} holds fractional numbers, which do not name "
                f"groups. Bin it first, for example with pandas.cut.{advice}"
            )


def _too_many_groups(name: Any, advice: str = "") -> ValueError:
    return ValueError(
        f"The sensitive feature {name!r} has over {MAX_GROUPS:,} groups. Bin or merge its values "
        f"first, for example with pandas.cut.{advice}"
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
