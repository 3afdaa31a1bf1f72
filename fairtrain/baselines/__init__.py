"""The standard methods from the literature, around any scikit-learn estimator."""

from .preprocessing import RelabelingClassifier, ReweighingClassifier
from .reduction import ReductionClassifier
from .thresholds import GroupThresholdClassifier

__all__ = [
    "GroupThresholdClassifier",
    "ReductionClassifier",
    "RelabelingClassifier",
    "ReweighingClassifier",
]
