"""Learners that are trained under fairness constraints."""

__version__ = "0.1.0"

from .core.bounds import BoundNotMetError
from .core.notices import FairnessWarning

__all__ = [
    "BoundNotMetError",
    "FairnessWarning",
]
