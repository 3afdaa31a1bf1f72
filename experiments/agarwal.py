"""The comparison of Agarwal et al. (2018), with the Taiwan table and fairtrain's learners added."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import scale

from fairtrain import (
    Comparison,
    CovarianceLogisticRegression,
    FairCorrectionClassifier,
    FairGradientBoostingClassifier,
    FairLogisticRegression,
    FairScorecardClassifier,
    LearnedFairRepresentation,
    compare,
    datasets,
)
from fairtrain.baselines import (
    ColumnDropClassifier,
    GroupThresholdClassifier,
    ReductionClassifier,
    RelabelingClassifier,
    ReweighingClassifier,
)
from fairtrain.evaluation import COLORS, rank_methods

from .common import new_figure, publish

LONG = True

CRITERIA = ("demographic_parity", "equalized_odds")
FAMILIES = ("linear", "boosted")
BOUNDS = [0.06, 0.02, 0.005]  # few, since each costs a reduction dozens of fits
# Held-out gaps that a method with a bound can reach in spite of the sampling error.
MATCHED_GAPS = {"demographic_parity": 0.03, "equalized_odds": 0.05}
N_DROPPED = [0, 1, 2]
COVARIANCE_SHARES = [0.5, 0.25, 0.1, 0.0]
# Small enough for the reductions, which train some hundreds of these.
TREES: dict[str, Any] = {"n_estimators": 60, "learning_rate": 0.2, "num_leaves": 8}
# Two rates need a finer grid than the default, which seldom has a model within their bounds.
GRIDS: dict[str, dict[str, Any]] = {
    "demographic_parity": {},
    "equalized_odds": {"grid_size": 61, "grid_limit": 0.5},
}

COLUMNS = ["method", "value", "accuracy", "difference", "difference_low", "difference_high"]
COLUMNS += ["train_accuracy", "train_difference", "error"]
_POINT = {"linestyle": "", "markersize": 8}
LOOKS: dict[str, dict[str, Any]] = {
    "unconstrained": {"color": "black", "marker": "*", **_POINT},
    "unaware": {"color": "black", "marker": "o", "markerfacecolor": "none", **_POINT},
    "fairtrain": {"color": COLORS[0], "marker": "o", "linewidth": 2.4, "zorder": 3},
    "fairtrain correction": {"color": COLORS[0], "marker": "x", "linestyle": "--", "zorder": 3},
    "fairtrain scorecard": {"color": COLORS[0], "marker": "s", "linestyle": ":", "zorder": 3},
    "exponentiated gradient": {"color": COLORS[1], "marker": "s"},
    "grid search": {"color": COLORS[4], "marker": "D", "linestyle": ":"},
    "group thresholds": {"color": COLORS[5], "marker": "v", "linestyle": "--"},
    "Zafar": {"color": COLORS[2], "marker": "^", "linestyle": "-."},
    "Zemel": {"color": COLORS[3], "marker": "^", **_POINT},
    "dropping columns": {"color": "grey", "marker": "<", "linestyle": ":"},
    "reweighing": {"color": "grey", "marker": "P", **_POINT},
    "relabeling": {"color": "grey", "marker": "X", **_POINT},
}


Results = dict[tuple[str, str], dict[str, Comparison]]  # by criterion and family, then by data


class Case(NamedTuple):
    """A data set whose column "group" says which group a row is in."""

    name: str
    X: pd.DataFrame
    y: pd.Series
    splits: list[tuple[np.ndarray, np.ndarray]]


def make_case(name: str, data: Any, group: pd.Series, n_repeats: int = 1) -> Case:
    """Four folds are the paper's 75/25 split, with every row tested once."""
    numeric = data.data.select_dtypes("number").columns
    X = data.data.assign(
        **{c: scale(data.data[c]) for c in numeric}, group=group.astype("category")
    )
    splitter = RepeatedStratifiedKFold(n_splits=4, n_repeats=n_repeats, random_state=0)
    splits = list(splitter.split(X, group.astype(str) + data.target.astype(str)))
    return Case(name, X, data.target, splits)


def cases() -> Iterator[Case]:
    # A download that fails should do so before the long fits.
    law, dutch = datasets.fetch_law_school(), datasets.fetch_dutch_census()
    adult, compas = datasets.load_adult(subset="zafar"), datasets.load_compas(subset="two_races")
    taiwan = datasets.load_credit_default()
    sex, race = adult.sensitive_features["sex"], adult.sensitive_features["race"]
    four_groups = sex.astype(str) + np.where(race == "White", ", white", ", not white")
    yield make_case("Adult", adult, sex)
    yield make_case("Adult, four groups", adult, four_groups)
    yield make_case("COMPAS", compas, compas.sensitive_features["race"], n_repeats=2)
    yield make_case("Law School", law, law.sensitive_features["race"])
    yield make_case("Dutch census", dutch, dutch.sensitive_features["sex"])
    yield make_case("Taiwan", taiwan, taiwan.sensitive_features["age_group"])


def methods(case: Case, criterion: str, family: str) -> dict[str, Any]:
    from lightgbm import LGBMClassifier

    def swept(estimator: Any) -> tuple[Any, str, list[float]]:
        return estimator.set_params(criterion=criterion), "max_difference", BOUNDS

    linear, n_groups = family == "linear", case.X["group"].nunique()
    if linear:
        base = LogisticRegression(solver="newton-cholesky")
        ours = FairLogisticRegression()
    else:
        base = LGBMClassifier(**TREES, n_jobs=1, random_state=0, verbose=-1)
        ours = FairGradientBoostingClassifier(**TREES, n_jobs=1, progress=False)
    found: dict[str, Any] = {
        # With no column to drop, this is the plain model on the same encoding as the baselines.
        "unconstrained": (ColumnDropClassifier(base, 0), None, None),
        "unaware": (ColumnDropClassifier(base, 0), None, None),
        "fairtrain": swept(ours),
        "fairtrain correction": swept(FairCorrectionClassifier(base, progress=False)),
        "exponentiated gradient": swept(ReductionClassifier(base)),
        "group thresholds": swept(GroupThresholdClassifier(base)),
        "dropping columns": (
            ColumnDropClassifier(base, criterion=criterion),
            "n_dropped",
            N_DROPPED,
        ),
    }
    if n_groups == 2:  # as in the paper: a grid has a dimension for each further group
        grid = ReductionClassifier(base, method="grid_search", **GRIDS[criterion])
        found["grid search"] = swept(grid)
    if linear:
        found["fairtrain scorecard"] = swept(FairScorecardClassifier())
        zafar = CovarianceLogisticRegression(criterion, relative=True)
        found["Zafar"] = zafar, "max_covariance", COVARIANCE_SHARES
    if criterion == "demographic_parity":
        found["reweighing"] = ReweighingClassifier(base)
        found["relabeling"] = RelabelingClassifier(base)
        if linear:
            zemel = LearnedFairRepresentation(assignment="soft", progress=False)
            found["Zemel"] = zemel, None, None
    for name, method in found.items():  # the paper's models see the group
        estimator = method[0] if isinstance(method, tuple) else method
        estimator.set_params(sensitive_columns="group", use_sensitive_columns=name != "unaware")
    return found


def run(all_cases: list[Case], n_jobs: int = 1) -> Results:
    return {
        (criterion, family): {
            case.name: compare(
                methods(case, criterion, family),
                case.X,
                case.y,
                criterion=criterion,
                cv=case.splits,
                return_train_score=True,
                n_jobs=n_jobs,
            )
            for case in all_cases
        }
        for criterion, family in product(CRITERIA, FAMILIES)
    }


def gathered(results: Results, table_of: Callable[[Comparison, str], pd.DataFrame]) -> pd.DataFrame:
    """One table from that of each comparison and its criterion."""
    tables = {
        (criterion, family, data): table_of(comparison, criterion)
        for (criterion, family), comparisons in results.items()
        for data, comparison in comparisons.items()
    }
    return pd.concat(tables, names=["criterion", "family", "data"]).droplevel(-1).reset_index()


def matched(comparison: Comparison, criterion: str) -> pd.DataFrame:
    return comparison.at_gap(max_difference=MATCHED_GAPS[criterion], reference="fairtrain")


def summary(comparisons: dict[str, Comparison], criterion: str) -> pd.DataFrame:
    """The accuracy at the matched gap, or else the smallest gap reached, and the mean rank."""
    columns = {}
    for data, comparison in comparisons.items():
        rows = matched(comparison, criterion).set_index("method")
        smallest = comparison.table.groupby("method")["difference"].min()
        missed = smallest.map("gap {:.3f}".format).where(smallest.notna(), "no model")
        marks = np.select(
            [rows["accuracy_change_low"] > 0, rows["accuracy_change_high"] < 0], [" ↑", " ↓"], ""
        )
        cells = rows["accuracy"].map("{:.3f}".format) + marks
        columns[data] = cells.where(rows["accuracy"].notna(), missed)
    ranks = rank_methods(comparisons, max_difference=MATCHED_GAPS[criterion])["mean_rank"]
    table = pd.DataFrame(columns).reindex(ranks.index).fillna("not run")
    return table.assign(**{"mean rank": ranks.map("{:.1f}".format).where(ranks.notna(), "")})


def plot(points: pd.DataFrame) -> Any:
    names = points["data"].unique()
    figure, axes = new_figure(4, len(names), figsize=(3 * len(names), 11.5))
    for row, (criterion, family) in zip(axes, product(CRITERIA, FAMILIES), strict=True):
        in_row = points[(points["criterion"] == criterion) & (points["family"] == family)]
        for ax, data in zip(row, names, strict=True):
            panel = in_row[(in_row["data"] == data) & in_row["accuracy"].notna()]
            for name, look in LOOKS.items():
                if len(path := panel[panel["method"] == name]):
                    style = {"markersize": 4, "linewidth": 1.2, "clip_on": False, **look}
                    ax.plot(path["difference"], path["accuracy"], label=name, **style)
            ax.set(xlim=(0, None), xlabel=f"{criterion.replace('_', ' ')} gap")
            ax.locator_params(nbins=5)
            ax.grid(color="#ececec")
        row[0].set_ylabel(f"{family.capitalize()} models: accuracy")
    for ax, data in zip(axes[0], names, strict=True):
        ax.set_title(data, fontweight="bold")
    entries = axes[0, 0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=5, frameon=False, fontsize="large")
    return figure


def as_markdown(table: pd.DataFrame) -> str:
    header, rows = ["method", *table], table.itertuples(name=None)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def report(results: Results) -> None:
    points = gathered(results, lambda comparison, _: comparison.table[COLUMNS])
    tables = {
        f"{criterion.replace('_', ' ').capitalize()} at a gap of {MATCHED_GAPS[criterion]}, "
        f"{family} models": summary(comparisons, criterion)
        for (criterion, family), comparisons in results.items()
    }
    folder = publish(
        "agarwal",
        "Agarwal et al.: six tables, all methods",
        text=[
            "Four stratified folds, which are the paper's 75/25 split; twice for COMPAS, which is "
            "small. As in the paper, the group is a feature of every model but the unaware one. "
            '"fairtrain" is FairLogisticRegression among the linear models and '
            "FairGradientBoostingClassifier among the boosted ones.",
            f"Each method with a bound is fitted at {', '.join(map(str, BOUNDS))}. The tables give "
            "the accuracy at one held-out gap, interpolated along each method's curve, or else "
            "the smallest gap that it reached. An arrow marks a difference from fairtrain whose "
            "paired 95% interval excludes 0. Methods that miss the gap share the last ranks.",
        ],
        tables=tables,
        figures={"Held-out accuracy against held-out gap": plot(points)},
        details={
            "Every candidate": points,
            "At the matched gap": gathered(results, matched),
            "Every split": gathered(results, lambda comparison, _: comparison.by_split),
        },
    )
    sections = [f"### {caption}\n\n{as_markdown(table)}" for caption, table in tables.items()]
    (folder / "tables.md").write_text("\n".join(sections), encoding="utf-8")  # for the docs


def main() -> None:
    report(run(list(cases()), n_jobs=-1))


if __name__ == "__main__":
    main()
