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
FAIRLEARN_SPLITS = {"Adult": 3, "COMPAS": 10, "Dutch": 3}
DEFAULT_TREES = {"n_estimators": 100, "num_leaves": 31}
SMALL_TREES = {"n_estimators": 50, "num_leaves": 6}  # the defaults overfit COMPAS


def fairtrain(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> peers.Decisions:
    from fairtrain import FairGradientBoostingClassifier

    model = FairGradientBoostingClassifier(criterion, n_jobs=1, progress=False)
    bounds = [1.0, *bounds]  # a sweep starts from the unconstrained trees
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


def mean_points(runs: pd.DataFrame) -> pd.DataFrame:
    by_setting = runs.groupby(["data", "criterion", "method", "trees", "bound"], as_index=False)
    return by_setting.agg(
        splits=("split", "nunique"), accuracy=("accuracy", "mean"), gap=("gap", "mean")
    )


def margins(runs: pd.DataFrame) -> pd.DataFrame:
    """Our accuracy less each peer point's, at that point's gap and on the splits that it ran.

    Our curve joins our undominated points by straight lines. Left of them the margin is NaN.
    """
    tables = []
    for (name, criterion, method), theirs in runs.groupby(["data", "criterion", "method"]):
        same = (runs.data == name) & (runs.criterion == criterion) & runs.split.isin(theirs.split)
        ours = mean_points(runs[same & (runs.method == "fairtrain")]).sort_values("gap")
        if method != "fairtrain" and len(ours):
            ours, points = ours[ours.accuracy == ours.accuracy.cummax()], mean_points(theirs)
            reached = np.interp(points.gap, ours.gap, ours.accuracy, left=np.nan)
            tables.append(points.assign(margin=reached - points.accuracy))
    return pd.concat(tables)


def plot(runs: pd.DataFrame, path: Path) -> None:
    """A panel shows only the splits that all its methods ran, so that the curves compare."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 7.2), layout="constrained")
    panels = figure.subplots(len(CRITERIA), len(DATA_SETS)).ravel()
    colours = ("black", "C0", "C1", "C2", "C9", "C4", "C7")
    handles: dict[str, Any] = {}
    for ax, (criterion, name) in zip(panels, itertools.product(CRITERIA, DATA_SETS), strict=True):
        shown = runs[(runs.data == name) & (runs.criterion == criterion)]
        n_splits = shown.groupby("method").split.nunique().min()
        points = mean_points(shown[shown.split < n_splits])
        for method, colour in zip(METHODS, colours, strict=True):
            for trees, curve in points[points.method == method].groupby("trees"):
                sees_group = method == "group thresholds"
                (line,) = ax.plot(
                    curve.gap,
                    curve.accuracy,
                    color=colour,
                    marker="o",
                    markersize=4,
                    markerfacecolor=colour if trees == "default" else "white",
                    linestyle=":" if sees_group else "-",
                    linewidth=2.2 if method == "fairtrain" else 1,
                )
                handles.setdefault(method + " (sees the group)" * sees_group, line)
        ax.set_title(f"{name}, {criterion.replace('_', ' ')} ({n_splits} splits)", fontsize=11)
        ax.set_xlim(left=0)
        ax.grid(alpha=0.3)
    figure.supxlabel("Mean held-out gap (hollow marks: the peer with small trees)", fontsize=11)
    figure.supylabel("Mean held-out accuracy", fontsize=11)
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=7, frameon=False)
    figure.savefig(path, dpi=100)


def report() -> None:
    runs = pd.concat(map(pd.read_csv, (RESULTS / "runs").glob("*.csv")), ignore_index=True)
    points, beside = mean_points(runs), margins(runs)
    points.to_csv(RESULTS / "points.csv", index=False)
    beside.to_csv(RESULTS / "margins.csv", index=False)
    plot(runs, RESULTS / "boosting.png")
    print(points[points.bound == 0.02].round(4).to_string(index=False))
    worst = beside.groupby(["data", "criterion", "method"]).margin.agg(
        least="min", mean="mean", left_of_our_curve=lambda margin: margin.isna().sum()
    )
    print(worst.round(4).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        run(options.methods, options.splits)
    report()


if __name__ == "__main__":
    main()
