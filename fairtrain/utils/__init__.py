"""Plumbing that knows nothing of fairness: warnings, parameter checks and threads."""
