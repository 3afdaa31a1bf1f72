"""A classifier that decides by a score and a cutoff, with no group."""

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from ..data.features import Features
from ..data.tables import Table
from .learner import Learner, lazy_on_dask, not_on_dask


def binary(tags: Tags) -> Tags:
    tags.classifier_tags.multi_class = False
    return tags


class ScoringClassifier(ClassifierMixin, Learner):
    """A subclass gives ``_log_odds`` of ``classes_[1]``, and stores the ``_cutoff`` on them."""

    _cutoff: float

    score = not_on_dask(ClassifierMixin.score)

    def _log_odds(self, features: Features) -> np.ndarray:
        raise NotImplementedError

    @lazy_on_dask
    def decision_function(self, X: Table) -> np.ndarray:
        """The log-odds of ``classes_[1]``, shifted so that above 0 means that class."""
        return self._log_odds(self.encode(X)) - self._cutoff

    @lazy_on_dask
    def predict(self, X: Table) -> np.ndarray:
        """Each row's decision, as one of the training labels."""
        decisions = self.decision_function(X) > 0
        return self.classes_.take(decisions.view(np.int8))

    @lazy_on_dask
    def predict_proba(self, X: Table) -> np.ndarray:
        """Each row's probabilities, in the order of ``classes_``."""
        log_odds = self._log_odds(self.encode(X))
        return expit(np.column_stack([-log_odds, log_odds]))

    def __sklearn_tags__(self) -> Tags:
        return binary(super().__sklearn_tags__())
