"""Measures of fairness for any model's decisions."""

from .neighbours import consistency
from .parity import group_rates, parity_difference, parity_ratio
from .recoverability import group_recoverability

__all__ = [
    "consistency",
    "group_rates",
    "group_recoverability",
    "parity_difference",
    "parity_ratio",
]
