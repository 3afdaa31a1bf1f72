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
FAIRLEARN_SPLITS = {"Adult": 3, "COMPAS": 10, "Dutch": 2}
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
COLOURS = dict(zip(METHODS, ("black", "C0", "C1", "C2", "C9", "C4", "C7"), strict=True))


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

    Our curve joins our undominated points by straight lines. A peer's point to the left of
    them all is set against our leftmost one, which flatters us, and is marked.
    """
    tables = []
    for (name, criterion, method), theirs in runs.groupby(["data", "criterion", "method"]):
        same = (runs.data == name) & (runs.criterion == criterion) & runs.split.isin(theirs.split)
        ours = mean_points(runs[same & (runs.method == "fairtrain")]).sort_values("gap")
        if method != "fairtrain" and len(ours):
            ours, points = ours[ours.accuracy == ours.accuracy.cummax()], mean_points(theirs)
            reached = np.interp(points.gap, ours.gap, ours.accuracy)
            is_left = points.gap < ours.gap.min()
            tables.append(points.assign(margin=reached - points.accuracy, is_left=is_left))
    return pd.concat(tables)


def _draw(ax: Any, runs: pd.DataFrame, method: str, style: str) -> None:
    for trees, curve in mean_points(runs[runs.method == method]).groupby("trees"):
        ax.plot(
            curve.gap,
            curve.accuracy,
            f"o{style}",
            color=COLOURS[method],
            markersize=4,
            markerfacecolor=COLOURS[method] if trees == "default" else "white",
            linewidth=2.2 if (method, style) == ("fairtrain", "-") else 1,
            label=method,
        )


def plot(runs: pd.DataFrame, path: Path) -> None:
    """A peer that ran on fewer splits is dashed, beside our own curve on those same splits."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    figure = Figure(figsize=(12, 7.2), layout="constrained")
    panels = figure.subplots(len(CRITERIA), len(DATA_SETS)).ravel()
    for ax, (criterion, name) in zip(panels, itertools.product(CRITERIA, DATA_SETS), strict=True):
        shown = runs[(runs.data == name) & (runs.criterion == criterion)]
        n_splits = shown.groupby("method").split.nunique()
        for method, count in n_splits.items():
            _draw(ax, shown, method, "-" if count == n_splits.max() else "--")
            if count < n_splits.max():
                _draw(ax, shown[shown.split < count], "fairtrain", "--")
        ax.set_title(f"{name}, {criterion.replace('_', ' ')}", fontsize=11)
        ax.set_xlim(left=0)
        # A peer that collapses towards a constant would flatten every other curve.
        lowest = mean_points(shown[shown.method == "fairtrain"]).accuracy.min()
        ax.set_ylim(bottom=max(ax.get_ylim()[0], lowest - 0.04))
        ax.locator_params(nbins=6)
        ax.grid(alpha=0.3)
    figure.supxlabel(
        "Mean held-out gap. Dashed: on fewer splits, the same for both. Hollow: with small trees. "
        "Group thresholds see the group.",
        fontsize=10,
    )
    figure.supylabel("Mean held-out accuracy", fontsize=10)
    handles = [Line2D([], [], color=c, marker="o", label=name) for name, c in COLOURS.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    figure.savefig(path, dpi=100)


def report() -> None:
    tables = map(pd.read_csv, (RESULTS / "runs").glob("*.csv"))
    runs = pd.concat([table for table in tables if len(table)], ignore_index=True)
    points, beside = mean_points(runs), margins(runs)
    points.to_csv(RESULTS / "points.csv", index=False)
    beside.to_csv(RESULTS / "margins.csv", index=False)
    plot(runs, RESULTS / "boosting.png")
    print(points[points.bound == 0.02].round(4).to_string(index=False))
    worst = beside.groupby(["data", "criterion", "method"]).agg(
        splits=("splits", "min"),
        least=("margin", "min"),
        mean=("margin", "mean"),
        points=("margin", "size"),
        left_of_ours=("is_left", "sum"),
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
