import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve

from fairtrain.metrics import calibration_by_group

rng = np.random.default_rng(0)
SCORES, GROUPS = rng.random(3000), rng.choice(["a", "b"], 3000)
Y = rng.random(3000) < np.where(GROUPS == "a", SCORES, SCORES**3)


def test_agrees_with_scikit_learn_in_each_group():
    table = calibration_by_group(Y, SCORES, sensitive_features=GROUPS, n_bins=8)
    for group in "ab":
        expected = calibration_curve(Y[group == GROUPS], SCORES[group == GROUPS], n_bins=8)
        np.testing.assert_allclose(table.loc[group, ["observed_rate", "mean_score"]].T, expected)
    inside = table["mean_score"].between(table["observed_rate_low"], table["observed_rate_high"])
    assert inside["a"].sum() >= 7
    assert inside["b"].sum() <= 1


def test_deciles_get_a_bin_each_and_other_scores_quantiles():
    deciles = calibration_by_group(Y, np.ceil(10 * SCORES**2), sensitive_features=GROUPS)
    assert deciles.loc["a", "mean_score"].tolist() == list(range(1, 11))
    points = calibration_by_group(Y, 300 + 550 * SCORES**2, sensitive_features=GROUPS)
    assert points["count"].groupby("bin").sum().between(299, 301).all()


def test_intersections_keep_their_levels():
    groups = pd.DataFrame({"u": GROUPS, "v": np.arange(3000) % 2})
    table = calibration_by_group(Y, SCORES, sensitive_features=groups, confidence=None)
    assert table.index.names == ["u", "v", "bin"]
    assert table.columns.tolist() == ["count", "mean_score", "observed_rate"]


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (np.column_stack([1 - SCORES, SCORES]), "predict_proba"),
        (np.where(Y, np.nan, SCORES), "missing or infinite"),
        (GROUPS, "must hold numbers"),
        (SCORES[:5], "has 5 rows"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(ValueError, match=message):
        calibration_by_group(Y, scores, sensitive_features=GROUPS)


def test_weights_are_sampling_weights_unless_said_to_be_counts():
    def limits(copies=1, **options):
        y, scores, groups = (x.repeat(copies) for x in (Y, SCORES, GROUPS))
        table = calibration_by_group(y, scores, sensitive_features=groups, **options)
        return table[["observed_rate_low", "observed_rate_high"]]

    threes = np.full(3000, 3)
    np.testing.assert_allclose(limits(sample_weight=threes), limits())
    np.testing.assert_allclose(limits(sample_weight=threes, weights_are_counts=True), limits(3))
    with pytest.raises(ValueError, match="whole numbers"):
        limits(sample_weight=threes / 2, weights_are_counts=True)
