"""Held-out gaps for each of a policy's requirements, from the tables of all splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.probabilities import ASSUMPTION
from ...data.sample import Sample
from ...parity.bounds import Bounds, left_out
from ...parity.comparison import Comparison
from ...parity.constraints import Floor
from ...parity.cutoffs import Cutoffs
from ...parity.policy import Policy
from ...parity.requirement import Parity
from ...parity.uncertainty import comparison_interval, effective_share
from ..records import Record, storable
from .candidates import Candidates

# Each split's own worst cut-off would overstate the gap, so the splits are pooled on one grid.
_EVERY_CUTOFF = tuple((np.arange(1, 200) / 200).tolist())


@dataclass(frozen=True)
class Requirements:
    """A policy on the rows of a study.

    Its tables have the shape (candidates, splits, cut-offs, groups, 4). The first cut-off is the
    decision's, which a regressor lacks, and the others are the ``cutoffs.shares`` of each split.
    """

    policy: Policy
    rows: Sample

    @cached_property
    def _bounds(self) -> Bounds:
        return self.policy.on(self.rows)

    @cached_property
    def _compared(self) -> list[list[Comparison]]:
        """Each requirement's comparisons, once for all its cut-offs."""
        size = len(self.rows.partitions)
        plain = (
            (replace(x, partition=x.partition % size, is_scanned=False) for x in bound.comparisons)
            for bound in self._bounds.bounds
        )
        return [list(dict.fromkeys(comparisons)) for comparisons in plain]

    @cached_property
    def cutoffs(self) -> Cutoffs:
        shares = {share for x in self.policy.requirements for share in _shares(x)}
        return Cutoffs(shares=tuple(sorted(shares)), sign=self._bounds.cutoffs.sign)

    def records(self, candidates: Candidates, tables: dict[str, np.ndarray]) -> list[Record]:
        """One for each requirement. With probabilities, its gap is the worse estimate's."""
        pairs = list(zip(self.policy.requirements, self._compared, strict=True))
        n_claims = sum(len(compared) * len(self._numbers(x)) for x, compared in pairs)
        pooled, records = tables["test"].sum(axis=1), []
        for requirement, compared in pairs:
            limits = [self._limits(requirement, x, candidates, pooled, n_claims) for x in compared]
            records.append(
                {
                    "name": requirement.name,
                    "stated": requirement.bound.stated,
                    "pooled": self._gaps(requirement, compared, candidates, pooled),
                    **{
                        k: self._gaps(requirement, compared, candidates, x)
                        for k, x in tables.items()
                    },
                    "limits": worst(limits),
                    "is_degenerate": np.any([_is_short(x, candidates) for x in compared], axis=0),
                    "left_out": [storable(x) for x in left_out(self.rows, compared)],
                    "note": ASSUMPTION * (requirement.probabilities is not None),
                }
            )
        return records

    def _numbers(self, requirement: Parity) -> list[int]:
        """The requirement's cut-offs among all."""
        further = [1 + self.cutoffs.shares.index(share) for share in _shares(requirement)]
        return [0] * self.policy.bounds_decision + further

    def _gaps(
        self,
        requirement: Parity,
        comparisons: Sequence[Comparison],
        candidates: Candidates,
        tables: np.ndarray,
    ) -> np.ndarray:
        """The difference and the ratio, on the last axis."""
        parts = candidates.by_partition(tables[..., self._numbers(requirement), :, :])
        gaps = worst([np.stack(x.gaps(parts[x.partition]), axis=-1) for x in comparisons])
        if requirement.cutoffs == "all":  # where hardly anyone is selected, a ratio means nothing
            gaps[..., 1] = gaps[..., :1, 1] if self.policy.bounds_decision else np.nan
        return worst(np.moveaxis(gaps, -2, 0))

    def _limits(
        self,
        requirement: Parity,
        comparison: Comparison,
        candidates: Candidates,
        pooled: np.ndarray,
        n_claims: int,
    ) -> np.ndarray:
        """For each candidate: the low and high limit of the difference, and those of the ratio."""
        parts = candidates.by_partition(pooled[:, self._numbers(requirement)])
        counts = parts[comparison.partition] * self._worth(comparison, candidates)[:, None, :, None]
        limits = np.full((len(counts), 4), np.nan)
        for point in np.flatnonzero(~np.isnan(counts).any(axis=(1, 2, 3))):
            tables, tails = counts[point], (candidates.tail, candidates.tail / n_claims)
            if requirement.cutoffs != "all":
                limits[point] = worst(
                    [comparison_interval(comparison, table, *tails) for table in tables]
                )
                continue
            if self.policy.bounds_decision:
                limits[point] = comparison_interval(comparison, tables[0], *tails)
            widest = tables[np.nan_to_num(comparison.gaps(tables)[0]).argmax()]
            limits[point, :2] = comparison_interval(
                replace(comparison, is_scanned=True), widest, *tails
            )[:2]
        return limits

    def _worth(self, comparison: Comparison, candidates: Candidates) -> np.ndarray:
        """For each candidate and group, the independent rows that a unit of its counts is worth."""
        counts, squares = (
            x if x is None else candidates.by_partition(x)[comparison.partition]
            for x in candidates.distinct_counts()
        )
        assert counts is not None
        worth = np.full(counts.shape[:-1], candidates.record["distinct_share"])
        if squares is not None:
            worth *= np.nan_to_num(effective_share(comparison.rate, counts, squares))
        unmixing = self.rows.partitions[comparison.partition].unmixing(self.rows.weight)
        if unmixing is not None:
            # The diagonal is each regression estimate's variance inflation. Two of them err in
            # opposite directions, which at most doubles the variance of their difference.
            worth /= 2 * np.maximum(np.diag(unmixing), 1)
        return worth


def worst(figures: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Over the first axis. The last has differences and then as many ratios."""
    differences, ratios = np.split(np.asarray(figures), 2, axis=-1)
    return np.concatenate([differences.max(axis=0), ratios.min(axis=0)], axis=-1)


def _shares(requirement: Parity) -> tuple[float, ...]:
    return _EVERY_CUTOFF if requirement.cutoffs == "all" else requirement.shares


def _is_short(comparison: Comparison, candidates: Candidates) -> np.ndarray:
    """Whether a candidate has its equal precision by deciding almost nobody of some group."""
    tables = candidates.by_partition(candidates.pooled())[comparison.partition]
    if not comparison.rate.conditions_on_decisions:
        return np.zeros(len(tables), bool)
    best = np.nan_to_num(candidates.scores(), nan=-np.inf).argmax()
    return Floor.under(comparison, tables[best]).excess(tables) > 0
