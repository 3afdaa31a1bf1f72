"""The correction beside fairlearn's reduction and OxonFair, each around the same model.

    python -m benchmarks.correction_quality [--methods NAME ...] [--data NAME ...] [--splits 3]

Each run of a method on a split is kept under results/correction/, and is not repeated while its
file exists. The peers need fairlearn and oxonfair.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fairtrain import FairCorrectionClassifier

from . import boosting_peers as peers
from .boosting_quality import (
    CRITERIA,
    DATA_SETS,
    DEFAULT_TREES,
    METHODS,
    SMALL_TREES,
    accuracy_and_gap,
    along_bounds,
    margins,
)
from .data import Data, real

RESULTS = Path("results/correction")
# Each method starts at 0.02, so that the time to its first point is that of one fit.
BOUNDS = {
    "fairtrain": (0.02, 0.0, 0.005, 0.01, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 1.0),
    "fairlearn": (0.02,),
    "OxonFair": (0.02, 0.05),
    "OxonFair hybrid": (0.02, 0.05),
}
# The reduction weighs rows, which does nothing to a forest that learns each of them by heart.
FOREST = {"forest": {"n_estimators": 30, "min_samples_leaf": 10}}


def correction(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> peers.Decisions:
    model = FairCorrectionClassifier(peers.classifier(trees), criterion, n_jobs=1, progress=False)
    return along_bounds(model, bounds, train, test)


def measure(method: str, name: str, data: Data, criterion: str, split: int) -> pd.DataFrame:
    adapter, settings = (correction, {}) if method == "fairtrain" else METHODS[method]
    models: dict[str, dict[str, Any]] = {
        "LightGBM": SMALL_TREES if name == "COMPAS" else DEFAULT_TREES,
        "forest": FOREST,
    }
    rows = []
    for model, trees in models.items():
        given = replace(data, X=peers.as_codes(data.X)) if model == "forest" else data
        (train, test), start = given.split(split), time.process_time()
        for bound, decisions in adapter(train, test, criterion, BOUNDS[method], trees | settings):
            seconds = time.process_time() - start
            found = accuracy_and_gap(test, decisions, criterion)
            rows.append((f"{name}, {model}", criterion, method, split, bound, *found, seconds))
    columns = ["data", "criterion", "method", "split", "bound", "accuracy", "gap", "cpu seconds"]
    return pd.DataFrame(rows, columns=columns).assign(trees="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", choices=BOUNDS, default=list(BOUNDS))
    parser.add_argument("--data", nargs="*", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    data, tables = {name: real(name) for name in options.data}, []
    RESULTS.mkdir(parents=True, exist_ok=True)
    for split, name, criterion, method in itertools.product(
        range(options.splits), data, CRITERIA, options.methods
    ):
        if not (path := RESULTS / f"{method}-{name}-{criterion}-{split}.csv").exists():
            with warnings.catch_warnings(action="ignore"):
                measure(method, name, data[name], criterion, split).to_csv(path, index=False)
        tables.append(pd.read_csv(path, keep_default_na=False))
    runs = pd.concat(tables, ignore_index=True)
    keys = ["data", "criterion", "method"]
    shown = runs[runs.bound == 0.02].groupby(keys)[["accuracy", "gap", "cpu seconds"]].mean()
    if "fairtrain" in options.methods:
        shown["our least margin"] = margins(runs).groupby(keys).margin.min()
    print(shown.round(4).to_string())


if __name__ == "__main__":
    main()
