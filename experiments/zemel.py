"""The table of Zemel et al. (2013) on Adult and German, and what a representation gives away."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fairtrain import FairnessWarning, LearnedFairRepresentation
from fairtrain.datasets import load_adult, load_compas, load_german
from fairtrain.metrics import consistency

from .common import new_figure, publish
from .later_models import (
    HIDDEN,
    SHOWN,
    TRANSFERRED,
    Part,
    transfer,
    what_is_given_away,
    with_defaults,
)

N_PROTOTYPES = {"Adult": (10, 20), "German": (10,)}
PREDICTION_WEIGHTS = (0.1, 1, 10)
FAIRNESS_WEIGHTS = (0, 0.1, 0.5, 1, 5, 10)
LOGISTIC_C = (0.001, 0.01, 0.1, 1, 10)

RULES: dict[str, Callable[[float, float], float]] = {
    "least discrimination": lambda accuracy, gap: -gap,
    "largest difference": lambda accuracy, gap: accuracy - gap,
}
MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "soft": lambda p: p,
    "hard": lambda p: (p > 0.5).astype(float),
}
KEYS = ["data", "method", "chosen by"]
PUBLISHED = pd.DataFrame(
    [
        ("Adult", "LFR", "least discrimination", 0.7023, 0.0006, np.nan),
        ("Adult", "LFR", "largest difference", 0.7721, 0.0020, 0.8108),
        ("Adult", "logistic", "least discrimination", 0.6787, 0.1892, np.nan),
        ("Adult", "logistic", "largest difference", 0.7931, 0.1960, 0.7297),
        ("German", "LFR", "least discrimination", 0.5909, 0.0042, np.nan),
        ("German", "LFR", "largest difference", 0.6708, 0.0302, 0.9408),
        ("German", "logistic", "least discrimination", 0.6790, 0.1273, np.nan),
        ("German", "logistic", "largest difference", 0.6790, 0.1273, 0.6950),
    ],
    columns=[*KEYS, "paper accuracy", "paper discrimination", "paper consistency"],
).set_index(KEYS)


def scores(rows: Part, p: np.ndarray) -> tuple[float, float]:
    """The paper's accuracy and discrimination, which for 0/1 decisions are the usual ones."""
    return 1 - np.abs(rows.y - p).mean(), abs(p[rows.group].mean() - p[~rows.group].mean())


def splits() -> Iterator[tuple[str, Part, np.ndarray, np.ndarray, np.ndarray]]:
    """The paper's protocols: a data set, and its training, validation and test rows."""
    rng = np.random.default_rng(0)
    adult, german = load_adult("complete"), load_german()
    official = (adult.frame["split"] == "test").to_numpy()
    rest = rng.permutation(np.flatnonzero(~official))
    women = (adult.sensitive_features["sex"] == "Female").to_numpy()
    rows = Part(adult.data, adult.target.to_numpy(), women)
    yield "Adult", rows, rest[len(rest) // 3 :], rest[: len(rest) // 3], np.flatnonzero(official)
    young = (german.sensitive_features["age_group"] == "25 and under").to_numpy()
    for _ in range(5):
        train, validation, test = np.split(rng.permutation(len(young)), [500, 700])
        yield "German", Part(german.data, german.target.to_numpy(), young), train, validation, test


def binned(X: pd.DataFrame, train: np.ndarray) -> pd.DataFrame:
    """Indicators only. A number is cut at its training minimum and at the quintiles above that."""
    columns = {}
    for name in X.select_dtypes("number"):
        values = X[name].to_numpy()[train]
        above = np.quantile(values[values > values.min()], [0.2, 0.4, 0.6, 0.8])
        columns[name] = pd.Categorical(np.unique([values.min(), *above]).searchsorted(X[name]))
    return pd.get_dummies(X.assign(**columns), dtype=float)


def candidates(name: str, train: Part, parts: list[Part]) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each point of the grids, with its probabilities for each of the parts."""
    for count, a_y, a_z in itertools.product(
        N_PROTOTYPES[name], PREDICTION_WEIGHTS, FAIRNESS_WEIGHTS
    ):
        model = LearnedFairRepresentation(
            count,
            assignment="soft",
            reconstruction_weight=0.01,
            prediction_weight=a_y,
            fairness_weight=a_z,
            per_group_distance=True,
            C=np.inf,
        )
        with warnings.catch_warnings():  # the grid has collapsed corners, as the paper's does
            warnings.simplefilter("ignore", FairnessWarning)
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(train.X, train.y, sensitive_features=train.group)
        yield "LFR", [model.predict_proba(p.X, sensitive_features=p.group)[:, 1] for p in parts]
    for C in LOGISTIC_C:
        logistic = LogisticRegression(C=C, solver="newton-cholesky").fit(train.X, train.y)
        yield "logistic", [logistic.predict_proba(part.X)[:, 1] for part in parts]


def chosen(name: str, train: Part, validation: Part, test: Part) -> Iterator[dict[str, Any]]:
    """The test scores of the candidates that each rule picks on the validation rows."""
    fitted = list(candidates(name, train, [validation, test]))
    for measure, read in MEASURES.items():
        picks = {}
        for method, rule in itertools.product(("LFR", "logistic"), RULES):
            own = [predictions for kind, predictions in fitted if kind == method]
            merits = [RULES[rule](*scores(validation, read(p))) for p, _ in own]
            picks[method, rule] = read(own[np.argmax(merits)][1])
        picks["majority class", ""] = np.full(len(test.y), train.y.mean().round())
        for (method, rule), p in picks.items():
            accuracy, gap = scores(test, p)
            yield {
                "measure": measure,
                **dict(zip(KEYS, (name, method, rule), strict=True)),
                "accuracy": accuracy,
                "discrimination": gap,
                "consistency": consistency(test.X, p),
            }


def plot_later_models(table: pd.DataFrame) -> Any:
    figure, axes = new_figure(1, 3, figsize=(11, 3), sharey=True)
    panels = {
        "accuracy": ("Accuracy of boosted trees", 0.75),
        "gap": ("Their gap in selection rates", 0),
        "probe AUC": ("AUC for sex (0.5 is chance)", 0.5),
    }
    for ax, (column, (title, start)) in zip(axes, panels.items(), strict=True):
        ax.plot(table[column], table["input"], "o", clip_on=False)
        ax.set(title=title, xlim=(min(start, table[column].min()), None))
        ax.grid(color="#ececec")
    axes[0].invert_yaxis()
    return figure


def main() -> None:
    records: list[dict[str, Any]] = []
    for name, rows, train, validation, test in splits():
        indicators = rows._replace(X=binned(rows.X, train))
        records += chosen(name, *map(indicators.take, (train, validation, test)))
    means = pd.DataFrame(records).groupby(["measure", *KEYS], sort=False).mean()
    soft, hard = (means[means.index.isin([m], level=0)].droplevel(0) for m in MEASURES)
    adult = Part.of(load_adult(), "sex")
    data_sets = {
        "Adult by sex": adult,
        "COMPAS, two races": Part.of(load_compas("two_races"), "race"),
        "German by age": Part.of(load_german(), "age_group"),
    }
    defaults = pd.DataFrame([{"data": k, **with_defaults(x)} for k, x in data_sets.items()])
    given_away, transferred = (
        what_is_given_away(adult),
        transfer(adult, TRANSFERRED, [HIDDEN, SHOWN]),
    )
    publish(
        "zemel",
        "Learned fair representations on Adult and German",
        text=[
            "The paper's protocol: binned features, a distance for each group, no penalty, and "
            "weights chosen on validation rows. Adult by sex uses the official test file; German "
            "by age is the mean of five 50/20/30 splits. The grid is part of the paper's, applied "
            f"to mean losses: reconstruction weight 0.01, prediction weights {PREDICTION_WEIGHTS}, "
            f"fairness weights {FAIRNESS_WEIGHTS}, and {N_PROTOTYPES['Adult']} prototypes on Adult "
            f"and {N_PROTOTYPES['German'][0]} on German. The paper does not give its bins.",
            "The paper scores probabilities: accuracy is 1 - mean|y - p|, and discrimination the "
            "gap in mean p. The second table chooses and scores by decisions at one half.",
            "The third table has the default, hard representation on ten 70/30 splits. Boosted "
            "trees are trained on it. The largest gap is that of the worst function of it, on the "
            "held-out rows. The FARE-style tree is the most accurate of a grid among those whose "
            "largest gap is no larger, chosen on the held-out rows themselves.",
            "The last two tables use one 70/30 split of Adult. For the transfer, working hours "
            "are taken out of the features, and trees predict whether hours, and age, are over 40.",
        ],
        tables={
            "Soft measures beside the paper": soft.join(PUBLISHED)
            .loc[soft.index]
            .round(4)
            .reset_index(),
            "Hard decisions": hard.round(4).reset_index(),
            "Default settings": defaults.round(4),
            "What later models get on Adult": given_away.round(3),
            "Tasks that the fit never saw": transferred.round(3),
        },
        figures={"What later models get": plot_later_models(given_away)},
    )


if __name__ == "__main__":
    main()
