"""Rates by group, and the gaps between them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..cluster.reader import read_counts
from ..data.columns import Column, Label
from ..data.groups import GroupSize
from ..data.partition import Partition
from ..data.reader import InputRules
from ..data.sample import Sample
from ..data.tables import GroupData
from ..parity.criteria import COUNT_NAMES, RATES, Criterion, gaps, is_symmetric, rates_of
from ..parity.diagnostics import warn_undefined
from ..stored import public
from ..utils.notices import listing, warn


@public("fairtrain.metrics")
def group_rates(
    y_true: Column,
    y_pred: Column,
    *,
    sensitive_features: GroupData,
    sample_weight: ArrayLike | None = None,
    pos_label: Label = None,
    missing_groups: str = "raise",
) -> pd.DataFrame:
    """Counts and every rate, by group.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The outcomes and the decisions, as class labels.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. Several columns mean their intersections.
    sample_weight, pos_label, missing_groups
        The shared input rules; see the guide.

    Returns
    -------
    DataFrame
        One row for each group: ``count``, the four confusion counts and the rates. A rate with
        an empty denominator is NaN.

    See Also
    --------
    fairtrain.audit : The same rates, with intervals.

    Examples
    --------
    >>> group_rates([1, 0, 1], [1, 1, 0], sensitive_features=["a", "a", "b"])["accuracy"].tolist()
    [0.5, 0.0]
    """
    rules = InputRules(missing_groups=missing_groups, pos_label=pos_label)
    inputs = {"y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features}
    sample = read_counts(rules, sample_weight, needs_pos_label=True, **inputs)
    (partition,), (table,) = sample.partitions, sample.decision_tables()
    values = [table.sum(axis=1), *table.T, *(rate.values(table) for rate in RATES.values())]
    columns = ["count", *COUNT_NAMES, *RATES]
    return pd.DataFrame(np.column_stack(values), index=group_index(partition), columns=columns)


def warn_left_out(sample: Sample) -> None:
    """A bare number has nowhere else to list the groups that it ignores."""
    if small := [label for partition in sample.partitions for label, _ in partition.left_out]:
        warn(f"The groups {listing(small, 40)} are under min_group_size, and left out of the gap.")


def group_index(partition: Partition) -> pd.Index:
    if len(partition.columns) > 1:
        return pd.MultiIndex.from_tuples(partition.labels, names=partition.columns)
    return pd.Index(partition.labels, name=partition.columns[0], tupleize_cols=False)


@public("fairtrain.metrics")
def parity_difference(
    y_true: Column,
    y_pred: Column,
    *,
    sensitive_features: GroupData,
    criterion: Criterion = "demographic_parity",
    sample_weight: ArrayLike | None = None,
    pos_label: Label = None,
    intersectional: bool = True,
    missing_groups: str = "raise",
    min_group_size: GroupSize = None,
) -> float:
    """The highest group's rate minus the lowest group's; 0 is parity.

    Parameters
    ----------
    y_true, y_pred, sensitive_features : array-like
        Each row's outcome, decision and group.
    criterion : str or list of str
        Which rates to compare. The result is the worst over them.
    sample_weight, pos_label, intersectional, missing_groups
        The shared input rules; see the guide. ``pos_label`` may be left out where the result is
        the same for either class.
    min_group_size : int or float, optional
        Leave out the groups with fewer rows, or a smaller share of them. A warning names them.

    Returns
    -------
    float
        A group whose rate is undefined is left out. NaN if fewer than two groups remain.

    See Also
    --------
    parity_ratio : The same gap as a ratio.

    Examples
    --------
    >>> parity_difference([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    rules = InputRules(
        intersectional=intersectional,
        missing_groups=missing_groups,
        pos_label=pos_label,
        min_group_size=min_group_size,
    )
    rates = rates_of(criterion)
    inputs = {"y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features}
    sample = read_counts(rules, sample_weight, needs_pos_label=not is_symmetric(rates), **inputs)
    warn_undefined(sample, rates)
    warn_left_out(sample)
    return float(gaps(sample.decision_tables(), rates)[0])


@public("fairtrain.metrics")
def parity_ratio(
    y_true: Column,
    y_pred: Column,
    *,
    sensitive_features: GroupData,
    criterion: Criterion = "demographic_parity",
    sample_weight: ArrayLike | None = None,
    pos_label: Label = None,
    intersectional: bool = True,
    missing_groups: str = "raise",
    min_group_size: GroupSize = None,
) -> float:
    """The lowest group's rate over the highest group's; 1 is parity.

    The parameters are those of ``parity_difference``, but a ratio always depends on
    ``pos_label``. For demographic parity, 0.8 is the four-fifths rule.

    Returns
    -------
    float
        NaN if fewer than two groups have the rate, or if it is 0 in all of them.

    See Also
    --------
    parity_difference : The same gap as a difference.

    Examples
    --------
    >>> parity_ratio([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    rules = InputRules(
        intersectional=intersectional,
        missing_groups=missing_groups,
        pos_label=pos_label,
        min_group_size=min_group_size,
    )
    rates = rates_of(criterion)
    inputs = {"y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features}
    sample = read_counts(rules, sample_weight, needs_pos_label=True, **inputs)
    warn_undefined(sample, rates)
    warn_left_out(sample)
    return float(gaps(sample.decision_tables(), rates)[1])
