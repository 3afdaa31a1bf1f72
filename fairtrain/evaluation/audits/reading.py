"""From the user's outcomes, decisions, scores and groups to the rows that an audit counts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...data.columns import (
    FEW_VALUES,
    Label,
    as_column,
    check_same_rows,
    factorize,
    n_rows,
    read_numbers,
    sort_values,
    take_rows,
)
from ...data.groups import (
    GroupSize,
    are_people,
    check_compared,
    intersect,
    named_columns,
    read_partitions,
    without_small_groups,
)
from ...data.labels import resolve_label, with_label
from ...data.partition import Partition
from ...data.probabilities import EstimatedPartition
from ...data.reader import InputRules, read_sample
from ...data.sample import Sample
from ...parity.uncertainty import squared_weights, tail_of
from ...utils.notices import listing, warn
from ...utils.parameters import check_choice
from ..records import Record, group_name, storable
from .four_fifths import reference_positions
from .influence import Rows

Notes: TypeAlias = str | Sequence[str] | Mapping[str, object] | None

# How spreadsheets write a month. The alphabet would put "Apr 2026" before "Jan 2025".
_DATE_FORMS = ("%b %Y", "%B %Y", "%b-%y", "%b-%Y", "%m/%Y", "%Y-%m", "%m/%d/%Y", "%b", "%B")


@dataclass(frozen=True)
class Audited:
    """A sample with the decisions and any scores of one model, and how it is to be judged.

    ``squares`` are as from ``squared_weights``, and ``tail`` is None for no intervals.
    """

    sample: Sample
    favorable_label: Label
    squares: np.ndarray | None
    tail: float | None

    @classmethod
    def of(
        cls, sample: Sample, favorable: Label, weights_are_counts: bool, confidence: float | None
    ) -> Self:
        if favorable is not None:
            classes = with_label("favorable_label", favorable, sample.classes.tolist())
            favorable = resolve_label("favorable_label", favorable, classes)
            sample = replace(sample, classes=np.array(classes, dtype=object))
        squares = squared_weights(sample.weight, weights_are_counts)
        tail = None if confidence is None else tail_of(confidence)
        return cls(sample, sample.pos_label if favorable is None else favorable, squares, tail)

    def deciding(self, decisions: np.ndarray, scores: np.ndarray | None) -> Self:
        return replace(self, sample=replace(self.sample, decisions=decisions, scores=scores))

    @property
    def sign(self) -> int:
        """1 if a high score is favourable, and -1 if a low one is."""
        return 1 if self.favorable_label == self.sample.pos_label else -1

    @property
    def decisions(self) -> np.ndarray:
        return np.asarray(self.sample.decisions)

    @property
    def favoured(self) -> np.ndarray:
        """Each row's chance of the favourable decision, which is 0 or 1 for most models."""
        return self.decisions.astype(float) if self.sign > 0 else 1.0 - self.decisions

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each score's position among the distinct ones, so that no cut-off depends on a scale."""
        return np.unique(np.asarray(self.sample.scores), return_inverse=True)[1]

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(len(self.sample), self.sample.weight, self.squares, self.tail)

    def above_median(self) -> np.ndarray:
        """Which scores are strictly on the favourable side of the median."""
        scores = self.sign * np.asarray(self.sample.scores)
        return scores > np.quantile(scores, 0.5, weights=self.sample.weight, method="inverted_cdf")

    def settings(self, confidence: float | None) -> dict[str, Any]:
        weights = "repeated rows" if self.squares is None else "sampling weights"
        weight, counts = self.sample.weight, self.sample.stands_for
        is_weighted = weight is not None and (counts is None or (weight != counts).any())
        return {
            "rows": len(self.sample) if counts is None else int(counts.sum()),
            "pos_label": storable(self.sample.pos_label),
            "favorable_label": storable(self.favorable_label),
            "confidence": None if confidence is None else float(confidence),
            "weights": weights if is_weighted else None,
        }


def read_audited(
    rules: InputRules,
    sample_weight: ArrayLike | None,
    favorable_label: Label,
    stands_for: np.ndarray | None = None,
    **given: Any,
) -> tuple[Sample, np.ndarray | None, bool]:
    """The sample, any continuous outcomes, and whether there are decisions.

    ``given`` has ``y_true``, ``y_pred``, ``y_score`` and ``sensitive_features``.
    """
    inputs = {name: x for name, x in given.items() if x is not None or name.startswith("sens")}
    if "y_pred" not in inputs and "y_score" not in inputs:
        raise ValueError(
            "There is nothing to audit: pass decisions as y_pred, or scores or amounts as y_score."
        )
    check_same_rows(**inputs, sample_weight=sample_weight)
    outcomes, sides = None, dict[str, Any]()
    if _is_regression(inputs):
        outcomes = read_numbers(inputs.pop("y_true"), "y_true")
        if "y_pred" in inputs:
            inputs["y_score"] = read_numbers(inputs.pop("y_pred"), "y_pred")
    has_decisions = "y_pred" in inputs
    if "y_true" not in inputs and not has_decisions:  # the classes are the sides of the median
        side = "high" if favorable_label is None else favorable_label
        check_choice("Where there are no labels, favorable_label", side, ("high", "low"))
        inputs["y_pred"] = np.ones(n_rows(inputs["y_score"]), dtype=int)
        rules, sides = (
            replace(rules, pos_label=None),
            {"classes": np.array(["high", "low"]), "pos_label": "high"},
        )
    else:
        labels = {name: inputs[name] for name in ("y_true", "y_pred") if name in inputs}
        rules = with_pos_label(rules, favorable_label, **labels)
    sample = read_sample(
        rules, sample_weight, needs_pos_label=True, stands_for=stands_for, **inputs
    )
    if outcomes is not None and sample.kept is not None:
        outcomes = take_rows(outcomes, sample.kept)
    return replace(sample, **sides), outcomes, has_decisions


def with_pos_label(rules: InputRules, favorable_label: Label, **columns: Any) -> InputRules:
    """Where none is given or implied, as by 0 and 1, the favourable label is the positive one."""
    if rules.pos_label is not None or favorable_label is None:
        return rules
    labels = {x for name, data in columns.items() for x in factorize(as_column(data, name))[1]}
    if len(labels) == 2:
        resolve_label("favorable_label", favorable_label, sort_values(list(labels)))
    is_implied = labels <= {0, 1} or labels <= {-1, 1}
    return rules if is_implied else replace(rules, pos_label=favorable_label)


def _is_regression(inputs: dict[str, Any]) -> bool:
    """Three classes, or probabilities in place of decisions, must stay errors."""
    if "y_true" not in inputs or ("y_pred" in inputs) == ("y_score" in inputs):
        return False
    if len(_numbers_in(inputs["y_true"], "y_true")) <= 2:
        return False
    if "y_score" in inputs:
        return True
    predicted = _numbers_in(inputs["y_pred"], "y_pred")
    return len(predicted) > FEW_VALUES or any(x % 1 for x in predicted)


def _numbers_in(data: Any, name: str) -> list[Any]:
    """The distinct values, if all of them are numbers."""
    values = factorize(as_column(data, name))[1]
    return values if all(isinstance(value, int | float) for value in values) else []


def read_attributes(sample: Sample, rules: InputRules, intersectional: bool) -> list[Partition]:
    """Each sensitive column, and their intersection, with the small groups still in them.

    With requirements, those are the columns of known groups that they compare.
    """
    partitions = list(sample.partitions)
    if rules.groupings:
        known = [x for x in partitions if not isinstance(x, EstimatedPartition)]
        compared = {name for x in known for name in x.columns[x.has_strata :]}
        columns = {name: x for name, x in named_columns(sample.groups).items() if name in compared}
        partitions = read_partitions(columns, False, rules.missing_groups)
        for partition in partitions:
            check_compared(partition, sample.weight)
    # Missing groups can leave a single intersection, and so nothing to compare.
    if intersectional and len(partitions) > 1 and (joint := intersect(partitions)).n_groups > 1:
        if are_people(joint, sample.weight):
            warn(f"The groups of {joint.name} are nearly all single people, and are left out.")
        else:
            partitions.append(joint)
    return partitions


def describe_groups(
    partitions: list[Partition], sample: Sample, size: GroupSize, reference_group: Any
) -> list[Record]:
    """For each attribute: its labels, which of them are ``left_out``, and the named reference."""
    records, weight, counts = [], sample.weight, sample.stands_for
    references = reference_positions(partitions, reference_group)
    for partition, reference in zip(partitions, references, strict=True):
        large = without_small_groups(partition, size, weight, counts)
        left_out = np.array([label not in large.labels for label in partition.labels])
        if len(partition.columns) == 1:
            check_compared(large, weight)
        if reference is not None and left_out[reference]:
            if len(partition.columns) == 1:
                raise ValueError(
                    f"reference_group names {listing([partition.labels[reference]])}, which is "
                    "under min_group_size. Name a larger group."
                )
            reference = None
        is_missing = partition.codes == partition.n_groups
        records.append(
            {
                "name": partition.name,
                "labels": [group_name(storable(label)) for label in partition.labels],
                "left_out": left_out,
                "reference": reference,
                "n_missing": int((is_missing if counts is None else counts[is_missing]).sum()),
            }
        )
    return records


def stratum_order(sample: Sample, name: Any, strata: list[Any]) -> list[str]:
    """The user's own order of a column's values, or else that of dates written as text."""
    column = named_columns(sample.groups).get(name)
    if column is None and isinstance(sample.X, pd.DataFrame):
        column = sample.X.get(name)
    dtype = getattr(column, "dtype", None)
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    if dtype is not None and is_ordered:
        return [str(value) for value in dtype.categories]
    for form in _DATE_FORMS:
        with suppress(ValueError):
            dates = {text: datetime.strptime(text, form) for text in map(str, strata)}
            return sorted(dates, key=dates.__getitem__)
    return []


def read_notes(notes: Notes) -> list[str]:
    if isinstance(notes, Mapping):
        return [f"{name}: {text}" for name, text in notes.items()]
    return [] if notes is None else list(map(str, notes)) if np.ndim(notes) else [str(notes)]
