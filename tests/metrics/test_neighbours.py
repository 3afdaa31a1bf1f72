import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from fairtrain.metrics import consistency


def by_definition(X, p, k):
    distances = cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    return 1 - np.abs(p - p[distances.argsort(axis=1)[:, :k]].mean(axis=1)).mean()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 8))
def test_matches_the_definition_with_and_without_weights(seed, k):
    rng = np.random.default_rng(seed)
    X, p, weight = rng.normal(size=(40, 3)) * [1, 50, 0.01], rng.random(40), rng.integers(0, 4, 40)
    assert consistency(X, p, n_neighbors=k) == pytest.approx(by_definition(X / X.std(0), p, k))
    assert consistency(
        X, p, n_neighbors=k, standardize=False, sample_weight=weight
    ) == pytest.approx(by_definition(X.repeat(weight, axis=0), p.repeat(weight), k))


def test_identical_rows_share_a_place():
    X = pd.DataFrame({"town": ["a"] * 4 + ["b"] * 4})
    decisions = ["yes", "no", "no", "no"] + ["yes"] * 4
    # The one "yes" in a is 1 from its twins' mean, and each "no" is 1/3 from theirs.
    assert consistency(X, decisions, n_neighbors=2) == pytest.approx(1 - 2 / 8)


def test_order_and_container_do_not_matter():
    rng = np.random.default_rng(0)
    X, p, order = rng.integers(3, size=(200, 4)), rng.integers(2, size=200), rng.permutation(200)
    expected = consistency(X, p)
    assert consistency(X[order], p[order]) == pytest.approx(expected)
    assert consistency(sparse.csr_array(X), 2 - p) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y_pred", "message"),
    [(range(6), "two classes"), ([0, 1, None] * 2, "missing"), ([0, 1], "inconsistent")],
)
def test_bad_predictions(y_pred, message):
    with pytest.raises(ValueError, match=message):
        consistency(np.eye(6), list(y_pred))


def test_too_few_rows():
    with pytest.raises(ValueError, match="needs more rows"):
        consistency(np.eye(5), [0, 1, 0, 1, 0])
