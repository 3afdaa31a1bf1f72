import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn import reductions
from sklearn.linear_model import LogisticRegression

from fairtrain import BoundNotMetError
from fairtrain.base.sweeps import fit_each
from fairtrain.baselines import ReductionClassifier
from fairtrain.data.sample import Sample
from fairtrain.metrics import parity_difference


def spread(values, groups):
    return np.ptp(pd.Series(values).groupby(groups).mean())


@pytest.mark.parametrize(
    ("criterion", "moment", "label"),
    [
        ("demographic_parity", reductions.DemographicParity, None),
        ("equal_opportunity", reductions.TruePositiveRateParity, 1),
        ("predictive_equality", reductions.FalsePositiveRateParity, 0),
    ],
)
def test_it_is_fairlearn_with_the_bound_converted_exactly(make_rows, criterion, moment, label):
    X, y, groups = make_rows()
    rows = np.full(len(y), True) if label is None else y == label
    model = ReductionClassifier(LogisticRegression(), criterion=criterion, max_difference=0.04)
    p = model.fit(X, y, sensitive_features=groups).predict_proba(X)[:, 1]
    assert 0.04 - 1e-6 < spread(p[rows], groups[rows]) <= 0.04

    slack = 0.04 * np.bincount(groups[rows]).max() / rows.sum()
    peer = reductions.ExponentiatedGradient(LogisticRegression(), moment(difference_bound=slack))
    peer.fit(X, y, sensitive_features=groups)
    np.testing.assert_allclose(p, peer._pmf_predict(X)[:, 1], atol=1e-5)


@pytest.mark.parametrize(("n_groups", "max_iter"), [(2, 50), (4, 5), (2, 1)])
def test_equalized_odds_holds_even_if_fairlearn_stops_early(make_rows, n_groups, max_iter):
    X, y, groups = make_rows(n_groups=n_groups)
    model = ReductionClassifier(criterion="equalized_odds", max_difference=0.04, max_iter=max_iter)
    p = model.fit(X, y, sensitive_features=groups).predict_proba(X)[:, 1]
    gap = max(spread(p[y == label], groups[y == label]) for label in (0, 1))
    assert gap <= 0.04
    assert model.train_difference_ == pytest.approx(gap)
    assert model.predict(X).mean() == pytest.approx(p.mean(), abs=0.03)


def test_accuracy_parity_and_rows_without_a_group(make_rows):
    X, y, groups = make_rows()
    X[groups == 0, 1] *= np.random.default_rng(0).normal(1, 1, (groups == 0).sum())
    groups = np.where(np.arange(len(y)) < 300, np.nan, groups)
    model = ReductionClassifier(criterion="accuracy_parity", missing_groups="ignore")
    p = model.set_params(max_difference=0.005).fit(X, y, sensitive_features=groups).predict_proba(X)
    assert spread(abs(p[:, 1] - y), groups) == pytest.approx(0.005, abs=1e-6)


def test_grid_search_takes_the_most_accurate_candidate_within_the_bound(make_rows):
    X, y, groups = make_rows()
    peer = reductions.GridSearch(LogisticRegression(), reductions.DemographicParity(), grid_size=21)
    peer.fit(X, y, sensitive_features=groups)
    candidates = [m.predict(X) for m in peer.predictors_]
    model = ReductionClassifier(LogisticRegression(), method="grid_search", grid_size=21)
    limits = [1.0, 0.2, 0.1, 0.0]
    *path, failure = fit_each(model, "max_difference", limits, X, y, sensitive_features=groups)
    for limit, fitted in zip(limits, path, strict=False):
        within = [
            c for c in candidates if parity_difference(y, c, sensitive_features=groups) <= limit
        ]
        assert fitted.score(X, y) == max((c == y).mean() for c in within)
    assert isinstance(failure, BoundNotMetError)
    assert "best reached difference" in str(failure)


def test_the_pickle_has_no_rows_and_no_fairlearn(make_rows):
    X, y, groups = make_rows(5000)
    model = ReductionClassifier().fit(X, y, sensitive_features=groups)
    stored = pickle.dumps(model)
    assert len(stored) < 5000
    assert b"fairlearn" not in stored
    assert np.array_equal(pickle.loads(stored).predict(X), model.predict(X))


def test_whole_weights_are_repeated_rows(make_rows):
    X, y, groups = make_rows(500)
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    model = ReductionClassifier(max_iter=5).fit(X, y, weight, sensitive_features=groups)
    twin = ReductionClassifier(max_iter=5)
    twin.fit(X.repeat(weight, 0), y.repeat(weight), sensitive_features=groups.repeat(weight))
    assert np.array_equal(model.predict_proba(X), twin.predict_proba(X))


def test_it_says_what_fairlearn_cannot_do(make_rows, monkeypatch):
    X, y, groups = make_rows()
    for criterion, weight, message in [
        ("predictive_parity", None, "denominators"),
        (["demographic_parity", "equal_opportunity"], None, "two rates over the same rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            ReductionClassifier(criterion=criterion).fit(X, y, weight, sensitive_features=groups)
    monkeypatch.setattr("fairtrain.baselines.reduction.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"fairtrain\[baselines\]"):
        ReductionClassifier().fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds", "accuracy_parity"])
def test_fractional_weights_give_the_moments_of_repeated_rows(make_rows, criterion):

    from fairtrain.baselines.fairlearn_bridge import _Parity
    from fairtrain.data.groups import read_groups
    from fairtrain.parity.bound import Bound

    X, y, groups = make_rows()
    repeats, decisions = 1 + 3 * (X[:, 0] > 0), 1 * (X[:, 1] > 0)
    results = []
    for rows, weight in [
        (np.arange(len(y)), repeats / 7),
        (np.arange(len(y)).repeat(repeats), None),
    ]:
        targets = Sample(y[rows] == 1, weight, read_groups(groups[rows]))
        parity = _Parity(targets, Bound.from_parameters(criterion, 0.02, None))
        objective = parity.default_objective()
        for moment in (parity, objective):
            moment.load_data(rows[:, None], y[rows], sensitive_features=targets.partitions[0].codes)
        gaps, errors = (m.gamma(lambda r: decisions[r[:, 0]]) for m in (parity, objective))
        costs = objective.signed_weights() + parity.signed_weights(gaps.clip(lower=0))
        results.append(np.r_[gaps, errors, np.bincount(rows, costs) / len(rows)])
    np.testing.assert_allclose(*results, atol=1e-12)


def test_costs_that_cancel_exactly_do_not_stop_the_search():
    y = np.tile([0, 1], 8)
    model = ReductionClassifier(max_iter=4, use_sensitive_columns=True)
    with pytest.warns(UserWarning):
        model.fit(y[:, None], y, sensitive_features=y)
    assert model.train_difference_ <= 0.02
