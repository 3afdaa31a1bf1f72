"""Which part of a wrapped estimator gets the groups and the weights, and what it says of itself."""

from contextlib import ExitStack

import joblib
import numpy as np
import pandas as pd
import pytest
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn import clone, config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from fairtrain import CovarianceLogisticRegression as Covariance
from fairtrain import compare, fairness_frontier
from fairtrain.foreign.reading import needs_group
from fairtrain.foreign.structure import setting
from tests.contract.subjects import people

DATA = people()
X, Y, SEX = DATA.frame, DATA.y, DATA.sex
WEIGHT = np.where(Y == 1, 5.0, 1.0)


def one_point(model, X=X, y=Y, **options):
    options = {"sensitive_features": SEX, "cv": 2} | options
    return compare({"it": (model, None, None)}, X, y, **options)["it"]


def chosen(model, **options):
    return one_point(model, **options).select(max_difference=1)


def test_a_wrapped_learner_is_the_one_fitted_by_hand():
    expected = Covariance().fit(X, Y, WEIGHT, sensitive_features=SEX)
    model = chosen(FixedThresholdClassifier(Covariance()), sample_weight=WEIGHT)
    np.testing.assert_allclose(model.estimator_.coef_, expected.coef_)
    assert model.predict(X).shape == Y.shape


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(n_estimators=3, random_state=0),
        RandomForestClassifier(3, random_state=0),
        BaggingClassifier(n_estimators=3, random_state=0),
        BaggingClassifier(LogisticRegression(), 3, random_state=0),
        BaggingClassifier(KNeighborsClassifier(), 3, random_state=0),
        StackingClassifier([("a", LogisticRegression())], cv=2),
        GridSearchCV(AdaBoostClassifier(random_state=0), {"n_estimators": [1, 3]}, cv=2),
        GridSearchCV(LogisticRegression(), {"C": [1e-3, 1]}, scoring=["f1"], refit="f1", cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_act_as_in_a_plain_fit(model, routing):
    expected = clone(model).fit(X, Y, sample_weight=WEIGHT)
    with config_context(enable_metadata_routing=routing):
        found = chosen(model, sample_weight=WEIGHT)
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X))
    assert getattr(found, "best_score_", 0) == getattr(expected, "best_score_", 0)


def test_groups_reach_a_final_estimator_a_grid_and_an_estimator_without_requests():
    stack = chosen(StackingClassifier([("a", LogisticRegression())], Covariance(), cv=2))
    assert isinstance(stack.final_estimator_, Covariance)
    grid = {"last": [Covariance(C=0.1), Covariance()]}
    search = GridSearchCV(Pipeline([("last", Covariance())]), grid, cv=2, error_score="raise")
    chosen(search, sample_weight=WEIGHT)
    reduction = ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=2)
    one_point(GridSearchCV(reduction, {}, cv=2, scoring="accuracy", error_score="raise"))


def test_a_member_that_would_ignore_the_weights_is_named():
    members = [("a", LogisticRegression()), ("b", KNeighborsClassifier())]
    with pytest.raises(ValueError, match=r"KNeighborsClassifier\.fit does not take"):
        one_point(VotingClassifier(members), sample_weight=WEIGHT)


class OwnNames(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, protected=None, costs=None):
        self.classes_, self.got_ = np.unique(y), (protected is not None, costs is not None)
        return self

    def predict(self, X):
        return np.arange(len(X)) % 2


def test_aliases_are_honoured():
    with config_context(enable_metadata_routing=True):
        own = OwnNames().set_fit_request(protected="sensitive_features", costs="sample_weight")
        assert chosen(own, sample_weight=WEIGHT).got_ == (True, True)
        voting = chosen(VotingClassifier([("a", own)]), sample_weight=WEIGHT)
        assert voting.estimators_[0].got_ == (True, True)


def test_a_scorer_can_decline_the_weights():
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=False)
        frozen = FrozenEstimator(LogisticRegression().fit(X, Y))
        table = one_point(frozen, sample_weight=WEIGHT, scoring=scorer).table
    assert table["score"][0] == pytest.approx(frozen.score(X, Y), abs=1e-3)
    loss = make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")
    assert one_point(frozen, scoring=loss).settings["scoring"] == "neg_log_loss"


def test_settings_are_found_inside_wrappers():
    learner = Covariance(criterion="equal_opportunity", sensitive_columns="sex", pos_label=0)
    voting = VotingClassifier([("a", learner)])
    assert setting(make_pipeline(voting), "criterion") == "equal_opportunity"
    labels = np.array(["no", "yes"])[Y]  # the members are trained on 0 and 1
    found = one_point(voting, X.assign(sex=SEX), labels, sensitive_features=None)
    assert found.settings["pos_label"] == "no"


def test_any_branch_that_reads_the_column_needs_the_group():
    named, plain = Covariance(sensitive_columns="sex"), LogisticRegression()
    others = make_column_transformer(("passthrough", list(X)))
    for model, expected in [
        (VotingClassifier([("a", named), ("b", "drop")]), False),
        (VotingClassifier([("a", named), ("b", plain)]), True),
        (StackingClassifier([("a", named)], plain), False),
        (StackingClassifier([("a", named)], plain, passthrough=True), True),
        (FixedThresholdClassifier(make_pipeline(others, plain)), False),
        (make_pipeline(make_union(others, StandardScaler()), plain), True),
        (FrozenEstimator(make_pipeline(others, plain)), False),
        (RandomForestClassifier(), True),
    ]:
        assert needs_group(model, [("sex", X.shape[1])]) == expected, model


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky", "multiprocessing", "dask"])
def test_every_backend_gives_the_same_table(backend):
    from distributed import Client, LocalCluster

    def figures(n_jobs):
        with config_context(enable_metadata_routing=True):
            declines = LogisticRegression().set_fit_request(sample_weight=False)
            methods = {"a": FixedThresholdClassifier(Covariance()), "b": declines}
            options = {"sensitive_features": SEX, "sample_weight": WEIGHT, "cv": 2}
            table = compare(methods, X, Y, n_jobs=n_jobs, **options).table
        return table[["accuracy", "difference"]]

    with ExitStack() as stack:
        expected = figures(None)
        if backend == "dask":
            local = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
            stack.enter_context(Client(stack.enter_context(LocalCluster(**local))))
        stack.enter_context(joblib.parallel_config(backend=backend))
        np.testing.assert_allclose(figures(2), expected, equal_nan=False)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_any_transform_output(output):
    shuffled = np.random.default_rng(0).permutation(400)
    y, sex = pd.Series(Y, shuffled), pd.Series(SEX, shuffled)
    model = make_pipeline(StandardScaler(), Covariance())

    def run():
        frontier = fairness_frontier(model, DATA.X, y, sensitive_features=sex, n_points=3, cv=2)
        again = frontier.select(max_difference=1, X=DATA.X, y=y, sensitive_features=sex)
        return [*frontier.table["accuracy"], *again[-1].coef_[0]]

    expected = run()
    with config_context(transform_output=output):
        np.testing.assert_allclose(run(), expected)
