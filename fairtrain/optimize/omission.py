"""Models without the columns that differ most between the groups.

Identical rows cross a cut-off together. So on a table of a few categories, the least weight on such
a column opens a wide gap at some cut-off, and only a weight of exactly 0 closes it. No smooth
search lands there.
"""

from collections.abc import Iterator

import numpy as np

from ..parity.cells import Cells
from .convex import solve_convex
from .multipliers import Limits
from .objective import Objective
from .problem import Problem
from .shrinkage import ties_to_groups

_MOST_COLUMNS = 200  # with more, rows hardly tie
_MOST_FITS = 12


def without_tied_columns(objective: Objective, cells: Cells) -> Iterator[np.ndarray]:
    """The best coefficients, as more and more of those columns are held at 0."""
    design = objective.design
    if not 1 < design.n_features <= _MOST_COLUMNS:
        return
    order = np.argsort(-ties_to_groups(design, cells, 1.0)[0], kind="stable")
    for size in np.unique(np.geomspace(1, len(order) - 1, _MOST_FITS).round().astype(int)):
        problem = Problem(objective, np.eye(design.width)[order[:size]])
        limits = Limits(np.zeros(size), np.zeros(size))
        theta = solve_convex(problem, limits, tol=1e-6, max_iter=30).theta
        theta[order[:size]] = 0
        yield objective.order.enforced(theta)
