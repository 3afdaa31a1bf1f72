"""The unconstrained model: the start of a search, and its end if it meets the constraints."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..data.columns import row_weight
from .convex import solve_convex
from .line_search import LineSearch, RankedModel, Tally
from .objective import Objective
from .problem import Problem
from .sqp import Solution

_ROUGH_TOL = 1e-5
_CLEAR_VIOLATION, _CLEAR_ROWS = 0.01, 3  # together, far more than finishing a rough fit can remove
# Up to so many rows, or matrix entries in a pass, an exact and cold start costs a few milliseconds.
_FEW_ROWS, _LITTLE_WORK = 4000, 1.5e5
_TIE_BREAK = 1e-12  # in log-odds: above rounding, and below any tolerance


class FreeFit:
    """``start`` is rough on a large table, and ``tables`` are its own. ``exact`` meets ``tol``.

    Where a search ends depends on its start. So a small table gets the exact one, and then neither
    a sweep nor the way in which rows are stored changes the model.
    """

    def __init__(self, objective: Objective, tally: Tally, tol: float, max_iter: int) -> None:
        self._problem, self._tally = Problem(objective), tally
        self._tol, self._max_iter, design = tol, max_iter, objective.design
        self.is_large = design.n_rows > _FEW_ROWS and design.pass_work() > _LITTLE_WORK
        self._is_rough = self.is_large and tol < _ROUGH_TOL
        self.start = self._fit(_ROUGH_TOL if self._is_rough else tol)
        self._selected = tally.selected(self.start.theta)
        self.tables = tally.cells.tables_by_cutoff(self._selected)

    @cached_property
    def exact(self) -> Solution:
        if not self._is_rough:
            return self.start
        rest = self._fit(self._tol, self.start.theta)
        return replace(rest, n_iter=self.start.n_iter + rest.n_iter)

    def rank(self, search: LineSearch) -> RankedModel:
        """That of the exact model, unless the rough one clearly breaks the constraints."""
        ranked = search.rank(self.start.theta, self._selected)
        if not self._is_rough:
            return ranked
        # In a small group, a row or two that change sides move a rate by much.
        counts, sample = np.concatenate(self.tables), self._tally.design.sample
        fewest = counts[counts > 0].min() / row_weight(sample.weight, sample.stands_for)
        if ranked.violation >= _CLEAR_VIOLATION + _CLEAR_ROWS / fewest:
            return ranked
        return search.rank(self.exact.theta, self._tally.selected(self.exact.theta))

    def _fit(self, tol: float, start: np.ndarray | None = None) -> Solution:
        found = solve_convex(self._problem, tol=tol, max_iter=self._max_iter, start=start)
        # Symmetric counts put rows exactly on the cut-off, where rounding would decide them.
        found.theta[-1] -= _TIE_BREAK * self._problem.design.intercept
        return found
