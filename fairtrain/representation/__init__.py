"""Learned fair representations (Zemel et al., 2013)."""

from .learned import LearnedFairRepresentation

__all__ = ["LearnedFairRepresentation"]
