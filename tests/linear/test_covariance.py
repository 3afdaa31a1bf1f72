import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import entr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fairtrain import CovarianceLogisticRegression, FairnessWarning
from fairtrain.base.sweeps import fit_each
from fairtrain.metrics import parity_difference, parity_ratio

pytestmark = [
    pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]

LABELS_OF = {"predictive_equality": [[0]], "equal_opportunity": [[1]], "accuracy_parity": [[0, 1]]}
LABELS_OF["equalized_odds"] = [[0], [1]]


def fit(X, y, groups, *args, **parameters):
    return CovarianceLogisticRegression(*args, **parameters).fit(X, y, sensitive_features=groups)


def covariance(values, groups):
    """The paper's formula, written out."""
    indicators = [groups == group for group in np.unique(groups)]
    return max(abs(np.mean((z - z.mean()) * values)) for z in indicators)


def error_covariance(model, X, y, groups):
    hinge = np.minimum(0, (2 * y - 1) * model.decision_function(X))
    subsets = [np.isin(y, labels) for labels in LABELS_OF[model.criterion]]
    return max(covariance(hinge[rows], groups[rows]) for rows in subsets)


def objective(model, X, y):
    losses = np.logaddexp(0, (1 - 2 * y) * model.decision_function(X))
    return losses.mean() + (model.coef_**2).sum() / (2 * model.C * len(y))


def assert_matches_cvxpy(X, y, groups, **parameters):
    ours = fit(X, y, groups, **parameters)
    reference = fit(X, y, groups, solver="cvxpy", **parameters)
    assert objective(ours, X, y) == pytest.approx(objective(reference, X, y), rel=1e-6)
    assert ours.objective_ == pytest.approx(objective(ours, X, y), rel=1e-8)
    assert covariance(ours.decision_function(X), groups) <= ours.max_covariance + 1e-8


@pytest.mark.parametrize(
    ("name", "bound"),
    [("adult", 0.0), ("compas", 0), ("compas", 0.05), ("german", 0), ("german", 0.03)],
)
def test_real_data_reach_cvxpys_objective(real, name, bound):
    assert_matches_cvxpy(*(part[:12_000] for part in real(name)), max_covariance=bound)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    n_groups=st.integers(2, 12),
    bound=st.sampled_from([0, 0.02, 0.2]),
    C=st.sampled_from([0.01, 1, np.inf]),
    fit_intercept=st.booleans(),
)
def test_random_problems_reach_cvxpys_objective(problem, seed, n_groups, bound, C, fit_intercept):
    X, y, groups = problem(seed, n_columns=8, n_groups=n_groups)
    assert_matches_cvxpy(X, y, groups, max_covariance=bound, C=C, fit_intercept=fit_intercept)


def badly_scaled(X, y, groups):
    return X * [1e-6, 1, 1e9, 1e3, 1e-2], y, groups


def far_from_zero(X, y, groups):
    return X + [1e4, 0, 0, -1e3, 0], y, groups  # noqa: RUF005


def separable(X, y, groups):
    return X, (X[:, 0] > np.median(X[:, 0])).astype(int), groups


def collinear(X, y, groups):
    dummies = np.eye(3)[np.digitize(X[:, 0], [-0.5, 0.5])]
    return np.column_stack([X, dummies, 2 * X[:, 1], np.full(len(y), 0.3)]), y, groups


def tiny_groups(X, y, groups):
    return X, y, np.concatenate([[2, 3, 3], groups[3:]])


def wide(X, y, groups):
    noise = np.random.default_rng(0).normal(size=(40, 90))
    return np.column_stack([X[:40], noise]), y[:40], groups[:40]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("C", [1, 100])
@pytest.mark.parametrize(
    "make_hard", [badly_scaled, far_from_zero, separable, collinear, tiny_groups, wide]
)
def test_hard_problems_are_solved_at_least_as_well_as_by_cvxpy(problem, make_hard, C, seed):
    X, y, groups = make_hard(*problem(seed))
    ours, reference = (fit(X, y, groups, C=C, solver=name) for name in ("newton", "cvxpy"))
    assert objective(ours, X, y) <= objective(reference, X, y) * (1 + 1e-6) + 1e-9
    assert covariance(ours.decision_function(X), groups) <= 1e-8


@pytest.mark.parametrize("make_hard", [badly_scaled, separable, collinear, wide])
def test_hard_problems_converge_without_a_penalty(problem, make_hard):
    X, y, groups = make_hard(*problem(0))
    model, penalised = fit(X, y, groups, C=np.inf), fit(X, y, groups, C=1e4)
    assert objective(model, X, y) <= log_loss(y, penalised.predict_proba(X)) + 1e-9
    assert covariance(model.decision_function(X), groups) <= 1e-8


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": 0.01},
        {"C": np.inf},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3}},
        {"fit_intercept": False},
    ],
)
@pytest.mark.parametrize(("n_rows", "n_columns"), [(400, 5), (40_000, 8), (3000, 300)])
def test_a_slack_bound_is_scikit_learns_model(problem, parameters, n_rows, n_columns):
    X, y, groups = problem(1, n_rows, n_columns)
    weight = np.random.default_rng(0).uniform(0.5, 2, n_rows)
    ours = CovarianceLogisticRegression(max_covariance=np.inf, **parameters)
    ours.fit(X, y, weight, sensitive_features=groups)
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12, **parameters).fit(X, y, weight)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=3e-5)


def test_attributes_describe_the_training_rows(real):
    X, y, groups = real("german")
    model = fit(X, y, groups, max_covariance=0.5, relative=True)
    free = fit(X, y, groups, max_covariance=np.inf)
    assert model.covariance_ == pytest.approx(covariance(free.decision_function(X), groups) / 2)
    decisions = model.predict(X)
    assert model.train_difference_ == parity_difference(y, decisions, sensitive_features=groups)
    assert model.train_ratio_ == parity_ratio(y, decisions, sensitive_features=groups)
    encoded = pd.get_dummies(X, prefix_sep="=")[model.coef_names_].to_numpy(float)
    np.testing.assert_allclose(
        encoded @ model.coef_[0] + model.intercept_, model.decision_function(X)
    )


def test_a_warm_start_saves_iterations_and_changes_nothing(problem):
    X, y, groups = problem(2)
    warm = fit(X, y, groups, max_covariance=0.1, warm_start=True)
    warm.set_params(max_covariance=0.099).fit(X, y, sensitive_features=groups)
    cold = fit(X, y, groups, max_covariance=0.099)
    assert warm.n_iter_ < cold.n_iter_
    np.testing.assert_allclose(warm.coef_, cold.coef_, atol=1e-7)


@pytest.mark.parametrize("values", [np.linspace(1, 0, 20), [0.5, 0.5, 0.1, 0.9, 0.0]])
def test_a_path_gives_the_single_fits(real, values):
    X, y, groups = real("compas")
    path = fit_each(
        CovarianceLogisticRegression(relative=True),
        "max_covariance",
        values,
        X,
        y,
        sensitive_features=groups,
    )
    for value, model in zip(values, path, strict=True):
        single = fit(X, y, groups, max_covariance=value, relative=True)
        assert model.objective_ == pytest.approx(single.objective_, rel=1e-8)


def test_wide_sparse_input_stays_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((100_000, 50_000), density=2e-4, rng=rng, format="csr")
    y = X @ rng.normal(size=50_000) + rng.logistic(size=100_000) > 0
    groups = y ^ (rng.random(100_000) < 0.3)
    tracemalloc.start()
    model = fit(X, y, groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert covariance(model.decision_function(X), groups) <= 1e-8
    # Optimality: the gradient is a multiple of the constraint's.
    gradient = X.T @ (model.predict_proba(X)[:, 1] - y) + model.coef_[0]
    normal = X.T @ (groups - groups.mean())
    assert abs(np.corrcoef(gradient, normal)[0, 1]) > 1 - 1e-6


def test_a_covariance_bought_with_one_rare_category_is_called_out(real):
    X, y, groups = (part[:3000] for part in real("adult"))
    with pytest.warns(FairnessWarning, match="enormous scores"):
        fit(X, y, groups, C=np.inf)


@pytest.mark.parametrize("criterion", ["predictive_parity", ["demographic_parity", "sufficiency"]])
def test_precision_points_to_the_learner_that_can_bound_it(problem, criterion):
    with pytest.raises(ValueError, match="FairLogisticRegression"):
        fit(*problem(0), criterion)


@pytest.mark.parametrize(
    ("name", "criterion", "share", "seed"),
    [
        ("compas", "predictive_equality", 0.0, 0),
        ("compas", "equalized_odds", 0.3, 1),
        ("synthetic", "equal_opportunity", 0.0, 2),
        ("synthetic", "accuracy_parity", 0.3, 3),
    ],
)
def test_error_rates_do_at_least_as_well_as_dccp(real, name, criterion, share, seed):
    X, y, groups = real(name)
    rows = np.random.default_rng(seed).permutation(len(y))[:500]
    X, y, groups = X.iloc[rows], y[rows], groups[rows]
    bound = share * fit(X, y, groups, criterion, np.inf).covariance_
    ours = fit(X, y, groups, criterion, bound)
    reference = fit(X, y, groups, criterion, bound, solver="cvxpy")
    assert error_covariance(ours, X, y, groups) <= bound + 1e-8
    assert objective(ours, X, y) <= objective(reference, X, y) + 1e-4


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    n_groups=st.integers(2, 5),
    criterion=st.sampled_from(list(LABELS_OF)),
    bound=st.sampled_from([0, 0.005, 0.03]),
)
def test_error_rates_end_feasible_and_better_than_zero(problem, seed, n_groups, criterion, bound):
    X, y, groups = problem(seed, 600, 12, n_groups)
    model = fit(X, y, groups, criterion, bound)
    assert error_covariance(model, X, y, groups) <= bound + 1e-8
    assert model.objective_ < np.log(2) - 0.005


def test_a_list_bounds_each_criterion(problem):
    X, y, groups = problem(3, 1000, 8, 3)
    model = fit(X, y, groups, ["demographic_parity", "equal_opportunity"], 0.01)
    scores = model.decision_function(X)
    assert covariance(scores, groups) <= 0.01 + 1e-8
    assert covariance(np.minimum(0, scores)[y == 1], groups[y == 1]) <= 0.01 + 1e-8


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [(200, 3000), (800, 800), (2500, 250)])
@pytest.mark.parametrize("kind", ["plain", "factors", "scaled", "huge", "repeated", "float32"])
def test_wide_rows_reach_the_optimum_from_their_cheaper_starts(shape, kind):
    rng = np.random.default_rng(0)
    X, groups = rng.standard_normal(shape), rng.integers(2, size=shape[0])
    X[:, :5] += groups[:, None]
    y = (X[:, :10].sum(axis=1) + 2 * rng.logistic(size=len(X)) > 2).astype(int)
    if kind == "factors":
        X += rng.standard_normal((shape[0], 8)) @ rng.standard_normal((8, shape[1]))
    elif kind == "scaled":
        X = X * np.exp(rng.standard_normal(shape[1])) + 1e4
    elif kind == "huge":  # beyond single precision
        X[:, 0] *= 1e40
    elif kind == "repeated":
        X[100:200] = X[:100]
    X = X.astype(np.float32) if kind == "float32" else X
    model = fit(X, y, groups)
    scores = model.decision_function(X)
    assert covariance(scores, groups) < 1e-8

    # Weak duality: any multiplier and any probabilities with the labels' mean bound the optimum.
    X, w, p = X - X.mean(axis=0, dtype=float), model.coef_[0], model.predict_proba(X)[:, 1]
    reached = np.logaddexp(0, (1 - 2 * y) * scores).sum() + w @ w / 2
    assert model.objective_ * len(y) == pytest.approx(reached, rel=1e-7)
    if kind == "huge":
        return  # the bound below would be lost in that column's rounding
    pull, normal = (y - p) @ X, (groups - groups.mean()) @ X
    pull -= normal * (normal @ pull) / (normal @ normal)
    least = (entr(p) + entr(1 - p)).sum() - pull @ pull / 2 + (y - p) @ (X @ w - scores)
    assert reached == pytest.approx(least, rel=1e-6)
