"""Every estimator in scikit-learn's pipelines and searches."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from fairtrain.metrics import make_parity_scorer
from tests.contract.subjects import answers, assert_same, decisions

needs = pytest.mark.needs
FOLDS = KFold(2)


def classifier(subject, **parameters):
    """A Pipeline that ends in a classifier, with the subject as its step "fair"."""
    model = subject.make(**parameters)
    last = [] if hasattr(model, "predict") else [("last", LogisticRegression())]
    return Pipeline([("first", FunctionTransformer()), ("fair", model), *last])


def fitted_by_hand(subject, data, rows=slice(None)):
    model = subject.fit(data.frame[rows], data.y[rows], data.sex[rows])
    return answers(model, data.frame, data.sex)


@needs("groups")
@pytest.mark.parametrize("routing", [False, True])
def test_the_groups_reach_fit(subject, data, routing):
    passed = {"sensitive_features" if routing else "fair__sensitive_features": data.sex}
    with config_context(enable_metadata_routing=routing):
        pipeline = classifier(subject).fit(data.frame, data.y, **passed)
        assert_same(answers(pipeline["fair"], data.frame, data.sex), fitted_by_hand(subject, data))

        def scoring(model, X, y):
            return answers(model["fair"], X, data.sex[X.index]).std()

        settings = {"cv": FOLDS, "scoring": scoring, "error_score": "raise"}
        folds = cross_validate(
            pipeline, data.frame, data.y, params=passed, return_estimator=True, **settings
        )
        first = answers(folds["estimator"][0]["fair"], data.frame, data.sex)
        assert_same(first, fitted_by_hand(subject, data, slice(200, None)))
        search = GridSearchCV(pipeline, {"fair__missing_groups": ["ignore"]}, **settings)
        search.fit(data.frame, data.y, **passed)
    assert search.best_score_ == pytest.approx(folds["test_score"].mean())


@needs("groups", "classes")
def test_routing_takes_the_groups_to_predict_and_to_the_scorer(subject, data):
    with config_context(enable_metadata_routing=True):
        folds = cross_validate(
            classifier(subject),
            data.frame,
            data.y,
            cv=FOLDS,
            params={"sensitive_features": data.sex},
            scoring=make_parity_scorer(),
            error_score="raise",
        )
    assert ((folds["test_score"] <= 0) & (folds["test_score"] > -0.4)).all()


@needs("classes")
@pytest.mark.parametrize("routing", [False, True])
def test_sensitive_columns_need_no_routing(subject, data, routing):
    X = data.frame.assign(sex=data.sex)
    scoring = {"accuracy": "accuracy", "parity": make_parity_scorer(sensitive_columns="sex")}
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(
            classifier(subject),
            {"fair__sensitive_columns": ["sex"]},
            cv=FOLDS,
            scoring=scoring,
            refit="accuracy",
            error_score="raise",
        ).fit(X, data.y)
        assert search.best_score_ > 0.67
        assert search.score(X, data.y) == (search.predict(X) == data.y).mean()
    assert_same(answers(search.best_estimator_["fair"], X, None), fitted_by_hand(subject, data))
    assert -0.4 < search.cv_results_["mean_test_parity"][0] <= 0


@needs("labels")
def test_a_scorer_without_the_groups_stops_the_search(subject, data):
    search = GridSearchCV(
        subject.make(), {"sensitive_columns": [None]}, cv=FOLDS, scoring=make_parity_scorer()
    )
    passed = {"sensitive_features": data.sex} if subject.takes("missing_groups") else {}
    with pytest.raises(ValueError, match="sensitive_columns"):
        search.fit(data.X, data.y, **passed)
    assert not hasattr(search, "best_params_")


@needs("wrapped estimator")
def test_a_wrapped_estimator_that_takes_no_weights_is_named(subject, data):
    wrapped = KNeighborsRegressor() if subject.takes("parents") else KNeighborsClassifier()
    with pytest.raises(ValueError, match=r"KNeighbors.*sample_weight"):
        subject.fit(data.X, data.y, data.sex, 1 + np.arange(400) % 2, estimator=wrapped)


@needs("wrapped estimator", "labels")
def test_a_wrapped_pipeline_gets_strings_and_nan(subject, data):
    X = data.frame.assign(job=data.job, debt=data.frame.debt.mask(np.arange(400) % 9 == 0))
    columns = make_column_transformer((OneHotEncoder(), ["job"]), remainder=SimpleImputer())
    wrapped = make_pipeline(columns, LogisticRegression())
    model = subject.fit(X, data.y, data.sex, estimator=wrapped)
    assert (decisions(model, X, data.sex) == data.y).mean() > 0.65  # a constant scores 0.55
