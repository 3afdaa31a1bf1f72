"""A policy's requirements as they apply to one table of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.columns import row_weight
from ..data.probabilities import ASSUMPTION, REGRESSION, EstimatedPartition
from ..data.sample import Sample
from .bound import Bound
from .comparison import Comparison, worst_gaps
from .constraints import Constraint, Gap, Tables, tightened, violation
from .criteria import Rate
from .cutoffs import Cutoffs
from .requirement import Parity


@dataclass(frozen=True)
class Bounds:
    """A ``Bound`` for each requirement, on the tables that ``cutoffs`` makes.

    ``knows_ratio`` is False if neither label was named, and either could be the one that counts.
    """

    requirements: tuple[Parity, ...]
    bounds: tuple[Bound, ...]
    cutoffs: Cutoffs
    knows_ratio: bool

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for bound in self.bounds for comparison in bound.comparisons]

    @property
    def rates(self) -> tuple[Rate, ...]:
        return tuple(dict.fromkeys(rate for bound in self.bounds for rate in bound.rates))

    def constraints(self, unconstrained: Tables) -> list[Constraint]:
        return [x for bound in self.bounds for x in bound.constraints(unconstrained)]

    def aims(self, sample: Sample, unconstrained: Tables, share: float) -> list[Constraint]:
        """What a solver must meet, if it may use this ``share`` of each limit.

        A solver stops right at the limit of an estimate, where the true groups would be beyond it
        half of the time. So it leaves room, unless the unconstrained model meets all limits.
        """
        found = tightened(self.constraints(unconstrained), share)
        if not any(x.estimate for x in sample.partitions) or violation(found, unconstrained) <= 0:
            return found
        return [_with_room_for_error(x, sample, unconstrained[x.partition]) for x in found]

    def gaps(self, tables: Tables) -> tuple[float, float]:
        """The largest difference and the smallest ratio of any requirement."""
        # A scan stops where the difference is largest, so its ratio is that of no stated cut-off.
        stated = [x for x in self.comparisons if not x.is_scanned]
        ratio = worst_gaps(stated, tables)[1] if stated and self.knows_ratio else np.nan
        return float(worst_gaps(self.comparisons, tables)[0]), float(ratio)

    def shortfall(self, tables: Tables, unconstrained: Tables, share: float) -> str:
        """What was reached for each requirement, if any is broken at this ``share`` of its room."""
        reached, is_broken = [], False
        for requirement, bound in zip(self.requirements, self.bounds, strict=True):
            is_met = violation(tightened(bound.constraints(unconstrained), share), tables) <= 0
            gaps, is_broken = bound.gaps(tables), is_broken or not is_met
            text = f"a {bound.describe(*gaps)}"
            if len(self.bounds) > 1:
                text += f" for {requirement.name} ({'met' if is_met else 'not met'})"
            if not is_met and share == 1 and bound.excess(*gaps) <= 0:
                text += ", but only by giving some group almost none of one decision"
            reached.append(text)
        return f"The best reached {'; '.join(reached)}." * bool(is_broken)

    def report(self, sample: Sample, tables: Tables) -> list[dict[str, Any]]:
        """A record of builtins for each requirement, or for each of its estimates."""
        records, size = [], len(sample.partitions)
        for requirement, bound in zip(self.requirements, self.bounds, strict=True):
            has_ratio = self.knows_ratio and requirement.cutoffs != "all"
            by_estimate: dict[str, list[Comparison]] = {}
            for comparison in bound.comparisons:
                estimate = sample.partitions[comparison.partition % size].estimate
                by_estimate.setdefault(estimate, []).append(comparison)
            for estimate, comparisons in by_estimate.items():
                difference, ratio = worst_gaps(comparisons, tables)
                records.append(
                    {
                        "requirement": requirement.name + f", {estimate} estimate" * bool(estimate),
                        "max_difference": bound.stated.get("max_difference", np.nan),
                        "difference": float(difference),
                        "min_ratio": bound.stated.get("min_ratio", np.nan),
                        "ratio": float(ratio) if has_ratio else np.nan,
                        "left_out": left_out(sample, comparisons),
                        "note": ASSUMPTION * bool(estimate),
                    }
                )
        return records

    def __str__(self) -> str:
        stated, rate = "; ".join(map(str, self.bounds)), self.cutoffs.rate
        return stated if rate is None else f"{stated}, at selection_rate={rate:g},"


def _with_room_for_error(constraint: Constraint, sample: Sample, table: np.ndarray) -> Constraint:
    """For the standard error that not knowing the groups adds; up to half of the limit."""
    partition = sample.partitions[constraint.partition % len(sample.partitions)]
    if not isinstance(partition, EstimatedPartition) or partition.estimate != REGRESSION:
        return constraint
    if not isinstance(constraint, Gap):
        return constraint
    inflation = np.resize(1 / partition.explained(sample.weight) - 1, partition.n_groups)
    trials = constraint.rate.trials(table) / row_weight(sample.weight)
    rate = float(constraint.rate.values(table.sum(axis=0)))
    variances = np.sort(constraint.among(rate * (1 - rate) * inflation / np.maximum(trials, 1)))
    error, room = np.sqrt(max(variances[-2:].sum(), 0)), -constraint.beyond(0.0, 1.0)
    if not (room > 0 and 0 < rate < 1):
        return constraint
    used = (constraint.beyond(error, 1 - error / rate) + room) / room
    return constraint.tightened(max(1 - float(used), 0.5))


def left_out(sample: Sample, comparisons: list[Comparison]) -> list[Any]:
    """The groups that are too small, or that have nobody to be compared with in their stratum."""
    labels = []
    for number, partition in enumerate(sample.partitions):
        own = [x for x in comparisons if x.partition % len(sample.partitions) == number]
        if used := {group for x in own for group in x.groups or ()}:
            labels += [label for label, _ in partition.left_out]
            labels += [x for group, x in enumerate(partition.labels) if group not in used]
    return list(dict.fromkeys(labels))
