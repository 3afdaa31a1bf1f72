import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairtrain import FairLogisticRegression, FairnessWarning
from fairtrain.baselines import (
    GroupThresholdClassifier,
    ReductionClassifier,
    RelabelingClassifier,
    ReweighingClassifier,
)

TRAINERS = [ReweighingClassifier, RelabelingClassifier, partial(ReductionClassifier, max_iter=2)]
every_baseline = pytest.mark.parametrize(
    "method", [partial(GroupThresholdClassifier, max_difference=0.05), *TRAINERS]
)


def pipeline():
    columns = make_column_transformer((SimpleImputer(), ["a", "b"]), (OneHotEncoder(), ["job"]))
    return make_pipeline(columns, LogisticRegression())


@every_baseline
def test_a_bare_estimator_gets_text_columns_one_hot(method, frame):
    X, y = frame
    by_hand = pd.get_dummies(X, columns=["job"], dtype=float)
    expected = method(LogisticRegression(), sensitive_columns="sex").fit(by_hand, y)
    for table in (X, pl.from_pandas(X)):
        model = method(LogisticRegression(), sensitive_columns="sex").fit(table, y)
        np.testing.assert_allclose(model.predict_proba(table), expected.predict_proba(by_hand))
    assert set(model.predict(X.assign(job="new"))) == {"no", "yes"}


@every_baseline
def test_a_pipeline_gets_strings_and_nan_but_no_group(method, frame):
    X, y = frame
    X.loc[::9, "a"] = np.nan
    model = method(pipeline(), sensitive_columns="sex").fit(X, y)
    fitted = getattr(model, "estimator_", None) or model.estimators_[0]
    assert fitted.feature_names_in_.tolist() == ["a", "b", "job"]
    assert model.score(X, y) > 0.6
    with config_context(enable_metadata_routing=True):
        routed = method(pipeline(), sensitive_columns="sex").fit(X, y)
    assert np.array_equal(routed.predict(X), model.predict(X))


@every_baseline
def test_nan_and_many_levels_reach_an_estimator_that_needs_dense_input(method, frame):
    X, y = frame
    X = X.assign(town=[f"town {i % 300}" for i in range(len(X))])
    assert method(sensitive_columns="sex").fit(X, y).score(X, y) > 0.6
    X.loc[::9, "a"] = np.nan
    trees = HistGradientBoostingClassifier(max_iter=2, learning_rate=0.7, max_depth=3)
    assert method(trees, sensitive_columns="sex").fit(X, y).score(X, y) > 0.55


@every_baseline
def test_sparse_input_gives_the_same_decisions(method, make_rows):
    X, y, groups = make_rows(600)
    X = np.column_stack([X, groups])
    decisions = [
        method(sensitive_columns=3).fit(table, y).predict(table)
        for table in (X, sparse.csc_array(X))
    ]
    assert np.array_equal(*decisions)


@every_baseline
@pytest.mark.filterwarnings("error::scipy.linalg.LinAlgWarning")
def test_the_default_estimator_copes_with_any_units(method, make_rows):
    X, y, groups = make_rows()
    plain, scaled = (
        method(sensitive_columns=3).fit(table, y).score(table, y)
        for table in (np.column_stack([X * units, groups]) for units in (1, [1e-6, 1e9, 1]))
    )
    assert scaled == pytest.approx(plain, abs=0.04)


def test_weights_reach_the_classifier_inside_a_search(frame):
    X, y = frame
    search = GridSearchCV(pipeline(), {"logisticregression__C": [1.0]}, cv=2)
    searched, direct = (
        ReweighingClassifier(estimator, sensitive_columns="sex").fit(X, y).predict_proba(X)
        for estimator in (search, pipeline())
    )
    np.testing.assert_allclose(searched, direct)


@pytest.mark.parametrize("method", [ReweighingClassifier, ReductionClassifier])
def test_an_estimator_without_weights_is_refused(method, make_rows):
    X, y, groups = make_rows()
    for estimator in (KNeighborsClassifier(), make_pipeline(KNeighborsClassifier())):
        with pytest.raises(ValueError, match=r"KNeighborsClassifier\.fit has no sample_weight"):
            method(estimator).fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize("method", TRAINERS)
def test_a_frozen_estimator_is_refused_where_training_is_the_method(method, make_rows):
    X, y, groups = make_rows()
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    for estimator in (frozen, make_pipeline(SimpleImputer(), frozen)):
        with pytest.raises(ValueError, match="cannot be frozen"):
            method(estimator).fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize("method", TRAINERS)
def test_a_regressor_is_refused_where_its_output_would_be_the_decision(method, make_rows):
    X, y, groups = make_rows()
    for estimator in (LinearRegression(), make_pipeline(SimpleImputer(), LinearRegression())):
        with pytest.raises(ValueError, match="LinearRegression is a regressor"):
            method(estimator).fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize("ensemble", [VotingClassifier, StackingClassifier])
def test_weights_reach_the_members_of_an_ensemble(ensemble, make_rows):
    X, y, groups = make_rows()
    together, alone = (
        ReweighingClassifier(estimator).fit(X, y, sensitive_features=groups).estimator_
        for estimator in (ensemble([("only", LogisticRegression())]), LogisticRegression())
    )
    np.testing.assert_allclose(together.estimators_[0].coef_, alone.coef_)


@every_baseline
def test_whole_weights_do_not_turn_an_identifier_into_a_category(method, frame):
    X, y = frame
    X = X.assign(name=[f"person {i}" for i in range(len(X))])
    with pytest.warns(FairnessWarning, match="identifier"):
        model = method(sensitive_columns="sex").fit(X, y, np.full(len(X), 3))
    assert b"person" not in pickle.dumps(model)


@every_baseline
def test_a_wrapped_learner_that_would_get_no_groups_is_refused_with_the_reason(method, frame):
    X, y = frame
    fair, named = FairLogisticRegression(), FairLogisticRegression(sensitive_columns="sex")
    for estimator in (fair, make_pipeline(fair), GridSearchCV(fair, {}), named):
        with pytest.raises(ValueError, match="does not pass the groups on to FairLogistic"):
            method(estimator, sensitive_columns="sex").fit(X, y)


def test_a_wrapped_learner_can_read_the_groups_from_its_own_columns_or_be_frozen(frame):
    X, y = frame
    named = FairLogisticRegression(sensitive_columns="sex")
    model = ReweighingClassifier(named, sensitive_columns="sex", use_sensitive_columns=True)
    assert model.fit(X, y).estimator_.train_difference_ <= 0.02
    frozen = FrozenEstimator(FairLogisticRegression().fit(X, y, sensitive_features=X["sex"]))
    assert GroupThresholdClassifier(frozen, sensitive_columns="sex").fit(X, y).score(X, y) > 0.6
