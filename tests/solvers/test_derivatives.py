"""Every problem's gradient and Jacobian, against finite differences."""

import numpy as np
import pytest
from scipy import sparse

from fairtrain.core.bounds import Bound
from fairtrain.core.criteria import CRITERIA, rates_of
from fairtrain.core.design import Design
from fairtrain.core.groups import read_groups
from fairtrain.core.training import Targets
from fairtrain.solvers.cells import Cells
from fairtrain.solvers.covariance import Covariances, HingeProblem
from fairtrain.solvers.problem import LogLoss
from fairtrain.solvers.robust import RobustProblem
from fairtrain.solvers.smooth_rates import RateConstraints, RateProblem


def hinge(loss, cells):
    return HingeProblem(loss, Covariances.of(loss.design, cells, rates_of(list(CRITERIA)[:5])), 0.3)


def rates(loss, cells):
    bound = Bound.from_parameters(list(CRITERIA), 0.1, 0.8)
    return RateProblem(
        loss, RateConstraints(cells, bound, cells.tables(cells.totals / 2)), 0.4, 0.3
    )


def robust(loss, cells):
    return RobustProblem(loss, 0.4, 1e-3)


@pytest.mark.parametrize("make", [hinge, rates, robust])
def test_derivatives(make):
    rng = np.random.default_rng(0)
    columns = np.column_stack([rng.choice([0, 1, 2, np.nan], 200), rng.integers(2, size=200)])
    partitions = read_groups(columns, intersectional=False, missing_groups="ignore")
    targets = Targets(rng.random(200) < 0.4, rng.uniform(0.5, 2, 200), partitions)
    rest = sparse.random_array((200, 3), density=0.3, rng=rng, format="csr")
    loss = LogLoss(
        Design(rng.normal(1, size=(200, 3)), rest, True), targets.positive, targets.weight, 2.0
    )
    problem, theta = make(loss, Cells(targets)), rng.normal(size=7)
    point = problem.evaluate(theta)
    for step in 1e-6 * np.eye(7):
        up, down = problem.evaluate(theta + step), problem.evaluate(theta - step)
        assert (up.objective - down.objective) / 2 == pytest.approx(
            point.gradient @ step, abs=1e-12
        )
        np.testing.assert_allclose((up.values - down.values) / 2, point.jacobian @ step, atol=1e-12)
