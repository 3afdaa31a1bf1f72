"""Sign constraints on the linear learners, against cvxpy."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fairtrain
from fairtrain.data.design import Design
from fairtrain.data.sample import Sample
from fairtrain.datasets import load_credit_default
from fairtrain.optimize.convex import solve_convex
from fairtrain.optimize.objective import Objective
from fairtrain.optimize.order import Order
from fairtrain.optimize.problem import Problem
from tests.linear.conftest import make_problem


def logistic(X, y):
    """cvxpy's weights, the rows' scores and their losses."""
    weights = cp.Variable(X.shape[1])
    scores = X @ weights + cp.Variable()
    return weights, scores, cp.logistic(cp.multiply(1 - 2 * y, scores))


def least(value, constraints):
    return cp.Problem(cp.Minimize(value), constraints).solve(cp.CLARABEL)


def against(X, y):
    """Signs that oppose the labels in two columns, agree in two, and leave the rest free."""
    signs = np.sign(np.corrcoef(X.T, y)[-1, :-1]).astype(int)
    return signs * np.r_[-1, -1, 1, 1, np.zeros(len(signs) - 4, dtype=int)]


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.integers(0, 10_000),
    st.lists(st.sampled_from([-1, 0, 1]), min_size=6, max_size=6),
    st.sampled_from([0.0, 0.05, 100.0]),
    st.integers(2, 4),
)
def test_a_covariance_bound_with_signs_matches_cvxpy(seed, signs, bound, n_groups):
    X, y, groups = make_problem(seed, 200, 6, n_groups)
    model = fairtrain.CovarianceLogisticRegression(max_covariance=bound, monotone_constraints=signs)
    model.fit(X, y, sensitive_features=groups)
    weights, scores, losses = logistic(X, y)
    members = np.eye(n_groups)[groups]
    covariances = (members - members.mean(axis=0)).T @ scores / len(y)
    constraints = [cp.multiply(signs, weights) >= 0, cp.abs(covariances) <= bound]
    best = least(cp.sum(losses) + cp.sum_squares(weights) / 2, constraints)
    assert (model.coef_[0] * signs >= 0).all()
    assert model.objective_ == pytest.approx(best / len(y), rel=1e-6)
    np.testing.assert_allclose(model.coef_[0], weights.value, atol=2e-3)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.permutations(range(8)), st.integers(0, 8))
def test_chains_with_a_roughness_penalty_match_cvxpy(seed, columns, cut):
    X, y, _ = make_problem(seed, 200, 8)
    chains, steps = np.split(np.array(columns), [cut]), np.diff(np.eye(8), axis=0)
    design = Design(X, None, True, Sample(y == 1, None, []))
    roughness = sparse.csr_array(np.pad(5 * steps.T @ steps, (0, 1)))
    objective = Objective(design, 0.5, order=Order.of_chains(chains), roughness=roughness)
    found = solve_convex(Problem(objective), tol=1e-10, max_iter=50)
    weights, _, losses = logistic(X, y)
    penalty = cp.sum_squares(weights) + 5 * cp.sum_squares(steps @ weights)
    least(cp.sum(losses) + penalty, [cp.diff(weights[x]) >= 0 for x in chains if len(x) > 1])
    assert found.converged and all((np.diff(found.theta[x]) >= 0).all() for x in chains)
    np.testing.assert_allclose(found.theta[:8], weights.value, atol=1e-3)


@pytest.mark.parametrize("shape", [(30_000, 8), (150, 4000)], ids=["tall", "wide"])
def test_the_shortcuts_of_large_problems_reach_the_signed_optimum(shape):
    X, y, groups = make_problem(0, *shape)
    signs = np.r_[against(X[:, :8], y), np.zeros(shape[1] - 8, dtype=int)]
    model = fairtrain.CovarianceLogisticRegression(
        max_covariance=np.inf, monotone_constraints=signs
    )
    weights = model.fit(X, y, sensitive_features=groups).coef_[0]
    gradient = ((model.predict_proba(X)[:, 1] - y) @ X + weights) / len(y)
    held = weights == 0
    assert held.any() and (weights * signs >= 0).all() and ((gradient * signs)[held] > 0).all()
    np.testing.assert_allclose(gradient[~held], 0, atol=1e-5)


def test_the_columns_units_do_not_matter(problem):
    X, y, groups = problem(1)
    model = fairtrain.CovarianceLogisticRegression(C=np.inf, monotone_constraints=against(X, y))
    plain, scaled = (
        model.fit(x, y, sensitive_features=groups).predict_proba(x)
        for x in (X, X * [1e-6, 1e9, 1e9, 1e-6, 1])
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-5)


@pytest.mark.parametrize("radius", [0.05, 0.4])
def test_a_lipschitz_bound_with_signs_matches_cvxpy(problem, radius):
    X, y, _ = problem(2)
    signs = against(X, y)
    model = fairtrain.LipschitzLogisticRegression(
        radius / 4, "euclidean", monotone_constraints=signs
    )
    weights, _, losses = logistic(X, y)
    constraints = [cp.multiply(signs, weights) >= 0, cp.norm(weights) <= radius]
    least(cp.sum(losses) + cp.sum_squares(weights) / 2, constraints)
    np.testing.assert_allclose(model.fit(X, y).coef_[0], weights.value, atol=1e-3)


def test_the_robust_bound_with_signs_matches_cvxpy(problem):
    X, y, _ = problem(3, 200)
    signs = against(X, y)
    model = fairtrain.RobustLogisticRegression(0.9, monotone_constraints=signs).fit(X, y)
    (weights, _, losses), eta = logistic(X, y), cp.Variable()
    root = np.sqrt((2 * (1 / 0.9 - 1) ** 2 + 1) / 200) * cp.norm(cp.pos(losses - eta))
    best = least(root + eta + cp.sum_squares(weights) / 400, [cp.multiply(signs, weights) >= 0])
    assert model.objective_ == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        fairtrain.FairLogisticRegression(),
        fairtrain.FairLogisticRegression("equalized_odds", 0.05, selection_rate=0.3),
        fairtrain.CovarianceLogisticRegression("equalized_odds", 0.01),
        fairtrain.CovarianceLogisticRegression(solver="cvxpy"),
        fairtrain.MinimumCovarianceLogisticRegression(0.02),
        fairtrain.MinimumCovarianceLogisticRegression(0.5, per_row=True),
    ],
    ids=repr,
)
def test_signs_refer_to_pos_label_and_hold_in_every_solver(problem, model):
    X, y, groups = problem(4)
    signs = against(X, y)
    table = pd.DataFrame(X, columns=list("abcde"))
    table.insert(0, "job", np.where(np.arange(400) % 3, "clerk", "nurse"))
    labels = np.where(y, "approved", "denied")
    model.set_params(monotone_constraints=dict(zip("abcde", signs, strict=True)))
    with pytest.raises(ValueError, match="pos_label"):
        model.set_params(pos_label=None).fit(table, labels, sensitive_features=groups)
    model.set_params(pos_label="approved").fit(table, labels, sensitive_features=groups)
    before = model.predict_proba(table)[:, 0]
    changes = np.array(
        [model.predict_proba(table.assign(**{x: table[x] + 1}))[:, 0] - before for x in "abcde"]
    )
    assert (changes * signs[:, None] >= 0).all() and abs(changes[2:4]).max() > 0.01


def test_a_sign_stops_the_bound_from_reversing_the_credit_limit():
    credit = load_credit_default()
    X, y, age = credit.data, credit.target, credit.sensitive_features["age_group"]
    policy = {"min_ratio": 0.98, "favorable_label": 0, "selection_rate": 0.7}
    free, held = (
        fairtrain.FairLogisticRegression(monotone_constraints=signs, **policy).fit(
            X[:10_000], y[:10_000], sensitive_features=age[:10_000]
        )
        for signs in (None, {"credit_limit": -1})
    )
    assert free.coef_names_[0] == "credit_limit" and free.coef_[0, 0] > 0
    assert held.coef_[0, 0] == 0 and held.train_ratio_ >= 0.98
