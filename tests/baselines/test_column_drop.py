import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairtrain import FairnessWarning, Parity, fairness_frontier
from fairtrain.baselines import ColumnDropClassifier


def loans(n_rows=4000, seed=0):
    """Two proxies add as much to the gap, but "income" also says much more about the outcome."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["noise", "income", "district", "debt"])
    X["income"] = 2 * X["income"] + group
    X["district"] = 0.5 * X["district"] + group
    default = X["debt"] - X["income"] - X["district"] + rng.logistic(size=n_rows) > 0.5
    return X, default.to_numpy().astype(int), group


X, Y, GROUP = loans()
POLICY = {"gap": "ratio", "selection_rate": 0.6, "favorable_label": 0}


def fit(*arguments, X=X, y=Y, **options):
    return ColumnDropClassifier(*arguments, **options).fit(X, y, sensitive_features=GROUP)


@pytest.mark.parametrize("options", [{}, POLICY])
def test_the_cheap_proxy_goes_and_the_rest_is_a_plain_fit(options):
    model = fit(LogisticRegression(), **options)
    assert model.dropped_columns_ == ["district"]
    rest = X.drop(columns="district")
    expected = LogisticRegression().fit(rest, Y).predict_proba(rest)
    np.testing.assert_allclose(model.predict_proba(rest), expected)
    np.testing.assert_array_equal(model.decision_function(X) > 0, model.predict(X))


def test_drops_are_judged_at_the_selection_rate():
    """The groups differ in the spread of "a" and in the mean of "b": in the tail only a matters."""
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, len(GROUP)))
    X = pd.DataFrame({"a": a * (0.2 + 2 * GROUP), "b": b + 0.4 * GROUP, "c": c})
    y = X.sum(axis=1) + rng.logistic(size=len(X)) > 0
    found = [fit(X=X, y=y, gap="ratio", selection_rate=x).dropped_columns_ for x in (0.5, 0.1)]
    assert found == [["b"], ["a"]]


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(st.floats(0.1, 0.9), st.sampled_from(["bad", "good"]), st.booleans())
def test_the_favourable_label_gets_its_weighted_share(rate, label, is_weighted):
    weight = np.where(X["debt"] > 0, 4.5, 1) if is_weighted else None
    model = ColumnDropClassifier(n_dropped=0, selection_rate=rate, favorable_label=label)
    model.fit(X, np.where(Y, "bad", "good"), weight, sensitive_features=GROUP)
    assert np.average(model.predict(X) == label, weights=weight) == pytest.approx(rate, abs=0.01)


def test_a_model_that_learns_its_rows_by_heart_keeps_the_rate_on_new_rows():
    model = fit(ExtraTreesClassifier(30, random_state=0), 0, **POLICY)
    assert (model.predict(loans(seed=1)[0]) == 0).mean() == pytest.approx(0.6, abs=0.04)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, np.array, sparse.csr_array])
def test_a_pipeline_that_selects_its_columns_is_blind_to_a_dropped_one(container):
    columns = make_column_transformer(("passthrough", [1, 2, 3]))
    model = fit(make_pipeline(columns, LogisticRegression(tol=1e-9)), X=container(X))
    expected = LogisticRegression(tol=1e-9).fit(rest := X[["income", "debt"]], Y)
    found = model.predict_proba(container(X.assign(district=99.0)))
    np.testing.assert_allclose(found, expected.predict_proba(rest), atol=1e-4)


@pytest.mark.parametrize("kind", [object, "category"])
def test_text_goes_with_all_its_levels(kind):
    table = X.assign(district=pd.qcut(X["district"], 5, labels=[*"abcde"]).astype(kind))
    columns = make_column_transformer((OneHotEncoder(), ["district"]), remainder="passthrough")
    models = [fit(x, X=table) for x in (None, make_pipeline(columns, LogisticRegression()))]
    assert [model.dropped_columns_ for model in models] == [["district"]] * 2
    np.testing.assert_allclose(*(model.predict_proba(table) for model in models), atol=1e-3)


def test_a_sweep_searches_once_and_gives_the_models_of_separate_fits():
    train, test = np.arange(3000), np.arange(3000, 4000)
    model = ColumnDropClassifier(**POLICY)
    table = fairness_frontier(model, X, Y, sensitive_features=GROUP, cv=[(train, test)]).table
    assert table["value"].tolist() == [0, 1, 2, 3]
    for row in table.itertuples():
        model.set_params(n_dropped=row.value)
        model.fit(X[:3000], Y[train], sensitive_features=GROUP[train])
        assert row.accuracy == pytest.approx(model.score(X[3000:], Y[test]))


def test_a_group_that_is_better_off_than_its_reference_is_no_reason_to_drop():
    """The column "age" divides the age groups more than "district" divides the others."""
    rng = np.random.default_rng(1)
    people = pd.DataFrame({"race": GROUP, "old": rng.integers(2, size=len(X))})
    table = X.assign(age=people["old"] + 0.3 * rng.normal(size=len(X)))
    y = Y & (rng.random(len(X)) > 0.9 * people["old"])
    found = []
    for reference in (None, 0):
        policy = [
            Parity(by="race", min_ratio=0.9),
            Parity(by="old", min_ratio=0.9, reference=reference),
        ]
        model = ColumnDropClassifier(constraints=policy, selection_rate=0.6, favorable_label=0)
        found += model.fit(table, y, sensitive_features=people).dropped_columns_
    assert found == ["age", "district"]


def test_the_last_column_is_kept_with_a_warning():
    with pytest.warns(FairnessWarning, match="would leave no column"):
        assert len(fit(n_dropped=4).dropped_columns_) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_dropped": -1}, "n_dropped"),
        ({"selection_rate": 70}, "selection_rate"),
        ({"gap": "odds"}, "gap"),
        ({"favorable_label": "yes"}, "favorable_label='yes' is not one of"),
        ({"y": np.where(Y, "a", "b"), "selection_rate": 0.5}, "Pass pos_label"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)
