"""The one reader: the user's X, labels, weights and groups in, one ``Sample`` out."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from ..utils.notices import listing, warn
from ..utils.parameters import check_flags
from .attribute import find_attribute, sensitive_positions
from .columns import (
    Columns,
    Label,
    as_columns,
    check_same_rows,
    column_names,
    is_frame,
    n_rows,
    read_numbers,
    read_scores,
    read_weights,
    take_rows,
)
from .groupings import read_groupings
from .groups import GroupSize, read_groups
from .labels import implies_pos_label, read_labels
from .partition import Grouping
from .sample import Sample, by_position
from .schema import column_name, new_schema
from .tables import Matrix, columns_at

_LABELS = ("y", "y_true", "y_pred")


@dataclass(frozen=True)
class InputRules:
    """The parameters of the same names. Where a caller has none, it leaves the default.

    ``groupings`` are the columns that ``constraints`` names. Under ``regression``, ``y`` (or
    ``y_true``) holds numbers.
    """

    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"
    pos_label: Label = None
    min_group_size: GroupSize = None
    groupings: tuple[Grouping, ...] = ()
    regression: bool = False


def read_sample(
    rules: InputRules,
    sample_weight: ArrayLike | None,
    *,
    needs_pos_label: bool = False,
    **inputs: Any,
) -> Sample:
    """Read any of ``X``, ``y`` (or ``y_true``), ``y_pred``, ``y_score`` and ``sensitive_features``.

    Each one that is passed is required. Decisions stand in for outcomes that are not. ``classes``
    are a fitted model's, since a small fold may lack one that the model knows. ``stands_for`` is as
    in ``Sample``, for rows that all have a weight above 0.
    """
    stands_for = inputs.pop("stands_for", None)
    known = {} if (classes := inputs.pop("classes", None)) is None else {"classes_": classes}
    inputs, named = {name: _indexable(x) for name, x in inputs.items()}, rules.sensitive_columns
    X, groups = inputs.get("X"), inputs.get("sensitive_features")
    if "sensitive_features" in inputs and X is not None:
        _check_source_of_groups(X, groups, named)
    for name, data in inputs.items():
        if name != "X" and data is not None and not isinstance(data, list):
            as_columns(data, name)
    check_same_rows(**inputs, sample_weight=sample_weight)
    given = [data for data in inputs.values() if data is not None]
    weight, kept = read_weights(sample_weight, n_rows(given[0]) if given else 0), None
    if weight is not None and not weight.all():
        kept = np.flatnonzero(weight)
        weight, inputs = weight[kept], {name: take_rows(x, kept) for name, x in inputs.items()}
        X, groups = inputs.get("X"), inputs.get("sensitive_features")

    if isinstance(y := inputs.get("y"), np.ndarray) and y.shape[1:] == (1,):
        warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
    found: dict[str, Any] = {}
    labels = {name: inputs[name] for name in _LABELS if name in inputs}
    if labels and rules.regression:
        ((name, column),) = labels.items()
        if len(target := read_numbers(column, name)) < 2:
            raise ValueError(f"{name} has {len(target)} samples; at least two are needed.")
        found = {"target": target, "positive": target > np.average(target, weights=weight)}
    elif labels:
        values, pos_label, positives = read_labels(
            labels | known, rules.pos_label, needs_pos_label=needs_pos_label
        )
        found = {
            "positive": positives[0],
            "decisions": positives[len(labels) - 1] if "y_pred" in labels else None,
            "classes": _classes_array(values, y),
            "pos_label": pos_label,
            "knows_pos_label": rules.pos_label is not None or implies_pos_label(values),
        }
    if "y_score" in inputs:
        found["scores"] = read_scores(inputs["y_score"])
    partitions = []
    if "sensitive_features" in inputs:
        if named is not None:
            groups = columns_at(X, sensitive_positions(X, named))
        options: dict[str, Any] = {
            "intersectional": rules.intersectional,
            "missing_groups": rules.missing_groups,
            "min_group_size": rules.min_group_size,
            "weight": weight,
            "stands_for": stands_for,
        }
        if rules.groupings:
            partitions = read_groupings(groups, X, rules.groupings, **options)
        else:
            partitions = read_groups(groups, **options)
    y, groups = by_position(X, y, groups)
    if not labels:
        found["positive"] = np.zeros(n_rows(found.get("scores", X)), dtype=bool)
    if len(getattr(X, "shape", ())) == 2:  # a sweep may be given texts or records
        found["schema"] = new_schema(X, [] if named is None else sensitive_positions(X, named), [])
    found |= {"kept": kept, "stands_for": stands_for}
    return Sample(weight=weight, partitions=partitions, X=X, y=y, groups=groups, **found)


def without_attribute(sample: Sample, rules: InputRules) -> Sample:
    """The sample with a schema that leaves the attribute out of the features, unless it is kept."""
    check_flags(use_sensitive_columns=rules.use_sensitive_columns)
    if rules.use_sensitive_columns:
        return sample
    X, schema, named = sample.X, sample.schema, rules.sensitive_columns
    partitions = sample.attributes
    if named is not None and not sample.partitions:
        with suppress(ValueError):  # columns that are only left out need not be groups
            partitions = read_groups(columns_at(X, schema["sensitive"]), missing_groups="ignore")
    # Conditional parity accepts differences between strata, so those may be features.
    strata = {x.within for x in rules.groupings} - {c for x in partitions for c in x.columns}
    attribute = find_attribute(X, partitions, sample.groups, named, strata)
    if len(attribute.positions) == schema["width"]:
        raise ValueError(
            "X has no columns besides the sensitive ones, and those that restate them."
        )
    if attribute.restated:
        warn(
            f"The columns {listing(column_name(schema, p) for p in attribute.restated)} only "
            "restate the groups, so the model does not use them. Where it may use the group, set "
            "use_sensitive_columns=True."
        )
    return replace(sample, schema={**schema, "left_out": attribute.positions})


def _check_source_of_groups(X: Matrix, groups: Any, named: Columns) -> None:
    names = column_names(X) if is_frame(X) else []
    is_short = isinstance(groups, list) and names and 0 < len(groups) < X.shape[0]
    if is_short and all(isinstance(name, str) and name in names for name in groups):
        raise ValueError(
            "sensitive_features takes each row's group. To name columns of X, pass "
            f"sensitive_columns={groups!r} instead, which a learner takes in its constructor."
        )
    if named is not None and groups is not None:
        raise ValueError(
            "Both sensitive_columns and sensitive_features were given. Use one: name columns of X, "
            "or pass the groups."
        )
    if named is None and groups is None:
        raise ValueError(
            "Each row's group is needed. Pass sensitive_features, or name a column of X in "
            "sensitive_columns." + f" The columns of X are {listing(names, 40)}." * bool(names)
        )


def _indexable(data: Any) -> Any:
    return np.asarray(data) if hasattr(data, "__array__") and not hasattr(data, "shape") else data


def _classes_array(labels: list[Label], y: object) -> np.ndarray:
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return np.array(labels, dtype=dtype)
    return np.array(labels, dtype=object if any(isinstance(x, str) for x in labels) else None)
