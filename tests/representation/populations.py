"""Simulated rows, and the largest gap that any function of some prototypes has on them."""

import numpy as np
import pandas as pd


def population(n_rows, seed=0, n_groups=2, intercept=-0.5):
    """The first of four columns is a proxy of the group, and the label depends on it."""
    rng = np.random.default_rng(seed)
    group, X = rng.integers(n_groups, size=n_rows), rng.normal(size=(n_rows, 4))
    X[:, 0] += 1.5 * group / (n_groups - 1)
    return X, X @ [1, 1.5, -1, 0] + intercept + rng.logistic(size=n_rows) > 0, group


def largest_gap(prototypes, group):
    shares = pd.crosstab(group, prototypes, normalize="index").to_numpy()
    return np.abs(shares[:, None] - shares).sum(axis=2).max() / 2
