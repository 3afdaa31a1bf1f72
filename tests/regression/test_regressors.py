"""The two regressors, against scikit-learn, SciPy and new rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV

from fairtrain import (
    BoundNotMetError,
    FairGradientBoostingRegressor,
    FairLinearRegression,
    FairnessWarning,
    Parity,
)
from fairtrain.data.sample import Sample
from fairtrain.optimize.deviance import Deviance
from tests.regression.rows import largest_ks, rates_in_top, workers

ROWS, NEW = workers(4000), workers(12_000, seed=1)
boosted = partial(FairGradientBoostingRegressor, n_estimators=40, learning_rate=0.2)
both = pytest.mark.parametrize("learner", [FairLinearRegression, boosted], ids=["linear", "trees"])


def fit(model, y=ROWS.pay, X=ROWS.X, weight=None):
    return model.fit(X, y, weight, sensitive_features=ROWS.group)


@pytest.mark.parametrize("power", [0, 1, 1.3, 2])
def test_the_loss_is_scikit_learns_deviance_with_its_slope(power):
    rng = np.random.default_rng(0)
    y, scores = 50 * (rng.poisson(1, 40) + 0.1 * (power == 2)), rng.normal(size=40)
    loss = Deviance.of(sample := Sample(y > 1, rng.random(40), [], target=y), power)
    raw = loss.origin + loss.unit * scores
    expected = [
        mean_tweedie_deviance(y, x, sample_weight=sample.weight, power=power)
        for x in (np.exp(raw) if power else raw, np.full(40, loss.mean))
    ]
    losses, slopes = loss.by_row(scores, sample)
    assert np.average(losses, weights=sample.weight) == pytest.approx(expected[0] / expected[1] / 2)
    up, down = (loss.by_row(scores + step, sample)[0] for step in (1e-6, -1e-6))
    np.testing.assert_allclose(slopes, (up - down) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("alpha", [0, 300])
def test_without_a_bound_it_is_ridge_regression(alpha):
    weight = 0.5 + np.arange(4000) % 3
    ours = fit(FairLinearRegression(1.0, alpha=alpha), weight=weight)
    ridge = Ridge(alpha).fit(ROWS.X, ROWS.pay, weight)
    np.testing.assert_allclose(ours.predict(NEW.X), ridge.predict(NEW.X), atol=1e-5)


def test_the_linear_bound_is_exact_and_beats_a_random_search():
    model = fit(FairLinearRegression())
    assert model.train_difference_ <= 0.05
    assert model.train_difference_ == pytest.approx(largest_ks(model.predict(ROWS.X), ROWS.group))
    tried = (model.coef_ + np.random.default_rng(0).normal(size=(300, 6)) * 0.6) @ ROWS.X.T
    fair = [x for x in tried if largest_ks(x, ROWS.group) <= 0.05]
    best = max(np.corrcoef(x, ROWS.pay)[0, 1] ** 2 for x in fair)
    assert model.score(ROWS.X, ROWS.pay) > best - 0.005


@both
def test_the_bound_carries_over_to_new_rows_and_the_mean_is_right(learner):
    weight = 0.5 + (ROWS.X[:, 5] > 0) / 4
    model = fit(learner(), weight=weight)
    assert (
        largest_ks(model.predict(NEW.X), NEW.group) < 0.08 < 0.3 < largest_ks(NEW.signal, NEW.group)
    )
    assert model.score(NEW.X, NEW.pay) > 0.4
    assert np.average(model.predict(ROWS.X) - ROWS.pay, weights=weight) == pytest.approx(
        0, abs=1e-6
    )


@both
def test_the_units_of_y_do_not_matter(learner):
    expected = fit(learner(0.08)).predict(ROWS.X)
    for origin, unit in [(0, 1e-12), (1e12, 1e6)]:
        found = fit(learner(0.08), origin + unit * ROWS.pay).predict(ROWS.X)
        np.testing.assert_allclose((found - origin) / unit, expected, atol=1e-3)


def test_columns_of_noise_do_not_close_the_gap():
    rng = np.random.default_rng(3)
    X, X_new = (np.hstack([x.X, rng.normal(size=(len(x.X), 200))]) for x in (ROWS, NEW))
    assert largest_ks(fit(FairLinearRegression(), X=X).predict(X_new), NEW.group) < 0.08


@both
def test_shrinking_is_no_way_to_meet_the_bound(learner):
    """The one feature is the group, so any slope at all keeps the whole gap."""
    X, y = ROWS.group[:500, None] * 1.0, ROWS.pay[:500]
    with pytest.warns(FairnessWarning, match="same prediction.*under a tenth"):
        model = learner(0.1, use_sensitive_columns=True).fit(X, y, sensitive_features=X[:, 0])
    assert np.unique(model.predict(X)) == pytest.approx([y.mean()])


def test_on_a_few_categories_the_proxy_gets_a_weight_of_exactly_zero():
    X = ROWS.X[:, [0, 4, 5]] > 0.3
    model = fit(FairLinearRegression(), X=X)
    assert model.coef_[0] == 0 and largest_ks(model.predict(X), ROWS.group) <= 0.05
    np.testing.assert_allclose(model.coef_[1:], Ridge().fit(X[:, 1:], ROWS.pay).coef_, rtol=1e-3)


@pytest.mark.parametrize("seed", [0, 2, 7])
def test_trees_move_skewed_predictions_too(seed):
    y, y_new = (np.exp((x.pay - 40) / 10) for x in (ROWS, NEW))
    model = fit(FairGradientBoostingRegressor(n_estimators=100, random_state=seed), y)
    assert largest_ks(model.predict(NEW.X), NEW.group) < 0.08
    assert model.score(NEW.X, y_new) > 0.15


def test_monotone_trees_flatten_the_columns_that_stand_for_the_group():
    rng = np.random.default_rng(0)
    group, X = rng.random(6000) < 0.5, rng.normal(size=(6000, 3))
    X[:, :2] += group[:, None]
    y = X.sum(axis=1) + rng.normal(size=6000)
    model = FairGradientBoostingRegressor(monotone_constraints=[1, 1, 1], n_estimators=100)
    model.fit(X, y, sensitive_features=group)
    assert model.score(X, y) > 0.8 * Ridge().fit(X[:, 2:], y).score(X[:, 2:], y)


def test_faint_coefficients_do_not_pass_for_ties():
    with pytest.warns(FairnessWarning, match="same prediction.*too small for alpha"):
        model = fit(FairLinearRegression(), X=ROWS.X * 1e-7)
    assert not model.coef_.any()


@both
def test_a_bound_far_under_chance_names_the_group_and_the_level(learner):
    group = np.where(np.arange(4000) < 30, "few", ROWS.group)
    with pytest.warns(FairnessWarning) as caught:
        learner(0.02).fit(ROWS.X, ROWS.pay, sensitive_features=group)
    assert any("'few' has 30 rows" in str(x.message) and "0.16" in str(x.message) for x in caught)


@pytest.mark.parametrize(("favorable", "sign"), [("high", 1), ("low", -1)])
def test_listed_shares_count_the_favourable_end(favorable, sign):
    policy = Parity(min_ratio=0.9, cutoffs=[0.1, 0.2])
    model = fit(FairLinearRegression(constraints=policy, favorable=favorable))
    scores = sign * model.predict(ROWS.X)
    ratios = [min(x) / max(x) for x in (rates_in_top(scores, ROWS.group, k) for k in (0.1, 0.2))]
    assert 0.9 <= model.requirements_["ratio"].item() == pytest.approx(min(ratios))


def test_a_group_may_be_better_off_than_the_reference():
    """Group 1 has the higher predictions."""
    policy, free = Parity(reference=1, max_difference=0.05), fit(FairLinearRegression(1.0))
    prices = fit(FairLinearRegression(constraints=policy, favorable="low"))
    np.testing.assert_allclose(prices.coef_, free.coef_)
    pay = fit(FairLinearRegression(constraints=policy, favorable="high")).predict(ROWS.X)
    cuts = np.sort(pay)[:, None]
    leads = (pay[ROWS.group == 1] > cuts).mean(axis=1) - (pay[ROWS.group == 0] > cuts).mean(axis=1)
    assert 0.03 < leads.max() <= 0.05


def test_rows_of_known_group_refuse_estimates_that_are_wrong_at_some_cutoff():
    chance = 1 / (1 + np.exp(-2 * np.random.default_rng(0).normal(2 * NEW.group - 1)))
    chance[:400] = NEW.group[:400]
    model = FairLinearRegression(constraints=Parity(probabilities=["a", "b"]))
    chances, X = pd.DataFrame({"a": 1 - chance, "b": chance}), NEW.X.copy()
    model.fit(X, NEW.pay, sensitive_features=chances)
    assert largest_ks(model.predict(ROWS.X), ROWS.group) < 0.08
    X[:400, 4] += 2 * NEW.group[:400] - 1
    with pytest.raises(BoundNotMetError, match="400 rows of known group"):
        model.fit(X, NEW.pay, sensitive_features=chances)


def test_groups_are_compared_within_strata_in_a_search():
    X = pd.DataFrame(ROWS.X).add_prefix("x").assign(sex=ROWS.group, senior=ROWS.X[:, 1] > 0.3)
    model = FairLinearRegression(constraints=Parity(by="sex", within="senior", max_difference=0.06))
    search = GridSearchCV(model, {"sensitive_columns": ["sex"]}, cv=2, error_score="raise")
    pay = search.fit(X, ROWS.pay).predict(X)
    gaps = [largest_ks(pay[rows], ROWS.group[rows]) for rows in (X.senior, ~X.senior)]
    assert 0.06 >= search.best_estimator_.train_difference_ == pytest.approx(max(gaps))
    assert search.best_score_ > 0.4


@both
def test_monotone_constraints_hold_against_the_bound(learner):
    """Without one, the second column turns negative to offset the first."""
    grid = np.repeat(NEW.X[:30], 20, axis=0)
    grid[:, 1] = np.tile(np.linspace(-3, 3, 20), 30)
    free, held = (fit(learner(0.06, monotone_constraints=[0, x, 0, 0, 0, 0])) for x in (0, 1))
    falls = [np.diff(model.predict(grid).reshape(30, 20)).min() for model in (free, held)]
    assert falls[0] < -0.1 and falls[1] >= -1e-9
    assert held.score(NEW.X, NEW.pay) > 0.35


@both
def test_a_certified_bound_holds_on_new_rows(learner):
    model = fit(learner(0.15, confidence=0.95))
    assert largest_ks(model.predict(NEW.X), NEW.group) < 0.15
    assert model.score(NEW.X, NEW.pay) > 0.45


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("gamma", 2), ("tweedie", 1.5)])
def test_claims_are_one_lightgbm_model_with_the_right_total(loss, power):
    rng = np.random.default_rng(0)
    counts, sizes = (
        [draw(np.exp(x.signal / 3)) for x in (ROWS, NEW)]
        for draw in (rng.poisson, lambda mean: rng.gamma(4, 200 * mean))
    )
    y, y_new = {1: counts, 2: sizes}.get(power, [a * b for a, b in zip(counts, sizes, strict=True)])
    exposure = rng.uniform(0.5, 1, 4000)
    model = fit(boosted(loss=loss), y, weight=exposure)
    prices = model.predict(NEW.X)
    assert exposure @ model.predict(ROWS.X) == pytest.approx(exposure @ y)
    assert largest_ks(prices, NEW.group) < 0.08
    assert d2_tweedie_score(y_new, prices, power=power) > 0.12
    np.testing.assert_allclose(model.booster_.predict(NEW.X[:50]), prices[:50])


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, ["high", "low"] * 2000, "y must hold numbers"),
        ({}, np.r_[np.nan, ROWS.pay[1:]], "y is missing or infinite in 1 rows"),
        ({}, np.arange(4000).astype("timedelta64[D]"), "durations"),
        ({"loss": "gamma"}, ROWS.label, "above 0"),
        ({"loss": "poisson"}, ROWS.signal, "at least 0"),
        ({"loss": "huber"}, ROWS.pay, "loss must be"),
        ({"constraints": Parity("equalized_odds")}, ROWS.pay, "only demographic_parity"),
        ({"constraints": Parity(min_ratio=0.8)}, ROWS.pay, "needs the favourable shares"),
        ({"constraints": Parity(cutoffs=[0.2])}, ROWS.pay, 'favorable="high"'),
        ({"constraints": Parity(reference=1)}, ROWS.pay, 'favorable="high"'),
        ({"constraints": Parity(), "max_difference": 0.1}, ROWS.pay, "either constraints or"),
    ],
)
def test_what_has_no_meaning_is_refused(settings, y, message):
    with pytest.raises(ValueError, match=message):
        fit(FairGradientBoostingRegressor(**settings), y)


def test_every_cutoff_reports_no_ratio():
    assert fit(FairLinearRegression()).requirements_["ratio"].isna().all()


def test_the_loss_that_is_suggested_takes_the_rows():
    with pytest.raises(ValueError, match=r"are not\. 'squared_error' takes"):
        fit(boosted(loss="tweedie"), ROWS.signal)
    with pytest.raises(ValueError, match=r"are not\. 'tweedie' takes"):
        fit(boosted(loss="gamma"), ROWS.signal.clip(0))


def test_a_warning_names_the_monotone_constraints_that_leave_nothing():
    X = ROWS.X[:, [0, 4]]
    with pytest.warns(FairnessWarning, match="column with monotone_constraints"):
        fit(boosted(monotone_constraints=[1, 0]), X[:, 0], X)
