"""The tables that the boosting tests fit."""

import numpy as np
import pandas as pd

from fairtrain import FairGradientBoostingClassifier as Model


def make(n=4000, n_groups=2, seed=0):
    """The first two columns betray the group, and the label is not linear in the others."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(n_groups, size=n)
    X = rng.standard_normal((n, 5))
    X[:, 0] += np.cos(2 * np.pi * groups / n_groups)
    X[:, 1] += np.sin(2 * np.pi * groups / n_groups)
    scores = 0.8 * (X[:, 0] + X[:, 1]) + 2 * X[:, 2] + 2 * (np.abs(X[:, 3]) - 0.8)
    return X, (scores + rng.logistic(size=n) > 0).astype(int), groups


def fit(X, y, groups, weight=None, **parameters):
    return Model(n_jobs=1, **parameters).fit(X, y, weight, sensitive_features=groups)


def make_frame(n=3000):
    X, y, groups = make(n)
    frame = pd.DataFrame(
        {
            "band: {x}": pd.cut(X[:, 2], [-9, -1, 0, 1, 9], labels=list("cadb")).astype(str),
            "sex": groups,
            "proxy": X[:, 0],
            "gappy": np.where(np.abs(X[:, 3]) > 1, np.nan, X[:, 4]),
            "constant": 1.0,
        }
    )
    return frame, y, groups
