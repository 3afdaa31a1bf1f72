"""Frontiers and comparisons: many candidates on shared splits."""
