"""Two models on the same rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks.audit_coverage import Case
from fairtrain import FairLogisticRegression, Parity, audit_change
from fairtrain.baselines import ReductionClassifier

rng = np.random.default_rng(0)
SEX = pd.Series(rng.choice(["f", "m"], 3000, p=[0.4, 0.6]), name="sex")
X = pd.DataFrame(
    {
        "debt": rng.normal(0.8 * (SEX == "f"), 1),
        "income": rng.normal(size=3000),
        "job": pd.Categorical(rng.choice(list("abc"), 3000)),
    }
)
Y = (rng.random(3000) < expit(X["debt"] - X["income"] + (X["job"] == "a") - 1.5)).astype(int)
NUMBERS = X[["debt", "income"]]
ENCODER = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
CURRENT = make_pipeline(ENCODER, LogisticRegression()).fit(X, Y)
CANDIDATE = LogisticRegression().fit(X[["income"]], Y)
OPTIONS = {"sensitive_features": SEX, "favorable_label": 0}


def by_hand(risk, approved):
    log_odds = logit(risk)

    def loss(line):
        scores = line[0] + line[1] * log_odds
        return np.mean(np.logaddexp(0, scores) - Y * scores)

    return [
        approved.mean(),
        Y[approved].mean(),
        (approved != Y).mean(),
        roc_auc_score(Y, risk),
        2 * roc_auc_score(Y, risk) - 1,
        stats.ks_2samp(risk[Y == 0], risk[Y == 1]).statistic,
        brier_score_loss(Y, risk),
        risk.mean() - Y.mean(),
        optimize.minimize(loss, [0, 1], tol=1e-9).x[1],
    ]


@pytest.mark.parametrize("rate", [None, 0.6])
def test_figures_agree_with_independent_code(rate):
    change = audit_change(CURRENT, CANDIDATE, X, Y, selection_rate=rate, **OPTIONS)
    risks = CURRENT.predict_proba(X)[:, 1], CANDIDATE.predict_proba(X[["income"]])[:, 1]
    approved = [pd.Series(x <= (0.5 if rate is None else np.quantile(x, rate))) for x in risks]
    groups = change.groups.loc["sex"]
    for role, risk, chosen in zip(("current", "candidate"), risks, approved, strict=True):
        np.testing.assert_allclose(change.table[role], by_hand(risk, chosen), atol=1e-4)
        f, m = chosen.groupby(SEX).mean()
        np.testing.assert_allclose(groups[f"rate_{role}"], [f, m])
        assert change.requirements[role].item() == pytest.approx(min(f / m, m / f))
        smd = (risk[SEX == "m"].mean() - risk[SEX == "f"].mean()) / risk.std()
        np.testing.assert_allclose(groups[f"smd_{role}"], [smd, 0])
    np.testing.assert_array_equal(groups["gain"], (approved[1] > approved[0]).groupby(SEX).sum())
    np.testing.assert_array_equal(groups["lose"], (approved[1] < approved[0]).groupby(SEX).sum())


def test_the_interval_of_the_auc_is_delongs():
    risks = CURRENT.predict_proba(X)[:, 1], CANDIDATE.predict_proba(X[["income"]])[:, 1]
    old, new = (np.greater.outer(x[Y == 1], x[Y == 0]).astype(float) for x in risks)
    variance = sum(stats.sem((new - old).mean(axis=axis)) ** 2 for axis in (0, 1))
    row = audit_change(CURRENT, CANDIDATE, X, Y, **OPTIONS).table.loc["auc"]
    assert row["change_high"] - row["change"] == pytest.approx(1.96 * variance**0.5, rel=2e-3)


def test_paired_intervals_cover():
    found = Case(800, (0.6, 0.3, 0.1), selection_rate=0.7, has_weights=True).coverage(60, 100_000)
    covered = pd.concat(list(found.values()))
    assert 0.93 <= covered.mean() < 0.995
    assert covered.min() >= 0.85


def test_the_first_lines_say_what_was_found():
    options = {"selection_rate": 0.4, "notes": "For the committee", **OPTIONS}
    change = audit_change(CURRENT, CANDIDATE, X, Y, **options)
    assert change.notes[0].startswith(
        "The candidate meets the requirement. The current model fails the requirement. On parity "
        "the candidate does better, and its AUC is lower"
    )
    assert "rises for sex 'f'" in (text := " ".join(change.notes))
    assert "leans more on 'income'. The candidate leans less on 'debt', 'job'" in text
    assert change.notes[-1] == "For the committee"
    assert (
        "does worse, and its AUC is higher"
        in audit_change(CANDIDATE, CURRENT, X, Y, **options).verdict
    )
    same = audit_change(CURRENT, CURRENT, X, Y, **options)
    assert same.verdict.count("no clear change") == 2
    assert not same.groups[["gain", "lose"]].any(axis=None)


def test_a_column_that_changes_direction_is_named():
    turned = pickle.loads(pickle.dumps(CURRENT))
    turned[-1].coef_[0, :4] *= -1  # the levels of job, and debt
    table = audit_change(CURRENT, turned, X, Y, **OPTIONS).columns.loc[X.columns]
    assert table["reversed"].tolist() == [True, False, True]
    assert table["current_direction"].tolist() == ["higher hurts", "higher helps", "by level"]
    unused = audit_change(CURRENT, CANDIDATE, X, Y, **OPTIONS).columns.loc["debt"]
    assert (unused["candidate_share"], unused["candidate_direction"]) == (0, "unused")


def test_a_learners_own_policy_labels_and_columns_are_the_defaults():
    table, y = X.assign(sex=SEX), np.where(Y, "bad", "good")
    policy = [Parity(by="sex", reference="m", min_ratio=0.9, cutoffs=[0.3])]
    labels = {"pos_label": "bad", "favorable_label": "good", "sensitive_columns": "sex"}
    fair = FairLogisticRegression(constraints=policy, **labels).fit(table, y)
    change = audit_change(LogisticRegression().fit(NUMBERS, y), fair, table, y)
    row = change.requirements.loc[(policy[0].name, "ratio")]
    assert row["candidate"] == pytest.approx(fair.requirements_["ratio"].item())
    assert change.table.loc["selection_rate", "candidate"] == pytest.approx(fair.selection_rate_)
    assert change.columns.loc["sex", "candidate_direction"] == "unused"


def test_lightgbm_and_models_without_probabilities(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    trees = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(X, Y)
    change = audit_change(RidgeClassifier().fit(NUMBERS, Y), trees, X, Y, **OPTIONS)
    assert change.table.loc["auc", "candidate"] == pytest.approx(
        roc_auc_score(Y, trees.predict_proba(X)[:, 1])
    )
    assert change.table["current"].isna().tolist() == [False] * 6 + [True] * 3
    mixture = ReductionClassifier(LogisticRegression()).fit(NUMBERS, Y, sensitive_features=SEX)
    change = audit_change(trees, mixture, X, Y, **OPTIONS)
    assert "accuracy" in change.verdict
    pickle.loads(pickle.dumps(change)).to_html(tmp_path / "page.html")
    with pytest.raises(ValueError, match="candidate has none"):
        audit_change(trees, mixture, X, Y, selection_rate=0.5, **OPTIONS)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_ties_do_not_spoil_an_equal_rate(container):
    table = container(NUMBERS.to_numpy())
    models = DecisionTreeClassifier(max_depth=1).fit(table, Y), LogisticRegression().fit(table, Y)
    change = audit_change(*models, table, Y, selection_rate=0.5, confidence=None, **OPTIONS)
    np.testing.assert_allclose(change.table.loc["selection_rate"], [0.5, 0.5, 0], atol=1e-8)
    assert sorted(change.columns["current_share"]) == [0, 1]


def test_counts_equal_repeated_rows():
    weight = rng.integers(3, size=3000)
    rows, options = np.arange(3000).repeat(weight), {"favorable_label": 0, "selection_rate": 0.5}
    counted = audit_change(
        CURRENT,
        CANDIDATE,
        X,
        Y,
        sensitive_features=SEX,
        sample_weight=weight,
        weights_are_counts=True,
        **options,
    )
    repeated = audit_change(
        CURRENT, CANDIDATE, X.iloc[rows], Y.iloc[rows], sensitive_features=SEX.iloc[rows], **options
    )
    for name in ("table", "groups", "requirements"):
        pd.testing.assert_frame_equal(getattr(counted, name), getattr(repeated, name), atol=1e-3)


def test_two_estimates_are_one_requirement():
    chance = np.where(SEX == "f", 0.8, 0.2 * 2 / 3)
    options = {"constraints": Parity(probabilities=["f", "m"], min_ratio=0.9), "favorable_label": 0}
    groups = pd.DataFrame({"f": chance, "m": 1 - chance})
    change = audit_change(CURRENT, CANDIDATE, X, Y, sensitive_features=groups, **options)
    assert "The current model fails the requirement" in change.verdict
    assert change.verdict.endswith("rests on estimates.")
    assert all(name.endswith("estimate)") for name in change.groups.index.unique("attribute"))


def test_a_model_that_selects_nobody_is_not_judged():
    nobody = DummyClassifier(strategy="constant", constant=1).fit(X, Y)
    change = audit_change(CURRENT, nobody, X, Y, **OPTIONS)
    assert change.verdict.startswith("The candidate cannot be judged")
    assert "nan" not in " ".join(change.notes)


def test_the_change_in_a_gap_is_signed_and_no_wider_than_need_be():
    options = {"favorable_label": 0, "constraints": Parity(max_difference=0.05)}
    table = audit_change(CURRENT, CANDIDATE, X, Y, sensitive_features=SEX, **options).requirements
    difference, ratio = table.to_dict("records")
    assert difference["change_low"] < difference["change"] < difference["change_high"] < 0
    assert 0 < ratio["change_low"] < ratio["change"] < ratio["change_high"]
    many = np.arange(3000) % 10
    row = audit_change(
        CURRENT, CANDIDATE, X, Y, sensitive_features=many, **options
    ).requirements.iloc[0]
    assert row["change_high"] < row["candidate_high"] + 0.01


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="current was fitted to the labels 0, 1, but y has 1, 2"):
        audit_change(CURRENT, CANDIDATE, X, Y + 1, sensitive_features=SEX, pos_label=2)
    with pytest.raises(TypeError, match="candidate must be a fitted classifier"):
        audit_change(CURRENT, Y, X, Y, **OPTIONS)
    with pytest.raises(ValueError, match="not fitted"):
        audit_change(CURRENT, LogisticRegression(), X, Y, **OPTIONS)
    with pytest.raises(ValueError, match="group is needed"):
        audit_change(CURRENT, CANDIDATE, X, Y)


def test_the_verdict_tells_apart_models_that_fail_different_requirements():
    rows = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    models = [DecisionTreeClassifier().fit(rows, column) for column in rows.T]
    options = {"X": rows, "y": rows.max(axis=1), "sensitive_features": rows}
    assert "but not on the same requirements" in audit_change(*models, **options).verdict
    assert "for the current model." in audit_change(models[0], models[0], **options).verdict
