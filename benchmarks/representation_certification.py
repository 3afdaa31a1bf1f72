"""How often a representation with ``confidence=0.95`` certifies, and how often it is wrong.

``python -m benchmarks.representation_certification``. The population is a fixed table, and each
run draws its rows from it with replacement, so the population's largest gap is known exactly.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from fairtrain import BoundNotMetError, LearnedFairRepresentation

from .certification import RUNS, sample
from .data import Data
from .report import save

POPULATION = 200_000
# The smaller group's share, the rows drawn, the prototypes and the bound. Two prototypes leave the
# certificate least to spare.
CASES = [(0.5, 20_000, 10, 0.1), (0.5, 20_000, 2, 0.05), (0.1, 20_000, 2, 0.1)]


def breaks_bound(model: LearnedFairRepresentation, population: Data) -> bool:
    signed = np.where(population.groups, 1, -1) / np.bincount(population.groups)[population.groups]
    return bool(np.abs(signed @ model.transform(population.X)).sum() / 2 > model.max_difference)


def one_run(seed: int, population: Data, n_rows: int, **parameters: Any) -> dict[str, float]:
    warnings.simplefilter("ignore")
    rows = np.random.default_rng(seed).integers(POPULATION, size=n_rows)
    X, y, groups = population.X[rows], population.y[rows], population.groups[rows]
    plain = LearnedFairRepresentation(**parameters).fit(X, y, sensitive_features=groups)
    figures = {"certified": 0.0, "broken": 0.0, "plain: broken": breaks_bound(plain, population)}
    sure = LearnedFairRepresentation(confidence=0.95, **parameters)
    try:
        sure.fit(X, y, sensitive_features=groups)
    except BoundNotMetError:
        return figures
    return figures | {"certified": 1.0, "broken": breaks_bound(sure, population)}


def main() -> None:
    rows = []
    for minority, n_rows, n_prototypes, bound in CASES:
        population = sample(RUNS, POPULATION, minority)
        parameters = {"n_prototypes": n_prototypes, "max_difference": bound}
        runs = Parallel(-1)(
            delayed(one_run)(seed, population, n_rows, **parameters) for seed in range(RUNS)
        )
        means = pd.DataFrame(runs).astype(float).mean().round(4).to_dict()
        rows.append({"smaller group": minority, "rows": n_rows, **parameters, **means})
    save("representation_certification", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
