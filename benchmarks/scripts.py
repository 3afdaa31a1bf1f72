"""The peers for jobs that no library does: what a competent user of scikit-learn would write."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import euclidean_distances, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from . import peers
from .data import Data, one_hot, string_columns

_FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def calibration_curves(y: np.ndarray, scores: np.ndarray, groups: Any) -> np.ndarray:
    """The observed rates and the mean scores of all groups' bins, as two rows."""
    members = pd.Series(y).groupby(groups).indices.values()
    return np.hstack([calibration_curve(y[rows], scores[rows], n_bins=10) for rows in members])


def lipschitz_violations(X: Any, scores: np.ndarray, bound: float) -> tuple[int, float]:
    """The pairs above the bound and the largest ratio, in blocks that stay in cache."""
    X, count, largest = one_hot(X), 0, 0.0
    squares = (X**2).sum(axis=1)
    for start in range(0, len(X), 100):
        some, later = slice(start, start + 100), slice(start, None)
        distances = euclidean_distances(X[some], X[later], Y_norm_squared=squares[later])
        ratios = np.triu(np.abs(scores[some, None] - scores[later]) / (distances + 1e-12))
        count += int(np.count_nonzero(ratios > bound))
        largest = max(largest, ratios.max())
    return count, largest


def recoverability(data: Data) -> list[float]:
    """The held-out AUC of a linear model and of trees, for two groups, on as many rows as ours."""
    sample = data.head(20_000)  # the rows are in random order
    X, strings = sample.X, string_columns(sample.X)
    trees = HistGradientBoostingClassifier(early_stopping=False, l2_regularization=1.0)
    X = X.astype(dict.fromkeys(strings, "category")) if strings else X
    chances = (
        cross_val_predict(probe, X, sample.groups, cv=_FOLDS, method="predict_proba")[:, 1]
        for probe in (peers.logistic_model(X, "lbfgs"), trees)
    )
    return [roc_auc_score(sample.groups, column) for column in chances]


def areas_alone(data: Data) -> list[float]:
    """Each feature's held-out AUC, from the group's share in its categories or quantile bins."""
    frame, strings = pd.DataFrame(data.X), string_columns(data.X)
    n_bins = min(len(frame) // 50, 32)
    levels = [
        pd.factorize(x)[0]
        if name in strings
        else pd.qcut(x, n_bins, labels=False, duplicates="drop")
        for name, x in frame.items()
    ]
    shares = TargetEncoder(cv=_FOLDS).fit_transform(np.column_stack(levels), data.groups)
    return [roc_auc_score(data.groups, column) for column in shares.T]


def flips(model: Any, data: Data) -> pd.DataFrame:
    """By group and pretended group, for a model that reads the group from column 0."""
    X, chances = data.X.copy(), []
    for group in range(data.groups.max() + 1):
        getattr(X, "iloc", X)[:, 0] = group
        chances.append(model.predict_proba(X)[:, 1])
    own = np.choose(data.groups, chances)
    changes = (
        pd.DataFrame({"changed": (new > 0.5) != (own > 0.5), "probability_change": new - own})
        for new in chances
    )
    return pd.concat(dict(enumerate(change.groupby(data.groups).mean() for change in changes)))


class Residuals:
    """Regresses all numbers on the indicators of ``parents`` at once. The first is the group."""

    def __init__(self, parents: list[str]) -> None:
        self.parents, self.encoder = parents, OneHotEncoder()
        # Unlike LinearRegression, this solves a sparse problem directly, and once for all targets.
        self.regression = Ridge(1e-6, fit_intercept=False, solver="cholesky")

    def fit(self, X: pd.DataFrame) -> Self:
        indicators = self.encoder.fit_transform(X[self.parents])
        self.regression.fit(indicators, X.drop(columns=self.parents))
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        indicators = self.encoder.transform(X[self.parents])
        residuals = X.drop(columns=self.parents).to_numpy() - self.regression.predict(indicators)
        return np.hstack([residuals, indicators[:, len(self.encoder.categories_[0]) :].toarray()])


def prototype_map(ours: Any, training: Any) -> Callable[[Any], np.ndarray]:
    """The memberships in our fitted prototypes: a softmax of one matrix product."""
    weighted = ours.prototypes_ * ours.feature_weights_ / ours.feature_scales_**2
    slopes, intercepts = 2 * weighted.T, -(weighted * ours.prototypes_).sum(axis=1)
    encode: Callable[[Any], Any] = np.asarray
    if strings := string_columns(training):
        encoder = peers.encoder(strings, feature_name_combiner="{}={}".format).fit(training)
        by_name = pd.DataFrame(slopes, ours.encoded_feature_names_)
        encode, slopes = encoder.transform, by_name.loc[encoder.get_feature_names_out()].to_numpy()
    return lambda X: softmax(encode(X) @ slopes + intercepts, axis=1)
