"""One small adapter for each peer. Each takes the data, and returns what the peer made of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import ThreadpoolController

from .data import Data

_LIBRARIES = ThreadpoolController()


def on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        return function(*arguments)


def logistic(data: Data, solver: str) -> Any:
    """scikit-learn's unconstrained fit, behind a OneHotEncoder if there are strings."""
    model = LogisticRegression(solver=solver, max_iter=1000)
    if hasattr(data.X, "columns"):
        head = data.X.head(1)
        head = head if isinstance(head, pd.DataFrame) else head.to_pandas()
        strings = head.select_dtypes(exclude="number").columns.tolist()
        encoder = OneHotEncoder(handle_unknown="ignore")
        model = make_pipeline(
            make_column_transformer((encoder, strings), remainder="passthrough"), model
        )
    return model.fit(data.X, data.y)


def reduction(
    data: Data, criterion: str, bound: float, solver: str = "newton-cholesky", base: Any = None
) -> Any:
    """fairlearn's exponentiated gradient, with our bound in its terms (exact for two groups)."""
    from fairlearn import reductions

    moment = (
        reductions.EqualizedOdds if criterion == "equalized_odds" else reductions.DemographicParity
    )
    share = np.bincount(data.groups).max() / len(data.y)
    base = LogisticRegression(solver=solver, max_iter=1000) if base is None else base
    model = reductions.ExponentiatedGradient(base, moment(difference_bound=bound * share))
    return model.fit(data.X, data.y, sensitive_features=data.groups)


def lego(data: Data) -> Any:
    """scikit-lego's fit with the group in column 0, and no penalty: its own is not squared."""
    from sklego.linear_model import DemographicParityClassifier

    model = DemographicParityClassifier(0.0, sensitive_cols=[0], penalty=None)
    return model.fit(data.X, data.y)


def plain_booster(ours: Any) -> Any:
    """LightGBM with our estimator's tree parameters and rounds."""
    from lightgbm import LGBMClassifier

    shared = ours.get_params().keys() & {"n_estimators", "learning_rate", "num_leaves"}
    parameters = {name: getattr(ours, name) for name in shared}
    return LGBMClassifier(**{k: v for k, v in parameters.items() if v is not None}, verbose=-1)


def lightgbm(data: Data, ours: Any) -> Any:
    return plain_booster(ours).fit(data.X, data.y)


def groupless_in_cvxpy(data: Data, ours: Any) -> float:
    """The optimal value of the robust or the Lipschitz problem."""
    import cvxpy as cp

    n_rows, w, b = len(data.y), cp.Variable(data.X.shape[1]), cp.Variable()
    losses = cp.logistic(cp.multiply(1 - 2 * data.y, data.X @ w + b))
    if hasattr(ours, "min_group_share"):
        eta, factor = cp.Variable(), np.sqrt((2 * (1 / ours.min_group_share - 1) ** 2 + 1) * n_rows)
        total, constraints = factor * cp.norm(cp.pos(losses - eta)) + n_rows * eta, []
    else:
        dual_norm = cp.norm(cp.multiply(w, ours.metric_**-0.5))
        total, constraints = cp.sum(losses), [dual_norm <= 4 * ours.lipschitz_bound]
    problem = cp.Problem(cp.Minimize(total + cp.sum_squares(w) / 2), constraints)
    return problem.solve(solver="CLARABEL", max_step_fraction=0.9) / n_rows


def threshold_optimizer(data: Data, scorer: Any) -> Any:
    from fairlearn.postprocessing import ThresholdOptimizer

    model = ThresholdOptimizer(estimator=scorer, prefit=True, predict_method="predict_proba")
    return model.fit(data.X, data.y, sensitive_features=data.groups)


def metric_frame(y: np.ndarray, decisions: np.ndarray, groups: np.ndarray, draws: int) -> Any:
    """fairlearn's table of three rates by group; an audit of ours has eight."""
    from fairlearn import metrics

    rates = (metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate)
    intervals = (
        {"n_boot": draws, "ci_quantiles": [0.025, 0.975], "random_state": 0} if draws else {}
    )
    return metrics.MetricFrame(
        metrics={rate.__name__: rate for rate in rates},
        y_true=y,
        y_pred=decisions,
        sensitive_features=groups,
        **intervals,
    )
