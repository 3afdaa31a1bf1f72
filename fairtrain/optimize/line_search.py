"""Exact search over hard decisions along a line of models.

Along ``theta + t * direction`` each row changes its decision once, so one sort gives the
confusion tables of every model on the line. Where the cut-offs move with the scores, or the rows
have only chances of their groups, the line is searched on a grid instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..data.columns import are_repeats
from ..data.design import Design
from ..parity.cells import Cells
from ..parity.constraints import Constraint, violation
from ..parity.cutoffs import TIE, Cutoffs
from .objective import Objective

_MOST_COUNTS = 60_000  # steps times cells that one search tabulates, which stays in cache
_GRID_ROWS, _GRID_STEPS = 1e5, (3, 24)  # steps times rows in one round of a grid, and its limits
_EVEN_STEPS = 1000  # of a cluster's search; neighbours then differ by less than sampling noise
_SCANNED_STEPS = 4  # each takes a sort, and a finer grid found no better models


@dataclass(frozen=True)
class Tally:
    """Counts the hard decisions of any linear model on these rows."""

    design: Design
    cells: Cells
    cutoffs: Cutoffs

    def selected(self, theta: np.ndarray) -> np.ndarray:
        """For each cut-off, each cell's weight above it."""
        if self.cutoffs.move:
            return self.at(self.design.scores(theta))
        return self.design.total(
            lambda block: [self.cutoffs.selected(block.scores(theta), block.sample, self.cells)]
        )[0]

    def at(self, scores: np.ndarray) -> np.ndarray:
        return self.cutoffs.selected(scores, self.design.sample, self.cells)


@dataclass(frozen=True, order=True)
class RankedModel:
    """Less is better: first how far the constraints are broken (0 if they hold), then the cost.

    Where the scores serve as a ranking, the cost is their mean loss.
    """

    violation: float
    cost: float
    theta: np.ndarray = field(compare=False)


class LineSearch:
    """Ranks linear models by their hard decisions on the objective's rows."""

    def __init__(
        self, objective: Objective, tally: Tally, constraints: Sequence[Constraint]
    ) -> None:
        self.design, self.costs, self.order = objective.design, objective.costs, objective.order
        self.tally, self.cells, self.constraints = tally, tally.cells, constraints
        self.objective = objective
        # Sums of fractional weights depend on their order, so leave room for that.
        weight = self.design.sample.weight
        are_whole = (weight is None or are_repeats(weight)) and not self.cells.are_estimated
        self._margin = 0.0 if are_whole else 1e-12

    def _merits(self, selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._margin:
            totals = self.cells.totals
            selected = np.where(selected > (1 - self._margin) * totals, totals, selected)
            selected = np.where(selected < self._margin * totals, 0.0, selected)
        excess = violation(self.constraints, self.cells.tables_by_cutoff(selected))
        if self._margin:  # an exact tie with the bound comes from a constant, which is safe
            excess = np.where(excess == 0, 0.0, excess + self._margin)
        cost = self.costs.of(self.cells.overall_table(selected[..., 0, :]))
        return np.maximum(excess, 0).round(15) + 1e-15 * (excess > 0), cost.round(12)

    def rank(self, theta: np.ndarray, selected: np.ndarray) -> RankedModel:
        """Rank one model by each cell's weight with a positive decision."""
        excess, cost = self._merits(selected)
        if self.tally.cutoffs.rank:
            return RankedModel(float(excess), self._loss(self.design.scores(theta)), theta)
        return RankedModel(float(excess), float(cost), theta)

    def _loss(self, scores: np.ndarray) -> float:
        objective = self.objective
        return round(objective.terms(scores, self.design.sample)[0] / objective.total, 12)

    def best(
        self, theta: np.ndarray, direction: np.ndarray, low: float, high: float
    ) -> RankedModel:
        """The best model for t from ``low`` to ``high``; among equals, the nearest."""
        high = min(high, self.order.longest_step(theta, direction))
        low = min(max(low, -self.order.longest_step(theta, -direction)), high)
        is_exact = not (self.tally.cutoffs.move or self.cells.are_estimated)
        search = self._at_crossings if is_exact and low < high else self._on_grid
        search = search if self.design.is_local else self._at_even_steps
        steps, excess, cost = search(theta, direction, low, high)
        best = np.lexsort((np.abs(steps), cost, excess))[0]
        found = self.order.enforced(theta + steps[best] * direction)
        return RankedModel(float(excess[best]), float(cost[best]), found)

    def _on_grid(
        self, theta: np.ndarray, direction: np.ndarray, low: float, high: float
    ) -> tuple[np.ndarray, ...]:
        """Evenly spaced steps, and as many again around the best of them."""
        scores, change = self.design.scores(theta), self.design.scores(direction)
        n_steps, rounds = int(np.clip(_GRID_ROWS / len(scores), *_GRID_STEPS)), []
        if self.tally.cutoffs.scans:
            n_steps = min(n_steps, _SCANNED_STEPS)
        for _ in range(2):
            width = (high - low) / n_steps
            steps = low + width * (np.arange(n_steps) + 0.5)
            excess, cost = self._merits(
                np.array([self.tally.at(scores + t * change) for t in steps])
            )
            if self.tally.cutoffs.rank:
                cost = np.array([self._loss(scores + t * change) for t in steps])
            rounds.append((steps, excess, cost))
            best = steps[np.lexsort((steps, cost, excess))[0]]
            low, high = max(best - width, low), min(best + width / 2, high)
        return tuple(map(np.concatenate, zip(*rounds, strict=True)))

    def _at_crossings(
        self, theta: np.ndarray, direction: np.ndarray, low: float, high: float
    ) -> tuple[np.ndarray, ...]:
        on_block = partial(self._crossings, theta, direction, low, high)
        at_low, *by_row = zip(*self.design.map(on_block), strict=True)
        crossings, turns, numbers = (np.concatenate(parts, axis=-1) for parts in by_row)
        steps = self._steps(np.sort(crossings), low, high)
        selected = self._selected(steps, sum(at_low), crossings, turns, numbers)
        return steps, *self._merits(selected[:, None])

    def _at_even_steps(
        self, theta: np.ndarray, direction: np.ndarray, low: float, high: float
    ) -> tuple[np.ndarray, ...]:
        """With the steps fixed beforehand, a block returns only counts, which add up."""
        n_steps = min(max(_MOST_COUNTS // self.cells.n_cells, 32), _EVEN_STEPS)
        steps = low + (high - low) * (np.arange(n_steps) + 0.5) / n_steps
        (selected,) = self.design.total(
            lambda x: [self._selected(steps, *self._crossings(theta, direction, low, high, x))]
        )
        return steps, *self._merits(selected[:, None])

    def _crossings(
        self, theta: np.ndarray, direction: np.ndarray, low: float, high: float, block: Block
    ) -> tuple[np.ndarray, ...]:
        """The selected weight at ``low``; where rows turn, by what weight, and in which cells."""
        scores, change = block.scores(theta) - self.costs.cutoff, block.scores(direction)
        first, sample = scores + low * change > 0, block.sample
        rows = np.flatnonzero(first != (scores + high * change > 0))
        turns = (1.0 - 2 * first[rows]) * (1 if sample.weight is None else sample.weight[rows])
        crossings = -scores[rows] / change[rows]
        return self.cells.sums(first, sample), crossings, turns, self.cells.numbers(sample, rows)

    def _selected(self, steps: np.ndarray, at_low: Any, *by_row: np.ndarray) -> np.ndarray:
        """Each cell's selected weight at each step, from what ``_crossings`` returns."""
        (crossings, turns, numbers), n_cells = by_row, self.cells.n_cells
        places = np.searchsorted(steps, crossings) * n_cells + numbers
        turned = np.bincount(
            places.ravel(), np.tile(turns, len(numbers)), (len(steps) + 1) * n_cells
        )
        return at_low + turned.reshape(-1, n_cells)[:-1].cumsum(axis=0)

    def _steps(self, crossings: np.ndarray, low: float, high: float) -> np.ndarray:
        """A step between each two crossings, or between evenly many if there are too many."""
        edges = np.concatenate([[low], crossings, [high]])
        widths = np.diff(edges) / (min(high - low, 1) + np.abs(edges[1:]))
        stretches = np.flatnonzero(widths >= min(TIE, widths.max()))
        most = max(_MOST_COUNTS // self.cells.n_cells, 32)
        if len(stretches) > most:
            stretches = stretches[np.linspace(0, len(stretches) - 1, most).round().astype(int)]
        return (edges[stretches] + edges[stretches + 1]) / 2
