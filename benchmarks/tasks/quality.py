"""The quality figures that several tasks share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fairtrain.baselines import GroupThresholdClassifier
from fairtrain.metrics import parity_difference

from ..data import Data


def accuracy_and_gap(
    data: Data, decisions: np.ndarray, criterion: str = "demographic_parity"
) -> tuple[float, float]:
    gap = parity_difference(data.y, decisions, sensitive_features=data.groups, criterion=criterion)
    return float(np.mean(decisions == data.y)), gap


def pair(figures: Any) -> str:
    return "{:.3f} / {:.3f}".format(*figures)


def of_model(data: Data, estimator: Any) -> Callable[[Any], str]:
    """Training accuracy and gap, under the criterion of ``estimator``."""
    criterion = getattr(estimator, "criterion", "demographic_parity")

    def describe(model: Any) -> str:
        needs_group = isinstance(model, GroupThresholdClassifier) or hasattr(
            model, "interpolated_thresholder_"
        )
        options = {"sensitive_features": data.groups} if needs_group else {}
        if type(model).__module__.startswith("fairlearn"):  # its decisions are drawn by lot
            options["random_state"] = 0
        return pair(accuracy_and_gap(data, model.predict(data.X, **options), criterion))

    return describe


def objective(model: Any) -> str:
    return f"objective {model.objective_:.7f}"
