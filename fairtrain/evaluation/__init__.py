"""Audits, frontiers and comparisons of any model, and the pages that record them."""

from .audits.auditing import audit
from .audits.change import audit_change
from .audits.change_result import ChangeAudit
from .audits.flips import Flips, flip_test
from .audits.proxies import Proxies, find_proxies
from .audits.result import Audit
from .pages.report import Section, as_text, write_csv, write_page
from .pages.style import COLORS
from .searches.comparison import Comparison
from .searches.frontier import Frontier
from .searches.functions import compare, fairness_frontier
from .searches.ranks import rank_methods

__all__ = [
    "COLORS",
    "Audit",
    "ChangeAudit",
    "Comparison",
    "Flips",
    "Frontier",
    "Proxies",
    "Section",
    "as_text",
    "audit",
    "audit_change",
    "compare",
    "fairness_frontier",
    "find_proxies",
    "flip_test",
    "rank_methods",
    "write_csv",
    "write_page",
]
