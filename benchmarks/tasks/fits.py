"""One fit of ours, beside the peers' fits."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter

from fairtrain import CovarianceLogisticRegression
from fairtrain.baselines import GroupThresholdClassifier

from .. import peers
from ..data import Data, string_columns
from ..timing import Entry, Task
from .quality import objective, of_model

Peers = Callable[[Data, Any], list[Entry]]


def fit(estimator: Any, data: Data) -> Any:
    takes_groups = has_fit_parameter(estimator, "sensitive_features")
    return estimator.fit(
        data.X, data.y, **{"sensitive_features": data.groups} if takes_groups else {}
    )


def fitting(estimator: Any, against: Peers) -> Task:
    def entries(data: Data) -> list[Entry]:
        by_objective = against in (reference_solver, cvxpy_model)
        quality = objective if by_objective else of_model(data, estimator)
        return [Entry("ours", partial(fit, estimator, data), quality), *against(data, estimator)]

    return entries


def _each_solver(peer: Callable[..., Any], prefix: str, data: Data, estimator: Any) -> list[Entry]:
    """``peer`` with each of scikit-learn's solvers, at their default tolerance."""
    solvers = ["lbfgs"] + ["newton-cholesky"] * (data.X.shape[1] <= 2000 and len(data.y) <= 10**6)
    # NumPy's and SciPy's BLAS threads can fight, so one thread is often its best setting.
    return [
        Entry(prefix + name + label, partial(on, peer, data, name), of_model(data, estimator))
        for name in solvers
        for label, on in (("", operator.call), (", 1 thread", peers.on_one_thread))
    ]


def unconstrained(data: Data, estimator: Any) -> list[Entry]:
    return _each_solver(peers.logistic, "", data, estimator)


def reweighing(data: Data, estimator: Any) -> list[Entry]:
    """AIF360's weights, for which it reads the groups from an index, and then the fit."""
    from aif360.sklearn.preprocessing import Reweighing

    def run(data: Data, solver: str) -> Any:
        _, weight = Reweighing().fit_transform(pd.DataFrame(index=data.groups), data.y)
        return peers.logistic(data, solver, weight)

    return _each_solver(run, "AIF360, ", data, estimator)


def reference_solver(data: Data, estimator: Any) -> list[Entry]:
    reference = clone(estimator).set_params(solver="cvxpy", max_iter=100)
    name = "cvxpy" if estimator.criterion == "demographic_parity" else "dccp"
    return [Entry(name, partial(fit, reference, data), objective)]


def cvxpy_model(data: Data, estimator: Any) -> list[Entry]:
    run = partial(peers.groupless_in_cvxpy, data, estimator)
    return [Entry("cvxpy", run, lambda value: f"objective {value:.7f}")]


def lego(data: Data, estimator: Any) -> list[Entry]:
    with_groups = data.with_group_column()
    return [
        Entry("scikit-lego", partial(peers.lego, with_groups), of_model(with_groups, estimator))
    ]


def reduction(data: Data, estimator: Any) -> list[Entry]:
    """fairlearn takes no strings, so it is handed the columns ready encoded."""
    dense = data.stored_as("dense")
    run = partial(peers.reduction, dense, estimator.criterion, 0.02)
    solvers = ["newton-cholesky"] + ["lbfgs"] * (len(data.y) < 10_000)  # it is slower on Adult
    return [
        Entry(f"fairlearn, {name}", partial(run, name), of_model(dense, estimator))
        for name in solvers
    ]


def plain_fit(data: Data, estimator: Any) -> list[Entry]:
    plain = CovarianceLogisticRegression()
    return [Entry("our covariance fit", partial(fit, plain, data), of_model(data, plain))]


def two_groups(data: Data, estimator: Any) -> list[Entry]:
    halves = data.in_two_groups()
    return [
        Entry("ours, 2 groups", partial(fit, clone(estimator), halves), of_model(halves, estimator))
    ]


def optbinning_scorecard(data: Data, **binning: Any) -> Any:
    from optbinning import BinningProcess, Scorecard

    names = list(data.X)
    process = BinningProcess(
        names,
        categorical_variables=string_columns(data.X),
        binning_fit_params=dict.fromkeys(names, binning),
    )
    return Scorecard(process, LogisticRegression(solver="newton-cholesky")).fit(data.X, data.y)


def optbinning(data: Data, estimator: Any) -> list[Entry]:
    return [Entry("optbinning", partial(optbinning_scorecard, data), of_model(data, estimator))]


def lightgbm(data: Data, estimator: Any) -> list[Entry]:
    return [
        Entry(name, partial(peers.lightgbm, data, estimator, n_jobs), of_model(data, estimator))
        for name, n_jobs in (("LightGBM", 0), ("LightGBM, 1 thread", 1))
    ]


def lightgbm_as_grown(data: Data, estimator: Any) -> list[Entry]:
    """Ours stops early. LightGBM is told the rounds, and need not search for them."""
    fitted = fit(estimator, data)
    return lightgbm(data, peers.as_grown(fitted, fitted.n_estimators_))


def boosted_reduction(data: Data, estimator: Any) -> list[Entry]:
    run = partial(
        peers.reduction, data, estimator.criterion, 0.02, base=peers.plain_booster(estimator)
    )
    return [Entry("fairlearn, LightGBM", run, of_model(data, estimator))]


def wrapped_reduction(data: Data, estimator: Any) -> list[Entry]:
    run = partial(peers.reduction, data, estimator.criterion, 0.02, base=estimator.estimator)
    return [Entry("fairlearn, the same model", run, of_model(data, estimator))]


def wrapped_alone(data: Data, estimator: Any) -> list[Entry]:
    return [
        Entry("the model alone", partial(fit, estimator.estimator, data), of_model(data, estimator))
    ]


def thresholds(data: Data) -> list[Entry]:
    scorer = peers.logistic(data, "lbfgs")
    ours = GroupThresholdClassifier(FrozenEstimator(scorer), max_difference=0.0)
    return [
        Entry("ours", partial(fit, ours, data), of_model(data, ours)),
        Entry("fairlearn", partial(peers.threshold_optimizer, data, scorer), of_model(data, ours)),
    ]
