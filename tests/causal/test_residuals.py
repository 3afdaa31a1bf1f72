import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from fairtrain import CounterfactualResiduals

# The child comes first, so that the order must be worked out.
PARENTS = {"income": ["school", "sex", "race", "region"], "school": ["sex", "age"]}
SENSITIVE = ["sex", "race"]


def world(n=20_000, seed=0, curved=False, **setting):
    """A known causal model. One seed gives the same people, whatever their group is set to."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "sex": rng.choice(["F", "M"], n),
            "age": rng.normal(size=n),
            "race": rng.choice(["a", "b", "c"], n),
            "region": rng.choice(["north", "south"], n),
        }
    ).assign(**setting)
    male = X["sex"] == "M"
    X["school"] = 2.0 * male + 0.5 * X["age"] + rng.normal(size=n)
    X["income"] = (
        (X["school"] ** 2 if curved else 1.5 * X["school"])
        + 2.0 * (male & (X["race"] == "b"))
        + (X["region"] == "north")
        + rng.normal(size=n)
    )
    return X, X["income"] + X["school"] + rng.normal(size=n)


def residuals(**parameters):
    return CounterfactualResiduals(PARENTS, sensitive_columns=SENSITIVE, **parameters)


@pytest.mark.parametrize("curved", [False, True])
def test_predictions_do_not_change_under_the_true_counterfactual(curved):
    estimator = make_pipeline(PolynomialFeatures(), LinearRegression()) if curved else None
    X, y = world(curved=curved)
    model = make_pipeline(residuals(estimator=estimator), LinearRegression()).fit(X, y)
    unaware = LinearRegression().fit(X[["school", "income"]], y)
    actual, twin = (world(2000, 1, curved, **setting)[0] for setting in ({}, {"sex": "M"}))

    change = abs(model.predict(actual) - model.predict(twin)).mean()
    unaware_change = abs(
        unaware.predict(actual[["school", "income"]]) - unaware.predict(twin[["school", "income"]])
    ).mean()
    assert change < 0.02 * unaware_change
    estimated = model[0].counterfactual(actual, {"sex": "M"})
    assert abs(estimated["income"] - twin["income"]).mean() < 0.06
    pd.testing.assert_frame_equal(estimated.iloc[:, :5], twin.iloc[:, :5], atol=0.05)


def test_additive_weighted_residuals_are_those_of_least_squares():
    X, _ = world(500)
    X["age"] = X["age"] * 1e9 + 1e12
    weight = np.random.default_rng(0).integers(0, 4, len(X))
    model = residuals(intersectional=False).set_output(transform="pandas")
    result = model.fit_transform(X, sample_weight=weight)
    assert list(result) == ["age", "school", "income", "region=north", "region=south"]
    assert result["age"].equals(X["age"])
    for child, parents in PARENTS.items():
        design = pd.get_dummies(X[parents], drop_first=True, dtype=float)
        design = (design - design.mean()) / design.std()
        fitted = LinearRegression().fit(design, X[child], weight).predict(design)
        np.testing.assert_allclose(result[child], X[child] - fitted, atol=1e-8)


def test_a_counterfactual_keeps_the_noise_and_can_be_undone():
    X, _ = world(300)
    X = X.astype({"sex": "category"}).set_axis(np.arange(300) % 7)
    model, before = residuals().fit(X), X.copy()
    twin = model.counterfactual(X, ("F", "b"))
    assert X.equals(before)
    assert twin.dtypes.equals(X.dtypes)
    np.testing.assert_allclose(model.transform(twin), model.transform(X), atol=1e-10)
    own = ((X["sex"] == "M") & (X["race"] == "a")).to_numpy()
    pd.testing.assert_frame_equal(model.counterfactual(twin[own], ("M", "a")), X[own])
    assert model.counterfactual(X[own], ("M", "a")).equals(X[own])


def test_polars_arrays_and_pickles_agree():
    X, _ = world(300)
    model = pickle.loads(pickle.dumps(residuals().fit(X)))
    expected = model.counterfactual(X, {"sex": "F"})
    table = pl.from_pandas(X)
    twin = residuals().fit(table).counterfactual(table, {"sex": "F"})
    pd.testing.assert_frame_equal(twin.to_pandas(), expected)
    by_position = CounterfactualResiduals({5: [4, 0, 2, 3], 4: [0, 1]}, sensitive_columns=[0, 2])
    twin = by_position.fit(X.to_numpy()).counterfactual(X.to_numpy(), {0: "F"})
    assert (twin[:, 0] == "F").all()
    np.testing.assert_allclose(twin[:, 5].astype(float), expected["income"])


def test_by_default_every_column_loses_its_group_mean_and_routing_works():
    X, y = world(600)
    numbers, sex = X[["school", "income"]], X["sex"]
    result = CounterfactualResiduals().fit_transform(numbers, sensitive_features=sex)
    np.testing.assert_allclose(result, numbers - numbers.groupby(sex).transform("mean"))
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(CounterfactualResiduals(), LogisticRegression())
        scores = cross_val_score(model, numbers, y > 3, params={"sensitive_features": sex})
    assert scores.mean() > 0.6


def test_rows_without_a_group_do_not_move_the_others():
    X, _ = world(300)
    sex, model = X["sex"].where(X.index >= 50), CounterfactualResiduals(missing_groups="ignore")
    result = model.fit_transform(X[["school"]], sensitive_features=sex)
    known = model.fit_transform(X[["school"]][50:], sensitive_features=sex[50:])
    np.testing.assert_allclose(result[50:], known)
    with pytest.raises(ValueError, match="No training row had"):
        model.transform(X[["school"]], sensitive_features=sex)


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        (None, "'region' is not numeric"),
        (["income"], "must be a dict"),
        ({"sex": ["income"]}, "keys are the descendants"),
        ({"income": ["gender"]}, "names 'gender', but the features are"),
        ({"income": None}, "names None, but the features are"),
        ({"income": "school"}, "nothing would be removed"),
        ({"income": ["school", "sex"], "school": ["income"]}, "cycle"),
    ],
)
def test_a_bad_graph_is_refused(parents, message):
    model = CounterfactualResiduals(parents, sensitive_columns=SENSITIVE)
    with pytest.raises(ValueError, match=message):
        model.fit(world(100)[0])
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("F", "a value for each"),
        ({"gender": "F"}, "a value for each"),
        ({"sex": "female"}, "never 'female'"),
        (("F", "c"), "No training row had"),
    ],
)
def test_an_unknown_counterfactual_group_is_refused(group, message):
    X, _ = world(200)
    X = X[(X["sex"] == "M") | (X["race"] != "c")]
    with pytest.raises(ValueError, match=message):
        residuals().fit(X).counterfactual(X, group)


def test_weights_reach_a_pipeline():
    X, _ = world(300)
    weight = np.random.default_rng(0).random(len(X))
    pipeline = make_pipeline(PolynomialFeatures(1), LinearRegression())
    np.testing.assert_allclose(
        residuals(estimator=pipeline).fit_transform(X, sample_weight=weight),
        residuals().fit_transform(X, sample_weight=weight),
        atol=1e-9,
    )


def test_a_counterfactual_sets_the_sensitive_column_however_it_is_spelt():
    X, _ = world(100)
    sex = X["sex"].rename("Sex")
    model = CounterfactualResiduals({"school": ["Sex"]}).fit(X, sensitive_features=sex)
    assert (model.counterfactual(X, "M", sensitive_features=sex)["sex"] == "M").all()


def test_a_parent_that_could_be_a_feature_or_the_group_is_refused():
    X, _ = world(100)
    numbers, sex = X[["age", "school"]].to_numpy(), pd.DataFrame(X["sex"].to_numpy())
    with pytest.raises(ValueError, match="both a column of X and a sensitive feature"):
        CounterfactualResiduals({1: [0]}).fit(numbers, sensitive_features=sex)
    assert CounterfactualResiduals().fit(numbers, sensitive_features=sex).descendants_ == [0, 1]


def test_gaps_and_restated_groups_keep_the_counterfactual_promise():
    X, _ = world(2000)
    X = X.assign(income=X["income"].mask(np.arange(2000) % 4 == 0), is_male=X["sex"] == "M")
    model = CounterfactualResiduals({"income": ["sex", "age"]}, sensitive_columns="sex")
    with pytest.warns(UserWarning, match="'is_male' only restate"):
        residuals = model.fit_transform(X)
    other = model.counterfactual(X, "M")
    assert other["is_male"].all()
    assert other["income"].isna().equals(X["income"].isna())
    np.testing.assert_allclose(model.transform(other), residuals, atol=1e-9)


def test_a_parent_with_many_levels_needs_no_square_matrix():
    X, _ = world(15_000)
    X["region"] = pd.Categorical(np.arange(len(X)) % 3000)
    weight = np.random.default_rng(0).uniform(0.1, 2, len(X))
    model = CounterfactualResiduals({"income": ["sex", "age", "region"]}, sensitive_columns="sex")
    tracemalloc.start()
    model.fit(X.assign(age=X["age"] * 1e9 + 1e12), sample_weight=weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 8 / 4

    # Frisch and Waugh: take each region's mean from every column, and regress what is left.
    numbers = X[["income", "age"]].assign(male=X["sex"] == "M").to_numpy(float)
    by_region = np.arange(len(X)) % 3000
    means = [np.bincount(by_region, weight * x) / np.bincount(by_region, weight) for x in numbers.T]
    within = numbers - np.transpose(means)[by_region]
    expected = LinearRegression().fit(within[:, 1:], within[:, 0], weight).predict(within[:, 1:])
    found = model.transform(X.assign(age=X["age"] * 1e9 + 1e12))[:, [2]].toarray()[:, 0]
    np.testing.assert_allclose(found, within[:, 0] - expected, atol=1e-8)


def test_the_columns_are_listed_once_and_not_for_each_descendant(monkeypatch):
    calls = []
    monkeypatch.setattr(
        "fairtrain.causal.equations.numeric_positions",
        lambda schema: calls.append(schema) or list(range(schema["width"])),
    )
    X = np.random.default_rng(0).normal(size=(20, 50))
    CounterfactualResiduals().fit_transform(X, sensitive_features=np.arange(20) % 2)
    assert 0 < len(calls) < 5
