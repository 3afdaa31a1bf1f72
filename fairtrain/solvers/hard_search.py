"""Exact search over hard decisions along a line of models.

Along ``scores + t * direction`` each row changes its decision once, so one sort gives the
confusion tables of every model on the line.
"""

from dataclasses import dataclass, field

import numpy as np

from ..core.bounds import Bound
from ..core.columns import are_repeats
from ..core.design import Design
from .cells import Cells

_MOST_COUNTS = 60_000  # steps times cells that one search tabulates
# Rounding can give identical rows slightly different scores; a cut never falls between such rows.
_TIE = 1e-9


@dataclass(frozen=True, order=True)
class Verdict:
    """Less is better: first how far the bound is broken (0 if it holds), then the error rate."""

    violation: float
    error: float


@dataclass(frozen=True, order=True)
class Candidate:
    verdict: Verdict
    theta: np.ndarray = field(compare=False)


@dataclass(frozen=True)
class Line:
    """The distinct models on a line: a step inside each one's stretch, and its verdict."""

    steps: np.ndarray
    violations: np.ndarray
    errors: np.ndarray

    def best(self, theta: np.ndarray, direction: np.ndarray) -> Candidate:
        best = np.lexsort((np.abs(self.steps), self.errors, self.violations))[0]
        verdict = Verdict(float(self.violations[best]), float(self.errors[best]))
        return Candidate(verdict, theta + self.steps[best] * direction)


class Judge:
    """Ranks decisions on the training rows under one bound."""

    def __init__(
        self, cells: Cells, bound: Bound, unconstrained: list[np.ndarray], costs: np.ndarray
    ) -> None:
        """``costs`` are those of a false positive and of a false negative."""
        self.cells, self.bound, self.unconstrained = cells, bound, unconstrained
        totals = cells.totals[cells.everyone]
        self._costs = np.resize(costs * (1, -1), len(totals)) / totals.sum()
        self._missed = costs[1] * totals[1::2].sum() / totals.sum()
        # Sums of fractional weights depend on their order, so leave room for that.
        weight = cells.targets.weight
        self._margin = 0.0 if weight is None or are_repeats(weight) else 1e-12

    def _score(self, selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._margin:
            totals = self.cells.totals
            selected = np.where(selected > (1 - 1e-12) * totals, totals, selected)
            selected = np.where(selected < 1e-12 * totals, 0.0, selected)
        violation = self.bound.violation(self.cells.tables(selected), self.unconstrained)
        if self._margin:  # an exact tie with the bound comes from a constant, which is safe
            violation = np.where(violation == 0, 0.0, violation + self._margin)
        error = selected[..., self.cells.everyone] @ self._costs + self._missed
        return np.maximum(violation, 0).round(15) + 1e-15 * (violation > 0), error.round(12)

    def verdict(self, selected: np.ndarray) -> Verdict:
        """Judge one model by each cell's weight with a positive decision."""
        violation, error = self._score(selected)
        return Verdict(float(violation), float(error))

    def line(self, scores: np.ndarray, direction: np.ndarray, low: float, high: float) -> Line:
        """Judge deciding by ``scores + t * direction > 0``, for t from ``low`` to ``high``."""
        first = scores + low * direction > 0
        rows = np.flatnonzero(first != (scores + high * direction > 0))
        crossings = -scores[rows] / direction[rows]
        order = np.argsort(crossings)
        rows, crossings = rows[order], crossings[order]
        edges = np.concatenate([[low], crossings, [high]])
        widths = np.diff(edges) / (min(high - low, 1) + np.abs(edges[1:]))
        gaps = np.flatnonzero(widths >= min(_TIE, widths.max()))
        most = max(_MOST_COUNTS // self.cells.n_cells, 32)
        if len(gaps) > most:
            gaps = gaps[np.linspace(0, len(gaps) - 1, most).round().astype(int)]
        steps = (edges[gaps] + edges[gaps + 1]) / 2
        turns = self.cells.sums_by_stage(
            1.0 - 2 * first[rows], rows, np.searchsorted(steps, crossings), len(steps) + 1
        )
        selected = self.cells.sums(first, slice(None)) + np.cumsum(turns[:-1], axis=0)
        return Line(steps, *self._score(selected))


def wander(
    judge: Judge, design: Design, cut: float, start: np.ndarray, units: np.ndarray, n_lines: int
) -> Candidate:
    """The best model seen on a walk along seeded random lines.

    Where single rows decide whether the bound holds, the models that meet it are scattered
    islands that no slope points to. The walk pays a rising price for breaking the bound, so that
    it can cross between them. ``units`` is a typical size for each coefficient.
    """
    rng, theta, found = np.random.default_rng(0), start, []
    scores = design.scores(theta) - cut
    for price in np.geomspace(0.05, 5, n_lines):
        chosen = rng.random(len(theta)) < rng.uniform(0, 1)
        chosen[rng.integers(len(theta))] = True
        direction = units * rng.standard_normal(len(theta)) * chosen
        change = design.scores(direction)
        sizes = [judge.cells.sums(np.abs(x), slice(None)).sum() for x in (scores, change)]
        reach = (sizes[0] + 1e-6) / (sizes[1] + 1e-6 * sizes[0] + 1e-6) * rng.uniform(0.1, 1)
        line = judge.line(scores, change, -reach, reach)
        found.append(line.best(theta, direction))
        step = line.steps[np.argmin(line.errors + price * np.minimum(line.violations, 2))]
        theta, scores = theta + step * direction, scores + step * change
    return min(found)
