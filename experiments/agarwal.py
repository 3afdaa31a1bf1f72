"""The comparison of Agarwal et al. (2018) on five data sets, with fairtrain's learners added."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from fairtrain import (
    CovarianceLogisticRegression,
    FairGradientBoostingClassifier,
    FairLogisticRegression,
    LearnedFairRepresentation,
    compare,
)
from fairtrain.baselines import (
    GroupThresholdClassifier,
    ReductionClassifier,
    RelabelingClassifier,
    ReweighingClassifier,
)
from fairtrain.datasets import fetch_dutch_census, fetch_law_school, load_adult, load_compas
from fairtrain.evaluation import COLORS

from .common import new_figure, publish

LONG = True

CRITERIA = ("demographic_parity", "equalized_odds")
FAMILIES = ("linear", "boosted")
BOUNDS = [0.1, 0.05, 0.02, 0.005]
REPORTED_BOUND = 0.02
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
    "exponentiated gradient": {"color": COLORS[1], "marker": "s"},
    "grid search": {"color": COLORS[4], "marker": "D", "linestyle": ":"},
    "group thresholds": {"color": COLORS[5], "marker": "v", "linestyle": "--"},
    "Zafar": {"color": COLORS[2], "marker": "^", "linestyle": "-."},
    "Zemel": {"color": COLORS[3], "marker": "^", **_POINT},
    "reweighing": {"color": "grey", "marker": "P", **_POINT},
    "relabeling": {"color": "grey", "marker": "X", **_POINT},
}


class Case(NamedTuple):
    """A data set whose last ``n_groups - 1`` columns say which group a row is in."""

    name: str
    X: np.ndarray
    y: np.ndarray
    group: pd.Series
    splits: list[tuple[np.ndarray, np.ndarray]]


def make_case(name: str, data: Any, group: pd.Series, n_splits: int = 1) -> Case:
    group, numeric = group.astype(str), data.data.select_dtypes("number").columns
    features = pd.get_dummies(data.data.assign(**{c: scale(data.data[c]) for c in numeric}))
    X = np.hstack([features, pd.get_dummies(group, drop_first=True)]).astype(float)
    splitter = StratifiedShuffleSplit(n_splits, test_size=0.25, random_state=0)
    splits = list(splitter.split(X, group + data.target.astype(str)))
    return Case(name, X, data.target.to_numpy(), group, splits)


def cases() -> Iterator[Case]:
    # A download that fails should do so before the long fits.
    law, dutch = fetch_law_school(), fetch_dutch_census()
    adult, compas = load_adult(subset="zafar"), load_compas(subset="two_races")
    sex, race = adult.sensitive_features["sex"], adult.sensitive_features["race"]
    four_groups = sex.astype(str) + np.where(race == "White", ", white", ", not white")
    yield make_case("Adult", adult, sex)
    yield make_case("Adult, four groups", adult, four_groups)
    yield make_case("COMPAS", compas, compas.sensitive_features["race"], n_splits=4)
    yield make_case("Law School", law, law.sensitive_features["race"])
    yield make_case("Dutch census", dutch, dutch.sensitive_features["sex"])


def methods(case: Case, criterion: str, family: str) -> dict[str, Any]:
    from lightgbm import LGBMClassifier

    def swept(estimator: Any) -> tuple[Any, str, list[float]]:
        return estimator.set_params(criterion=criterion), "max_difference", BOUNDS

    linear, n_groups = family == "linear", case.group.nunique()
    if linear:
        base = LogisticRegression(solver="newton-cholesky")
        ours = FairLogisticRegression()
    else:
        base = LGBMClassifier(**TREES, n_jobs=1, random_state=0, verbose=-1)
        ours = FairGradientBoostingClassifier(**TREES, n_jobs=1, progress=False)
    without_group = make_column_transformer(("passthrough", slice(case.X.shape[1] - n_groups + 1)))
    found = {
        "unconstrained": base,
        "unaware": make_pipeline(without_group, base),
        "fairtrain": swept(ours),
        "exponentiated gradient": swept(ReductionClassifier(base)),
        "group thresholds": swept(GroupThresholdClassifier(base)),
    }
    if n_groups == 2:  # as in the paper: a grid has a dimension for each further group
        grid = ReductionClassifier(base, method="grid_search", **GRIDS[criterion])
        found["grid search"] = swept(grid)
    if linear:
        zafar = CovarianceLogisticRegression(criterion, relative=True)
        found["Zafar"] = zafar, "max_covariance", COVARIANCE_SHARES
    if criterion == "demographic_parity":
        found["reweighing"] = ReweighingClassifier(base)
        found["relabeling"] = RelabelingClassifier(base)
        if linear:
            zemel = LearnedFairRepresentation(assignment="soft", progress=False)
            found["Zemel"] = zemel, None, None
    for method in found.values():
        estimator = method[0] if isinstance(method, tuple) else method
        if "use_sensitive_columns" in estimator.get_params():  # the paper's models see the group
            estimator.set_params(use_sensitive_columns=True)
    return found


def run() -> pd.DataFrame:
    """Every candidate of every method, in each of the twenty comparisons."""
    tables = {
        (case.name, criterion, family): compare(
            methods(case, criterion, family),
            case.X,
            case.y,
            sensitive_features=case.group,
            criterion=criterion,
            cv=case.splits,
            return_train_score=True,
        ).table[COLUMNS]
        for case in cases()
        for criterion in CRITERIA
        for family in FAMILIES
    }
    return pd.concat(tables, names=["data", "criterion", "family"]).droplevel(-1).reset_index()


def summary(points: pd.DataFrame, criterion: str) -> pd.DataFrame:
    """Accuracy / gap at a setting fixed beforehand: a bound of 0.02, or zero covariance."""
    fixed = points["value"].isna() | points["value"].isin([REPORTED_BOUND, 0.0])
    rows = points[fixed & (points["criterion"] == criterion) & points["method"].isin(LOOKS)]
    text = rows["accuracy"].map("{:.3f}".format) + " / " + rows["difference"].map("{:.3f}".format)
    cells = rows.assign(cell=text.where(rows["accuracy"].notna(), "no model"))
    table = cells.pivot(index=["family", "method"], columns="data", values="cell")
    order = [
        (family, name) for family in FAMILIES for name in LOOKS if (family, name) in table.index
    ]
    return table.loc[order, rows["data"].unique()].fillna("-").rename_axis(columns=None)


def plot(points: pd.DataFrame) -> Any:
    names = points["data"].unique()
    figure, axes = new_figure(4, len(names), figsize=(15, 11.5))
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


def report(points: pd.DataFrame) -> None:
    publish(
        "agarwal",
        "Agarwal et al.: five data sets, all methods",
        text=[
            "One stratified 75/25 split, as in the paper, and four for COMPAS, which is small. As "
            "in the paper, the group is a feature of every model but the unaware one. "
            '"fairtrain" is FairLogisticRegression among the linear models and '
            "FairGradientBoostingClassifier among the boosted ones.",
            f"Each method with a bound is fitted at {', '.join(map(str, BOUNDS))}. The tables give "
            f"held-out accuracy / gap at {REPORTED_BOUND}, with Zafar's method at zero covariance. "
            "The paper's results are plots, so docs/comparison.md checks its findings instead.",
        ],
        tables={c.replace("_", " ").capitalize(): summary(points, c) for c in CRITERIA},
        figures={"Held-out accuracy against held-out gap": plot(points)},
        details={"Every candidate": points},
    )


def main() -> None:
    report(run())


if __name__ == "__main__":
    main()
