"""One small adapter for each library that is a peer. ``scripts`` has the jobs that none does."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import ThreadpoolController

from .data import Data, string_columns

_LIBRARIES = ThreadpoolController()
_TREE_PARAMETERS = (
    "n_estimators",
    "learning_rate",
    "num_leaves",
    "colsample_bytree",
    "reg_lambda",
    "min_child_samples",
)


def on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        return function(*arguments)


def encoder(strings: list[str], **options: Any) -> Any:
    """One-hot encodes the strings, and passes the numbers on."""
    step = (OneHotEncoder(handle_unknown="ignore", **options), strings)
    return make_column_transformer(step, remainder="passthrough", verbose_feature_names_out=False)


def logistic_model(X: Any, solver: str) -> Any:
    """scikit-learn's unconstrained model, behind a OneHotEncoder if there are strings."""
    model, strings = LogisticRegression(solver=solver, max_iter=1000), string_columns(X)
    return make_pipeline(encoder(strings), model) if strings else model


def logistic(data: Data, solver: str, weight: np.ndarray | None = None) -> Any:
    model = logistic_model(data.X, solver)
    step = "logisticregression__" if isinstance(model, Pipeline) else ""
    return model.fit(data.X, data.y, **{f"{step}sample_weight": weight})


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


def plain_booster(ours: Any, n_jobs: int = 0) -> Any:
    """LightGBM with our estimator's tree parameters and rounds."""
    from lightgbm import LGBMClassifier

    parameters = {name: getattr(ours, name) for name in _TREE_PARAMETERS}
    # With n_jobs=0 it takes as many threads as OpenMP is allowed, as ours does.
    return LGBMClassifier(**parameters, n_jobs=n_jobs, verbose=-1)


def lightgbm(data: Data, ours: Any, n_jobs: int = 0) -> Any:
    return plain_booster(ours, n_jobs).fit(data.X, data.y)


def as_grown(fitted: Any, n_trees: int) -> Any:
    """Our booster with ``n_trees``, and with the settings that its fit chose from the data."""
    chosen = fitted.booster_.params
    return clone(fitted).set_params(
        n_estimators=n_trees,
        num_leaves=chosen["num_leaves"],
        colsample_bytree=chosen["feature_fraction"],
        min_child_samples=chosen["min_data_in_leaf"],
    )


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


def metric_frame(y: np.ndarray, decisions: np.ndarray, groups: Any, draws: int) -> Any:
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
