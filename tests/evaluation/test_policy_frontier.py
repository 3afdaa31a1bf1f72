"""Sweeps under constraints, a selection rate, a favourable label and min_group_size."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from fairtrain import (
    BoundNotMetError,
    FairLogisticRegression,
    FairnessWarning,
    Parity,
    compare,
    fairness_frontier,
)
from fairtrain.baselines import ColumnDropClassifier
from fairtrain.metrics import make_parity_scorer, parity_difference, parity_ratio
from tests.contract.storage import foreign_names, largest_container


def applicants(n_rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    chance = rng.beta(0.6, 0.6, n_rows)
    is_b, is_f = rng.random(n_rows) < chance, rng.random(n_rows) < 0.5
    people = pd.DataFrame({"race": np.where(is_b, "b", "a"), "sex": np.where(is_f, "f", "m")})
    people = people.assign(job=rng.choice(["x", "y"], n_rows), p_a=1 - chance, p_b=chance)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["debt", "gaps", "late"])
    X = X.assign(debt=X["debt"] + 0.7 * is_b, gaps=X["gaps"] + 0.5 * is_f)
    return X, (X.sum(axis=1) + rng.logistic(size=n_rows) > 1.5).astype(int), people


X, Y, PEOPLE = applicants()
FOLDS = list(KFold(3).split(X))
ROWS = {"X": X, "y": Y, "sensitive_features": PEOPLE, "cv": FOLDS}
POLICY = [Parity(by="race", reference="a", min_ratio=0.85), Parity(by="sex", max_difference=0.06)]
LENDER = {"constraints": POLICY, "favorable_label": 0, "selection_rate": 0.6}


class Fixed(BaseEstimator):
    """Learns nothing, so its held-out scores are known."""

    def fit(self, X, y, sample_weight=None):
        return self

    def decision_function(self, X):
        return X.sum(axis=1).to_numpy() - 1

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def measured(requirement, **options):
    options = ROWS | {"constraints": [requirement], "favorable_label": 0} | options
    return compare({"fixed": Fixed()}, **options).by_requirement.iloc[0]


@pytest.fixture(scope="module")
def comparison():
    methods = {
        "ours": FairLogisticRegression(**LENDER),
        "drop": (ColumnDropClassifier(**LENDER), "n_dropped", [0, 1]),
    }
    return compare(methods, **ROWS, n_points=5)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([None, "a", "b"]),
    st.sampled_from([None, "job"]),
    st.sampled_from([(), (0.2, 0.9)]),
    st.sampled_from([0, 1]),
)
def test_held_out_gaps_are_those_of_the_requirement(reference, within, cutoffs, favorable):
    fields = {"reference": reference, "within": within, "cutoffs": cutoffs or None}
    found = measured(Parity(by="race", min_ratio=0.8, **fields), favorable_label=favorable)
    scores = pd.Series(Fixed().decision_function(X)) * (2 * favorable - 1)
    from_top = (-scores).groupby(np.arange(len(X)) // 1000).rank(pct=True)
    ratios, strata = [], PEOPLE[within] if within else np.zeros(len(X))
    for selected in [scores > 0, *(from_top <= share for share in cutoffs)]:
        rates = selected.groupby([strata, PEOPLE["race"]]).mean().unstack()
        if reference is None:
            ratios += list(rates.min(axis=1) / rates.max(axis=1))
        else:
            ratios += list(rates.drop(columns=reference).min(axis=1) / rates[reference])
    assert found["ratio"] == pytest.approx(min(ratios))
    assert found["ratio_low"] < found["ratio"] < found["ratio_high"]
    assert found["met"] == (min(ratios) >= 0.8)


def test_every_cutoff_is_the_kolmogorov_smirnov_distance():
    found = measured(Parity(by="race", cutoffs="all"))
    scores, is_b = Fixed().decision_function(X), PEOPLE["race"] == "b"
    expected = stats.ks_2samp(scores[is_b], scores[~is_b]).statistic
    assert found["difference"] == pytest.approx(expected, abs=0.005)
    assert 0.02 < found["difference_high"] - expected < 0.06


def test_probabilities_give_the_worse_estimate_and_say_so():
    found = measured(Parity(probabilities=["p_a", "p_b"]), cv=[(FOLDS[0][1], FOLDS[0][0])])
    chances, approved = PEOPLE[["p_a", "p_b"]][1000:], 1 - Fixed().predict(X[1000:])
    assert found["difference"] == pytest.approx(np.ptp(np.linalg.lstsq(chances, approved)[0]))
    assert found["note"].startswith("These are estimates")


@pytest.mark.parametrize(
    "requirement",
    [Parity(probabilities=["p_a", "p_b"], reference="p_a"), Parity(by="race", cutoffs="all")],
    ids=["probabilities", "every cut-off"],
)
def test_intervals_cover_the_true_gap(requirement):
    """The scores are normal but for the sexes' small shift, so the true gap is known."""
    cut = 1 if requirement.cutoffs is None else 0.6
    truth = np.mean(
        [np.diff(stats.norm.cdf([cut - s - 0.7, cut - s], 0, 3**0.5)) for s in (0, 0.5)]
    )
    covers = []
    for seed in range(30):
        X, y, people = applicants(900, seed)
        found = measured(requirement, X=X, y=y, sensitive_features=people, cv=2)
        covers.append(found["difference_low"] <= truth <= found["difference_high"])
    assert np.mean(covers) >= 0.9


def test_requirements_tighten_together_and_select_meets_them_all(comparison):
    frontier = comparison["ours"]
    table, each = frontier.table, frontier.by_requirement
    assert table["value"][0] == "0, 1" and "0.85, 0.06" in table["value"].tolist()
    assert table["bound_used"].iloc[0] > 1.5 and table["bound_used"].iloc[-1] < 1
    meets = each.groupby("candidate")["met"].all()
    assert meets.equals((table["bound_used"] <= 1).rename_axis("candidate"))
    model = frontier.select()
    chosen = frontier.table.query("used_for_selection").index[0]
    assert chosen == table["precision_of_selected"][meets].idxmax()
    assert model.selection_rate_ == pytest.approx(0.6, abs=0.001)
    assert "multiple" in frontier.plot().get_xlabel()
    with pytest.raises(BoundNotMetError, match=r"n_dropped=1, .* misses demographic_parity by"):
        comparison["drop"].select()


def test_a_stored_frontier_selects_the_same_policy(comparison):
    stored = pickle.dumps(comparison["ours"])
    assert foreign_names(stored) == set() and largest_container(comparison) < 100
    inputs = {"estimator": FairLogisticRegression(**LENDER), "sensitive_features": PEOPLE}
    model = pickle.loads(stored).select(X=X, y=Y, **inputs)
    assert model.constraints == comparison["ours"].select().constraints


def test_under_a_selection_rate_a_random_choice_is_to_be_beaten(comparison):
    table = comparison.table
    random = table.iloc[-1]
    assert random["method"] == "random choice"
    figures = random[["selection_rate", "precision_of_selected", "ratio"]].tolist()
    assert figures == pytest.approx([0.6, 1 - Y.mean(), 1])
    np.testing.assert_allclose(table["selection_rate"], 0.6, atol=0.02)
    assert comparison.at_gap()["note"].str[:7].tolist() == ["between", "not rea", "at its "]
    assert "A random choice of 60% of the rows" in " ".join(str(comparison).split())


def test_a_method_at_another_selection_rate_is_not_matched():
    methods = {"cut": (ColumnDropClassifier(None, 0, selection_rate=0.2), None, None)}
    rows = ROWS | {"sensitive_features": PEOPLE["sex"]}
    with pytest.warns(FairnessWarning, match="'plain' select far from 0.2"):
        result = compare(methods | {"plain": LogisticRegression()}, **rows)
    assert result.at_gap(max_difference=1)["note"][1].startswith("selects 0.3")


def test_the_short_form_counts_the_favourable_decision():
    labels, race = Y.map({0: "repaid", 1: "default"}), PEOPLE["race"]
    model = FairLogisticRegression(min_ratio=0.0, favorable_label="repaid")
    split = {"sensitive_features": race, "cv": FOLDS[:1]}
    found = fairness_frontier(model, X, labels, **split, param_range=[0.0]).table["ratio"][0]
    model.fit(X[1000:], labels[1000:], sensitive_features=race[1000:])
    rates = pd.Series(model.predict(X[:1000]) == "repaid").groupby(race).mean()
    assert found == pytest.approx(rates.min() / rates.max())
    scorer = make_parity_scorer(gap="ratio")
    assert scorer(model, X[:1000], labels[:1000], sensitive_features=race[:1000]) == found


@pytest.mark.parametrize("size", [50, 0.02])
def test_small_groups_are_left_out_of_every_gap_and_named(size):
    decided = Fixed().predict(X)
    race = PEOPLE["race"].mask((X.index < 60) & (decided == 1), "rare")
    rates = pd.Series(decided).groupby(race).mean()[["a", "b"]]
    options = {"sensitive_features": race, "min_group_size": size}
    result = compare({"fixed": Fixed()}, X, Y, **options)
    assert result.table["difference"][0] == pytest.approx(np.ptp(rates))
    assert result.table["accuracy"][0] == pytest.approx((decided == Y).mean())
    assert "left out of the gaps: rare" in " ".join(str(result).split())
    scorer = make_parity_scorer(min_group_size=size)
    for gap, expected in [
        (lambda: parity_difference(Y, decided, **options), np.ptp(rates)),
        (lambda: parity_ratio(Y, decided, **options), rates.min() / rates.max()),
        (lambda: -scorer(Fixed(), X, Y, sensitive_features=race), np.ptp(rates)),
    ]:
        with pytest.warns(FairnessWarning, match="'rare' are under min_group_size"):
            assert gap() == pytest.approx(expected)


def test_a_split_bounds_the_groups_that_are_large_enough_among_all_rows():
    race = PEOPLE["race"].mask(X["late"].rank() > 2700, "late")
    model = FairLogisticRegression(min_group_size=280)
    options = {"sensitive_features": race, "cv": 2, "return_train_score": True}
    frontier = fairness_frontier(model, X, Y, param_range=[0.2], **options)
    assert frontier.table["train_difference"][0] <= 0.2
    assert frontier.select(max_difference=1).min_group_size == 280


def test_a_column_that_is_only_a_stratum_is_not_the_group():
    table = X.assign(job=(PEOPLE["job"] == "x") * 1.0)
    policy = [Parity(by="sex", within="job")]
    result = compare({"fixed": Fixed()}, **ROWS | {"X": table}, constraints=policy)
    assert not result.table["needs_group"].any()


def test_methods_with_different_constraints_need_those_to_measure_by():
    methods = {
        k: FairLogisticRegression(constraints=[x]) for k, x in zip("ab", POLICY, strict=True)
    }
    with pytest.raises(ValueError, match="differ in constraints"):
        compare(methods, **ROWS)
    with pytest.raises(ValueError, match="Give either constraints"):
        compare(methods, **ROWS, constraints=POLICY, criterion="equalized_odds")
