"""Measures of fairness for any model's decisions."""

from .parity import group_rates, parity_difference, parity_ratio

__all__ = ["group_rates", "parity_difference", "parity_ratio"]
