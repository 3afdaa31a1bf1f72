"""The input rules of the metrics: labels, decisions, groups and weights, read together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .columns import as_columns, check_same_rows, n_rows, read_weights, take_rows
from .groups import Partition, read_groups
from .labels import read_labels


@dataclass(frozen=True)
class Outcomes:
    """Checked decisions. ``rows`` lists the input rows kept, if some had weight 0."""

    classes: list[Any]
    pos_label: Any
    positive: np.ndarray
    decisions: np.ndarray
    weight: np.ndarray | None
    partitions: list[Partition]
    rows: np.ndarray | None

    def tables(self) -> list[np.ndarray]:
        return [part.table(self.positive, self.decisions, self.weight) for part in self.partitions]


def drop_weightless(
    sample_weight: Any, n_samples: int, *inputs: Any
) -> tuple[np.ndarray | None, np.ndarray | None, list[Any]]:
    """Check the weights, and drop the rows of weight 0 from them and from ``inputs``.

    Returns the weights, the positions kept (None for all), and the inputs.
    """
    weight = read_weights(sample_weight, n_samples)
    if weight is None or weight.all():
        return weight, None, list(inputs)
    rows = np.flatnonzero(weight)
    return weight[rows], rows, [take_rows(data, rows) for data in inputs]


def read_outcomes(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    needs_pos_label: bool = True,
    intersectional: bool = True,
    missing_groups: str = "raise",
    needs_y_true: bool = True,
) -> Outcomes:
    """Where ``y_true`` is optional and None, the decisions stand in for it."""
    labels = {"y_true": y_true, "y_pred": y_pred}
    if y_true is None and not needs_y_true:
        del labels["y_true"]
    inputs = labels | {"sensitive_features": sensitive_features}
    for name, data in inputs.items():
        if not isinstance(data, list):
            as_columns(data, name)
    check_same_rows(**inputs, sample_weight=sample_weight)
    weight, rows, (*columns, sensitive_features) = drop_weightless(
        sample_weight, n_rows(y_pred), *inputs.values()
    )
    classes, pos_label, positives = read_labels(
        dict(zip(labels, columns, strict=True)), pos_label, needs_pos_label=needs_pos_label
    )
    partitions = read_groups(
        sensitive_features,
        intersectional=intersectional,
        missing_groups=missing_groups,
        weighted=weight is not None,
    )
    return Outcomes(classes, pos_label, positives[0], positives[-1], weight, partitions, rows)
