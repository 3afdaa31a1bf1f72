"""Classifiers under a bound at further cut-offs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from fairtrain import (
    FairCorrectionClassifier,
    FairGradientBoostingClassifier,
    FairLogisticRegression,
    Parity,
)
from fairtrain.data.partition import Partition
from fairtrain.data.sample import Sample
from fairtrain.parity.certify import certifies
from fairtrain.parity.policy import Policy
from tests.regression.rows import largest_ks, rates_in_top, workers

LABELS_COUNTED = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "equalized_odds": [(0,), (1,)],
}


def gap(scores, rows, criterion, repeats=1):
    scores, group, label = (np.repeat(x, repeats) for x in (scores, rows.group, rows.label))
    counted = [np.isin(label, labels) for labels in LABELS_COUNTED[criterion]]
    return max(largest_ks(scores[x], group[x]) for x in counted)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(2, 3), st.sampled_from(list(LABELS_COUNTED)), st.booleans())
def test_every_cutoff_is_exact_with_weights_and_ties(seed, n_groups, criterion, has_ties):
    rows = workers(2500, n_groups, seed)
    X, weight = rows.X.round(0 if has_ties else 9), np.arange(2500) % 3
    model = FairLogisticRegression(constraints=Parity(criterion, max_difference=0.1, cutoffs="all"))
    scores = model.fit(X, rows.label, weight, sensitive_features=rows.group).decision_function(X)
    assert model.train_difference_ == pytest.approx(gap(scores.round(9), rows, criterion, weight))
    assert model.train_difference_ <= 0.1
    assert roc_auc_score(rows.label, scores) > 0.7


@pytest.mark.parametrize("favorable", [0, 1])
def test_a_ratio_holds_at_each_listed_share_of_the_favourable_decision(favorable):
    rows, shares = workers(3000, 3), [0.1, 0.3, 0.7]
    policy = {"constraints": Parity(min_ratio=0.9, cutoffs=shares), "favorable_label": favorable}
    model = FairLogisticRegression(**policy).fit(rows.X, rows.label, sensitive_features=rows.group)
    scores = (2 * favorable - 1) * model.decision_function(rows.X)
    rates = np.array([rates_in_top(scores, rows.group, x) for x in [*shares, (scores > 0).mean()]])
    assert 0.9 <= model.train_ratio_ == pytest.approx((rates.min(axis=1) / rates.max(axis=1)).min())


@pytest.mark.parametrize(
    ("learner", "criterion"),
    [
        (FairGradientBoostingClassifier, "demographic_parity"),
        (FairCorrectionClassifier, "equalized_odds"),
    ],
)
def test_trees_close_a_gap_in_spread_on_new_rows(learner, criterion):
    """No shift of a group's scores can do that."""
    rows, new = workers(6000), workers(20_000, seed=1)
    for x in (rows, new):
        x.X[:, 0] = 3 * x.group + x.X[:, 0] / 2  # a strong proxy
        x.X[:, 3] *= 1 + x.group
        x.label = (x.X[:, 3] + x.X[:, 4] + np.random.default_rng(2).logistic(size=len(x.X)) > 0) * 1
    model = learner(constraints=Parity(criterion, max_difference=0.05, cutoffs="all"))
    chances = model.fit(rows.X, rows.label, sensitive_features=rows.group).predict_proba(new.X)[
        :, 1
    ]
    best = new.X[:, 3] + new.X[:, 4]
    assert gap(chances, new, criterion) < 0.09 < 0.17 < gap(best, new, criterion)
    # Equal odds at every cut-off is one ROC curve, so it can be no better than the worse group's.
    narrow = new.group == 0
    assert roc_auc_score(new.label, chances) > roc_auc_score(new.label[narrow], best[narrow]) - 0.02
    assert chances.mean() == pytest.approx(new.label.mean(), abs=0.02)


@pytest.mark.parametrize("minority", [0.5, 0.1])
def test_the_certificate_rarely_passes_a_gap_at_the_limit_and_mostly_passes_none(minority):
    rng, limit, n_rows = np.random.default_rng(0), 0.2, 1500
    group = (np.arange(n_rows) < minority * n_rows).astype(np.int8)
    sample = Sample(np.zeros(n_rows, bool), None, [Partition(("g",), [0, 1], group)])
    bounds = Policy.from_parameters(Parity(max_difference=limit, cutoffs="all")).on(sample)

    def share_passed(shift):
        draws = [bounds.cutoffs.tables(sample, rng.normal(shift * group)) for _ in range(100)]
        return np.mean([certifies(bounds.constraints(x), 0.8, x) for x in draws])

    assert share_passed(2 * norm.ppf((1 + limit) / 2)) <= 0.2
    assert share_passed(0.0) > 0.95


def test_under_every_cutoff_the_only_ratio_is_that_of_the_decisions():
    rows = workers(2000)
    model = FairLogisticRegression(constraints=Parity(max_difference=0.1, cutoffs="all"))
    model.fit(rows.X, rows.label, sensitive_features=rows.group)
    rates = np.bincount(rows.group, model.predict(rows.X)) / np.bincount(rows.group)
    assert model.train_ratio_ == pytest.approx(rates.min() / rates.max())
    assert model.requirements_["ratio"].isna().all()
