"""Learners that are trained under fairness constraints."""

__version__ = "0.1.0"
