"""Rates and criteria, the constraints on them, the costs of errors, and intervals."""
