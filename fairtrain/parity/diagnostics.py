"""Checks and warnings on whether a bound means what it seems to."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..data.columns import Label, are_repeats
from ..data.groups import Partition
from ..data.sample import Sample
from ..exceptions import BoundNotMetError
from ..utils.notices import listing, warn
from .bound import Bound
from .constraints import Tables
from .costs import Costs
from .criteria import Rate, extremes, gaps, quotient


def check_comparable(sample: Sample, rates: Sequence[Rate]) -> None:
    """Warn of groups for which the labels leave a rate undefined; raise if under two are left."""
    for rate, partition, groups in _undefined(sample, rates):
        if partition.n_groups - len(groups) < 2:
            raise BoundNotMetError(
                f"The {rate.name} is undefined for {listing(groups)}, with no rows of the class "
                "that it counts. Fewer than two groups are left, so the gap is NaN for every "
                "model. Choose another criterion, or merge groups."
            )
    warn_undefined(sample, rates)


def reported_gaps(sample: Sample, tables: Tables, rates: Sequence[Rate]) -> tuple[float, float]:
    """A fitted model's difference and ratio; the ratio is NaN if we had to pick ``pos_label``."""
    difference, ratio = gaps(tables, rates)
    return float(difference), float(ratio) if sample.knows_pos_label else np.nan


def may_be_useless(table: np.ndarray, costs: Costs) -> bool:
    """Whether ``warn_if_useless`` could warn, even if the unconstrained model were perfect."""
    return bool(costs.of(counts := table.sum(axis=0)) > 0.9 * costs.of_best_constant(counts))


def warn_if_useless(table: np.ndarray, unconstrained: np.ndarray, costs: Costs) -> None:
    """Warn if under a tenth of the unconstrained model's gain over the best constant is left."""
    constant = 1 - costs.of_best_constant(table.sum(axis=0))
    reached, free = (1 - costs.of(each.sum(axis=0)) for each in (table, unconstrained))
    if free > constant and reached - constant < (free - constant) / 10:
        warn(
            "The bound leaves under a tenth of the unconstrained model's accuracy gain over the "
            f"best constant decision: {reached:.3f}, against {free:.3f} unconstrained and "
            f"{constant:.3f} for the constant. Loosen the bound, or merge small groups."
        )


def warn_small_groups(sample: Sample, tables: Sequence[np.ndarray], bound: Bound) -> None:
    """Name the groups in which one row moves a rate by more than the bound allows."""
    weight = sample.weight
    repeats = weight if weight is not None and are_repeats(weight) else None
    for partition, table in zip(sample.partitions, tables, strict=True):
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


def warn_undefined(sample: Sample, rates: Sequence[Rate]) -> None:
    """Name the groups for which the labels alone leave a rate undefined."""
    for rate, _, groups in _undefined(sample, rates):
        warn(
            f"The {rate.name} is undefined for {listing(groups)}, with no "
            f"{'positive' if rate.denominator[3] else 'negative'} rows. It is NaN there and left "
            "out of the gap."
        )


def _undefined(
    sample: Sample, rates: Sequence[Rate]
) -> Iterator[tuple[Rate, Partition, list[Label]]]:
    # Only a rate within one class can lack rows, so for the others no row need be counted.
    if within := [x for x in rates if not (x.conditions_on_decisions or all(x.denominator))]:
        for partition, table in zip(sample.partitions, sample.tables(sample.positive), strict=True):
            for rate in within:
                if len(empty := np.flatnonzero(rate.trials(table) == 0)):
                    yield rate, partition, [partition.labels[group] for group in empty]
