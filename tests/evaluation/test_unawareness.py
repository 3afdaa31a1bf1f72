"""The two checks on "we left the attribute out"."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fairtrain import CovarianceLogisticRegression, find_proxies, flip_test
from fairtrain.baselines import GroupThresholdClassifier

rng = np.random.default_rng(0)
N = 3000
GROUP = rng.integers(2, size=N)
X = pd.DataFrame(
    {
        "shifted": rng.normal(GROUP),
        "spread": rng.normal(0, 1 + 3 * GROUP),
        "noise": rng.normal(size=N),
        "sex": np.array(["f", "m"])[GROUP],
    }
)
Y = rng.random(N) < 1 / (1 + np.exp(-X["noise"] - 2 * GROUP + 1))
NUMERIC = X.assign(sex=GROUP).to_numpy()


def test_finds_planted_proxies_and_no_others():
    features = X.assign(
        area=np.where(rng.random(N) < 0.9, GROUP, 1 - GROUP).astype(str),
        unanswered=np.where((GROUP == 1) & (rng.random(N) < 0.6), np.nan, 1.0),
        many_levels=[f"z{code}" for code in rng.integers(300, size=N)],
    )
    result = find_proxies(features, sensitive_columns="sex")
    expected = {
        "area": 0.9,
        "shifted": stats.norm.cdf(1 / np.sqrt(2)),
        "spread": 2 / np.pi * np.arctan(4),
        "unanswered": 0.8,
        "noise": 0.5,
        "many_levels": 0.5,
    }
    assert result.table["auc"].to_dict() == pytest.approx(expected, abs=0.03)
    assert result.table.index[0] == "area"
    assert result.together.loc["trees", "auc"] > 0.97
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize("rare_value", [0, 1])
def test_a_rare_dummy_is_found_whichever_way_it_is_coded(rare_value):
    minority = np.arange(1000) < 10
    dummy = np.where(minority, rare_value, 1 - rare_value)[:, None]
    assert find_proxies(dummy, sensitive_features=minority).table["auc"].item() == 1


def test_sparse_proxies_match_dense_ones():
    features = (NUMERIC[:600, :3] > 1) * 1.0
    dense, stored = (
        find_proxies(data, sensitive_features=GROUP[:600]).table
        for data in (features, sparse.csr_array(features))
    )
    pd.testing.assert_frame_equal(dense, stored)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_flips_match_a_direct_calculation(container):
    model, features = LogisticRegression().fit(NUMERIC, Y), container(NUMERIC)
    table = flip_test(model, features, sensitive_columns=3).table
    own = NUMERIC[GROUP == 0]
    flipped = own + np.array([0, 0, 0, 1])
    row = table.loc[0, 1]
    assert row["to_positive"] == pytest.approx((model.predict(flipped) > model.predict(own)).mean())
    assert row["changed"] == row["to_positive"] > 0.3
    change = model.predict_proba(flipped)[:, 1] - model.predict_proba(own)[:, 1]
    assert row["probability_change"] == pytest.approx(change.mean())
    assert table.loc[(1, 0), "to_negative"] > 0.3
    np.testing.assert_array_equal(sparse.csr_array(features).toarray()[:, 3], GROUP)


@pytest.mark.parametrize("container", [lambda x: x.astype({"sex": "category"}), pl.from_pandas])
@pytest.mark.parametrize("uses_it", [False, True])
def test_flips_read_the_column_that_the_model_names(container, uses_it):
    options = {"sensitive_columns": "sex", "use_sensitive_columns": uses_it}
    model = CovarianceLogisticRegression(max_covariance=np.inf, **options).fit(X, Y)
    features = container(X)
    assert flip_test(model, features).table["changed"].any() == uses_it
    assert list(features["sex"]) == list(X["sex"])


def test_flips_reach_a_predict_that_takes_the_group():
    class Thresholds:
        def predict(self, X, sensitive_features):
            return X[:, 2] > np.asarray(sensitive_features)

    table = flip_test(Thresholds(), NUMERIC[:, :3], sensitive_features=GROUP).table
    assert table.loc[(0, 1), "to_negative"] == X["noise"][GROUP == 0].between(0, 1).mean()


def test_a_flip_test_that_could_not_fail_is_refused():
    model = LogisticRegression().fit(NUMERIC[:, :3], Y)
    with pytest.raises(ValueError, match="name it in sensitive_columns"):
        flip_test(model, NUMERIC[:, :3], sensitive_features=GROUP)


def test_flips_of_an_argument_that_the_model_does_not_read_are_refused():
    model = GroupThresholdClassifier(LogisticRegression(), sensitive_columns="sex").fit(X, Y)
    named = flip_test(model, X, sensitive_features=X["sex"]).table
    assert named["changed"].any()
    pd.testing.assert_frame_equal(
        flip_test(model, X, sensitive_features=X["sex"].values).table, named
    )
    with pytest.raises(ValueError, match="reads the group from X"):
        flip_test(model, X, sensitive_features=np.arange(len(X)) % 2)


def test_a_column_that_restates_the_group_comes_first_and_is_marked():
    table = X[["noise"]].assign(near=GROUP + np.arange(len(X)) % 2 / 9, empty=np.nan, code=GROUP)
    found = find_proxies(table.assign(Sex=GROUP), sensitive_features=X["sex"])
    assert found.table.index.tolist() == ["code", "near", "noise"]
    assert found.table["restates_group"].tolist() == [True, False, False]
    assert "'code' only restate" in str(found)


def test_flipped_groups_keep_the_index_of_x():
    class Thresholds:
        def predict(self, X, sensitive_features):
            return X["noise"] > sensitive_features.map({"f": 0, "m": 1})

    table = flip_test(Thresholds(), X[["noise"]], sensitive_features=X["sex"]).table
    assert table.loc[("f", "m"), "to_negative"] == X["noise"][GROUP == 0].between(0, 1).mean()


def test_flips_do_not_depend_on_where_a_copy_of_the_attribute_has_gaps():
    table = X[["noise"]].assign(code=np.where(np.arange(len(X)) < 40, np.nan, GROUP))
    model = make_pipeline(SimpleImputer(), LogisticRegression()).fit(table, Y)
    forward, backward = (
        flip_test(model, table[::step], sensitive_features=GROUP[::step]).table for step in (1, -1)
    )
    pd.testing.assert_frame_equal(forward, backward)
