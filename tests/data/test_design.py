"""The design matrix against the dense matrix that it stands for, in one block and in many."""

import threading

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from fairtrain.data import design as design_module
from fairtrain.data.design import Design, one_hot
from fairtrain.utils.threads import map_blocks, product

N_ROWS = 301


def build(storage, intercept):
    rng = np.random.default_rng(0)
    dense = rng.normal(5, 1, (N_ROWS, 0 if storage == "sparse" else 3))
    dense = dense.astype(np.float32) if storage == "float32" else dense
    rest = None
    if storage in ("mixed", "sparse"):
        width = 6 if storage == "mixed" else 60  # on either side of where a block is filled in
        rest = sparse.random_array((N_ROWS, width), density=2 / width, format="csr", rng=rng)
    design = Design(dense, rest, intercept)
    parts = [dense - design.centre, *([] if rest is None else [rest.toarray()])]
    return design, np.hstack([*parts, np.ones((N_ROWS, int(intercept)))])


@pytest.mark.parametrize("storage", ["dense", "float32", "mixed", "sparse"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("block_entries", [2**20, 500])
def test_every_product_is_that_of_the_dense_matrix(storage, intercept, block_entries, monkeypatch):
    monkeypatch.setattr(design_module, "_BLOCK_ENTRIES", block_entries)
    design, X = build(storage, intercept)
    rng = np.random.default_rng(1)
    theta, values, cells = rng.normal(size=design.width), rng.random(N_ROWS), rng.choice(5, N_ROWS)
    found = design.total(
        lambda block, values, cells: (
            block.sums(values),
            block.squares(values),
            block.gram(values),
            block.cell_sums(values, cells % 2, 2),
            block.cell_sums(values, cells, 5),
        ),
        design.split(values),
        design.split(cells),
    )
    by_cell = [(np.eye(n)[cells % n].T * values) @ X for n in (2, 5)]
    pairs = zip(found, [values @ X, values @ X**2, (X.T * values) @ X, *by_cell], strict=True)
    weights, constant = design.to_coefficients(theta)
    for actual, expected in [
        *pairs,
        (design.scores(theta), X @ theta),
        (design.take(np.array([7, 2])).toarray(), X[[7, 2]]),
        (design.uncentred() @ weights + constant, X @ theta),
        (design.from_coefficients(weights, constant), theta),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_an_unseen_level_sets_no_indicator():
    indicators = one_hot([np.array([1, -1]), np.array([-1, -1]), np.array([0, 2])], [2, 0, 3])
    assert indicators.toarray().tolist() == [[0, 1, 1, 0, 0], [0, 0, 0, 0, 1]]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no thread limit to set")
        yield


def test_results_do_not_depend_on_the_threads(two_threads, monkeypatch):
    monkeypatch.setattr(design_module, "_BLOCK_ENTRIES", 500)
    design, _ = build("mixed", True)

    def gram(block):
        return [block.gram(np.ones(len(block.dense)))]

    threaded = design.total(gram)
    with threadpool_limits(1, "blas"):
        np.testing.assert_array_equal(threaded, design.total(gram))


def test_blocks_run_on_as_many_threads_as_blas_may_use(two_threads):
    meeting = threading.Barrier(2, timeout=10)
    assert sorted(map_blocks(lambda _: meeting.wait(), [0, 1])) == [0, 1]
    with threadpool_limits(1, "blas"):
        assert set(map_blocks(lambda _: threading.get_ident(), [0, 1])) == {threading.get_ident()}


def test_an_interrupt_drops_the_waiting_blocks(two_threads):
    started = []

    def work(block):
        if not block:
            raise KeyboardInterrupt
        started.append(block)
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt):
        list(map_blocks(work, range(1000)))
    assert list(map_blocks(abs, [-1, -2])) == [1, 2]  # it would have waited for them
    assert len(started) < 400


@pytest.mark.parametrize(
    "shapes",
    [((20_001,), (20_001,)), ((9001, 70), (70,)), ((3, 9001), (9001, 70)), ((9, 9), (9, 9001))],
)
def test_a_product_in_pieces_is_the_product(shapes):
    left, right = map(np.random.default_rng(0).standard_normal, shapes)
    np.testing.assert_allclose(product(left, right), left @ right, atol=1e-10)
