"""The four-fifths rule, with a third verdict for when the rows cannot tell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.columns import as_builtin
from ..core.criteria import RATES, Rate, quotient
from ..core.groups import Partition
from ..core.intervals import pair_limits
from ..core.notices import listing
from ..metrics.uncertainty import effective_table

MET, NOT_MET, UNCLEAR = "met", "not met", "too few rows to tell"

# Rounding must not fail a ratio of exactly four fifths, such as 0.56 / 0.70.
_THRESHOLD = 0.8 - 1e-12
_REJECTION_RATE = Rate("rejection_rate", (1, 0, 1, 0), (1, 1, 1, 1))


def favorable_rate(is_positive: bool) -> Rate:
    return RATES["selection_rate"] if is_positive else _REJECTION_RATE


def reference_positions(partitions: Sequence[Partition], reference: Any) -> list[int | None]:
    """In each partition, the position of the named reference group; None for the best-off."""
    if reference is None:
        return [None] * len(partitions)
    columns = [part for part in partitions if len(part.columns) == 1]
    by_name = {part.columns[0]: part for part in columns}
    if isinstance(reference, tuple | list) and len(reference) == len(columns):
        reference = dict(zip(by_name, reference, strict=False))
    elif not isinstance(reference, Mapping):
        # If no column has this group, the first one words the error.
        reference = as_builtin(reference)
        having = [name for name, part in by_name.items() if reference in part.labels]
        if len(having) > 1:
            raise ValueError(
                f"reference_group={reference!r} is a group of {listing(having)}. Pass a dict from "
                "column to group."
            )
        reference = dict.fromkeys(having or list(by_name)[:1], reference)
    reference = {name: as_builtin(label) for name, label in reference.items()}
    for name, label in reference.items():
        if name not in by_name or label not in by_name[name].labels:
            known = "; ".join(f"{key!r}: {listing(part.labels)}" for key, part in by_name.items())
            raise ValueError(f"reference_group names {label!r}, but the groups are {known}.")
    positions: list[int | None] = []
    for part in partitions:
        named = tuple(reference.get(column) for column in part.columns)
        label = named if len(named) > 1 else named[0]
        positions.append(part.labels.index(label) if label in part.labels else None)
    return positions


def impact_ratios(
    rate: Rate,
    table: np.ndarray,
    squares: np.ndarray | None,
    reference: int | None,
    tail: float | None,
    n_partitions: int,
) -> dict[str, Any]:
    """Each group's favourable rate over the reference's, and the verdict.

    The upper limits hold together over all groups and partitions, since any one of them can
    declare the rule not met. Against the best-off group, the limits allow for any group being
    the one that is truly best off.
    """
    values = rate.values(table)
    n_groups, at = len(values), int(values.argmax()) if reference is None else reference
    ratio = quotient(values, np.full(n_groups, values[at]))
    columns = {"favorable_rate": values, "is_reference": np.arange(n_groups) == at, "ratio": ratio}
    low = high = ratio
    if tail is not None:
        counts = effective_table(rate, table, squares)
        events, trials = rate.events(counts), rate.trials(counts)
        against = np.arange(n_groups) if reference is None else np.array([reference])
        n_claims = n_partitions * len(against) * (n_groups - 1)
        lower = pair_limits(events, trials, tail)[1]
        with np.errstate(divide="ignore"):
            upper = 1 / pair_limits(events, trials, tail / n_claims)[1].T
        for limits in (lower, upper):
            np.fill_diagonal(limits, 1.0)
        low, high = lower[:, against].min(axis=1), upper[:, against].min(axis=1)
        columns |= {"ratio_low": low, "ratio_high": high}
    verdicts = np.select([low >= _THRESHOLD, high < _THRESHOLD], [MET, NOT_MET], UNCLEAR)
    return columns | {"verdict": verdicts}


def overall_verdict(verdicts: Sequence[str]) -> str:
    return next(verdict for verdict in (NOT_MET, UNCLEAR, MET) if verdict in verdicts)
