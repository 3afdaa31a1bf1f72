"""Learners that are trained under fairness constraints."""

__version__ = "0.2.0"

from .base.sweeps import Sweepable
from .boosting import (
    FairCorrectionClassifier,
    FairGradientBoostingClassifier,
    FairGradientBoostingRegressor,
)
from .causal import CounterfactualResiduals
from .evaluation import (
    Audit,
    ChangeAudit,
    Comparison,
    Flips,
    Frontier,
    Proxies,
    audit,
    audit_change,
    compare,
    fairness_frontier,
    find_proxies,
    flip_test,
)
from .evaluation.pages.scorecard_plot import plot_scorecard
from .exceptions import BoundNotMetError, FairnessWarning
from .linear.covariance import CovarianceLogisticRegression
from .linear.fair import FairLogisticRegression
from .linear.lipschitz import LipschitzLogisticRegression
from .linear.minimum_covariance import MinimumCovarianceLogisticRegression
from .linear.regression import FairLinearRegression
from .linear.robust import RobustLogisticRegression
from .linear.scorecard import FairScorecardClassifier
from .parity.requirement import Parity
from .representation import LearnedFairRepresentation
from .serving import reasons, to_onnx

__all__ = [
    "Audit",
    "BoundNotMetError",
    "ChangeAudit",
    "Comparison",
    "CounterfactualResiduals",
    "CovarianceLogisticRegression",
    "FairCorrectionClassifier",
    "FairGradientBoostingClassifier",
    "FairGradientBoostingRegressor",
    "FairLinearRegression",
    "FairLogisticRegression",
    "FairScorecardClassifier",
    "FairnessWarning",
    "Flips",
    "Frontier",
    "LearnedFairRepresentation",
    "LipschitzLogisticRegression",
    "MinimumCovarianceLogisticRegression",
    "Parity",
    "Proxies",
    "RobustLogisticRegression",
    "Sweepable",
    "audit",
    "audit_change",
    "compare",
    "fairness_frontier",
    "find_proxies",
    "flip_test",
    "plot_scorecard",
    "reasons",
    "to_onnx",
]
