"""The reported rates and the cost of errors, made smooth enough for SQP.

A decision is replaced by ``sigmoid((score - cutoff) / T)``. The temperature T is a fixed share of
the scores' own spread, so shrinking all scores, which changes no decision, cannot make the groups
look equal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..data.blocks import Block
from ..data.columns import row_weight
from ..data.sample import Sample
from ..parity.constraints import Constraint
from ..utils.threads import product
from .calibration import Calibration
from .convex import sample_rows
from .line_search import Tally
from .linearisation import Linearisation
from .moving_cutoffs import counts_at_shares, rough_quantiles, sigmoid, smooth_quantiles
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
# Beside the expected curvature: a share of each row's own, which matters in small groups, and of
# the mean, without which rows far from the cut-off could be moved any distance for free.
_OWN_CURVATURE, _CURVATURE_FLOOR = 0.1, 0.2
_SPREAD_ROWS = 2000  # they measure the scores' spread to about 2%


@dataclass(frozen=True)
class RateDetails:
    """``cuts`` are the smoothed cut-offs, and ``smooth`` each cell's weight above each of them.

    ``hard`` is the same for the real decisions, and ``mix`` is from ``Linearisation.at``.
    """

    temperature: float
    cuts: np.ndarray
    smooth: np.ndarray
    mix: np.ndarray
    hard: np.ndarray


class RateProblem(Problem):
    """The smoothed cost and a little log loss, with the smoothed rates as constraints.

    ``smoothing`` is the temperature over the scores' mean absolute deviation. If the rows have
    ``scores``, those are their chances of a positive label, and the cost is the one they expect.
    The constraint values are the rates', and then the calibration's.
    """

    linear = False
    hessian_steps = 3.0  # its model hardly changes along the way, and BFGS learns what it misses

    def __init__(
        self,
        objective: Objective,
        tally: Tally,
        rates: Linearisation,
        smoothing: float,
        calibration: Calibration,
        shrinkage: Shrinkage | None = None,
    ) -> None:
        super().__init__(objective)
        self.calibration, self.shrinkage = calibration, shrinkage
        self.rates, self.cells, self.smoothing = rates, rates.cells, smoothing
        self.tally, self.cutoffs, sample = tally, tally.cutoffs, self.design.sample
        total = self.cells.overall_table(self.cells.totals).sum()
        self.row_weight = row_weight(sample.weight, sample.stands_for)
        self.n_rows = total / self.row_weight
        share = _COST_SHARE / (1 + _ROWS_PER_COLUMN * self.design.width / self.n_rows)
        self._cost_share = share if sample.scores is None else _COST_SHARE_WITH_CHANCES
        if self.cutoffs.rank:  # the loss is the errors' cost at all thresholds together
            self._cost_share = 0.0
        # Selecting a row that is sure to be positive saves what missing it would cost.
        saving = -objective.costs.of_selecting(np.ones(1))[0] * _chances(sample)
        self._cost_of_nobody = 2 * self._cost_share * objective.weighted(saving, sample).sum()
        rows = sample_rows(self.design.n_rows, _SPREAD_ROWS)
        is_all = len(rows) == self.design.n_rows and self.design.is_local
        self._few = objective if is_all else objective.take(rows)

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

    def _cutoff(self, scores: np.ndarray, temperature: float) -> float:
        """The decision's, which under a fixed rate keeps the smoothed rate at that."""
        cutoffs, weight = self.cutoffs, self.design.sample.weight
        if cutoffs.rate is None:
            return cutoffs.fixed
        share, positions = np.array([cutoffs.positive_share(cutoffs.rate)]), scores / temperature
        start = rough_quantiles(positions, weight, share)
        return temperature * smooth_quantiles(positions, weight, share, start).item()

    def _row_costs(self, sample: Sample) -> np.ndarray:
        # The factor makes the cost about as curved as the log loss, so that C keeps its meaning.
        costs = 2 * self._cost_share * self.objective.costs.of_selecting(_chances(sample))
        return self.objective.weighted(costs, sample)

    def _on_block(
        self, theta: np.ndarray, cutoff: float, temperature: float, block: Block, *known: np.ndarray
    ) -> tuple[float | np.ndarray, ...]:
        scores, sample = known[0] if known else block.scores(theta), block.sample
        value, slopes = self.objective.terms(scores, sample)
        distance = (scores - cutoff) * (1 / temperature)
        soft, density = sigmoid(distance)
        density *= 1 / temperature
        costs, by_temperature = self._row_costs(sample), -density * distance
        curvature = self.objective.weighted(self.objective.loss.curvature(scores, sample), sample)
        return (
            value,
            product(costs, soft),
            block.sums(np.array([slopes, costs * density, curvature * scores, curvature])),
            product(costs, by_temperature),
            self.cells.sums(soft, sample),
            self.cells.sums(by_temperature, sample),
            self.cells.gradients(density, block),
            np.append(self.cells.sums(density, sample), product(costs, density))
            if self.cutoffs.rate is not None
            else 0,
            0 if known else self.cells.sums(scores > cutoff, sample),
        )

    def evaluate(self, theta: np.ndarray) -> Point:
        (temperature, log_gradient), loss_share = self._temperature(theta), 1 - self._cost_share
        # A fixed cut-off needs no more than a block of scores at a time.
        scores = self.design.scores(theta) if self.cutoffs.move else np.empty(0)
        cutoff, has_rate = self._cutoff(scores, temperature), self.cutoffs.rate is not None

        totals = self.design.total(
            partial(self._on_block, theta, cutoff, temperature),
            *[self.design.split(scores)] if self.cutoffs.move else (),
        )
        loss, cost, sums, cost_slope, smooth, cell_slopes, gradients, densities, hard = totals
        moved = temperature * log_gradient  # the temperature's gradient; it moves every decision
        gradients, cost_gradient = (
            gradients + cell_slopes[:, None] * moved,
            sums[1] + cost_slope * moved,
        )
        if has_rate:  # so does the cut-off's, by as much as keeps the rate
            shift = self.cells.overall(gradients) / (self.cells.overall(densities) + 1e-300)
            gradients -= densities[:-1, None] * shift
            cost_gradient -= densities[-1] * shift
        value, gradient = self.objective.finish(
            theta,
            loss_share * loss + cost + self._cost_of_nobody,
            loss_share * sums[0] + cost_gradient,
        )
        if self.shrinkage is not None:
            penalty, pull = self.shrinkage.evaluate(theta)
            value, gradient = value + penalty, gradient + pull
        counts = np.array([cutoff]), smooth[None], gradients[None]
        if len(shares := self.cutoffs.further_shares):
            more = counts_at_shares(
                self.design, self.cells, scores, temperature, log_gradient, shares
            )
            counts = tuple(map(np.concatenate, zip(counts, more, strict=True)))  # type: ignore[assignment]
        cuts, smooth, gradients = counts
        rates, mix = self.rates.at(smooth)
        total, spread = self.objective.total, temperature / self.smoothing
        equalities, jacobian = self.calibration.at(
            theta, loss / total, sums[[0, 2, 3]] / total, spread, log_gradient
        )
        jacobian = np.vstack([product(mix, gradients.reshape(smooth.size, -1)), jacobian])
        hard = self.tally.at(scores) if self.cutoffs.move else hard[None]
        details = RateDetails(temperature, cuts, smooth, mix, hard)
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
        ridge = self.objective.ridge
        return ridge if self.shrinkage is None else self.shrinkage.curvature(ridge)

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        """The sigmoid's convex and concave sides mostly cancel, so this is what they leave.

        For calibrated scores, that is the sigmoid's slope times that of the expected cost.
        """
        (temperature, cuts), objective = (
            (point.details.temperature, point.details.cuts),
            self.objective,
        )
        prices = multipliers[: -self.calibration.n_equalities] @ point.details.mix
        prices = prices.reshape(len(cuts), -1)
        threshold, share = objective.costs.threshold, self._cost_share
        cost_slope = 4 * share * threshold * (1 - threshold) / objective.total

        def weights(scores: np.ndarray, sample: Sample) -> np.ndarray:
            result, own = (1 - share) * objective.curvature(scores, sample), np.zeros(len(scores))
            for number in np.flatnonzero(prices.any(axis=1) | (np.arange(len(cuts)) == 0)):
                soft, density = sigmoid((scores - cuts[number]) * (1 / temperature))
                costs = self.cells.by_row(prices[number], sample)
                if not number:
                    costs += self._row_costs(sample) / objective.total
                    result += objective.weighted(density, sample) * (cost_slope / temperature)
                own += costs * density * (1 - 2 * soft)
            return result + np.abs(own) * (_OWN_CURVATURE / temperature**2)

        few = self._few.design
        floor = (
            _CURVATURE_FLOOR * weights(few.scores(point.theta), few.sample).sum() / self._few.total
        )
        return lambda scores, sample: (
            weights(scores, sample) + objective.weighted(np.full(len(scores), floor), sample)
        )


def _chances(sample: Sample) -> np.ndarray:
    return sample.positive if sample.scores is None else sample.scores
