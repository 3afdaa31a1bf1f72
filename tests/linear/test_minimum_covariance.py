import cvxpy as cp
import numpy as np
import pytest

from fairtrain import CovarianceLogisticRegression, MinimumCovarianceLogisticRegression

pytestmark = [
    pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]


def fit(X, y, groups, *args, **parameters):
    model = MinimumCovarianceLogisticRegression(*args, **parameters)
    return model.fit(X, y, sensitive_features=groups)


def covariance_fit(X, y, groups, bound):
    return CovarianceLogisticRegression(max_covariance=bound).fit(X, y, sensitive_features=groups)


def least_covariance(X, groups, constraints_of):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    indicators = np.eye(groups.max() + 1)[groups]
    covariances = (indicators - indicators.mean(axis=0)).T @ X / len(X) @ w
    problem = cp.Problem(cp.Minimize(cp.norm_inf(covariances)), constraints_of(w, X @ w + b))
    return problem.solve(solver="CLARABEL")


@pytest.mark.parametrize("n_groups", [2, 5])
@pytest.mark.parametrize("share", [0.001, 0.2, 0.9])
@pytest.mark.parametrize("seed", range(2))
def test_the_budget_is_used_exactly_and_as_well_as_by_cvxpy(problem, seed, share, n_groups):
    X, y, groups = problem(seed, n_groups=n_groups)
    free, zero = (covariance_fit(X, y, groups, bound).objective_ for bound in (np.inf, 0))
    gamma = share * (zero / free - 1)
    model = fit(X, y, groups, gamma)
    losses = np.logaddexp(0, (1 - 2 * y) * model.decision_function(X))
    assert losses.mean() + (model.coef_**2).sum() / 800 == pytest.approx(
        (1 + gamma) * free, rel=1e-8
    )

    def budget(w, scores):
        loss = cp.sum(cp.logistic(cp.multiply(1 - 2 * y, scores))) + cp.sum_squares(w) / 2
        return [loss <= 400 * (1 + gamma) * free]

    assert model.covariance_ == pytest.approx(least_covariance(X, groups, budget), abs=2e-5)


def test_a_large_budget_buys_the_cheapest_zero_covariance(real):
    data = real("german")
    model, zero = fit(*data, 2.0), covariance_fit(*data, 0)
    np.testing.assert_allclose(model.coef_, zero.coef_, atol=1e-5)
    assert model.loss_increase_ < 0.1


@pytest.mark.parametrize("per_row", [False, True])
def test_no_budget_is_the_unconstrained_model(problem, per_row):
    data = problem(0)
    np.testing.assert_allclose(
        fit(*data, 0, per_row=per_row).coef_, covariance_fit(*data, np.inf).coef_
    )


@pytest.mark.parametrize("favourable", [0, 1])
@pytest.mark.parametrize("gamma", [0.1, 1.0, 30.0])
@pytest.mark.parametrize("n_groups", [2, 3])
def test_per_row_keeps_decisions_and_matches_cvxpy(problem, n_groups, gamma, favourable):
    X, y, groups = problem(4, n_groups=n_groups)
    free = covariance_fit(X, y, groups, np.inf)
    model = fit(X, y, groups, gamma, per_row=True, favorable_label=favourable)
    served = free.predict(X) == favourable
    favoured = np.argmax([served[groups == group].mean() for group in range(n_groups)])
    kept = served & (groups == favoured)
    assert model.favored_groups_ == [favoured]
    assert (model.predict(X)[kept] == favourable).all()
    before, after = (np.logaddexp(0, (1 - 2 * y) * m.decision_function(X)) for m in (free, model))
    assert (after <= (1 + gamma) * before * (1 + 1e-9))[~kept].all()

    def limits(w, scores):
        errors = cp.multiply(1 - 2 * y, scores)
        return [
            (2 * favourable - 1) * scores[kept] >= 0,
            errors[~kept] <= np.log(np.expm1((1 + gamma) * before[~kept])),
        ]

    assert model.covariance_ == pytest.approx(least_covariance(X, groups, limits), abs=1e-4)


def test_per_row_does_not_buy_fairness_with_rare_categories(real):
    X, y, groups = (part[:8000] for part in real("adult"))
    model = fit(X, y, groups, 3.0, per_row=True)
    assert model.train_ratio_ > 0.5
    assert np.abs(model.coef_).max() < 50


def test_a_refit_leaves_no_attribute_of_the_last_one(problem):
    X, y, groups = problem(0)
    model = MinimumCovarianceLogisticRegression(per_row=True).fit(X, y, sensitive_features=groups)
    assert model.favored_groups_
    model.set_params(per_row=False).fit(X, y, sensitive_features=groups)
    assert not hasattr(model, "favored_groups_")
