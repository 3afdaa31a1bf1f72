"""The reported rates and the cost of errors, made smooth enough for SQP.

A decision is replaced by ``sigmoid((score - cutoff) / T)``. The temperature T is a fixed share of
the scores' own spread, so shrinking all scores, which changes no decision, cannot make the groups
look equal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ..data.blocks import Block
from ..data.columns import row_weight
from ..data.sample import Sample
from ..parity.cells import Cells
from ..parity.constraints import Constraint
from ..utils.threads import product
from .calibration import Calibration
from .convex import sample_rows
from .multipliers import Limits
from .objective import Objective
from .problem import Point, Problem, RowWeights
from .shrinkage import Shrinkage

# The cost's share of the objective; the rest is log loss, which keeps the ranking and the
# probabilities good. Only rows near the cutoff inform the cost, so it overfits sooner, and its
# share falls by half at this many rows for each column.
_COST_SHARE = 0.85
_ROWS_PER_COLUMN = 30
_COST_SHARE_WITH_CHANCES = 0.97  # the expected cost has no label noise to overfit
_SPREAD_ROWS = 2000  # they measure the scores' spread to about 2%


class Linearisation:
    """The constraints' values for all groups, and their slopes in each cell's selected weight."""

    def __init__(self, cells: Cells, constraints: Sequence[Constraint]) -> None:
        self.cells, self.constraints = cells, constraints
        tables = cells.tables(cells.totals / 2)
        self.groups = [np.flatnonzero(x.rate.trials(tables[x.partition])) for x in constraints]
        self.members = [
            slice(*ends) for ends in pairwise(accumulate(map(len, self.groups), initial=0))
        ]

    def limits(self, constraints: Sequence[Constraint]) -> Limits:
        """Those of any constraints that differ from these in their limits alone."""
        lowest, widths = zip(*(constraint.limits for constraint in constraints), strict=True)
        lower = np.repeat(lowest, list(map(len, self.groups)))
        bands = tuple(band for band in zip(self.members, widths, strict=True) if band[1] < np.inf)
        return Limits(lower, np.full(len(lower), np.inf), bands)

    def at(self, selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the matrix that turns the cells' gradients into theirs."""
        totals = self.cells.totals
        tables = self.cells.tables(np.clip(selected, 1e-9 * totals, (1 - 1e-9) * totals))
        values = np.empty(self.members[-1].stop)
        mix = np.zeros((len(values), self.cells.n_cells))
        for constraint, groups, rows in zip(
            self.constraints, self.groups, self.members, strict=True
        ):
            by_group, slopes = constraint.linearised(tables[constraint.partition])
            columns = self.cells.spans[constraint.partition].start + 2 * groups[:, None] + (0, 1)
            values[rows] = by_group[groups]
            mix[np.arange(rows.start, rows.stop)[:, None], columns] = slopes[groups]
        return values, mix


@dataclass(frozen=True)
class RateDetails:
    """``smooth`` and ``hard`` are each cell's selected weight; ``mix`` is from ``at``."""

    temperature: float
    smooth: np.ndarray
    hard: np.ndarray
    mix: np.ndarray


class RateProblem(Problem):
    """The smoothed cost and a little log loss, with the smoothed rates as constraints.

    ``smoothing`` is the temperature over the scores' mean absolute deviation. If the rows have
    ``scores``, those are their chances of a positive label, and the cost is the one they expect.
    The constraint values are the rates', and then the calibration's.
    """

    linear = False

    def __init__(
        self,
        objective: Objective,
        rates: Linearisation,
        smoothing: float,
        calibration: Calibration,
        shrinkage: Shrinkage | None = None,
    ) -> None:
        super().__init__(objective)
        self.calibration, self.shrinkage = calibration, shrinkage
        self.rates, self.cells, self.smoothing = rates, rates.cells, smoothing
        sample = self.design.sample
        n_rows = self.cells.overall_table(self.cells.totals).sum() / row_weight(sample.weight)
        share = _COST_SHARE / (1 + _ROWS_PER_COLUMN * self.design.width / n_rows)
        self._cost_share = share if sample.scores is None else _COST_SHARE_WITH_CHANCES
        # Selecting a row that is sure to be positive saves what missing it would cost.
        saving = -objective.costs.of_selecting(np.ones(1))[0] * _chances(sample)
        self._cost_of_nobody = 2 * self._cost_share * objective.weighted(saving, sample).sum()
        rows = sample_rows(self.design.n_rows, _SPREAD_ROWS)
        self._few = objective if len(rows) == self.design.n_rows else objective.take(rows)

    def _temperature(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The temperature, and the gradient of its logarithm."""
        few, design = self._few, self._few.design
        shares = few.weighted(np.full(design.n_rows, 1 / few.total), design.sample)
        scores = design.scores(theta)
        scores -= shares @ scores
        sides = np.sign(scores)
        sides = shares * (sides - shares @ sides)
        spread = float(sides @ scores) + 1e-6
        return self.smoothing * spread, design.sums(sides) / spread

    def _soft_decisions(self, scores: np.ndarray, temperature: float) -> tuple[np.ndarray, ...]:
        """The distance from the cutoff in units of T, its sigmoid, and the sigmoid's slope."""
        distance = (scores - self.objective.costs.cutoff) * (1 / temperature)
        swing = np.tanh(0.5 * distance)
        return distance, 0.5 + 0.5 * swing, (1 - swing * swing) * (0.25 / temperature)

    def _row_costs(self, sample: Sample) -> np.ndarray:
        # The factor makes the cost about as curved as the log loss, so that C keeps its meaning.
        costs = 2 * self._cost_share * self.objective.costs.of_selecting(_chances(sample))
        return self.objective.weighted(costs, sample)

    def evaluate(self, theta: np.ndarray) -> Point:
        (temperature, log_gradient), loss_share = self._temperature(theta), 1 - self._cost_share

        def on_block(block: Block) -> tuple[float | np.ndarray, ...]:
            scores, sample = block.scores(theta), block.sample
            value, slopes = self.objective.terms(scores, sample)
            distance, soft, density = self._soft_decisions(scores, temperature)
            costs, by_temperature = self._row_costs(sample), -density * distance
            curvature = self.objective.weighted(
                self.objective.loss.curvature(scores, sample), sample
            )
            return (
                value,
                product(costs, soft),
                block.sums(np.array([slopes, costs * density, curvature * scores, curvature])),
                product(costs, by_temperature),
                self.cells.sums(soft, sample),
                self.cells.sums(distance > 0, sample),
                self.cells.sums(by_temperature, sample),
                self.cells.gradients(density, block),
            )

        loss, cost, sums, cost_slope, smooth, hard, cell_slopes, gradients = self.design.total(
            on_block
        )
        moved = temperature * log_gradient  # the temperature's gradient; it moves every decision
        value, gradient = self.objective.finish(
            theta,
            loss_share * loss + cost + self._cost_of_nobody,
            loss_share * sums[0] + sums[1] + cost_slope * moved,
        )
        if self.shrinkage is not None:
            penalty, pull = self.shrinkage.evaluate(theta)
            value, gradient = value + penalty, gradient + pull
        rates, mix = self.rates.at(smooth)
        total, spread = self.objective.total, temperature / self.smoothing
        equalities, jacobian = self.calibration.at(
            theta, loss / total, sums[[0, 2, 3]] / total, spread, log_gradient
        )
        jacobian = np.vstack([product(mix, gradients + cell_slopes[:, None] * moved), jacobian])
        details = RateDetails(temperature, smooth, hard, mix)
        return Point(theta, value, gradient, np.append(rates, equalities), jacobian, details)

    def limits(self, constraints: Sequence[Constraint], point: Point, slack: float) -> Limits:
        """Shifted by what smoothing hides at ``point``, so that they are on the hard rates.

        The calibration may use ``slack`` of its tolerances.
        """
        smooth, totals, room = (
            point.details.smooth,
            self.cells.totals,
            slack * self.calibration.tolerances,
        )
        # An empty cell would send a logarithm to minus infinity.
        hard = np.clip(point.details.hard, smooth / 8, totals - (totals - smooth) / 8)
        shift = np.append(self.rates.at(hard)[0] - point.values[: -len(room)], 0 * room)
        rates = self.rates.limits(constraints)
        return Limits(
            np.append(rates.lower, -room), np.append(rates.upper, room), rates.bands, shift
        )

    def penalty_curvature(self, point: Point, multipliers: np.ndarray) -> np.ndarray:
        return self.objective.ridge + (0 if self.shrinkage is None else self.shrinkage.weights)

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        temperature = point.details.temperature
        prices = multipliers[: -self.calibration.n_equalities] @ point.details.mix

        def weights(scores: np.ndarray, sample: Sample) -> np.ndarray:
            _, soft, density = self._soft_decisions(scores, temperature)
            costs = self._row_costs(sample) / self.objective.total + self.cells.by_row(
                prices, sample
            )
            # The sigmoid is concave on one side, so half its curvature's size stands in for it.
            convex = 0.5 * np.abs(costs * density * (1 - 2 * soft) / temperature)
            return (1 - self._cost_share) * self.objective.curvature(scores, sample) + convex

        return weights


def _chances(sample: Sample) -> np.ndarray:
    return sample.positive if sample.scores is None else sample.scores
