"""The true impact ratio of a model that was bounded on probabilities of the groups.

Run ``python -m benchmarks.probabilities``. Each row is one simulated population, whose true groups
judge the model on 200,000 new people.
"""

import argparse
import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import fairtrain

SHARES = {2: [0.7, 0.3], 3: [0.6, 0.25, 0.15]}
# How each neighbourhood column is made from the chance of not being in the first group.
NEIGHBOURHOODS = (
    "none",
    "close",
    "loose",
    "faint",
    "skewed",
    "flag",
    "five loose",
    "tract",
    "causal",
)
LEARNERS = {
    "linear": fairtrain.FairLogisticRegression,
    "boosting": fairtrain.FairGradientBoostingClassifier,
}


def population(
    n_rows: int, n_groups: int, neighbourhood: str, seed: int, explained: float = 0.35
) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
    """Features, repayment, probabilities that explain so much of the groups, and the groups."""
    tracts = np.random.default_rng(0).dirichlet(
        np.multiply(SHARES[n_groups], 1 / explained - 1), 400
    )
    rng = np.random.default_rng(seed)
    tract = rng.integers(len(tracts), size=n_rows)
    group = (rng.random((n_rows, 1)) > tracts[tract].cumsum(axis=1)[:, :-1]).sum(axis=1)
    shifts = np.array([[0, 0, 0, 0, 0], [-0.6, -0.3, 0, 0.5, 0], [-0.4, -0.4, 0, 0, 0.6]])
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)) + shifts[group]).add_prefix("x")
    log_odds = 1 + X.to_numpy() @ [1.0, 0.7, 0.8, 0, 0]
    other = 1 - tracts[tract, 0]
    unit, noise = (other - other.mean()) / other.std(), rng.normal(size=(5, n_rows))
    columns: dict[str, list[Any]] = {
        "none": [],
        "close": [unit + 0.5 * noise[0]],
        "loose": [unit + 2.5 * noise[0]],
        "faint": [unit + 5 * noise[0]],
        "skewed": [np.exp(0.2 * logit(other.clip(0.001, 0.999)) + noise[0])],
        "flag": [unit + noise[0] > 0.5],
        "five loose": list(unit + 4 * noise),
        "tract": [pd.Categorical(tract, range(len(tracts)))],
        "causal": [unit + noise[0]],
    }
    X = X.assign(**{f"area{i}": x for i, x in enumerate(columns[neighbourhood])})
    log_odds -= 0.3 * (unit + noise[0]) * (neighbourhood == "causal")
    repays = rng.random(n_rows) < expit(log_odds)
    return X, repays, pd.DataFrame(tracts[tract]).add_prefix("p"), group


def trial(
    learner: str, n_rows: int, n_groups: int, neighbourhood: str, seed: int
) -> dict[str, Any]:
    X, y, chances, _ = population(n_rows, n_groups, neighbourhood, seed)
    requirement = fairtrain.Parity(probabilities=list(chances), reference="p0", min_ratio=0.9)
    model = LEARNERS[learner](constraints=[requirement], selection_rate=0.6)
    try:
        with warnings.catch_warnings(action="ignore", category=fairtrain.FairnessWarning):
            model.fit(X, y, sensitive_features=chances)
    except fairtrain.BoundNotMetError:
        return {"refused": 1}
    X, y, _, group = population(200_000, n_groups, neighbourhood, 1000 + seed)
    approved = model.predict(X)
    rates = np.bincount(group, approved) / np.bincount(group)
    return {
        "refused": 0,
        "true ratio": rates[1:].min() / rates[0],
        "bad rate": 1 - y[approved].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS))
    options = parser.parse_args()
    cases = itertools.product(options.learners, SHARES, NEIGHBOURHOODS, range(options.seeds))
    table = pd.DataFrame(
        {"learner": learner, "groups": n_groups, "neighbourhood": kind}
        | trial(learner, options.rows, n_groups, kind, seed)
        for learner, n_groups, kind, seed in cases
    )
    summary = {"true ratio": ["mean", "min"], "bad rate": "mean", "refused": "sum"}
    print(table.groupby(list(table.columns[:3]), sort=False).agg(summary).round(3).to_string())


if __name__ == "__main__":
    main()
