from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrain import BoundNotMetError, LearnedFairRepresentation
from fairtrain.data.partition import Partition
from fairtrain.data.sample import Sample
from fairtrain.parity.constraints import Difference
from fairtrain.parity.criteria import RATES
from fairtrain.representation.bound import AnyDifference, prototype_tables
from tests.representation.populations import largest_gap, population

SELECTION = RATES["selection_rate"]


def drawn(rng, shares, n_rows):
    """Rows of groups that have these shares of the prototypes."""
    group = rng.permutation(np.arange(n_rows) % len(shares))
    prototypes = (rng.random(n_rows)[:, None] > shares.cumsum(axis=1)[group]).sum(axis=1)
    partition = Partition(("g",), list(range(len(shares))), group)
    return Sample(rng.random(n_rows) < 0.5, None, [partition]), prototypes


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    n_groups=st.integers(2, 3),
    n_rows=st.sampled_from([60, 600, 20_000]),
    rate=st.sampled_from(["selection_rate", "true_positive_rate", "false_positive_rate"]),
)
def test_the_certificate_is_the_worst_of_those_of_all_decisions(seed, n_groups, n_rows, rate):
    rng = np.random.default_rng(seed)
    sample, prototypes = drawn(rng, rng.dirichlet(np.full(4, 8), n_groups), n_rows)
    one, every = Difference(RATES[rate], 0, 0.1), AnyDifference(RATES[rate], 0, 0.1)
    tables = [sample.tables(np.array(x)[prototypes])[0] for x in product([False, True], repeat=4)]
    (stack,) = prototype_tables(sample, prototypes)
    assert every.excess(stack) == pytest.approx(max(map(one.excess, tables)))
    worst = max(one.certified_excess(table, 0.05) for table in tables)
    # Points between two sets count too, and their limit can be a little higher.
    one_row = 1 / RATES[rate].trials(stack).min()
    assert worst - 1e-4 <= every.certified_excess(stack, 0.05) <= worst + 0.002 + one_row


@pytest.mark.parametrize("shares", [[[0.55, 0.45], [0.45, 0.55]], [[0.24, 0.24, 0.26, 0.26]] * 2])
def test_a_gap_just_above_the_limit_is_rarely_certified(shares):
    rng, shares = np.random.default_rng(0), np.array(shares)
    gap = max(np.abs(a - b).sum() / 2 for a, b in permutations(shares))
    constraint = AnyDifference(SELECTION, 0, gap)
    tables = (prototype_tables(*drawn(rng, shares, 300))[0] for _ in range(200))
    assert np.mean([constraint.certified_excess(x, 0.2) <= 0 for x in tables]) <= 0.2


@pytest.mark.parametrize("prediction_weight", [0, 1])
def test_a_certified_bound_holds_in_the_population(prediction_weight):
    (X, y, group), (X_new, _, group_new) = population(20_000), population(300_000, 1)
    model = LearnedFairRepresentation(
        max_difference=0.1, confidence=0.95, prediction_weight=prediction_weight
    ).fit(X, y, sensitive_features=group)
    assert len(model.prototypes_) == 10
    gap = largest_gap(model.transform(X_new).argmax(axis=1), group_new)
    assert 0.03 * prediction_weight < gap < 0.1  # only the label pulls towards the group


def test_too_few_rows_to_certify_are_an_error_that_says_what_would_do():
    X, y, group = population(1000)
    with pytest.raises(BoundNotMetError, match=r"Too few rows.*could certify.*n_prototypes"):
        LearnedFairRepresentation(confidence=0.95).fit(X, y, sensitive_features=group)


def test_copies_are_no_further_evidence():
    X, y, group = population(1500)
    model = LearnedFairRepresentation(max_difference=0.06, confidence=0.95)
    for n_copies in (20, np.where(y, 40, 20)):
        rows = np.repeat(np.arange(1500), n_copies)
        with pytest.raises(BoundNotMetError, match="Too few rows"):
            model.fit(X[rows], y[rows], sensitive_features=group[rows])
    model.set_params(max_difference=0.4).fit(X[rows], y[rows], sensitive_features=group[rows])


@pytest.mark.parametrize("seed", range(6))
def test_a_group_that_falls_wholly_on_one_side_of_the_split_is_refused(seed):
    X, y, _ = population(500)
    model = LearnedFairRepresentation(confidence=0.95, random_state=seed)
    with pytest.raises(BoundNotMetError, match="Too few rows"):
        model.fit(X, y, sensitive_features=np.arange(500) == 0)
