"""Warnings about a bound that holds but means little."""

from collections.abc import Sequence

import numpy as np

from .bounds import Bound
from .criteria import extremes
from .notices import listing, warn
from .training import Targets


def accuracy(table: np.ndarray, threshold: float = 0.5) -> float:
    """The accuracy over all groups, with errors weighed as deciding at ``threshold`` implies."""
    _, false_positives, false_negatives, _ = counts = table.sum(axis=0)
    errors = 2 * (threshold * false_positives + (1 - threshold) * false_negatives)
    return float(1 - errors / counts.sum())


def warn_if_useless(table: np.ndarray, unconstrained: np.ndarray, threshold: float = 0.5) -> None:
    """Warn if under a tenth of the unconstrained model's gain over the best constant is left."""
    negatives, positives = table.sum(axis=0).reshape(2, 2).sum(axis=1)
    constant = max(
        accuracy(np.array([counts]), threshold)
        for counts in ([negatives, 0, positives, 0], [0, negatives, 0, positives])
    )
    reached, free = accuracy(table, threshold), accuracy(unconstrained, threshold)
    if free > constant and reached - constant < (free - constant) / 10:
        warn(
            "The bound leaves under a tenth of the unconstrained model's accuracy gain over the "
            f"best constant decision: {reached:.3f}, against {free:.3f} unconstrained and "
            f"{constant:.3f} for the constant. Loosen the bound, or merge small groups."
        )


def warn_small_groups(targets: Targets, tables: Sequence[np.ndarray], bound: Bound) -> None:
    """Name the groups in which one row moves a rate by more than the bound allows."""
    # Whole weights count as repeated rows; any others are relative, so a row is the mean weight.
    weight = targets.weight
    row = 1.0 if weight is None or (weight == weight.round()).all() else float(weight.mean())
    for partition, table in zip(targets.partitions, tables, strict=True):
        small = np.zeros(partition.n_groups, dtype=bool)
        for rate in bound.rates:
            allowed = np.inf if bound.max_difference is None else bound.max_difference
            if bound.min_ratio is not None:
                allowed = min(
                    allowed, float(extremes(rate.values(table))[1]) * (1 - bound.min_ratio)
                )
            trials = rate.trials(table)
            small |= (trials > 0) & (trials * allowed < row) & (allowed > 0)
        if small.any():
            names = listing(partition.labels[group] for group in np.flatnonzero(small))
            warn(
                f"One row moves a rate by more than the bound allows in the groups {names} (the "
                f"smallest has {table[small].sum(axis=1).min():g} rows). The bound fits their "
                "noise at the cost of accuracy; merge small groups."
            )
