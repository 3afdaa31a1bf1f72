"""Error against parity at every cut-off: grades on Law School, and hours and income on Adult."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import ShuffleSplit

import fairtrain as ft
from fairtrain.datasets import fetch_law_school, load_adult
from fairtrain.metrics import score_difference

from .common import new_figure, publish

LONG = True
N_SPLITS, STATED = 10, 0.04
LIMITS = [1.0, 0.2, 0.1, STATED]  # the first is the plain model
STRENGTHS = [0.0, 0.25, 0.5, 0.75, 0.9, 1.0]
LEVELS = np.linspace(0, 1, 1001)
REGRESSORS = {"linear": ft.FairLinearRegression, "trees": ft.FairGradientBoostingRegressor}
CLASSIFIERS = {"linear": ft.FairLogisticRegression, "trees": ft.FairGradientBoostingClassifier}


def tasks() -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Each table has its groups in the column "group"."""
    law, adult = fetch_law_school(), load_adult()
    students = law.data.assign(group=law.sensitive_features["race"])
    workers = adult.data.assign(group=adult.sensitive_features["sex"])
    yield "Grades by race, R²", students, law.frame["zfygpa"]
    yield "Hours by sex, R²", workers.drop(columns="hours_per_week"), workers["hours_per_week"]
    yield "Income by sex, AUC", workers, adult.target


def scores_of(model: Any, X: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def at_every_cutoff(limit: float) -> list[ft.Parity]:
    return [ft.Parity(max_difference=limit, cutoffs="all")]


def zero_covariance(X: pd.DataFrame, y: pd.Series, X_new: pd.DataFrame) -> np.ndarray:
    """A linear model whose mean score is the same in both groups."""
    if y.nunique() == 2:
        return scores_of(
            ft.CovarianceLogisticRegression(sensitive_columns="group").fit(X, y), X_new
        )
    rows, new = (pd.get_dummies(x.drop(columns="group"), dtype=float) for x in (X, X_new))
    rows, new = rows - rows.mean(), new[rows.columns] - rows.mean()
    tie = rows.groupby(X["group"], observed=True).mean().diff().iloc[1].to_numpy()
    gram = (rows.T @ rows).to_numpy() + np.eye(len(tie))
    free, away = np.linalg.solve(gram, np.column_stack([rows.T @ y, tie])).T
    return new.to_numpy() @ (free - away * (tie @ free) / (tie @ away)) + y.mean()


def barycentre(
    scores: pd.Series, groups: pd.Series, new: np.ndarray, new_groups: Any
) -> np.ndarray:
    """Each new score's rank in its own group, read off the groups' mean quantiles."""
    quantiles = {name: x.quantile(LEVELS) for name, x in scores.groupby(groups, observed=True)}
    common = sum(x * (groups == name).mean() for name, x in quantiles.items())
    mapped = [np.interp(new, own, common) for own in quantiles.values()]
    return np.select([new_groups == name for name in quantiles], mapped)


def candidates(
    X: pd.DataFrame, y: pd.Series, X_new: pd.DataFrame
) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each method's name, its setting, and its scores for the new rows."""
    learners: dict[str, Any] = CLASSIFIERS if y.nunique() == 2 else REGRESSORS
    for name, learner in learners.items():
        model = learner(constraints=at_every_cutoff(1), sensitive_columns="group")
        prepared = model.prepare(X, y)
        for limit in LIMITS:
            model.set_params(constraints=at_every_cutoff(limit)).fit_prepared(prepared)
            yield name, limit, scores_of(model, X_new)
    yield "zero covariance", 0.0, zero_covariance(X, y, X_new)
    model.set_params(constraints=at_every_cutoff(1), use_sensitive_columns=True).fit(X, y)
    own, new = pd.Series(scores_of(model, X), X.index), scores_of(model, X_new)
    mapped = barycentre(own, X["group"], new, X_new["group"])
    for strength in STRENGTHS:
        yield "barycentre, sees the group", strength, new + strength * (mapped - new)


def measure(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    quality, rows = roc_auc_score if y.nunique() == 2 else r2_score, []
    for train, test in ShuffleSplit(N_SPLITS, test_size=0.3, random_state=0).split(X):
        for method, setting, scores in candidates(X.iloc[train], y.iloc[train], X.iloc[test]):
            gap = score_difference(scores, sensitive_features=X["group"].iloc[test])
            rows.append((method, setting, quality(y.iloc[test], scores), gap))
    by_split = pd.DataFrame(rows, columns=["method", "setting", "quality", "gap"])
    return by_split.groupby(["method", "setting"], sort=False).agg(
        quality=("quality", "mean"), gap=("gap", "mean"), largest_gap=("gap", "max")
    )


def plot(results: dict[str, pd.DataFrame]) -> Any:
    figure, axes = new_figure(1, len(results), figsize=(12.5, 3.9))
    for ax, (name, table) in zip(axes, results.items(), strict=True):
        looks = ("o-", "s-", "D", "^--")
        for (method, points), look in zip(table.groupby("method", sort=False), looks, strict=True):
            ax.plot(points["gap"], points["quality"], look, markersize=4, label=method)
        title, quality = name.split(", ")
        ax.set(title=title, xlabel="Largest held-out gap at any cut-off", ylabel=quality, xlim=0)
    axes[0].legend(frameon=False, loc="lower right")
    return figure


def main() -> None:
    # The table shows what the warnings are about: on Law School, a linear model keeps little.
    with warnings.catch_warnings(action="ignore", category=ft.FairnessWarning):
        results = {name: measure(X, y) for name, X, y in tasks()}
    publish(
        "regression",
        "Parity at every cut-off: regression and ranking",
        text=f"Held-out means over {N_SPLITS} 70/30 splits. A learner's setting is its "
        "max_difference, so 1 is the plain model. The barycentre map moves the scores of trees "
        "that see the group, by this share of the way, and needs the group at prediction.",
        tables={"Quality and gap": pd.concat(results, names=["task"])},
        figures={"Quality against the gap": plot(results)},
    )


if __name__ == "__main__":
    main()
