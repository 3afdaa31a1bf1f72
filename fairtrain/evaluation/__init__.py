"""Audits, frontiers and comparisons of any model, and the pages that record them."""

from .comparison import Comparison, compare
from .frontier import Frontier, fairness_frontier
from .plots import COLORS
from .report import Section, as_text, write_csv, write_page

__all__ = [
    "COLORS",
    "Comparison",
    "Frontier",
    "Section",
    "as_text",
    "compare",
    "fairness_frontier",
    "write_csv",
    "write_page",
]
