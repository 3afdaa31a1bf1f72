"""Whether a score means the same in every group."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.columns import Column, Label
from ..data.partition import Partition, confusion_table
from ..data.reader import InputRules, read_sample
from ..data.sample import Sample
from ..data.tables import GroupData
from ..parity.criteria import RATES
from ..parity.uncertainty import rate_interval, squared_weights, tail_of
from ..stored import public
from ..utils.parameters import check_choice, check_integer
from .parity import group_index


@public("fairtrain.metrics")
def calibration_by_group(
    y_true: Column,
    y_score: Column,
    *,
    sensitive_features: GroupData,
    n_bins: int = 10,
    strategy: str = "auto",
    confidence: float | None = 0.95,
    sample_weight: ArrayLike | None = None,
    weights_are_counts: bool = False,
    pos_label: Label = None,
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
        Each row's group, and the shared input rules; see the guide.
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

    See Also
    --------
    group_rates : The rates of decisions.

    Examples
    --------
    >>> table = calibration_by_group([1, 0, 1], [0.5, 0.5, 0.5], sensitive_features=["a", "a", "b"])
    >>> table["observed_rate"].tolist()
    [0.5, 1.0]
    """
    inputs = {"y_true": y_true, "y_score": y_score, "sensitive_features": sensitive_features}
    rules = InputRules(missing_groups=missing_groups, pos_label=pos_label)
    sample = read_sample(rules, sample_weight, needs_pos_label=True, **inputs)
    (partition,), scores = sample.partitions, np.asarray(sample.scores)
    bins = score_bins(scores, sample.weight, n_bins, strategy)
    tail = None if confidence is None else tail_of(confidence)
    squares = squared_weights(sample.weight, weights_are_counts)
    columns = calibration_columns(partition, sample, bins, squares, tail)
    index = group_index(partition).take(columns.pop("group")).to_frame(index=False)
    index.insert(index.shape[1], "bin", columns.pop("bin"), allow_duplicates=True)
    return pd.DataFrame(columns, index=pd.MultiIndex.from_frame(index))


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
    sample: Sample,
    bins: np.ndarray,
    squares: np.ndarray | None,
    tail: float | None,
    min_rows: int = 1,
) -> dict[str, np.ndarray]:
    """An entry for each (group, bin) of ``min_rows``; ``group`` is a position among the labels."""
    positive, weight, n_bins = sample.positive, sample.weight, int(bins.max()) + 1
    n_cells = partition.n_groups * n_bins
    cells = np.minimum(partition.codes * np.intp(n_bins) + bins, n_cells)
    table = confusion_table(cells, n_cells, positive, positive, weight)
    used = np.flatnonzero(np.bincount(cells)[:n_cells] >= min_rows)
    table, rate = table[used], RATES["base_rate"]
    totals = np.bincount(cells, sample.weighted(np.asarray(sample.scores)))[used]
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
