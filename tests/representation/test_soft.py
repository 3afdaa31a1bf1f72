import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline

from fairtrain import FairnessWarning, LearnedFairRepresentation, fairness_frontier
from fairtrain.datasets import load_adult, load_compas, load_german
from fairtrain.metrics import parity_difference

soft = partial(LearnedFairRepresentation, assignment="soft")


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    group, skill = rng.choice(["a", "b"], 600), rng.normal(size=600)
    X = pd.DataFrame(
        {
            "town": np.where(rng.random(600) < 0.5, "north", "south"),
            "pay": 50_000 + 8000 * skill,
            "proxy": rng.normal(size=600) + 1.5 * (group == "a"),
        }
    )
    return X, (2 * skill + X["proxy"] + rng.normal(size=600) > 0.7).to_numpy(int), group


def fit(X, y, group, weight=None, **parameters):
    return soft(**parameters).fit(X, y, weight, sensitive_features=group)


@pytest.mark.parametrize(
    ("load", "column", "least_accuracy", "largest_gap"),
    [
        (load_adult, "sex", 0.83, 0.02),
        (partial(load_compas, "two_races"), "race", 0.56, 0.06),
        (load_german, "age_group", 0.71, 0.11),
    ],
)
def test_the_automatic_weight_on_real_data(load, column, least_accuracy, largest_gap):
    data, results = load(), []
    for seed in range(5):
        X, X_new, y, y_new, group, group_new = train_test_split(
            data.data,
            data.target,
            data.sensitive_features[column],
            test_size=0.3,
            random_state=seed,
        )
        decisions = fit(X, y, group, random_state=seed).predict(X_new)
        gap = parity_difference(y_new, decisions, sensitive_features=group_new)
        results.append([np.mean(decisions == y_new), gap])
    accuracy, gap = np.mean(results, axis=0)
    assert accuracy >= least_accuracy
    assert gap <= largest_gap


@pytest.mark.parametrize("per_group", [False, True])
def test_the_attributes_describe_the_model(people, per_group):
    X, y, group = people
    model = fit(X, y, group, per_group_distance=per_group)
    encoded = pd.get_dummies(X, prefix_sep="=")[model.encoded_feature_names_].to_numpy(float)
    offsets = (encoded[:, None] - model.prototypes_) / model.feature_scales_
    alpha = model.feature_weights_
    alpha = alpha[[model.groups_.index(g) for g in group]][:, None] if per_group else alpha
    M = softmax(-(alpha * offsets**2).sum(axis=2), axis=1)
    p = model.predict_proba(X, sensitive_features=group)[:, 1]
    np.testing.assert_allclose(model.transform(X, sensitive_features=group), M, atol=1e-9)
    np.testing.assert_allclose(p, M @ model.prototype_labels_)
    errors = (encoded - M @ model.prototypes_) / model.feature_scales_
    gaps = M[group == "a"].mean(axis=0) - M[group == "b"].mean(axis=0)
    assert model.reconstruction_loss_ == pytest.approx((errors**2).sum(axis=1).mean(), abs=1e-4)
    assert model.prediction_loss_ == pytest.approx(log_loss(y, p), abs=1e-5)
    assert model.fairness_loss_ == pytest.approx(np.abs(gaps).sum(), abs=1e-5)
    assert model.train_difference_ == parity_difference(y, p > 0.5, sensitive_features=group)


def test_per_group_distances_need_a_known_group(people):
    X, y, group = people
    model = fit(X, y, group, per_group_distance=True)
    assert model.needs_group_to_decide
    with pytest.raises(ValueError, match="needs each row's group"):
        model.predict(X)
    with pytest.raises(ValueError, match="not seen in training"):
        model.transform(X[:2], sensitive_features=["a", "c"])
    named = fit(X.assign(z=group), y, None, per_group_distance=True, sensitive_columns="z")
    np.testing.assert_array_equal(
        named.transform(X.assign(z=group)), model.transform(X, sensitive_features=group)
    )


def test_per_group_distances_can_be_scored_and_cross_validated(people):
    X, y, group = people
    model = fit(X, y, group, per_group_distance=True)
    accuracy = (model.predict(X, sensitive_features=group) == y).mean()
    assert model.score(X, y, sensitive_features=group) == accuracy
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(model, X, y, cv=2, params={"sensitive_features": group}).min() > 0.75


def test_order_names_and_repeats_change_no_bit(people):
    X, y, group = people
    rng = np.random.default_rng(1)
    group, weight = np.where(X["town"] == "north", group, "c"), rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weight))
    renamed = pd.Series(group).map({"a": 9, "b": 2, "c": 5}).to_numpy()
    np.testing.assert_array_equal(
        fit(X, y, group, weight).prototypes_, fit(X.iloc[rows], y[rows], renamed[rows]).prototypes_
    )


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_without_labels_it_reconstructs_in_the_inputs_units(people, container):
    X, _, group = people
    model = soft(prediction_weight=0)
    back = model.inverse_transform(model.fit_transform(container(X), sensitive_features=group))
    assert list(back) == list(X)
    assert (back["town"] == X["town"]).mean() > 0.95
    assert (back["pay"] - X["pay"]).abs().mean() < (X["pay"] - X["pay"].mean()).abs().mean() / 2
    gaps = []
    for seed in range(7):  # the loss is not convex, and some starts keep the group
        members = model.set_params(random_state=seed).fit_transform(X, sensitive_features=group)
        gaps.append(np.ptp(model.inverse_transform(members)["proxy"].groupby(group).mean()))
    assert np.median(gaps) < 0.15  # 1.5 in X
    assert not hasattr(model, "predict")
    with pytest.raises(ValueError, match="set prediction_weight=0"):
        fit(X, None, group)
    with pytest.raises(ValueError, match="takes the memberships"):
        model.inverse_transform(np.ones((2, 3)))


def test_a_routed_pipeline_with_named_output(people):
    X, y, group = people
    with config_context(enable_metadata_routing=True):
        step = soft(3, per_group_distance=True).set_output(transform="pandas")
        pipeline = make_pipeline(step, LogisticRegression()).fit(X, y, sensitive_features=group)
        assert (pipeline.predict(X, sensitive_features=group) == y).mean() > 0.75
    assert list(pipeline[-1].feature_names_in_) == ["prototype0", "prototype1", "prototype2"]


@pytest.mark.parametrize("per_group", [False, True])
def test_the_fairness_weight_traces_a_frontier(people, per_group):
    X, y, group = people
    model = soft(per_group_distance=per_group, sensitive_columns="z")
    table = fairness_frontier(model, X.assign(z=group), y, n_points=4, cv=2).table
    assert table["difference"].iloc[0] > 0.15
    assert table["difference"].iloc[-1] < 0.06
    assert table["accuracy"].iloc[0] > table["accuracy"].iloc[-1] > 0.75


def test_more_starts_find_a_lower_objective(people):
    def objective(n_init, seed):
        model = fit(
            *people, prediction_weight=0, fairness_weight=0, n_init=n_init, random_state=seed
        )
        return model.reconstruction_loss_

    gains = [objective(1, seed) - objective(3, seed) for seed in range(4)]
    assert min(gains) >= 0
    assert max(gains) > 0


def test_no_prototype_is_a_training_row():
    X = np.random.default_rng(0).normal(size=(8, 3))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(X, None, np.arange(8) % 2, prediction_weight=0, max_iter=1)
    assert np.abs(model.prototypes_[:, None] - X).max(axis=2).min() > 1e-3
    assert not any(value.tobytes() in pickle.dumps(model) for value in X.ravel())


def test_a_collapse_is_reported(people):
    _, _, group = people
    y = (group == "a") & (np.arange(600) % 4 > 0)
    with pytest.warns(FairnessWarning) as caught:
        fit(
            (group == "a")[:, None] * 1.0, y, group, fairness_weight=100, use_sensitive_columns=True
        )
    messages = " ".join(str(warning.message) for warning in caught)
    for expected in ("under a tenth", "decisions have collapsed", "representation has collapsed"):
        assert expected in messages


def test_a_small_group_is_named(people):
    X, y, group = people
    with pytest.warns(FairnessWarning, match="'c'.* small"):
        fit(X, y, np.where(np.arange(600) < 5, "c", group))


def test_columns_of_any_scale_give_the_same_decisions(people):
    X, y, group = people
    X = X[["pay", "proxy"]].to_numpy()
    awkward = np.c_[X * [1e9, 1e-6] + [1e15, 0], np.full(600, 0.1), X[:, 1]]
    agree = fit(X, y, group).predict(X) == fit(awkward, y, group).predict(awkward)
    assert agree.mean() > 0.95


def test_wide_sparse_input_stays_sparse():
    rng = np.random.default_rng(0)
    y, group = rng.integers(2, size=(2, 6000))
    noise = sparse.random_array((6000, 10_000), density=3e-4, rng=rng)
    X = sparse.hstack([sparse.csr_array(1e6 + y[:, None] + 0.0), noise], format="csr")
    tracemalloc.start()
    model = fit(X, y, group, n_prototypes=3, tol=0.05)
    accuracy, peak = model.score(X, y), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.99
    assert peak < 6000 * 10_000  # an eighth of a dense copy


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fairness_weight": "high"}, "fairness_weight"),
        ({"n_prototypes": 1}, "n_prototypes"),
        ({"max_difference": 0.02}, "max_difference cannot be combined with soft"),
        ({"confidence": 0.9}, "confidence cannot be combined with soft"),
        ({"criterion": "equalized_odds"}, "cannot be combined with soft"),
        ({"prediction_weight": 0, "reconstruction_weight": 0}, "both 0"),
        ({"per_group_distance": True, "intersectional": False}, "one group for each row"),
    ],
)
def test_bad_parameters(people, parameters, message):
    X, y, group = people
    with pytest.raises(ValueError, match=message):
        fit(X, y, np.c_[group, X["town"]], **parameters)


def test_a_gap_that_the_automatic_weight_leaves_is_reported():
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(600, 300)), np.arange(600) % 2
    y = rng.random(600) < 0.35 + 0.3 * group
    # With every label learned by heart, softer memberships change no decision.
    with pytest.warns(FairnessWarning, match="training decisions differ"):
        assert fit(X, y, group, C=np.inf).train_difference_ > 0.05
