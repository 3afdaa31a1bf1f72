"""From the groups that each requirement names to partitions of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..utils.notices import listing
from .columns import column_names, is_frame
from .groups import (
    GroupSize,
    check_compared,
    intersect,
    named_columns,
    read_column,
    read_partitions,
    without_small_groups,
)
from .partition import Grouping, Partition
from .probabilities import ESTIMATES, read_probabilities
from .tables import Matrix


def read_groupings(
    sensitive_features: Any,
    X: Matrix,
    groupings: Sequence[Grouping],
    *,
    intersectional: bool,
    missing_groups: str,
    min_group_size: GroupSize,
    weight: np.ndarray | None,
    stands_for: np.ndarray | None = None,
) -> list[Partition]:
    """The partitions of each distinct grouping, which each carries. ``within`` may be in ``X``."""
    columns = named_columns(sensitive_features)
    taken = {name for x in groupings for name in (*x.probabilities, x.within)}
    partitions = []
    for grouping in dict.fromkeys(groupings):
        names = grouping.by or grouping.probabilities or [x for x in columns if x not in taken]
        if not names:
            raise ValueError(
                f"A requirement has no column to compare by: {listing(columns)} are all named by "
                "probabilities or within."
            )
        chosen, strata = dict(_find(name, columns, None) for name in names), None
        if grouping.within is not None:
            strata = read_column(*_find(grouping.within, columns, X), missing_groups)
        found: Sequence[Partition]
        if grouping.probabilities:
            found = [read_probabilities(chosen, strata, missing_groups)]
        else:
            found = read_partitions(chosen, intersectional or bool(grouping.by), missing_groups)
            found = found if strata is None else [_inside(strata, part) for part in found]
        for part in found:
            part = replace(part, grouping=grouping)
            part = without_small_groups(part, min_group_size, weight, stands_for)
            check_compared(part, weight)
            partitions += _estimates(part, weight) if grouping.probabilities else [part]
    return partitions


def _estimates(partition: Any, weight: np.ndarray | None) -> list[Partition]:
    partition.check_informative(weight)
    return [replace(partition, estimate=estimate) for estimate in ESTIMATES]


def _inside(strata: Partition, partition: Partition) -> Partition:
    joint = intersect([strata, partition])
    if len(partition.columns) == 1:
        return joint
    return replace(joint, labels=[(stratum, *label) for stratum, label in joint.labels])


def _find(name: Any, sensitive: dict[Any, Any], X: Matrix) -> tuple[Any, Any]:
    """Columns without names go by their position."""
    if name in sensitive:
        return name, sensitive[name]
    if is_frame(X) and name in column_names(X):
        return name, X[name]
    if isinstance(name, int) and 0 <= name < len(sensitive):
        return list(sensitive.items())[name]
    raise ValueError(
        f"A requirement names the column {name!r}, but the sensitive columns are "
        f"{listing(sensitive, 40)}. Add it to sensitive_features or sensitive_columns."
    )
