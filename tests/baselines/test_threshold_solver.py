import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrain.baselines.threshold_problem import best_threshold, hull_corners, solve_thresholds
from fairtrain.data.partition import confusion_table
from fairtrain.parity.bound import Bound
from fairtrain.parity.constraints import violation


def fewest_errors(scores, y, weight, codes, criterion, difference, ratio):
    """Without hulls: a probability for each row, which may not fall as its score rises."""
    p = cp.Variable(len(y), bounds=[0, 1])
    groups = [np.flatnonzero(codes == g) for g in np.unique(codes)]
    constraints = []
    for rows in groups:
        rows = rows[np.argsort(scores[rows])]
        steps = cp.diff(p[rows])
        constraints += [steps >= 0, cp.multiply(np.diff(scores[rows]) == 0, steps) == 0]
    wrong = cp.multiply(1 - 2 * y, p) + y
    rates = {
        "demographic_parity": [(p, weight)],
        "equal_opportunity": [(p, weight * y)],
        "equalized_odds": [(p, weight * y), (p, weight * (1 - y))],
        "accuracy_parity": [(1 - wrong, weight)],
    }
    for events, mass in rates[criterion]:
        values = cp.hstack([mass[rows] @ events[rows] / mass[rows].sum() for rows in groups])
        if difference is not None:
            constraints.append(cp.max(values) - cp.min(values) <= difference)
        if ratio is not None:
            constraints += [cp.min(values) >= ratio * cp.max(values), values >= 1e-4]
    return cp.Problem(cp.Minimize(weight @ wrong), constraints).solve(solver="CLARABEL")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    n_groups=st.integers(2, 5),
    signal=st.sampled_from([-1.0, 0.0, 1.0, 4.0]),
    criterion=st.sampled_from(
        ["demographic_parity", "equal_opportunity", "equalized_odds", "accuracy_parity"]
    ),
    limits=st.sampled_from([(0.0, None), (0.07, None), (None, 0.8), (None, 1.0), (0.1, 0.9)]),
)
def test_the_rules_are_optimal_and_meet_the_bound(seed, n_groups, signal, criterion, limits):
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(n_groups, dtype=np.int16), 20)
    y = (rng.random(len(codes)) < (codes + 1) / (n_groups + 1)).astype(int)
    y[::20], y[1::20] = 0, 1
    scores = (signal * y + rng.normal(size=len(y))).round(1)  # with ties
    weight = rng.exponential(size=len(y))
    bound = Bound.from_parameters(criterion, *limits)

    corners = hull_corners(scores, y == 1, weight, codes, n_groups)
    fixed = [np.zeros((n_groups, 4))]
    rules = solve_thresholds(corners, bound.constraints(fixed), [np.arange(n_groups)], fixed)

    table = confusion_table(codes, n_groups, y == 1, rules.probabilities(scores, codes), weight)
    assert violation(bound.constraints([table]), [table]) <= 1e-9
    reference = fewest_errors(scores, y, weight, codes, criterion, *limits)
    assert table[:, 1:3].sum() == pytest.approx(reference, abs=1e-4)


def test_a_threshold_parts_neighbouring_floats():
    for low in (1.0, np.nextafter(1.0, 2), 1e308):
        scores = np.array([low, np.nextafter(low, np.inf)])
        threshold = best_threshold(scores, np.array([False, True]), None)
        assert (scores > threshold).tolist() == [False, True]
