"""Hashimoto et al. (2018): the worst group's loss when the model is never told the groups."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from fairtrain import FairnessWarning, RobustLogisticRegression
from fairtrain.datasets import load_adult, load_compas

from .common import new_figure, publish

# The first is the nearest that the estimator comes to plain logistic regression.
SHARES = [0.999, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1]
MINORITY_SHARE = 0.2
COIN_TOSS = np.log(2)


def two_rules(n_rows: int = 10_000) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Labels without noise, whose boundary is turned by 45 degrees for a hidden minority."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n_rows, 2)), columns=["x1", "x2"])
    in_minority = rng.random(n_rows) < MINORITY_SHARE
    y = (X["x1"] + in_minority * X["x2"] > 0).astype(int)
    return X, y, pd.Series(np.where(in_minority, "minority", "majority"))


def data_sets() -> Iterator[tuple[str, pd.DataFrame, pd.Series, pd.Series]]:
    adult, compas = load_adult(subset="complete"), load_compas(subset="two_races")
    yield "Two rules", *two_rules()
    yield "Adult by sex", adult.data, adult.target, adult.sensitive_features["sex"]
    yield "COMPAS by race", compas.data, compas.target, compas.sensitive_features["race"]


def sweep(X: pd.DataFrame, y: pd.Series, group: pd.Series) -> pd.DataFrame:
    """Out-of-fold log loss and accuracy for each share. Only the scoring sees ``group``."""
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    rows = []
    for share in SHARES:
        of_true_label, bounds = pd.Series(np.nan, index=y.index), []
        for train, test in folds:
            # The table shows the collapse that this warning is about.
            with warnings.catch_warnings(action="ignore", category=FairnessWarning):
                model = RobustLogisticRegression(share).fit(X.iloc[train], y.iloc[train])
            probabilities = model.predict_proba(X.iloc[test])
            of_true_label.iloc[test] = probabilities[np.arange(len(test)), y.iloc[test]]
            bounds.append(model.loss_bound_)
        loss = -np.log(of_true_label)
        by_group = loss.groupby(group, observed=True).mean()
        rows.append(
            {
                "worst group": by_group.max(),
                "best group": by_group.min(),
                "all rows": loss.mean(),
                "training bound": np.mean(bounds),
                "accuracy": (of_true_label > 0.5).mean(),
            }
        )
    return pd.DataFrame(rows, pd.Index(SHARES, name="min_group_share"))


def plot(sweeps: dict[str, pd.DataFrame]) -> Any:
    figure, axes = new_figure(1, len(sweeps), figsize=(12.5, 3.9), sharey=True)
    for ax, (name, table) in zip(axes, sweeps.items(), strict=True):
        for column, look in (("best group", "s-"), ("worst group", "o-"), ("training bound", "--")):
            ax.plot(table.index, table[column], look, markersize=4, label=column)
        ax.axhline(COIN_TOSS, color="grey", linestyle=":", label="a coin toss")
        ax.set(title=name, xlabel="min_group_share", xlim=(1.03, 0.07), ylim=(0, 0.73))
    axes[0].set_ylabel("Held-out log loss")
    axes[-1].legend(frameon=False, loc="lower right")
    return figure


def verdict(name: str, table: pd.DataFrame) -> str:
    worst = table["worst group"]
    collapsed = worst.index[table["training bound"] > COIN_TOSS - 1e-4]
    return (
        f"{name}: the worst group's loss is {worst.iloc[0]:.3f} for the plain model, and at best "
        f"{worst.iloc[1:].min():.3f} for a robust one (share {worst.iloc[1:].idxmin():g})."
        + (
            f" From a share of {collapsed.max():g} down it is a coin toss."
            if len(collapsed)
            else ""
        )
    )


def main() -> None:
    sweeps = {name: sweep(*data) for name, *data in data_sets()}
    publish(
        "worst_group",
        "Hashimoto et al.: the worst group's loss, with the groups hidden",
        text=[
            "Three folds. The model sees no group, and protects every set of rows of at least "
            "min_group_share, among them the set of the hardest rows. A share of 0.999 stands for "
            f"the plain model. In the synthetic data, a minority of {MINORITY_SHARE:.0%} follows "
            "another rule, and no label is noisy. No published figure uses these data.",
            *(verdict(name, table) for name, table in sweeps.items()),
        ],
        tables={"Log loss by share": pd.concat(sweeps, names=["data"])},
        figures={"Log loss of the best and the worst group": plot(sweeps)},
    )


if __name__ == "__main__":
    main()
