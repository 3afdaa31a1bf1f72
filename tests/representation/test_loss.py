from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from fairtrain.data.features import learn_features
from fairtrain.data.partition import Partition
from fairtrain.data.sample import Sample
from fairtrain.data.schema import new_schema
from fairtrain.data.standardised import Standardised
from fairtrain.representation import rows as prototype_rows
from fairtrain.representation.loss import SMOOTHING, PrototypeLoss, Prototypes, Terms, slope_penalty
from fairtrain.representation.rows import DistinctRows
from fairtrain.representation.solver import pack, pack_gradient, unpack

WEIGHTS = Terms(0.3, 1.2, 2.0)


def problem(seed, *, wide=False, per_group=False, n_groups=(3,)):
    """Rows with repeats, weights and missing groups, and parameters to evaluate them at."""
    rng = np.random.default_rng(seed)
    width = 80 if wide else 4
    X = rng.normal(1, 2, (40, width)) * (rng.random((40, width)) < (0.03 if wide else 1))
    X = X[rng.integers(40, size=90)]
    y, weight = rng.random(90) < 0.4, rng.uniform(0.2, 3, 90)
    partitions = [
        Partition(("g",), list(range(n)), rng.permutation(np.arange(90) % (n + 1)))
        for n in n_groups
    ]
    stored = sparse.csr_array(X) if wide else X
    table = Standardised.learn(learn_features(stored, new_schema(stored, [], [])), weight)
    assert table.is_sparse == wide
    rows, numbers = DistinctRows.merge(table, Sample(y, weight, partitions))
    groups = [np.append(n, -1)[p.codes] for n, p in zip(numbers, partitions, strict=True)]
    alpha = rng.uniform(0.05, 0.3, (n_groups[0] if per_group else 1, width))
    model = Prototypes(rng.normal(0, 0.5, (5, width)), alpha, rng.uniform(0.1, 0.9, 5))
    return rows, model, ((X - table.centre) / table.scale, y, weight, groups)


def as_in_the_paper(model, X, y, weight, groups, size=np.abs):
    v, alpha, w = model
    alpha = alpha if len(alpha) == 1 else np.vstack([alpha, alpha.mean(axis=0)])[groups[0]]
    M = softmax(-(alpha[:, None] * (X[:, None] - v) ** 2).sum(axis=2), axis=1)
    L_x = np.average(((X - M @ v) ** 2).sum(axis=1), weights=weight)
    L_y = np.average(-y.astype(float) * np.log(M @ w) - ~y * np.log(1 - M @ w), weights=weight)
    L_z = []
    for z in groups:
        means = [np.average(M[z == g], 0, weight[z == g]) for g in range(z.max() + 1)]
        L_z.append(np.mean([size(a - b).sum() for a, b in combinations(means, 2)]))
    return L_x, L_y, np.mean(L_z)


problems = given(
    seed=st.integers(0, 10**6),
    wide=st.booleans(),
    shape=st.sampled_from([(False, (2,)), (True, (3,)), (False, (2, 3)), (False, (40,))]),
)


@settings(max_examples=25, deadline=None, derandomize=True)
@problems
def test_the_value_is_the_papers(seed, wide, shape):
    rows, model, plain = problem(seed, wide=wide, per_group=shape[0], n_groups=shape[1])
    smoothed = as_in_the_paper(model, *plain, size=lambda t: np.hypot(t, SMOOTHING) - SMOOTHING)
    for dtype, tolerance in [(np.float64, 1e-9), (np.float32, 1e-4)]:
        value, _, losses = PrototypeLoss(rows, per_group=shape[0], dtype=dtype)(model, WEIGHTS)
        assert losses == pytest.approx(as_in_the_paper(model, *plain), rel=tolerance)
        assert value == pytest.approx(np.dot(WEIGHTS, smoothed), rel=tolerance)


@settings(max_examples=12, deadline=None, derandomize=True)
@problems
def test_the_gradient_matches_finite_differences(seed, wide, shape):
    rows, model, _ = problem(seed, wide=wide, per_group=shape[0], n_groups=shape[1])
    objective, start = PrototypeLoss(rows, per_group=shape[0], dtype=np.float64), pack(model)
    for function in (lambda m: objective(m, WEIGHTS), slope_penalty):
        differences = [
            (function(unpack(start + step, model))[0] - function(unpack(start - step, model))[0])
            / 2e-6
            for step in 1e-6 * np.eye(len(start))
        ]
        gradient = pack_gradient(function(model)[1], model)
        np.testing.assert_allclose(gradient, differences, rtol=1e-5, atol=1e-7)


def test_small_blocks_that_are_not_kept_give_the_same_gradient(monkeypatch):
    rows, model, _ = problem(0)
    _, expected, _ = PrototypeLoss(rows, per_group=False, dtype=np.float64)(model, WEIGHTS)
    monkeypatch.setattr(prototype_rows, "_KEPT_ENTRIES", 0)
    monkeypatch.setattr(prototype_rows, "_BLOCK_ROWS", 7)
    _, gradient, _ = PrototypeLoss(rows, per_group=False)(model, WEIGHTS)
    for found, wanted in zip(gradient, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_sample_keeps_each_groups_share():
    rows, _, _ = problem(0)
    sample = rows.sample(20)
    assert len(sample) < 30 < len(rows) < 90
    np.testing.assert_allclose(
        np.bincount(sample.cells, sample.weight), np.bincount(rows.cells, rows.weight)
    )
