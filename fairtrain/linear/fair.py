"""Logistic regression under a bound in the reported metric."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..core.bounded import Attempt, BoundedMixin
from ..core.bounds import Bound
from ..core.certify import certification_split
from ..core.criteria import Criterion
from ..core.design import linear_scores
from ..core.features import Features
from ..core.stored import public
from ..core.training import Targets, class_weights
from ..solvers.cells import Cells
from ..solvers.rates import RateFit, RateSolver
from .base import LinearClassifier, LinearTask


@dataclass
class _Task:
    """The rows to fit on and, under ``confidence``, the rows set aside."""

    fitting: LinearTask
    held_out: tuple[Features, Targets] | None


@public("fairtrain")
class FairLogisticRegression(BoundedMixin, LinearClassifier):
    """One deterministic linear model whose decisions meet a bound in the metric you report.

    After ``fit``, ``parity_difference`` and ``parity_ratio`` of ``predict`` on the training rows
    meet the bound; otherwise ``fit`` raises ``BoundNotMetError``. If plain logistic regression
    meets it, that model is returned. ``predict`` needs no group.

    Parameters
    ----------
    criterion : str or list of str, default="demographic_parity"
        Which rates to hold equal; any of the seven criteria.
    max_difference : float, optional
        The largest allowed gap between the highest and the lowest group. 0.02 if neither bound is
        given.
    min_ratio : float, optional
        The smallest allowed ratio of the lowest group's rate to the highest's. 0.8 under
        demographic parity is the four-fifths rule.
    confidence : float, optional
        Promise the bound for the population instead of the training rows, with this probability.
        40% of the rows are set aside to certify it.
    threshold : float, default=0.5
        ``predict`` gives ``pos_label`` above this probability, and the bound is on those decisions.
    C : float, default=1.0
        The inverse strength of the L2 penalty, as in scikit-learn; ``np.inf`` for none.
    class_weight : dict or "balanced", optional
        Weights of the classes in the loss. They do not enter the bound.
    fit_intercept : bool, default=True
    tol : float, default=1e-9
        The relative tolerance of the unconstrained fit.
    max_iter : int, default=500
    random_state : int, RandomState or None, default=0
        Seeds the split for ``confidence``; nothing else is random.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_encoded_features)
        In the log-odds of ``classes_[1]``. ``coef_names_`` names the columns.
    intercept_ : ndarray of shape (1,)
    train_difference_, train_ratio_ : float
        The gaps on the rows that the coefficients were fitted to. The ratio is NaN if the labels
        leave ``pos_label`` open.
    classes_, pos_label_, n_iter_, n_features_in_, feature_names_in_
    """

    def __init__(
        self,
        criterion: Criterion = "demographic_parity",
        max_difference: float | None = None,
        min_ratio: float | None = None,
        *,
        confidence: float | None = None,
        threshold: float = 0.5,
        C: float = 1.0,
        class_weight: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        max_iter: int = 500,
        random_state: Any = 0,
        sensitive_columns: Any = None,
        use_sensitive_columns: bool = False,
        intersectional: bool = True,
        missing_groups: str = "raise",
        pos_label: Any = None,
    ) -> None:
        self.criterion = criterion
        self.max_difference = max_difference
        self.min_ratio = min_ratio
        self.confidence = confidence
        self.threshold = threshold
        self.C = C
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.sensitive_columns = sensitive_columns
        self.use_sensitive_columns = use_sensitive_columns
        self.intersectional = intersectional
        self.missing_groups = missing_groups
        self.pos_label = pos_label

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_bound()

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> _Task:
        data, held = self._read(X, y, sample_weight, sensitive_features), None
        if self.confidence is not None:
            data, held = map(data.take, certification_split(data.targets, self.random_state))
        task = LinearTask.of(self, data)
        by_class = class_weights(data, self.class_weight)
        task.solver = RateSolver(
            task.loss, Cells(task.targets), self.threshold, by_class, self.tol, self.max_iter
        )
        if held is None:
            return _Task(task, None)
        return _Task(task, (held.encode(task.features.schema), held.targets))

    def _fit(self, prepared: _Task) -> None:
        task = prepared.fitting
        self._remember(task.data, task.features.schema)
        fit, (self.train_difference_, self.train_ratio_) = self._meet_bound(
            partial(self._attempt, task), partial(self._decide, task), prepared.held_out
        )
        self._store(task, fit.theta, fit.n_iter, fit.converged)

    def _attempt(self, task: LinearTask, bound: Bound) -> Attempt[RateFit]:
        # A search among single rows only fits their noise, which certification would not keep.
        fit = task.solver.solve(bound, thorough=self.confidence is None)
        tables = task.targets.tables(self._decide(task, fit, task.features))
        return Attempt(fit, "the training rows", task.targets, tables, task.solver.free_tables)

    def _decide(self, task: LinearTask, fit: RateFit, features: Features) -> np.ndarray:
        """Who gets ``pos_label``, by the very arithmetic of ``predict``."""
        log_odds = linear_scores(features, *task.design.to_coefficients(self._sign * fit.theta))
        return self._selects(log_odds)

    def _unconstrained_tables(self, prepared: _Task) -> list[np.ndarray]:
        return prepared.fitting.solver.free_tables
