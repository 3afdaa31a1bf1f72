"""Zafar et al. on disparate mistreatment (WWW 2017): bounds on the groups' error rates."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import ShuffleSplit

from fairtrain import CovarianceLogisticRegression, compare
from fairtrain.datasets import load_adult, load_compas, make_disparate_mistreatment

from .boundaries import draw_boundaries, share_legend
from .common import new_figure, publish

CRITERIA = {
    "FPR bound": "predictive_equality",
    "FNR bound": "equal_opportunity",
    "both": "equalized_odds",
}
SHARES = [1.0, 0.8, 0.6, 0.4, 0.3, 0.2, 0.1, 0.05, 0.0]
GAP_NAMES = {"COMPAS": "Black minus white", "Adult": "men minus women"}

AUTHORS_SYNTHETIC = pd.DataFrame(
    [
        [0.821, 0.26, 0.08, 0.24, 0.14],
        [0.774, 0.16, 0.16, 0.37, 0.21],
        [0.768, 0.58, 0.04, 0.16, 0.14],
        [0.637, 0.68, 0.76, 0.02, 0.00],
    ],
    index=["unconstrained", *CRITERIA],
    columns=["accuracy", "FPR 0", "FPR 1", "FNR 0", "FNR 1"],
)
AUTHORS_COMPAS = pd.DataFrame(
    [[0.678, 0.18, -0.32], [0.659, -0.01, -0.07]],
    index=["unconstrained", "FPR bound"],
    columns=["accuracy", "FPR gap", "FNR gap"],
)
RERUN_COMPAS = pd.DataFrame(
    [[0.666, 0.20, -0.32], [0.654, 0.01, -0.09], [0.655, -0.02, -0.05], [0.653, -0.03, -0.04]],
    index=["unconstrained", *CRITERIA],
    columns=AUTHORS_COMPAS.columns,
)


class Protocol(NamedTuple):
    """Rows whose ``X`` holds the group's column. Gaps are ``groups[0]`` minus ``groups[1]``."""

    X: pd.DataFrame
    y: pd.Series
    column: str
    groups: tuple[Any, Any]
    splits: ShuffleSplit
    group_is_feature: bool = False

    def model(self, criterion: str, share: float = 0.0) -> CovarianceLogisticRegression:
        return CovarianceLogisticRegression(
            criterion,
            share,
            relative=True,
            C=np.inf,
            sensitive_columns=self.column,
            use_sensitive_columns=self.group_is_feature,
        )


def synthetic() -> Protocol:
    data = make_disparate_mistreatment(random_state=0)
    splits = ShuffleSplit(5, test_size=0.5, random_state=0)
    return Protocol(data.data.join(data.sensitive_features), data.target, "group", (0, 1), splits)


def compas() -> Protocol:
    data, splits = load_compas(subset="zafar"), ShuffleSplit(20, test_size=0.5, random_state=0)
    X, races = data.data.join(data.sensitive_features), ("African-American", "Caucasian")
    return Protocol(X, data.target, "race", races, splits, group_is_feature=True)


def adult() -> Protocol:
    data, splits = load_adult(subset="zafar"), ShuffleSplit(5, test_size=0.3, random_state=0)
    X = data.data.join(data.sensitive_features["sex"])
    return Protocol(X, data.target, "sex", ("Male", "Female"), splits)


def sweep(protocol: Protocol, shares: list[float] = SHARES) -> pd.DataFrame:
    """Pooled held-out accuracy and error rates, by bound and share of the free covariance."""
    comparison = compare(
        {name: (protocol.model(c), "max_covariance", shares) for name, c in CRITERIA.items()},
        protocol.X,
        protocol.y,
        criterion="equalized_odds",
        cv=protocol.splits,
        progress=False,
    )
    tables = {}
    for name in CRITERIA:
        table, by_group = comparison[name].table, comparison[name].by_group.droplevel("attribute")
        columns = {"accuracy": table["accuracy"], "accuracy sd": table["accuracy_std"]}
        for short, rate in (("FPR", "false_positive_rate"), ("FNR", "false_negative_rate")):
            rates = by_group[rate].unstack("group").rename(columns=str)
            first, second = map(str, protocol.groups)
            columns |= {f"{short} {group}": rates[group] for group in (first, second)}
            columns[f"{short} gap"] = rates[first] - rates[second]
        tables[name] = pd.DataFrame(columns).set_axis(shares)
    return pd.concat(tables, names=["bound", "share"])


def ends(swept: pd.DataFrame) -> pd.DataFrame:
    """The papers' rows: no bound, and each bound at zero covariance."""
    free = swept.xs(1.0, level="share").head(1).set_axis(["unconstrained"])
    return pd.concat([free, swept.xs(0.0, level="share")])


def beside(swept: pd.DataFrame, **sources: pd.DataFrame) -> pd.DataFrame:
    ours = ends(swept)
    columns = ["accuracy", "accuracy sd", *next(iter(sources.values())).columns[1:]]
    table = pd.concat({"ours": ours[columns], **sources}, names=["source", "model"])
    return table.swaplevel().loc[list(ours.index)]


def plot_boundaries() -> Any:
    protocol = synthetic()
    figure, axes = new_figure(1, 3, figsize=(13.5, 4))
    free = protocol.model("equalized_odds", np.inf).fit(protocol.X, protocol.y)
    points = protocol.X.assign(label=protocol.y)
    for ax, (name, criterion) in zip(axes, CRITERIA.items(), strict=True):
        bounded = protocol.model(criterion).fit(protocol.X, protocol.y)
        draw_boundaries(ax, points, {"unconstrained": free, "zero covariance": bounded}, name)
    share_legend(figure)
    return figure


def plot_sweeps(sweeps: dict[str, pd.DataFrame]) -> Any:
    figure, axes = new_figure(len(sweeps), 3, figsize=(12.5, 6.8), sharex="row", sharey="row")
    for row, (data, swept) in zip(axes, sweeps.items(), strict=True):
        for ax, name in zip(row, CRITERIA, strict=True):
            path = swept.loc[name]
            for gap, marker in (("FPR gap", "o"), ("FNR gap", "s")):
                ax.plot(path[gap], path["accuracy"], marker=marker, markersize=4, label=gap)
            last = path.loc[0.0, ["FPR gap", "FNR gap"]], [path.loc[0.0, "accuracy"]] * 2
            ax.plot(*last, "ko", markersize=10, markerfacecolor="none", label="zero covariance")
            ax.axvline(0, color="grey", linestyle=":")
            ax.set(title=f"{data}: {name}", xlabel=f"Held-out gap, {GAP_NAMES[data]}")
        row[0].set_ylabel("Held-out accuracy")
    share_legend(figure)
    return figure


def main() -> None:
    on_synthetic, on_compas, on_adult = sweep(synthetic()), sweep(compas()), sweep(adult())
    near_zero = on_synthetic.loc["both"].loc[0.05]
    gaps = ["accuracy", "accuracy sd", "FPR gap", "FNR gap"]
    sweeps = {"COMPAS": on_compas, "Adult": on_adult}
    publish(
        "zafar_mistreatment",
        "Zafar et al.: disparate mistreatment",
        text=[
            "Each bound holds the covariance between the group and the distance on the wrong side "
            "of the boundary at zero: among the negatives (FPR), the positives (FNR) or both. The "
            "sweeps lower it in steps from the unconstrained model's. There is no penalty.",
            "Synthetic data: five 50/50 splits. COMPAS: twenty 50/50 splits, with race as a "
            "feature, as in the paper; gaps are Black minus white. Adult, which is not in the "
            "paper: five 70/30 splits, without sex as a feature; gaps are men minus women.",
            "The authors' rows are one split, from their code's documentation. The rerun is an "
            "independent implementation on twenty splits.",
            "On the synthetic data, both covariances at exactly zero leave an almost constant "
            "decision, and we miss the authors' row. At a twentieth of the unconstrained "
            f"covariances, accuracy is {near_zero['accuracy']:.3f}, with false positive rates of "
            f"{near_zero['FPR 0']:.2f} and {near_zero['FPR 1']:.2f}.",
        ],
        tables={
            "Synthetic data": beside(on_synthetic, authors=AUTHORS_SYNTHETIC),
            "COMPAS": beside(on_compas, authors=AUTHORS_COMPAS, rerun=RERUN_COMPAS),
            "Adult": ends(on_adult)[gaps].rename_axis("model"),
        },
        figures={"Decision boundaries": plot_boundaries(), "Sweeps": plot_sweeps(sweeps)},
        details={
            "Synthetic sweep": on_synthetic,
            "COMPAS sweep": on_compas,
            "Adult sweep": on_adult,
        },
    )


if __name__ == "__main__":
    main()
