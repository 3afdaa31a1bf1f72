"""Regret: how far a learner's accuracy is below the best group-blind rule's at the same gap.

    python -m benchmarks.regret [--tuning] [--rows 20000] [--seeds 3] [--learners NAME ...]

Every learner is asked for a difference of 0.02. ``allowed`` is that bound plus the expected range
of the groups' sampling errors. The runs are written under results/regret/.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairtrain import (
    BoundNotMetError,
    FairCorrectionClassifier,
    FairGradientBoostingClassifier,
    FairLogisticRegression,
)
from fairtrain.metrics import parity_difference
from fairtrain.parity.criteria import rates_of

from .populations import REPORTING, TUNING, Rows

RESULTS = Path("results/regret")
BOUND = 0.02
CRITERIA = ("demographic_parity", "equal_opportunity", "equalized_odds")


def _correction(criterion: str) -> Any:
    from lightgbm import LGBMClassifier

    return FairCorrectionClassifier(LGBMClassifier(verbose=-1), criterion, BOUND, progress=False)


LEARNERS: dict[str, Callable[[str], Any]] = {
    "boosting": lambda criterion: FairGradientBoostingClassifier(criterion, BOUND, progress=False),
    "linear": lambda criterion: FairLogisticRegression(criterion, BOUND),
    "correction": _correction,
}


def sampling_range(table: np.ndarray, criterion: str) -> float:
    """The expected largest range, over the criterion's rates, of the groups' sampling errors."""
    rng, ranges = np.random.default_rng(0), []
    for rate in rates_of(criterion):
        values = rate.values(table)
        errors = np.sqrt(np.abs(values * (1 - values)) / rate.trials(table))
        ranges.append(np.ptp(errors * rng.normal(size=(4000, len(table))), axis=1))
    return float(np.max(ranges, axis=0).mean())


def measure(learner: str, criterion: str, train: Rows, reference: Rows) -> dict[str, float]:
    start = time.process_time()
    try:
        model = LEARNERS[learner](criterion).fit(train.X, train.y, sensitive_features=train.groups)
    except BoundNotMetError:
        return {"refused": 1}
    seconds, decisions = time.process_time() - start, model.predict(reference.X)
    accuracy, gap = reference.measure(decisions, criterion)
    own = model.predict(train.X)
    return {
        "refused": 0,
        "accuracy": accuracy,
        "regret": reference.ceiling(criterion, gap) - accuracy,
        "gap": gap,
        "own gap": parity_difference(
            train.y, own, sensitive_features=train.groups, criterion=criterion
        ),
        "allowed": BOUND + sampling_range(len(own) * reference.table(decisions), criterion),
        "cpu seconds": seconds,
    }


def run(options: argparse.Namespace) -> pd.DataFrame:
    runs = []
    for name, population in (TUNING if options.tuning else REPORTING).items():
        reference = population.reference()
        for seed in range(options.seeds):
            train = population.draw(options.rows, seed)
            for criterion, learner in itertools.product(options.criteria, options.learners):
                case = {"criterion": criterion, "learner": learner, "population": name}
                runs.append(case | {"seed": seed} | measure(learner, criterion, train, reference))
    return pd.DataFrame(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the populations that set defaults")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--criteria", nargs="*", choices=CRITERIA, default=CRITERIA)
    parser.add_argument("--learners", nargs="*", choices=LEARNERS, default=["boosting", "linear"])
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        runs = run(options)
    RESULTS.mkdir(parents=True, exist_ok=True)
    name = "-".join(["tuning" if options.tuning else "reporting", *options.learners])
    runs.to_csv(RESULTS / f"{name}-{options.rows}.csv", index=False)
    means = runs.drop(columns="seed").groupby(["criterion", "learner", "population"]).mean()
    print(means.round(3).to_string())
    print(means.groupby(["criterion", "learner"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
