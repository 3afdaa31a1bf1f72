"""Small groups, counts and copies, judged against populations whose probabilities are known."""

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.metrics import log_loss

from benchmarks.populations import TUNING, Population
from fairtrain import FairGradientBoostingClassifier
from fairtrain.boosting.counts import expanded
from fairtrain.boosting.folds import held_parts
from fairtrain.data.groups import read_groups
from fairtrain.data.sample import Sample
from fairtrain.metrics import parity_difference
from fairtrain.parity.criteria import rates_of
from tests.boosting.tables import fit, make

pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
def test_the_ceiling_is_the_optimum_of_the_linear_programme(criterion):
    rows = TUNING["4 curved"].draw(1500, 0)
    (negative, positive), joint = rows.joint.sum(axis=1).T, rows.joint
    counted = [joint.sum(axis=2)] if criterion == "demographic_parity" else joint.transpose(2, 0, 1)
    rates = [(x / x.sum(axis=0)).T for x in counted]
    pairs = [rate[a] - rate[b] for rate in rates for a in range(4) for b in range(4) if a != b]
    best = linprog(negative - positive, pairs, [0.02] * len(pairs), bounds=(0, 1))
    assert rows.ceiling(criterion, 0.02) == pytest.approx(
        negative.mean() - best.fun / 1500, abs=3e-4
    )


@pytest.mark.parametrize("tie", ["linear", "curved"])
@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity"])
def test_small_groups_are_not_learned_by_heart(criterion, tie):
    population = Population(7, (0.8, 0.12, 0.05, 0.02, 0.01), tie, 0.4)
    train, new = population.draw(20_000, 0), population.draw(20_000, 1)
    model = fit(train.X, train.y, train.groups, criterion=criterion)
    accuracy, gap = new.measure(model.predict(new.X), criterion)
    assert accuracy > new.ceiling(criterion, gap) - 0.035
    assert max(gap, model.train_difference_) < 0.13


def test_small_groups_of_several_partitions_with_missing_values():
    X, y, groups = make(8000, 9)
    X[::7, 0] = np.nan
    both = np.column_stack([groups, np.where(X[:, 2] + X[:, 4] > 2, 1.0, 0.0)])
    both[::11, 0] = np.nan
    model = fit(X, y, both, max_difference=0.1, intersectional=False, missing_groups="ignore")
    assert model.validation_difference_ <= 0.1
    assert model.train_difference_ < 0.15
    assert model.score(X, y) > 0.65


def test_a_table_of_counts_gives_the_model_of_its_rows():
    X, y, groups = make(6000)
    table, counts = np.unique(np.c_[X[:, :3].round(), y, groups], axis=0, return_counts=True)
    rows = np.repeat(table, counts, axis=0)
    counted = fit(table[:, :3], table[:, 3], table[:, 4], counts)
    listed = fit(rows[:, :3], rows[:, 3], rows[:, 4])
    np.testing.assert_array_equal(counted.predict_proba(X[:, :3]), listed.predict_proba(X[:, :3]))
    gap = parity_difference(rows[:, 3], counted.predict(rows[:, :3]), sensitive_features=rows[:, 4])
    assert counted.train_difference_ == pytest.approx(gap)


def test_huge_counts_are_cut_into_pieces_of_the_same_total():
    counts = np.array([3e9, 1e9, 5e8, 1.0])
    sample = Sample(np.arange(4) % 2 == 0, counts, read_groups(np.arange(4) // 2))
    pieces = expanded(sample)
    assert 1000 < len(pieces) < 300_000
    np.testing.assert_allclose(pieces.tables(pieces.positive), sample.tables(sample.positive))


@pytest.mark.parametrize("as_weights", [False, True])
def test_copies_are_not_learned_by_heart(as_weights):
    rows, (X, y, _) = make(1000), make(10_000, seed=1)
    copied = (*rows, np.full(1000, 5)) if as_weights else (np.repeat(x, 5, axis=0) for x in rows)
    once, often = (log_loss(y, model.predict_proba(X)) for model in (fit(*rows), fit(*copied)))
    assert often < once + 0.03


@pytest.mark.parametrize("fraction", [None, 0.1])
def test_copies_stay_on_one_side(fraction):
    originals = np.tile(np.arange(200), 3)
    groups = read_groups(np.where(originals < 4, 2, originals // 2 % 2))
    sample = Sample(originals % 2 == 0, None, groups, originals=originals)
    for held in held_parts(sample, rates_of("demographic_parity"), fraction, 4, 0):
        assert set(np.bincount(originals[held])) == {0, 3}


def test_the_other_groups_come_to_one_whose_rate_moves_only_by_leaps():
    rows = Population(14, (0.85, 0.1, 0.04, 0.01), "categories", 0.25, 0.3).draw(20_000, 0)
    model = FairGradientBoostingClassifier("equal_opportunity")
    assert model.fit(rows.X, rows.y, sensitive_features=rows.groups).score(rows.X, rows.y) > 0.8
