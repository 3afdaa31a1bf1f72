"""Zafar et al. on disparate impact (AISTATS 2017): synthetic data, Adult, and COMPAS likewise."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ShuffleSplit

from fairtrain import (
    CovarianceLogisticRegression,
    FairnessWarning,
    MinimumCovarianceLogisticRegression,
    fairness_frontier,
)
from fairtrain.datasets import load_adult, load_compas, make_disparate_impact

from .boundaries import draw_boundaries, share_legend
from .common import new_figure, publish

SPLITS = ShuffleSplit(5, test_size=0.3, random_state=0)
ANGLES = {"pi/4": np.pi / 4, "pi/8": np.pi / 8}
SHARES = np.linspace(1, 0, 11).round(1).tolist()
GAMMAS = [0.0, 0.01, 0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2]
PER_ROW_GAMMAS = [0.5, 1.0, 2.0, 5.0]
# The paper has no penalty. Without one, a split in which a rare category has only one label meets
# any bound through that category's weight alone; ``main`` shows that too.
LARGE_C = 100.0

# Accuracy and p%, by the share of the unconstrained covariance or by gamma.
PAPER_SYNTHETIC = {
    "pi/4": {1.0: (0.87, 45), 0.0: (0.74, 98)},
    "pi/8": {1.0: (0.87, 24), 0.0: (0.60, 99)},
}
PAPER_ADULT = {1.0: (0.846, 32), 0.0: (0.833, 79)}
RERUN_ADULT = {1.0: (0.8475, 32), 0.5: (0.8454, 49), 0.0: (0.8341, 77)}
PAPER_GAMMA = {0.1: (0.839, 66), 0.2: (0.826, 96)}


def bounded(share: float = 0.0, C: float = LARGE_C, **parameters: Any) -> Any:
    return CovarianceLogisticRegression(max_covariance=share, relative=True, C=C, **parameters)


def sweep(model: Any, data: Any, column: str, values: list[float], name: str) -> pd.DataFrame:
    """Held-out accuracy and p%, with their standard deviations over the splits."""
    table = fairness_frontier(
        model,
        data.data,
        data.target,
        sensitive_features=data.sensitive_features[column],
        param_range=values,
        cv=SPLITS,
        progress=False,
    ).table.set_index("value")
    columns = {"accuracy": table["accuracy"], "accuracy sd": table["accuracy_std"]}
    columns |= {"p%": 100 * table["ratio"], "p% sd": 100 * table["ratio_std"]}
    return pd.DataFrame(columns).rename_axis(name)


def synthetic_data(angle: str) -> Any:
    return make_disparate_impact(angle=ANGLES[angle], random_state=0)


def synthetic_sweep(angle: str) -> pd.DataFrame:
    return sweep(bounded(), synthetic_data(angle), "group", SHARES, "share")


def adult_sweep(shares: list[float] = SHARES, C: float = LARGE_C) -> pd.DataFrame:
    return sweep(bounded(C=C), load_adult(subset="zafar"), "sex", shares, "share")


def compas_sweep() -> pd.DataFrame:
    """The p%-rule compares the rates of the favourable decision, which here is label 0."""
    return sweep(bounded(pos_label=0), load_compas(subset="two_races"), "race", SHARES, "share")


def gamma_sweep(gammas: list[float] = GAMMAS) -> pd.DataFrame:
    model = MinimumCovarianceLogisticRegression(C=LARGE_C)
    return sweep(model, load_adult(subset="zafar"), "sex", gammas, "gamma")


def who_loses() -> pd.DataFrame:
    """Both forms of the budget on the first split, and the men whose decision they take away."""
    adult = load_adult(subset="zafar")
    X, y, sex = adult.data, adult.target, adult.sensitive_features["sex"]
    train, test = next(SPLITS.split(X))
    rows, is_man = {}, (sex == "Male").to_numpy()

    def decisions(gamma: float, per_row: bool) -> np.ndarray:
        model = MinimumCovarianceLogisticRegression(gamma, per_row=per_row, C=LARGE_C)
        return model.fit(X.iloc[train], y.iloc[train], sensitive_features=sex.iloc[train]).predict(
            X
        )

    favoured = (decisions(0.0, per_row=False) == 1) & is_man
    for per_row, gammas in ((False, [0.0, 0.1, 0.2]), (True, PER_ROW_GAMMAS)):
        for gamma in gammas:
            decided = decisions(gamma, per_row)
            rates = pd.Series(decided[test]).groupby(is_man[test]).mean()
            rows["each row" if per_row else "total", gamma] = {
                "accuracy": np.mean(decided[test] == y.iloc[test]),
                "p%": 100 * rates.min() / rates.max(),
                "men who lose, training": np.sum((favoured & (decided == 0))[train]),
                "men who lose, held out": np.sum((favoured & (decided == 0))[test]),
            }
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["budget", "gamma"]))


def beside(ours: pd.DataFrame, **sources: dict[float, tuple[float, int]]) -> pd.DataFrame:
    """The rows of ``ours`` for which some source has a figure."""
    theirs = [
        pd.DataFrame(figures.values(), list(figures), [f"{name} accuracy", f"{name} p%"])
        for name, figures in sources.items()
    ]
    return ours.join(pd.concat(theirs, axis=1), how="inner").rename_axis(ours.index.name)


def plot_boundaries() -> Any:
    figure, axes = new_figure(1, 2, figsize=(11, 4.4))
    for ax, angle in zip(axes, ANGLES, strict=True):
        data = synthetic_data(angle)
        shares = {"unconstrained": 1.0, "half the covariance": 0.5, "zero covariance": 0.0}
        models = {
            name: bounded(share).fit(data.data, data.target, sensitive_features=data.frame["group"])
            for name, share in shares.items()
        }
        draw_boundaries(ax, data.frame, models, f"Rotation by {angle}")
    share_legend(figure)
    return figure


def plot_sweeps(panels: dict[str, tuple[pd.DataFrame, dict[float, tuple[float, int]]]]) -> Any:
    figure, axes = new_figure(1, len(panels), figsize=(12.5, 3.9), sharex=True)
    for ax, (title, (ours, paper)) in zip(axes, panels.items(), strict=True):
        spread = {"xerr": ours["p% sd"], "yerr": ours["accuracy sd"], "ecolor": "#bcd7e8"}
        ax.errorbar(ours["p%"], ours["accuracy"], fmt="o-", ms=4, label="ours, ± 1 sd", **spread)
        if paper:
            accuracy, ratio = np.transpose(list(paper.values()))
            ax.plot(ratio, accuracy, "*", markersize=12, label="the paper", zorder=3)
        ax.axvline(80, color="grey", linestyle=":", label="four-fifths rule")
        ax.set(title=title, xlabel="Held-out p% (100 is parity)")
    axes[0].set_ylabel("Held-out accuracy")
    axes[0].legend(frameon=False, loc="lower left")
    return figure


def main() -> None:
    synthetic = {angle: synthetic_sweep(angle) for angle in ANGLES}
    adult, gamma, compas = adult_sweep(), gamma_sweep(), compas_sweep()
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):  # told in the text
        unpenalised = adult_sweep([0.0], C=np.inf).iloc[0]
    panels = {
        "Adult by sex: covariance bound": (adult, PAPER_ADULT),
        "Adult by sex: loss budget": (gamma, PAPER_GAMMA),
        "COMPAS by race: covariance bound": (compas, {}),
    }
    compared = {angle: beside(synthetic[angle], paper=PAPER_SYNTHETIC[angle]) for angle in ANGLES}
    publish(
        "zafar_impact",
        "Zafar et al.: disparate impact",
        text=[
            f"Five random 70/30 splits, C={LARGE_C:g}, and the group is not a feature. "
            "The bound is a share of the unconstrained model's covariance, and p% is 100 times "
            "the smaller rate of the favourable decision over the larger. The paper's Adult "
            "figures are read off its plots; the rerun is an independent implementation. "
            "The paper has no COMPAS sweep.",
            f"Zero covariance is not parity: p% ends at {adult.loc[0, 'p%']:.0f} on Adult and at "
            f"{compas.loc[0, 'p%']:.0f} on COMPAS.",
            "The paper has no penalty. Then, in a split whose few soldiers all have one label, an "
            "enormous weight on that occupation meets the bound and changes hardly a decision: "
            f"p% at zero covariance is {unpenalised['p%']:.0f}, with a standard deviation of "
            f"{unpenalised['p% sd']:.0f}.",
            "A gamma of 0.2 buys more than zero covariance costs, so many models are optimal. We "
            "return the one with the least loss, and do not reach the paper's p% there.",
        ],
        tables={
            "Synthetic data": pd.concat(compared, names=["angle"]),
            "Adult": beside(adult, paper=PAPER_ADULT, rerun=RERUN_ADULT),
            "Adult with a loss budget": beside(gamma, paper=PAPER_GAMMA),
            "Who loses a favourable decision": who_loses(),
            "COMPAS": compas.loc[[1.0, 0.5, 0.0]],
        },
        figures={"Decision boundaries": plot_boundaries(), "Sweeps": plot_sweeps(panels)},
        details={
            "Synthetic sweeps": pd.concat(synthetic, names=["angle"]),
            "Adult sweep": adult,
            "Gamma sweep": gamma,
            "COMPAS sweep": compas,
        },
    )


if __name__ == "__main__":
    main()
