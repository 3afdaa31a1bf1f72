"""A bound on the probabilities of groups reaches the true groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks.probabilities import population, trial
from fairtrain import BoundNotMetError, FairLogisticRegression, FairnessWarning, Parity

pytestmark = pytest.mark.filterwarnings("error::fairtrain.FairnessWarning")
BY_CHANCE = Parity(probabilities=["p0", "p1"], reference="p0", min_ratio=0.9)


def fit(X, y, chances, requirement=BY_CHANCE, **parameters):
    model = FairLogisticRegression(constraints=[requirement], selection_rate=0.6, **parameters)
    return model.fit(X, y, sensitive_features=chances)


@pytest.mark.parametrize("neighbourhood", ["none", "loose", "five loose", "tract"])
@pytest.mark.parametrize(("learner", "n_groups"), [("linear", 3), ("boosting", 2)])
def test_the_true_ratio_is_near_the_bound(learner, n_groups, neighbourhood):
    assert 0.88 <= trial(learner, 20_000, n_groups, neighbourhood, 7)["true ratio"] <= 0.97


def test_the_estimates_are_the_weighted_mean_and_least_squares():
    X, y, chances, _ = population(5000, 2, "none", 0)
    model = fit(X, y, chances.round(2))
    approved, P = model.predict(X), chances.round(2).to_numpy()
    weighted, regression = approved @ P / P.sum(axis=0), np.linalg.lstsq(P, approved * 1.0)[0]
    report = model.requirements_
    np.testing.assert_allclose(report["ratio"], [x[1] / x[0] for x in (weighted, regression)])
    assert report["requirement"].str.endswith("estimate").all()
    assert report["note"].str.contains("assume").all()


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
def test_only_the_neighbourhood_is_left_out_of_a_wide_table(container):
    X, y, chances, _ = population(5000, 2, "close", 0)
    noise = np.random.default_rng(0).random((5000, 310)) < 0.01
    with pytest.warns(FairnessWarning, match=r"The columns '?x?5'? follow"):
        fit(container(np.hstack([X, noise])), y, chances)


def test_rows_of_known_group_refuse_estimates_that_are_wrong():
    X, y, chances, group = population(20_000, 2, "none", 1)
    known = np.arange(20_000) < 1000
    chances[known] = np.eye(2)[group[known]]
    fit(X, y, chances)
    X.loc[known & (group == 1), "x0"] -= 2
    with pytest.raises(BoundNotMetError, match=r"cannot tell.*1,000 rows of known group"):
        fit(X, y, chances)


def test_rows_without_probabilities_stay_in_the_loss():
    X, y, chances, _ = population(5000, 2, "none", 0)
    chances[:500] = np.nan
    with pytest.raises(ValueError, match="missing in 500 of 5000"):
        fit(X, y, chances)
    model = fit(X, y, chances, missing_groups="ignore")
    rates = np.linalg.lstsq(chances[500:], model.predict(X[500:]) * 1.0)[0]
    assert model.train_ratio_ == pytest.approx(rates[1] / rates[0])
    assert model.selection_rate_ == 0.6


@pytest.mark.parametrize(
    ("spoil", "parameters", "cause"),
    [
        (lambda p: 100 * p, {}, "sums to 100"),
        (lambda p: p * [1, 0.5], {}, "sum to 1"),
        (lambda p: p.astype(str) + "%", {}, "must be numbers"),
        (lambda p: 0.2 * p + 0.4, {}, "almost nothing"),
        (lambda p: p, {"confidence": 0.9}, "confidence cannot"),
        (lambda p: p, {"requirement": Parity()}, r"Parity\(probabilities"),
    ],
)
def test_useless_probabilities_name_the_cause(spoil, parameters, cause):
    X, y, chances, _ = population(3000, 2, "none", 0)
    with pytest.raises(ValueError, match=cause):
        fit(X, y, spoil(chances), **parameters)
