"""Audits, frontiers and comparisons of any model, and the pages that record them."""

from .audit_result import Audit
from .auditing import audit
from .comparison import Comparison
from .flips import Flips, flip_test
from .frontier import Frontier
from .plots import COLORS
from .proxies import Proxies, find_proxies
from .report import Section, as_text, write_csv, write_page
from .searches import compare, fairness_frontier

__all__ = [
    "COLORS",
    "Audit",
    "Comparison",
    "Flips",
    "Frontier",
    "Proxies",
    "Section",
    "as_text",
    "audit",
    "compare",
    "fairness_frontier",
    "find_proxies",
    "flip_test",
    "write_csv",
    "write_page",
]
