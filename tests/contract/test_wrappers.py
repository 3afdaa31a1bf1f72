"""Every estimator inside scikit-learn's wrappers in a sweep, and frozen at any depth."""

import functools

import joblib
import numpy as np
import pytest
from sklearn import clone, config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fairtrain import compare, fairness_frontier
from tests.contract.subjects import answers, assert_same, selection_chances

needs = pytest.mark.needs
ROWS = np.arange(400)
SPLIT = [(ROWS[:300], ROWS[300:])]
WEIGHT = 1.0 + ROWS % 3

AROUND_CLASSIFIERS = {
    "fixed": FixedThresholdClassifier,
    "tuned": lambda model: TunedThresholdClassifierCV(model, cv=2),
    "voting": lambda model: VotingClassifier([("a", model), ("b", DummyClassifier())]),
    "stacking": lambda model: StackingClassifier([("a", model)], cv=2),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "search": lambda model: GridSearchCV(model, {}, cv=2, scoring="accuracy", error_score="raise"),
    "nested": lambda model: make_pipeline(
        FunctionTransformer(), FixedThresholdClassifier(make_pipeline(make_pipeline(model)))
    ),
}
AROUND_TRANSFORMERS = {
    "columns": lambda model: ColumnTransformer([("a", model, slice(None))]),
    "union": lambda model: FeatureUnion([("a", make_pipeline(model))]),
}


def classifier(model):
    return model if hasattr(model, "predict") else make_pipeline(model, LogisticRegression())


def one_point(model, X, data, **options):
    options = {"sensitive_features": data.sex, "cv": SPLIT, "sample_weight": WEIGHT} | options
    return compare({"it": (model, None, None)}, X, data.y, **options)["it"]


@pytest.fixture
def fits(subject, monkeypatch):
    """Whether each fit of the subject got the weights. Without the groups, it would raise."""
    seen, fit = [], subject.kind.fit

    @functools.wraps(fit)
    def spy(self, X, y=None, sample_weight=None, **groups):
        seen.append(sample_weight is not None)
        return fit(self, X, y, sample_weight, **groups)

    monkeypatch.setattr(subject.kind, "fit", spy)
    return seen


@needs("classes")
@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_weights_reach_a_wrapped_learner(subject, data, routing, fits):
    model, X = subject.make(), data.frame
    wrapped = {}
    if hasattr(model, "transform"):
        wrapped = {name: classifier(wrap(model)) for name, wrap in AROUND_TRANSFORMERS.items()}
    # These wrappers pass nothing to predict, so a group that it needs must be a column.
    if needs_group := getattr(model, "needs_group_to_decide", False):
        model, X = subject.make(sensitive_columns="sex"), X.assign(sex=data.sex)
    wrapped |= {name: wrap(classifier(model)) for name, wrap in AROUND_CLASSIFIERS.items()}
    for name, wrapper in wrapped.items():
        fits.clear()
        before = joblib.hash(wrapper)
        with config_context(enable_metadata_routing=routing):
            frontier = one_point(wrapper, data.frame if name in AROUND_TRANSFORMERS else X, data)
        assert fits and all(fits), name
        assert frontier._record["needs_group"] == needs_group, name
        assert joblib.hash(wrapper) == before, name


@needs("classes")
def test_a_learner_that_declines_the_weights_does_not_get_them(subject, data, fits):
    X = data.frame.assign(sex=data.sex)
    with config_context(enable_metadata_routing=True):
        for request in (False, "other_weight"):
            model = subject.make(sensitive_columns="sex").set_fit_request(sample_weight=request)
            for wrap in (make_pipeline, FixedThresholdClassifier):
                one_point(wrap(classifier(model)), X, data).select(max_difference=1)
    assert fits and not any(fits)


@needs("classes")
def test_a_frozen_learner_is_scored_as_it_is(subject, data):
    own = subject.fit(data.frame, 1 - data.y, data.sex)
    before, frozen = joblib.hash(own), FrozenEstimator(own)
    forms = [frozen, make_pipeline(frozen), FrozenEstimator(Pipeline([("own", own)]))]
    tables = [one_point(classifier(form), data.frame, data).table for form in forms]
    assert_same([table["accuracy"][0] for table in tables], tables[0]["accuracy"][0])
    if hasattr(own, "predict"):
        chances = selection_chances(own, data.frame[300:], data.sex[300:])
        right = np.where(data.y[300:], chances, 1 - chances)
        assert_same(tables[0]["accuracy"][0], np.average(right, weights=WEIGHT[300:]))
    assert joblib.hash(own) == before


@needs("classes")
def test_a_frozen_learner_survives_wrappers_and_sweeps(subject, data):
    X = data.frame.assign(sex=data.sex)
    own = subject.fit(X, data.y, None, sensitive_columns="sex")
    frozen = FrozenEstimator(own)
    before = joblib.hash(frozen)
    for routing in (False, True):
        with config_context(enable_metadata_routing=routing):
            for wrap in AROUND_CLASSIFIERS.values():
                one_point(wrap(make_pipeline(classifier(frozen))), X, data).select(max_difference=1)
    steps = Pipeline([("own", frozen)])
    for model, name in [(frozen, "estimator"), (steps, "own__estimator"), (steps, "own__C")]:
        with pytest.raises(ValueError, match="frozen"):
            fairness_frontier(model, X, data.y, param_name=name, param_range=[clone(own)])
    with pytest.raises(ValueError, match="no trade-off parameter"):
        fairness_frontier(frozen, X, data.y)
    assert joblib.hash(frozen) == before


@needs("wrapped estimator")
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_a_frozen_pipeline_inside_a_learner_is_not_refitted(subject, data, weight):
    if subject.takes("parents"):
        own = make_pipeline(StandardScaler(), LinearRegression()).fit(data.X[:, :2], data.y)
    else:
        own = make_pipeline(StandardScaler(), LogisticRegression()).fit(data.X * 2, data.y)
    before, frozen = joblib.hash(own), FrozenEstimator(own)
    for form in (frozen, make_pipeline(frozen)):
        for name in filter(subject.takes, ("estimator", "ranker")):
            try:
                model = subject.fit(data.X, data.y, data.sex, weight, **{name: form})
                answers(model, data.X, data.sex)
            except ValueError as error:
                assert "cannot be frozen" in str(error)
    assert joblib.hash(own) == before
