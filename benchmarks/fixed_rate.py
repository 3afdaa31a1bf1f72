"""What a bound costs at a fixed selection rate, on held-out rows of ten 70/30 splits.

``python -m benchmarks.fixed_rate``. On the Taiwan table the rival is the usual search: the same
model with one column dropped. It gets the column that turns out best on the held-out rows, and our
curve is read at the ratio that it reaches.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit

from fairtrain import FairGradientBoostingClassifier, FairLogisticRegression, Parity
from fairtrain.base.sweeps import fit_each
from fairtrain.datasets import load_adult, load_credit_default
from fairtrain.metrics import parity_difference, parity_ratio

from .report import save

SPLITS = ShuffleSplit(10, test_size=0.3, random_state=0)
RATIOS = (0.0, 0.8, 0.85, 0.9, 0.95, 0.99)


def top_of_adult() -> pd.DataFrame:
    adult, runs = load_adult(), []
    X, y, sex = adult.data, adult.target.to_numpy(), adult.sensitive_features["sex"].to_numpy()
    for train, test in SPLITS.split(X):
        for learner in (FairLogisticRegression, FairGradientBoostingClassifier):
            for bound in (1.0, 0.02):
                model = learner(max_difference=bound, selection_rate=0.3)
                model.fit(X.iloc[train], y[train], sensitive_features=sex[train])
                chosen = model.predict(X.iloc[test])
                gap = parity_difference(y[test], chosen, sensitive_features=sex[test])
                runs.append((learner.__name__, bound, y[test][chosen == 1].mean(), gap))
    table = pd.DataFrame(runs, columns=["learner", "bound", "precision", "gap"])
    return table.groupby(["learner", "bound"]).mean().reset_index()


def against_dropping(rate: float) -> dict[str, Any]:
    credit = load_credit_default()
    X, y = credit.data, credit.target.to_numpy()
    age = credit.sensitive_features["age_group"].to_numpy()
    policies = [[Parity(reference="over 25", min_ratio=ratio)] for ratio in RATIOS]
    free = FairLogisticRegression(constraints=policies[0], selection_rate=rate, favorable_label=0)

    def judge(model: Any, test: np.ndarray) -> tuple[float, float]:
        decisions = model.predict(X.iloc[test])
        ratio = parity_ratio(y[test], decisions, sensitive_features=age[test], pos_label=0)
        return ratio, y[test][decisions == 0].mean()

    bounded, dropped = [], []
    for train, test in SPLITS.split(X):
        rows, groups = X.iloc[train], {"sensitive_features": age[train]}
        models = fit_each(free, "constraints", policies, rows, y[train], **groups)
        bounded.append([judge(model, test) for model in models])
        models = (clone(free).fit(rows.drop(columns=x), y[train], **groups) for x in X)
        dropped.append([judge(model, test) for model in models])
    ours, theirs = np.mean(bounded, axis=0), np.mean(dropped, axis=0)
    best = theirs[:, 0].argmax()
    at_their_ratios = np.interp(theirs[:, 0], *ours.T)
    return {
        "approved": rate,
        "free ratio": ours[0, 0],
        "free bad rate": ours[0, 1],
        "dropped": X.columns[best],
        "its ratio": theirs[best, 0],
        "its bad rate": theirs[best, 1],
        "ours there": at_their_ratios[best],
        "tightest ratio": ours[-1, 0],
        "ours at that": ours[-1, 1],
        "most that any drop gains on ours": (at_their_ratios - theirs[:, 1]).max(),
    }


def main() -> None:
    with warnings.catch_warnings(action="ignore"):
        save("fixed_rate_taiwan", pd.DataFrame(map(against_dropping, (0.5, 0.7))).round(4))
        save("fixed_rate_adult", top_of_adult().round(4))


if __name__ == "__main__":
    main()
