"""The main picture: accuracy against disparity for Zafar, Zemel and fairtrain's own learners."""

from typing import Any

import pandas as pd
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
from .fare import FairTree
from .later_models import HIDDEN, Part, boosted_trees, transfer

N_FOLDS = 5
N_POINTS = 8
CONSTANT = "constant prediction"
GAMMAS = (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
_LATER = {"linewidth": 1.2, "linestyle": ":", "markerfacecolor": "white"}
LOOKS = {
    "FairGradientBoostingClassifier": {"color": COLORS[1], "marker": "D", "linewidth": 2.4},
    "FairLogisticRegression": {"color": COLORS[0], "marker": "o", "linewidth": 2.4},
    "Zafar: covariance bound": {"color": COLORS[2], "marker": "s", "linewidth": 1.4},
    "Zemel: soft representation": {"color": COLORS[3], "marker": "^", "linewidth": 1.4},
    "Trees on the soft representation": {"color": COLORS[3], "marker": "^", **_LATER},
    "Trees on LearnedFairRepresentation": {"color": COLORS[4], "marker": "P", "linewidth": 2.4},
    "Trees on a FARE-style tree": {"color": "#666666", "marker": "v", **_LATER},
}
UNLABELLED = "Trees on ours, fitted without labels"
TRANSFER_LOOKS = {**LOOKS, UNLABELLED: {"color": COLORS[4], "marker": "P", **_LATER}}
SOFT, HARD, FARE = list(LOOKS)[-3:]


def methods() -> dict[str, Any]:
    """Default settings throughout, each swept by its own default."""

    def then_trees(representation: Any) -> Pipeline:
        return Pipeline([("representation", representation), ("trees", boosted_trees())])

    soft = LearnedFairRepresentation(assignment="soft", progress=False)
    estimators = [
        FairGradientBoostingClassifier(progress=False),
        FairLogisticRegression(),
        CovarianceLogisticRegression(relative=True),
        soft,
        then_trees(soft),
        then_trees(LearnedFairRepresentation(progress=False)),
        (then_trees(FairTree()), "representation__gamma", GAMMAS),
    ]
    return dict(zip(LOOKS, estimators, strict=True))


def transfer_sweeps() -> pd.DataFrame:
    """Each representation from free to tight, in a task whose label it never saw."""
    bounds, representation = (1, 0.2, 0.1, 0.05, 0.02, 0.005), LearnedFairRepresentation
    sweeps = {
        SOFT: [representation(assignment="soft", fairness_weight=x) for x in (0, 0.1, 0.5, 2)],
        HARD: [representation(max_difference=x) for x in bounds],
        UNLABELLED: [representation(max_difference=x, prediction_weight=0) for x in bounds],
        FARE: [FairTree(gamma) for gamma in GAMMAS],
    }
    models = [(name, model) for name, sweep in sweeps.items() for model in sweep]
    return transfer(Part.of(load_adult(), "sex"), models, [HIDDEN])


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


def plot(tables: dict[str, pd.DataFrame], transferred: pd.DataFrame) -> Any:
    """Every candidate, joined in the order of its sweep, so that none is picked by its result."""
    figure, (*axes, last) = new_figure(1, len(tables) + 1, figsize=(13, 4.9))
    entries = {}

    def draw(ax: Any, names: pd.Series, gaps: pd.Series, scores: pd.Series) -> None:
        for depth, (name, look) in enumerate(TRANSFER_LOOKS.items()):
            if (path := names == name).any():
                style = {"markersize": 5, "zorder": 10 - depth, "clip_on": False, **look}
                (entries[name],) = ax.plot(gaps[path], scores[path], **style)
        ax.set_xlim(0, None)
        ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
        ax.grid(color="#ececec")

    def name(ax: Any, title: str, note: str) -> None:
        ax.set_title(title, loc="left", fontweight="bold")
        ax.set_title(note, loc="right", fontsize="medium", color="#555555")

    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        draw(ax, table["method"], table["difference"], table["accuracy"])
        constant = table.loc[table["method"] == CONSTANT, "accuracy"].item()
        name(ax, title, f"a constant scores {constant:.0%}")
        ax.set(xlabel="Gap in selection rates (0 is parity)", ylabel="Accuracy on held-out rows")
        ax.yaxis.set_major_formatter("{x:.0%}")
    names, aucs, gaps = (transferred[column] for column in transferred)
    draw(last, names, gaps, aucs)
    name(last, "Adult, an unseen task", "long hours")
    last.set(xlabel="Gap at the worst cut-off", ylabel="AUC on held-out rows")
    figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=4,
        frameon=False,
        handlelength=3,
    )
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
    transferred = transfer_sweeps()
    folder = publish(
        "frontier",
        "Accuracy against disparity",
        text=f"Demographic parity, pooled over {N_FOLDS} folds. Each method has its default "
        f"settings and {N_POINTS} values of its own trade-off parameter, all of which are drawn. "
        "No method sees the group when it decides. Up and to the left is better. The last "
        "panel is one 70/30 split: the representations are fitted for income or with no label, "
        "without the hours, and trees on them predict who works over 40 hours.",
        tables={
            "Ends of each sweep": pd.concat({k: ends(t) for k, t in tables.items()}, names=["data"])
        },
        figures={"Frontier": plot(tables, transferred)},
        details={**tables, "Transfer": transferred},
    )
    for name, comparison in comparisons.items():
        comparison.to_html(folder / f"{name.partition(',')[0].lower()}.html", title=name)


if __name__ == "__main__":
    main()
