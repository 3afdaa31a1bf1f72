"""Candidates are ranked by the costs that the estimator states."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from fairtrain import FairLogisticRegression, FairnessWarning, compare, fairness_frontier
from fairtrain.baselines import GroupThresholdClassifier

rng = np.random.default_rng(0)
GROUP = rng.integers(2, size=3000)
X = rng.normal(size=(3000, 2)) + np.outer(GROUP, [0.7, 0])
Y = (X.sum(axis=1) + rng.logistic(size=3000) > 3).astype(int)
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))
ROWS = {"X": X, "y": Y, "sensitive_features": GROUP, "cv": FOLDS}
CUTS = {"param_name": "threshold", "param_range": [0.5, 0.1, 0.01]}


def cut(threshold, **options):
    return FixedThresholdClassifier(LogisticRegression(), threshold=threshold, **options)


def one_point(estimator, **options):
    return compare({"model": (estimator, None, None)}, **ROWS | options)["model"]


def test_a_swept_threshold_is_ranked_by_the_costs_of_the_estimator_as_passed():
    frontier = fairness_frontier(cut(0.1), **ROWS, **CUTS)
    for row in frontier.table.itertuples():
        decided = cross_val_predict(cut(row.value), X, Y, cv=FOLDS)
        assert row.cost == pytest.approx(np.mean(0.2 * (decided > Y) + 1.8 * (decided < Y)))
        assert row.score == pytest.approx(1 - row.cost)
    assert frontier.select(max_difference=1).threshold == 0.1
    assert frontier.table["pareto"][1]
    assert "costs 9 times" in " ".join(str(frontier).split())
    assert "costs 9 false positives" in frontier.plot().get_ylabel()
    assert pickle.loads(pickle.dumps(frontier)).table.equals(frontier.table)


@pytest.mark.parametrize(("threshold", "scoring"), [(0.1, "accuracy"), (0.5, None)])
def test_accuracy_ranks_if_it_is_asked_for_or_no_costs_are_stated(threshold, scoring):
    frontier = fairness_frontier(cut(threshold), **ROWS, **CUTS, scoring=scoring)
    assert frontier.select(max_difference=1).threshold == 0.5
    assert "cost" not in frontier.table
    assert not frontier.table["pareto"][1]
    assert "ranked by accuracy" in str(frontier)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight="balanced"),
        make_pipeline(VarianceThreshold(0.1), LogisticRegression(class_weight="balanced")),
        GridSearchCV(LogisticRegression(class_weight="balanced"), {"C": [1]}, cv=2),
        RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0),
    ],
)
def test_balanced_classes_give_balanced_accuracy(estimator):
    expected = balanced_accuracy_score(Y, cross_val_predict(estimator, X, Y, cv=FOLDS))
    assert one_point(estimator).table["score"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(VarianceThreshold(0.1), LogisticRegression()),
        cut(0.1, response_method="decision_function"),
        LogisticRegression(class_weight={0: 2, 1: 2}),
        GroupThresholdClassifier(LogisticRegression(class_weight="balanced"), max_difference=1),
    ],
)
def test_other_thresholds_and_weights_state_no_costs(estimator):
    assert one_point(estimator).settings["scoring"] == "accuracy"


def test_costs_keep_to_the_estimators_own_positive_label():
    model = FairLogisticRegression(max_difference=1, threshold=0.1, class_weight={1: 2})
    own, other = (one_point(model, pos_label=label).table for label in (1, 0))
    assert own["cost"][0] == pytest.approx(other["cost"][0])
    assert own["selection_rate"][0] == pytest.approx(1 - other["selection_rate"][0])
    assert own["mean_probability"][0] == pytest.approx(1 - other["mean_probability"][0])


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_comparison_has_one_scale_and_the_cheaper_constant(pos_label):
    methods = {"plain": LogisticRegression(), "cut": cut(0.1)}
    methods["weighted"] = LogisticRegression(class_weight={1: 9})
    comparison = compare(methods, **ROWS, pos_label=pos_label)
    table = comparison.table.set_index("method")
    assert table["cost"]["constant prediction"] == pytest.approx(0.2 * (1 - Y.mean()))
    assert table["cost"]["cut"] < table["cost"]["plain"]
    assert table["accuracy"]["cut"] < table["accuracy"]["plain"]
    saved = table["cost"]["plain"] - table["cost"]["cut"]
    assert comparison.paired_differences("plain")["score_change"][1] == pytest.approx(saved)


def test_methods_with_different_costs_are_ranked_by_accuracy_with_a_warning():
    with pytest.warns(FairnessWarning, match="different costs"):
        comparison = compare({"low": cut(0.1), "high": cut(0.3)}, **ROWS)
    assert comparison.settings["scoring"] == "accuracy"


def test_the_table_has_the_selection_rate_and_the_mean_probability():
    weight = np.linspace(0.1, 2, len(Y))
    methods = {"plain": LogisticRegression(), "margin": LinearSVC()}
    methods["random"] = (GroupThresholdClassifier(max_difference=0.1), None, None)
    table = compare(methods, **ROWS, sample_weight=weight).table
    fitting = {"cv": FOLDS, "params": {"sample_weight": weight}, "method": "predict_proba"}
    chances = cross_val_predict(LogisticRegression(), X, Y, **fitting)[:, 1]
    assert table["selection_rate"][0] == pytest.approx(np.average(chances > 0.5, weights=weight))
    assert table["mean_probability"][0] == pytest.approx(np.average(chances, weights=weight))
    assert table["mean_probability"].isna().tolist() == [False, True, True, False]
    assert table["selection_rate"].notna().all()


def test_both_are_nan_if_no_label_is_known_to_be_positive():
    table = one_point(LogisticRegression(), y=np.where(Y, "b", "a")).table
    assert table[["selection_rate", "mean_probability"]].isna().all(axis=None)


@pytest.mark.parametrize("name", ["Frontier", "Comparison"])
def test_a_result_of_format_1_has_no_mean_probability(name):
    path = Path(__file__).parents[1] / "contract" / "stored" / "format_1" / f"{name}.pickle"
    table = pickle.loads(path.read_bytes())[0].table
    assert table["mean_probability"].isna().all()
    assert table["selection_rate"].between(0, 1).all()
