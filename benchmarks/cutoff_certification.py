"""How often a bound at every cut-off is broken in the population, with and without ``confidence``.

``python -m benchmarks.cutoff_certification``. A linear model's scores are normal in each group,
with one variance, so its largest gap is known exactly.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import norm

from fairtrain import BoundNotMetError, FairLinearRegression

from .certification import MEANS, sample
from .report import save

RUNS, ROWS, LIMIT = 100, 5000, 0.15
TRUTH = np.array([1.5, 1, 0.5])


def one_run(seed: int, minority: float, confidence: float | None) -> dict[str, float]:
    warnings.simplefilter("ignore")
    train, test = sample(seed, ROWS, minority), sample(RUNS + seed, ROWS, minority)
    y, y_new = (
        x.X @ TRUTH + np.random.default_rng([seed, 1]).normal(size=ROWS) for x in (train, test)
    )
    model = FairLinearRegression(LIMIT, confidence=confidence)
    try:
        weights = model.fit(train.X, y, sensitive_features=train.groups).coef_
    except BoundNotMetError:
        return {"returned": 0, "broken": 0}
    gap = 2 * norm.cdf(np.ptp(MEANS @ weights) / (2 * np.linalg.norm(weights))) - 1
    return {"returned": 1, "broken": gap > LIMIT, "mean gap": gap, "R²": model.score(test.X, y_new)}


def main() -> None:
    rows = []
    for minority, confidence in product((0.5, 0.15), (None, 0.95)):
        runs = Parallel(-1)(delayed(one_run)(seed, minority, confidence) for seed in range(RUNS))
        case = {"smaller group": minority, "confidence": confidence}
        rows.append(case | pd.DataFrame(runs).astype(float).mean().round(3).to_dict())
    save("cutoff_certification", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
