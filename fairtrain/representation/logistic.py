"""Multinomial logistic regression on the distinct rows, for the chances of a label or a group."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..optimize.lbfgs import lbfgs
from ..utils.threads import product
from .loss import softmax
from .rows import Points

_WIDEST_WHITENED = 1000  # beyond it the covariance costs more than the iterations that it saves
_ROWS_PER_COLUMN = 40  # so many rows measure a covariance well enough to precondition
_CURVATURE = 0.1  # a typical p (1 - p)
_WINDOW = 3  # iterations over which progress is judged, since single steps are erratic
_TOLERANCE = 2e-4  # of the loss that the class shares alone give


class Logistic(NamedTuple):
    """The logits of all classes but the first, whose logit is 0."""

    slopes: np.ndarray
    intercepts: np.ndarray
    n_iter: int


def class_chances(logits: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """Every class's chance, from the products of the rows with a model's slopes."""
    padded = np.vstack([np.zeros((1, logits.shape[1]), logits.dtype), logits])
    return softmax(padded, np.r_[0.0, intercepts][:, None])


def fit_logistic(
    points: Points, targets: np.ndarray, columns: np.ndarray, ridge: float, max_iter: int
) -> Logistic:
    """Minimise the log loss plus ``ridge / 2`` times the squared slopes of these ``columns``.

    ``targets`` has each row's weight in each class, and adds up to 1.
    """
    if len(targets) == 1:
        return Logistic(np.zeros((0, points.matrix.shape[1])), np.zeros(0), 0)
    shares = np.maximum(targets.sum(axis=1), 1e-12)
    whitening = _whitening(points, columns, ridge)
    # A rare class has little curvature, and takes longer steps.
    steps = 1 / np.sqrt(shares[1:] * (1 - shares[1:]) + 1e-4)[:, None]
    null_logits, null_loss = np.log(shares[1:] / shares[0]), -shares @ np.log(shares)
    targets = targets.astype(points.dtype)
    weight = targets.sum(axis=0)

    def whiten(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return product(vectors, matrix) if matrix.ndim == 2 else vectors * matrix

    def unpack(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = vector.reshape(len(steps), -1) * steps
        slopes = np.zeros((len(steps), points.matrix.shape[1]))
        slopes[:, columns] = whiten(scaled[:, 1:], whitening)
        return slopes, null_logits + scaled[:, 0]

    def value_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, intercepts = unpack(vector)
        chances = class_chances(points.products(slopes), intercepts)
        loss = -(targets * np.log(chances)).sum(dtype=float) + ridge / 2 * (slopes**2).sum()
        residuals = chances[1:] * weight - targets[1:]
        by_slope = whiten((points.sums(residuals) + ridge * slopes)[:, columns], whitening.T)
        return float(loss), (np.c_[residuals.sum(axis=1, dtype=float), by_slope] * steps).ravel()

    history: list[float] = []
    for vector, value in lbfgs(value_and_gradient, np.zeros(len(steps) * (1 + len(columns)))):  # noqa: B007
        history.append(value)
        fall = history[-1 - _WINDOW] - value if len(history) > _WINDOW else np.inf
        if fall < _TOLERANCE * null_loss or len(history) > max_iter:
            break
    return Logistic(*unpack(vector), len(history) - 1)


def _whitening(points: Points, columns: np.ndarray, ridge: float) -> np.ndarray:
    """The inverse Cholesky factor of the columns' penalised covariance, or of its diagonal."""
    n_rows = points.matrix.shape[0]
    if points.offset is not None or len(columns) > _WIDEST_WHITENED:
        variances = points.column_squares(np.full(n_rows, 1 / n_rows))[columns]
        return 1 / np.sqrt(variances + ridge / _CURVATURE + 1 / n_rows)
    some = points.matrix[:: 1 + n_rows // (_ROWS_PER_COLUMN * len(columns))][:, columns]
    some = some.astype(float)
    # A column that these rows leave constant is taken to vary in one more.
    floor = ridge / _CURVATURE + 1 / len(some)
    covariance = product(some.T, some) / len(some) + floor * np.eye(len(columns))
    return np.asarray(dtrtri(dpotrf(covariance, lower=True)[0], lower=True)[0])


def noise_threshold(n_tests: int) -> float:
    """The universal threshold: about the largest of this many squared standard normals."""
    return float(2 * np.log(n_tests))
