"""Coverage of the limits: by exact enumeration for two groups, and by simulation for more."""

import numpy as np
import pytest
from scipy import integrate, stats

from fairtrain.parity.criteria import RATES, gaps, rates_of
from fairtrain.parity.intervals import (
    best_case_gaps,
    highest_limits,
    lowest_limits,
    pair_limits,
    rate_limits,
    worst_case_gaps,
)

EDGE = np.geomspace(1e-5, 0.02, 25)
GRID = np.concatenate([EDGE, np.linspace(0.025, 0.975, 191), 1 - EDGE])
TAILS = [0.5, 0.2, 0.05, 0.025, 0.01, 0.001, 0.0001]

both_scales = pytest.mark.parametrize("log", [False, True])


@pytest.mark.parametrize(("events", "trials"), [(0, 20), (3, 20), (20, 20), (512, 1000)])
def test_rate_limits_are_clopper_pearson(events, trials):
    expected = stats.binomtest(events, trials).proportion_ci(0.95, method="exact")
    limits = rate_limits(np.array(events, float), np.array(trials, float), 0.025)
    np.testing.assert_allclose(limits, expected, atol=1e-9)


def test_nothing_is_known_without_trials():
    assert rate_limits(np.zeros(1), np.zeros(1), 0.025) == (0, 1)


def highest_miss_rate(n_first, n_second, tail, log):
    """How often the lower limit is above the truth, at the worst true rates."""
    first, second = np.indices((n_first + 1, n_second + 1)).reshape(2, -1)
    counts = [np.array([x, np.full(len(x), n)]) for x, n in [(first, n_first), (second, n_second)]]
    limits = pair_limits(*counts, tail, log=log).reshape(n_first + 1, -1)
    assert np.all(limits[1:] >= limits[:-1]) and np.all(limits[:, 1:] <= limits[:, :-1])
    scale = np.log if log else np.asarray
    # For each count of the first group, the limit misses at the second's lowest few counts.
    truths = scale(GRID)[:, None] - scale(GRID)
    below = stats.binom.cdf(np.arange(-1, n_second + 1)[:, None], n_second, GRID)
    chances = stats.binom.pmf(np.arange(n_first + 1)[:, None], n_first, GRID)
    return sum(
        chance[:, None] * below[np.searchsorted(-row, -truths), np.arange(len(GRID))]
        for chance, row in zip(chances, limits, strict=True)
    ).max()


@both_scales
@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("sizes", [(1, 1), (2, 30), (20, 20), (5, 400), (400, 5), (60, 60)])
def test_every_level_holds_by_exact_enumeration(sizes, tail, log):
    assert highest_miss_rate(*sizes, tail, log) <= tail * (1 + 1e-9)


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.79, 0.799])
def test_a_broken_bound_is_rarely_certified_with_very_unequal_groups(rate):
    """Rates 0.2 apart, in groups of 50 and 4,000, one way round and the other."""
    for small, large in [(rate, rate + 0.2), (rate + 0.2, rate)]:
        x, y = np.meshgrid(np.arange(51), np.arange(*stats.binom.interval(1 - 1e-7, 4000, large)))
        chances = (stats.binom.pmf(x, 50, small) * stats.binom.pmf(y, 4000, large)).ravel()
        sides = [np.array([k.ravel(), np.full(k.size, n)]) for k, n in [(x, 50), (y, 4000)]]
        limits = pair_limits(*(sides if small < large else sides[::-1]), 0.001, log=False)
        assert chances[limits >= -0.2].sum() <= 0.001


@both_scales
@pytest.mark.parametrize("tail", [0.4, 0.025, 1e-7])
@pytest.mark.parametrize(
    "counts", [(1, 50, 900, 4000), (3990, 4000, 4, 5), (30, 80, 45, 70), (2.5, 7.2, 1.3, 9.9)]
)
def test_a_limit_is_the_quantile_that_a_fine_grid_finds(counts, tail, log):
    x, n, y, m = counts
    (limit,) = pair_limits(np.array([[x], [n]]), np.array([[y], [m]]), tail, log=log)
    first, second = stats.beta(x, n - x + 1), stats.beta(y + 1, m - y)
    grid = np.linspace(*second.interval(1 - 1e-13), 200_001)
    below = first.cdf(grid * np.exp(limit) if log else grid + limit)
    assert integrate.simpson(below * second.pdf(grid), x=grid) == pytest.approx(tail, rel=2e-3)


def test_a_ratio_of_one_is_ruled_out_just_where_fishers_exact_test_does_so():
    p_value = stats.fisher_exact([[14, 6], [9, 21]], alternative="greater").pvalue
    limit = pair_limits(np.array([[14], [20]]), np.array([[9], [30]]), p_value, log=True)
    assert limit == pytest.approx(0, abs=1e-6)


@both_scales
@pytest.mark.parametrize("seed", range(6))
def test_the_search_for_the_worst_pair_agrees_with_trying_every_pair(seed, log):
    rng = np.random.default_rng(seed)
    trials = rng.choice([3, 20, 21, 500, 10_000][seed % 3 :], 40)
    counts = np.array([rng.binomial(trials, 0.6), trials]) * (rng.random(40) if seed > 3 else 1)
    i, j = np.indices((40, 40)).reshape(2, -1)
    limits = pair_limits(counts[:, i], counts[:, j], 0.01, log=log).reshape(40, 40)
    own, mask = np.eye(40, dtype=bool), rng.random(40) < 0.7
    lowest, highest = np.where(own, np.inf, limits), np.where(own, -np.inf, limits)
    assert lowest_limits(counts, 0.01, log=log) == pytest.approx(lowest.min())
    found = lowest_limits(counts, 0.01, log=log, against=mask)
    np.testing.assert_allclose(found, lowest[:, mask].min(axis=1))
    assert highest_limits(counts, 0.01, log=log) == pytest.approx(highest.max(), abs=0.01)
    assert np.all(highest_limits(counts, 0.01, log=log, among=mask) <= highest[mask].max(axis=0))


@pytest.mark.parametrize(
    ("sizes", "truth"),
    [
        ([20, 2000], [0.3, 0.3]),
        ([20, 2000], [0.1, 0.4]),
        ([20, 50, 500, 5000], [0.5, 0.5, 0.5, 0.5]),
        ([300] * 20, [0.2] * 20),
        ([20, 20, 300, 300], [0.05, 0.6, 0.05, 0.6]),
        ([5000, 5000], [0.3, 0.35]),
    ],
)
def test_gap_intervals_cover_in_simulation(sizes, truth):
    rng, rates, runs = np.random.default_rng(0), [RATES["selection_rate"]], 600
    difference, ratio = np.ptp(truth), min(truth) / max(truth)
    covered = np.zeros(2)
    for selected in rng.binomial(sizes, truth, (runs, len(sizes))):
        table = np.column_stack([sizes - selected, selected, 0 * selected, 0 * selected]) * 1.0
        low, ratio_high = best_case_gaps([table], rates, 0.025)
        high, ratio_low = worst_case_gaps([table], rates, 0.025)
        covered += [low <= difference <= high, ratio_low <= ratio <= ratio_high]
    assert (covered / runs >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / runs)).all()


def test_limits_enclose_the_estimate_and_close_in_on_it():
    table, rates = np.array([[40.0, 10, 10, 40], [78, 4, 2, 16]]), rates_of("equalized_odds")
    difference, ratio = gaps([table], rates)
    for scale, width in [(1, 1), (10_000, 0.02)]:
        low, ratio_high = best_case_gaps([table * scale], rates, 0.025)
        high, ratio_low = worst_case_gaps([table * scale], rates, 0.025)
        assert low < difference < high < low + width
        assert ratio_low < ratio < ratio_high < ratio_low + width
