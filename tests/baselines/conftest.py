import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def make_rows():
    """Features, labels and groups, where a higher group has higher features and more positives."""

    def make(n=1500, n_groups=2, seed=0):
        rng = np.random.default_rng(seed)
        shares = np.linspace(1, 2, n_groups)
        groups = rng.choice(n_groups, n, p=shares / shares.sum())
        X = rng.normal(size=(n, 3))
        X[:, 0] += 1.5 * groups / (n_groups - 1)
        y = (rng.random(n) < expit(X @ [1.0, 1.5, -0.5] - 1)).astype(int)
        return X, y, groups

    return make


@pytest.fixture
def frame(make_rows):
    """A table with a text column and the group in it, and text labels."""
    X, y, groups = make_rows(800)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "job": np.where(X[:, 2] > 0, "x", "y")})
    return table.assign(sex=np.where(groups, "M", "F")), np.where(y, "yes", "no")
