"""Two fitted models on the same rows, with paired intervals for what changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ...data.columns import Column, Label
from ...data.groups import GroupSize, named_columns
from ...data.partition import Partition
from ...data.probabilities import EstimatedPartition
from ...data.reader import InputRules, read_sample
from ...data.tables import GroupData, Table
from ...foreign.measuring import groups_of, shared_setting
from ...foreign.structure import setting, steps_of
from ...parity.criteria import quotient, selection_rate_of
from ...parity.policy import Constraints, Policy
from ...parity.requirement import Parity
from ...stored import public
from ...utils.parameters import check_number
from ..records import Record, group_name, provenance, storable
from . import scores
from .change_findings import ROLES
from .change_result import ChangeAudit
from .influence import Estimates, Influence, jointly, standardized_differences
from .models import Model, stated_requirements
from .pairs import change_interval
from .performance import performance
from .reading import (
    Audited,
    Notes,
    describe_groups,
    read_attributes,
    read_notes,
    with_pos_label,
)
from .reliance import reliance
from .requirement_tables import MEASURES
from .requirements import Measured, measure

_CALIBRATION_BINS = 10


@public("fairtrain")
def audit_change(
    current: BaseEstimator,
    candidate: BaseEstimator,
    X: Table,
    y: Column,
    *,
    sensitive_features: GroupData | None = None,
    constraints: Constraints = None,
    selection_rate: float | None = None,
    favorable_label: Label = None,
    pos_label: Label = None,
    reference_group: Any = None,
    min_group_size: GroupSize = None,
    missing_groups: str | None = None,
    sample_weight: ArrayLike | None = None,
    weights_are_counts: bool = False,
    confidence: float | None = 0.95,
    notes: Notes = None,
) -> ChangeAudit:
    """Show what replacing one fitted classifier by another would change, and for whom.

    Parameters
    ----------
    current, candidate : fitted classifiers or Pipelines
        Of any library. Each gets the columns of a DataFrame that it was fitted to.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        Rows that played no part in fitting or choosing either model.
    y : array-like of shape (n_samples,)
        Their outcomes, as class labels.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns), optional
        Each row's group; by default the columns that a model's ``sensitive_columns`` names.
    constraints : list of Parity, optional
        The requirements to judge. By default those that the candidate was fitted under, or else
        the current model's, or else the four-fifths rule on each sensitive column.
    selection_rate : float, optional
        Give this share of the rows the favourable decision under both models, by their scores, in
        place of their own decisions. Rows that tie at the cut-off are each selected in part.
    favorable_label, pos_label : label, optional
        The decision that people want, and the event that the scores and error rates refer to. By
        default the models' own, or else 1. Where 1 is a default, ``favorable_label`` is 0.
    reference_group : label, or dict from column to label, optional
        The group that mean scores are compared with; by default a requirement's ``reference``, or
        else the largest group.
    min_group_size, missing_groups : optional
        As for ``audit``; by default the candidate's own.
    sample_weight, weights_are_counts, confidence, notes
        As for ``audit``.

    Returns
    -------
    ChangeAudit

    See Also
    --------
    audit : One model's decisions in detail.
    compare : Methods, refitted over splits and bounds.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[0], [1], [2], [3]] * 50, [0, 0, 1, 1] * 50
    >>> current = DecisionTreeClassifier().fit(X, [0, 1, 1, 1] * 50)
    >>> candidate = DecisionTreeClassifier().fit(X, y)
    >>> change = audit_change(current, candidate, X, y, sensitive_features=list("abab") * 50)
    >>> change.groups["lose"].tolist()
    [0.0, 50.0]
    """
    if selection_rate is not None:
        check_number("selection_rate", selection_rate, 0, 1, ends="()")
    estimators = [current, candidate]
    groups = groups_of(estimators, X, sensitive_features)
    if pos_label is None:
        pos_label = shared_setting(estimators, "pos_label")
    if favorable_label is None:
        favorable_label = shared_setting(estimators, "favorable_label")
    if min_group_size is None:
        min_group_size = setting(candidate, "min_group_size")
    policy, is_joint, source = _policy(constraints, estimators, groups)
    rules = InputRules(
        intersectional=is_joint,
        missing_groups=missing_groups or setting(candidate, "missing_groups") or "raise",
        pos_label=pos_label,
        min_group_size=min_group_size,
        groupings=policy.groupings,
    )
    rules = with_pos_label(rules, favorable_label, y=y)
    sample = read_sample(
        rules, sample_weight, needs_pos_label=True, X=X, y=y, sensitive_features=groups
    )
    blank = Audited.of(sample, favorable_label, weights_are_counts, confidence)
    models = [Model(role, each, sample) for role, each in zip(ROLES, estimators, strict=True)]
    sides, have_chances = zip(*(x.audited(blank, selection_rate) for x in models), strict=True)
    policy = replace(policy, favorable_label=blank.favorable_label)
    measured = zip(*(measure(policy, side) for side in sides), strict=True)

    attributes = read_attributes(sample, rules, intersectional=True)
    described = describe_groups(attributes, sample, min_group_size, reference_group)
    estimated = [x for x in sample.partitions if isinstance(x, EstimatedPartition)]
    estimated = [x for x in estimated if not x.has_strata]
    described += [_describe_estimate(x) for x in estimated]
    figures = {
        "performance": _performance(sides, have_chances),
        "requirements": [_requirement(*pair) for pair in measured],
        "groups": [
            record | {"columns": _by_group(sides, part, _reference(policy, part, record, blank))}
            for part, record in zip([*attributes, *estimated], described, strict=True)
        ],
        "swaps": _swaps(sides),
        "columns": reliance(models, sample, blank.sign),
        "calibration": {
            role: scores.calibration(side, side.rows.everyone, _CALIBRATION_BINS)
            for role, side, has_chances in zip(ROLES, sides, have_chances, strict=True)
            if has_chances
        },
        "wrong_way": [
            role
            for role, side in zip(ROLES, sides, strict=True)
            if side.sample.scores is not None and scores.falls_with(side, sample.positive)
        ],
    }
    settings = {
        x.role: " + ".join(type(step).__name__ for step in steps_of(x.estimator)) for x in models
    }
    settings |= blank.settings(confidence)
    settings |= {
        "requirements": source,
        "selection_rate": storable(selection_rate),
        "min_group_size": storable(min_group_size),
    }
    return ChangeAudit(figures, settings | provenance(estimators), read_notes(notes))


def _policy(
    constraints: Constraints, estimators: list[BaseEstimator], groups: GroupData
) -> tuple[Policy, bool, str]:
    """The requirements, whether unnamed columns are intersected, and where they come from."""
    if constraints is not None:
        return Policy.from_parameters(constraints), True, "as given"
    for role, estimator in zip(ROLES[::-1], estimators[::-1], strict=True):
        if stated := stated_requirements(estimator):
            is_joint = bool(setting(estimator, "intersectional"))
            return Policy.from_parameters(stated), is_joint, f"the {role} model's own"
    four_fifths = [Parity(by=name, min_ratio=0.8) for name in named_columns(groups)]
    return Policy.from_parameters(four_fifths), True, "the four-fifths rule"


def _side_by_side(old: Estimates, new: Estimates, tail: float | None, prefix: str = "") -> Record:
    columns = {
        "current": old.values,
        "candidate": new.values,
        **(new - old).columns("change", tail),
    }
    return {prefix + name: values for name, values in columns.items()}


def _performance(sides: Sequence[Audited], have_chances: Sequence[bool]) -> Record:
    found = [performance(*pair) for pair in zip(sides, have_chances, strict=True)]
    names, rows = list(found[0] | found[1]), sides[0].rows
    absent = rows.figure(np.nan, np.zeros(len(rows.weight)))
    # One measure at a time, since no covariance between two of them is needed.
    pairs = (jointly(*([each.get(name, absent)] for each in found)) for name in names)
    lines = [_side_by_side(old, new, rows.tail) for old, new in pairs]
    return {"measure": names, **{key: np.concatenate([x[key] for x in lines]) for key in lines[0]}}


def _requirement(old: Measured, new: Measured) -> Record:
    """Both models' records, and the change in each gap."""
    records, tail = [old.record(), new.record()], old.audited.tail
    gaps = {MEASURES[name] for name in records[0]["limits"]}
    gaps |= set() if old.requirement.cutoffs == "all" else {"ratio"}
    changes = {
        gap: {"change": records[1]["overall"][gap] - records[0]["overall"][gap]}
        for gap in sorted(gaps)
    }
    if tail is not None:
        rates = jointly(old.influences(), new.influences())
        before, after = (
            x.pairs(own, x.comparisons) for x, own in zip((old, new), rates, strict=True)
        )
        for gap, row in changes.items():
            limits = change_interval(before, after, gap, tail)
            limits = (np.nan, np.nan) if np.isnan(row["change"]) else limits
            row["change_low"], row["change_high"] = limits
    return {**dict(zip(ROLES, records, strict=True)), "changes": changes, "number": old.number}


def _describe_estimate(partition: EstimatedPartition) -> Record:
    return {
        "name": f"{', '.join(map(str, partition.labels))} ({partition.estimate} estimate)",
        "labels": [group_name(storable(label)) for label in partition.labels],
        "left_out": np.zeros(partition.n_groups, dtype=bool),
        "reference": None,
        "n_missing": int(np.count_nonzero(partition.codes == partition.n_groups)),
    }


def _reference(policy: Policy, partition: Partition, record: Record, blank: Audited) -> int:
    for requirement in policy.requirements if record["reference"] is None else ():
        is_own = requirement.grouping.by in ((), partition.columns)
        if is_own and requirement.reference in partition.labels:
            return partition.labels.index(requirement.reference)
    return scores.mean_reference(record, partition.totals(blank.sample.weight))


def _gains_and_losses(sides: Sequence[Audited]) -> dict[str, np.ndarray]:
    """For decisions that are drawn by lot, the fewest that any coupling of the draws allows."""
    change = sides[1].favoured - sides[0].favoured
    return {"gain": change.clip(min=0), "lose": (-change).clip(min=0)}


def _by_group(sides: Sequence[Audited], partition: Partition, reference: int) -> Record:
    rows, positive, tail = sides[0].rows, sides[0].sample.positive, sides[0].tail
    rate = selection_rate_of(sides[0].sign > 0)
    columns = {"count": partition.totals(rows.weight)}
    for name, chances in _gains_and_losses(sides).items():
        columns[name] = (
            partition.table(positive, chances, rows.weight)[:, 1::2].sum(axis=1).round(6)
        )
    old, new = jointly(*([rows.rates(partition, rate, positive, x.decisions)] for x in sides))
    columns |= _side_by_side(old, new, tail, "rate_")
    if all(side.sample.scores is not None for side in sides):
        parts: list[list[Influence]] = []
        for side in sides:
            favourable = side.sign * np.asarray(side.sample.scores)
            parts += [[rows.means(partition, favourable)], [rows.deviation(favourable)]]
        found = jointly(*parts)
        old, new = (standardized_differences(found[k], found[k + 1], reference) for k in (0, 2))
        columns |= _side_by_side(old, new, tail, "smd_")
        columns["is_reference"] = np.arange(partition.n_groups) == reference
    return columns


def _swaps(sides: Sequence[Audited]) -> Record:
    """The rows that gain and those that lose, and the share of each with the bad outcome."""
    weight, is_bad = sides[0].rows.weight, sides[0].sample.positive == (sides[0].sign < 0)
    return {
        name: (float(weight @ x), float(quotient(weight @ (x * is_bad), weight @ x)))
        for name, x in _gains_and_losses(sides).items()
    }
