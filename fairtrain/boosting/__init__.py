"""Gradient-boosted trees under a fairness bound."""

from .classifier import FairGradientBoostingClassifier

__all__ = ["FairGradientBoostingClassifier"]
