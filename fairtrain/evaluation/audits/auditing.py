"""From any model's or person's decisions and scores to the figures that an ``Audit`` reports."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...data.columns import Column, Label, is_dask
from ...data.groups import GroupSize
from ...data.partition import Partition
from ...data.reader import InputRules
from ...data.tables import GroupData
from ...parity.criteria import rates_of
from ...parity.diagnostics import warn_undefined
from ...parity.policy import Constraints, Policy
from ...parity.score_policy import ScorePolicy
from ...stored import public
from ...utils.notices import warn
from ...utils.parameters import check_flags
from ..records import Record, provenance, storable
from . import scores
from .reading import Audited, Notes, describe_groups, read_attributes, read_audited, read_notes
from .requirements import measure
from .result import Audit


@public("fairtrain")
def audit(
    y_true: Column | None,
    y_pred: Column | None = None,
    *,
    sensitive_features: GroupData,
    y_score: Column | None = None,
    sample_weight: ArrayLike | None = None,
    weights_are_counts: bool = False,
    pos_label: Label = None,
    favorable_label: Label = None,
    reference_group: Any = None,
    confidence: float | None = 0.95,
    intersectional: bool = True,
    missing_groups: str = "raise",
    n_bins: int = 10,
    constraints: Constraints = None,
    min_group_size: GroupSize = None,
    notes: Notes = None,
) -> Audit:
    """Show where a model's, or a person's, decisions or scores are unequal.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or None
        The outcomes, as class labels or as amounts. With None, no errors are reported.
    y_pred : array-like of shape (n_samples,), optional
        The decisions, as class labels; or a regressor's predictions, if ``y_true`` holds amounts.
        Without decisions, a score on the favourable side of the median counts as selected.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. Several columns are reported each alone, and then together. With
        ``constraints``, only the columns that they name are read.
    y_score : array-like of shape (n_samples,), optional
        Scores that rise with ``pos_label``, or predicted amounts. They add means and the gaps at
        every cut-off; with class labels as outcomes, also AUC, ROC curves and calibration.
    sample_weight : array-like of shape (n_samples,), optional
        Sampling weights of independent rows, whose scale does not change the intervals.
    weights_are_counts : bool, default=False
        Whether a weight of 3 stands for three observed rows instead, as in a table of counts.
    favorable_label : label, optional
        The decision that a person wants, which every selection rate counts; ``pos_label`` by
        default. Where there are only scores and amounts, it is ``"high"`` or ``"low"``.
        With labels other than 0 and 1, it stands in for a missing ``pos_label``.
    reference_group : label, or dict from column to label, optional
        The group to compare with under the four-fifths rule; by default the best-off one that is
        not tiny (under 30 rows, and under half as many as the largest group).
    confidence : float or None, default=0.95
        The level of the intervals. With None there are none, and the rule is judged by the
        observed ratios, except for tiny groups.
    intersectional : bool, default=True
        Whether to report the intersections of several columns.
    n_bins : int, default=10
        The number of calibration bins, which follow the scores' quantiles.
    constraints : list of Parity, optional
        Requirements to judge, each by name. One ``within`` a period is also shown over time. With
        amounts as outcomes they mean what they do to a regressor: by default, every cut-off.
    min_group_size : int or float, optional
        Rows, or a share of them. Smaller groups are listed, and left out of every gap and ratio.
    notes : str, list of str or dict, optional
        Your own lines for the page and the impact table's file, such as the data's source.
    pos_label, missing_groups
        The shared input rules; see the guide.

    Returns
    -------
    Audit

    See Also
    --------
    audit_change : Two models on the same rows.
    fairness_frontier : What it would cost to close a gap.

    Examples
    --------
    >>> report = audit(None, [1, 1, 1, 0] * 50, sensitive_features=["a", "a", "b", "b"] * 50)
    >>> report.four_fifths_verdict
    'not met'
    """
    check_flags(intersectional=intersectional)
    policy = None if constraints is None else Policy.from_parameters(constraints)
    rules = InputRules(intersectional=False, missing_groups=missing_groups, pos_label=pos_label)
    if policy is not None:
        options: dict[str, Any] = {"groupings": policy.groupings, "min_group_size": min_group_size}
        rules = replace(rules, intersectional=intersectional, **options)
    inputs: dict[str, Any] = {"y_true": y_true, "y_score": y_score, "y_pred": y_pred}
    inputs["sensitive_features"] = sensitive_features
    if any(map(is_dask, inputs.values())):
        from .counted import read_counted

        audited = read_counted(
            rules, sample_weight, favorable_label, weights_are_counts, confidence, **inputs
        )
        sample, amounts, has_decisions = audited.sample, None, True
    else:
        sample, amounts, has_decisions = read_audited(
            rules, sample_weight, favorable_label, **inputs
        )
        audited = Audited.of(sample, favorable_label, weights_are_counts, confidence)
    if not has_decisions:
        audited = audited.deciding(audited.above_median() == (audited.sign > 0), sample.scores)
    has_labels = y_true is not None and amounts is None
    partitions = read_attributes(sample, rules, intersectional)
    if has_labels:
        warn_undefined(replace(sample, partitions=partitions), rates_of("equalized_odds"))

    records = describe_groups(partitions, sample, min_group_size, reference_group)
    for partition, record in zip(partitions, records, strict=True):
        record |= _count(audited, partition)
        if sample.scores is not None:
            record["scores"] = scores.score_figures(audited, partition, record, amounts)
        if sample.scores is not None and has_labels:
            record["roc"] = scores.roc_curves(audited, partition)
            record["calibration"] = scores.calibration(audited, partition, n_bins)
    requirements = []
    if policy is not None:
        if amounts is None:
            policy = _for_decisions(policy, audited, has_labels)
        else:
            policy = ScorePolicy.read(constraints, None, favorable_label)
        requirements = [each.record() for each in measure(policy, audited)]
    settings = audited.settings(confidence) | {
        "has_outcomes": has_labels,
        "has_decisions": has_decisions,
        "min_group_size": storable(min_group_size),
        **provenance(),
    }
    warnings = _check_direction(audited, sample.positive if has_labels else amounts, has_decisions)
    return Audit(records, settings, requirements, read_notes(notes), warnings)


def _count(audited: Audited, partition: Partition) -> Record:
    rows, squares = (audited.sample.positive, audited.decisions), audited.squares
    weight, is_missing = audited.sample.weight, partition.codes == partition.n_groups
    return {
        "table": partition.table(*rows, weight),
        "squares": None if squares is None else partition.table(*rows, squares),
        **({} if weight is None else {"missing_weight": float(weight[is_missing].sum())}),
    }


def _for_decisions(policy: Policy, audited: Audited, has_labels: bool) -> Policy:
    for each in policy.requirements:
        if not has_labels and any(rate.reads_labels for rate in each.bound.rates):
            raise ValueError(f"The requirement {each.name} needs class labels as y_true.")
    return replace(policy, favorable_label=audited.favorable_label)


def _check_direction(
    audited: Audited, outcomes: np.ndarray | None, has_decisions: bool
) -> list[str]:
    """Warn of scores that fall where they should rise, and return the warning for the page."""
    if audited.sample.scores is None:
        return []
    label = audited.sample.pos_label
    if outcomes is not None and scores.falls_with(audited, outcomes):
        lower = f"the outcome is {f'{label!r}' if outcomes.dtype == bool else 'higher'}"
    elif has_decisions and scores.falls_with(audited, audited.decisions):
        lower = f"the decision is {label!r}"
    else:
        return []
    warn(
        message := f"The scores run the wrong way: they are lower where {lower}, so the figures "
        "that use them are reversed. Pass scores that rise with pos_label, such as the other "
        "column of predict_proba, or their negative."
    )
    return [message]
