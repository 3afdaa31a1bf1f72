"""Results by split, methods at a matched gap, and ranks over data sets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold

from fairtrain import FairnessWarning, compare
from fairtrain.evaluation import rank_methods
from fairtrain.metrics import parity_difference


class Shift(BaseEstimator):
    """Takes a share of the groups' difference out of the first column, and adds noise."""

    def __init__(self, share=0.0, noise=0.0):
        self.share, self.noise = share, noise

    def fit(self, X, y):
        if self.noise < 0:
            raise ValueError("No such noise.")
        return self

    def predict(self, X):
        return (X[:, 0] - self.share * X[:, 1] + self.noise * X[:, 2] > 0).astype(int)


def people(n_rows, seed):
    rng = np.random.default_rng(seed)
    side = rng.choice([-0.5, 0.5], n_rows)
    X = np.column_stack([rng.normal(side), side, rng.normal(size=n_rows)])
    return X, (X[:, 0] + 0.5 * rng.normal(size=n_rows) > 0).astype(int), side > 0


SHARES = [0, 0.4, 0.8]
METHODS = {"sharp": (Shift(), "share", SHARES), "noisy": (Shift(noise=0.5), "share", SHARES)}


def run(methods=METHODS, n_rows=3000, seed=0, **options):
    X, y, group = people(n_rows, seed)
    return compare(methods, X, y, sensitive_features=group, **{"cv": KFold(5)} | options)


def test_each_split_has_its_row():
    X, y, group = people(3000, 0)
    table = run().by_split
    assert len(table) == 7 * 5
    for row in table.query("method == 'noisy'").itertuples():
        test = slice(600 * row.split, 600 * (row.split + 1))
        decided = Shift(row.value, 0.5).predict(X[test])
        assert row.accuracy == pytest.approx((decided == y[test]).mean())
        gap = parity_difference(y[test], decided, sensitive_features=group[test])
        assert row.difference == pytest.approx(gap)


@pytest.mark.parametrize(
    ("gap", "limits"),
    [("difference", {"max_difference": [0.3, 0.15]}), ("ratio", {"min_ratio": 0.7})],
)
def test_the_score_is_interpolated_along_the_curve(gap, limits):
    comparison = run()
    matched = comparison.at_gap(**limits).set_index("method")
    for name in METHODS:
        curve, rows = comparison[name].table.sort_values(gap), matched.loc[[name]]
        expected = np.interp(rows[gap], curve[gap], curve["accuracy"])
        np.testing.assert_allclose(rows["accuracy"], expected)
        np.testing.assert_allclose(rows[gap], *limits.values())
        assert rows["note"].str.startswith("between share=").all()
    assert np.all(matched.loc["sharp", "accuracy_change"] == 0)
    assert np.all(matched.loc["noisy", "accuracy_change_high"] < 0)


def test_a_point_within_the_gap_has_the_corrected_t_interval():
    comparison = run()
    scores = comparison.by_split.query("method == 'sharp' and value == 0")["accuracy"]
    row = comparison.at_gap(max_difference=0.9).iloc[0]
    half = stats.t.ppf(0.975, 4) * scores.std() * np.sqrt(1 / 5 + 1 / 4)
    assert (row["note"], row["accuracy_high"]) == (
        "at share=0",
        pytest.approx(scores.mean() + half),
    )


def test_intervals_cover_the_figures_of_the_population():
    def figures(**options):
        return run(**options).at_gap(max_difference=0.16).iloc[1]

    truth = figures(n_rows=400_000, seed=1000)
    found = pd.DataFrame([figures(n_rows=3000, seed=seed) for seed in range(100)]).dropna()
    assert len(found) > 90
    for name in ("accuracy", "accuracy_change"):
        covers = (found[f"{name}_low"] <= truth[name]) & (truth[name] <= found[f"{name}_high"])
        assert covers.mean() >= 0.93
        assert (found[f"{name}_high"] - found[name]).median() < 5 * found[name].std()


def test_each_missing_figure_has_its_reason():
    methods = {"loose": Shift(), "broken": Shift(noise=-1), "fair": Shift(1)}
    with pytest.warns(FairnessWarning, match="failed"):
        comparison = run(methods, cv=[(np.arange(100), np.arange(100, 3000))])
    table = comparison.at_gap(max_difference=0.1)
    assert table["accuracy"].isna().tolist() == [True, True, False, False]
    assert table["note"][0].startswith("not reached: the closest difference is 0.3")
    assert table["note"][1] == "failed: ValueError: No such noise."
    assert table["note"][2].endswith("no interval; no change, as loose has no figure")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either max_difference or min_ratio"),
        ({"min_ratio": 80}, "min_ratio must be"),
        ({"min_ratio": []}, "min_ratio must be"),
        ({"min_ratio": 0.8, "reference": "other"}, "reference must be one of"),
        ({"min_ratio": 0.8, "score": "f1"}, "score must be one of"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        run().at_gap(**options)


def test_ranks_put_methods_without_a_score_last_and_say_why():
    first = run({"loose": Shift(), **METHODS, "twin": METHODS["sharp"]})
    second = run(seed=1, scoring="f1")
    table = rank_methods({"a": first, "b": second}, max_difference=0.2)
    assert table.index.tolist() == ["sharp", "noisy", "twin", "loose", "constant prediction"]
    np.testing.assert_array_equal(table["a", "rank"], [1.5, 3, 1.5, 4, np.nan])
    np.testing.assert_array_equal(table["mean_rank"], [1.25, 2.5, 2.5, 3.75, np.nan])
    assert table["b", "f1"]["noisy"] == second.at_gap(max_difference=0.2)["f1"][1]
    assert table["missing"]["twin"] == "b: not run."
    assert table["missing"]["loose"].startswith("a: not reached")
    with pytest.raises(ValueError, match="must be a dict"):
        rank_methods([first], max_difference=0.2)
