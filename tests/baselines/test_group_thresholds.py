import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn import clone, config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairtrain import BoundNotMetError, FairnessWarning, fairness_frontier
from fairtrain.base.sweeps import fit_each
from fairtrain.baselines import GroupThresholdClassifier


def chances(model, X, groups=None):
    return model.predict_proba(X, sensitive_features=groups)[:, 1]


def means(values, groups):
    return pd.Series(values).groupby(np.asarray(groups)).mean()


def on_scores(scores, y, groups, **parameters):
    model = GroupThresholdClassifier("precomputed", **parameters)
    return model.fit(scores, y, sensitive_features=groups)


@pytest.mark.parametrize("n_groups", [2, 5])
@pytest.mark.parametrize(
    ("criterion", "theirs"),
    [
        ("demographic_parity", "demographic_parity"),
        ("equal_opportunity", "true_positive_rate_parity"),
        ("predictive_equality", "false_positive_rate_parity"),
        ("equalized_odds", "equalized_odds"),
    ],
)
def test_at_zero_slack_it_is_as_accurate_as_fairlearn(make_rows, criterion, theirs, n_groups):
    X, y, groups = make_rows(3000, n_groups)
    scorer = LogisticRegression().fit(X, y)
    model = GroupThresholdClassifier(FrozenEstimator(scorer), criterion=criterion, max_difference=0)
    model.fit(X, y, sensitive_features=groups)
    peer = ThresholdOptimizer(estimator=scorer, constraints=theirs, prefit=True)
    peer.fit(X, y, sensitive_features=groups)

    error = abs(chances(model, X, groups) - y).mean()
    peer_error = abs(peer._pmf_predict(X, sensitive_features=groups)[:, 1] - y).mean()
    assert peer_error - 1e-3 < error <= peer_error + 1e-9
    assert model.train_difference_ < 1e-9


@pytest.mark.filterwarnings("ignore:One row moves")
def test_two_hundred_groups(make_rows):
    X, y, groups = make_rows(40_000, 200)
    scores = X @ [1, 1.5, -0.5]
    model = on_scores(scores, y, groups, criterion="equalized_odds", max_difference=0.05)
    p = chances(model, scores, groups)
    for label in (0, 1):
        assert 0.049 < np.ptp(means(p[y == label], groups[y == label])) <= 0.05
    assert model.thresholds_.shape[1] <= 3


def test_the_ratio_is_of_pos_label(make_rows):
    X, y, groups = make_rows()
    labels = np.where(y, "approved", "denied")
    with pytest.raises(ValueError, match="pos_label"):
        on_scores(X[:, 0], labels, groups)
    model = on_scores(X[:, 0], labels, groups, min_ratio=0.8, pos_label="approved")
    approved = means(1 - chances(model, X[:, 0], groups), groups)
    assert 0.8 <= approved.min() / approved.max() < 0.8 + 1e-6
    numeric = on_scores(X[:, 0], y, groups, min_ratio=0.8)
    assert np.array_equal(
        model.predict(X[:, 0], sensitive_features=groups) == "approved",
        numeric.predict(X[:, 0], sensitive_features=groups),
    )


def test_the_thresholds_are_set_on_rows_that_the_scorer_did_not_see(make_rows):
    X, y, groups = make_rows(8000)
    # On its own rows this scorer is perfect, and so seems to have equalized odds already.
    model = GroupThresholdClassifier(KNeighborsClassifier(1), criterion="equalized_odds")
    model.fit(X, y, sensitive_features=groups)
    assert model.estimator_.n_samples_fit_ == pytest.approx(0.7 * len(y), abs=4)
    X, y, groups = make_rows(20_000, seed=1)
    negatives, groups = X[y == 0], groups[y == 0]
    assert np.ptp(means(model.estimator_.predict(negatives), groups)) > 0.1
    assert np.ptp(means(chances(model, negatives, groups), groups)) < 0.06


@pytest.mark.filterwarnings("ignore:One row moves")
def test_a_group_of_one_row_gets_a_rule(make_rows):
    X, y, groups = make_rows()
    groups[0] = 7
    model = GroupThresholdClassifier().fit(X, y, sensitive_features=groups)
    assert model.groups_ == [0, 1, 7]
    with pytest.raises(ValueError, match="not seen in training"):
        model.predict(X[:1], sensitive_features=[8])


def test_a_frozen_scorer_survives_clone_and_equals_its_ready_scores(make_rows):
    X, y, groups = make_rows()
    for scorer, method in ((LogisticRegression(), "decision_function"), (LinearRegression(), "")):
        scorer.fit(X[:200], y[:200])
        model = clone(GroupThresholdClassifier(FrozenEstimator(scorer)))
        model.fit(X, y, sensitive_features=groups)
        scores = getattr(scorer, method or "predict")(X)
        for ready in (scores, list(scores), pd.Series(scores), pl.Series(scores), scores[:, None]):
            assert np.array_equal(on_scores(ready, y, groups).thresholds_, model.thresholds_)


def test_ready_scores_beside_their_groups(make_rows):
    X, y, groups = make_rows()
    table = pd.DataFrame({"sex": groups, "risk": X[:, 0]})
    model = GroupThresholdClassifier("precomputed", sensitive_columns="sex").fit(table, y)
    expected = chances(on_scores(X[:, 0], y, groups), X[:, 0], groups)
    assert np.array_equal(chances(model, table), expected)
    assert np.array_equal(chances(model, table["risk"], groups), expected)


def test_a_frozen_scorer_keeps_the_sensitive_column_that_it_was_fitted_with(make_rows):
    X, y, groups = make_rows()
    table = pd.DataFrame(X, columns=list("abc")).assign(sex=groups)
    for columns in (["a", "b", "c", "sex"], ["a", "b", "c"]):
        scorer = FrozenEstimator(LogisticRegression().fit(table[columns], y))
        model = GroupThresholdClassifier(scorer, sensitive_columns="sex").fit(table, y)
        assert np.ptp(means(chances(model, table), groups)) == pytest.approx(0.02)


def test_a_frozen_scorer_that_was_fitted_with_only_some_sensitive_columns(make_rows):
    X, y, groups = make_rows(4000)
    table = pd.DataFrame({"race": X[:, 2] > 0, "a": X[:, 0], "sex": groups, "b": X[:, 1]})
    columns, sensitive = ["a", "sex", "b"], ["sex", "race"]
    scorer = LogisticRegression().fit(table[columns], y)
    model = GroupThresholdClassifier(FrozenEstimator(scorer), sensitive_columns=sensitive)
    scores = scorer.decision_function(table[columns])
    expected = chances(on_scores(scores, y, table[sensitive]), scores, table[sensitive])
    assert np.array_equal(chances(model.fit(table, y), table), expected)


def test_draws_are_independent_for_identical_rows_and_across_calls():
    groups, y = np.repeat([0, 0, 1, 1, 1], 200), np.repeat([0, 1, 0, 0, 1], 200)
    model = on_scores(y * 1.0, y, groups, max_difference=0)
    same = {"X": np.ones(4000), "sensitive_features": np.zeros(4000)}
    assert model.predict_proba(**same)[0, 1] == pytest.approx(2 / 3)
    assert model.predict(**same).mean() == pytest.approx(2 / 3, abs=0.03)
    assert np.array_equal(model.predict(**same), model.predict(**same))
    reseeded = on_scores(y * 1.0, y, groups, max_difference=0, random_state=1)
    assert not np.array_equal(model.predict(**same), reseeded.predict(**same))
    one_by_one = [model.predict([s], sensitive_features=[0]) for s in np.linspace(0.9, 1, 300)]
    assert np.mean(one_by_one) == pytest.approx(2 / 3, abs=0.1)


def test_whole_weights_are_repeated_rows(make_rows):
    X, y, groups = make_rows()
    weight = np.random.default_rng(0).integers(0, 4, len(y))
    model = GroupThresholdClassifier("precomputed", criterion="equalized_odds")
    model.fit(X[:, 0], y, weight, sensitive_features=groups)
    repeated = (x.repeat(weight) for x in (X[:, 0], y, groups))
    twin = on_scores(*repeated, criterion="equalized_odds")
    np.testing.assert_allclose(chances(model, X[:, 0], groups), chances(twin, X[:, 0], groups))


def test_each_column_alone_with_missing_groups(make_rows):
    X, y, groups = make_rows(4000)
    both = pd.DataFrame({"sex": groups, "age": np.where(X[:, 1] > 0, 1.0, 0.0)})
    both.loc[:200, "age"] = np.nan
    scores, errors = X @ [1, 1.5, -0.5], {}
    for joint in (True, False):
        model = on_scores(scores, y, both, intersectional=joint, missing_groups="ignore")
        p = chances(model, scores, both)
        errors[joint] = abs(p - y).mean()
    for column in both:
        assert np.ptp(means(p, both[column])) == pytest.approx(0.02)
    assert errors[False] != errors[True]
    assert (p[:200] == y[:200]).mean() > 0.75


def test_groups_without_positives(make_rows):
    X, y, groups = make_rows(n_groups=3)
    with pytest.warns(FairnessWarning, match="undefined for 0"):
        model = on_scores(X[:, 1], y * (groups > 0), groups, criterion="equal_opportunity")
    assert not chances(model, X[:, 1], groups)[groups == 0].any()
    with pytest.raises(BoundNotMetError, match="Fewer than two"):
        on_scores(X[:, 1], y * (groups > 1), groups, criterion="equal_opportunity")


def test_a_path_fits_the_scorer_once_and_equals_separate_fits(frame):
    X, y = frame
    model = GroupThresholdClassifier(sensitive_columns="sex")
    name, values = model.default_sweep(model.prepare(X, y), 4)
    path = list(fit_each(model, name, values[:3], X, y))
    assert len({id(fitted.estimator_) for fitted in path}) == 1
    encoded = path[0].encode(X)
    for value, fitted in zip(values, path, strict=False):
        alone = clone(model).set_params(max_difference=value).fit(X, y)
        assert np.array_equal(fitted.predict_proba(encoded)[:, 1], chances(alone, X))


@pytest.mark.filterwarnings("ignore:One row moves")
def test_in_a_frontier_and_with_routing(make_rows):
    X, y, groups = make_rows(3000)
    model = GroupThresholdClassifier()
    table = fairness_frontier(model, X, y, sensitive_features=groups, n_points=3).table
    assert table["difference"].max() > 0.2 > 0.06 > table["difference"].min()
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), model)
        assert cross_val_score(pipeline, X, y, params={"sensitive_features": groups}).min() > 0.7


def test_clear_errors(make_rows):
    X, y, groups = make_rows()
    other_labels = FrozenEstimator(LogisticRegression().fit(X, y + 1))
    for parameters, features, message in [
        ({"criterion": "sufficiency"}, X, "denominators"),
        ({"estimator": "prefit"}, X, "precomputed"),
        ({"estimator": "precomputed"}, X, "one column of scores"),
        ({"estimator": "precomputed"}, np.r_[np.nan, X[1:, 0]], "missing"),
        ({"estimator": other_labels}, X, "same labels"),
        ({"validation_fraction": 1}, X, "validation_fraction"),
    ]:
        with pytest.raises(ValueError, match=message):
            GroupThresholdClassifier(**parameters).fit(features, y, sensitive_features=groups)
