"""FairLogisticRegression beside fairlearn's reduction, at the same training gap.

``python -m benchmarks.reduction_quality``. fairlearn is fitted at each bound, and we are fitted
at the training gap that it reached. Its randomised decisions are scored by their expectation.
"""

import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from sklearn.metrics import log_loss, roc_auc_score

from fairtrain import FairLogisticRegression, FairnessWarning
from fairtrain.metrics import parity_difference

from .data import Data, real
from .peers import reduction
from .report import results_folder, save

DATA = ("Adult", "COMPAS", "Law School", "Dutch")
CRITERIA = ("demographic_parity", "equalized_odds")
BOUNDS = (0.01, 0.02, 0.05, 0.1)
SPLITS = 10


def expected(data: Data, selected: np.ndarray, criterion: str) -> tuple[float, float]:
    """Accuracy and gap when each row is selected with this probability."""
    y, groups = np.tile(data.y, 2), np.tile(data.groups, 2)
    decisions = np.repeat([1, 0], len(data.y))
    weight = np.clip(np.concatenate([selected, 1 - selected]), 0, 1)
    gap = parity_difference(
        y, decisions, sensitive_features=groups, criterion=criterion, sample_weight=weight
    )
    return float(np.average(y == decisions, weights=weight)), gap


def peer_figures(name: str, seed: int, criterion: str, bound: float) -> dict[str, float]:
    train, test = real(name).stored_as("dense").split(seed)
    model = reduction(train, criterion, bound)
    selected = model._pmf_predict(test.X)[:, 1]
    accuracy, gap = expected(test, selected, criterion)
    return {
        "training gap": expected(train, model._pmf_predict(train.X)[:, 1], criterion)[1],
        "fairlearn accuracy": accuracy,
        "fairlearn gap": gap,
        "fairlearn AUC": roc_auc_score(test.y, selected),
        "fairlearn log loss": log_loss(test.y, np.clip(selected, 1e-3, 1 - 1e-3)),
    }


def one_split(name: str, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore", FairnessWarning)
    cached = Memory(results_folder() / "cache", verbose=0).cache(peer_figures)
    (train, test), rows = real(name).split(seed), []
    for criterion, bound in itertools.product(CRITERIA, BOUNDS):
        peer = cached(name, seed, criterion, bound)
        model = FairLogisticRegression(criterion, peer["training gap"])
        model.fit(train.X, train.y, sensitive_features=train.groups)
        accuracy, gap = expected(test, model.predict(test.X), criterion)
        scores = model.predict_proba(test.X)[:, 1]
        ours = {"accuracy": accuracy, "gap": gap, "AUC": roc_auc_score(test.y, scores)}
        ours["log loss"] = log_loss(test.y, scores)
        rows.append({"data": name, "criterion": criterion, "bound": bound, **ours, **peer})
    return rows


def main() -> None:
    jobs = (delayed(one_split)(name, seed) for seed in range(SPLITS) for name in DATA)
    rows = pd.DataFrame(itertools.chain.from_iterable(Parallel(-1)(jobs)))
    rows["lead"] = rows["accuracy"] - rows["fairlearn accuracy"]
    cells = rows.groupby(["data", "criterion", "bound"])
    table = cells.mean().assign(**{"lead s.e.": cells["lead"].sem()})
    save("reduction_quality", table.reset_index().round(4))


if __name__ == "__main__":
    main()
