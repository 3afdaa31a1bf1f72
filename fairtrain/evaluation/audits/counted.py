"""Decisions on a Dask cluster, as the table of counts that an audit of them needs."""

from dataclasses import replace
from typing import Any

from ...cluster.census import count_rows, counting_examples
from ...data.columns import Label
from ...data.reader import InputRules
from .reading import Audited, read_audited

_NEEDS_ROWS = (
    "An audit of Dask input takes class labels and known groups. Scores, amounts and probabilities "
    "of groups need all rows on one machine: compute those columns, or a sample of them."
)


def read_counted(
    rules: InputRules,
    sample_weight: Any,
    favorable_label: Label,
    weights_are_counts: bool,
    confidence: float | None,
    **given: Any,
) -> Audited:
    if given["y_score"] is not None or any(x.probabilities for x in rules.groupings):
        raise ValueError(_NEEDS_ROWS)
    table = count_rows(sample_weight, **given)
    counts, weight, squares = table.totals.T
    with counting_examples():
        sample, amounts, _ = read_audited(
            rules, weight, favorable_label, stands_for=counts, **given | table.inputs
        )
    if amounts is not None:
        raise ValueError(_NEEDS_ROWS)
    audited = Audited.of(sample, favorable_label, weights_are_counts, confidence)
    are_counts = weights_are_counts or sample_weight is None
    return replace(audited, squares=None if are_counts else squares)
