"""Any policy is met, at its selection rate, and about as well as a planted model meets it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from fairtrain import (
    FairCorrectionClassifier,
    FairGradientBoostingClassifier,
    FairLogisticRegression,
    Parity,
)
from tests.policy.policies import ROWS_OF, applicants, favoured, worst_gaps

pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")

GROUPS = [
    {"by": "sex"},
    {"by": "race"},
    {"by": ["sex", "race"]},
    {"by": "sex", "reference": "m"},
    {"by": "race", "reference": "a"},
    {"by": "sex", "within": "job"},
    {"by": "race", "within": "job", "reference": "b"},
    {"probabilities": ["p0", "p1"]},
    {"probabilities": ["p0", "p1"], "reference": "p1", "within": "job"},
]
LIMITS = [{"max_difference": 0.05}, {"min_ratio": 0.8}, {"max_difference": 0.1, "min_ratio": 0.7}]
requirements = st.builds(
    lambda criterion, groups, limits, cutoffs: Parity(
        criterion, **groups, **limits, cutoffs=cutoffs
    ),
    st.sampled_from(list(ROWS_OF)),
    st.sampled_from(GROUPS),
    st.sampled_from(LIMITS),
    st.sampled_from([None, None, None, [0.4, 0.6]]),
)
policies = st.fixed_dictionaries(
    {
        "constraints": st.lists(requirements, min_size=1, max_size=3),
        "selection_rate": st.sampled_from([None, 0.25, 0.7]),
        "favorable_label": st.sampled_from([1, 0]),
        "min_group_size": st.just(30),
    }
)


def check(policy, people, y, log_odds, decisions, weight):
    label = policy["favorable_label"]
    scores, is_favoured = log_odds * (2 * label - 1), decisions == label
    for x in policy["constraints"]:
        difference, ratio = worst_gaps(x, people, y, scores, is_favoured, weight, label, 30)
        assert x.max_difference is None or difference <= x.max_difference + 1e-12
        assert x.min_ratio is None or ratio >= x.min_ratio - 1e-12
    check_rate(policy, scores, is_favoured, weight)


def check_rate(policy, scores, is_favoured, weight):
    if policy["selection_rate"] is not None:
        expected = favoured(scores, weight, policy["selection_rate"])
        np.testing.assert_array_equal(is_favoured, expected)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(policies, st.integers(0, 999), st.booleans(), st.booleans())
def test_a_linear_model_meets_every_requirement(policy, seed, tied, weighted):
    X, y, people = applicants(seed, tied=tied)
    weight = np.random.default_rng(seed).uniform(0.5, 2, len(y)) if weighted else np.ones(len(y))
    model = FairLogisticRegression(**policy).fit(X, y, weight, sensitive_features=people)
    decisions = model.predict(X)
    check(policy, people, y, model.decision_function(X), decisions, weight)
    is_favoured = decisions == policy["favorable_label"]
    assert model.selection_rate_ == pytest.approx(np.average(is_favoured, weights=weight))
    np.testing.assert_array_equal(decisions, model.predict_proba(X)[:, 1] > model.threshold_)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(policies, st.integers(0, 999), st.booleans())
def test_corrections_meet_every_requirement_out_of_fold(policy, seed, wraps):
    X, y, people = applicants(seed, 3000)
    kind = FairCorrectionClassifier if wraps else FairGradientBoostingClassifier
    model = kind(LogisticRegression(), **policy) if wraps else kind(n_estimators=60, **policy)
    prepared = model.prepare(X, y, sensitive_features=people)
    model.fit_prepared(prepared)
    attempt = prepared.attempt(prepared.bounds, 1.0)
    held = np.concatenate(attempt.model.solver.folds.parts)
    if len(held) == len(y):  # else other groups would be under min_group_size
        rows = people.iloc[held].reset_index(drop=True)
        check(policy, rows, y[held], attempt.log_odds, attempt.decisions, np.ones(len(y)))
    label = policy["favorable_label"]
    scores = model.decision_function(X) * (2 * label - 1)
    check_rate(policy, scores, model.predict(X) == label, np.ones(len(y)))


def lead_over_planted(policy, seed):
    """That model ignores the columns that are tied to the groups, and each limit is its gap."""
    X, y, people = applicants(seed, 3000)
    label, weight = policy["favorable_label"], np.ones(len(y))
    scores = LogisticRegression().fit(X[:, :3], y).decision_function(X[:, :3]) * (2 * label - 1)
    rate = policy["selection_rate"]
    planted = scores > 0 if rate is None else favoured(scores, weight, rate)
    constraints = []
    for x in policy["constraints"]:
        difference, ratio = worst_gaps(x, people, y, scores, planted, weight, label, 30)
        limits = {
            "max_difference": max(difference, 0) + 1e-9,
            "min_ratio": min(ratio, 1) * (1 - 1e-9),
        }
        constraints.append(replace(x, **{name: limits[name] for name in x.bound.stated}))
    model = FairLogisticRegression(**policy | {"constraints": constraints})
    model.fit(X, y, sensitive_features=people)
    return model.score(X, y) - (planted == (y == label)).mean()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(policies, st.integers(0, 999))
def test_a_planted_model_is_matched(policy, seed):
    assert lead_over_planted(policy, seed) >= -0.01
