"""Rows whose groups differ in location and in spread, and gaps counted without fairtrain."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
from scipy.stats import ks_2samp

SHIFTS = np.array([[0, 0, 0], [1.2, 0.6, 0], [-0.3, 0.9, 1]])


def workers(n_rows, n_groups=2, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.integers(n_groups, size=n_rows)
    X = rng.normal(size=(n_rows, 6))
    X[:, :3] += SHIFTS[group]
    X[:, 3] *= 1 + group / 2
    signal = X @ [1, 0.2, -0.3, 0.7, 0.8, 0.5]
    pay, label = 40 + 8 * (signal + rng.normal(size=n_rows)), signal + rng.logistic(size=n_rows) > 1
    return SimpleNamespace(X=X, group=group, signal=signal, pay=pay, label=label.astype(int))


def largest_ks(scores, groups):
    pairs = combinations([scores[groups == x] for x in np.unique(groups)], 2)
    return max(ks_2samp(*pair, method="asymp").statistic for pair in pairs)


def rates_in_top(scores, groups, share):
    is_in = scores >= np.sort(scores)[-int(share * len(scores) + 1e-9)]
    return np.bincount(groups, is_in) / np.bincount(groups)
