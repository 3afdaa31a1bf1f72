"""Learners that are trained under fairness constraints."""

__version__ = "0.1.0"

from .core.bounds import BoundNotMetError
from .core.notices import FairnessWarning
from .evaluation import Comparison, Frontier, compare, fairness_frontier

__all__ = [
    "BoundNotMetError",
    "Comparison",
    "FairnessWarning",
    "Frontier",
    "compare",
    "fairness_frontier",
]
