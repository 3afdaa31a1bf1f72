"""What an audit keeps of scores and of continuous outcomes: figures by group, and no rows."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.columns import FEWEST_ROWS, take_rows
from ...data.partition import Partition
from ...metrics import score_difference
from ...metrics.calibration import calibration_columns, score_bins
from ...parity.criteria import RATES, gaps
from ...parity.cutoffs import Cutoffs
from ...parity.uncertainty import gap_intervals, rate_interval
from ...utils.parameters import check_integer
from ..records import Record
from .influence import jointly, standardized_differences
from .reading import Audited

# A curve through every distinct score would hold one point for each person.
_ROC_GRID = np.linspace(0, 1, 201)
_SHARES = tuple(np.arange(1, 40) / 40)
_SELECTION = RATES["selection_rate"]
_WRONG_WAY_TAIL = 0.001  # so that a score that is only noise is hardly ever blamed


def mean_reference(record: Record, sizes: np.ndarray) -> int:
    """The named group, or else the largest: a choice that looked at the scores would be biased."""
    return int(sizes.argmax()) if record["reference"] is None else int(record["reference"])


def score_figures(
    audited: Audited, partition: Partition, record: Record, outcomes: np.ndarray | None
) -> Record:
    rows, tail, scores = audited.rows, audited.tail, np.asarray(audited.sample.scores)
    reference = mean_reference(record, partition.totals(rows.weight))
    means, deviation = jointly([rows.means(partition, scores)], [rows.deviation(scores)])
    columns = means.columns("mean_score", tail)
    differences = standardized_differences(means, deviation, reference)
    columns |= differences.columns("standardized_difference", tail)
    name, above = f"share_{'above' if audited.sign > 0 else 'below'}_median", audited.above_median()
    table, squares = (
        None if x is None else partition.table(above, above, x)
        for x in (rows.weight, audited.squares)
    )
    assert table is not None
    columns[name] = _SELECTION.values(table)
    if tail is not None:
        limits = rate_interval(_SELECTION, table, squares, tail)
        columns[f"{name}_low"], columns[f"{name}_high"] = limits
    if outcomes is not None:
        errors = scores - outcomes
        columns["mean_outcome"] = rows.means(partition, outcomes).values
        for name, values in (("mean_error", errors), ("mean_absolute_error", abs(errors))):
            columns |= jointly([rows.means(partition, values)])[0].columns(name, tail)
        columns["root_mean_squared_error"] = np.sqrt(rows.means(partition, errors**2).values)
    return {
        "columns": columns,
        "reference": reference,
        "difference": _largest_difference(audited, partition, record["left_out"]),
        **_cutoff_counts(audited, partition),
    }


def _largest_difference(audited: Audited, partition: Partition, left_out: np.ndarray) -> float:
    if np.count_nonzero(~left_out) < 2:
        return np.nan
    rows = np.flatnonzero(np.append(~left_out, False)[partition.codes])
    groups, weight = partition.codes[rows], take_rows(audited.sample.weight, rows)
    return score_difference(audited.ranks[rows], sensitive_features=groups, sample_weight=weight)


def _cutoff_counts(audited: Audited, partition: Partition) -> Record:
    """The favoured weight of each group at each of a grid of cut-offs, which ties may thin out."""
    ranks, weight = audited.sign * audited.ranks.astype(float), audited.rows.weight
    cuts = np.unique(Cutoffs(shares=_SHARES).listed(ranks, audited.sample.weight)[1:])
    cuts = cuts[cuts < ranks.max()]
    width = len(cuts) + 1
    cells = partition.codes * np.intp(width) + len(cuts) - np.searchsorted(cuts, ranks)

    def favoured(mass: np.ndarray) -> np.ndarray:
        counts = np.bincount(cells, mass, (partition.n_groups + 1) * width).reshape(-1, width)
        return counts.cumsum(axis=1).T

    counts = favoured(weight)
    return {
        "shares": counts[:-1].sum(axis=1) / weight.sum(),
        "favoured": counts[:, :-1],
        "favoured_squares": None if audited.squares is None else favoured(audited.squares)[:, :-1],
    }


def cutoff_table(scores: Record, compared: np.ndarray, tail: float | None) -> pd.DataFrame:
    """The gaps among the ``compared`` groups at each cut-off of ``score_figures``."""

    def table(counts: np.ndarray | None, at: int) -> Any:
        if counts is None:
            return None
        chosen, total = counts[at, compared], counts[-1, compared]
        return np.column_stack([total - chosen, chosen, 0 * total, 0 * total])

    names = ["difference", "ratio"]
    names += [f"{name}_{end}" for name in names for end in ("low", "high") if tail is not None]
    rows = np.full((len(scores["shares"]), len(names)), np.nan)
    for at, row in enumerate(rows if np.count_nonzero(compared) > 1 else ()):
        tables = [table(scores["favoured"], at)]
        row[:2] = gaps(tables, [_SELECTION])
        if tail is not None:
            squares = [table(scores["favoured_squares"], at)]
            row[2:] = gap_intervals(tables, squares, [_SELECTION], tail)
    return pd.DataFrame(rows, pd.Index(scores["shares"], name="share_selected"), names)


def calibration(audited: Audited, partition: Partition, n_bins: int) -> dict[str, np.ndarray]:
    """In bins of equally many rows: of equal width, one would hold nearly all of a rare label."""
    check_integer("n_bins", n_bins, 1)
    sample, bins = audited.sample, audited.ranks
    if bins.max() >= n_bins:
        bins = score_bins(bins, sample.weight, n_bins, "quantile")
    return calibration_columns(partition, sample, bins, audited.squares, audited.tail, FEWEST_ROWS)


def roc_curves(audited: Audited, partition: Partition) -> Record:
    from sklearn.metrics import auc, roc_curve

    sample, areas = audited.sample, np.full(partition.n_groups, np.nan)
    curves = np.full((partition.n_groups, len(_ROC_GRID)), np.nan)
    order = np.argsort(partition.codes, kind="stable")
    for group, rows in enumerate(np.split(order, partition.totals().cumsum())[:-1]):
        positive, weight = sample.positive[rows], take_rows(sample.weight, rows)
        if positive.any() and not positive.all():
            alarms, hits, _ = roc_curve(positive, audited.ranks[rows], sample_weight=weight)
            areas[group], curves[group] = auc(alarms, hits), np.interp(_ROC_GRID, alarms, hits)
    return {"auc": areas, "curves": curves}


def falls_with(audited: Audited, values: np.ndarray) -> bool:
    """Whether the scores' ranks fall as these values rise, beyond what chance explains."""
    rows = audited.rows
    products = (audited.ranks - rows.average(audited.ranks)) * (values - rows.average(values))
    (covariance,) = jointly([rows.figure(mean := rows.average(products), products - mean)])
    return bool(np.ptp(1.0 * values) and covariance.limits(_WRONG_WAY_TAIL)[1][0] < 0)
