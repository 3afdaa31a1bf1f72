import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from fairtrain import FairnessWarning, LipschitzLogisticRegression, RobustLogisticRegression
from fairtrain.metrics import lipschitz_violations

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def cvxpy_losses(X, y):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    return w, cp.logistic(cp.multiply(1 - 2 * y, X @ w + b)), cp.sum_squares(w) / (2 * len(y))


@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
@pytest.mark.parametrize("share", [0.05, 0.3, 0.7, 0.95])
@pytest.mark.parametrize("noisy", [False, True])
def test_robust_matches_cvxpy_and_bounds_every_large_group(problem, noisy, share):
    X, y, _ = problem(0, 300)
    y = y if noisy else (X[:, 0] + 0.1 * X[:, 1] ** 2 > np.median(X[:, 0])).astype(int)
    model = RobustLogisticRegression(share).fit(X, y)
    (_, losses, penalty), eta = cvxpy_losses(X, y), cp.Variable()
    factor = np.sqrt((2 * (1 / share - 1) ** 2 + 1) / len(y))
    objective = cp.Minimize(factor * cp.norm(cp.pos(losses - eta)) + eta + penalty)
    assert model.objective_ == pytest.approx(
        cp.Problem(objective).solve(solver="CLARABEL"), rel=2e-6
    )
    row_losses = np.logaddexp(0, (1 - 2 * y) * model.decision_function(X))
    worst_group = np.sort(row_losses)[-int(np.ceil(share * len(y))) :]
    assert worst_group.mean() <= model.loss_bound_


def test_robust_warns_when_it_shrinks_to_a_coin_toss(problem):
    with pytest.warns(FairnessWarning, match="coin toss"):
        RobustLogisticRegression(0.1).fit(*problem(0)[:2])


ROOT = np.random.default_rng(0).normal(size=(5, 5))
ROOTS = {
    "euclidean": np.eye(5),
    "weights": np.diag([2, 0, 1, 0.1, 5]),
    "full": ROOT,
    "singular": ROOT[:3],
}


@pytest.mark.parametrize("bound", [0.01, 0.1, 10])
@pytest.mark.parametrize("kind", ROOTS)
def test_lipschitz_matches_cvxpy_and_no_pair_breaks_it(problem, kind, bound):
    X, y, _ = problem(1, 300)
    root = ROOTS[kind]
    metric = {"euclidean": kind, "weights": (root**2).sum(axis=0)}.get(kind, root.T @ root)
    model = LipschitzLogisticRegression(bound, metric).fit(X, y)
    (w, losses, penalty), u = cvxpy_losses(X, y), cp.Variable(len(root))
    reference = cp.Problem(
        cp.Minimize(cp.sum(losses) / len(y) + penalty), [w == root.T @ u, cp.norm(u) <= 4 * bound]
    )
    assert model.objective_ == pytest.approx(reference.solve(solver="CLARABEL"), rel=1e-6)
    assert (pdist(model.predict_proba(X)[:, 1:]) <= bound * pdist(X @ root.T)).all()


def test_violations_agree_with_all_pairs_written_out(problem):
    X, _, _ = problem(2, 1200)
    scores = np.random.default_rng(0).random(len(X))
    ratios = pdist(scores[:, None]) / pdist(X / X.std(axis=0))
    found = lipschitz_violations(X, scores, lipschitz_bound=0.2)
    assert (found.n_violations, found.n_pairs) == ((ratios > 0.2).sum(), len(ratios))
    assert found.largest_ratio == pytest.approx(ratios.max())


def test_a_frame_takes_weights_by_column(real):
    X, y, _ = real("compas")
    metric = dict.fromkeys(X, 1.0) | {"age": 0.0, "age_group": 0.0}
    model = LipschitzLogisticRegression(0.05, metric).fit(X, y)
    scores = model.predict_proba(X)[:, 1]
    np.testing.assert_allclose(model.predict_proba(X.assign(age=99))[:, 1], scores)
    assert not lipschitz_violations(X, scores, lipschitz_bound=0.05, metric=metric).n_violations
    assert lipschitz_violations(X, scores, lipschitz_bound=0.01, metric=metric).n_violations
    with pytest.raises(ValueError, match="do not match: 'agee'"):
        LipschitzLogisticRegression(metric=metric | {"agee": 1}).fit(X, y)
