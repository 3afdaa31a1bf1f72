"""Requirements, small groups, probabilities and periods in an audit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from fairtrain import FairLogisticRegression, Parity, audit
from fairtrain.data.probabilities import read_probabilities
from fairtrain.evaluation.audits.influence import Rows, jointly
from fairtrain.parity.criteria import RATES

MONTHS = ["Jan", "Feb", "Mar", "Apr"]


def applicants(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    chance = rng.beta(0.6, 1.2, n)
    people = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n),
            "race": rng.choice(list("abcd"), n, p=[0.6, 0.25, 0.14, 0.01]),
            "month": pd.Categorical(rng.choice(MONTHS, n), MONTHS, ordered=True),
            "p_a": 1 - chance,
            "p_b": chance,
        }
    )
    hidden = rng.random(n) < chance
    drift = (people["sex"] == "f") & (people["month"] == "Apr")
    risk = expit(rng.normal(-1, 1, n) + 0.6 * hidden + 1.2 * drift).to_numpy()
    return people, (rng.random(n) < risk).astype(int), risk


PEOPLE, DEFAULTED, RISK = applicants()
DECLINED = (RISK > 0.4).astype(int)
APPROVED = pd.Series(1 - DECLINED)


def judged(constraints, columns, **options):
    options = {"y_score": RISK, "favorable_label": 0, "constraints": constraints} | options
    return audit(DEFAULTED, DECLINED, sensitive_features=PEOPLE[columns], **options)


def test_each_requirement_is_measured_by_name():
    policy = [
        Parity(by="sex", reference="m", min_ratio=0.95),
        Parity(by="sex", reference="f", min_ratio=0.95),
        Parity("predictive_equality", by="race", max_difference=0.3),
        Parity(by="sex", min_ratio=0.5, cutoffs=[0.2]),
        Parity(by="sex", max_difference=0.02, cutoffs="all"),
    ]
    table = judged(policy, ["sex", "race"]).requirements
    assert table.index.tolist() == [each.name for each in policy]
    f, m = APPROVED.groupby(PEOPLE["sex"]).mean()
    best = pd.Series(np.sort(RISK)[1199] >= RISK).groupby(PEOPLE["sex"]).mean()
    alarms = (1 - APPROVED)[DEFAULTED == 0].groupby(PEOPLE["race"]).mean()
    ratios = [f / m, m / f, alarms.min() / alarms.max(), min(f / m, best["f"] / best["m"]), np.nan]
    np.testing.assert_allclose(table["ratio"], ratios)
    by_sex = [RISK[PEOPLE["sex"] == sex] for sex in "fm"]
    assert table["difference"].iloc[4] == pytest.approx(stats.ks_2samp(*by_sex).statistic)
    assert table["verdict"].tolist() == ["not met", "met", "met", "met", "not met"]


def test_an_audit_of_the_training_rows_agrees_with_the_learner():
    policy = [
        Parity(by="race", within="month", reference="a", max_difference=0.1),
        Parity(probabilities=["p_a", "p_b"], min_ratio=0.3, cutoffs=[0.3]),
    ]
    X, groups = RISK[:, None], PEOPLE.drop(columns="sex")
    options = {"constraints": policy, "favorable_label": 0, "min_group_size": 50}
    model = FairLogisticRegression(**options).fit(X, DEFAULTED, sensitive_features=groups)
    scores = model.predict_proba(X)[:, 1]
    result = audit(
        DEFAULTED, model.predict(X), y_score=scores, sensitive_features=groups, **options
    )
    columns = ["difference", "ratio"]
    np.testing.assert_allclose(result.requirements[columns], model.requirements_[columns])
    assert result.requirements["holds_on_these_rows"].all()
    assert sorted(result.requirements["left_out"].iloc[0]) == sorted(f"{x} & d" for x in MONTHS)
    assert result.table.index.tolist() == list("abcd")  # months and probabilities are no groups


def test_a_period_gives_a_table_and_a_plot_in_its_own_order():
    result = judged([Parity(within="month", min_ratio=0.8)], ["sex", "month"])
    table = result.within.loc["demographic_parity by sex within month"]
    rates = APPROVED.groupby([PEOPLE["month"], PEOPLE["sex"]], observed=True).mean().unstack()
    assert table.index.tolist() == MONTHS
    np.testing.assert_allclose(table["ratio"], rates.min(axis=1) / rates.max(axis=1))
    assert table["verdict"].tolist() == ["met", "met", "met", "not met"]
    assert "not met for month 'Apr'" in result.notes[1]
    ax = result.plot(kind="within")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), table["ratio"])


def test_a_period_with_nobody_to_compare_stays_in_the_table():
    groups = pd.DataFrame(
        {"g": list("ab") * 50 + ["a"] * 20 + list("ab"), "t": [2] * 100 + [10] * 20 + [1] * 2}
    )
    options = {"constraints": Parity(within="t"), "min_group_size": 5}
    result = audit(None, np.arange(122) % 3 == 0, sensitive_features=groups, **options)
    table = result.within.droplevel(0)
    assert table["count"].to_dict() == {1: 2, 2: 100, 10: 20}
    assert table["difference"].isna().tolist() == [True, False, True]
    assert "'1 & a', '1 & b', '10 & a'" in " ".join(result.notes)


def test_probabilities_give_two_labelled_estimates(tmp_path):
    result = judged([Parity(probabilities=["p_a", "p_b"], min_ratio=0.9)], ["p_a", "p_b"])
    chances = PEOPLE[["p_a", "p_b"]].to_numpy()
    weighted, fitted = (
        APPROVED @ chances / chances.sum(axis=0),
        np.linalg.lstsq(chances, APPROVED)[0],
    )
    np.testing.assert_allclose(result.table["value"], [*weighted, *fitted])
    bread = np.linalg.inv(chances.T @ chances)
    meat = chances.T @ (chances * ((APPROVED.to_numpy() - chances @ fitted) ** 2)[:, None])
    margins = (result.table["value_high"] - result.table["value"]).iloc[2:]
    np.testing.assert_allclose(margins, 1.96 * np.diag(bread @ meat @ bread) ** 0.5, rtol=0.01)
    assert all(name.endswith(" estimate") for name in result.requirements.index)
    assert "These are estimates. They assume" in str(result).replace("\n", " ")
    assert len(result.plot().lines) == 2
    pickle.loads(pickle.dumps(result)).to_html(tmp_path / "page.html")
    with pytest.raises(ValueError, match="only as probabilities"):
        _ = result.four_fifths


def test_the_regression_estimate_covers_the_true_groups_rates():
    rng, hits = np.random.default_rng(0), []
    for _ in range(300):
        chance = rng.beta(0.6, 1.2, 1000)
        hidden, label = rng.random(1000) < chance, rng.random(1000) < 0.6
        decided = rng.random(1000) < np.where(hidden, 0.5, 0.7) * np.where(label, 1, 0.3)
        partition = read_probabilities({"a": 1 - chance, "b": chance}, None, "raise")
        partition = type(partition)(**vars(partition) | {"estimate": "regression"})
        rates = Rows.of(1000, None, None, 0.025).rates(
            partition, RATES["true_positive_rate"], label, decided
        )
        low, high = jointly([rates])[0].limits(0.025)
        hits.append((low <= [0.7, 0.5]) & (high >= [0.7, 0.5]))
    assert 0.93 <= np.mean(hits) <= 0.98


def test_requirements_say_what_they_lack():
    groups = {"sensitive_features": PEOPLE["sex"]}
    with pytest.raises(ValueError, match="needs class labels"):
        audit(None, DECLINED, constraints=Parity("equal_opportunity"), **groups)
    with pytest.raises(ValueError, match="needs scores"):
        audit(None, DECLINED, constraints=Parity(cutoffs=[0.5]), **groups)
    with pytest.raises(ValueError, match="Pass constraints"):
        audit(None, DECLINED, **groups).plot(kind="within")
    with pytest.raises(ValueError, match="under min_group_size"):
        judged(None, "race", min_group_size=0.02, reference_group="d")


def test_an_audit_accepts_what_a_fit_accepts():
    policy = [Parity(by="sex", min_ratio=0.8)]
    outcomes, decisions = (np.where(x, "default", "paid") for x in (DEFAULTED, DECLINED))
    result = audit(
        outcomes, decisions, sensitive_features=PEOPLE, favorable_label="paid", constraints=policy
    )
    pd.testing.assert_frame_equal(result.requirements, judged(policy, "sex").requirements)
    assert result.table.index.tolist() == ["f", "m"]
    assert "Rates count the label 'paid'" in result.notes[0]


def test_the_hiring_table(tmp_path):
    groups = PEOPLE[["sex", "race"]].assign(sex=PEOPLE["sex"].mask(np.arange(6000) < 70))
    result = audit(
        None,
        np.where(APPROVED, "hired", "rejected"),
        sensitive_features=groups,
        favorable_label="hired",
        missing_groups="ignore",
        min_group_size=0.02,
        notes={"Source": "=applications"},
    )
    result.to_csv(tmp_path / "impact.csv", table="impact")
    table = pd.read_csv(tmp_path / "impact.csv").set_index(["attribute", "group"])
    for name, keys in (
        ("race", groups["race"]),
        ("sex x race", groups["sex"] + " & " + groups["race"]),
    ):
        expected = APPROVED.groupby(keys).agg(["size", "sum", "mean"])
        large = expected["mean"].where(expected["size"] >= 0.02 * expected["size"].sum())
        expected["ratio"] = large / large.max()
        np.testing.assert_allclose(table.xs(name).loc[expected.index].iloc[:, :4], expected)
    assert table.xs("sex x race").index[-3:].tolist() == ["f & d", "m & d", "(unknown)"]
    assert table.xs("(unknown)", level="group")["applicants"].tolist() == [70, 0, 70]
    assert table.xs("race").loc["d", "note"] == "under 2% of the known"
    assert "sex,(unknown),70,," in (tmp_path / "impact.csv").read_text()
    assert table["note"].iloc[-1] == "Source: =applications" == result.notes[-1]
    assert result.four_fifths.loc[("race", "d"), "verdict"] == "left out"


def test_small_groups_are_listed_but_in_no_gap():
    kept = (PEOPLE["race"] != "d").to_numpy()
    options = {"favorable_label": 0, "reference_group": "c"}
    result = judged(None, "race", min_group_size=100, **options)
    without = audit(
        DEFAULTED[kept], DECLINED[kept], sensitive_features=PEOPLE["race"][kept], **options
    )
    pd.testing.assert_frame_equal(result.gaps, without.gaps)
    pd.testing.assert_frame_equal(result.four_fifths[:3], without.four_fifths)
    assert result.table.loc["d", "count"] == (~kept).sum()
    assert "race 'd'" in result.notes[-1]


def test_intersections_may_all_be_too_small(tmp_path):
    result = judged(None, ["sex", "month"], min_group_size=1000)
    assert result.gaps.loc["sex x month"].isna().all(axis=None)
    result.to_html(tmp_path / "page.html")


def test_every_selection_rate_counts_the_favourable_decision():
    result, rates = judged(None, "sex"), APPROVED.groupby(PEOPLE["sex"]).mean()
    np.testing.assert_allclose(result.table["selection_rate"], rates)
    assert result.gaps.loc["demographic_parity", "ratio"] == pytest.approx(rates["f"] / rates["m"])
    np.testing.assert_allclose(
        result.table["base_rate"], pd.Series(DEFAULTED).groupby(PEOPLE["sex"]).mean()
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0, 1]), st.sampled_from([None, "all", (0.3,)]))
def test_counts_equal_repeated_rows(seed, favorable, cutoffs):
    people, y, risk = applicants(400, seed)
    weight = np.random.default_rng(seed).integers(4, size=400)
    policy = [
        Parity(by="sex", cutoffs=cutoffs),
        Parity(probabilities=["p_a", "p_b"], cutoffs=cutoffs),
    ]

    def of(rows, **options):
        groups = people[["sex", "p_a", "p_b"]].iloc[rows].reset_index(drop=True)
        options |= {"constraints": policy, "favorable_label": favorable, "y_score": risk[rows]}
        return audit(y[rows], risk[rows] > 0.4, sensitive_features=groups, **options)

    counted = of(np.arange(400), sample_weight=weight, weights_are_counts=True)
    repeated = of(np.arange(400).repeat(weight))
    for name in ("impact", "scores", "compared_rates"):
        pd.testing.assert_frame_equal(
            getattr(counted, name), getattr(repeated, name), check_dtype=False
        )
    np.testing.assert_allclose(
        counted.requirements["difference"], repeated.requirements["difference"]
    )


@pytest.mark.parametrize("form", ["%b %Y", "%b-%y", "%m/%Y", "%m/%d/%Y"])
def test_months_in_text_follow_the_calendar(form):
    months = pd.date_range("2024-11", periods=4, freq="MS").strftime(form).tolist()
    groups = pd.DataFrame({"g": list("ab") * 40, "t": np.repeat(months, 20)})
    policy = Parity(within="t", min_ratio=0.8)
    result = audit(None, np.arange(80) != 41, sensitive_features=groups, constraints=policy)
    assert result.within.index.get_level_values("stratum").tolist() == months


def test_an_open_verdict_still_says_what_the_rows_show():
    groups = pd.DataFrame({"g": list("ab") * 20, "t": np.repeat([1, 2], 20)})
    decided = ~np.isin(np.arange(40), [21, 23, 25, 27, 29])
    policy = Parity(within="t", min_ratio=0.8)
    notes = audit(None, decided, sensitive_features=groups, constraints=policy).notes
    assert "too few rows to tell" in notes[0] and "ratio is 0.750, for g 'b'" in notes[0]
    assert notes[1].endswith("it is missed for t 2.")


def test_periods_that_are_left_out_come_after_the_plots(tmp_path):
    policy = [Parity(by=name, within="month", min_ratio=0.8) for name in ("race", "sex")]
    judged(policy, ["race", "sex", "month"], min_group_size=0.03).to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index(">Jan &amp; d<") > page.index("Figure: demographic_parity by sex within")
