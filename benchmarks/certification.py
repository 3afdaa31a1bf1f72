"""How often ``confidence=0.95`` certifies, and how often it is wrong.

``python -m benchmarks.certification``. Features are normal around a mean for each group, so a
linear model's selection rates in the population are known exactly.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import norm

from fairtrain import BoundNotMetError, FairLogisticRegression

from .data import Data
from .report import save

MEANS = np.array([[0.0, -0.4, 0.0], [0.0, 0.4, 0.2]])
RUNS, ROWS = 500, 20_000
CASES = [
    (0.5, {"max_difference": 0.05}),
    (0.5, {"min_ratio": 0.8}),
    (0.05, {"max_difference": 0.1}),
    (0.05, {"min_ratio": 0.8}),
]


def sample(seed: int, n_rows: int, minority: float) -> Data:
    rng = np.random.default_rng(seed)
    groups = (rng.random(n_rows) > minority).astype(int)
    X = rng.normal(size=(n_rows, 3)) + MEANS[groups]
    return Data(X, (X @ [1.5, 1, 0.5] + rng.logistic(size=n_rows) > 0).astype(int), groups)


def breaks_bound(model: FairLogisticRegression) -> bool:
    weights = model.coef_[0]
    low, high = np.sort(norm.cdf((MEANS @ weights + model.intercept_) / np.linalg.norm(weights)))
    return bool(high - low > (model.max_difference or 1) or low / high < (model.min_ratio or 0))


def one_run(seed: int, minority: float, bound: dict[str, Any]) -> dict[str, float]:
    warnings.simplefilter("ignore")
    train, test = sample(seed, ROWS, minority), sample(RUNS + seed, ROWS, minority)
    plain, sure = FairLogisticRegression(**bound), FairLogisticRegression(confidence=0.95, **bound)
    plain.fit(train.X, train.y, sensitive_features=train.groups)
    figures = {"plain: broken": breaks_bound(plain), "plain: accuracy": plain.score(test.X, test.y)}
    try:
        sure.fit(train.X, train.y, sensitive_features=train.groups)
    except BoundNotMetError:
        return {"certified": 0, "broken": 0, "accuracy": np.nan, **figures}
    return {
        "certified": 1,
        "broken": breaks_bound(sure),
        "accuracy": sure.score(test.X, test.y),
        **figures,
    }


def main() -> None:
    rows = []
    for minority, bound in CASES:
        runs = Parallel(-1)(delayed(one_run)(seed, minority, bound) for seed in range(RUNS))
        case = {"smaller group": minority, "bound": "{}={}".format(*next(iter(bound.items())))}
        rows.append(case | pd.DataFrame(runs).astype(float).mean().round(4).to_dict())
    save("certification", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
