import re
import warnings
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.certification import breaks_bound, sample
from fairtrain import BoundNotMetError, FairLogisticRegression, FairnessWarning
from fairtrain.base.sweeps import fit_each
from fairtrain.metrics import group_rates, parity_difference, parity_ratio
from fairtrain.parity.criteria import CRITERIA

pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")


def fit(X, y, groups, *args, **parameters):
    return FairLogisticRegression(*args, **parameters).fit(X, y, sensitive_features=groups)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 9999),
    n_groups=st.integers(2, 12),
    criterion=st.sampled_from([*CRITERIA, ["demographic_parity", "accuracy_parity"]]),
    bound=st.sampled_from([(0.02, None), (0.15, None), (0.0, None), (None, 0.8), (0.1, 0.6)]),
    tied=st.booleans(),
    weighted=st.booleans(),
    threshold=st.sampled_from([0.5, 0.3]),
    pos_label=st.sampled_from([0, 1]),
)
def test_no_returned_model_breaks_its_bound(
    problem, seed, n_groups, criterion, bound, tied, weighted, threshold, pos_label
):
    X, y, groups = problem(seed, 500, 4, n_groups)
    X = X.round() if tied else X
    weight = np.random.default_rng(seed).uniform(0.1, 2, len(y)) if weighted else None
    model = FairLogisticRegression(criterion, *bound, threshold=threshold, pos_label=pos_label)
    try:
        model.fit(X, y, weight, sensitive_features=groups)
    except BoundNotMetError as error:
        # The best constant meets any difference in these, so only the others may fail.
        if criterion in list(CRITERIA)[:4] and bound[1] is None:
            assert "worse than chance" in str(error)
        assert re.search("best reached|best that met it", str(error))
        return
    decisions = model.predict(X)
    np.testing.assert_array_equal(
        decisions == pos_label, model.predict_proba(X)[:, pos_label] > threshold
    )
    rules = {"criterion": criterion, "sample_weight": weight, "pos_label": pos_label}
    if bound[0] is not None:
        assert parity_difference(y, decisions, sensitive_features=groups, **rules) <= bound[0]
    if bound[1] is not None:
        assert parity_ratio(y, decisions, sensitive_features=groups, **rules) >= bound[1]


@pytest.mark.parametrize("metric", [parity_difference, parity_ratio])
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_groups", [2, 3, 6, 12])
def test_a_planted_feasible_model_is_matched(n_groups, criterion, metric):
    """The planted model ignores the proxies, and the bound is exactly its gap."""
    rng = np.random.default_rng(n_groups)
    groups = rng.integers(n_groups, size=2000)
    X = rng.normal(size=(2000, 6))
    X[:, 3:] += rng.normal(size=(n_groups, 3))[groups]
    y = (X @ [1.5, -1, 0.7, 0.5, 0.3, -0.3] + rng.logistic(size=2000) > 0).astype(int)
    planted = (X[:, :3] @ [1.5, -1, 0.7] > 0).astype(int)
    gap = metric(y, planted, sensitive_features=groups, criterion=criterion)
    bound = {"max_difference" if metric is parity_difference else "min_ratio": gap}
    assert fit(X, y, groups, criterion, **bound).score(X, y) >= (planted == y).mean() - 0.01


def test_a_bound_that_already_holds_returns_plain_logistic_regression(problem):
    X, y, groups = problem(0)
    plain = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(fit(X, y, groups, max_difference=0.9).coef_, plain.coef_, atol=1e-7)


def test_the_four_fifths_rule_on_adult_keeps_accuracy_and_probabilities(real):
    X, y, sex = real("adult")
    model = fit(X, y, sex, min_ratio=0.8)
    probabilities = model.predict_proba(X)[:, 1]
    assert 0.8 <= parity_ratio(y, model.predict(X), sensitive_features=sex) < 0.82
    assert model.score(X, y) > 0.835
    assert roc_auc_score(y, probabilities) > 0.88
    assert log_loss(y, probabilities) < 0.36


def test_each_column_can_be_bounded_alone(problem):
    X, y, groups = problem(1, 3000, 8, 6)
    columns = np.column_stack([groups % 2, groups // 2])
    alone = fit(X, y, columns, max_difference=0.05, intersectional=False).predict(X)
    for column in columns.T:
        assert parity_difference(y, alone, sensitive_features=column) <= 0.05
    assert parity_difference(y, alone, sensitive_features=columns) > 0.05


def test_equal_precision_is_not_bought_by_selecting_almost_nobody(real):
    X, y, race = real("compas")
    free, model = (fit(X, y, race, "predictive_parity", bound) for bound in (1.0, 0.005))
    before, after = (group_rates(y, m.predict(X), sensitive_features=race) for m in (free, model))
    assert (after["selection_rate"] >= before["selection_rate"] / 4).all()


def test_an_impossible_bound_raises_with_the_best_value():
    groups = np.repeat([0, 1], 100)
    y = np.concatenate([np.arange(100) < 90, np.arange(100) < 30])
    with pytest.raises(BoundNotMetError, match=r"best reached a difference 0\.6\b"):
        fit(np.zeros((200, 1)), y, groups, "accuracy_parity", 0.1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("scale", [1e-6, 1e8])
@pytest.mark.parametrize("criterion", ["equalized_odds", "sufficiency"])
def test_one_column_and_no_intercept_meet_the_bound_or_say_so(problem, criterion, scale):
    """The groups are copies of each other, so every model meets the bound, and none may refuse."""
    X, y, _ = problem(0, 300, 1, 8)
    alike = scale * np.tile(X, (2, 1)), np.tile(y, 2), np.repeat([0, 1], 300)
    settings = {"fit_intercept": False, "C": scale**-2}
    assert fit(*alike, criterion, None, 0.8, **settings).train_ratio_ == 1

    # Through the origin and at one half, there are three rules: either sign, or nobody.
    X, y, groups = problem(0, 300, 1, 8)
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):
        rules = (X[:, 0] > 0, X[:, 0] < 0)
        best = max(
            parity_ratio(y, x, sensitive_features=groups, criterion=criterion) for x in rules
        )
    assert best < 0.8
    with pytest.raises(BoundNotMetError, match="best reached"):
        fit(scale * X, y, groups, criterion, None, 0.8, **settings)


def test_a_search_that_max_iter_cuts_short_says_so(problem):
    with pytest.warns(ConvergenceWarning):
        fit(*problem(0), max_iter=1)
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        fit(*problem(0))


class TestConfidence:
    """A small run of the simulation in benchmarks/certification.py."""

    @pytest.mark.parametrize(
        ("bound", "minority"), [({"max_difference": 0.15}, 0.5), ({"min_ratio": 0.6}, 0.05)]
    )
    def test_the_population_meets_the_bound(self, bound, minority):
        runs, certified, broken = 60, 0, 0
        for seed in range(runs):
            try:
                model = fit(*astuple(sample(seed, 4000, minority)), confidence=0.95, **bound)
            except BoundNotMetError:
                continue
            certified += 1
            broken += breaks_bound(model)
        assert certified > runs / 2
        assert broken <= binom.ppf(0.99, runs, 0.05)

    def test_adult_certifies_at_little_cost(self, real):
        X, y, sex = real("adult")
        train, test = slice(34_000), slice(34_000, None)
        plain, sure = (
            fit(X[train], y[train], sex[train], max_difference=0.05, confidence=confidence)
            for confidence in (None, 0.95)
        )
        assert sure.score(X[test], y[test]) >= plain.score(X[test], y[test]) - 0.01

    def test_too_few_rows_say_who_is_short_and_what_would_do(self):
        X, y, groups = astuple(sample(0, 1500, 0.05))
        names = np.array(["few", "many"])[groups]
        pattern = (
            r"'few' is shortest.*roughly [\d,]+ training rows.*could certify a difference 0\.\d"
        )
        with pytest.raises(BoundNotMetError, match=pattern):
            fit(X, y, names, max_difference=0.05, confidence=0.95)

    def test_unequal_weights_are_refused(self):
        X, y, groups = astuple(sample(0, 500, 0.5))
        with pytest.raises(ValueError, match="unequal sample weights"):
            FairLogisticRegression(confidence=0.95).fit(X, y, 0.5 + y, sensitive_features=groups)

    @pytest.mark.parametrize("as_weights", [False, True])
    def test_copies_are_no_evidence(self, as_weights):
        X, y, groups = astuple(sample(0, 300, 0.5))
        rows, model = np.arange(300).repeat(40), FairLogisticRegression(confidence=0.95)
        data = (X, y, np.full(300, 40)) if as_weights else (X[rows], y[rows])
        with pytest.raises(BoundNotMetError, match="Too few rows"):
            model.set_params(max_difference=0.06).fit(
                *data, sensitive_features=groups if as_weights else groups[rows]
            )
        fit(*astuple(sample(0, 12_000, 0.5)), max_difference=0.06, confidence=0.95)

    def test_natural_duplicates_and_counts_are_evidence(self):
        X, y, groups = astuple(sample(0, 20_000, 0.5))
        rows = np.column_stack([X.round().clip(-1, 1), y, groups])
        distinct, counts = np.unique(rows, axis=0, return_counts=True)
        for table, weight in (rows, None), (distinct, counts):
            model = FairLogisticRegression(max_difference=0.1, confidence=0.95)
            model.fit(table[:, :-2], table[:, -2], weight, sensitive_features=table[:, -1])
            assert (
                parity_difference(y, model.predict(rows[:, :-2]), sensitive_features=groups) < 0.1
            )


@pytest.mark.parametrize("unit", [0.01, 1, 30])
def test_the_small_group_warning_counts_rows_whatever_their_sampling_weights(unit, problem):
    X, y, _ = problem(0, 1220)
    groups = np.repeat(["few", "many", "most"], [20, 500, 700])
    weight = np.random.default_rng(0).uniform(1, 2, len(y)) * np.where(groups == "most", 1, unit)
    with pytest.warns(FairnessWarning, match=r"groups 'few' \(the smallest has 20 rows"):
        FairLogisticRegression().fit(X, y, weight, sensitive_features=groups)


def test_a_sweep_of_a_small_table_gives_the_models_of_single_fits():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=800)
    X = rng.standard_normal((800, 5)) + groups[:, None] * [1, 1, 0, 0, 0]
    y = (X.sum(axis=1) + 2 * rng.logistic(size=800) > 1).astype(int)
    bounds = [0.2, 0.1, 0.05, 0.005]
    path = fit_each(
        FairLogisticRegression(), "max_difference", bounds, X, y, sensitive_features=groups
    )
    for bound, swept in zip(bounds, path, strict=True):
        single = FairLogisticRegression(max_difference=bound).fit(X, y, sensitive_features=groups)
        np.testing.assert_array_equal(swept.coef_, single.coef_)
