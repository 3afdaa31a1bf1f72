"""The corrections around other libraries' classifiers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from fairtrain import BoundNotMetError, FairCorrectionClassifier, FairnessWarning, fairness_frontier
from fairtrain.base.sweeps import fit_each
from fairtrain.metrics import parity_difference, parity_ratio
from fairtrain.parity.criteria import CRITERIA
from tests.boosting.tables import make, make_frame

pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")


def fit(estimator, X, y, groups, weight=None, **parameters):
    model = FairCorrectionClassifier(estimator, n_jobs=1, **parameters)
    return model.fit(X, y, weight, sensitive_features=groups)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
def test_a_forest_that_knows_its_rows_by_heart_is_fair_on_new_ones(criterion):
    train, (X, y, groups) = make(8000), make(30_000, seed=1)
    model = fit(RandomForestClassifier(30), *train, criterion=criterion)
    before, after = (
        parity_difference(y, m.predict(X), sensitive_features=groups, criterion=criterion)
        for m in (model.estimator_, model)
    )
    assert after < 0.05 < before
    blind = RandomForestClassifier(30, random_state=0).fit(train[0][:, 2:], train[1])
    assert model.score(X, y) > blind.score(X[:, 2:], y)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("pos_label", [0, 1])
def test_every_criterion_and_the_gaps_of_predict(criterion, pos_label):
    X, y, groups = make(4000, 3)
    settings = {"criterion": criterion, "pos_label": pos_label}
    model = fit(GaussianNB(), X, y, groups, max_difference=0.08, threshold=0.4, **settings)
    decisions = model.predict(X)
    assert model.validation_difference_ <= 0.08
    for gap, metric in (("difference", parity_difference), ("ratio", parity_ratio)):
        expected = metric(y, decisions, sensitive_features=groups, **settings)
        assert getattr(model, f"train_{gap}_") == pytest.approx(expected)
    np.testing.assert_array_equal(
        decisions == pos_label, model.predict_proba(X)[:, pos_label] > 0.4
    )


def test_a_bound_that_is_met_already_keeps_the_probabilities():
    X, y, groups = make()
    model = fit(GaussianNB(), X, y, groups, max_difference=1)
    np.testing.assert_allclose(model.predict_proba(X), GaussianNB().fit(X, y).predict_proba(X))


def test_class_weights_move_the_odds_as_priors_do():
    X, y, groups = make()
    model = fit(GaussianNB(), X, y, groups, max_difference=1, class_weight="balanced")
    expected = GaussianNB(priors=[0.5, 0.5]).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected)


def test_a_frozen_estimator_is_never_refitted_or_changed(monkeypatch):
    own = RandomForestClassifier(20, min_samples_leaf=5).fit(*make(seed=2)[:2])
    before, (X, y, groups) = pickle.dumps(own), make(30_000, seed=1)
    monkeypatch.setattr(RandomForestClassifier, "fit", None)
    model = fit(FrozenEstimator(own), *make(8000))
    assert model.estimator_.estimator is own
    assert pickle.dumps(own) == before
    assert parity_difference(y, model.predict(X), sensitive_features=groups) < 0.045


def test_a_pipeline_gets_its_own_columns_and_dates():
    frame, y, _ = make_frame()
    frame["since"] = pd.to_datetime("2020-01-01") + pd.to_timedelta(np.arange(len(y)), unit="D")
    month = FunctionTransformer(lambda dates: dates["since"].dt.month.to_frame())
    columns = (OneHotEncoder(), ["band: {x}"]), ("passthrough", ["proxy"]), (month, ["since"])
    pipeline = make_pipeline(make_column_transformer(*columns), LogisticRegression())
    model = fit(pipeline, frame, np.array(["no", "yes"])[y], None, sensitive_columns="sex")
    decisions = model.predict(frame.drop(columns="sex"))
    assert np.ptp(pd.Series(decisions == "yes").groupby(frame["sex"]).mean()) < 0.05
    assert not hasattr(pipeline[-1], "coef_")


def test_an_unseeded_estimator_gives_the_same_model_twice():
    X, y, groups = make(1000)
    forest = RandomForestClassifier(10)
    one, other = (fit(forest, X, y, groups).predict_proba(X) for _ in range(2))
    np.testing.assert_array_equal(one, other)
    assert forest.random_state is None


def test_a_sweep_fits_the_estimator_once_for_each_fold_and_once_more(monkeypatch):
    X, y, groups = make()
    calls, plain = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda *a: calls.append(1) or plain(*a))
    model, bounds = FairCorrectionClassifier(GaussianNB()), [1, 0.1, 0.02]
    path = list(fit_each(model, "max_difference", bounds, X, y, sensitive_features=groups))
    assert len(calls) == 4
    encoded = path[0].encode(X)
    for model in path:
        np.testing.assert_array_equal(model.predict(encoded), model.predict(X))
    table = fairness_frontier(model, X, y, sensitive_features=groups, n_points=3, cv=2).table
    assert table["difference"].max() > 0.15 > 0.06 > table["difference"].min()


def test_folds_that_break_a_tie_differently_do_not_pass_for_a_fair_model():
    for rng in map(np.random.default_rng, range(6)):
        groups = rng.integers(2, size=6000)
        cells = np.where(rng.random(6000) < 0.4, groups, rng.integers(2, 4, size=6000))
        y = (rng.random(6000) < np.array([0.05, 0.5, 0.1, 0.9])[cells]).astype(int)
        model = fit(None, np.eye(4)[cells], y, groups, max_difference=0.3)
        assert model.train_difference_ <= 0.3


def test_confidence_holds_for_the_population_or_raises():
    X, y, groups = make(100_000, seed=99)
    model = fit(GaussianNB(), *make(15_000), max_difference=0.08, confidence=0.95)
    assert parity_difference(y, model.predict(X), sensitive_features=groups) <= 0.08
    with pytest.raises(BoundNotMetError, match="Too few rows to certify"):
        fit(GaussianNB(), *make(500), confidence=0.95)


def test_bad_estimators():
    X, y, groups = make(300)
    with pytest.raises(ValueError, match="predict_proba"):
        fit(LinearSVC(), X, y, groups)
    with pytest.raises(ValueError, match="same labels"):
        fit(FrozenEstimator(GaussianNB().fit(X, y + 1)), X, y, groups)
    with pytest.raises(ValueError, match="n_folds"):
        fit(None, X, y, groups, n_folds=1)


def rare_positives(seed, n_rows):
    rng = np.random.default_rng(seed)
    groups, X = rng.integers(2, size=n_rows), rng.normal(size=(n_rows, 4))
    X[:, :2] += groups[:, None] * [0.6, 1.0]
    return X, rng.logistic(size=n_rows) + X @ [1, 0, 1, 0.5] > 4.3, groups


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_an_estimators_own_class_weights_keep_their_cutoff(class_weight):
    current = LogisticRegression(class_weight="balanced").fit(*rare_positives(0, 8000)[:2])
    X, y, groups = rare_positives(1, 8000)
    model = FairCorrectionClassifier(FrozenEstimator(current), min_ratio=0.8)
    model.set_params(class_weight=class_weight).fit(X, y, sensitive_features=groups)
    assert 0.8 <= model.validation_ratio_ < 0.9
    assert model.predict(X).mean() == pytest.approx(current.predict(X).mean(), abs=0.05)


def test_a_frozen_forest_on_its_own_rows_warns():
    X, y, groups = rare_positives(0, 3000)
    forest = FrozenEstimator(RandomForestClassifier(30, random_state=0).fit(X, y))
    with pytest.warns(FairnessWarning, match="If it was trained on them"):
        FairCorrectionClassifier(forest, max_difference=0.2).fit(X, y, sensitive_features=groups)


def test_a_frozen_model_that_needs_the_group_names_the_setting():
    X, y, groups = rare_positives(0, 1000)
    X = pd.DataFrame(X).add_prefix("x").assign(sex=groups)
    model = FairCorrectionClassifier(FrozenEstimator(LogisticRegression().fit(X, y)))
    with pytest.raises(ValueError, match=r"'sex'.*use_sensitive_columns=True"):
        model.set_params(sensitive_columns="sex").fit(X, y)


def test_xgboost_on_a_table_with_categories():
    def table(n_rows, seed):
        X, y, groups = make(n_rows, seed=seed)
        frame = pd.DataFrame(X).add_prefix("x")
        frame["x2"] = pd.Categorical(np.digitize(X[:, 2], [-1, 0, 1]).astype(str))
        return frame, y.astype(int), groups

    X, y, groups = table(30_000, 1)
    plain, train = XGBClassifier(n_estimators=40, enable_categorical=True), table(8000, 0)
    model = fit(plain, *train)
    before, after = (
        parity_difference(y, m.predict(X), sensitive_features=groups)
        for m in (plain.fit(*train[:2]), model)
    )
    assert after < 0.05 < before and model.score(X, y) > max(y.mean(), 1 - y.mean()) + 0.05
