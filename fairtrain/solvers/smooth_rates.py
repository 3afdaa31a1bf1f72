"""The reported rates and the error rate, made smooth enough for the Newton method.

A decision is replaced by ``sigmoid((score - cut) / T)``. T is a fixed share of the scores' own
spread, so shrinking all scores, which changes no decision, cannot make the groups look equal.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ..core.bounds import Bound, fewest_trials
from ..core.columns import row_weight
from ..core.criteria import Rate
from ..core.design import Block
from ..core.threads import product
from .cells import Cells
from .convex import sample_rows
from .limits import Limits
from .problem import LogLoss, Point, Problem, RowWeights

# The error rate's share of the objective; the rest is log loss, which keeps the ranking and the
# probabilities good. Only rows near the boundary inform the error rate, so it overfits sooner, and
# its share falls by half at this many rows for each column.
_ERROR_SHARE = 0.85
_ROWS_PER_COLUMN = 30
_LOG_SHARE_WITH_CHANCES = 0.03  # the expected error rate has no label noise to overfit

_SPREAD_ROWS = 2000
_TINY = 1e-9


@dataclass(frozen=True)
class Family:
    """One rate over the groups of one partition that have it, and what is asked of it.

    ``kind`` is "difference", "ratio" (the values are logarithms, so that it is a band too) or
    "floor" (the logarithm of the denominator over its least allowed size).
    """

    kind: str
    rate: Rate
    partition: int
    groups: np.ndarray


class RateConstraints:
    """A bound's rates as constraint values, and their slopes in each cell's selected weight."""

    def __init__(self, cells: Cells, bound: Bound, unconstrained: list[np.ndarray]) -> None:
        self.cells, self.unconstrained = cells, unconstrained
        self.families = list(self._families(bound))
        ends = np.cumsum([len(family.groups) for family in self.families]).tolist()
        self.members = [slice(a, b) for a, b in zip([0, *ends], ends, strict=False)]

    def _families(self, bound: Bound) -> Iterator[Family]:
        for partition, table in enumerate(self.cells.tables(self.cells.totals / 2)):
            for rate in bound.rates:
                groups = np.flatnonzero(rate.trials(table))
                if bound.max_difference is not None:
                    yield Family("difference", rate, partition, groups)
                if bound.min_ratio:
                    yield Family("ratio", rate, partition, groups)
                if rate.conditions_on_decisions:
                    yield Family("floor", rate, partition, groups)

    def limits(self, bound: Bound) -> Limits:
        lower = np.full(self.members[-1].stop, -np.inf)
        bands = []
        for family, members in zip(self.families, self.members, strict=True):
            if family.kind == "floor":
                lower[members] = 0.05
            elif family.kind == "ratio":
                bands.append((members, -float(np.log(bound.min_ratio or _TINY))))
            else:
                bands.append((members, bound.max_difference or 0.0))
        return Limits(lower, np.full(len(lower), np.inf), tuple(bands))

    def at(self, selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the matrix that turns the cells' gradients into theirs."""
        totals = self.cells.totals
        tables = self.cells.tables(np.clip(selected, _TINY * totals, (1 - _TINY) * totals))
        values = np.empty(self.members[-1].stop)
        mix = np.zeros((len(values), self.cells.n_cells))
        for family, members in zip(self.families, self.members, strict=True):
            rate, table = family.rate, tables[family.partition][family.groups]
            if family.kind == "floor":
                floor = fewest_trials(rate, self.unconstrained[family.partition])[family.groups]
                value, slopes = rate.trials(table) / floor, rate.trial_slopes / floor[:, None]
            else:
                value, slopes = rate.values(table), rate.slopes(table)
            if family.kind != "difference":
                value, slopes = np.log(value + _TINY), slopes / (value[:, None] + _TINY)
            values[members] = value
            columns = self.cells.spans[family.partition].start + 2 * family.groups[:, None] + (0, 1)
            mix[np.arange(members.start, members.stop)[:, None], columns] = slopes
        return values, mix


@dataclass(frozen=True)
class RateDetails:
    """``smooth`` and ``hard`` are each cell's selected weight; ``mix`` is from ``at``."""

    temperature: float
    smooth: np.ndarray
    hard: np.ndarray
    mix: np.ndarray


class RateProblem(Problem):
    """The smoothed error rate and a little log loss, with the smoothed rates as constraints.

    Given each row's ``chances`` of a positive label, the error rate is the one that they expect.
    """

    linear = False

    def __init__(
        self,
        loss: LogLoss,
        constraints: RateConstraints,
        threshold: float,
        blur: float,
        chances: np.ndarray | None = None,
    ) -> None:
        super().__init__(loss)
        self.constraints, self.cells, self.blur = constraints, constraints.cells, blur
        self.cut = float(logit(threshold))
        n_rows = self.cells.totals[self.cells.everyone].sum() / row_weight(
            self.cells.targets.weight
        )
        self._log_share = 1 - _ERROR_SHARE / (1 + _ROWS_PER_COLUMN * self.design.width / n_rows)
        self._chances = loss.positive
        if chances is not None:
            self._chances, self._log_share = chances, _LOG_SHARE_WITH_CHANCES
        # Deciding at a threshold t weighs a false positive by t and a false negative by 1 - t. The
        # factor makes the error term about as stiff as the log loss, so C keeps its meaning.
        self._threshold, self._stiffness = threshold, 4 * (1 - self._log_share)
        positives = loss.weighted(self._chances, slice(None)).sum()
        self._missed = self._stiffness * (1 - threshold) * positives
        rows = sample_rows(self.design.n_rows, _SPREAD_ROWS)
        self._sample = loss if len(rows) == self.design.n_rows else loss.take(rows)

    def with_blur(self, blur: float) -> "RateProblem":
        other = copy.copy(self)
        other.blur = blur
        return other

    def _temperature(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """A share of the scores' mean absolute deviation, and the gradient of its logarithm."""
        sample, everything = self._sample, slice(None)
        scores = sample.design.scores(theta)
        scores -= sample.weighted(scores, everything).sum() / sample.total
        sides = np.sign(scores)
        sides -= sample.weighted(sides, everything).sum() / sample.total
        sides = sample.weighted(sides, everything) / sample.total
        (gradient,) = sample.design.total(lambda block: [block.sums(sides[block.rows])])
        spread = float(sides @ scores) + 1e-6
        return self.blur * spread, gradient / spread

    def _soft_decisions(self, scores: np.ndarray, temperature: float) -> tuple[np.ndarray, ...]:
        """The distance from the cut in units of T, its sigmoid, and the sigmoid's slope."""
        distance = (scores - self.cut) * (1 / temperature)
        swing = np.tanh(0.5 * distance)
        return distance, 0.5 + 0.5 * swing, (1 - swing * swing) * (0.25 / temperature)

    def _row_costs(self, rows: slice) -> np.ndarray:
        return self.loss.weighted(self._stiffness * (self._threshold - self._chances[rows]), rows)

    def evaluate(self, theta: np.ndarray) -> Point:
        temperature, warming = self._temperature(theta)

        def on_block(block: Block) -> tuple[float | np.ndarray, ...]:
            scores, rows = block.scores(theta), block.rows
            value, slopes = self.loss.terms(scores, rows)
            distance, soft, density = self._soft_decisions(scores, temperature)
            costs, cooling = self._row_costs(rows), density * distance
            return (
                self._log_share * value + product(costs, soft),
                block.sums(self._log_share * slopes + costs * density),
                product(costs, cooling),
                self.cells.sums(soft, rows),
                self.cells.sums(distance > 0, rows),
                self.cells.sums(cooling, rows),
                self.cells.gradients(density, block),
            )

        value, sums, cooling, smooth, hard, cell_cooling, gradients = self.design.total(on_block)
        warming *= temperature
        values, mix = self.constraints.at(smooth)
        return Point(
            theta,
            *self.loss.finish(theta, value + self._missed, sums - cooling * warming),
            values,
            mix @ (gradients - cell_cooling[:, None] * warming),
            RateDetails(temperature, smooth, hard, mix),
        )

    def limits(self, bound: Bound, point: Point) -> Limits:
        """The bound, shifted by what smoothing hides at ``point``, so that it is on hard rates."""
        smooth, totals = point.details.smooth, self.cells.totals
        # An empty cell would send a logarithm to minus infinity.
        hard = np.clip(point.details.hard, smooth / 8, totals - (totals - smooth) / 8)
        return self.constraints.limits(bound).shifted(self.constraints.at(hard)[0] - point.values)

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        temperature, prices = point.details.temperature, multipliers @ point.details.mix

        def weights(scores: np.ndarray, rows: slice) -> np.ndarray:
            _, soft, density = self._soft_decisions(scores, temperature)
            costs = self._row_costs(rows) / self.loss.total + self.cells.by_row(prices, rows)
            bends = costs * density * (1 - 2 * soft) / temperature
            return self._log_share * self.loss.curvature(scores, rows) + 0.5 * np.abs(bends)

        return weights
