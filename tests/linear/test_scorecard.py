"""The scorecard: its bins, its shapes and its table."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.populations import Population
from fairtrain import (
    BoundNotMetError,
    FairLogisticRegression,
    FairnessWarning,
    FairScorecardClassifier,
    Parity,
    datasets,
    plot_scorecard,
)
from fairtrain.metrics import parity_difference

SPECIAL = {"months": [999, -1], "town": "town 3"}


def applicants(n_rows=3000, seed=0):
    """Income lowers the risk and is a proxy of the group; 999 months means no delay on record."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n_rows)
    income, months = rng.normal(size=n_rows) + 1.5 * group, rng.integers(40, size=n_rows)
    debt, town = rng.normal(size=n_rows) - group, rng.zipf(1.4, n_rows) % 60
    no_record, no_debt = rng.random((2, n_rows)) < 0.1
    risk = -0.4 * income + np.where(no_debt, 1.5, debt) + np.sin(town)
    risk += np.where(no_record, -1, 0.08 * (months - 20))
    columns = {
        "income": income,
        "town": np.where(rng.random(n_rows) < 0.05, None, [f"town {k}" for k in town]),
        "months": np.where(no_record, 999, months),
        "debt": np.where(no_debt, np.nan, debt),
        "job": rng.choice(["clerk", "nurse", "$x^2$"], n_rows),
    }
    return pd.DataFrame(columns), (rng.random(n_rows) < expit(risk)).astype(int), group


def fitted(data=None, **parameters):
    X, y, group = data or applicants()
    model = FairScorecardClassifier(**{"special_values": SPECIAL, **parameters})
    return model.fit(X, y, sensitive_features=group)


def memberships(table, X):
    """Which rows of the table each applicant falls in, by its printed rules alone."""
    found = np.zeros((len(X), len(table)), dtype=bool)
    found[:, 0] = True
    for column, bins in table[1:].groupby("column"):
        values = X[column].astype(object).where(X[column].notna(), "<missing>")
        is_listed = values.isin(bins["values"].sum())
        for row, held in bins.iterrows():
            found[:, row] = values.isin(held["values"]) | ("<other>" in held["values"]) & ~is_listed
            if not np.isnan(held.lower):
                found[:, row] = X[column].between(held.lower, held.upper, "left") & ~is_listed
        assert (found[:, bins.index].sum(axis=1) == 1).all()
    return found


def intervals(model, column):
    return model.points_.query("column == @column").dropna(subset="lower")


@pytest.mark.parametrize(
    "parameters",
    [{}, {"favorable_label": 0, "selection_rate": 0.7}, {"pos_label": 0, "threshold": 0.6}],
)
def test_scoring_by_hand_gives_the_decisions_and_the_odds(parameters):
    model = fitted(base_score=500, base_odds=10, points_to_double=40, **parameters)
    table, X = model.points_, applicants(600, seed=1)[0]
    X.loc[:4, ["town", "job"]], X.loc[5:9, ["income", "job"]], X.loc[10, "months"] = "new", None, -1
    edges = intervals(model, "income").lower[1:].to_numpy()
    X.loc[20 : 19 + len(edges), "income"] = edges
    totals, favourable = memberships(table, X) @ table.points, 0 if parameters else 1
    np.testing.assert_allclose(totals, model.total_points(X))
    np.testing.assert_array_equal(totals > model.cutoff_points_, model.predict(X) == favourable)
    chances = model.predict_proba(X)[:, favourable]
    np.testing.assert_allclose(chances / (1 - chances), 10 * 2 ** ((totals - 500) / 40))


def test_the_table_describes_the_training_rows_and_the_model_without_the_bound():
    X, y, _ = applicants()
    model = fitted(favorable_label=0)
    bins = model.points_[1:].query("share > 0")
    inside = memberships(model.points_, X)[:, bins.index]
    np.testing.assert_allclose(bins.share, inside.mean(axis=0))
    np.testing.assert_allclose(bins.favorable_rate, (1 - y) @ inside / inside.sum(axis=0))
    free = fitted(favorable_label=0, max_difference=1.0).points_
    np.testing.assert_allclose(model.points_.points_without_bound, free.points)
    assert model.coef_names_.tolist() == (bins.column + "=" + bins.bin).tolist()


def test_labels_that_leave_the_points_direction_open_are_pointed_out():
    X, y, group = applicants(600)
    data = X, np.where(y, "denied", "approved"), group
    with pytest.warns(FairnessWarning, match="More points favour 'denied'"):
        fitted(data).total_points(X)
    model = fitted(data, favorable_label="approved")
    assert (model.predict(X)[model.total_points(X) > model.cutoff_points_] == "approved").all()


def test_trends_hold_at_several_cut_offs():
    X, y, group = data = applicants()
    policy = [Parity(max_difference=0.08, cutoffs=[0.3, 0.5])]
    model = fitted(data, constraints=policy, favorable_label=0, selection_rate=0.7)
    totals = model.total_points(X)
    assert reversals(model) == 0
    for share in (0.3, 0.5, 0.7):
        approved = totals > np.quantile(totals, 1 - share)
        assert parity_difference(y, approved.astype(int), sensitive_features=group) <= 0.081


def test_monotone_points_are_the_most_likely_ones():
    X, y, group = applicants(600)
    X = X[["income", "months", "job"]]
    options = {"monotone_constraints": {"income": 1, "months": 1}, "special_values": [999]}
    model = fitted((X, y, group), C=np.inf, max_difference=1.0, **options)
    inside = memberships(model.points_, X)
    points = cp.Variable(inside.shape[1])
    rising = [cp.diff(points[intervals(model, x).index.to_numpy()]) >= 0 for x in X.columns[:2]]
    loss = cp.sum(cp.logistic(cp.multiply(1 - 2 * y, inside @ points)))
    cp.Problem(cp.Minimize(loss), rising).solve(cp.CLARABEL)
    np.testing.assert_allclose(model.decision_function(X), inside @ points.value, atol=2e-3)


def reversals(model):
    """The most points by which two bins of one column have changed places."""
    worst = 0.0
    for _, bins in model.points_[1:].query("share > 0").groupby("column"):
        now, free = (x[:, None] - x for x in bins[["points", "points_without_bound"]].T.to_numpy())
        worst = max(worst, now[free < -1e-9].max(initial=0))
    return worst


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from(["demographic_parity", "equal_opportunity", "equalized_odds"]),
    st.sampled_from([-1, 1]),
    st.sampled_from([0, 1]),
    st.booleans(),
)
def test_bounds_trends_and_signs_all_hold(seed, criterion, sign, pos_label, keep_trends):
    X, y, group = data = applicants(1500, seed)
    shapes = {"monotone_constraints": {"income": sign}, "keep_trends": keep_trends}
    model = fitted(data, criterion=criterion, max_difference=0.05, pos_label=pos_label, **shapes)
    rules = {"sensitive_features": group, "criterion": criterion, "pos_label": pos_label}
    assert parity_difference(y, model.predict(X), **rules) <= 0.05
    assert (sign * np.diff(intervals(model, "income").points) >= 0).all()
    assert not keep_trends or reversals(model) == 0


def test_the_bound_reverses_a_proxy_only_without_keep_trends():
    kept, free = (fitted(keep_trends=flag) for flag in (True, False))
    assert reversals(kept) == 0 and reversals(free) > 10
    X, y, _ = applicants(seed=1)
    assert roc_auc_score(y, kept.decision_function(X)) > 0.7


def test_ties_do_not_meet_the_bound_by_selecting_fewer():
    rng, group = np.random.default_rng(0), np.arange(4000) % 2
    X = np.column_stack([rng.random(4000) < 0.1 + 0.7 * group, np.arange(4000) % 8 < 2])
    data = X.astype(float), rng.random(4000) < 0.1 + X @ [0.4, 0.3], group
    policy = {"selection_rate": 0.5, "special_values": None}
    assert fitted(data, max_difference=1.0, **policy).selection_rate_ > 0.44
    with pytest.raises(BoundNotMetError, match=r"same score that only 25\.0%") as caught:
        fitted(data, **policy)
    assert "keep_trends=False" in str(caught.value)


def test_the_bins_do_not_learn_a_small_groups_rows():
    population = Population(4, (0.8, 0.12, 0.05, 0.02, 0.01), "linear", 0.4)
    new, gaps = population.reference(), []
    for seed in range(3):
        rows = population.draw(10_000, seed)
        model = fitted((rows.X, rows.y, rows.groups), special_values=None, keep_trends=False)
        gaps.append(parity_difference(new.y, model.predict(new.X), sensitive_features=new.groups))
    assert np.mean(gaps) < 0.09


def test_a_certified_bound_holds_on_new_rows():
    model = fitted(applicants(12_000), max_difference=0.08, confidence=0.9)
    X, y, group = applicants(20_000, seed=1)
    assert 0 < parity_difference(y, model.predict(X), sensitive_features=group) < 0.08


def test_a_special_value_is_off_the_scale_and_has_its_own_bin():
    (X, y, group), (X_new, y_new, _) = applicants(), applicants(seed=1)
    model = fitted(max_difference=1.0, monotone_constraints={"months": 1})
    table = model.points_.set_index(["column", "bin"]).sort_index().points
    assert table["months", "999"] < -15 and table["months", "-1"] == 0
    assert table["debt", "<missing>"] > 30 and ("town", "town 3") in table
    linear = FairLogisticRegression(max_difference=1.0).fit(X, y, sensitive_features=group)
    assert model.score(X_new, y_new) > linear.score(X_new, y_new) + 0.02


def test_noise_is_smoothed_and_a_real_jump_is_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 100, (4000, 2)), columns=["slope", "jump"])
    y = rng.random(4000) < expit(0.02 * X.slope + 3 * (X.jump >= 70) - 2)
    model = fitted((X, y, np.arange(4000) % 2), max_difference=1.0, special_values=None)
    slope, jump = (intervals(model, column) for column in X)
    assert len(slope) == 10 and (np.diff(slope.points) > 0).all()
    steps = pd.Series(np.diff(jump.points), jump.lower[1:]) * np.log(2) / 20
    assert steps.pop(70) == pytest.approx(3, abs=0.35) and steps.abs().max() < 0.3


def test_many_levels_share_a_few_bins_unless_they_are_noise():
    X, y, group = applicants()
    X["branch"] = [f"branch {row % 100}" for row in range(3000)]
    table = fitted((X, y, group), max_difference=1.0, max_bins=4).points_
    assert len(table.query("column == 'town' and share > 0")) == 4 + 2  # special, and missing
    assert (table.query("column == 'branch'").points.abs() < 10).all()


def test_single_precision_finds_the_same_bins():
    X, y, group = applicants()
    X = X[["income", "debt"]].round(1).assign(code=np.where(np.arange(3000) % 7, 0.7, 99.9))
    model = fitted((X, y, group), special_values=99.9)
    np.testing.assert_array_equal(model.total_points(X.astype("float32")), model.total_points(X))


def test_columns_that_never_vary_leave_the_base_points():
    X, y, group = applicants(200)
    model = fitted((X.assign(income=1.0)[["income"]], y, group), special_values=None)
    assert len(model.points_) == 1
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], y.mean())


def test_it_ranks_the_taiwan_table_better_than_the_linear_learner():
    credit = datasets.load_credit_default()
    X, y, age = credit.data, credit.target, credit.sensitive_features["age_group"]
    policy = {"min_ratio": 0.95, "favorable_label": 0, "selection_rate": 0.7}
    ours, linear = (
        kind(**policy).fit(X[::2], y[::2], sensitive_features=age[::2]).decision_function(X[1::2])
        for kind in (FairScorecardClassifier, FairLogisticRegression)
    )
    assert roc_auc_score(y[1::2], ours) > roc_auc_score(y[1::2], linear) + 0.03


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"special_values": {"month": 999}}, "special_values names 'month'.*'months'"),
        ({"special_values": ["999"]}, "finite numbers"),
        ({"special_values": {"debt": np.nan}}, "'debt'.*Missing values always"),
        ({"monotone_constraints": {"job": 1}}, "holds categories"),
        ({"max_bins": 1}, "max_bins"),
        ({"base_odds": 0}, "base_odds"),
        ({"points_to_double": -20}, "points_to_double"),
        ({"keep_trends": "no"}, "keep_trends"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fitted(applicants(200), **parameters)


def test_the_plot_shows_both_models_and_keeps_text_as_text():
    model = fitted()
    figure = plot_scorecard(model, ["income", "job"])
    figure.canvas.draw()
    income, job = figure.axes
    drawn = {line.get_label(): line.get_xdata() for line in income.lines}
    bins = intervals(model, "income")
    np.testing.assert_array_equal(drawn["with the bound"], bins.points)
    np.testing.assert_array_equal(drawn["without the bound"], bins.points_without_bound)
    assert r"\$x^2\$" in [label.get_text() for label in job.get_yticklabels()]
    pyplot.close(figure)
    with pytest.raises(ValueError, match=r"'income'.*'incom'"):
        plot_scorecard(model, ["incom"])
