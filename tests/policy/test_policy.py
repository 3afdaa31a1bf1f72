"""What each part of a policy means, and how it fails."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from benchmarks import certification
from fairtrain import (
    BoundNotMetError,
    CovarianceLogisticRegression,
    FairCorrectionClassifier,
    FairGradientBoostingClassifier,
    FairLogisticRegression,
    FairnessWarning,
    FairScorecardClassifier,
    Parity,
)
from fairtrain.datasets import load_adult, load_compas, load_credit_default
from tests.policy.policies import applicants

pytestmark = pytest.mark.filterwarnings("error::fairtrain.FairnessWarning")
LEARNERS = [FairLogisticRegression, FairGradientBoostingClassifier, FairCorrectionClassifier]


@pytest.fixture(scope="module")
def credit():
    table = load_credit_default()
    return table.data[:8000], table.target[:8000], table.sensitive_features["age_group"][:8000]


def fit(constraints, n_rows=1500, **parameters):
    X, y, people = applicants(0, n_rows)
    model = FairLogisticRegression(constraints=constraints, **parameters)
    return model.fit(X, y, sensitive_features=people)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_lender_bounds_the_approvals_at_a_cutoff_on_risk(learner, credit):
    X, y, age = credit
    model = learner(min_ratio=0.97, threshold=0.17, favorable_label=0)
    risk = model.fit(X, y, sensitive_features=age).predict_proba(X)[:, 1]
    approved = pd.Series(risk <= 0.17, X.index).groupby(age).mean()
    np.testing.assert_array_equal(model.predict(X) == 0, risk <= 0.17)
    assert model.train_ratio_ == pytest.approx(approved.min() / approved.max())
    assert model.requirements_["ratio"].item() >= 0.97
    assert 0.3 < model.selection_rate_ < 0.65
    assert model.favorable_label_ == 0


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_fixed_rate_keeps_the_probabilities_and_treats_rows_alone(learner, credit):
    X, y, age = credit
    labels = np.where(y, "default", "repaid")  # either may be the positive one
    model = learner(min_ratio=0.97, selection_rate=0.5, favorable_label="repaid")
    decisions = model.fit(X, labels, sensitive_features=age).predict(X)
    assert 0.495 <= np.mean(decisions == "repaid") == model.selection_rate_ <= 0.5
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(y.mean(), abs=0.01)
    assert y[decisions == "repaid"].mean() < 0.75 * y.mean()
    assert [model.predict(X[i : i + 1])[0] for i in range(20)] == decisions[:20].tolist()


def test_a_forest_keeps_the_rate_on_new_rows():
    X, y, people = applicants(1, 12_000)
    forest = RandomForestClassifier(60)
    model = FairCorrectionClassifier(forest, max_difference=0.1, selection_rate=0.2)
    model.fit(X[:2000], y[:2000], sensitive_features=people.sex[:2000])
    assert model.predict(X[2000:]).mean() == pytest.approx(0.2, abs=0.03)


def test_a_ratio_that_holds_for_one_decision_only_gives_both(credit):
    X, y, age = credit
    with pytest.warns(
        FairnessWarning, match=r"decision 1, with a ratio of 0\.9.*favorable_label=0"
    ):
        FairLogisticRegression(min_ratio=0.9, threshold=0.1).fit(X, y, sensitive_features=age)
    model = FairLogisticRegression(min_ratio=0.9, threshold=0.1, favorable_label=1)
    model.fit(X, y, sensitive_features=age)


def test_a_group_that_is_better_off_than_its_reference_costs_nothing():
    free = fit([Parity(by="sex", max_difference=1)])
    X, _, people = applicants(0)
    rates = pd.Series(free.predict(X)).groupby(people.sex).mean()
    assert np.ptp(rates) > 0.03
    kept = fit([Parity(by="sex", reference=rates.idxmin(), max_difference=0)])
    np.testing.assert_array_equal(kept.coef_, free.coef_)
    assert kept.train_difference_ == pytest.approx(-np.ptp(rates))
    assert fit([Parity(by="sex", reference=rates.idxmax())]).train_difference_ <= 0.02


@pytest.mark.parametrize("size", [30, 0.02])
@pytest.mark.parametrize("learner", [FairLogisticRegression, CovarianceLogisticRegression])
def test_small_groups_stay_in_the_loss_and_are_listed(learner, size):
    X, y, people = applicants(0)
    model = learner(min_group_size=size).fit(X, y, sensitive_features=people.race)
    unknown = people.race.where(people.race != "rare")
    same = learner(missing_groups="ignore").fit(X, y, sensitive_features=unknown)
    np.testing.assert_array_equal(model.coef_, same.coef_)
    assert model.left_out_groups_ == ["rare"]


def test_a_stratum_without_its_reference_is_listed():
    X, y, people = applicants(0)
    people.loc[(people.job == "shop") & (people.race == "a"), "race"] = "b"
    requirement = Parity(by="race", within="job", reference="a", max_difference=0.05)
    model = FairLogisticRegression(constraints=[requirement], min_group_size=30)
    (left_out,) = model.fit(X, y, sensitive_features=people).requirements_["left_out"]
    assert set(left_out) == {("office", "rare"), ("shop", "rare"), ("shop", "b"), ("shop", "c")}


def test_a_stratum_stays_a_feature_unless_it_is_declared_or_compared():
    X, y, people = applicants(0)
    table = pd.DataFrame(X).add_prefix("x").join(people[["sex", "job"]])
    within = Parity(by="sex", within="job", max_difference=0.05)

    def uses_job(constraints, groups=None, **parameters):
        model = FairLogisticRegression(constraints=constraints, **parameters)
        names = model.fit(table, y, sensitive_features=groups).coef_names_
        assert "sex=f" not in names
        return "job=shop" in names

    assert uses_job([within], sensitive_columns="sex")
    assert uses_job([within], people)
    assert not uses_job([within], sensitive_columns=["sex", "job"])
    assert not uses_job([within, Parity(by="job", max_difference=0.1)], people)


@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
def test_an_error_names_each_requirement():
    constraints = [Parity(by="sex", max_difference=0.9), Parity(by="race", max_difference=0)]
    with pytest.raises(BoundNotMetError, match=r"by sex \(met\).*by race \(not met\)"):
        fit(constraints, selection_rate=0.37)


def test_a_rate_that_ties_make_impossible_is_refused():
    X, y, people = applicants(0)
    model = FairLogisticRegression(max_difference=0.5, selection_rate=0.1)
    with pytest.raises(BoundNotMetError, match="tie for the best score"):
        model.fit(X[:, :1] > 0, y, sensitive_features=people.sex)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Parity(by="a", probabilities=["p", "q"]), "either by or probabilities"),
        (lambda: Parity(probabilities="p"), "at least two"),
        (lambda: Parity(by="a", within="a"), "twice"),
        (lambda: Parity("predictive_parity", reference="a"), "no reference"),
        (lambda: Parity(cutoffs="all", min_ratio=0.8), "max_difference only"),
        (lambda: Parity(cutoffs=[30]), "share of the rows"),
        (lambda: Parity(min_ratio=80), "min_ratio"),
        (lambda: fit([Parity(by="sex")], min_ratio=0.8), "short form"),
        (lambda: fit([{"by": "sex"}]), "list of fairtrain.Parity"),
        (lambda: fit([Parity(by="gender")]), "'gender', but the sensitive columns are 'sex'"),
        (lambda: fit([Parity(by="sex", reference="male")]), "'male' is not one .* 'f', 'm'"),
        (lambda: fit([Parity(by="race", reference="rare")], min_group_size=30), "left out"),
        (lambda: fit([Parity(by="sex")], min_group_size=900), "under min_group_size"),
        (lambda: fit([Parity(by="sex")], min_group_size=2.5), "as a share"),
        (lambda: fit([Parity(by="sex")], selection_rate=0.3, threshold=0.2), "either threshold"),
        (lambda: fit([Parity(by="sex")], selection_rate=70), "selection_rate"),
        (lambda: fit([Parity(by="sex")], favorable_label="yes"), "favorable_label='yes'"),
    ],
)
def test_a_wrong_policy_names_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_a_requirement_is_a_value():
    requirement = Parity(by=["sex"], reference=np.str_("m"), min_ratio=0.9, cutoffs=np.array([0.3]))
    assert eval(repr(requirement)) == requirement == pickle.loads(pickle.dumps(requirement))
    assert (
        len({requirement, clone(FairLogisticRegression(constraints=requirement)).constraints}) == 1
    )
    with pytest.raises(AttributeError):
        requirement.min_ratio = 0.5
    X, y, people = applicants(0)
    grid = {"constraints": [[requirement], [Parity(max_difference=1)]]}
    search = GridSearchCV(FairLogisticRegression(), grid, cv=2, error_score="raise")
    scores = search.fit(X, y, sensitive_features=people.sex).cv_results_["mean_test_score"]
    assert scores[0] != scores[1]
    assert search.best_estimator_.constraints == grid["constraints"][scores.argmax()]


def test_a_sweep_tightens_all_requirements_through_the_stated_policy():
    X, y, people = applicants(0)
    stated = [Parity(by="sex", min_ratio=0.98), Parity(by="race", max_difference=0.04)]
    model = FairLogisticRegression(constraints=stated, min_group_size=30)
    name, values = model.default_sweep(model.prepare(X, y, sensitive_features=people), 6)
    room = np.array([[1 - first.min_ratio, second.max_difference] for first, second in values])
    assert name == "constraints"
    assert stated in values
    assert (np.diff(room, axis=0) < 0).all()
    np.testing.assert_allclose(room[1:, 1] / room[1:, 0], 2, rtol=0.01)


def test_confidence_holds_for_a_one_sided_bound_at_fixed_rates():
    requirement = Parity(reference=1, min_ratio=0.8, cutoffs=[0.6])
    ratios = []
    for seed in range(25):
        data = certification.sample(seed, 8000, 0.5)
        model = FairLogisticRegression(
            constraints=[requirement], selection_rate=0.3, confidence=0.9
        )
        weights = model.fit(data.X, data.y, sensitive_features=data.groups).coef_[0]
        means = certification.MEANS @ weights + model.intercept_
        cutoff = np.log(model.threshold_ / (1 - model.threshold_))
        rates = norm.cdf((means - cutoff) / np.linalg.norm(weights))
        ratios.append(rates[0] / rates[1])
        assert rates.mean() == pytest.approx(0.3, abs=0.025)
    assert np.mean(np.array(ratios) < 0.8) <= 0.12
    assert np.median(ratios) < 0.93  # and it is not met by aiming at exact parity


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_follows_the_rules_for_groups(learner):
    X, y, people = applicants(0, 3000)
    model = learner(max_difference=0.1, min_group_size=0.02, intersectional=False)
    model.fit(X, y, sensitive_features=people[["sex", "race"]])
    assert model.left_out_groups_ == model.requirements_["left_out"].item() == ["rare"]


@pytest.mark.parametrize("learner", LEARNERS[1:])
def test_noisy_corrections_do_not_move_the_rate(learner):
    """With rare positives a fold's scores spread much more than the folds' mean."""
    X, y, people = applicants(2, 12_000)
    y = y * (np.random.default_rng(0).random(len(y)) < 0.08)
    X = np.column_stack([X[:, 0] + 0.6 * (people.race != "a"), X[:, 1:3]])
    model = learner(min_ratio=0.97, selection_rate=0.75, favorable_label=0, min_group_size=0.02)
    model.fit(X, y, sensitive_features=people.race)
    assert np.mean(model.predict(X) == 0) == model.selection_rate_ == pytest.approx(0.75, abs=0.003)


def regions(n_rows=20_000):
    """Income decides the label. An island, which does not, holds only the better-off group."""
    rng = np.random.default_rng(0)
    region = rng.choice(["east", "west", "island"], n_rows, p=[0.48, 0.48, 0.04])
    is_minority = (rng.random(n_rows) < 0.4) & (region != "island")
    X = pd.DataFrame({"income": rng.normal(-0.25 * is_minority), "region": region})
    X = X.assign(debt=rng.normal(size=n_rows), channel=rng.choice(list("abc"), n_rows))
    return X, X.income - 0.7 * X.debt + rng.logistic(size=n_rows) > -1, is_minority


def test_a_level_that_is_shut_out_is_named():
    X, y, is_minority = regions()
    with pytest.warns(FairnessWarning, match=r"region=island \(7.% to"):
        FairLogisticRegression(min_ratio=0.99, selection_rate=0.7, pos_label=True).fit(
            X, y, sensitive_features=is_minority
        )


def test_a_level_that_is_favoured_in_place_of_the_group_is_named():
    adult = load_adult()
    with pytest.warns(FairnessWarning, match=r"relationship=Wife \(4.% to [89].%"):
        FairLogisticRegression().fit(
            adult.data, adult.target, sensitive_features=adult.sensitive_features["sex"]
        )


def test_a_scorecard_may_reverse_the_group_that_it_was_told_to_use():
    compas = load_compas(subset="two_races")
    X, y = compas.data.assign(race=compas.sensitive_features["race"]), compas.target
    settings = {"sensitive_columns": "race", "use_sensitive_columns": True}
    scorecard, linear = (
        learner(**settings).fit(X, y).score(X, y)
        for learner in (FairScorecardClassifier, FairLogisticRegression)
    )
    assert scorecard > linear - 0.01


def test_a_scorecard_that_keeps_trends_makes_no_reason_of_a_column_without_effect():
    X, y, is_minority = regions()
    model = FairScorecardClassifier(min_ratio=0.97, selection_rate=0.7, favorable_label=True)
    approved = pd.Series(model.fit(X, y, sensitive_features=is_minority).predict(X))
    for column in ("region", "channel"):
        assert np.ptp(approved.groupby(X[column]).mean()) < 0.1
