"""Measures of fairness for any model's decisions."""

from .calibration import calibration_by_group
from .lipschitz import lipschitz_violations
from .neighbours import consistency
from .parity import group_rates, parity_difference, parity_ratio
from .recoverability import group_recoverability
from .scores import score_difference
from .selection import BestWithinBound, ParityScorer, make_parity_scorer

__all__ = [
    "BestWithinBound",
    "ParityScorer",
    "calibration_by_group",
    "consistency",
    "group_rates",
    "group_recoverability",
    "lipschitz_violations",
    "make_parity_scorer",
    "parity_difference",
    "parity_ratio",
    "score_difference",
]
