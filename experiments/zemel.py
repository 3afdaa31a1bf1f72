"""The table of Zemel et al. (2013) on Adult and German, and what a representation gives away."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairtrain import FairnessWarning, LearnedFairRepresentation
from fairtrain.datasets import load_adult, load_compas, load_german
from fairtrain.metrics import consistency, group_recoverability, parity_difference

from .common import new_figure, publish

N_PROTOTYPES = {"Adult": (10, 20), "German": (10,)}
PREDICTION_WEIGHTS = (0.1, 1, 10)
FAIRNESS_WEIGHTS = (0, 0.1, 0.5, 1, 5, 10)
LOGISTIC_C = (0.001, 0.01, 0.1, 1, 10)
PROBED_WEIGHTS = (0, 0.1, 0.5, 2)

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


class Part(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    group: np.ndarray

    def take(self, rows: np.ndarray) -> "Part":
        return Part(self.X.iloc[rows], self.y[rows], self.group[rows])

    def scores(self, p: np.ndarray) -> tuple[float, float]:
        """The paper's accuracy and discrimination, which for 0/1 decisions are the usual ones."""
        return 1 - np.abs(self.y - p).mean(), abs(p[self.group].mean() - p[~self.group].mean())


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
            merits = [RULES[rule](*validation.scores(read(p))) for p, _ in own]
            picks[method, rule] = read(own[np.argmax(merits)][1])
        picks["majority class", ""] = np.full(len(test.y), train.y.mean().round())
        for (method, rule), p in picks.items():
            accuracy, gap = test.scores(p)
            yield {
                "measure": measure,
                **dict(zip(KEYS, (name, method, rule), strict=True)),
                "accuracy": accuracy,
                "discrimination": gap,
                "consistency": consistency(test.X, p),
            }


def downstream(train: Part, test: Part, **parameters: Any) -> dict[str, float]:
    """Unconstrained models and probes of the group: on a representation or on the features."""
    if parameters:
        model = LearnedFairRepresentation(**parameters)
        model.fit(train.X, train.y, sensitive_features=train.group)
        old, new = (model.transform(p.X, sensitive_features=p.group) for p in (train, test))
    else:
        old, new = (pd.get_dummies(part.X).to_numpy(float) for part in (train, test))
    result = {}
    for name, learner in {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "trees": HistGradientBoostingClassifier(early_stopping=True, random_state=0),
    }.items():
        scores = test.scores(learner.fit(old, train.y).predict(new))
        result[f"{name} accuracy"], result[f"{name} gap"] = scores
    auc = group_recoverability(new, sensitive_features=test.group)["auc"]
    return {**result, "linear probe AUC": auc["linear"], "tree probe AUC": auc["trees"]}


def with_defaults(data: Any, column: str) -> dict[str, float]:
    """Default settings on ten 70/30 splits, each with its own start, beside logistic regression."""
    columns = (data.data, pd.get_dummies(data.data), data.target, data.sensitive_features[column])
    results = []
    for seed in range(10):
        X, X_new, dummies, dummies_new, y, y_new, group, group_new = train_test_split(
            *columns, test_size=0.3, random_state=seed
        )
        ours = LearnedFairRepresentation(random_state=seed).fit(X, y, sensitive_features=group)
        free = make_pipeline(StandardScaler(), LogisticRegression()).fit(dummies, y)
        results += [
            [np.mean(p == y_new), parity_difference(y_new, p, sensitive_features=group_new)]
            for p in (ours.predict(X_new), free.predict(dummies_new))
        ]
    (accuracy, gap), (free_accuracy, free_gap) = (
        np.transpose(results[::2]),
        np.mean(results[1::2], 0),
    )
    return {
        "accuracy": accuracy.mean(),
        "lowest accuracy": accuracy.min(),
        "gap": gap.mean(),
        "largest gap": gap.max(),
        "logistic accuracy": free_accuracy,
        "logistic gap": free_gap,
    }


def plot_probes(table: pd.DataFrame) -> Any:
    figure, (left, right) = new_figure(1, 2)
    swept = table.loc[[f"fairness_weight={weight}" for weight in PROBED_WEIGHTS]]
    for ax, columns in (
        (left, ["logistic gap", "trees gap"]),
        (right, ["linear probe AUC", "tree probe AUC"]),
    ):
        for column in columns:
            (line,) = ax.plot(list(map(str, PROBED_WEIGHTS)), swept[column], "o-", label=column)
            ax.axhline(table.loc["features", column], color=line.get_color(), linestyle=":")
        ax.plot([], [], ":", color="grey", label="on the original features")
        ax.set_xlabel("fairness_weight")
        ax.legend(frameon=False, loc="best")
    left.set(ylabel="Demographic parity difference", ylim=(0, None), title="Downstream models")
    right.set(ylabel="AUC for sex (0.5 is chance)", ylim=(0.48, 1), title="Probes of the group")
    return figure


def main() -> None:
    records: list[dict[str, Any]] = []
    probed = {}
    for name, rows, train, validation, test in splits():
        indicators = rows._replace(X=binned(rows.X, train))
        records += chosen(name, *map(indicators.take, (train, validation, test)))
        if name == "Adult":
            parts = rows.take(np.r_[train, validation]), rows.take(test)
            probed["features"] = downstream(*parts)
            probed["defaults"] = downstream(*parts, fairness_weight="auto")
            probed["per_group_distance=True"] = downstream(*parts, per_group_distance=True)
            for weight in PROBED_WEIGHTS:
                probed[f"fairness_weight={weight}"] = downstream(*parts, fairness_weight=weight)
    means = pd.DataFrame(records).groupby(["measure", *KEYS], sort=False).mean()
    soft, hard = (means[means.index.isin([m], level=0)].droplevel(0) for m in MEASURES)
    probes = pd.DataFrame.from_dict(probed, orient="index").rename_axis("input")
    defaults = {
        "Adult by sex": with_defaults(load_adult(), "sex"),
        "COMPAS, two races": with_defaults(load_compas("two_races"), "race"),
        "German by age": with_defaults(load_german(), "age_group"),
    }
    by_data = pd.DataFrame.from_dict(defaults, orient="index").rename_axis("data")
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
            "The third table fits on all of Adult's training file, without binning, and gives the "
            "memberships to unconstrained models. The probes try to recover sex from the test "
            "rows' memberships.",
            "The last table uses default settings on ten random 70/30 splits of each data set.",
        ],
        tables={
            "Soft measures beside the paper": soft.join(PUBLISHED)
            .loc[soft.index]
            .round(4)
            .reset_index(),
            "Hard decisions": hard.round(4).reset_index(),
            "Downstream models and probes on Adult": probes.round(3).reset_index(),
            "Default settings": by_data.round(3).reset_index(),
        },
        figures={"What the representation gives away": plot_probes(probes)},
    )


if __name__ == "__main__":
    main()
