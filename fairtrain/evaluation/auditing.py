"""From any model's or person's decisions to the counts that an ``Audit`` reports on."""

from typing import Any

import numpy as np

from ..core.columns import check_same_rows, take_rows
from ..core.criteria import RATES
from ..core.groups import Partition, are_people, intersect, warn_undefined
from ..core.labels import resolve_label, with_label
from ..core.notices import warn
from ..core.outcomes import Outcomes, read_outcomes
from ..core.parameters import check_flags
from ..core.stored import public
from ..metrics.calibration import calibration_columns, read_scores, score_bins
from ..metrics.uncertainty import squared_weights, tail_of
from .audit_result import FEWEST_ROWS_IN_A_BIN, Audit
from .four_fifths import reference_positions
from .records import group_name, provenance, storable

# A curve through every distinct score would hold one point for each person.
_ROC_GRID = np.linspace(0, 1, 201)


@public("fairtrain")
def audit(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    y_score: Any = None,
    sample_weight: Any = None,
    weights_are_counts: bool = False,
    pos_label: Any = None,
    favorable_label: Any = None,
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
    pos_label : label, optional
        The event whose rates are counted. Needed unless the labels are 0/1, -1/1 or booleans.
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
    missing_groups : {"raise", "ignore"}
        What to do with rows whose group is missing.
    n_bins : int, default=10
        The number of calibration bins.

    Returns
    -------
    Audit
    """
    check_flags(intersectional=intersectional)
    tail = None if confidence is None else tail_of(confidence)
    if y_score is not None and y_true is None:
        raise ValueError("y_score needs y_true: scores are judged against the outcomes.")
    if y_score is not None:
        check_same_rows(
            y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features, y_score=y_score
        )
    outcomes = read_outcomes(
        y_true,
        y_pred,
        sensitive_features,
        sample_weight=sample_weight,
        pos_label=pos_label,
        intersectional=False,
        missing_groups=missing_groups,
        needs_y_true=False,
    )
    favorable = outcomes.pos_label
    if favorable_label is not None:
        classes = with_label("favorable_label", favorable_label, outcomes.classes)
        favorable = resolve_label("favorable_label", favorable_label, classes)
    squares = squared_weights(outcomes.weight, weights_are_counts)
    partitions = list(outcomes.partitions)
    # Missing groups can leave a single intersection, and so nothing to compare.
    if intersectional and len(partitions) > 1 and (joint := intersect(partitions)).n_groups > 1:
        if are_people(joint, weighted=outcomes.weight is not None):
            warn(f"The groups of {joint.name} are nearly all single people, and are left out.")
        else:
            partitions.append(joint)
    references = reference_positions(partitions, reference_group)
    records = [
        _count(part, outcomes, squares, has_outcomes=y_true is not None) | {"reference": reference}
        for part, reference in zip(partitions, references, strict=True)
    ]
    if y_score is not None:
        positive, weight = outcomes.positive, outcomes.weight
        scores = read_scores(
            y_score if outcomes.rows is None else take_rows(y_score, outcomes.rows)
        )
        bins = score_bins(scores, weight, n_bins)
        for part, record in zip(partitions, records, strict=True):
            record["roc"] = _roc_curves(part, outcomes, scores)
            record["calibration"] = calibration_columns(
                part, positive, scores, bins, weight, squares, tail, FEWEST_ROWS_IN_A_BIN
            )
    weights = "repeated rows" if weights_are_counts else "sampling weights"
    settings = {
        "rows": len(outcomes.positive),
        "has_outcomes": y_true is not None,
        "pos_label": storable(outcomes.pos_label),
        "favorable_label": storable(favorable),
        "confidence": None if confidence is None else float(confidence),
        "weights": None if outcomes.weight is None else weights,
        **provenance(),
    }
    return Audit(records, settings)


def _count(
    partition: Partition, outcomes: Outcomes, squares: np.ndarray | None, *, has_outcomes: bool
) -> dict[str, Any]:
    rows = outcomes.positive, outcomes.decisions
    table = partition.table(*rows, outcomes.weight)
    if has_outcomes:
        warn_undefined(
            partition, table, [RATES["true_positive_rate"], RATES["false_positive_rate"]]
        )
    return {
        "name": partition.name,
        "labels": [group_name(storable(label)) for label in partition.labels],
        "table": table,
        "squares": None if squares is None else partition.table(*rows, squares),
        "n_missing": int(np.count_nonzero(partition.codes == partition.n_groups)),
    }


def _roc_curves(partition: Partition, outcomes: Outcomes, scores: np.ndarray) -> dict[str, Any]:
    from sklearn.metrics import auc, roc_curve

    areas = np.full(partition.n_groups, np.nan)
    curves = np.full((partition.n_groups, len(_ROC_GRID)), np.nan)
    order = np.argsort(partition.codes, kind="stable")
    for group, rows in enumerate(np.split(order, partition.totals().cumsum())[:-1]):
        positive, weight = outcomes.positive[rows], take_rows(outcomes.weight, rows)
        if positive.any() and not positive.all():
            alarms, hits, _ = roc_curve(positive, scores[rows], sample_weight=weight)
            areas[group], curves[group] = auc(alarms, hits), np.interp(_ROC_GRID, alarms, hits)
    return {"auc": areas, "curves": curves}
