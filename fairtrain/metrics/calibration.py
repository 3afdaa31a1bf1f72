"""Whether a score means the same in every group."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.columns import as_column, as_columns, check_same_rows, n_rows
from ..core.criteria import RATES, confusion_table
from ..core.groups import Partition, read_groups
from ..core.labels import read_labels
from ..core.outcomes import drop_weightless
from ..core.parameters import check_choice, check_integer
from ..core.stored import public
from .parity import group_index
from .uncertainty import rate_interval, squared_weights, tail_of


@public("fairtrain.metrics")
def calibration_by_group(
    y_true: Any,
    y_score: Any,
    *,
    sensitive_features: Any,
    n_bins: int = 10,
    strategy: str = "auto",
    confidence: float | None = 0.95,
    sample_weight: Any = None,
    weights_are_counts: bool = False,
    pos_label: Any = None,
    missing_groups: str = "raise",
) -> pd.DataFrame:
    """The observed rate of ``pos_label`` in bins of the score, by group.

    All groups share the bins, so rows with the same ``bin`` can be compared.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The outcomes, as class labels.
    y_score : array-like of shape (n_samples,)
        Probabilities of ``pos_label``, or any score that rises with it.
    sensitive_features, sample_weight, pos_label, missing_groups
        As in ``group_rates``.
    n_bins : int, default=10
    strategy : {"auto", "uniform", "quantile"}
        Bins of equal width on [0, 1], or of equally many rows. ``"auto"`` is uniform for
        probabilities. Other scores get a bin for each value if there are at most ``n_bins``,
        such as deciles, and else quantiles.
    confidence : float or None, default=0.95
        The level of each bin's exact interval.
    weights_are_counts : bool, default=False
        Whether a weight of 3 stands for three observed rows. Otherwise the intervals take the
        weights as sampling weights, whose scale does not matter.

    Returns
    -------
    DataFrame
        Indexed by group and ``bin``, without empty bins: ``count``, ``mean_score``,
        ``observed_rate``, and its interval as ``observed_rate_low`` and ``observed_rate_high``.
    """
    inputs = {"y_true": y_true, "y_score": y_score, "sensitive_features": sensitive_features}
    as_columns(sensitive_features, "sensitive_features")
    check_same_rows(**inputs, sample_weight=sample_weight)
    weight, _, (y_true, y_score, groups) = drop_weightless(
        sample_weight, n_rows(y_true), *inputs.values()
    )
    _, _, (positive,) = read_labels({"y_true": y_true}, pos_label, needs_pos_label=True)
    (partition,) = read_groups(groups, missing_groups=missing_groups, weighted=weight is not None)
    scores = read_scores(y_score)
    bins = score_bins(scores, weight, n_bins, strategy)
    tail = None if confidence is None else tail_of(confidence)
    squares = squared_weights(weight, weights_are_counts)
    columns = calibration_columns(partition, positive, scores, bins, weight, squares, tail)
    index = group_index(partition).take(columns.pop("group")).to_frame(index=False)
    index.insert(index.shape[1], "bin", columns.pop("bin"), allow_duplicates=True)
    return pd.DataFrame(columns, index=pd.MultiIndex.from_frame(index))


def read_scores(y_score: Any) -> np.ndarray:
    if len(as_columns(y_score, "y_score")) > 1:
        raise ValueError(
            "y_score has several columns. Pass the one of the positive label, such as "
            "predict_proba(X)[:, 1]."
        )
    try:
        scores = np.asarray(as_column(y_score, "y_score"), dtype=float)
    except (TypeError, ValueError):
        raise ValueError("y_score must hold numbers, with none missing.") from None
    if n_bad := np.count_nonzero(~np.isfinite(scores)):
        raise ValueError(f"y_score is missing or infinite in {n_bad} rows.")
    return scores


def score_bins(
    scores: np.ndarray, weight: np.ndarray | None, n_bins: int, strategy: str = "auto"
) -> np.ndarray:
    """Each row's bin, counted from 0. A bin includes its upper edge, as in scikit-learn."""
    check_integer("n_bins", n_bins, 1)
    check_choice("strategy", strategy, ("auto", "uniform", "quantile"))
    are_probabilities = scores.min() >= 0 and scores.max() <= 1
    if strategy == "uniform" and not are_probabilities:
        raise ValueError('strategy="uniform" needs scores from 0 to 1; use "quantile" for others.')
    shares = np.arange(1, n_bins) / n_bins
    if are_probabilities and strategy != "quantile":
        return np.searchsorted(shares, scores)
    if strategy == "auto" and len(values := pd.unique(scores)) <= n_bins:
        return np.searchsorted(np.sort(values), scores)
    edges = np.quantile(scores, shares, weights=weight, method="inverted_cdf")
    return np.searchsorted(np.unique(edges), scores)


def calibration_columns(
    partition: Partition,
    positive: np.ndarray,
    scores: np.ndarray,
    bins: np.ndarray,
    weight: np.ndarray | None,
    squares: np.ndarray | None,
    tail: float | None,
    min_rows: int = 1,
) -> dict[str, np.ndarray]:
    """An entry for each (group, bin) of ``min_rows``; ``group`` is a position among the labels."""
    n_bins = int(bins.max()) + 1
    n_cells = partition.n_groups * n_bins
    cells = np.minimum(partition.codes * np.intp(n_bins) + bins, n_cells)
    table = confusion_table(cells, n_cells, positive, positive, weight)
    used = np.flatnonzero(np.bincount(cells)[:n_cells] >= min_rows)
    table, rate = table[used], RATES["base_rate"]
    totals = np.bincount(cells, scores if weight is None else scores * weight)[used]
    columns = {
        "group": used // n_bins,
        "bin": used % n_bins,
        "count": rate.trials(table),
        "mean_score": totals / rate.trials(table),
        "observed_rate": rate.values(table),
    }
    if tail is not None:
        if squares is not None:
            squares = confusion_table(cells, n_cells, positive, positive, squares)[used]
        low, high = rate_interval(rate, table, squares, tail)
        columns |= {"observed_rate_low": low, "observed_rate_high": high}
    return columns
