"""What later models and probes get from a representation. Two experiments draw on it."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from fairtrain import FairLogisticRegression, FairnessWarning, LearnedFairRepresentation
from fairtrain.metrics import group_recoverability, parity_difference

from .fare import FairTree

N_SPLITS = 10
HIDDEN, SHOWN = "hours_per_week", "age"
FARE_GAMMAS, FARE_LEAVES = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98), 30
PROBED = [
    ("the features", None),
    ("hard, the default", LearnedFairRepresentation()),
    ("soft", LearnedFairRepresentation(assignment="soft")),
    (
        "soft, per_group_distance",
        LearnedFairRepresentation(assignment="soft", per_group_distance=True),
    ),
    ("FARE-style tree", FairTree()),
]
TRANSFERRED = [
    *PROBED[:2],
    ("hard, reconstruction_weight=0.3", LearnedFairRepresentation(reconstruction_weight=0.3)),
    ("hard, no labels", LearnedFairRepresentation(prediction_weight=0)),
    ("hard, no labels, 30 prototypes", LearnedFairRepresentation(30, prediction_weight=0)),
    PROBED[2],
    PROBED[4],
]


class Part(NamedTuple):
    """Rows of two groups."""

    X: pd.DataFrame
    y: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, data: Any, column: str) -> "Part":
        groups = data.sensitive_features[column].to_numpy()
        return cls(data.data, data.target.to_numpy(), groups == groups[0])

    def take(self, rows: np.ndarray) -> "Part":
        return Part(self.X.iloc[rows], self.y[rows], self.group[rows])

    def split(self, seed: int = 0) -> list["Part"]:
        parts = train_test_split(np.arange(len(self.y)), test_size=0.3, random_state=seed)
        return [self.take(rows) for rows in parts]


def boosted_trees() -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(early_stopping=True, random_state=0)


def represent(model: Any, train: Part, test: Part) -> list[np.ndarray]:
    """Both parts as the model gives them after a fit to the first; with None, as features."""
    if model is None:
        return np.split(
            pd.get_dummies(pd.concat([train.X, test.X])).to_numpy(float), [len(train.y)]
        )
    with warnings.catch_warnings():  # of German's small group, whose effect the tables show
        warnings.simplefilter("ignore", FairnessWarning)
        model = clone(model).fit(train.X, train.y, sensitive_features=train.group)
    if getattr(model, "needs_group_to_decide", False):
        return [model.transform(part.X, sensitive_features=part.group) for part in (train, test)]
    return [model.transform(part.X) for part in (train, test)]


def largest_gap(prototypes: np.ndarray, group: np.ndarray) -> float:
    """Of any function of the prototypes: the total variation between the groups' shares."""
    signed = np.where(group, 1 / group.sum(), -1 / (~group).sum())
    return float(np.abs(np.bincount(prototypes, signed)).sum() / 2)


def later_trees(old: np.ndarray, new: np.ndarray, train: Part, test: Part) -> dict[str, float]:
    """Unconstrained trees on a representation, and the better of two probes of the group."""
    chances = boosted_trees().fit(old, train.y).predict_proba(new)[:, 1]
    return {
        "accuracy": np.mean((chances > 0.5) == test.y),
        "AUC": roc_auc_score(test.y, chances),
        "gap": parity_difference(test.y, chances > 0.5, sensitive_features=test.group),
        "probe AUC": group_recoverability(new, sensitive_features=test.group)["auc"].max(),
    }


def what_is_given_away(rows: Part) -> pd.DataFrame:
    train, test = rows.split()
    records = []
    for name, model in PROBED:
        old, new = represent(model, train, test)
        records.append({"input": name, **later_trees(old, new, train, test)})
    return pd.DataFrame(records)


def transfer(adult: Part, models: Sequence[tuple[str, Any]], tasks: list[str]) -> pd.DataFrame:
    """Trees predict whether a column is over 40, from representations fitted without the hours."""
    whole, whole_new = adult.split()
    train, test = (part._replace(X=part.X.drop(columns=HIDDEN)) for part in (whole, whole_new))
    records = []
    for name, model in models:
        old, new = represent(model, train, test)
        records.append({"input": name})
        for task in tasks:
            chances = boosted_trees().fit(old, whole.X[task] > 40).predict_proba(new)[:, 1]
            gap = ks_2samp(chances[test.group], chances[~test.group], method="asymp").statistic
            auc = roc_auc_score(whole_new.X[task] > 40, chances)
            records[-1] |= {f"{task}: AUC": auc, f"{task}: gap at the worst cut-off": gap}
    return pd.DataFrame(records)


def fare_grid(train: Part, test: Part) -> Iterator[tuple[float, int, float, float]]:
    """Gamma, the number of leaves, and the held-out accuracy and largest gap of each tree."""
    for gamma in FARE_GAMMAS:
        tree = FairTree(gamma, FARE_LEAVES).fit(train.X, train.y, train.group)
        stages = list(zip(tree.leaves(train.X), tree.leaves(test.X), strict=True))
        for n_leaves in range(1, FARE_LEAVES + 1):
            old, new = stages[min(n_leaves, len(stages)) - 1]
            decisions = (np.bincount(old, train.y) > np.bincount(old) / 2)[new]
            yield gamma, n_leaves, np.mean(decisions == test.y), largest_gap(new, test.group)


def with_defaults(rows: Part) -> dict[str, float]:
    """Means over the splits: the default representation, and the two models that it is held to."""
    records, grid = [], []
    for seed in range(N_SPLITS):
        train, test = rows.split(seed)
        old, new = represent(LearnedFairRepresentation(random_state=seed), train, test)
        linear = FairLogisticRegression().fit(train.X, train.y, sensitive_features=train.group)
        records.append(
            {
                "prototypes": old.shape[1],
                **later_trees(old, new, train, test),
                "largest gap": largest_gap(new.argmax(axis=1), test.group),
                "FairLogisticRegression": linear.score(test.X, test.y),
            }
        )
        grid += list(fare_grid(train, test))
    means = pd.DataFrame(records).mean().to_dict()
    rivals = pd.DataFrame(grid, columns=["gamma", "leaves", "accuracy", "gap"])
    rivals = rivals.groupby(["gamma", "leaves"]).mean()
    best = rivals.loc[rivals["gap"] <= means["largest gap"], "accuracy"].max()
    return {**means, "FARE-style tree": best}
