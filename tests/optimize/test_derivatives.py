"""Every problem's gradient and Jacobian, against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from fairtrain import Parity
from fairtrain.data.design import Design
from fairtrain.data.groups import read_groups
from fairtrain.data.reader import InputRules, read_sample
from fairtrain.data.sample import Sample
from fairtrain.linear.covariance_problem import Covariances, HingeProblem
from fairtrain.linear.robust import RobustProblem
from fairtrain.optimize.calibration import Calibration
from fairtrain.optimize.convex import solve_convex
from fairtrain.optimize.line_search import Tally
from fairtrain.optimize.linearisation import Linearisation
from fairtrain.optimize.objective import Objective
from fairtrain.optimize.problem import Problem
from fairtrain.optimize.rate_problem import RateProblem
from fairtrain.optimize.shrinkage import Shrinkage
from fairtrain.parity.cells import Cells
from fairtrain.parity.costs import Costs
from fairtrain.parity.criteria import CRITERIA, rates_of
from fairtrain.parity.policy import Policy


def hinge(objective):
    covariances = Covariances.of(objective.design, rates_of(list(CRITERIA)[:5]))
    return HingeProblem(objective, covariances, 0.3)


def rates(objective, **policy):
    sample = objective.design.sample
    policy = {"requirements": (Parity(list(CRITERIA), max_difference=0.1, min_ratio=0.8),)} | policy
    cells, bounds = Cells(sample), Policy(threshold=0.4, **policy).on(sample)
    tally = Tally(objective.design, cells, bounds.cutoffs)
    free = solve_convex(Problem(objective), tol=1e-9, max_iter=50)
    constraints = bounds.constraints(cells.tables_by_cutoff(tally.selected(free.theta)))
    extras = Calibration.like(objective, free), Shrinkage(free.theta, np.arange(7.0) / 50)
    return RateProblem(objective, tally, Linearisation(cells, constraints), 0.3, *extras)


def moving_cutoffs(objective):
    requirements = (
        Parity("equalized_odds", reference=1, min_ratio=0.9, cutoffs=[0.2, 0.6]),
        Parity(cutoffs="all"),
    )
    return rates(objective, requirements=requirements, selection_rate=0.3)


def probabilities(objective):
    design, chances = objective.design, np.random.default_rng(1).dirichlet([0.5] * 3, 200)
    columns = np.column_stack([chances, design.sample.partitions[1].codes])
    requirement = Parity(probabilities=[0, 1, 2], within=3, reference="group_0", cutoffs=[0.5])
    rules = InputRules(groupings=(requirement.grouping,))
    y, weight = design.sample.positive, design.sample.weight
    sample = read_sample(rules, weight, y=y, sensitive_features=columns).outcomes
    objective = replace(objective, design=Design(design.dense, design.sparse, True, sample))
    return rates(objective, requirements=(requirement,), selection_rate=0.6)


def robust(objective):
    return RobustProblem(objective, 0.4, 1e-3)


@pytest.mark.parametrize("make", [hinge, rates, moving_cutoffs, probabilities, robust])
def test_derivatives(make):
    rng = np.random.default_rng(0)
    columns = np.column_stack([rng.choice([0, 1, 2, np.nan], 200), rng.integers(2, size=200)])
    partitions = read_groups(columns, intersectional=False, missing_groups="ignore")
    targets = Sample(rng.random(200) < 0.4, rng.uniform(0.5, 2, 200), partitions)
    rest = sparse.random_array((200, 3), density=0.3, rng=rng, format="csr")
    design = Design(rng.normal(1, size=(200, 3)), rest, True, targets)
    problem, theta = make(Objective(design, 2.0, Costs(0.4, (0.8, 1.5)))), rng.normal(size=7)
    point = problem.evaluate(theta)
    for step in 1e-6 * np.eye(7):
        up, down = problem.evaluate(theta + step), problem.evaluate(theta - step)
        assert (up.objective - down.objective) / 2 == pytest.approx(
            point.gradient @ step, abs=1e-12
        )
        np.testing.assert_allclose((up.values - down.values) / 2, point.jacobian @ step, atol=1e-12)
