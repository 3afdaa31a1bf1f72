"""Solvers of an objective under a list of constraints. They know no estimator."""
