"""One small adapter for each peer. Each takes the data, and returns what the peer made of it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from .data import Data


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


def reduction(data: Data, criterion: str, bound: float, solver: str = "newton-cholesky") -> Any:
    """fairlearn's exponentiated gradient, with our bound in its terms (exact for two groups)."""
    from fairlearn import reductions

    moment = (
        reductions.EqualizedOdds if criterion == "equalized_odds" else reductions.DemographicParity
    )
    share = np.bincount(data.groups).max() / len(data.y)
    base = LogisticRegression(solver=solver, max_iter=1000)
    model = reductions.ExponentiatedGradient(base, moment(difference_bound=bound * share))
    return model.fit(data.X, data.y, sensitive_features=data.groups)


def lego(data: Data) -> Any:
    """scikit-lego's zero-covariance fit, without its penalty, which is not the squared norm."""
    from sklego.linear_model import DemographicParityClassifier

    model = DemographicParityClassifier(0.0, sensitive_cols=[0], penalty=None)
    return model.fit(np.column_stack([data.groups, data.X]), data.y)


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
