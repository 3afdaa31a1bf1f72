import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from experiments.fare import FairTree
from fairtrain.representation import logistic
from fairtrain.representation.rows import Points
from tests.representation.populations import largest_gap, population


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("n_classes", "C"), [(2, 0.02), (4, np.inf)])
def test_the_chances_are_those_of_scikit_learn(is_sparse, n_classes, C, monkeypatch):
    monkeypatch.setattr(logistic, "_TOLERANCE", 1e-13)
    X, _, group = population(1000, n_groups=n_classes)
    points, columns = Points(X - 0.5, None, np.float64), np.array([0, 2, 3])
    if is_sparse:
        points = Points(sparse.csr_array(X), np.full(4, 0.5), np.float64)
    targets = np.eye(n_classes)[:, group] / 1000
    model = logistic.fit_logistic(points, targets, columns, 1 / (C * 1000), 200)
    found = logistic.class_chances(points.products(model.slopes), model.intercepts)
    reference = LogisticRegression(C=C, tol=1e-10).fit(X[:, columns], group)
    np.testing.assert_allclose(found.T, reference.predict_proba(X[:, columns]), atol=1e-5)


def test_the_rival_is_an_ordinary_tree_until_it_weighs_the_group():
    X, y, group = population(3000)
    X = pd.DataFrame(X.round().clip(-2, 2))  # so that binning loses no cut
    plain = DecisionTreeClassifier(max_leaf_nodes=10, min_samples_leaf=50).fit(X, y)
    free, fair = (FairTree(gamma).fit(X, y, group) for gamma in (0, 0.9))
    np.testing.assert_array_equal(free.predict(X), plain.predict(X))
    assert largest_gap(fair.leaves(X)[-1], group) < largest_gap(free.leaves(X)[-1], group) / 3
