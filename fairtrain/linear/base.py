"""What the linear learners share: from a training set to a loss, and from a solution to a model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..core.design import Design, linear_scores
from ..core.estimator import ScoringClassifier
from ..core.features import (
    Features,
    completed,
    encode_with_nan,
    encoded_names,
    indicated,
    refuse_missing,
)
from ..core.notices import warn
from ..core.parameters import check_flags, check_integer, check_number
from ..core.training import Targets, TrainingSet, class_weights
from ..solvers.problem import LogLoss


@dataclass
class LinearTask:
    """A training set, read and encoded once, with the solver that a sweep keeps warm."""

    data: TrainingSet
    features: Features
    loss: LogLoss
    solver: Any = None

    @classmethod
    def of(cls, estimator: Any, data: TrainingSet) -> Self:
        features = data.features()
        by_class = class_weights(data, getattr(estimator, "class_weight", None))
        weight = data.targets.loss_weights(by_class)
        design = Design.of(features, bool(estimator.fit_intercept))
        if not design.width:
            raise ValueError("X has no usable columns, and fit_intercept is False.")
        design = design.compressed()
        return cls(data, features, LogLoss(design, data.targets.positive, weight, estimator.C))

    @property
    def design(self) -> Design:
        return self.loss.design

    @property
    def targets(self) -> Targets:
        return self.data.targets

    def tables(self, theta: np.ndarray) -> list[np.ndarray]:
        """The confusion tables of deciding by the sign of the scores."""
        return self.targets.tables(self.design.scores(theta) > 0)


class LinearClassifier(ScoringClassifier):
    """A logistic model. Solvers work with the log-odds of ``pos_label``; ``coef_`` does not."""

    C: float
    fit_intercept: bool
    tol: float
    max_iter: int

    def _check_parameters(self) -> None:
        check_number("C", self.C, 0, np.inf, ends="(]")
        check_number("tol", self.tol, 0, 1, ends="()")
        check_integer("max_iter", self.max_iter, 1)
        check_flags(fit_intercept=self.fit_intercept)

    def _store(self, task: LinearTask, theta: np.ndarray, n_iter: int, converged: bool) -> None:
        self._remember(task.data, task.features.schema)
        weights, intercept = task.design.to_coefficients(self._sign * theta)
        self.coef_, self.intercept_ = weights[None, :], np.array([intercept])
        self.n_iter_ = max(n_iter, 1)
        if not converged:
            warn(
                f"{type(self).__name__} stopped short of its optimum after {n_iter} iterations. "
                "Raise max_iter; or lower C, if columns are nearly collinear or separate the "
                "classes.",
                ConvergenceWarning,
            )

    @property
    def coef_names_(self) -> np.ndarray:
        """The name of each column of ``coef_``: the numeric columns, then ``column=level``."""
        self._check_fitted()
        return encoded_names(self._schema)

    def _log_odds(self, features: Features) -> np.ndarray:
        """A NaN shows in the scores, so rows without one take a single pass."""
        coefficients = self.coef_[0], self.intercept_[0]
        if not indicated(self._schema):
            with np.errstate(invalid="ignore"):
                scores = linear_scores(features, *coefficients)
                if np.isfinite(scores.sum()):
                    return scores
        refuse_missing(features := completed(features))
        return linear_scores(features, *coefficients)

    def _encode(self, X: Any) -> Features:
        if isinstance(X, Features):
            return X
        return encode_with_nan(self._feature_columns(X), self._schema)
