"""The reasons for an adverse decision."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor

from ..data.columns import Label, as_columns, take_rows
from ..data.labels import implies_pos_label, resolve_label
from ..data.schema import column_name, feature_positions
from ..data.tables import Matrix, Table, as_table
from ..utils.notices import listing, warn
from ..utils.parameters import check_integer
from .scores import Score, score_of

_BLOCK_CELLS = 2**20  # contributions are dense, even where X is sparse
_ROUNDING = 1e-6  # in log-odds; a float32 column at its mean is about this far from it


def reasons(
    model: BaseEstimator,
    X: Table,
    n: int = 4,
    *,
    baseline: Table | None = None,
    favorable_label: Label = None,
) -> pd.DataFrame:
    """For each row, the input columns that count most against the favourable decision.

    A column's contribution is how far it moves the row's score from the baseline: exactly so for
    a linear model or a scorecard, and as its SHAP value for trees. A column's levels and its being
    missing count as that column. Only a column that lowers the score is a reason, so a row may
    have fewer than ``n``.

    Parameters
    ----------
    model : fitted estimator
        One of fairtrain's logistic regressions, a ``FairScorecardClassifier`` or a
        ``FairGradientBoostingClassifier``.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
    n : int, default=4
        The most reasons to give for a row.
    baseline : array, sparse matrix or DataFrame, optional
        Rows to compare with, in place of the average training row. If all of them get the
        favourable decision, every row that does not has a reason.
    favorable_label : label, optional
        The decision that people want. By default the model's ``favorable_label``, or else its
        ``pos_label``, or else 1. Other labels than 0/1 or -1/1 need one of the three.

    Returns
    -------
    DataFrame
        A row for each of ``X``, with its index. It has the ``decision``, whether that is
        ``favorable``, and the ``score``: the log-odds of the favourable label, or a scorecard's
        points. Then come ``reason_1``, ``value_1``, ``contribution_1`` and so on, the most harmful
        first. Past the last reason, names and values are missing and contributions are 0.
        The columns ``baseline``, the contributions and ``other_columns`` add up to ``score``.

    See Also
    --------
    to_onnx : The same models, for serving without Python.

    Examples
    --------
    >>> from fairtrain import FairLogisticRegression
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = FairLogisticRegression().fit(X, y, sensitive_features=age)
    >>> reasons(model, X).loc[1, ["reason_1", "value_1"]].tolist()
    ['duration_months', 48]
    """
    score = score_of(model, "reasons")
    if is_regressor(model):
        raise TypeError(
            f"reasons explains a classifier's decisions, and {type(model).__name__} makes none."
        )
    check_integer("n", n, 1)
    favorable = _favorable_label(model, favorable_label)
    sign = 1 if favorable == model.classes_[1] else -1
    names = [column_name(model._schema, p) for p in feature_positions(model._schema)]
    origin = _origin(model, score, baseline)

    blocks = []
    for contributions, intercept in _in_blocks(model, score, X):
        totals = contributions.sum(axis=1) + intercept
        contributions = sign * (contributions - origin)
        worst = np.argsort(contributions, axis=1, kind="stable")[:, :n]
        blocks.append((totals, worst, np.take_along_axis(contributions, worst, axis=1)))
    log_odds, worst, harms = map(np.concatenate, zip(*blocks, strict=True))
    # There are always n reasons in the table, so that its columns do not depend on the model.
    worst, harms = (np.pad(x, [(0, 0), (0, n - x.shape[1])]) for x in (worst, harms))
    is_reason, (factor, offset) = harms < -_ROUNDING, score.scale
    worst, harms = np.where(is_reason, worst, -1), np.where(is_reason, factor * harms, 0.0)
    scores, start = (offset + sign * factor * x for x in (log_odds, intercept + np.sum(origin)))

    decisions = model.classes_.take((log_odds > model._cutoff).view(np.int8))
    table = {"decision": decisions, "favorable": decisions == favorable, "score": scores}
    _warn_if_unexplained(~table["favorable"] & ~is_reason[:, 0])
    values, labels = _cells(model._feature_columns(X), worst), pd.Series([*names, None]).to_numpy()
    for k in range(n):
        table[f"reason_{k + 1}"] = labels[worst[:, k]]
        table[f"value_{k + 1}"] = values[:, k]
        table[f"contribution_{k + 1}"] = harms[:, k]
    table |= {"other_columns": scores - start - harms.sum(axis=1), "baseline": start}
    return pd.DataFrame(table, index=X.index if isinstance(X, pd.DataFrame) else None)


def _favorable_label(model: Any, label: Label) -> Label:
    classes = model.classes_.tolist()
    if label is not None:
        return resolve_label("favorable_label", label, classes)
    is_stated = any(getattr(model, x, None) is not None for x in ("favorable_label", "pos_label"))
    if not is_stated and not implies_pos_label(classes):
        raise ValueError(
            f"The labels are {listing(classes)}, and reasons count against the one that people "
            "want. Pass favorable_label."
        )
    label = getattr(model, "favorable_label_", None)
    return model.pos_label_ if label is None else label


def _origin(model: Any, score: Score, rows: Table | None) -> np.ndarray | float:
    """The contributions that count as none: the mean of those of these rows."""
    if rows is not None:
        sums = [block.sum(axis=0) for block, _ in _in_blocks(model, score, rows)]
        return np.sum(sums, axis=0) / as_table(rows).shape[0]
    if not score.knows_average:
        raise ValueError(
            "This model was stored by fairtrain 0.1.0, which kept no averages of the training "
            "rows. Pass those rows as baseline, or refit it."
        )
    return 0.0


def _in_blocks(model: Any, score: Score, X: Table) -> Iterator[tuple[np.ndarray, float]]:
    features = score.read(model.encode(as_table(X)))
    size = 1 + _BLOCK_CELLS // model.n_features_in_
    for start in range(0, len(features), size):
        yield score.contributions(features.take(slice(start, start + size)))


def _cells(X: Matrix, columns: np.ndarray) -> np.ndarray:
    """The user's own values in these columns of each row, and None for the column -1."""
    cells = np.full(columns.shape, None, object)
    if sparse.issparse(X):
        if len((where := np.nonzero(columns >= 0))[0]):
            cells[where] = sparse.csr_array(X)[where[0], columns[where]]
        return cells
    for column, (_, values) in enumerate(as_columns(X, "X")):
        rows, ranks = np.nonzero(columns == column)
        cells[rows, ranks] = np.asarray(take_rows(values, rows), dtype=object)
    return cells


def _warn_if_unexplained(is_unexplained: np.ndarray) -> None:
    if count := np.count_nonzero(is_unexplained):
        warn(
            f"{count:,} rows get the unfavourable decision and have no reason, since no column of "
            "theirs is worse than the baseline. Pass rows that get the favourable decision as "
            "baseline."
        )
