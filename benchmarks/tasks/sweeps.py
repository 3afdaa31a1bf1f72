"""Many fits along a parameter: paths, frontiers and comparisons."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import fairtrain
from fairtrain import CovarianceLogisticRegression, FairLogisticRegression
from fairtrain.base.sweeps import fit_each

from .. import peers
from ..data import Data
from ..timing import Entry, Task
from .fits import fit
from .quality import accuracy_and_gap, objective, pair

_N_POINTS = 20


def _folds(data: Data) -> list[Any]:
    """Both sides get these, so that their held-out figures can be compared."""
    splitter = StratifiedKFold(5, shuffle=True, random_state=0)
    return list(splitter.split(data.X, 2 * data.groups + data.y))


def _figures(table: pd.DataFrame) -> np.ndarray:
    return table[["accuracy", "difference"]].to_numpy()


def path(data: Data) -> list[Entry]:
    """The fits of one split of a frontier, without the scoring of held-out rows."""
    model = CovarianceLogisticRegression(relative=True)
    shares = np.linspace(1, 0, _N_POINTS).tolist()

    def run() -> Any:
        *_, last = fit_each(
            model, "max_covariance", shares, data.X, data.y, sensitive_features=data.groups
        )
        return last

    single = partial(fit, CovarianceLogisticRegression(), data)
    return [Entry("ours", run, objective), Entry("one fit of ours", single, objective)]


def _frontier(name: str, estimator: Any, data: Data, **settings: Any) -> Entry:
    def quality(found: Any) -> str:
        return "held out " + " to ".join(map(pair, _figures(found.table)[[0, -1]]))

    settings["sensitive_features"] = data.groups
    run = partial(fairtrain.fairness_frontier, estimator, data.X, data.y, **settings)
    return Entry(name, run, quality)


def against_two_groups(data: Data) -> list[Entry]:
    tables = {"ours": data, "ours, 2 groups": data.in_two_groups()}
    return [_frontier(name, FairLogisticRegression(), x, cv=2) for name, x in tables.items()]


def frontier(estimator: Any, unconstrained: Callable[[Data, Any], Any]) -> Task:
    """Our quality is that of the loosest point, which is the peer's job, and of the tightest."""

    def entries(data: Data) -> list[Entry]:
        inputs, folds = (data.X, data.y), _folds(data)
        return [
            _frontier("ours", estimator, data, cv=folds, n_points=_N_POINTS),
            Entry(
                f"{_N_POINTS} unconstrained cross-validations",
                partial(cross_val_predict, unconstrained(data, estimator), *inputs, cv=folds),
                lambda decisions: f"held out {pair(accuracy_and_gap(data, decisions))}",
                _N_POINTS,
            ),
        ]

    return entries


def logistic(data: Data, estimator: Any) -> Any:
    return peers.logistic_model(data.X, "newton-cholesky")


def lightgbm(data: Data, estimator: Any) -> Any:
    return peers.plain_booster(estimator)


def comparison(data: Data) -> list[Entry]:
    """Two methods at five points each. The peer cross-validates the same ten candidates."""
    methods = {"covariance": CovarianceLogisticRegression(), "fair": FairLogisticRegression()}
    folds, groups = _folds(data), {"sensitive_features": data.groups}

    def ours() -> pd.DataFrame:
        table = fairtrain.compare(methods, data.X, data.y, n_points=5, cv=folds, **groups).table
        return table[table["method"].isin(methods)]

    candidates = [
        clone(methods[row.method]).set_params(**{row.parameter: row.value})
        for row in ours().itertuples()
    ]

    def script() -> list[tuple[float, float]]:
        held_out = partial(cross_val_predict, X=data.X, y=data.y, cv=folds, params=groups)
        return [accuracy_and_gap(data, held_out(candidate)) for candidate in candidates]

    def mean(figures: Any) -> str:
        return f"held-out mean {pair(np.mean(figures, axis=0))}"

    return [
        Entry("ours", ours, lambda table: mean(_figures(table))),
        Entry("cross_val_predict on our learners", script, mean),
    ]
