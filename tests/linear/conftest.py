import numpy as np
import pytest

from fairtrain import datasets


def make_problem(seed, n_rows=400, n_columns=5, n_groups=2):
    """Features that lean on the group, and noisy labels that lean on the features."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(n_rows) % n_groups
    X = rng.normal(size=(n_rows, n_columns)) + 0.7 * rng.normal(size=(n_groups, n_columns))[groups]
    scores = X @ rng.normal(size=n_columns)
    scores = 2 * (scores - scores.mean()) / scores.std()
    return X, (scores + rng.logistic(size=n_rows) > 0.3).astype(int), groups


@pytest.fixture(scope="session")
def problem():
    return make_problem


@pytest.fixture(scope="session")
def real():
    loaders = {
        "adult": (datasets.load_adult, "sex"),
        "compas": (lambda: datasets.load_compas(subset="two_races"), "race"),
        "german": (datasets.load_german, "age_group"),
        "synthetic": (lambda: datasets.make_disparate_mistreatment(random_state=0), "group"),
    }

    def load(name):
        loader, column = loaders[name]
        bunch = loader()
        return bunch.data, bunch.target.to_numpy(), bunch.sensitive_features[column].to_numpy()

    return load
