"""All that the user requires of the decisions, and what that means for one table of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from ..data.columns import Label
from ..data.labels import resolve_label
from ..data.partition import Grouping, Partition
from ..data.sample import Sample
from ..utils.notices import listing
from ..utils.parameters import check_number
from .bounds import Bounds
from .comparison import Comparison
from .costs import Costs
from .criteria import RATES, Criterion, Rate, is_symmetric, selection_rate_of
from .cutoffs import N_WINDOWS, Cutoffs
from .diagnostics import noisiest_scan
from .requirement import Parity

Constraints: TypeAlias = Parity | Sequence[Parity] | None

_SELECTION = RATES["selection_rate"]
_MOST_RATES = 2000  # at further cut-offs; a step's programme grows with their cube


@dataclass(frozen=True)
class Policy:
    """The parameters of the same names, checked. The short form is one requirement."""

    bounds_decision: ClassVar[bool] = True

    requirements: tuple[Parity, ...]
    favorable_label: Label = None
    selection_rate: float | None = None
    threshold: float = 0.5
    is_short_form: bool = False

    @classmethod
    def from_parameters(
        cls,
        constraints: Constraints,
        criterion: Criterion = "demographic_parity",
        max_difference: float | None = None,
        min_ratio: float | None = None,
        *,
        favorable_label: Label = None,
        selection_rate: float | None = None,
        threshold: float = 0.5,
    ) -> Self:
        check_number("threshold", threshold, 0, 1, ends="()")
        if selection_rate is not None:
            check_number("selection_rate", selection_rate, 0, 1, ends="()")
            if threshold != 0.5:
                raise ValueError(
                    "Give either threshold or selection_rate: a fixed rate sets the cut-off, "
                    "which the fitted model has as threshold_."
                )
        short = Parity(criterion, max_difference=max_difference, min_ratio=min_ratio)
        if constraints is not None and short != Parity():
            raise ValueError(
                "Give either constraints, or criterion, max_difference and min_ratio, which are "
                f"the short form of one requirement. Add {short!r} to the list instead."
            )
        given: Any = short if constraints is None else constraints
        given = tuple(given) if isinstance(given, list | tuple) else (given,)
        if not given or not all(isinstance(x, Parity) for x in given):
            raise ValueError(
                f"constraints must be a list of fairtrain.Parity, as in [Parity(by='sex', "
                f"min_ratio=0.8)]; got {constraints!r}."
            )
        return cls(given, favorable_label, selection_rate, threshold, constraints is None)

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        """For ``InputRules``."""
        return () if self.is_short_form else tuple(x.grouping for x in self.requirements)

    @property
    def needs_pos_label(self) -> bool:
        """Whether the result depends on it. It stands in for a missing ``favorable_label``."""
        is_open = self.favorable_label is None
        for requirement in self.requirements:
            rates = [x for x in requirement.bound.rates if is_open or x != _SELECTION]
            has_a_side = requirement.reference is not None or requirement.shares
            if (
                (rates and requirement.min_ratio is not None)
                or not is_symmetric(rates)
                or (is_open and has_a_side)
            ):
                return True
        return self.threshold != 0.5 or (is_open and self.selection_rate is not None)

    def _favourable_sign(self, sample: Sample) -> int:
        if self.favorable_label is None:
            return 1
        label = resolve_label("favorable_label", self.favorable_label, sample.classes.tolist())
        return 1 if label == sample.pos_label else -1

    def on(self, sample: Sample) -> Bounds:
        """For a sample that was read with ``groupings``, or any part of it."""
        sign = self._favourable_sign(sample)
        shares = tuple(sorted({share for x in self.requirements for share in x.shares}))
        bounds, size = [], len(sample.partitions)
        scans: list[Comparison] = []
        for requirement in self.requirements:
            rates = tuple(
                selection_rate_of(sign > 0) if rate == _SELECTION else rate
                for rate in requirement.bound.rates
            )
            found = list(_comparisons(requirement, rates, sample.partitions, sign))
            numbers = [(x, 1 + shares.index(share)) for share in requirement.shares for x in found]
            for comparison in found if requirement.cutoffs == "all" else ():
                first = 1 + len(shares) + N_WINDOWS * len(scans)
                scans.append(comparison)
                scanned = replace(comparison, is_scanned=True)
                numbers += [(scanned, first + window) for window in range(N_WINDOWS)]
            if (n_rates := sum(len(x.groups or ()) for x, _ in numbers)) > _MOST_RATES:
                raise ValueError(
                    f"{requirement.name} compares {n_rates:,} rates at its further cut-offs, and "
                    f"the limit is {_MOST_RATES:,}. Merge groups or strata, or list a few cut-offs."
                )
            found = found if self.bounds_decision else []
            found += [replace(x, partition=x.partition + size * number) for x, number in numbers]
            bound = requirement.bound
            bounds.append(
                replace(bound, rates=rates, comparisons=tuple(found), scope=requirement.scope)
            )
        fixed = Costs(self.threshold).cutoff
        cutoffs = Cutoffs(fixed, self.selection_rate, shares, tuple(scans), sign)
        only_selects = all(x.bound.rates == (_SELECTION,) for x in self.requirements)
        knows_ratio = sample.knows_pos_label or (only_selects and self.favorable_label is not None)
        return Bounds(self.requirements, tuple(bounds), cutoffs, knows_ratio)

    def sweep(
        self, sample: Sample, unconstrained: Sequence[np.ndarray], n_points: int
    ) -> tuple[str, list[Any]]:
        """A parameter, and values for it from no constraint to tight ones.

        Several requirements keep their proportions: each allows the same multiple of its own
        distance from parity, and one point is the policy as it was stated.
        """
        bounds = self.on(sample).bounds
        # At every cut-off, little but a constant meets a limit under what chance alone gives.
        noises = [noisiest_scan(sample, x.comparisons)[0] for x in bounds]
        if self.is_short_form:
            return bounds[0].sweep(unconstrained, n_points, noises[0])
        start = max(x.share_used(unconstrained) for x in bounds) or 1.0
        floor = max(x / (y.max_difference or 1) for x, y in zip(noises, bounds, strict=True))
        stop = max(min(start / n_points, 0.5), min(floor, start / 2))
        multiples = np.linspace(start, stop, n_points)
        if start > 1:
            multiples[1 + np.abs(multiples[1:] - 1).argmin()] = 1
        multiples[0] = np.inf
        return "constraints", [[_loosened(x, m) for x in self.requirements] for m in multiples]


def _loosened(requirement: Parity, multiple: float) -> Parity:
    def room(stated: float) -> float:
        return 1.0 if multiple == np.inf else min(float(multiple) * stated, 1.0)

    limits = {
        name: room(x) if name == "max_difference" else 1 - room(1 - x)
        for name, x in requirement.bound.stated.items()
    }
    rounded: dict[str, Any] = {name: float(f"{x:.4g}") for name, x in limits.items()}
    return requirement if multiple == 1 else replace(requirement, **rounded)


def _comparisons(
    requirement: Parity, rates: Sequence[Rate], partitions: Sequence[Partition], sign: int
) -> Iterator[Comparison]:
    """At the decision's cut-off: one for each partition, stratum and rate."""
    grouping = requirement.grouping
    own = [k for k, x in enumerate(partitions) if (x.grouping or Grouping()) == grouping]
    if not own:
        raise ValueError(f"These rows were prepared for other columns than {requirement.name}.")
    for number in own:
        for groups, reference in _strata(requirement, partitions[number]):
            for rate in rates:
                better = sign if rate.name.endswith("positive_rate") else 1
                yield Comparison(rate, number, groups=groups, reference=reference, better=better)


def _strata(requirement: Parity, partition: Partition) -> list[tuple[tuple[int, ...], int | None]]:
    """The groups of each stratum that has any to compare, and the reference among them."""
    strata, wanted = [x for x in partition.compared if len(x) > 1], requirement.reference
    if wanted is None:
        return [(groups, None) for groups in strata]
    labels = {group: partition.own_label(group) for groups in strata for group in groups}
    if found := [(x, group) for x in strata for group in x if labels[group] == wanted]:
        return list(found)
    raise ValueError(
        f"reference={wanted!r} is not one of the groups that are compared by {partition.name!r}, "
        f"{listing(dict.fromkeys(labels.values()))}."
        + " Those under min_group_size are left out."
        * bool(partition.left_out)
    )
