"""Warnings that a fitted representation means less than it seems to."""

from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.columns import are_repeats
from ..data.sample import Sample
from ..parity.bound import Bound
from ..parity.constraints import Tables
from ..utils.notices import listing, warn
from .rows import DistinctRows

_COLLAPSED = 0.01  # a range of memberships
_NOTABLE_GAP = 0.05  # beyond the bound; ordinary data of a few thousand rows stay below it
_SMALL_GROUP = 50
REMEDY = "Lower fairness_weight, raise C, or merge small groups."


def warn_of_soft_assignment() -> None:
    warn(
        "per_group_distance=True gives the paper's soft memberships, under which no bound holds "
        'and a later model can recover the group. Pass assignment="soft" to confirm that.'
    )


def warn_of_one_prototype() -> None:
    warn(
        "The representation has collapsed to one prototype, which says nothing about a row: no "
        "split of these rows was both useful and fair enough. Use more rows, loosen the bound, or "
        "merge small groups."
    )


def warn_of_chance_gap(sample: Sample, tables: Tables, bound: Bound) -> None:
    """Say so if sampling error alone leaves new rows a gap far above the training rows' bound."""
    weight = sample.weight
    counts = sample if weight is None or are_repeats(weight) else replace(sample, weight=None)
    worst, label = 0.0, None
    by_partition = zip(sample.partitions, tables, counts.tables(sample.positive), strict=True)
    for (partition, table, sizes), rate in product(by_partition, bound.rates):
        shares, n = rate.values(table.sum(axis=1)), rate.trials(sizes)
        smallest = np.argsort(np.where(n > 0, n, np.inf))[:2]
        # The mean total variation between two samples of one distribution, by the normal law.
        gap = np.sqrt(shares * (1 - shares) * (1 / n[smallest]).sum() / (2 * np.pi)).sum()
        if gap > worst:
            worst, label = gap, partition.labels[smallest[0]]
    if worst > (bound.max_difference or 0) + _NOTABLE_GAP:
        warn(
            f"The bound holds on the training rows, but the group {label!r} is too small for "
            f"{len(tables[0])} prototypes: on new rows, expect a later model to be able to reach a "
            f"gap of about {min(worst, 1):.2f}. Lower n_prototypes, or merge small groups."
        )


def warn_unless_converged(converged: bool, max_iter: int) -> None:
    if not converged:
        warn(
            f"The objective was still falling after max_iter={max_iter} iterations. "
            "Raise max_iter.",
            ConvergenceWarning,
        )


def warn_if_memberships_collapsed(members: np.ndarray) -> None:
    if np.ptp(members, axis=0).max() < _COLLAPSED:
        warn(
            "The representation has collapsed: all rows have nearly the same memberships. " + REMEDY
        )


def warn_if_decisions_collapsed(decisions: np.ndarray) -> None:
    if decisions.all() or not decisions.any():
        warn("The decisions have collapsed: every training row gets the same one. " + REMEDY)


def warn_of_remaining_gap(difference: float) -> None:
    warn(
        "The groups' mean memberships could not be made to give equal selection rates: "
        f"the training decisions differ by {difference:.3f}. Lower C if the "
        "model overfits, or bound the decisions with FairLogisticRegression."
    )


def warn_of_small_groups(
    sample: Sample, rows: DistinctRows, group_numbers: list[np.ndarray]
) -> None:
    counts = rows.group_sizes()
    for partition, numbers, sizes in zip(sample.partitions, group_numbers, counts, strict=True):
        small = np.flatnonzero(sizes[numbers] < min(_SMALL_GROUP, sizes.max() / 10))
        if len(small):
            warn(
                f"The groups {listing(partition.labels[group] for group in small)} are small (the "
                f"smallest has {sizes.min():g} rows), yet count as much as any other in the "
                "fairness loss. It fits their noise at the cost of accuracy; merge small groups."
            )
