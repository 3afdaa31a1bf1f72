"""Held-out accuracy against held-out gap: fair boosting beside its peers.

    python -m benchmarks.boosting_quality [--methods NAME ...] [--splits 10]

Each run of a method on a split is kept under results/boosting/, and is not repeated while its
file exists. The peers need fairlearn, fairgbm and oxonfair.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairtrain.core.criteria import confusion_table, gaps, rates_of

from . import boosting_peers as peers
from .data import Data, real

RESULTS = Path("results/boosting")
DATA_SETS = ("Adult", "COMPAS", "Dutch")
CRITERIA = ("demographic_parity", "equalized_odds")
BOUNDS = (0.005, 0.02, 0.05, 0.1, 0.15)
# fairlearn builds dozens of models for each point, so it gets fewer points and splits.
FAIRLEARN_BOUNDS = (0.005, 0.02, 0.1)
FAIRLEARN_SPLITS = {"Adult": 4, "COMPAS": 10, "Dutch": 4}
DEFAULT_TREES = {"n_estimators": 100, "num_leaves": 31}
SMALL_TREES = {"n_estimators": 50, "num_leaves": 6}  # the defaults overfit COMPAS


def fairtrain(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> peers.Decisions:
    from fairtrain import FairGradientBoostingClassifier

    model = FairGradientBoostingClassifier(criterion)
    path = model._fit_path(train.X, train.y, "max_difference", bounds, None, train.groups)
    for bound, fitted in zip(bounds, path, strict=True):
        if isinstance(fitted, Exception):
            raise fitted
        yield bound, fitted.predict(test.X)


METHODS: dict[str, tuple[Callable[..., peers.Decisions], dict[str, Any]]] = {
    "fairtrain": (fairtrain, {}),
    "fairlearn": (peers.fairlearn, {}),
    "FairGBM": (peers.fairgbm, {}),
    "OxonFair": (peers.oxonfair, {}),
    "OxonFair hybrid": (peers.oxonfair, {"use_fast": "hybrid"}),
    "group thresholds": (peers.group_thresholds, {}),
    "LightGBM": (peers.lightgbm, {}),
}


def measure(method: str, name: str, data: Data, criterion: str, split: int) -> pd.DataFrame:
    adapter, settings = METHODS[method]
    sizes = {"default": DEFAULT_TREES}
    if name == "COMPAS" and method != "fairtrain":
        sizes["small"] = SMALL_TREES
    bounds = FAIRLEARN_BOUNDS if method == "fairlearn" else BOUNDS
    train, test = data.split(split)
    rows = []
    for size, trees in sizes.items():
        for bound, decisions in adapter(train, test, criterion, bounds[::-1], trees | settings):
            table = confusion_table(test.groups, 2, test.y == 1, decisions.astype(float))
            gap = float(gaps([table], rates_of(criterion))[0])
            accuracy = table[:, [0, 3]].sum() / table.sum()
            rows.append((name, criterion, method, size, split, bound, accuracy, gap))
    columns = ["data", "criterion", "method", "trees", "split", "bound", "accuracy", "gap"]
    return pd.DataFrame(rows, columns=columns)


def run(methods: Sequence[str], n_splits: int) -> None:
    data = {name: real(name) for name in DATA_SETS}
    for split, name, criterion, method in itertools.product(
        range(n_splits), DATA_SETS, CRITERIA, methods
    ):
        path = RESULTS / "runs" / f"{method}-{name}-{criterion}-{split}.csv"
        if not path.exists() and (method != "fairlearn" or split < FAIRLEARN_SPLITS[name]):
            path.parent.mkdir(parents=True, exist_ok=True)
            measure(method, name, data[name], criterion, split).to_csv(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        run(options.methods, options.splits)


if __name__ == "__main__":
    main()
