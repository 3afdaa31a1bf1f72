"""Logistic regression under a bound in the reported metric."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.bounded import Attempt, checked_bound, meet_bound
from ..base.classifier import selects
from ..base.learner import NEEDS_GROUPS
from ..data.columns import Column, Columns, Label
from ..data.design import linear_scores
from ..data.features import Features
from ..data.sample import Sample
from ..data.tables import GroupData, Table
from ..optimize.rate_solver import RateFit, RateSolver
from ..parity.bound import Bound
from ..parity.certify import set_aside
from ..parity.constraints import tightened
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import Criterion
from ..parity.diagnostics import check_comparable, reported_gaps
from ..utils.parameters import Seed
from .base import LinearClassifier, LinearRows


@dataclass(frozen=True)
class LinearTraining:
    """The ``BoundedTraining`` of a linear model, whose bound is met on its own rows."""

    rows_name: ClassVar[str] = "the training rows"

    rows: LinearRows
    solver: RateSolver
    costs: Costs
    held_out: Sample | None

    def attempt(self, bound: Bound, share: float) -> Attempt[RateFit]:
        constraints = tightened(bound.constraints(self.solver.free_tables), share)
        # A lower temperature only fits the rows' noise, which certification would not keep.
        fit = self.solver.solve(constraints, thorough=self.held_out is None)
        sample, log_odds = self.rows.sample, self._log_odds(fit, self.rows.features)
        tables = sample.tables(selects(log_odds, sample.sign, self.costs))
        return Attempt(fit, sample, tables, self.solver.free_tables, sample.sign * log_odds)

    def held_out_decisions(self, model: RateFit) -> np.ndarray:
        log_odds = self._log_odds(model, self._held_out_features)
        return selects(log_odds, self.rows.sample.sign, self.costs)

    @cached_property
    def _held_out_features(self) -> Features:
        assert self.held_out is not None
        return self.held_out.encode(self.rows.features.schema)

    def _log_odds(self, fit: RateFit, features: Features) -> np.ndarray:
        coefficients = self.solver.design.to_coefficients(self.rows.sample.sign * fit.theta)
        return linear_scores(features, *coefficients)


@dataclass(repr=False, eq=False)
class FairLogisticRegression(LinearClassifier):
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

    See Also
    --------
    FairGradientBoostingClassifier : The same bound with boosted trees.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = FairLogisticRegression(min_ratio=0.95).fit(X, y, sensitive_features=age)
    >>> model.train_ratio_ >= 0.95
    True
    """

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    sweep_parameters = ("max_difference", "min_ratio")

    criterion: Criterion = "demographic_parity"
    max_difference: float | None = None
    min_ratio: float | None = None
    _: KW_ONLY
    confidence: float | None = None
    threshold: float = 0.5
    C: float = 1.0
    class_weight: ClassWeight = None
    fit_intercept: bool = True
    tol: float = 1e-9
    max_iter: int = 500
    random_state: Seed = 0
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"
    pos_label: Label = None

    def _bound(self) -> Bound:
        limits = self.criterion, self.max_difference, self.min_ratio
        return checked_bound(*limits, self.threshold, self.confidence)

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> LinearTraining:
        """Read the rows, and fit without the bound: the part of ``fit`` that a sweep shares."""
        bound = self._bound()
        needs_pos_label = bound.needs_pos_label or self.threshold != 0.5
        sample = self._read(
            X, sample_weight, needs_pos_label, y=y, sensitive_features=sensitive_features
        )
        check_comparable(sample, bound.rates)
        sample, held_out = set_aside(sample, self.confidence, self.random_state)
        costs = Costs.read(sample, self.threshold, self.class_weight)
        rows = self._rows(sample, costs)
        solver = RateSolver(rows.objective, tol=self.tol, max_iter=self.max_iter, shrinks=True)
        return LinearTraining(rows, solver, costs, held_out)

    def fit_prepared(self, prepared: LinearTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        bound = self._bound()
        met = meet_bound(prepared, bound, self.confidence, prepared.rows.penalty_advice())
        self._store(prepared.rows, met.model.theta, met.model.n_iter, met.model.converged)
        self.train_difference_, self.train_ratio_ = reported_gaps(
            met.sample, met.tables, bound.rates
        )
        return self

    def default_sweep(self, prepared: LinearTraining, n_points: int) -> tuple[str, list[float]]:
        """The bound, from none to a tight one."""
        return self._bound().sweep(prepared.solver.free_tables, n_points)
