import pickle

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

from fairtrain import BoundNotMetError, CovarianceLogisticRegression
from fairtrain.datasets import make_disparate_impact
from fairtrain.metrics import BestWithinBound, make_parity_scorer, parity_difference, parity_ratio

DATA = make_disparate_impact(random_state=0)
X, Y, GROUP = DATA.data, DATA.target, DATA.sensitive_features["group"]
WITH_GROUP = X.assign(group=GROUP)
GRID = {"max_covariance": [np.inf, 0.6, 0.3, 0.1, 0.0]}


def search(estimator, rule, **options):
    scoring = {"accuracy": "accuracy", "parity": make_parity_scorer(**options)}
    return GridSearchCV(estimator, GRID, scoring=scoring, refit=rule, cv=KFold(3))


def test_scores_are_the_metrics_with_greater_fairer():
    model, weight = LogisticRegression().fit(X, Y), np.arange(len(Y)) % 3
    inputs = {"sensitive_features": GROUP, "sample_weight": weight}
    difference = parity_difference(Y, model.predict(X), criterion="equalized_odds", **inputs)
    assert make_parity_scorer("equalized_odds")(model, X, Y, **inputs) == -difference
    scorer = pickle.loads(pickle.dumps(make_parity_scorer(gap="ratio")))
    assert scorer(model, X, Y, **inputs) == parity_ratio(Y, model.predict(X), **inputs)


def test_routing_and_named_columns_choose_the_most_accurate_within_the_bound():
    rule = BestWithinBound(max_difference=0.25)
    named = search(CovarianceLogisticRegression(sensitive_columns="group"), rule).fit(WITH_GROUP, Y)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = search(CovarianceLogisticRegression(), rule).fit(X, Y, sensitive_features=GROUP)
    gap, accuracy = -named.cv_results_["mean_test_parity"], named.cv_results_["mean_test_accuracy"]
    np.testing.assert_allclose(-routed.cv_results_["mean_test_parity"], gap)
    assert 0 < named.best_index_ == routed.best_index_ < 4
    assert accuracy[named.best_index_] == accuracy[gap <= 0.25].max() < accuracy.max()


def test_the_scorer_can_name_the_column_for_a_plain_estimator():
    scorer = make_parity_scorer(sensitive_columns="group")
    result = cross_validate(LogisticRegression(), WITH_GROUP, Y, scoring=scorer, cv=2)
    assert (result["test_score"] < -0.3).all()


@pytest.mark.parametrize("multimetric", [False, True])
@pytest.mark.parametrize(
    ("columns", "message"), [(None, "enable_metadata_routing"), ("grup", "the columns of X are")]
)
def test_a_search_without_groups_stops(multimetric, columns, message):
    scorer = make_parity_scorer(sensitive_columns=columns)
    scoring = (
        {"scoring": {"parity": scorer}, "refit": "parity"} if multimetric else {"scoring": scorer}
    )
    with pytest.raises(ValueError, match=message):
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, **scoring).fit(X, Y)
    with pytest.raises(ValueError, match=message):
        scorer(LogisticRegression().fit(X, Y), X, Y)


def test_a_bad_fold_gets_the_error_score():
    one_sided = X.assign(group=GROUP.where(np.arange(len(Y)) >= len(Y) // 2, 0))
    options = {"cv": KFold(2), "scoring": make_parity_scorer(sensitive_columns="group")}
    with pytest.warns(UserWarning, match="only one group"):
        scores = cross_validate(LogisticRegression(), one_sided, Y, error_score=-7, **options)
    assert (scores["test_score"] == -7).tolist() == [True, False]


def test_a_fitted_search_raises_if_it_is_scored_without_groups():
    with sklearn.config_context(enable_metadata_routing=True):
        found = GridSearchCV(LogisticRegression(), {}, scoring=make_parity_scorer(), cv=2)
        with pytest.raises(ValueError, match="did not receive"):
            found.fit(X, Y, sensitive_features=GROUP).score(X, Y)


def test_selecting_nobody_in_a_group_is_not_equal_precision():
    class FirstColumn:
        def predict(self, X):
            return X[:, 0]

    groups, y = np.repeat([0, 1, 2], 4), np.tile([0, 1], 6)
    decided = (y * (groups < 2))[:, None]
    scorer = make_parity_scorer("predictive_parity")
    assert np.isnan(scorer(FirstColumn(), decided, y, sensitive_features=groups))


def test_the_rule_skips_nan_and_names_the_closest():
    results = {
        "params": [{"C": 1}, {"C": 2}, {"C": 3}],
        "mean_test_accuracy": [0.9, 0.8, 0.7],
        "mean_test_parity": [np.nan, 0.85, 0.9],
    }
    assert BestWithinBound(min_ratio=0.8)(results) == 1
    with pytest.raises(BoundNotMetError, match=r"\{'C': 3\}, with ratio 0.9"):
        BestWithinBound(min_ratio=0.95)(results)
    with pytest.raises(ValueError, match="gap='difference'"):
        BestWithinBound(max_difference=0.1)(results)
    with pytest.raises(ValueError, match="no scorer named 'f1'"):
        BestWithinBound(min_ratio=0.8, score="f1")(results)
