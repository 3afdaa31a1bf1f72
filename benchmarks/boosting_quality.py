"""Held-out accuracy against held-out gap: fair boosting beside its peers.

    python -m benchmarks.boosting_quality [--methods NAME ...] [--data NAME ...] [--splits 10]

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

from fairtrain import BoundNotMetError
from fairtrain.base.sweeps import fit_each
from fairtrain.data.partition import confusion_table
from fairtrain.parity.criteria import gaps, rates_of

from . import boosting_peers as peers
from .data import Data, real

RESULTS = Path("results/boosting")
DATA_SETS = ("Adult", "COMPAS", "Dutch")
CRITERIA = ("demographic_parity", "equalized_odds")
BOUNDS = (0.005, 0.02, 0.05, 0.1, 0.15)
# fairlearn builds dozens of models for each point, so it gets fewer points.
FAIRLEARN_BOUNDS = (0.005, 0.02, 0.1)
# Our points cost no new trees, and the closer they lie, the less the lines between them mislead.
OUR_BOUNDS = (0.0, 0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15)
DEFAULT_TREES = {"n_estimators": 100, "num_leaves": 31}
SMALL_TREES = {"n_estimators": 50, "num_leaves": 6}  # the defaults overfit COMPAS


def fairtrain(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> peers.Decisions:
    from fairtrain import FairGradientBoostingClassifier

    model = FairGradientBoostingClassifier(criterion, n_jobs=1, progress=False)
    return along_bounds(model, [1.0, *bounds], train, test)  # from the unconstrained trees


def along_bounds(model: Any, bounds: Sequence[float], train: Data, test: Data) -> peers.Decisions:
    """Where ``fit`` refuses a bound, the user is left with the best constant decision."""
    path = fit_each(
        model, "max_difference", bounds, train.X, train.y, sensitive_features=train.groups
    )
    for bound, fitted in zip(bounds, path, strict=True):
        if isinstance(fitted, BoundNotMetError):
            yield bound, np.full(len(test.y), round(train.y.mean()))
        elif isinstance(fitted, Exception):
            raise fitted
        else:
            yield bound, fitted.predict(test.X)


def accuracy_and_gap(test: Data, decisions: np.ndarray, criterion: str) -> tuple[float, float]:
    table = confusion_table(test.groups, 2, test.y == 1, decisions.astype(float))
    return table[:, [0, 3]].sum() / table.sum(), float(gaps([table], rates_of(criterion))[0])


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
    bounds = {"fairlearn": FAIRLEARN_BOUNDS, "fairtrain": OUR_BOUNDS}.get(method, BOUNDS)
    train, test = data.split(split)
    rows = []
    for size, trees in sizes.items():
        for bound, decisions in adapter(train, test, criterion, bounds[::-1], trees | settings):
            accuracy, gap = accuracy_and_gap(test, decisions, criterion)
            rows.append((name, criterion, method, size, split, bound, accuracy, gap))
    columns = ["data", "criterion", "method", "trees", "split", "bound", "accuracy", "gap"]
    return pd.DataFrame(rows, columns=columns)


def run(methods: Sequence[str], names: Sequence[str], n_splits: int) -> None:
    data = {name: real(name) for name in names}
    for split, name, criterion, method in itertools.product(
        range(n_splits), names, CRITERIA, methods
    ):
        path = RESULTS / "runs" / f"{method}-{name}-{criterion}-{split}.csv"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            measure(method, name, data[name], criterion, split).to_csv(path, index=False)


def mean_points(runs: pd.DataFrame) -> pd.DataFrame:
    by_setting = runs.groupby(["data", "criterion", "method", "trees", "bound"], as_index=False)
    return by_setting.agg(
        splits=("split", "nunique"), accuracy=("accuracy", "mean"), gap=("gap", "mean")
    )


def margins(runs: pd.DataFrame) -> pd.DataFrame:
    """Our accuracy less each peer point's, at that point's gap.

    Our curve joins our undominated points by straight lines. It starts at a gap of 0, since a
    constant decision is what we return for a bound of 0.
    """
    tables = []
    for _, points in mean_points(runs).groupby(["data", "criterion"]):
        ours = points[points.method == "fairtrain"].sort_values("gap")
        theirs, ours = points.drop(ours.index), ours[ours.accuracy == ours.accuracy.cummax()]
        reached = np.interp(theirs.gap, ours.gap, ours.accuracy)
        tables.append(theirs.assign(margin=reached - theirs.accuracy))
    return pd.concat(tables)


def _draw(ax: Any, points: pd.DataFrame) -> None:
    for (method, trees), curve in points.groupby(["method", "trees"]):
        ax.plot(
            curve.gap,
            curve.accuracy,
            "o-",
            color=COLOURS[method],
            markersize=4,
            markerfacecolor=COLOURS[method] if trees == "default" else "white",
            linewidth=2.2 if method == "fairtrain" else 1,
        )
    # A curve that falls to a constant decision would flatten all the others.
    ours = points[(points.method == "fairtrain") & (points.bound > 0)].accuracy
    spare = 0.35 * (ours.max() - ours.min())
    ax.set_ylim(ours.min() - spare, points.accuracy.max() + spare / 5)
    ax.set_xlim(left=0)


def plot(points: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    figure = Figure(figsize=(12, 7.2), layout="constrained")
    panels = figure.subplots(len(CRITERIA), len(DATA_SETS)).ravel()
    for ax, (criterion, name) in zip(panels, itertools.product(CRITERIA, DATA_SETS), strict=True):
        if len(shown := points[(points.data == name) & (points.criterion == criterion)]):
            _draw(ax, shown)
        ax.set_title(f"{name}, {criterion.replace('_', ' ')}", fontsize=11)
        ax.locator_params(nbins=6)
        ax.grid(alpha=0.3)
    figure.supxlabel(
        "Mean held-out gap. Hollow: with small trees. Group thresholds see the group.",
        fontsize=10,
    )
    figure.supylabel("Mean held-out accuracy", fontsize=10)
    handles = [Line2D([], [], color=c, marker="o", label=name) for name, c in COLOURS.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    figure.savefig(path, dpi=100)


def report(names: Sequence[str], n_splits: int) -> None:
    tables = map(pd.read_csv, (RESULTS / "runs").glob("*.csv"))
    runs = pd.concat([table for table in tables if len(table)], ignore_index=True)
    runs = runs[runs.data.isin(names) & (runs.split < n_splits)]
    points, beside = mean_points(runs), margins(runs)
    points.to_csv(RESULTS / "points.csv", index=False)
    beside.to_csv(RESULTS / "margins.csv", index=False)
    plot(points, RESULTS / "boosting.png")
    print(points[points.bound == 0.02].round(4).to_string(index=False))
    worst = beside.groupby(["data", "criterion", "method"]).agg(
        splits=("splits", "min"),
        least=("margin", "min"),
        mean=("margin", "mean"),
        points=("margin", "size"),
    )
    print(worst.round(4).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--data", nargs="*", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        run(options.methods, options.data, options.splits)
    report(options.data, options.splits)


if __name__ == "__main__":
    main()
