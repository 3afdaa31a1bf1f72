"""The bound on every function of the prototypes, and its certificate.

The function with the largest gap between two groups selects the prototypes of which the first holds
the larger share, and its gap is the total variation between their shares. Here a table is a stack
of confusion tables, one for each prototype: that of selecting this prototype alone.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from ..data.sample import Sample
from ..parity.bound import Bound
from ..parity.constraints import Constraint, Difference, Tables
from ..parity.intervals import pair_limits

_CORNERS = 1024  # of the staircase; the certificate then gives away at most about 2 / this


def total_variations(shares: np.ndarray) -> np.ndarray:
    """For each pair of columns, which are groups' shares of the prototypes."""
    return np.asarray(cdist(shares.T, shares.T, "cityblock") / 2)


def prototype_tables(sample: Sample, prototypes: np.ndarray) -> list[np.ndarray]:
    """Each partition's stack of tables, from the prototype of each row."""
    stacks, count = [], prototypes.max() + 1
    for partition, cells in zip(sample.partitions, sample.cells, strict=True):
        size = 2 * (partition.n_groups + 1)
        inside = np.bincount(prototypes * size + cells, sample.weight, count * size)
        inside = inside.reshape(count, -1, 2)[:, :-1].astype(float)
        both = np.stack([inside.sum(axis=0) - inside, inside], axis=-1)
        stacks.append(both.reshape(count, -1, 4))
    return stacks


class AnyDifference(Difference):
    """No function of the prototypes has rates that lie further apart than ``limit``."""

    def largest(self, table: np.ndarray) -> float:
        """A group with no rows in the rate's denominator is left out, as it is of any gap."""
        shares = self.rate.values(table)
        return float(total_variations(shares[:, ~np.isnan(shares[0])]).max(initial=0))

    def excess(self, table: np.ndarray) -> np.ndarray:
        return np.asarray(self.largest(table) - self.limit)

    def certified_excess(self, table: np.ndarray, tail: float) -> float:
        """The highest upper limit of the gap of any set of prototypes, for any pair of groups.

        In the population one set and one pair have the largest gap. This can be too low only if
        the limit for those is, so the sets and pairs need not share the error.
        """
        # Only the effective counts of weighted rows are not whole already.
        counts, highest = self.rate.events(table).T.round(), 0.0
        if not counts.sum(axis=1).all():
            return 1 - self.limit
        apart = total_variations(self.rate.values(table))
        # One order of each pair is enough, since the other has the complementary sets.
        for pair in sorted(combinations(range(len(counts)), 2), key=lambda pair: -apart[pair]):
            more, fewer = _corners(*counts[list(pair)])
            # What a few corners show rules out most others at a glance.
            for some in (slice(None, None, 64), slice(None)):
                limits = pair_limits(
                    fewer[:, some], more[:, some], tail, log=False, enough=-highest
                )
                highest = max(highest, -float(limits.min()))
        return highest - self.limit


def _corners(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts, over trials, of which one has more of ``first`` and fewer of ``second`` than any set.

    All sets lie under the ROC curve that takes the prototypes in the order of their ratios, and
    these are the outer corners of a staircase along it.
    """
    order = np.argsort(np.arctan2(second, first))
    curves = [np.r_[0, counts[order].cumsum()] for counts in (first, second)]
    along = sum(curve / curve[-1] for curve in curves)
    more, fewer = (np.interp(np.linspace(0, 2, _CORNERS + 1), along, x) for x in curves)
    corners = np.array([np.floor(more[1:] + 1e-6), np.ceil(fewer[:-1] - 1e-6)])
    more, fewer = np.unique(corners, axis=1)
    return np.array([more, 0 * more + first.sum()]), np.array([fewer, 0 * fewer + second.sum()])


@dataclass(frozen=True)
class RepresentationBound(Bound):
    """``max_difference`` for every later model at once."""

    def _differences(self, n_partitions: int) -> list[AnyDifference]:
        limit = 1.0 if self.max_difference is None else self.max_difference
        return [AnyDifference(x, at, limit) for at in range(n_partitions) for x in self.rates]

    def constraints(self, unconstrained: Tables) -> list[Constraint]:
        return [*self._differences(len(unconstrained))]

    def largest(self, tables: Tables) -> float:
        return max(x.largest(tables[x.partition]) for x in self._differences(len(tables)))

    def refusal(self, confidence: float, n_rows: int, tables: Tables) -> str:
        """Why these held-out tables do not certify the bound, and what they could."""
        possible = max(
            x.limit + x.certified_excess(tables[x.partition], 1 - confidence)
            for x in self._differences(len(tables))
        )
        return (
            f"Too few rows to certify {self} for every later model at confidence={confidence:g}. "
            f"On the {n_rows:,} rows set aside, the tightest candidate showed a largest difference "
            f"of {self.largest(tables):.3f}, and they could certify {possible:.3f}. That falls "
            "with the square root of the smallest group's rows, or with a lower n_prototypes."
        )
