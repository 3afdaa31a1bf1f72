"""Counterfactual fairness under a causal graph that the user supplies."""

from .residuals import CounterfactualResiduals

__all__ = ["CounterfactualResiduals"]
