"""From any model's or person's decisions to the counts that an ``Audit`` reports on."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...data.columns import Column, Label, take_rows
from ...data.groups import Partition, are_people, intersect
from ...data.labels import resolve_label, with_label
from ...data.reader import InputRules, read_sample
from ...data.sample import Sample
from ...data.tables import GroupData
from ...metrics.calibration import calibration_columns, score_bins
from ...parity.criteria import rates_of
from ...parity.diagnostics import warn_undefined
from ...parity.uncertainty import squared_weights, tail_of
from ...stored import public
from ...utils.notices import warn
from ...utils.parameters import check_flags
from ..records import group_name, provenance, storable
from .four_fifths import reference_positions
from .result import FEWEST_ROWS_IN_A_BIN, Audit

# A curve through every distinct score would hold one point for each person.
_ROC_GRID = np.linspace(0, 1, 201)


@public("fairtrain")
def audit(
    y_true: Column,
    y_pred: Column,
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
) -> Audit:
    """Show where a model's, or a person's, decisions are unequal.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or None
        The outcomes. With None, only the selection rates and the four-fifths rule are reported.
    y_pred : array-like of shape (n_samples,)
        The decisions, as class labels.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. Several columns are reported each alone, and then together.
    y_score : array-like of shape (n_samples,), optional
        Scores that rise with ``pos_label``. They add AUC, ROC curves and calibration.
    sample_weight : array-like of shape (n_samples,), optional
        Sampling weights of independent rows, whose scale does not change the intervals.
    weights_are_counts : bool, default=False
        Whether a weight of 3 stands for three observed rows instead, as in a table of counts.
    favorable_label : label, optional
        The decision that a person wants, for the four-fifths rule; ``pos_label`` by default.
    reference_group : label, or dict from column to label, optional
        The group to compare with under that rule; by default the best-off one that is not tiny
        (under 30 rows, and under half as many as the largest group).
    confidence : float or None, default=0.95
        The level of the intervals. With None there are none, and the rule is judged by the
        observed ratios, except for tiny groups.
    intersectional : bool, default=True
        Whether to report the intersections of several columns.
    n_bins : int, default=10
        The number of calibration bins.
    pos_label, missing_groups
        The shared input rules; see the guide.

    Returns
    -------
    Audit

    See Also
    --------
    fairness_frontier : What it would cost to close a gap.

    Examples
    --------
    >>> report = audit(None, [1, 1, 1, 0] * 50, sensitive_features=["a", "a", "b", "b"] * 50)
    >>> report.four_fifths_verdict
    'not met'
    """
    check_flags(intersectional=intersectional)
    tail = None if confidence is None else tail_of(confidence)
    if y_score is not None and y_true is None:
        raise ValueError("y_score needs y_true: scores are judged against the outcomes.")
    rules = InputRules(intersectional=False, missing_groups=missing_groups, pos_label=pos_label)
    inputs = {name: x for name, x in (("y_true", y_true), ("y_score", y_score)) if x is not None}
    inputs |= {"y_pred": y_pred, "sensitive_features": sensitive_features}
    sample = read_sample(rules, sample_weight, needs_pos_label=True, **inputs)
    favorable = sample.pos_label
    if favorable_label is not None:
        classes = with_label("favorable_label", favorable_label, sample.classes.tolist())
        favorable = resolve_label("favorable_label", favorable_label, classes)
    squares = squared_weights(sample.weight, weights_are_counts)
    partitions = list(sample.partitions)
    # Missing groups can leave a single intersection, and so nothing to compare.
    if intersectional and len(partitions) > 1 and (joint := intersect(partitions)).n_groups > 1:
        if are_people(joint, sample.weight):
            warn(f"The groups of {joint.name} are nearly all single people, and are left out.")
        else:
            partitions.append(joint)
    if y_true is not None:
        warn_undefined(replace(sample, partitions=partitions), rates_of("equalized_odds"))
    references = reference_positions(partitions, reference_group)
    records = [
        _count(part, sample, squares) | {"reference": reference}
        for part, reference in zip(partitions, references, strict=True)
    ]
    if (scores := sample.scores) is not None:
        bins = score_bins(scores, sample.weight, n_bins)
        for part, record in zip(partitions, records, strict=True):
            record["roc"] = _roc_curves(part, sample, scores)
            record["calibration"] = calibration_columns(
                part, sample, bins, squares, tail, FEWEST_ROWS_IN_A_BIN
            )
    weights = "repeated rows" if weights_are_counts else "sampling weights"
    settings = {
        "rows": len(sample.positive),
        "has_outcomes": y_true is not None,
        "pos_label": storable(sample.pos_label),
        "favorable_label": storable(favorable),
        "confidence": None if confidence is None else float(confidence),
        "weights": None if sample.weight is None else weights,
        **provenance(),
    }
    return Audit(records, settings)


def _count(partition: Partition, sample: Sample, squares: np.ndarray | None) -> dict[str, Any]:
    rows = sample.positive, np.asarray(sample.decisions)
    return {
        "name": partition.name,
        "labels": [group_name(storable(label)) for label in partition.labels],
        "table": partition.table(*rows, sample.weight),
        "squares": None if squares is None else partition.table(*rows, squares),
        "n_missing": int(np.count_nonzero(partition.codes == partition.n_groups)),
    }


def _roc_curves(partition: Partition, sample: Sample, scores: np.ndarray) -> dict[str, Any]:
    from sklearn.metrics import auc, roc_curve

    areas = np.full(partition.n_groups, np.nan)
    curves = np.full((partition.n_groups, len(_ROC_GRID)), np.nan)
    order = np.argsort(partition.codes, kind="stable")
    for group, rows in enumerate(np.split(order, partition.totals().cumsum())[:-1]):
        positive, weight = sample.positive[rows], take_rows(sample.weight, rows)
        if positive.any() and not positive.all():
            alarms, hits, _ = roc_curve(positive, scores[rows], sample_weight=weight)
            areas[group], curves[group] = auc(alarms, hits), np.interp(_ROC_GRID, alarms, hits)
    return {"auc": areas, "curves": curves}
