"""Checks and warnings on whether a bound means what it seems to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .bounds import Bound, BoundNotMetError
from .columns import are_repeats
from .criteria import Rate, extremes, gaps, quotient
from .groups import warn_undefined
from .labels import implies_pos_label
from .notices import listing, warn
from .training import Targets


def accuracy(table: np.ndarray, threshold: float = 0.5) -> float:
    """The accuracy over all groups, with errors weighed as deciding at ``threshold`` implies."""
    _, false_positives, false_negatives, _ = counts = table.sum(axis=0)
    errors = 2 * (threshold * false_positives + (1 - threshold) * false_negatives)
    return float(1 - errors / counts.sum())


def check_comparable(targets: Targets, tables: Sequence[np.ndarray], rates: Sequence[Rate]) -> None:
    """Warn of groups for which the labels leave a rate undefined; raise if under two are left."""
    for partition, table in zip(targets.partitions, tables, strict=True):
        for rate in rates:
            if not rate.conditions_on_decisions and np.count_nonzero(rate.trials(table)) < 2:
                lacking = np.flatnonzero(rate.trials(table) == 0)
                raise BoundNotMetError(
                    f"The {rate.name} is undefined for "
                    f"{listing(partition.labels[group] for group in lacking)}, with no rows of the "
                    "class that it counts. Fewer than two groups are left, so the gap is NaN for "
                    "every model. Choose another criterion, or merge groups."
                )
        warn_undefined(partition, table, rates)


def reported_gaps(
    model: Any, tables: Sequence[np.ndarray], rates: Sequence[Rate]
) -> tuple[float, float]:
    """A fitted model's difference and ratio; the ratio is NaN if we had to pick ``pos_label``."""
    difference, ratio = gaps(tables, rates)
    is_known = model.pos_label is not None or implies_pos_label(model.classes_)
    return float(difference), float(ratio) if is_known else np.nan


def _best_constant(table: np.ndarray, threshold: float) -> float:
    tn, fp, fn, tp = table.sum(axis=0).tolist()
    return 1 - 2 * min(threshold * (tn + fp), (1 - threshold) * (fn + tp)) / (tn + fp + fn + tp)


def may_be_useless(table: np.ndarray) -> bool:
    """Whether ``warn_if_useless`` could warn, even if the unconstrained model were perfect."""
    constant = _best_constant(table, 0.5)
    return accuracy(table) - constant < (1 - constant) / 10


def warn_if_useless(table: np.ndarray, unconstrained: np.ndarray, threshold: float = 0.5) -> None:
    """Warn if under a tenth of the unconstrained model's gain over the best constant is left."""
    constant = _best_constant(table, threshold)
    reached, free = accuracy(table, threshold), accuracy(unconstrained, threshold)
    if free > constant and reached - constant < (free - constant) / 10:
        warn(
            "The bound leaves under a tenth of the unconstrained model's accuracy gain over the "
            f"best constant decision: {reached:.3f}, against {free:.3f} unconstrained and "
            f"{constant:.3f} for the constant. Loosen the bound, or merge small groups."
        )


def warn_small_groups(targets: Targets, tables: Sequence[np.ndarray], bound: Bound) -> None:
    """Name the groups in which one row moves a rate by more than the bound allows."""
    weight = targets.weight
    repeats = weight if weight is not None and are_repeats(weight) else None
    for partition, table in zip(targets.partitions, tables, strict=True):
        # Surveys weigh groups differently, so each group has its own weight of one row.
        sizes = partition.totals(repeats)
        row = quotient(partition.totals(weight), sizes)
        small = np.zeros(partition.n_groups, dtype=bool)
        for rate in bound.rates:
            allowed = np.inf if bound.max_difference is None else bound.max_difference
            if bound.min_ratio is not None:
                allowed = min(
                    allowed, float(extremes(rate.values(table))[1]) * (1 - bound.min_ratio)
                )
            trials = rate.trials(table)
            if allowed > 0:
                small |= (trials > 0) & (trials < row / allowed)
        if small.any():
            names = listing(partition.labels[group] for group in np.flatnonzero(small))
            warn(
                f"One row moves a rate by more than the bound allows in the groups {names} (the "
                f"smallest has {sizes[small].min():,.0f} rows). The bound fits their "
                "noise at the cost of accuracy; merge small groups."
            )
