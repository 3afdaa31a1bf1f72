"""Least squares under a bound at every cut-off of the predictions."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.bounded import meet_bound
from ..base.bounded_regressor import BoundedRegressor, warn_if_little_is_explained
from ..base.learner import lazy_on_dask
from ..data.columns import Column, Columns
from ..data.design import Design, linear_scores
from ..data.features import Features
from ..data.groups import GroupSize
from ..data.tables import GroupData, Table
from ..optimize.deviance import Deviance
from ..optimize.objective import Objective
from ..optimize.order import Order
from ..optimize.rate_solver import RateFit, RateSolver
from ..parity.certify import set_aside
from ..parity.cutoffs import FAINT_SPREAD
from ..parity.policy import Constraints
from ..utils.parameters import Seed, check_integer, check_number
from .base import LinearModel, LinearRows
from .fair import LinearTraining


@dataclass(frozen=True)
class LeastSquaresTraining(LinearTraining):
    """Its scores are the very predictions, standardised."""

    loss: Deviance

    def coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, float]:
        """In the units of y, and with its mean."""
        design, loss = self.solver.design, self.loss
        if (scores := design.scores(theta)).std() < FAINT_SPREAD:
            return np.zeros(design.n_features), loss.origin
        weights, intercept = design.to_coefficients(self.rows.objective.order.enforced(theta))
        intercept += loss.shift_to_mean(scores, self.sample)
        return loss.unit * weights, loss.origin + loss.unit * intercept

    def _log_odds(self, fit: RateFit, features: Features) -> np.ndarray:
        predictions = linear_scores(features, *self.coefficients(fit.theta))
        return (predictions - self.loss.origin) / self.loss.unit


@dataclass(repr=False, eq=False)
class FairLinearRegression(BoundedRegressor, LinearModel):
    """One linear model whose predictions are distributed alike in all groups, to within a bound.

    After ``fit``, ``score_difference`` of ``predict`` on the training rows is at most
    ``max_difference``, and the mean prediction is the mean of ``y``. If ridge regression meets the
    bound, that model is returned. ``predict`` needs no group.

    Parameters
    ----------
    max_difference : float, optional
        The largest gap allowed between two groups' shares above any one cut-off. By default 0.05.
    constraints : list of Parity, optional
        Several requirements at once, in place of ``max_difference``. Each holds at every cut-off,
        unless it lists the favourable shares at which it does, as a ``min_ratio`` must.
    favorable : {"high", "low"}, optional
        The predictions that people want: high pay, or a low price. A requirement with listed
        ``cutoffs`` or a ``reference`` needs it.
    min_group_size : int or float, optional
        Rows, or a share of them. Smaller groups stay in the loss, and out of the gap.
    confidence : float, optional
        Promise the bound for the population instead of the training rows, with this probability.
        40% of the rows are set aside to certify it.
    alpha : float, default=1.0
        The strength of the L2 penalty, as in scikit-learn's ``Ridge``; 0 for none.
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the prediction must not fall as a column of ``X`` rises, -1 where it must not rise,
        and 0 elsewhere. A dict names the columns.
    tol : float, default=1e-9
        The relative tolerance of the unconstrained fit.
    max_iter : int, default=500
    random_state : int, RandomState or None, default=0
        Seeds the split for ``confidence``; nothing else is random.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        ``coef_names_`` names the columns.
    intercept_ : float
    train_difference_ : float
        The largest gap at any bounded cut-off, on the rows that the coefficients were fitted to.
    requirements_ : DataFrame
        Each requirement by name, with its limits, its gaps and the groups that were left out.
    n_iter_, n_features_in_, feature_names_in_

    See Also
    --------
    FairGradientBoostingRegressor : The same bound with boosted trees.
    fairtrain.metrics.score_difference : The gap that is bounded.

    References
    ----------
    Agarwal, Dudík and Wu (2019), "Fair regression", for parity at every cut-off.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, age = german.data.copy(), german.sensitive_features["age_group"]
    >>> amount = X.pop("credit_amount")
    >>> model = FairLinearRegression(max_difference=0.05).fit(X, amount, sensitive_features=age)
    >>> model.train_difference_ <= 0.05
    True
    """

    max_difference: float | None = None
    _: KW_ONLY
    constraints: Constraints = None
    favorable: str | None = None
    min_group_size: GroupSize = None
    confidence: float | None = None
    alpha: float = 1.0
    monotone_constraints: Any = None
    tol: float = 1e-9
    max_iter: int = 500
    random_state: Seed = 0
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"

    _stronger_penalty = "raise alpha"

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> LeastSquaresTraining:
        """Read the rows, and fit without the bound: the part of ``fit`` that a sweep shares."""
        check_number("alpha", self.alpha, 0, ends="[)")
        check_number("tol", self.tol, 0, 1, ends="()")
        check_integer("max_iter", self.max_iter, 1)
        sample, bounds = self._read_for_policy(
            X, sample_weight, y=y, sensitive_features=sensitive_features
        )
        sample, held_out = set_aside(sample, self.confidence, self.random_state)
        features, loss = sample.features(), Deviance.of(sample)
        design = Design.of(features, True, sample.outcomes).compressed()
        order = Order.of_signs(self._directions(features.schema))
        C = 1 / self.alpha if self.alpha else np.inf
        objective = Objective(design, C, loss=loss, order=order)
        settings: dict[str, Any] = {"tol": self.tol, "max_iter": self.max_iter, "shrinks": True}
        solver = RateSolver(objective, bounds.cutoffs, **settings)
        return LeastSquaresTraining(LinearRows(sample, features, objective), solver, held_out, loss)

    def fit_prepared(self, prepared: LeastSquaresTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        bounds, hint = self._policy().on(prepared.sample), prepared.rows.penalty_advice()
        met = meet_bound(prepared, bounds, self.confidence, hint)
        assert met.log_odds is not None
        free = prepared.solver.design.scores(prepared.solver.free.start.theta)
        warn_if_little_is_explained(prepared.loss, met.sample, met.log_odds, free, bounds, hint)
        self._remember(prepared.sample, prepared.rows.schema)
        self.coef_, self.intercept_ = prepared.coefficients(met.model.theta)
        self._store_iterations(met.model.n_iter, met.model.converged)
        self._requirements = bounds.report(met.sample, met.tables)
        self.train_difference_ = bounds.gaps(met.tables)[0]
        return self

    @lazy_on_dask
    def predict(self, X: Table) -> np.ndarray:
        """Each row's prediction."""
        return self._scores(self.encode(X), self.coef_, self.intercept_)
