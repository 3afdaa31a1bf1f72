"""The bound is met by a change in the ranking, and by nothing that the user did not mean."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.data import real
from fairtrain import (
    BoundNotMetError,
    FairLogisticRegression,
    FairnessWarning,
    FairScorecardClassifier,
)
from fairtrain.metrics import parity_difference, parity_ratio


def population(seed, n_rows, intercept=-0.5):
    rng = np.random.default_rng(seed)
    groups, X = rng.integers(2, size=n_rows), rng.normal(size=(n_rows, 5))
    X[:, :2] += groups[:, None] * [0.9, 0.5]
    return X, rng.random(n_rows) < expit(X @ [1, 0.3, 1, -0.7, 0] + intercept), groups


@pytest.mark.parametrize(
    "settings",
    [
        {"min_ratio": 0.9},
        {"min_ratio": 0.9, "threshold": 0.2},
        {"min_ratio": 0.95, "threshold": 0.8, "pos_label": False},
        {"criterion": "equalized_odds", "max_difference": 0.02},
    ],
)
def test_probabilities_are_right_in_mean_and_slope(settings):
    X, y, groups = population(0, 20_000, intercept=-2)
    model = FairLogisticRegression(**settings).fit(X, y, sensitive_features=groups)
    assert not np.allclose(model.coef_, LogisticRegression().fit(X, y).coef_, atol=0.05)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.005)
    slope = LogisticRegression(C=1e6).fit(model.decision_function(X)[:, None], y).coef_.item()
    assert slope == pytest.approx(1, abs=0.05)


def test_a_column_of_random_codes_does_not_widen_the_gap_on_new_rows():
    def with_postcodes(seed, n_rows):
        X, y, groups = population(seed, n_rows)
        codes = np.random.default_rng(seed + 99).integers(400, size=n_rows)
        return pd.DataFrame(X).add_prefix("x").assign(code=pd.Categorical(codes)), y, groups

    (X_new, y_new, groups_new), gaps = with_postcodes(1, 50_000), []
    for X, y, groups in (with_postcodes(seed, 5000) for seed in (0, 2, 3, 4, 5, 6)):
        model = FairLogisticRegression(max_difference=0.02).fit(X, y, sensitive_features=groups)
        assert parity_difference(y, model.predict(X), sensitive_features=groups) <= 0.02
        gaps.append(parity_difference(y_new, model.predict(X_new), sensitive_features=groups_new))
    assert np.mean(gaps) < 0.055


@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
@pytest.mark.parametrize("criterion", ["demographic_parity", "accuracy_parity"])
@pytest.mark.parametrize("seed", range(4))
def test_no_model_is_worse_than_a_constant_or_than_chance(seed, criterion):
    X, y, groups = population(seed, 4000, intercept=-5)
    model = FairLogisticRegression(criterion, min_ratio=0.99)
    try:
        model.fit(X[:, :2], y, sensitive_features=groups)
    except BoundNotMetError as error:
        assert "threshold" in str(error)
        return
    decisions = model.predict(X[:, :2])
    assert not parity_ratio(y, decisions, sensitive_features=groups, criterion=criterion) < 0.99
    assert (decisions == y).mean() >= 1 - y.mean()
    assert roc_auc_score(y, model.decision_function(X[:, :2])) >= 0.5


@pytest.mark.parametrize(
    ("units", "intercept", "cause"), [([0, 1, 0, 0, 1], -6, "threshold"), (1e-5, -1.5, r"\bC\b")]
)
def test_a_model_that_selects_nobody_names_the_cause(units, intercept, cause):
    X, y, groups = population(0, 5000, intercept)
    with pytest.warns(FairnessWarning, match=f"same decision.*{cause}"):
        FairLogisticRegression().fit(X * units, y, sensitive_features=groups)


@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
def test_a_search_that_runs_astray_still_gives_sane_probabilities():
    train, _ = real("COMPAS").split(7)
    model = FairLogisticRegression("equalized_odds", 0.02)
    model.fit(train.X, train.y, sensitive_features=train.groups)
    assert log_loss(train.y, model.predict_proba(train.X)) < 0.7


@pytest.mark.parametrize("split", [8, 19])
def test_a_costly_bound_does_not_end_at_overconfident_scores_or_the_constant(split):
    rows = real("COMPAS").split(split)[0]
    model = FairLogisticRegression("equalized_odds")
    model.fit(rows.X, rows.y, sensitive_features=rows.groups)
    assert model.score(rows.X, rows.y) > 1 - rows.y.mean() + 0.015


def test_a_large_table_that_meets_the_bound_gets_the_exact_unconstrained_model():
    X, y, groups = population(0, 30_000)
    model = FairLogisticRegression(max_difference=0.5).fit(X, y, sensitive_features=groups)
    expected = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-6)


def test_far_more_noisy_groups_than_coefficients_take_one_search():
    X, y, _ = population(0, 20_000)
    with pytest.warns(FairnessWarning) as caught:
        model = FairLogisticRegression().fit(X, y, sensitive_features=np.arange(len(y)) % 100)
    assert any("same decision" in str(x.message) for x in caught) and model.n_iter_ < 40


def test_an_exact_unconstrained_model_is_kept_though_a_tiny_group_has_a_row_at_the_cutoff():
    X, y, _ = population(0, 30_000)
    scores = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y).decision_function(X)
    above = np.argsort(np.where(scores > 0, scores, np.inf))
    groups = np.zeros(len(y), dtype=int)
    n_selected = round(40 * (scores > 0).mean())
    groups[above[:n_selected]] = groups[np.argsort(scores)[: 40 - n_selected]] = 1
    with pytest.warns(FairnessWarning, match="One row"):
        model = FairLogisticRegression().fit(X, y, sensitive_features=groups)
    np.testing.assert_array_equal(model.predict(X), scores > 0)


def test_a_large_scorecard_with_no_bound_has_its_points_without_bound():
    X, y, groups = population(0, 30_000)
    model = FairScorecardClassifier(max_difference=1, favorable_label=True)
    points = model.fit(X, y, sensitive_features=groups).points_
    np.testing.assert_array_equal(points["points"], points["points_without_bound"])
