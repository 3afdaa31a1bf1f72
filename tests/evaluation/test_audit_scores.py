"""Audits of scores alone, and of predicted amounts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from fairtrain import FairnessWarning, Parity, audit

rng = np.random.default_rng(0)
GROUP = pd.Series(rng.choice(["a", "b"], 2000, p=[0.3, 0.7]), name="g")
SCORE = pd.Series(rng.normal(40, 8, 2000) - 4 * (GROUP == "a"))
HOURS = (SCORE + rng.normal(0, 5, 2000)).round().astype(int)
A, B = SCORE[GROUP == "a"], SCORE[GROUP == "b"]


def test_scores_alone():
    result = audit(None, y_score=SCORE, sensitive_features=GROUP)
    table, above = result.scores, (SCORE.median() < SCORE).groupby(GROUP).mean()
    np.testing.assert_allclose(table["share_above_median"], above)
    np.testing.assert_allclose(result.impact["impact_ratio"][:2], above / above.max())
    smd = (A.mean() - B.mean()) / SCORE.std(ddof=0)
    np.testing.assert_allclose(table["standardized_difference"], [smd, 0])
    limits = stats.ttest_1samp(A, 0).confidence_interval()
    np.testing.assert_allclose(table.loc["a", ["mean_score_low", "mean_score_high"]], limits)
    text = str(result).replace("\n", " ")
    assert f"at any cut-off is {stats.ks_2samp(A, B).statistic:.3f}" in text
    assert "above the median counts as selected" in text


def test_a_low_score_may_be_the_favourable_one():
    scores = (SCORE / 5).round()
    low = audit(None, y_score=scores, sensitive_features=GROUP, favorable_label="low")
    high = audit(None, y_score=-scores, sensitive_features=GROUP)
    for name in ("impact", "cutoffs", "gaps"):
        pd.testing.assert_frame_equal(getattr(low, name), getattr(high, name))
    with pytest.raises(ValueError, match="'high', 'low'"):
        audit(None, y_score=scores, sensitive_features=GROUP, favorable_label=0)


def test_each_cut_off_is_the_audit_of_its_decisions():
    result = audit(None, y_score=SCORE * 1e-12, sensitive_features=GROUP)
    row = result.cutoffs.loc[0.2]
    gaps = audit(None, SCORE.quantile(0.8) < SCORE, sensitive_features=GROUP).gaps.iloc[0]
    np.testing.assert_allclose(row, gaps[row.index])
    ax = result.plot(kind="cutoffs")
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), result.cutoffs["ratio"])
    assert len(ax.collections) == 2


def test_amounts_have_errors_by_group(tmp_path):
    weight = rng.integers(3, size=2000)
    options = {"sensitive_features": GROUP, "sample_weight": weight, "constraints": Parity()}
    result, rows = audit(HOURS, SCORE, **options), GROUP == "a"
    pd.testing.assert_frame_equal(result.scores, audit(HOURS, y_score=SCORE, **options).scores)
    for metric in (mean_absolute_error, root_mean_squared_error):
        expected = metric(HOURS[rows], SCORE[rows], sample_weight=weight[rows])
        assert result.scores.loc["a", metric.__name__] == pytest.approx(expected)
    bias = np.average((SCORE - HOURS)[rows], weights=weight[rows])
    assert result.scores.loc["a", "mean_error"] == pytest.approx(bias)
    assert result.requirements.index[0].endswith("at every cut-off")
    result.to_html(tmp_path / "page.html")


def test_amounts_are_not_mistaken_for_labels():
    groups = {"sensitive_features": GROUP}
    with pytest.raises(ValueError, match="y_pred holds continuous"):
        audit(HOURS > 40, SCORE, **groups)
    with pytest.raises(ValueError, match="amounts as y_score"):
        audit(None, SCORE, **groups)
    with pytest.raises(ValueError, match="3 classes"):
        audit(HOURS % 3, HOURS % 3, **groups)
    with pytest.raises(ValueError, match="y_true is missing"):
        audit(HOURS.mask(HOURS > 60), SCORE, **groups)
    with pytest.raises(ValueError, match="another order"):
        audit(HOURS[::-1], SCORE, **groups)
    with pytest.raises(ValueError, match="nothing to audit"):
        audit(HOURS, **groups)


def test_a_constant_score_selects_nobody(tmp_path):
    result = audit(HOURS > 40, y_score=np.ones(2000), sensitive_features=GROUP)
    assert result.cutoffs.empty
    assert result.impact["selected"].sum() == 0
    result.to_html(tmp_path / "page.html")


def test_calibration_bins_follow_the_quantiles():
    risk = rng.beta(1, 32, 2000)
    result = audit(rng.random(2000) < risk, y_score=risk, sensitive_features=GROUP)
    assert result.calibration["count"].groupby("bin").sum().tolist() == [200] * 10
    assert result.plot(kind="calibration").get_ylim()[1] < 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [(HOURS > 40, None), (None, SCORE > 40), (HOURS, None)])
def test_a_score_that_runs_the_wrong_way_is_pointed_out(labels):
    with pytest.warns(FairnessWarning, match="wrong way"):
        assert "wrong way" in audit(*labels, y_score=-SCORE, sensitive_features=GROUP).notes[1]
    for scores in (SCORE, rng.random(2000)):
        assert "wrong way" not in str(audit(*labels, y_score=scores, sensitive_features=GROUP))


def test_calibration_of_a_common_label_fills_the_plot():
    rng = np.random.default_rng(0)
    chance = rng.beta(30, 1, 3000)
    groups = rng.integers(2, size=3000)
    result = audit(rng.random(3000) < chance, y_score=chance, sensitive_features=groups)
    ax = result.plot(kind="calibration")
    assert 0.5 < ax.get_ylim()[0] < result.calibration["observed_rate_low"].min()
    assert 0.5 < ax.get_xlim()[0] < result.calibration["mean_score"].min()


def test_scores_that_mostly_tie_at_the_top_say_why_nobody_is_selected():
    result = audit(None, y_score=[5, 5, 5, 4, 3] * 20, sensitive_features=list("ab") * 50)
    assert "tie at the best one" in result.notes[0]
