"""What is timed. Each function turns data into our entry followed by the peers'."""

import operator
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_predict
from sklearn.utils.validation import has_fit_parameter

import fairtrain
from fairtrain import CovarianceLogisticRegression
from fairtrain.baselines import GroupThresholdClassifier
from fairtrain.metrics import parity_difference

from . import peers
from .data import Data
from .report import results_folder
from .timing import Entry

Task = Callable[[Data], list[Entry]]
Peers = Callable[[Data, Any], list[Entry]]


def _fit(estimator: Any, data: Data) -> Any:
    takes_groups = has_fit_parameter(estimator, "sensitive_features")
    return estimator.fit(
        data.X, data.y, **{"sensitive_features": data.groups} if takes_groups else {}
    )


def _quality(data: Data, estimator: Any) -> Callable[[Any], str]:
    """Training accuracy and gap, under the criterion of ``estimator``."""
    criterion = getattr(estimator, "criterion", "demographic_parity")

    def describe(model: Any) -> str:
        needs_group = isinstance(model, GroupThresholdClassifier) or hasattr(
            model, "interpolated_thresholder_"
        )
        decisions = model.predict(
            data.X, **{"sensitive_features": data.groups} if needs_group else {}
        )
        gap = parity_difference(
            data.y, decisions, sensitive_features=data.groups, criterion=criterion
        )
        return f"{np.mean(decisions == data.y):.3f} / {gap:.3f}"

    return describe


def _objective(model: Any) -> str:
    return f"objective {model.objective_:.7f}"


def fitting(estimator: Any, against: Peers) -> Task:
    def entries(data: Data) -> list[Entry]:
        by_objective = against in (reference_solver, cvxpy_model)
        quality = _objective if by_objective else _quality(data, estimator)
        return [Entry("ours", partial(_fit, estimator, data), quality), *against(data, estimator)]

    return entries


def unconstrained(data: Data, estimator: Any) -> list[Entry]:
    """scikit-learn's solvers at their default tolerance, with no bound."""
    solvers = ["lbfgs"] + ["newton-cholesky"] * (data.X.shape[1] <= 2000 and len(data.y) <= 10**6)
    # NumPy's and SciPy's BLAS threads can fight, so one thread is often its best setting.
    return [
        Entry(name + label, partial(on, peers.logistic, data, name), _quality(data, estimator))
        for name in solvers
        for label, on in (("", operator.call), (", 1 thread", peers.on_one_thread))
    ]


def reference_solver(data: Data, estimator: Any) -> list[Entry]:
    reference = clone(estimator).set_params(solver="cvxpy", max_iter=100)
    name = "cvxpy" if estimator.criterion == "demographic_parity" else "dccp"
    return [Entry(name, partial(_fit, reference, data), _objective)]


def cvxpy_model(data: Data, estimator: Any) -> list[Entry]:
    run = partial(peers.groupless_in_cvxpy, data, estimator)
    return [Entry("cvxpy", run, lambda value: f"objective {value:.7f}")]


def lego(data: Data, estimator: Any) -> list[Entry]:
    with_groups = Data(np.column_stack([data.groups, data.X]), data.y, data.groups)
    return [
        Entry("scikit-lego", partial(peers.lego, with_groups), _quality(with_groups, estimator))
    ]


def reduction(data: Data, estimator: Any) -> list[Entry]:
    """fairlearn takes no strings, so it is handed the columns ready encoded."""
    dense = data.stored_as("dense")
    run = partial(peers.reduction, dense, estimator.criterion, 0.02)
    solvers = ["newton-cholesky"] + ["lbfgs"] * (len(data.y) < 10_000)  # it is slower on Adult
    return [
        Entry(f"fairlearn, {name}", partial(run, name), _quality(dense, estimator))
        for name in solvers
    ]


def plain_fit(data: Data, estimator: Any) -> list[Entry]:
    plain = CovarianceLogisticRegression()
    return [Entry("our covariance fit", partial(_fit, plain, data), _quality(data, plain))]


def two_groups(data: Data, estimator: Any) -> list[Entry]:
    halves = Data(data.X, data.y, (data.groups > np.median(data.groups)).astype(int))
    return [
        Entry(
            "ours, 2 groups", partial(_fit, clone(estimator), halves), _quality(halves, estimator)
        )
    ]


def lightgbm(data: Data, estimator: Any) -> list[Entry]:
    return [Entry("LightGBM", partial(peers.lightgbm, data, estimator), _quality(data, estimator))]


def boosted_reduction(data: Data, estimator: Any) -> list[Entry]:
    run = partial(
        peers.reduction, data, estimator.criterion, 0.02, base=peers.plain_booster(estimator)
    )
    return [Entry("fairlearn, LightGBM", run, _quality(data, estimator))]


def thresholds(data: Data) -> list[Entry]:
    scorer = peers.logistic(data, "lbfgs")
    ours = GroupThresholdClassifier(FrozenEstimator(scorer), max_difference=0.0)
    return [
        Entry("ours", partial(_fit, ours, data), _quality(data, ours)),
        Entry("fairlearn", partial(peers.threshold_optimizer, data, scorer), _quality(data, ours)),
    ]


def path(data: Data) -> list[Entry]:
    """The fits of one split of a frontier, without the scoring of held-out rows."""
    model, shares = CovarianceLogisticRegression(relative=True), np.linspace(1, 0, 20).tolist()

    def run() -> Any:
        return list(model._fit_path(data.X, data.y, "max_covariance", shares, None, data.groups))[
            -1
        ]

    single = partial(_fit, CovarianceLogisticRegression(), data)
    return [Entry("ours", run, _objective), Entry("one fit of ours", single, _objective)]


def frontier(estimator: Any) -> Task:
    def entries(data: Data) -> list[Entry]:
        run = partial(
            fairtrain.fairness_frontier, estimator, data.X, data.y, sensitive_features=data.groups
        )
        plain = peers.logistic(data, "newton-cholesky")
        refits = partial(cross_val_predict, plain, data.X, data.y)
        return [Entry("ours", run), Entry("20 unconstrained cross-validations", refits, repeats=20)]

    return entries


def predicting(estimator: Any, n_rows: int | None) -> Task:
    def entries(data: Data) -> list[Entry]:
        rows, models = (
            data.X[:n_rows],
            {"ours": _fit(estimator, data), "scikit-learn": peers.logistic(data, "lbfgs")},
        )
        return [Entry(name, partial(model.predict, rows)) for name, model in models.items()]

    return entries


def auditing(draws: int) -> Task:
    """MetricFrame's time is linear in its draws, so 200 are scaled up from ``draws``."""

    def entries(data: Data) -> list[Entry]:
        decisions = (data.X[:, 0] > 0).astype(int)

        def ours() -> Any:
            confidence = 0.95 if draws else None
            report = fairtrain.audit(
                data.y, decisions, sensitive_features=data.groups, confidence=confidence
            )
            return report.gaps, report.table

        theirs = partial(peers.metric_frame, data.y, decisions, data.groups, draws)
        return [
            Entry("ours", ours, lambda result: f"gap {np.ptp(result[1]['selection_rate']):.4f}"),
            Entry(
                "MetricFrame",
                theirs,
                lambda frame: f"gap {frame.difference()['selection_rate']:.4f}",
                200 / (draws + 1) if draws else 1,
            ),
        ]

    return entries


def metric(data: Data) -> list[Entry]:
    from fairlearn.metrics import demographic_parity_difference

    arguments = data.y, (data.X[:, 0] > 0).astype(int)
    functions = {"ours": parity_difference, "fairlearn": demographic_parity_difference}
    return [
        Entry(
            name, partial(function, *arguments, sensitive_features=data.groups), "gap {:.4f}".format
        )
        for name, function in functions.items()
    ]


_SCRIPTS = {
    "ours": """
from fairtrain import FairLogisticRegression
FairLogisticRegression().fit(X, y, sensitive_features=groups)""",
    "scikit-learn": """
from sklearn.linear_model import LogisticRegression
LogisticRegression(solver="newton-cholesky").fit(X, y)""",
}


def new_process(data: Data) -> list[Entry]:
    file = results_folder() / "new_process.npz"
    np.savez(file, X=data.X, y=data.y, groups=data.groups)
    loading = f"import numpy; X, y, groups = numpy.load({str(file)!r}).values()"
    return [
        Entry(name, partial(subprocess.run, [sys.executable, "-c", loading + script], check=True))
        for name, script in _SCRIPTS.items()
    ]
