import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.svm import LinearSVC

from fairtrain import FairnessWarning
from fairtrain.baselines import RelabelingClassifier, ReweighingClassifier
from fairtrain.metrics import parity_difference


class Recorder(BaseEstimator):
    """Keeps what it is trained on. The columns of X are a score and the group."""

    def fit(self, X, y, sample_weight=None):
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        self.rows_ = pd.DataFrame({"score": X[:, 0], "group": X[:, 1], "y": y, "weight": weight})
        return self

    def decision_function(self, X):
        return X[:, 0]


def trained_on(method, scores, y, groups, weight=None, **parameters):
    model = method(Recorder(), sensitive_columns=1, use_sensitive_columns=True, **parameters)
    return model.fit(np.column_stack([scores, groups]), y, weight).estimator_.rows_


def totals(rows):
    return rows.pivot_table("weight", "group", "y", "sum", fill_value=0).to_numpy()


def random_rows(seed, n_groups):
    rng = np.random.default_rng(seed)
    groups = np.r_[np.arange(n_groups).repeat(2), rng.integers(n_groups, size=rng.integers(200))]
    y = (rng.random(len(groups)) < rng.random(n_groups)[groups]).astype(int)
    y[: 2 * n_groups] = [0, 1] * n_groups
    return rng.normal(size=len(y)), y, groups


problems = given(seed=st.integers(0, 10_000), n_groups=st.integers(2, 5))
quick = settings(max_examples=30, deadline=None, derandomize=True)


@quick
@problems
def test_reweighing_makes_label_and_group_independent(seed, n_groups):
    scores, y, groups = random_rows(seed, n_groups)
    for weight in (np.ones(len(y)), np.exp(scores)):
        joint = totals(trained_on(ReweighingClassifier, scores, y, groups, weight))
        margins = np.outer(np.bincount(groups, weight), np.bincount(y, weight))
        np.testing.assert_allclose(joint, margins / weight.sum(), rtol=1e-12)


@quick
@problems
def test_relabeling_equalises_the_rates_at_the_margin(seed, n_groups):
    scores, y, groups = random_rows(seed, n_groups)
    new = trained_on(RelabelingClassifier, scores, y, groups)["y"].to_numpy()
    assert new.sum() == y.sum()
    assert abs(np.bincount(groups, new) - y.mean() * np.bincount(groups)).max() < 1
    for group in range(n_groups):
        changed = (groups == group) & (new != y)
        assert len(set(y[changed])) <= 1
        if changed.any():
            label = y[changed][0]
            kept, sign = (groups == group) & (y == label) & ~changed, 1 - 2 * label
            assert (sign * scores[changed]).min() > (sign * scores[kept]).max(initial=-np.inf)
    mirrored = trained_on(RelabelingClassifier, scores, y, groups, pos_label=0)
    assert np.array_equal(mirrored["y"], new)


@quick
@problems
def test_relabeling_with_weights(seed, n_groups):
    scores, y, groups = random_rows(seed, n_groups)
    whole = np.random.default_rng(seed).integers(1, 6, len(y))
    weighted = trained_on(RelabelingClassifier, scores, y, groups, whole)
    repeated = trained_on(RelabelingClassifier, *(x.repeat(whole) for x in (scores, y, groups)))
    pd.testing.assert_series_equal(
        *(rows.groupby(["score", "y"])["weight"].sum() for rows in (weighted, repeated))
    )
    joint = totals(trained_on(RelabelingClassifier, scores, y, groups, np.exp(scores)))
    np.testing.assert_allclose(joint[:, 1] / joint.sum(axis=1), np.average(y, 0, np.exp(scores)))


@pytest.mark.parametrize("method", [ReweighingClassifier, RelabelingClassifier])
def test_rows_without_a_group_are_kept_as_they_are(method):
    scores, y, groups = random_rows(3, 2)
    groups = np.where(np.arange(len(y)) >= len(y) - 20, np.nan, groups)
    rows = trained_on(method, scores, y, groups, missing_groups="ignore").tail(20)
    assert rows["y"].tolist() == y[-20:].tolist()
    assert (rows["weight"] == 1).all()


def test_reweighing_warns_of_a_group_with_one_label():
    scores, y, groups = random_rows(3, 3)
    with pytest.warns(FairnessWarning, match="groups 2 have only one label"):
        rows = trained_on(ReweighingClassifier, scores, y * (groups < 2), groups)
    assert (rows["weight"][groups == 2] == 1).all()


@pytest.mark.parametrize("method", [ReweighingClassifier, RelabelingClassifier])
def test_the_gap_shrinks_and_the_methods_are_the_estimators(method, make_rows):
    X, y, groups = make_rows()
    X = np.column_stack([X, groups])  # with the group in view, either method can narrow the gap
    model = method(LinearSVC(), use_sensitive_columns=True).fit(X, y, sensitive_features=groups)
    ours, plain = (
        parity_difference(y, fitted.predict(X), sensitive_features=groups)
        for fitted in (model, LinearSVC().fit(X, y))
    )
    assert ours < 0.7 * plain
    assert np.array_equal(model.decision_function(X) > 0, model.predict(X))
    assert not hasattr(model, "predict_proba")
