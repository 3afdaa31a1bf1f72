"""The peers of fair boosting. Each adapter yields, for each setting, the test rows' decisions.

A decision is a probability where the method is randomised, and is then scored in expectation.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairtrain.base.sweeps import fit_each

from .data import Data

Decisions = Iterator[tuple[float, np.ndarray]]


def classifier(trees: dict[str, Any]) -> Any:
    """LightGBM, or a random forest if ``trees`` says so. A forest needs ``as_codes``."""
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier

    if "forest" in trees:
        return RandomForestClassifier(**trees["forest"], random_state=0)
    return LGBMClassifier(**trees, n_jobs=1, verbose=-1)


def as_codes(frame: pd.DataFrame) -> np.ndarray:
    categories = frame.select_dtypes("category")
    return frame.assign(**{name: categories[name].cat.codes for name in categories}).to_numpy(float)


def lightgbm(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> Decisions:
    yield 1.0, classifier(trees).fit(train.X, train.y).predict(test.X)


def fairlearn(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> Decisions:
    from fairlearn import reductions

    is_parity = criterion == "demographic_parity"
    moment = reductions.DemographicParity if is_parity else reductions.EqualizedOdds
    # fairlearn bounds each group against the overall rate, which the larger group dominates.
    counted = [train.groups] if is_parity else [train.groups[train.y == y] for y in (0, 1)]
    share = min(np.bincount(groups).max() / len(groups) for groups in counted)
    for bound in bounds:
        search = reductions.ExponentiatedGradient(
            classifier(trees), moment(difference_bound=bound * share)
        )
        search.fit(train.X, train.y, sensitive_features=train.groups)
        yield bound, search._pmf_predict(test.X)[:, 1]


def fairgbm(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> Decisions:
    """FairGBM has no demographic parity, and its scikit-learn class no longer runs."""
    import fairgbm

    if criterion != "equalized_odds":
        return
    categorical = np.flatnonzero(train.X.dtypes == "category").tolist()
    for bound in bounds:
        rows = fairgbm.Dataset(as_codes(train.X), train.y, constraint_group=train.groups)
        parameters = {
            "objective": "constrained_cross_entropy",
            "constraint_type": "FPR,FNR",
            "constraint_fpr_threshold": bound,
            "constraint_fnr_threshold": bound,
            "multiplier_learning_rate": trees.get("multiplier_learning_rate", 0.1),
            "num_leaves": trees["num_leaves"],
            "num_threads": 1,
            "verbose": -1,
        }
        model = fairgbm.train(
            parameters, rows, trees["n_estimators"], categorical_feature=categorical
        )
        yield bound, model.predict(as_codes(test.X), raw_score=True) > 0


def oxonfair(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> Decisions:
    """Groups are inferred by a second LightGBM, and the search runs on 30% of the training rows."""
    import oxonfair

    metrics, (fitting, held) = oxonfair.group_metrics, train.split(0)
    labels, groups = (classifier(trees).fit(fitting.X, y) for y in (fitting.y, fitting.groups))
    predictor = oxonfair.FairPredictor(
        labels,
        oxonfair.DataDict(held.y, held.X, held.groups),
        inferred_groups=groups,
        use_fast=trees.get("use_fast", True),
    )
    is_parity = criterion == "demographic_parity"
    gap = metrics.demographic_parity if is_parity else metrics.equalized_odds_max
    for bound in bounds:
        predictor.fit(metrics.accuracy, gap, bound, recompute=bound == bounds[0])
        yield bound, np.asarray(predictor.predict(oxonfair.DataDict(test.y, test.X)))


def group_thresholds(
    train: Data, test: Data, criterion: str, bounds: Sequence[float], trees: dict[str, Any]
) -> Decisions:
    from fairtrain.baselines import GroupThresholdClassifier

    model = GroupThresholdClassifier(classifier(trees), criterion=criterion)
    path = fit_each(
        model, "max_difference", bounds, train.X, train.y, sensitive_features=train.groups
    )
    for bound, fitted in zip(bounds, path, strict=True):
        if isinstance(fitted, Exception):
            raise fitted
        yield bound, fitted.predict_proba(test.X, sensitive_features=test.groups)[:, 1]
