"""Warnings that a fitted representation means less than it seems to."""

import numpy as np

from ..data.sample import Sample
from ..utils.notices import listing, warn
from .rows import DistinctRows

_COLLAPSED = 0.01  # a range of memberships
_SMALL_GROUP = 50
_REMEDY = "Lower fairness_weight, raise C, or merge small groups."


def warn_if_memberships_collapsed(members: np.ndarray) -> None:
    if np.ptp(members, axis=0).max() < _COLLAPSED:
        warn(
            "The representation has collapsed: all rows have nearly the same memberships. "
            + _REMEDY
        )


def warn_if_decisions_collapsed(decisions: np.ndarray) -> None:
    if decisions.all() or not decisions.any():
        warn("The decisions have collapsed: every training row gets the same one. " + _REMEDY)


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
