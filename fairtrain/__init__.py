"""Learners that are trained under fairness constraints."""

__version__ = "0.1.0"

from .boosting import FairGradientBoostingClassifier
from .causal import CounterfactualResiduals
from .core.bounds import BoundNotMetError
from .core.notices import FairnessWarning
from .evaluation import (
    Audit,
    Comparison,
    Flips,
    Frontier,
    Proxies,
    audit,
    compare,
    fairness_frontier,
    find_proxies,
    flip_test,
)
from .linear.covariance import CovarianceLogisticRegression
from .linear.fair import FairLogisticRegression
from .linear.groupless import LipschitzLogisticRegression, RobustLogisticRegression
from .linear.minimum_covariance import MinimumCovarianceLogisticRegression
from .representation import LearnedFairRepresentation

__all__ = [
    "Audit",
    "BoundNotMetError",
    "Comparison",
    "CounterfactualResiduals",
    "CovarianceLogisticRegression",
    "FairGradientBoostingClassifier",
    "FairLogisticRegression",
    "FairnessWarning",
    "Flips",
    "Frontier",
    "LearnedFairRepresentation",
    "LipschitzLogisticRegression",
    "MinimumCovarianceLogisticRegression",
    "Proxies",
    "RobustLogisticRegression",
    "audit",
    "compare",
    "fairness_frontier",
    "find_proxies",
    "flip_test",
]
