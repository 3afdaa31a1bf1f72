"""The model that every method in a comparison has to beat."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ...data.columns import Column, n_rows
from ...data.tables import Table

CONSTANT = "constant prediction"
RANDOM = "random choice"  # takes its place under a selection rate, which no constant meets


@dataclass(repr=False, eq=False)
class ConstantClassifier(ClassifierMixin, BaseEstimator):
    """Gives everyone the same ``chance`` of ``classes[1]``, and the base rate as a probability.

    ``DummyClassifier`` would set the warning filters.
    """

    classes: list[Any]
    chance: float = 0.0

    def fit(self, X: Table, y: Column, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_ = np.array(self.classes)
        self.share_ = float(np.average(np.ravel(y) == self.classes[1], weights=sample_weight))
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        return np.tile([1 - self.share_, self.share_], (n_rows(X), 1))

    def predict(self, X: Table) -> np.ndarray:
        draws = np.random.default_rng(0).random(n_rows(X))
        return self.classes_[(draws < self.chance).astype(int)]


class ConstantRegressor(RegressorMixin, BaseEstimator):
    """Gives everyone the mean."""

    def fit(self, X: Table, y: Column, sample_weight: np.ndarray | None = None) -> Self:
        self.mean_ = float(np.average(np.ravel(y), weights=sample_weight))
        return self

    def predict(self, X: Table) -> np.ndarray:
        return np.full(n_rows(X), self.mean_)
