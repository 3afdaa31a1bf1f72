"""Gradient-boosted trees under a fairness bound, and their corrections around any classifier."""

from .classifier import FairGradientBoostingClassifier
from .regressor import FairGradientBoostingRegressor
from .wrapper import FairCorrectionClassifier

__all__ = [
    "FairCorrectionClassifier",
    "FairGradientBoostingClassifier",
    "FairGradientBoostingRegressor",
]
