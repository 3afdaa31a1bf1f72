import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from fairtrain import FairnessWarning, audit
from fairtrain.datasets import load_compas
from fairtrain.metrics import calibration_by_group, group_rates, parity_difference, parity_ratio

COUNTS = ["true_negatives", "false_positives", "false_negatives", "true_positives"]
REFERENCES = {
    "selection_rate": fairlearn.selection_rate,
    "true_positive_rate": fairlearn.true_positive_rate,
    "false_positive_rate": fairlearn.false_positive_rate,
    "false_negative_rate": fairlearn.false_negative_rate,
    "accuracy": sklearn.accuracy_score,
    "precision": sklearn.precision_score,
    "negative_predictive_value": lambda y, p, **k: sklearn.precision_score(y, p, pos_label=0, **k),
}
CRITERIA = {
    "demographic_parity": ["selection_rate"],
    "equal_opportunity": ["true_positive_rate"],
    "predictive_equality": ["false_positive_rate"],
    "equalized_odds": ["true_positive_rate", "false_positive_rate"],
    "accuracy_parity": ["accuracy"],
    "predictive_parity": ["precision"],
    "sufficiency": ["precision", "negative_predictive_value"],
}

# Every function that reads outcomes, reduced to numbers that depend on all of its input.
READERS = {
    "group_rates": lambda *a, **k: group_rates(*a, **k).to_numpy(),
    "parity_difference": lambda *a, **k: parity_difference(*a, criterion="equal_opportunity", **k),
    "parity_ratio": parity_ratio,
    "audit": lambda *a, **k: audit(*a, **k).table.to_numpy(),
    "calibration": lambda y, p, **k: calibration_by_group(
        y, p == k.get("pos_label", 1), **k
    ).to_numpy(),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


def draw(seed=0, n=400, n_groups=3):
    rng = np.random.default_rng(seed)
    return rng.integers(2, size=n), rng.integers(2, size=n), rng.integers(n_groups, size=n)


def test_worked_example():
    counts = [40, 10, 10, 40, 78, 4, 2, 16]
    y, decided = np.repeat([0, 0, 1, 1] * 2, counts), np.repeat([0, 1] * 4, counts)
    groups = np.repeat(["A", "B"], 100)
    rates = group_rates(y, decided, sensitive_features=groups)
    assert rates["accuracy"].tolist() == [0.80, 0.94]
    assert rates["precision"].tolist() == [0.80, 0.80]
    assert rates["true_positive_rate"].tolist() == [0.80, 16 / 18]
    assert rates["false_positive_rate"].tolist() == [0.20, 4 / 82]
    for criterion, gap in {"predictive_parity": 0, "equalized_odds": 0.2 - 4 / 82}.items():
        assert parity_difference(y, decided, sensitive_features=groups, criterion=criterion) == gap


def test_propublica_table():
    frame = load_compas(subset="all").frame
    rates = group_rates(
        frame["two_year_recid"], frame["score_text"] != "Low", sensitive_features=frame["race"]
    ).loc[["African-American", "Caucasian"]]
    assert rates[COUNTS].to_numpy().tolist() == [[990, 805, 532, 1369], [1139, 349, 461, 505]]
    assert rates["false_positive_rate"].round(4).tolist() == [0.4485, 0.2345]
    assert rates["false_negative_rate"].round(4).tolist() == [0.2799, 0.4772]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 6), st.booleans())
def test_rates_and_gaps_agree_with_metric_frame(seed, n_groups, weighted):
    y, decided, groups = draw(seed, n_groups=n_groups)
    weight = np.random.default_rng(seed).exponential(size=len(y)) if weighted else None
    frame = fairlearn.MetricFrame(
        metrics=REFERENCES,
        y_true=y,
        y_pred=decided,
        sensitive_features=groups,
        sample_params={name: {"sample_weight": weight} for name in REFERENCES},
    )
    inputs = {"sensitive_features": groups, "sample_weight": weight}
    report = audit(y, decided, **inputs)
    for ours in (group_rates(y, decided, **inputs), report.table):
        np.testing.assert_allclose(ours[list(REFERENCES)], frame.by_group)
    for criterion, rates in CRITERIA.items():
        expected = frame.difference()[rates].max(), frame.ratio()[rates].min()
        ours = [
            f(y, decided, criterion=criterion, **inputs) for f in (parity_difference, parity_ratio)
        ]
        np.testing.assert_allclose(ours, expected)
        np.testing.assert_allclose(report.gaps.loc[criterion, ["difference", "ratio"]], expected)


@every_reader
@pytest.mark.parametrize("labels", [["no", "yes"], [2, 1]])
def test_other_labels_give_the_same_numbers(read, labels):
    y, decided, groups = draw()
    named = np.array(labels)
    ours = read(named[y], named[decided], sensitive_features=groups, pos_label=labels[1])
    np.testing.assert_array_equal(ours, read(y, decided, sensitive_features=groups))
    with pytest.raises(ValueError, match="Pass pos_label"):
        read(named[y], named[decided], sensitive_features=groups)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds", "accuracy_parity"])
def test_symmetric_differences_need_no_pos_label(criterion):
    y, decided, groups = draw()
    named, inputs = np.array(["denied", "approved"]), {"sensitive_features": groups}
    assert parity_difference(named[y], named[decided], criterion=criterion, **inputs) == (
        pytest.approx(parity_difference(y, decided, criterion=criterion, **inputs))
    )


@pytest.mark.parametrize("read", [group_rates, parity_difference, parity_ratio, audit])
def test_probabilities_are_not_decisions(read):
    y, _, groups = draw()
    with pytest.raises(ValueError, match="probabilities"):
        read(y, np.linspace(0, 1, len(y)), sensitive_features=groups)


@every_reader
def test_wrong_number_of_classes(read):
    _, decided, groups = draw()
    with pytest.raises(ValueError, match="3 classes"):
        read(groups, decided, sensitive_features=groups)


@every_reader
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (None, "sensitive_features"),
        (["only"] * 1200, "one group, 'only'"),
        (["a", "b", None] * 400, "missing in 400"),
        (np.array([0, 1, np.nan] * 400), "missing in 400"),
        (pd.Series(["a", "b", pd.NA] * 400, dtype="string"), "missing in 400"),
        (np.tile([0.25, 0.5], 600), "Bin it"),
        (np.arange(1200), "over 1,000 groups"),
        (["Male", "male", " male"] * 400, "' male', 'Male', 'male'"),
        (["a", "b"] * 10, "has 20 rows"),
        ({"sex": ["a", "b"] * 600}, "is a dict"),
        (pd.Series(["a", "b"] * 600)[::-1], "another order"),
    ],
)
def test_bad_groups_are_named(read, groups, message):
    y, decided, _ = draw(n=1200)
    with pytest.raises(ValueError, match=message):
        read(pd.Series(y), decided, sensitive_features=groups)


@every_reader
def test_ignored_missing_groups_are_left_out(read):
    y, decided, groups = draw()
    known = groups < 2
    ours = read(
        y, decided, sensitive_features=np.where(known, groups, np.nan), missing_groups="ignore"
    )
    np.testing.assert_array_equal(
        ours, read(y[known], decided[known], sensitive_features=groups[known])
    )


@every_reader
@pytest.mark.parametrize(
    "convert",
    [
        lambda g: g.astype(bool),
        lambda g: g.astype(np.int8),
        lambda g: g.astype(str).tolist(),
        lambda g: pd.Categorical(g, categories=[7, 1, 0]),
        lambda g: pl.Series("g", g.astype(str)),
    ],
)
def test_the_type_of_the_groups_does_not_matter(read, convert):
    y, decided, groups = draw(n_groups=2)
    expected = read(y, decided, sensitive_features=groups)
    np.testing.assert_array_equal(read(y, decided, sensitive_features=convert(groups)), expected)


@every_reader
def test_whole_weights_are_repeated_rows(read):
    y, decided, groups = draw()
    weight = np.random.default_rng(1).integers(4, size=len(y)) * (groups < 2)
    repeated = read(
        y.repeat(weight), decided.repeat(weight), sensitive_features=groups.repeat(weight)
    )
    counts = (
        {"weights_are_counts": True} if read in (READERS["audit"], READERS["calibration"]) else {}
    )
    np.testing.assert_allclose(
        read(y, decided, sensitive_features=groups, sample_weight=weight, **counts), repeated
    )


def test_two_columns_are_their_intersections():
    y, decided, groups = draw(n_groups=2)
    pairs = pd.DataFrame(np.array([["a,b", "c"], ["a", "b,c"]])[groups], columns=["u", "v"])
    assert group_rates(y, decided, sensitive_features=pairs).index.tolist() == [
        ("a", "b,c"),
        ("a,b", "c"),
    ]
    other = draw(5, n_groups=2)[2]

    def gap(features, **options):
        return parity_difference(y, decided, sensitive_features=features, **options)

    both = np.column_stack([groups, other])
    assert gap(both) == gap(2 * groups + other)
    assert gap(both, intersectional=False) == max(gap(groups), gap(other))


def test_a_perfect_model_is_fair_to_a_group_without_positives():
    y, _, groups = draw()
    y[groups == 2] = 0
    inputs = {"sensitive_features": groups, "criterion": "equal_opportunity"}
    with pytest.warns(FairnessWarning, match="undefined for 2"):
        assert parity_difference(y, y, **inputs) == 0
    y[groups == 1] = 0
    with pytest.warns(FairnessWarning):
        assert np.isnan(parity_difference(y, y, **inputs))


def test_nobody_selected():
    y, _, groups = draw()
    assert parity_difference(y, 0 * y, sensitive_features=groups) == 0
    assert np.isnan(parity_ratio(y, 0 * y, sensitive_features=groups))
    assert group_rates(y, 0 * y, sensitive_features=groups)["precision"].isna().all()


def test_unknown_criterion_lists_the_known_ones():
    y, decided, groups = draw()
    with pytest.raises(ValueError, match="equalized_odds"):
        parity_difference(y, decided, sensitive_features=groups, criterion="equalised_odds")
