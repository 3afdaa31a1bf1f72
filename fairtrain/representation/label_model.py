"""Each row's chance of the label: logistic regression, with splines in the columns that bend."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..utils.threads import product
from .logistic import fit_logistic, noise_threshold
from .rows import DistinctRows, Points

# In standard deviations from the mean. Quantiles would be the values of single people.
_KNOTS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0])
_MOST_TESTED, _MOST_BENT = 24, 6  # columns; they keep the splines cheaper than the linear fit
_TESTED_ROWS = 16_384


class LabelModel(NamedTuple):
    """The first of ``slopes`` is the logit's linear part, and each other picks a column to bend."""

    slopes: np.ndarray
    intercept: np.ndarray
    bends: np.ndarray
    n_iter: int


def label_logits(products: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """From the rows' products with a model's slopes, and without its intercept."""
    return np.asarray(products[:1] + product(bends, _hinges(products[1:])))


def fit_label_model(rows: DistinctRows, points: Points, ridge: float, max_iter: int) -> LabelModel:
    width = rows.table.design.width
    if not rows.positive.any():
        return LabelModel(np.zeros((1, width)), np.zeros(1), np.zeros(0), 0)
    targets = np.array([1 - rows.positive, rows.positive]) * rows.weight
    slopes, intercept, n_iter = fit_logistic(points, targets, np.arange(width), ridge, max_iter)
    picks = _bent_columns(rows.sample(_TESTED_ROWS), slopes[0], intercept[0])
    if not len(picks):
        return LabelModel(slopes, intercept, np.zeros(0), n_iter)
    # The linear logit stands in for all the other columns.
    stacked = np.vstack([slopes, picks])
    products = points.products(stacked)
    basis = np.vstack([products, _hinges(products[1:])])
    means = product(basis, rows.weight.astype(basis.dtype))
    centred = Points((basis - means[:, None]).T, None, points.dtype)
    (second,), intercept, more = fit_logistic(
        centred, targets, np.arange(len(basis)), ridge, max_iter
    )
    linear, bends = np.split(second, [len(stacked)])
    stacked[0] = linear @ stacked
    return LabelModel(stacked, intercept - second @ means, bends, max(n_iter, more))


def _hinges(columns: np.ndarray) -> np.ndarray:
    hinges = np.maximum(columns[:, None] - _KNOTS[:, None].astype(columns.dtype), 0)
    return np.asarray(hinges.reshape(len(columns) * len(_KNOTS), columns.shape[1]))


def _bent_columns(rows: DistinctRows, slopes: np.ndarray, intercept: float) -> np.ndarray:
    """Unit vectors of the influential columns in which a score test finds a bend at some knot."""
    points = Points.of(rows.table, rows.index, np.float32)
    chances = expit(points.products(slopes[None])[0] + intercept)
    residuals, curvature = (
        rows.weight * (rows.positive - chances),
        rows.weight * chances * (1 - chances),
    )
    # Indicators cannot bend. They are not scaled, and vary less than any column that is.
    variances = points.column_squares(rows.weight)
    tested = np.argsort(-np.abs(slopes) * (variances > 0.3), kind="stable")[:_MOST_TESTED]
    tested = tested[variances[tested] > 0.3]
    picks, scores = (tested[:, None] == np.arange(len(slopes))).astype(float), []
    for column in points.products(picks) if len(picks) else []:
        basis = np.vstack([np.ones(len(column)), column, _hinges(column[None])])
        gram, gradient = product(basis * curvature, basis.T), product(basis, residuals)
        fitted = gram[2:, :2] @ np.linalg.pinv(gram[:2, :2])
        information = gram.diagonal()[2:] - (fitted * gram[2:, :2]).sum(axis=1)
        # One row's worth of information keeps a hinge that few rows reach from passing by chance.
        n = rows.cell_sizes.sum()
        scores.append(
            (n * (gradient[2:] - fitted @ gradient[:2]) ** 2 / (information + 1 / n)).max()
        )
    order = np.argsort(np.negative(scores), kind="stable")[:_MOST_BENT]
    # Half as much again, since a false bend costs a second fit and a missed one next to nothing.
    threshold = 1.5 * noise_threshold(max(len(picks), 1) * len(_KNOTS))
    return np.asarray(picks[order[np.take(scores, order) > threshold]])
