"""Several scorers, their names, the constant that they judge, and the plot."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, matthews_corrcoef
from sklearn.model_selection import KFold, cross_validate
from sklearn.svm import LinearSVC

from fairtrain import FairLogisticRegression, FairnessWarning, compare, fairness_frontier

rng = np.random.default_rng(0)
GROUP = rng.integers(2, size=1500)
X = rng.normal(size=(1500, 2)) + np.outer(GROUP, [0.7, 0])
Y = (2 * X.sum(axis=1) + rng.logistic(size=1500) > 2).astype(int)
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))
ROWS = {"X": X, "y": Y, "sensitive_features": GROUP, "cv": FOLDS}
SWEEP = {"param_name": "C", "param_range": [0.003, 1.0]}


def hits(model, X, y, scale=1):
    return scale * model.predict(X).dot(y)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_every_scorer_has_its_column_and_the_first_ranks():
    scoring = {"few": lambda *args: -hits(*args), "auc": "roc_auc", "f1": "f1"}
    frontier = fairness_frontier(LogisticRegression(), **ROWS, **SWEEP, scoring=scoring)
    expected = cross_validate(LogisticRegression(), X, Y, cv=FOLDS, scoring=scoring)
    for name in scoring:
        by_split = frontier.by_split.query("value == 1")[name]
        np.testing.assert_allclose(by_split, expected[f"test_{name}"])
        assert frontier.table[name][1] == pytest.approx(by_split.mean(), rel=0.01)
        assert frontier.plot(score=name).get_ylabel() == f"Held-out {name}"
    assert frontier.table["score"].equals(frontier.table["few"])
    assert frontier.select(max_difference=1).C == 0.003
    assert "score" not in str(frontier).split()


@pytest.mark.parametrize(
    ("scoring", "names"),
    [
        ([hits, make_scorer(matthews_corrcoef), "f1"], ["hits", "matthews_corrcoef", "f1"]),
        (partial(hits, scale=2), ["hits"]),
        (make_scorer(partial(f1_score), greater_is_better=False), ["neg_f1_score"]),
        (lambda *args: 1.0, ["custom_score"]),
        (make_scorer(lambda y, decided: 1.0), ["custom_score"]),
        ({"ratio": hits, "accuracy": "accuracy"}, ["ratio_score", "accuracy"]),
    ],
)
def test_names(scoring, names):
    comparison = compare({"plain": LogisticRegression()}, **ROWS, scoring=scoring)
    assert comparison.scorers == names
    assert set(names) <= set(comparison.table)


@pytest.mark.parametrize("scoring", [[], [3], ["f1", "f1"]])
def test_scorers_that_cannot_be_listed_are_refused(scoring):
    with pytest.raises(ValueError, match=r"a dict"):
        compare({"plain": LogisticRegression()}, **ROWS, scoring=scoring)


def test_a_further_scorer_that_fails_loses_only_its_own_figure():
    with pytest.warns(
        FairnessWarning, match="'neg_log_loss' is NaN for LinearSVC.*no predict_proba"
    ):
        comparison = compare({"svm": LinearSVC()}, **ROWS, scoring=["accuracy", "neg_log_loss"])
    row = comparison.at_gap(max_difference=1, score="neg_log_loss").iloc[0]
    assert np.isnan(row["neg_log_loss"]) and "undefined" in row["note"]
    assert comparison.table["accuracy"][0] > 0.8


@pytest.mark.parametrize("scoring", ["f1", make_scorer(f1_score)])
def test_the_constant_is_the_best_by_the_same_scorer(scoring):
    """Refusing everyone is more accurate, and has an F1 of 0."""
    table = compare({"plain": LogisticRegression()}, **ROWS, scoring=scoring).table
    assert table["score"][1] == pytest.approx(f1_score(Y, np.ones_like(Y)), abs=1e-3)
    frontier = fairness_frontier(LogisticRegression(), **ROWS, **SWEEP, scoring=scoring)
    assert f"has {frontier.scorers[0]} {table['score'][1]:.4g}" in " ".join(str(frontier).split())


def test_the_plot_follows_the_bound_explains_its_bars_and_is_not_flattened():
    methods = {"ours": FairLogisticRegression(min_ratio=0.8), "plain": LogisticRegression()}
    comparison = compare(methods, **ROWS, n_points=3, scoring=["roc_auc", "accuracy"])
    ax = comparison.plot()
    assert "ratio" in ax.get_xlabel() and ax.get_ylim()[0] > 0.6
    assert "constant prediction: 0.5,\nbelow the plot" in legend(ax)
    assert "standard deviation" in ax.get_title("right")
    assert comparison.plot(score="accuracy").get_title("right") == "Bars: 95% intervals"
    by_penalty = fairness_frontier(methods["ours"], **ROWS, param_name="C", param_range=[1])
    assert "ratio" in by_penalty.plot().get_xlabel()
    methods["other"] = FairLogisticRegression(max_difference=0.1), None, None
    assert "difference" in compare(methods, **ROWS, n_points=2).plot().get_xlabel()


def test_each_scorer_has_its_own_best_constant():
    frontier = fairness_frontier(LogisticRegression(), **ROWS, **SWEEP, scoring=["accuracy", "f1"])
    expected = f"accuracy {1 - Y.mean():.4g} and f1 {f1_score(Y, np.ones_like(Y)):.4g}"
    assert expected in " ".join(str(frontier).split())


def test_further_scorers_and_errors_stand_apart_from_the_gaps():
    sweep = {"param_name": "C", "param_range": [-1.0, 1.0], "scoring": ["f1", "roc_auc"]}
    with pytest.warns(FairnessWarning, match="1 of 2 candidates failed"):
        frontier = fairness_frontier(LogisticRegression(), **ROWS, **sweep)
    main, *others = [x.split() for x in str(frontier).splitlines() if x.split()[:1] == ["C"]]
    assert {"f1", "difference"} <= set(main) and not {"roc_auc", "error"} & set(main)
    assert others == [["C", "roc_auc", "roc_auc_std"], ["C", "error"]]
