"""Coverage of the limits: by exact enumeration for two groups, and by simulation for more."""

import itertools

import numpy as np
import pytest
from scipy import stats

from fairtrain.core.criteria import RATES, gaps, rates_of
from fairtrain.core.intervals import best_case_gaps, pair_limits, rate_limits, worst_case_gaps

GRID = np.array([0.001, 0.005, 0.01, 0.02, *np.arange(0.05, 0.96, 0.05), 0.98, 0.99, 0.999])


@pytest.mark.parametrize(("events", "trials"), [(0, 20), (3, 20), (20, 20), (512, 1000)])
def test_rate_limits_are_clopper_pearson(events, trials):
    expected = stats.binomtest(events, trials).proportion_ci(0.95, method="exact")
    limits = rate_limits(np.array(events, float), np.array(trials, float), 0.025)
    np.testing.assert_allclose(limits, expected, atol=1e-9)


def test_nothing_is_known_without_trials():
    assert rate_limits(np.zeros(1), np.zeros(1), 0.025) == (0, 1)


def miss_rates(n_first, n_second, tail):
    """For each pair of true rates: how often the worse of the two limits lies above the truth."""
    first, second = np.arange(n_first + 1.0), np.arange(n_second + 1.0)
    trials = np.repeat([float(n_first), n_second], [len(first), len(second)])
    limits = pair_limits(np.concatenate([first, second]), trials, tail)
    difference, ratio = (matrix[: len(first), len(first) :] for matrix in limits)
    chances = [stats.binom.pmf(x, len(x) - 1, GRID[:, None]) for x in (first, second)]
    misses = [
        max(a @ (difference > p - q + 1e-12) @ b, a @ (ratio > p / q + 1e-12) @ b)
        for (p, a), (q, b) in itertools.product(*(zip(GRID, c, strict=True) for c in chances))
    ]
    return np.reshape(misses, (len(GRID), len(GRID)))


every_size = pytest.mark.parametrize(
    "sizes", [(20, 20), (20, 400), (400, 20), (5, 50), (50, 5), (150, 150)]
)


@every_size
@pytest.mark.parametrize("tail", [0.05, 0.025, 0.001])
def test_equal_rates_are_covered_by_exact_enumeration(sizes, tail):
    assert miss_rates(*sizes, tail).diagonal().max() <= tail


@every_size
@pytest.mark.parametrize(
    ("tail", "close", "anywhere"),
    [(0.05, 0.05, 0.05), (0.025, 0.025, 0.028), (0.001, 0.003, 0.007)],
)
def test_unequal_rates_are_covered_by_exact_enumeration(sizes, tail, close, anywhere):
    misses = miss_rates(*sizes, tail)
    assert misses[abs(GRID[:, None] - GRID) < 0.101].max() <= close
    # Square-and-add is an approximation, and is weakest far in the tails of rates near 0 or 1.
    assert misses.max() <= anywhere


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
