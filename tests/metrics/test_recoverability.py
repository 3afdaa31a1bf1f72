import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.dummy import DummyClassifier

from fairtrain import FairnessWarning
from fairtrain.metrics import group_recoverability, recoverability


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_shift_scores_as_theory_says_even_on_a_sample(rng):
    groups = rng.random(30_000) < 0.2
    X = 1e9 + 1e3 * (rng.normal(size=(30_000, 1)) + groups[:, None])
    table = group_recoverability(X, sensitive_features=groups, max_rows=6000)
    assert table.loc["linear", "auc"] == pytest.approx(stats.norm.cdf(0.5**0.5), abs=0.02)
    assert table.loc["linear", "balanced_accuracy"] == pytest.approx(stats.norm.cdf(0.5), abs=0.02)
    assert table.loc["chance", "accuracy"] == pytest.approx(1 - groups.mean(), abs=1e-3)


def test_only_trees_find_a_group_with_equal_means(rng):
    X = rng.normal(size=(1200, 2))
    auc = group_recoverability(X, sensitive_features=X[:, 0] * X[:, 1] > 0)["auc"]
    assert auc["linear"] < 0.57
    assert auc["trees"] > 0.97


def test_noise_cannot_be_learned_by_heart(rng):
    table = group_recoverability(rng.normal(size=(600, 20)), sensitive_features=np.arange(600) % 3)
    assert table["auc"].between(0.43, 0.57).all()


@pytest.mark.parametrize("proxy", [["north", "south"], [np.nan, 1.0]])
def test_strings_and_missing_numbers_are_proxies(rng, proxy):
    groups = rng.integers(2, size=300)
    X = pd.DataFrame({"proxy": np.take(proxy, groups), "noise": rng.normal(size=300)})
    assert (group_recoverability(X, sensitive_features=groups)["auc"][:2] == 1).all()


def test_wide_sparse_input_and_many_groups():
    groups = np.arange(600) % 12
    X = sparse.csr_array((np.ones(600), (np.arange(600), groups)), shape=(600, 2000))
    assert (group_recoverability(X, sensitive_features=groups)["auc"][:2] > 0.99).all()


def test_weights_decide_which_rows_count(rng):
    groups, telling = rng.integers(2, size=800), np.arange(800) < 400
    X = np.where(telling, groups, rng.integers(2, size=800))[:, None]
    for weight, expected in [(telling + 1e-6, 1.0), (~telling, 0.5)]:
        table = group_recoverability(X, sensitive_features=groups, sample_weight=weight)
        assert table.loc["linear", "auc"] == pytest.approx(expected, abs=0.08)


def test_tiny_and_missing_groups(rng):
    X, groups = rng.normal(size=(103, 1)), ["a", "b"] * 50 + ["rare", None, None]
    with pytest.raises(ValueError, match="missing in 2"):
        group_recoverability(X, sensitive_features=groups)
    with pytest.warns(FairnessWarning, match="'rare'"):
        table = group_recoverability(X, sensitive_features=groups, missing_groups="ignore")
    assert table.loc["chance", "balanced_accuracy"] == 0.5
    with pytest.raises(ValueError, match="no two groups"):
        group_recoverability(X, sensitive_features=["a"] * 102 + ["b"])


def test_the_sample_does_not_grow_with_the_number_of_groups(monkeypatch):
    fitted = []

    class Guess(DummyClassifier):
        def fit(self, X, y, sample_weight):
            fitted.append(len(X))
            return super().fit(X, y)

    monkeypatch.setattr(recoverability, "_probes", lambda X, *_: {"guess": (Guess(), X.numeric)})
    groups = np.arange(40_000) % 200
    group_recoverability(groups[:, None], sensitive_features=groups, cv=2)
    assert sum(fitted) == 20_000
