"""Each ``Parity`` measured on one model's rows: its gaps, their intervals and a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from ...data.columns import sort_values
from ...data.partition import Partition
from ...data.probabilities import ASSUMPTION, EstimatedPartition
from ...parity.bounds import left_out
from ...parity.cells import Cells
from ...parity.comparison import Comparison
from ...parity.criteria import Rate
from ...parity.policy import Policy
from ...parity.requirement import Parity
from ...parity.uncertainty import comparison_interval, effective_table, rate_interval
from ..records import Record, group_name, storable
from .four_fifths import MET, NOT_MET, UNCLEAR
from .influence import Estimates, Influence, jointly
from .pairs import Pairs
from .reading import Audited, stratum_order

# The worst cut-off in a window is the worst of about so many independent looks at the rows.
_LOOKS_IN_A_WINDOW = 10
_ROUNDING = 1e-12  # must not fail a gap that is exactly at its limit
_LIMITS = ("difference_low", "difference_high", "ratio_low", "ratio_high")


@dataclass(frozen=True)
class Measured:
    """The requirement at ``number``, or one estimate of it. ``decisions`` are by cut-off."""

    number: int
    requirement: Parity
    partition: Partition
    comparisons: Sequence[Comparison]
    audited: Audited
    decisions: Sequence[np.ndarray]

    @property
    def is_estimated(self) -> bool:
        return isinstance(self.partition, EstimatedPartition)

    @property
    def name(self) -> str:
        """With the columns filled in, where the requirement leaves them to the default."""
        if isinstance(self.partition, EstimatedPartition):
            return f"{self.requirement.name}, {self.partition.estimate} estimate"
        return replace(self.requirement, by=self.partition.without_strata().columns).name

    def _decided(self, number: int) -> np.ndarray:
        return self.decisions[number // len(self.audited.sample.partitions)]

    def _tables(self, weight: np.ndarray | None) -> dict[int, np.ndarray]:
        numbers, positive = {x.partition for x in self.comparisons}, self.audited.sample.positive
        return {k: self.partition.table(positive, self._decided(k), weight) for k in numbers}

    @property
    def _rates(self) -> list[tuple[int, Rate]]:
        """Each table's number with each rate that is compared in it."""
        return list(dict.fromkeys((x.partition, x.rate) for x in self.comparisons))

    def influences(self) -> list[Influence]:
        rates, positive = self.audited.rows.rates, self.audited.sample.positive
        return [rates(self.partition, rate, positive, self._decided(k)) for k, rate in self._rates]

    def pairs(self, rates: Estimates, comparisons: Sequence[Comparison]) -> Pairs:
        """``rates`` are those of ``influences``."""
        starts = {key: at * self.partition.n_groups for at, key in enumerate(self._rates)}
        low, high = np.hstack([starts[x.partition, x.rate] + _sides(x) for x in comparisons])
        looks = _LOOKS_IN_A_WINDOW if self.requirement.cutoffs == "all" else 1
        return Pairs(rates[low], rates[high], self.requirement.reference is None, looks)

    def record(self) -> Record:
        """Builtins: the ``overall`` figures, the groups' ``rates``, and those of any ``strata``."""
        sample, squares = self.audited.sample, self.audited.squares
        tables, squared = self._tables(sample.weight), {}
        estimates = jointly(self.influences())[0] if self.is_estimated else None
        if squares is not None and estimates is None:
            squared = self._tables(squares)

        def figures(comparisons: Sequence[Comparison]) -> dict[str, Any]:
            return self._judged(self._gaps(comparisons, tables, squared, estimates))

        small = [group_name(storable(x)) for x in left_out(sample, list(self.comparisons))]
        return {
            "name": self.name,
            "limits": self.requirement.bound.stated,
            "overall": figures(self.comparisons),
            "left_out": small,
            "note": ASSUMPTION * self.is_estimated,
            "rates": list(self._group_rates()),
            "within": storable(self.partition.columns[0]) if self.partition.has_strata else None,
            "strata": [
                {"stratum": storable(stratum), "count": count, **figures(comparisons)}
                for stratum, count, comparisons in self._strata()
            ],
        }

    def _gaps(
        self,
        comparisons: Sequence[Comparison],
        tables: dict[int, np.ndarray],
        squared: dict[int, np.ndarray],
        estimates: Estimates | None,
    ) -> dict[str, float]:
        tail, names = self.audited.tail, ("difference", "ratio", *_LIMITS)
        if not comparisons:
            return dict.fromkeys(names[: 2 if tail is None else None], np.nan)
        differences, ratios = np.transpose([x.gaps(tables[x.partition]) for x in comparisons])
        gaps = [differences.max(), ratios.min()]
        if tail is not None and estimates is None:
            gaps += _exact_intervals(comparisons, tables, squared, tail)
        elif tail is not None and estimates is not None:
            gaps += self.pairs(estimates, comparisons).intervals(tail)
        found = dict(zip(names, map(float, gaps), strict=False))
        if tail is not None and self.requirement.reference is None:  # parity is the best there is
            found["difference_low"] = max(found["difference_low"], 0.0)
            found["ratio_high"] = min(found["ratio_high"], 1.0)
        if self.requirement.cutoffs == "all":
            found |= {name: np.nan for name in found if name.startswith("ratio")}
        return found

    def _judged(self, gaps: dict[str, float]) -> dict[str, Any]:
        """The gaps, whether these rows meet the limits (None if undefined), and the verdict."""
        limits = self.requirement.bound.stated

        def excess(difference: str, ratio: str) -> np.ndarray:
            found = {
                "max_difference": gaps.get(difference, gaps["difference"]),
                "min_ratio": gaps.get(ratio, gaps["ratio"]),
            }
            signs = {"max_difference": 1, "min_ratio": -1}
            return np.array([signs[x] * (found[x] - limits[x]) for x in limits]) - _ROUNDING

        seen = excess("difference", "ratio").max()
        holds = None if np.isnan(seen) else bool(seen <= 0)
        verdict = MET if holds and (excess("difference_high", "ratio_low") <= 0).all() else UNCLEAR
        verdict = NOT_MET if (excess("difference_low", "ratio_high") > 0).any() else verdict
        return {**gaps, "holds_on_these_rows": holds, "verdict": verdict}

    def _strata(self) -> list[tuple[Any, float, list[Comparison]]]:
        """Each stratum with its rows and comparisons, of which small groups may leave none."""
        partition = self.partition
        if not partition.has_strata:
            return []
        sizes = dict(
            zip(partition.labels, partition.totals(self.audited.sample.weight), strict=True)
        )
        counts: dict[Any, float] = {}
        for label, size in (dict(partition.left_out) | sizes).items():
            counts[label[0]] = counts.get(label[0], 0.0) + float(size)
        compared: dict[Any, list[Comparison]] = {label[0]: [] for label in partition.labels}
        for comparison in self.comparisons:
            compared[partition.labels[(comparison.groups or (0,))[0]][0]].append(comparison)
        strata = list(compared) if len(compared) == len(counts) else sort_values(list(counts))
        if order := stratum_order(self.audited.sample, partition.columns[0], strata):
            strata.sort(key=lambda x: order.index(str(x)) if str(x) in order else len(order))
        return [(x, round(counts[x], 6), compared.get(x, [])) for x in strata]

    def _group_rates(self) -> Iterator[dict[str, Any]]:
        """At the decision's cut-off."""
        partition, audited, tail = self.partition, self.audited, self.audited.tail
        rows = audited.sample.positive, audited.decisions
        table = partition.table(*rows, audited.sample.weight)
        for rate in dict.fromkeys(x.rate for x in self.comparisons):
            columns = {"count": table.sum(axis=1), "value": rate.values(table)}
            if tail is not None:
                if self.is_estimated:
                    limits = jointly([audited.rows.rates(partition, rate, *rows)])[0].limits(tail)
                else:
                    squares = audited.squares
                    squares = None if squares is None else partition.table(*rows, squares)
                    limits = rate_interval(rate, table, squares, tail)
                columns["value_low"], columns["value_high"] = np.clip(limits, 0, 1)
            for group, label in enumerate(partition.labels):
                values = {name: float(column[group]) for name, column in columns.items()}
                yield {"group": group_name(storable(label)), "rate": rate.name, **values}


def measure(policy: Policy, audited: Audited) -> list[Measured]:
    """For a sample that was read with the policy's groupings."""
    sample = audited.sample
    bounds, decisions = policy.on(sample), [audited.decisions]
    if len(bounds.cutoffs) > 1:
        if sample.scores is None:
            name = next(x.name for x in policy.requirements if x.cutoffs)
            raise ValueError(f"The requirement {name} needs scores, to place its cut-offs.")
        cuts = bounds.cutoffs.place(audited.ranks.astype(float), sample.outcomes, Cells(sample))
        decisions += [audited.ranks > cut for cut in cuts[1:]]
    found, size = [], len(sample.partitions)
    for number, requirement in enumerate(policy.requirements):
        for at, partition in enumerate(sample.partitions):
            if own := [x for x in bounds.bounds[number].comparisons if x.partition % size == at]:
                found.append(Measured(number, requirement, partition, own, audited, decisions))
    return found


def _sides(comparison: Comparison) -> np.ndarray:
    """The low and the high group of each pair, as two rows."""
    if comparison.reference is None:
        return np.transpose(list(permutations(comparison.groups or (), 2)))
    others = comparison.others
    return np.array([others, [comparison.reference] * len(others)])[:: comparison.better]


def _exact_intervals(
    comparisons: Sequence[Comparison],
    tables: dict[int, np.ndarray],
    squared: dict[int, np.ndarray],
    tail: float,
) -> tuple[float, float, float, float]:
    limits = []
    for x in comparisons:
        table = effective_table(x.rate, tables[x.partition], squared.get(x.partition))
        looks = len(comparisons) * (_LOOKS_IN_A_WINDOW if x.is_scanned else 1)
        limits.append(comparison_interval(x, table, tail, tail / looks))
    low, high, ratio_low, ratio_high = np.transpose(limits)
    return np.fmax.reduce(low), high.max(), ratio_low.min(), np.fmin.reduce(ratio_high)
