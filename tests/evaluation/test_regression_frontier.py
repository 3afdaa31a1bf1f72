"""Sweeps of regressors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairtrain import FairLinearRegression, Parity, compare, fairness_frontier
from fairtrain.metrics import score_difference

rng = np.random.default_rng(0)
GROUP = rng.choice(["a", "b"], 3000)
X = rng.normal(size=(3000, 3)) + np.outer(GROUP == "a", [1.0, 0, 0])
Y = X.sum(axis=1) + rng.normal(size=3000)
FOLDS = list(KFold(3).split(X))
ROWS = {"X": X, "y": Y, "sensitive_features": GROUP, "cv": FOLDS}


@pytest.mark.parametrize("unit", [1, 1e-12])
@pytest.mark.parametrize("weight", [None, np.exp(X[:, 1] * (GROUP == "a") / 2)])
def test_figures_are_those_of_out_of_fold_predictions(weight, unit):
    model, y = Ridge(), Y * unit
    scoring, params = ["r2", "neg_mean_absolute_error"], {"sample_weight": weight}
    result = compare({"ridge": model}, **ROWS | {"y": y}, scoring=scoring, **params)
    predicted = cross_val_predict(model, X, y, cv=FOLDS, params=params)
    gap = score_difference(predicted, sensitive_features=GROUP, **params)
    assert result.table["difference"].tolist() == pytest.approx([gap, 0], abs=0.01)
    assert result.table["r2"][1] == pytest.approx(0, abs=0.01)
    assert not result.table.columns.str.contains("accuracy|ratio|selection_rate").any()
    if weight is None:
        expected = cross_validate(model, X, y, cv=FOLDS, scoring=scoring)
        for name in scoring:
            np.testing.assert_allclose(result["ridge"].by_split[name], expected[f"test_{name}"])


def test_the_default_sweep_is_selected_from_stored_and_shown(tmp_path):
    model = make_pipeline(StandardScaler(), FairLinearRegression())
    frontier = fairness_frontier(model, **ROWS, n_points=4, return_train_score=True)
    table = frontier.table
    assert table["difference"].iloc[0] > 0.2 > 0.06 > table["difference"].iloc[-1]
    assert table["r2"].is_monotonic_decreasing
    assert (table["train_difference"] <= table["value"] + 1e-9).all()
    predicted = frontier.select(max_difference=0.1).predict(X)
    assert stats.ks_2samp(predicted[GROUP == "a"], predicted[GROUP == "b"]).statistic <= 0.1
    assert frontier.by_group["above_median"][0].is_monotonic_decreasing
    stored = pickle.loads(pickle.dumps(frontier))
    stored.to_html(tmp_path / "page.html")
    assert "any cut-off" in stored.plot().get_xlabel() and "The mean has r2" in " ".join(
        str(stored).split()
    )
    with pytest.raises(ValueError, match="ratio only under"):
        frontier.select(min_ratio=0.8)


def test_a_ratio_at_listed_cutoffs_counts_the_favourable_end():
    policy = [Parity(reference="b", min_ratio=0.8, cutoffs=[0.3])]
    methods = {
        "plain": LinearRegression(),
        "ours": FairLinearRegression(constraints=policy, favorable="low"),
    }
    result = compare(methods, **ROWS, n_points=3)
    predicted = pd.Series(cross_val_predict(LinearRegression(), X, Y, cv=FOLDS))
    cheapest = predicted.groupby(np.arange(3000) // 1000).rank(pct=True) <= 0.3
    rates = cheapest.groupby(GROUP).mean()
    assert result.table["ratio"][0] == pytest.approx(rates["a"] / rates["b"])
    assert result.at_gap()["r2"].notna().tolist() == [False, True, True]
    assert "worst requirement" in result.plot().get_xlabel() and result._repr_html_()
    with pytest.raises(ValueError, match="which predictions people want"):
        compare({"plain": LinearRegression()}, **ROWS, constraints=policy)


def test_a_missing_target_is_named():
    with pytest.raises(ValueError, match="y is missing or infinite in 1 rows"):
        compare({"plain": LinearRegression()}, **ROWS | {"y": np.r_[np.nan, Y[1:]]})
