"""The published experiments, one script each: ``python -m experiments.NAME``."""
