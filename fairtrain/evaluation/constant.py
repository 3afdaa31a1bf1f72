"""The model that every method in a comparison has to beat."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from ..core.columns import n_rows


class ConstantClassifier(ClassifierMixin, BaseEstimator):
    """Gives everyone the commoner label. ``DummyClassifier`` would set the warning filters.

    ``share`` is that of ``classes[1]``; by default it is taken from the training rows.
    """

    def __init__(self, classes: list[Any], share: float | None = None) -> None:
        self.classes, self.share = classes, share

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_ = np.array(self.classes)
        seen = np.average(np.ravel(y) == self.classes[1], weights=sample_weight)
        self.share_ = float(seen) if self.share is None else self.share
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.tile([1 - self.share_, self.share_], (n_rows(X), 1))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[np.full(n_rows(X), int(self.share_ > 0.5))]
