import pickle
import tracemalloc
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

from fairtrain import FairnessWarning, LearnedFairRepresentation, fairness_frontier
from fairtrain.datasets import load_adult
from fairtrain.metrics import group_recoverability
from tests.representation.populations import largest_gap, population

pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")

COUNTED = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "predictive_equality": [(0,)],
    "equalized_odds": [(0,), (1,)],
}


def fit(X, y, group, weight=None, **parameters):
    return LearnedFairRepresentation(**parameters).fit(X, y, weight, sensitive_features=group)


def prototypes(model, X):
    return model.transform(X).argmax(axis=1)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    n_groups=st.integers(2, 4),
    criterion=st.sampled_from(list(COUNTED)),
    limit=st.sampled_from([0, 0.01, 0.05, 0.3]),
    is_discrete=st.booleans(),
    is_weighted=st.booleans(),
    prediction_weight=st.sampled_from([0, 1]),
)
def test_no_function_of_the_prototypes_breaks_the_bound(
    seed, n_groups, criterion, limit, is_discrete, is_weighted, prediction_weight
):
    X, y, group = population(900, seed, n_groups)
    X, rng = X.round() if is_discrete else X, np.random.default_rng(seed)
    weight = rng.uniform(0.2, 3, 900) if is_weighted else np.ones(900)
    # Two columns of groups, each held apart; a tenth of the second is missing.
    groups = np.c_[
        group, np.where(rng.random(900) < 0.1, np.nan, X[:, 1] + rng.normal(size=900) > 0)
    ]
    model = fit(
        X,
        y,
        groups,
        weight,
        n_prototypes=6,
        criterion=criterion,
        max_difference=limit,
        prediction_weight=prediction_weight,
        intersectional=False,
        missing_groups="ignore",
    )
    members, worst = model.transform(X), 0.0
    decisions = members @ np.array(list(product([0, 1], repeat=members.shape[1]))).T
    for column, labels in product(groups.T, COUNTED[criterion]):
        strata = [(column == g) & np.isin(y, labels) for g in np.unique(column[column >= 0])]
        rates = [np.average(decisions, 0, weight * rows) for rows in strata]
        worst = max(worst, np.ptp(rates, axis=0).max())
    assert model.largest_difference_ == pytest.approx(worst, abs=1e-12)
    assert model.largest_difference_ <= limit


def test_the_attributes_describe_the_model():
    X, y, group = population(3000)
    weight = np.random.default_rng(0).uniform(0.5, 2, 3000)
    model = fit(X, y, group, weight)
    members, chances = model.transform(X), model.predict_proba(X)[:, 1]
    np.testing.assert_array_equal(members, np.eye(10)[members.argmax(axis=1)])
    sizes = weight @ members
    np.testing.assert_allclose(model.prototype_sizes_, sizes)
    np.testing.assert_allclose(chances, members @ (weight * y @ members / sizes), atol=1e-9)
    assert (np.diff(model.prototype_labels_) >= 0).all()
    means = (members.T * weight) @ X / sizes[:, None]
    np.testing.assert_allclose(model.inverse_transform(np.eye(10)), means)
    errors = (((X - members @ means) / model.feature_scales_) ** 2).sum(axis=1)
    assert model.reconstruction_loss_ == pytest.approx(np.average(errors, weights=weight))
    assert model.prediction_loss_ == pytest.approx(log_loss(y, chances, sample_weight=weight))
    assert model.fairness_loss_ == pytest.approx(2 * model.largest_difference_)


def test_adult_keeps_its_accuracy_and_ranking_and_hides_sex():
    adult = load_adult()
    X, X_new, y, y_new, sex, sex_new = train_test_split(
        adult.data, adult.target, adult.sensitive_features["sex"], test_size=0.3, random_state=0
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = fit(X, y, sex)
    assert len(model.prototypes_) == 10
    assert model.score(X_new, y_new) > 0.833
    assert roc_auc_score(y_new, model.decision_function(X_new)) > 0.86
    probes = group_recoverability(model.transform(X_new), sensitive_features=sex_new)
    assert probes["auc"].max() < 0.53


@pytest.mark.parametrize("seed", range(5))
def test_without_labels_every_seed_hides_the_group_and_keeps_the_rest(seed):
    (X, _, group), (X_new, _, group_new) = population(8000, seed), population(50_000, 99)
    model = fit(X, None, group, prediction_weight=0, random_state=seed)
    assert largest_gap(prototypes(model, X_new), group_new) < 0.07
    errors = X_new - model.inverse_transform(model.transform(X_new))
    assert errors[:, 1:].var(axis=0).mean() < 0.6


def test_a_higher_reconstruction_weight_trades_the_label_for_the_features():
    low, high = (fit(*population(5000), reconstruction_weight=x) for x in (0, 1))
    assert high.reconstruction_loss_ < 0.8 * low.reconstruction_loss_
    assert high.prediction_loss_ > low.prediction_loss_


def test_columns_of_noise_do_not_meet_the_bound_in_place_of_the_real_ones():
    def noisy(n_rows, seed):
        X, y, group = population(n_rows, seed)
        return np.c_[X, np.random.default_rng(seed + 50).normal(size=(n_rows, 200))], y, group

    X_new, _, group_new = noisy(20_000, 9)
    gaps = [largest_gap(fit(*noisy(3000, seed)).predict(X_new), group_new) for seed in range(3)]
    assert np.mean(gaps) < 0.05


def test_rare_positives_are_still_ranked():
    (X, y, group), (X_new, y_new, _) = (population(20_000, x, intercept=-7) for x in (0, 1))
    assert y.mean() < 0.02
    assert roc_auc_score(y_new, fit(X, y, group).decision_function(X_new)) > 0.85


def test_a_label_that_bends_in_a_column_is_learned():
    X, _, group = population(5000)
    y = np.abs(X[:, 1]) > 1
    assert fit(X, y, group).score(X, y) > 0.95


def test_a_numeric_weight_is_a_price_and_no_bound():
    free, priced = (fit(*population(5000), fairness_weight=x) for x in (0, 2))
    assert free.largest_difference_ > 0.15 > 0.02 > priced.largest_difference_
    assert free.prediction_loss_ < priced.prediction_loss_ < 0.6
    assert priced.fairness_weight_ == 2


@pytest.mark.parametrize("swept", ["max_difference", "fairness_weight"])
def test_the_frontier_runs_from_free_to_fair(swept):
    X, y, group = population(4000)
    model = LearnedFairRepresentation(**{swept: 1})
    table = fairness_frontier(model, X, y, sensitive_features=group, n_points=4, cv=2).table
    assert not any(table["error"])
    assert table["difference"].iloc[0] > 0.15 > 0.04 > table["difference"].iloc[-1]


def test_order_names_and_repeats_give_the_same_prototypes():
    X, y, group = population(1500, n_groups=3)
    rng = np.random.default_rng(1)
    weight = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weight))
    first, second = fit(X, y, group, weight), fit(X[rows], y[rows], (7 - group)[rows])
    np.testing.assert_array_equal(first.transform(X), second.transform(X))
    np.testing.assert_allclose(first.prototypes_, second.prototypes_)


def test_a_few_people_make_one_prototype():
    X, y, group = population(19)
    with pytest.warns(FairnessWarning, match="collapsed to one prototype"):
        assert fit(X, y, group, max_difference=1).transform(X).shape == (19, 1)


@pytest.mark.parametrize("n_people", [25, 80])
def test_copies_of_a_person_count_once(n_people):
    X, y, group = population(n_people)
    model = fit(*(np.repeat(x, 30, axis=0) for x in (X, y, group)), max_difference=1)
    assert len(model.prototypes_) > 1
    assert model.transform(X).sum(axis=0).min() >= 10


def test_rows_that_tie_by_chance_count_as_many_people():
    rng = np.random.default_rng(0)
    x, group = rng.integers(2, size=(2, 4000))
    assert fit(x[:, None], x, group, max_difference=0.1).score(x[:, None], x) == 1


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("usual", [0.0, 40.0])
def test_no_prototype_gives_away_a_value_that_few_of_its_rows_have(container, usual):
    X, y, group = population(2000)
    rare = np.where(np.arange(2000) < 40, np.random.default_rng(0).uniform(50, 90, 2000), usual)
    X = container(np.c_[X, rare])
    model = fit(X, y, group, reconstruction_weight=0)
    n_others = np.bincount(prototypes(model, X), rare != usual)
    assert ((n_others > 0) & (n_others < 5)).any()
    assert (model.prototypes_[n_others < 5, -1] == usual).all()
    # Nor does the overall mean, less what the prototypes account for.
    assert model.prototype_sizes_ @ model.prototypes_[:, -1] == pytest.approx(rare.sum())
    assert not any(value.tobytes() in pickle.dumps(model) for value in rare[:40])


def test_the_warning_of_a_small_group_foretells_the_gap_on_new_rows():
    X_new, _, group_new = population(100_000, 99)
    with pytest.warns(FairnessWarning, match=r"too small for 10 prototypes.*about 0\.1[0-3]"):
        models = [fit(*population(500, seed)) for seed in range(5)]
    gaps = [largest_gap(prototypes(model, X_new), group_new) for model in models]
    assert 0.08 < np.mean(gaps) < 0.15


def test_groups_beyond_those_that_are_modelled_are_held_to_the_bound():
    X, y, group = population(14_000, n_groups=70)
    model = fit(X, y, group, max_difference=0.3, n_prototypes=3)
    assert len(model.prototypes_) > 1
    assert largest_gap(prototypes(model, X), group) <= 0.3


def test_a_group_with_no_positives_is_left_out_of_equal_opportunity():
    X, y, group = population(3000, n_groups=3)
    y = y & (group < 2)
    with pytest.warns(FairnessWarning, match="undefined"):
        model = fit(X, y, group, criterion="equal_opportunity")
    assert len(model.prototypes_) > 5
    assert largest_gap(prototypes(model, X[y]), group[y]) <= 0.02


def test_wide_sparse_input_stays_sparse():
    rng = np.random.default_rng(0)
    y, group = rng.integers(2, size=(2, 6000))
    noise = sparse.random_array((6000, 10_000), density=3e-4, rng=rng)
    X = sparse.hstack([sparse.csr_array(1e6 + y[:, None] + 0.0), noise], format="csr")
    tracemalloc.start()
    accuracy, peak = (
        fit(X, y, group, max_difference=0.05).score(X, y),
        tracemalloc.get_traced_memory()[1],
    )
    tracemalloc.stop()
    assert accuracy > 0.99
    assert peak < 6000 * 10_000  # an eighth of a dense copy


def test_prototypes_come_in_the_inputs_units_and_categories():
    X, y, group = population(3000)
    table = pd.DataFrame(
        {"pay": 5e4 + 8e3 * X[:, 1], "town": np.where(X[:, 2] > 0, "north", "south")}
    )
    model = fit(table, y, group, prediction_weight=0)
    back = model.inverse_transform(model.transform(table))
    assert (back["town"] == table["town"]).mean() > 0.9
    assert (back["pay"] - table["pay"]).std() < 3000


def test_a_distance_for_each_group_is_soft_and_says_so():
    X, y, group = population(400)
    with pytest.warns(FairnessWarning, match='assignment="soft"'):
        model = fit(X, y, group, per_group_distance=True)
    soft = fit(X, y, group, per_group_distance=True, assignment="soft")
    np.testing.assert_array_equal(model.prototypes_, soft.prototypes_)


def test_a_refit_of_the_other_kind_leaves_nothing_behind():
    X, y, group = population(400)
    model = fit(X, y, group).set_params(assignment="soft").fit(X, y, sensitive_features=group)
    assert vars(model).keys() == vars(fit(X, y, group, assignment="soft")).keys()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"assignment": "firm"}, "assignment"),
        ({"max_difference": 2}, "max_difference"),
        ({"confidence": 1}, "confidence"),
        ({"criterion": "predictive_parity"}, "only the criteria"),
        ({"max_difference": 0.02, "fairness_weight": 1}, "numeric fairness_weight"),
        ({"confidence": 0.9, "fairness_weight": 1}, "numeric fairness_weight"),
        ({"max_difference": 0.02, "per_group_distance": True}, "soft assignment"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(*population(100), **parameters)
