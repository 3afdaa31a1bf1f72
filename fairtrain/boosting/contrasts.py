"""The directions in which the constraints can ask a model to move: differences of groups' rates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.probabilities import REGRESSION
from ..data.sample import Sample
from ..parity.constraints import Constraint, Tables
from ..parity.criteria import Rate

# For all rates together. Beyond it, groups with like rates share one, and a tight bound may then be
# out of reach.
_MOST_CONTRASTS = 24

Compared = tuple[tuple[int, Rate, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Contrast:
    """The rate of some ``groups`` of a partition, less that of the others in their ``stratum``.

    ``inside`` and ``outside`` say how it moves with the decision of a row in or outside those
    groups, by the row's label. Their mean square over the rows is 1.
    """

    partition: int
    groups: tuple[int, ...]
    stratum: tuple[int, ...]
    inside: np.ndarray
    outside: np.ndarray
    reads_labels: bool


def compared_by(constraints: Sequence[Constraint], sample: Sample) -> Compared:
    """The distinct partitions, rates and strata. The contrasts depend on no limit or cut-off."""
    found = []
    for constraint in constraints:
        number = constraint.partition % len(sample.partitions)
        partition = sample.partitions[number]
        # The regression estimate is a mix of the weighted one's rates, and needs no more trees.
        if partition.estimate != REGRESSION:
            groups = constraint.among(np.arange(partition.n_groups))
            found.append((number, constraint.rate, tuple(groups.tolist())))
    return tuple(dict.fromkeys(found))


def contrasts(compared: Compared, tables: Tables) -> Iterator[Contrast]:
    """For each partition, rate and stratum, one for every group but the largest."""
    most = max(_MOST_CONTRASTS // len(compared), 1)
    for partition, rate, stratum in compared:
        yield from _contrasts(partition, rate, stratum, tables[partition], most)


def _contrasts(
    partition: int, rate: Rate, stratum: tuple[int, ...], table: np.ndarray, most: int
) -> Iterator[Contrast]:
    """If there would be more than ``most``, neighbours in the order of their rates are pooled."""
    # A trace of each decision gives a precision to a group in which nobody is selected.
    table = table + 1e-3 * table[:, [1, 0, 3, 2]]
    groups = np.intersect1d(np.flatnonzero(rate.trials(table)), stratum)
    if len(groups) < 2:
        return
    groups = groups[np.argsort(rate.values(table)[groups], kind="stable")]
    pools = np.array_split(groups, min(len(groups), most + 1))
    del pools[int(np.argmax([table[pool].sum() for pool in pools]))]
    for pool in pools:
        sides = np.array([table[pool].sum(axis=0), table[np.setdiff1d(groups, pool)].sum(axis=0)])
        slopes = rate.slopes(sides)
        slopes /= np.sqrt(np.average(slopes**2, weights=sides.reshape(2, 2, 2).sum(axis=2))) or 1.0
        members = tuple(pool.tolist())
        yield Contrast(partition, members, stratum, slopes[0], -slopes[1], rate.reads_labels)
