"""The main picture: accuracy against disparity for Zafar, Zemel and fairtrain's own learners."""

from typing import Any

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline

from fairtrain import (
    Comparison,
    CovarianceLogisticRegression,
    FairGradientBoostingClassifier,
    FairLogisticRegression,
    LearnedFairRepresentation,
    compare,
)
from fairtrain.datasets import load_adult, load_compas
from fairtrain.evaluation import COLORS

from .common import new_figure, publish

N_FOLDS = 5
N_POINTS = 8
CONSTANT = "constant prediction"
LOOKS = {
    "FairGradientBoostingClassifier": {"color": COLORS[1], "marker": "D", "linewidth": 2.4},
    "FairLogisticRegression": {"color": COLORS[0], "marker": "o", "linewidth": 2.4},
    "Zafar: covariance bound": {"color": COLORS[2], "marker": "s", "linewidth": 1.4},
    "Zemel: fair representation": {"color": COLORS[3], "marker": "^", "linewidth": 1.4},
    "Trees on Zemel's representation": {
        "color": COLORS[3],
        "marker": "^",
        "linewidth": 1.2,
        "linestyle": ":",
        "markerfacecolor": "white",
    },
}


def methods() -> dict[str, Any]:
    """Default settings throughout, each swept by its own default."""
    representation = LearnedFairRepresentation(progress=False)
    trees = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    estimators = [
        FairGradientBoostingClassifier(progress=False),
        FairLogisticRegression(),
        CovarianceLogisticRegression(relative=True),
        representation,
        Pipeline([("representation", representation), ("trees", trees)]),
    ]
    return dict(zip(LOOKS, estimators, strict=True))


def run(data: Any, column: str) -> Comparison:
    return compare(
        methods(),
        data.data,
        data.target,
        sensitive_features=data.sensitive_features[column],
        n_points=N_POINTS,
        cv=N_FOLDS,
        progress=False,
    )


def plot(tables: dict[str, pd.DataFrame]) -> Any:
    """Every candidate, joined in the order of its sweep, so that none is picked by its result."""
    figure, axes = new_figure(1, len(tables), figsize=(11, 4.7))
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        for depth, (name, look) in enumerate(LOOKS.items()):
            path = table[table["method"] == name]
            style = {"markersize": 5, "zorder": 10 - depth, "clip_on": False, **look}
            ax.plot(path["difference"], path["accuracy"], label=name, **style)
        constant = table.loc[table["method"] == CONSTANT, "accuracy"].item()
        ax.set_title(title, loc="left", fontweight="bold")
        note = f"a constant decision scores {constant:.0%}"
        ax.set_title(note, loc="right", fontsize="medium", color="#555555")
        ax.set(xlim=(0, None), xlabel="Gap between the groups' selection rates (0 is parity)")
        ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
        ax.yaxis.set_major_formatter("{x:.0%}")
        ax.grid(color="#ececec")
    axes[0].set_ylabel("Accuracy on held-out rows")
    entries = axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False, handlelength=3)
    return figure


def ends(table: pd.DataFrame) -> pd.DataFrame:
    """Each method's first and last candidate: without its constraint, and at its tightest."""
    by_method = table.groupby("method", sort=False)[["accuracy", "difference"]]
    return by_method.first().add_prefix("free ").join(by_method.last().add_prefix("tightest "))


def main() -> None:
    comparisons = {
        "Adult, by sex": run(load_adult(), "sex"),
        "COMPAS, by race": run(load_compas(subset="two_races"), "race"),
    }
    tables = {name: comparison.table for name, comparison in comparisons.items()}
    folder = publish(
        "frontier",
        "Accuracy against disparity",
        text=f"Demographic parity, pooled over {N_FOLDS} folds. Each method has its default "
        f"settings and {N_POINTS} values of its own trade-off parameter, all of which are drawn. "
        "No method sees the group when it decides. Up and to the left is better.",
        tables={
            "Ends of each sweep": pd.concat({k: ends(t) for k, t in tables.items()}, names=["data"])
        },
        figures={"Frontier": plot(tables)},
        details=tables,
    )
    for name, comparison in comparisons.items():
        comparison.to_html(folder / f"{name.partition(',')[0].lower()}.html", title=name)


if __name__ == "__main__":
    main()
