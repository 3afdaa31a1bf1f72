"""The sets of rows whose shares of the prototypes are compared: a group, or its rows of a label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..parity.criteria import Rate
from .rows import DistinctRows

# Each modelled group costs a number for each row. Smaller ones are still held to the bound.
_MOST_MODELLED = 64


@dataclass(frozen=True)
class Strata:
    """``averages`` turns weights by label and cell, in that order, into shares of each stratum.

    Strata are compared within each of the ``bands``, one for each partition and rate. Those that
    are ``steered`` belong to each partition's ``modelled`` groups; ``corrections`` describes them
    to ``Summary``, and ``totals`` are their weights.
    """

    averages: Any
    bands: list[slice]
    modelled: list[np.ndarray]
    steered: np.ndarray
    corrections: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, rows: DistinctRows, rates: Sequence[Rate]) -> Self:
        by_label = [
            np.bincount(rows.cells, rows.weight * x) for x in (1 - rows.positive, rows.positive)
        ]
        weights = np.concatenate(by_label)
        matrices, bands, described, start = [], [], [], 0
        modelled: list[np.ndarray] = []
        for groups, sizes in zip(rows.cell_groups, rows.group_sizes(), strict=True):
            largest = np.argsort(-sizes, kind="stable")[:_MOST_MODELLED]
            largest = largest[sizes[largest] > 0]
            positions = np.full(len(sizes), -1)
            positions[largest] = sum(map(len, modelled)) + np.arange(len(largest))
            modelled.append(largest)
            for counted in (rate.denominator[::2] for rate in rates):
                places = np.tile(groups, 2), np.arange(len(weights))
                entries = np.repeat(np.array(counted, float), len(groups))
                members = sparse.csr_array((entries, places), (len(sizes) + 1, len(weights)))[:-1]
                present = np.flatnonzero(members @ weights > 0)
                matrices.append(members[present])
                bands.append(slice(start, start := start + len(present)))
                described += [(position, *counted) for position in positions[present]]
        members, corrections = sparse.vstack(matrices, format="csr"), np.array(described)
        totals, steered = members @ weights, np.flatnonzero(corrections[:, 0] >= 0)
        averages = sparse.diags_array(1 / totals) @ members
        averages = averages.toarray() if len(weights) <= 32 else averages
        return cls(averages, bands, modelled, steered, corrections[steered], totals[steered])
