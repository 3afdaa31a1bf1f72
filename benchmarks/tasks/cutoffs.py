"""Parity at every cut-off: rankings, the regressors, and their metric."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import ks_2samp
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, roc_auc_score

import fairtrain as ft
from fairtrain.metrics import score_difference

from .. import peers
from ..data import Data
from ..timing import Entry, Task
from .fits import fit
from .quality import pair

LIMIT = 0.04


def _quality(data: Data, model: Any) -> str:
    """Training AUC or R², and the largest gap at any cut-off."""
    is_classifier = hasattr(model, "classes_")
    scores = model.predict_proba(data.X)[:, 1] if is_classifier else model.predict(data.X)
    quality = roc_auc_score if is_classifier else r2_score
    return pair((quality(data.y, scores), score_difference(scores, sensitive_features=data.groups)))


def ranking(estimator: Any) -> Task:
    def entries(data: Data) -> list[Entry]:
        everywhere = [ft.Parity(max_difference=LIMIT, cutoffs="all")]
        models = {
            "ours": clone(estimator).set_params(constraints=everywhere),
            "ours, one cut-off": clone(estimator).set_params(max_difference=LIMIT),
        }
        return [Entry(k, partial(fit, x, data), partial(_quality, data)) for k, x in models.items()]

    return entries


def _hours(data: Data) -> Data:
    """Adult, with the hours worked as its target."""
    return replace(data, X=data.X.drop(columns="hours_per_week"), y=data.X["hours_per_week"])


def linear_regression(data: Data) -> list[Entry]:
    data = _hours(data).stored_as("dense")
    models = {"ours": ft.FairLinearRegression(LIMIT), "Ridge": Ridge()}
    return [Entry(k, partial(fit, x, data), partial(_quality, data)) for k, x in models.items()]


def boosted_regression(data: Data) -> list[Entry]:
    """Beside LightGBM with our default budget of trees, and with those that early stopping kept."""
    from lightgbm import LGBMRegressor

    data, ours = _hours(data), ft.FairGradientBoostingRegressor(LIMIT)
    fitted, models = fit(clone(ours), data), {"ours": ours}
    for n_trees in (ours.n_estimators, fitted.n_estimators_):
        plain = peers.plain_booster(peers.as_grown(fitted, n_trees))
        models[f"LightGBM, {n_trees} trees"] = LGBMRegressor(**plain.get_params())
    return [Entry(k, partial(fit, x, data), partial(_quality, data)) for k, x in models.items()]


def metric(data: Data) -> list[Entry]:
    scores, groups = np.ascontiguousarray(data.X[:, 0]), data.groups

    def scipy() -> float:
        return float(ks_2samp(scores[groups == 0], scores[groups == 1], method="asymp").statistic)

    ours = partial(score_difference, scores, sensitive_features=groups)
    return [Entry(name, run, "{:.6f}".format) for name, run in (("ours", ours), ("SciPy", scipy))]
