"""The standard methods from the literature, around any scikit-learn estimator."""

from .column_drop import ColumnDropClassifier
from .preprocessing import RelabelingClassifier, ReweighingClassifier
from .reduction import ReductionClassifier
from .thresholds import GroupThresholdClassifier

__all__ = [
    "ColumnDropClassifier",
    "GroupThresholdClassifier",
    "ReductionClassifier",
    "RelabelingClassifier",
    "ReweighingClassifier",
]
