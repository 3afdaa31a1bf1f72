"""The model that every method in a comparison has to beat."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from ...data.columns import Column, n_rows
from ...data.tables import Table


@dataclass(repr=False, eq=False)
class ConstantClassifier(ClassifierMixin, BaseEstimator):
    """Gives everyone the cheaper label. ``DummyClassifier`` would set the warning filters.

    ``share`` is that of ``classes[1]``; by default it is taken from the training rows.
    Everyone gets that class if it is above ``threshold``.
    """

    classes: list[Any]
    share: float | None = None
    threshold: float = 0.5

    def fit(self, X: Table, y: Column, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_ = np.array(self.classes)
        seen = np.average(np.ravel(y) == self.classes[1], weights=sample_weight)
        self.share_ = float(seen) if self.share is None else self.share
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        return np.tile([1 - self.share_, self.share_], (n_rows(X), 1))

    def predict(self, X: Table) -> np.ndarray:
        return self.classes_[np.full(n_rows(X), int(self.share_ > self.threshold))]
