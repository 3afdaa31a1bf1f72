"""A raw table of loans, and one fitted model of each kind that can be served."""

import functools
import pickle

import numpy as np
import pandas as pd

import fairtrain
from tests.contract.write_stored import FOLDER

KINDS = {
    "fair": lambda: fairtrain.FairLogisticRegression(max_difference=0.05),
    "covariance": fairtrain.CovarianceLogisticRegression,
    "minimum covariance": fairtrain.MinimumCovarianceLogisticRegression,
    "robust": lambda: fairtrain.RobustLogisticRegression(min_group_share=0.9),
    "lipschitz": fairtrain.LipschitzLogisticRegression,
    "scorecard": lambda: fairtrain.FairScorecardClassifier(max_difference=0.05),
    "boosting": lambda: fairtrain.FairGradientBoostingClassifier(
        max_difference=0.05, n_estimators=60, learning_rate=0.1
    ),
}
FAMILIES = ["fair", "scorecard", "boosting"]


def loans(n_rows=1500, seed=0):
    """Numbers and text, with gaps that matter, a column of many levels, and one of codes."""
    rng = np.random.default_rng(seed)
    male, noise = rng.random(n_rows) < 0.5, rng.standard_normal((3, n_rows))
    job, town = rng.integers(4, size=n_rows), np.minimum(rng.geometric(0.06, n_rows), 80)
    branch, no_debt = rng.integers(3, size=n_rows), rng.random(n_rows) < 0.15
    X = pd.DataFrame(
        {
            "job": np.array(["clerk", "Night nurse", "pilot", None])[job],
            "income": 50 + 5 * (noise[0] + male),
            "town": [f"town {k}" for k in town],
            "debt": np.where(no_debt, np.nan, 20 + noise[1]),
            "branch": pd.Categorical(10 * branch),
            "owner": noise[2] > 0,
        }
    )
    merit = noise[0] + male + np.where(no_debt, -2, -noise[1]) + (job - 1.5) / 2 + np.sin(town)
    return X, (merit + branch + X["owner"] + rng.logistic(size=n_rows) > 1.5).astype(int), male


def new_loans():
    """Other rows, with gaps where training had none, unseen values and other spellings."""
    X = loans(400, seed=1)[0].astype({"branch": float})
    X.loc[:9, "job"] = ["astronaut", " pilot ", "PILOT", "night  nurse.", "", " ", *[None] * 4]
    X.loc[5:14, "town"] = ["nowhere", None] * 5
    X.loc[12:19, "branch"] = [30, np.nan] * 4
    X.loc[18:25, "income"] = np.nan
    return X.set_axis(X.index[::-1] + 1000)


def fit(kind, X, y, male, **parameters):
    groups = {} if kind in ("robust", "lipschitz") else {"sensitive_features": male}
    return KINDS[kind]().set_params(**parameters).fit(X, y, **groups)


@functools.cache
def fitted(kind):
    return fit(kind, *loans())


def first_release(name):
    """A model that release 0.1.0 stored, and its rows."""
    model, rows, _ = pickle.loads((FOLDER / "format_1" / f"{name}.pickle").read_bytes())
    return model, pd.DataFrame(rows)
