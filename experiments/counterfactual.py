"""Kusner et al.'s Law School study: the accuracy that counterfactual fairness costs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairtrain import CounterfactualResiduals
from fairtrain.datasets import fetch_law_school

from .common import new_figure, publish

LONG = True  # it needs the download

SCORES, SENSITIVE = ["lsat", "ugpa"], ["race", "sex"]
SPLITS = ShuffleSplit(n_splits=10, test_size=0.2, random_state=0)
# Who is moved, and to which group.
CHANGES = {"race": ("Non-White", "White"), "sex": ("Female", "Male")}
# From a public rerun on the authors' extract of the study.
PUBLISHED_RMSE = {"All features": 0.885, "Unaware": 0.906, "Residuals": 0.931}


def causal_model() -> CounterfactualResiduals:
    parents = dict.fromkeys(SCORES, SENSITIVE)
    return CounterfactualResiduals(parents, sensitive_columns=SENSITIVE, intersectional=False)


def regression_on(*columns: tuple[Any, list[str]]) -> Any:
    return make_pipeline(make_column_transformer(*columns), LinearRegression())


MODELS: dict[str, Callable[[], Any]] = {
    "All features": lambda: regression_on(
        ("passthrough", SCORES), (OneHotEncoder(drop="first"), SENSITIVE)
    ),
    "Unaware": lambda: regression_on(("passthrough", SCORES)),
    "Residuals": lambda: make_pipeline(causal_model(), LinearRegression()),
    "Constant": DummyRegressor,
}


def actual_and_twins(causal: Any, X: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    """The students of the first group of a change, and the same students in the second."""
    source, target = CHANGES[column]
    actual = X[X[column] == source]
    return [actual, causal.counterfactual(actual, {column: target})]


def evaluate(model: Any, causal: Any, X: pd.DataFrame, y: pd.Series) -> dict[str, float]:
    predicted = model.predict(X)
    figures = {"RMSE": root_mean_squared_error(y, predicted)}
    for column in CHANGES:
        actual, twins = map(model.predict, actual_and_twins(causal, X, column))
        figures[f"change with {column}"] = np.abs(twins - actual).mean()
    white = (X["race"] == "White").to_numpy()
    figures["gap by race"] = predicted[white].mean() - predicted[~white].mean()
    return figures


def draw(models: dict[str, Any], causal: Any, X: pd.DataFrame) -> Any:
    figure, axes = new_figure(1, 3, figsize=(11, 3.6), sharex=True, sharey=True)
    bins = np.linspace(-1.8, 1.2, 31)
    actual, twins = actual_and_twins(causal, X, "race")
    for ax, name in zip(axes, PUBLISHED_RMSE, strict=True):
        ax.hist(models[name].predict(actual), bins, alpha=0.5, label="Non-White students")
        ax.hist(
            models[name].predict(twins),
            bins,
            histtype="step",
            lw=2,
            label="The same, had they been White",
        )
        ax.set(title=name, xlabel="Predicted first-year average")
    axes[0].set_ylabel("Students")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def main() -> None:
    frame = fetch_law_school().frame
    X, y = frame[SCORES + SENSITIVE], frame["zfygpa"]
    records = []
    for split, (train, test) in enumerate(SPLITS.split(X)):
        causal = causal_model().fit(X.iloc[train])
        models = {name: make().fit(X.iloc[train], y.iloc[train]) for name, make in MODELS.items()}
        for name, model in models.items():
            figures = evaluate(model, causal, X.iloc[test], y.iloc[test])
            records.append({"model": name, "split": split, **figures})
        if split == 0:
            figure = draw(models, causal, X.iloc[test])
    splits = pd.DataFrame(records)
    by_model = splits.drop(columns="split").groupby("model", sort=False)
    table = by_model.mean()
    table.insert(1, "RMSE sd", by_model["RMSE"].std())
    table.insert(2, "published RMSE", pd.Series(PUBLISHED_RMSE))
    publish(
        "counterfactual",
        "Counterfactual fairness on Law School",
        text=[
            f"Linear regressions of the first-year average of {len(X):,} students, averaged over "
            f"{SPLITS.n_splits} random 80/20 splits. Race and sex are the parents of LSAT and "
            "undergraduate GPA. The causal model is fitted on the training rows only.",
            "A change is how far a Non-White (or female) student's prediction moves, on average, "
            "had they been White (or male). It is measured under the fitted causal model, so the "
            "residuals' zero holds by construction and is no evidence for the graph. The gap is "
            "the mean prediction for White students less that for the others.",
            "The published figures are from a public rerun on the authors' extract, which has "
            "other rows than this one, so only their order and spacing compare.",
        ],
        tables={"Ours beside the published rerun": table.round(3).reset_index()},
        figures={"Predictions for held-out students, actual and counterfactual": figure},
        details={"Every split": splits},
    )


if __name__ == "__main__":
    main()
