import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from experiments import propublica
from fairtrain import FairnessWarning, audit
from fairtrain.metrics import parity_difference, parity_ratio


def from_counts(selected, sizes, **options):
    """An audit of groups 0, 1, ... with these numbers selected, and no outcomes."""
    decided = np.concatenate([np.arange(n) < k for k, n in zip(selected, sizes, strict=True)])
    return audit(None, decided, sensitive_features=np.repeat(range(len(sizes)), sizes), **options)


def test_propublica_comes_out_exactly():
    result = propublica.audit_compas()
    table = propublica.beside_published(result)
    pd.testing.assert_frame_equal(table.xs("ours", level=1), table.xs("published", level=1))
    assert result.gaps.loc["predictive_equality", "difference_low"] > 0.15
    assert result.gaps.loc["predictive_parity", "difference_high"] < 0.1
    assert result.four_fifths.loc["Black", "ratio"] == pytest.approx((1522 / 3696) / (1600 / 2454))
    assert "Base rates differ by race (0.394 to 0.514)" in str(result)


@pytest.mark.parametrize(
    ("selected", "sizes", "verdict"),
    [
        ([4500, 5000], [10_000, 10_000], "met"),
        ([3500, 5000], [10_000, 10_000], "not met"),
        ([7, 5000], [20, 10_000], "too few rows to tell"),
        ([10, 5000], [20, 10_000], "too few rows to tell"),
        ([0, 5000], [20, 10_000], "not met"),
        # Three lucky rows are no evidence against everyone else.
        ([3, 5000, 5000], [3, 10_000, 10_000], "too few rows to tell"),
    ],
)
def test_four_fifths_verdicts(selected, sizes, verdict):
    assert from_counts(selected, sizes).four_fifths_verdict == verdict


def test_without_intervals_the_observed_ratio_decides():
    assert from_counts([56, 70], [100, 100], confidence=None).four_fifths_verdict == "met"
    result = from_counts([55, 70], [100, 100], confidence=None)
    assert result.four_fifths_verdict == "not met"
    assert result.table.columns.tolist() == ["count", "selection_rate"]
    assert result.gaps.columns.tolist() == ["difference", "ratio"]


def test_favorable_label_and_reference_group():
    counts = [500, 1000, 2000], [10_000] * 3
    assert from_counts(*counts).four_fifths_verdict == "not met"
    harmful = from_counts(*counts, favorable_label=False, reference_group=1)
    np.testing.assert_allclose(harmful.four_fifths["ratio"], [95 / 90, 1, 80 / 90])
    assert harmful.four_fifths_verdict == "met"
    assert "favourable decision False" in str(harmful).replace("\n", " ")
    with pytest.raises(ValueError, match="the groups are 'group': 0, 1, 2"):
        from_counts(*counts, reference_group="White")


def test_nobody_selected():
    result = audit([0, 1] * 20, [0] * 40, sensitive_features=["a"] * 20 + ["b"] * 20)
    assert result.gaps.loc["demographic_parity", "difference"] == 0
    assert result.gaps.loc["predictive_parity"].isna().all()
    assert result.four_fifths_verdict == "too few rows to tell"
    assert "Base rates" not in str(result)


@pytest.mark.parametrize("confidence", [0.95, None])
@pytest.mark.parametrize(
    ("decision", "labels"),
    [
        (1, {}),
        (True, {}),
        (0, {"favorable_label": 0}),
        (-1, {"favorable_label": -1}),
        ("yes", {"pos_label": "yes"}),
        ("yes", {"pos_label": "yes", "favorable_label": "yes"}),
    ],
)
def test_everyone_approved_is_a_ratio_of_one(decision, labels, confidence):
    groups = np.arange(400) % 2
    result = audit(
        None, [decision] * 400, sensitive_features=groups, confidence=confidence, **labels
    )
    assert result.four_fifths["ratio"].tolist() == [1, 1]
    assert result.four_fifths_verdict == "met"
    if confidence:
        np.testing.assert_allclose(result.four_fifths["ratio_low"], 0.025 ** (1 / 200))


def test_a_single_decision_that_is_not_the_favourable_one():
    groups = {"sensitive_features": np.arange(400) % 2}
    results = [
        audit(None, [0] * 400, **groups),
        audit(None, [1] * 400, favorable_label=0, **groups),
    ]
    for labels in ({"pos_label": "yes"}, {"pos_label": "no", "favorable_label": "yes"}):
        with pytest.warns(FairnessWarning, match="'yes' is taken as a class that no row has"):
            results.append(audit(None, ["no"] * 400, **labels, **groups))
    for result in results:
        assert result.four_fifths["ratio"].isna().all()
        assert "too few rows to tell. Nobody got that decision" in result.notes[0]
    with pytest.raises(ValueError, match="Pass pos_label"):
        audit(None, ["no"] * 400, **groups)


def test_parity_metrics_take_a_single_class():
    groups = {"sensitive_features": list("aabb")}
    assert parity_ratio([1] * 4, [1] * 4, **groups) == 1
    assert np.isnan(parity_ratio([0] * 4, [0] * 4, **groups))
    assert parity_difference(["yes"] * 4, ["yes"] * 4, **groups) == 0


def test_a_groups_verdict_does_not_depend_on_other_columns_but_the_summary_does():
    decided = np.concatenate([np.arange(1000) < 350, np.arange(1000) < 500])
    groups = pd.DataFrame({"g": np.repeat(["a", "b"], 1000), "other": np.arange(2000) % 25})
    alone = audit(None, decided, sensitive_features=groups["g"])
    beside = audit(None, decided, sensitive_features=groups)
    pd.testing.assert_frame_equal(
        beside.four_fifths.loc["g"], alone.four_fifths, check_names=False, check_index_type=False
    )
    assert alone.four_fifths_verdict == "not met"
    assert "It is not met for g 'a'." in alone.notes[0]
    assert beside.four_fifths_verdict == "too few rows to tell"
    assert f"all {2 + 25 * 24 + 50 * 49:,} comparisons" in beside.notes[0]
    assert "not met for g 'a' taken alone" in beside.notes[0]


def test_a_named_reference_costs_a_group_nothing_for_the_other_groups():
    two = from_counts([350, 500], [1000] * 2, reference_group=1).four_fifths
    many = from_counts([350, 500, 600, 10], [1000] * 4, reference_group=1).four_fifths
    pd.testing.assert_frame_equal(many[:2], two)
    rng = np.random.default_rng(0)
    ratios = stats.beta.rvs(351, 650, size=200_000, random_state=rng) / rng.beta(500, 501, 200_000)
    assert two.loc[0, "ratio_high"] == pytest.approx(np.quantile(ratios, 0.975), abs=1e-3)


def test_the_summary_rarely_fails_many_groups_at_exactly_four_fifths():
    rng, sizes = np.random.default_rng(0), [400] * 12
    runs = rng.binomial(sizes, [0.5] + [0.4] * 11, (150, 12))
    verdicts = [from_counts(run, sizes, reference_group=0).four_fifths_verdict for run in runs]
    assert verdicts.count("not met") <= 7


@pytest.mark.parametrize("confidence", [0.95, None])
def test_a_tiny_group_is_not_the_reference(confidence):
    result = from_counts([2300, 1150, 1], [3000, 1600, 1], confidence=confidence)
    assert result.four_fifths["is_reference"].tolist() == [True, False, False]
    assert result.four_fifths["verdict"].tolist() == ["met", "met", "too few rows to tell"]
    assert "cannot tell for group 2." in result.notes[0]
    small = from_counts([5, 6, 2], [12, 8, 2], confidence=confidence)
    assert small.four_fifths["is_reference"].tolist() == [False, True, False]
    named = from_counts([5, 6, 2], [12, 8, 2], confidence=confidence, reference_group=2)
    assert named.four_fifths["is_reference"].tolist() == [False, False, True]


def test_a_tiny_group_that_is_clearly_better_off_is_not_overlooked():
    result = from_counts([300, 25], [1000, 25])
    assert result.four_fifths_verdict == "too few rows to tell"
    assert "too small to be it: group 1." in result.notes[0]
    assert from_counts([300, 25], [1000, 25], reference_group=1).four_fifths_verdict == "not met"


def test_weights_are_sampling_weights_unless_said_to_be_counts():
    counts = [10, 7], [20, 20]
    plain, copies = from_counts(*counts), from_counts([1000, 700], [2000, 2000])
    for weight in (100, 100.5, 0.1):
        result = from_counts(*counts, sample_weight=np.full(40, weight))
        pd.testing.assert_frame_equal(result.four_fifths, plain.four_fifths)
        pd.testing.assert_frame_equal(result.gaps, plain.gaps)
    result = from_counts(*counts, sample_weight=np.full(40, 100), weights_are_counts=True)
    result = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(result.table, copies.table)
    pd.testing.assert_frame_equal(result.four_fifths, copies.four_fifths)
    assert "counts of observed rows" in result.notes[1]
    with pytest.raises(ValueError, match="not all whole numbers"):
        from_counts(*counts, sample_weight=np.full(40, 0.5), weights_are_counts=True)


def test_columns_alone_and_together():
    rng = np.random.default_rng(0)
    y, decided = rng.integers(2, size=(2, 900))
    groups = pd.DataFrame(
        {"race": rng.choice(list("abc"), 900), "sex": rng.choice(["f", "m"], 900)}
    )
    result = audit(y, decided, sensitive_features=groups, reference_group={"race": "b", "sex": "f"})
    alone = audit(y, decided, sensitive_features=groups["sex"])
    np.testing.assert_array_equal(result.table.loc["sex"], alone.table)
    rows = (groups["race"] == "c") & (groups["sex"] == "m")
    assert result.table.loc[("race x sex", "c & m"), "selection_rate"] == decided[rows].mean()
    references = result.four_fifths.query("is_reference").index.get_level_values("group")
    assert references.tolist() == ["b", "f", "b & f"]
    apart = audit(y, decided, sensitive_features=groups, intersectional=False)
    assert apart.gaps.index.unique("attribute").tolist() == ["race", "sex"]


def test_auc_agrees_with_scikit_learn_and_the_pickle_holds_no_rows():
    rng = np.random.default_rng(0)
    scores, groups, weight = (
        rng.random(50_000),
        rng.integers(3, size=50_000),
        rng.integers(3, size=50_000),
    )
    y, scores = rng.random(50_000) < scores, scores.round(2)
    groups[:2], y[:2], scores[:2], weight[:2] = 3, [0, 1], [0.123456, 0.654321], 1
    result = audit(y, scores > 0.5, sensitive_features=groups, y_score=scores, sample_weight=weight)
    expected = [
        roc_auc_score(y[r], scores[r], sample_weight=weight[r]) for r in groups == np.c_[:4]
    ]
    np.testing.assert_allclose(result.table["auc"], expected)
    stored = pickle.dumps(result)
    assert len(stored) < 15_000
    assert np.float64(0.123456).tobytes() not in stored
    assert b"pandas." not in stored and b"fairtrain.evaluation" not in stored
    assert str(pickle.loads(stored)) == str(result)


@pytest.mark.parametrize("truth", [(0.3, 0.3), (0.2, 0.5)])
def test_intervals_cover_with_a_group_of_twenty(truth):
    rng, runs, covered = np.random.default_rng(0), 300, np.zeros(3)
    for selected in rng.binomial([20, 500], truth, (runs, 2)):
        result = from_counts(selected, [20, 500])
        gaps, impact = result.gaps.iloc[0], result.four_fifths.iloc[0]
        covered += [
            gaps["difference_low"] <= truth[1] - truth[0] <= gaps["difference_high"],
            gaps["ratio_low"] <= truth[0] / truth[1] <= gaps["ratio_high"],
            impact["ratio_low"] <= truth[0] / truth[1] <= impact["ratio_high"],
        ]
    assert (covered / runs >= 0.93).all()


@pytest.mark.parametrize("tied_to_outcome", [False, True])
def test_intervals_cover_with_sampling_weights(tied_to_outcome):
    """Counting these weights as rows would give intervals about a tenth as wide."""
    rng, runs, covered = np.random.default_rng(0), 300, 0
    truth = 0.1 * 9 / (0.1 * 9 + 0.9) if tied_to_outcome else 0.1
    for _ in range(runs):
        decided = rng.random(400) < 0.1
        weight = 50 * rng.lognormal(0, 0.7, 400) * (1 + 8 * decided * tied_to_outcome)
        result = audit(None, decided, sensitive_features=np.arange(400) % 2, sample_weight=weight)
        row = result.table.iloc[0]
        covered += row["selection_rate_low"] <= truth <= row["selection_rate_high"]
    assert covered / runs >= 0.92
    assert "sampling weights" in result.notes[1]


def test_a_single_known_intersection_is_left_out():
    groups = pd.DataFrame({"a": ["x", "x", "y", None], "b": ["u", "u", None, "v"]})
    result = audit(None, [0, 1, 1, 0], sensitive_features=groups, missing_groups="ignore")
    assert result.four_fifths.index.unique("attribute").tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "decisions", [[0, 1, None, 1], [0.2, 0.7, 0.1, 0.9], [0, 1, 2, 1], [0, 1, 0]]
)
def test_errors_without_outcomes_blame_the_decisions(decisions):
    with pytest.raises(ValueError, match="y_pred") as caught:
        audit(None, decisions, sensitive_features=list("aabb"))
    assert "y_true" not in str(caught.value)


def test_a_metric_does_not_take_missing_outcomes_for_the_decisions():
    with pytest.raises(ValueError, match="y_true"):
        parity_difference(None, [0, 1, 0, 1], sensitive_features=list("aabb"))
