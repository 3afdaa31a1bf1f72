"""Zafar's covariance-constrained logistic regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.learner import NEEDS_GROUPS
from ..data.columns import Column, Columns, Label
from ..data.groups import GroupSize
from ..data.schema import encoded_names
from ..data.tables import GroupData, Table
from ..exceptions import BoundNotMetError
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import Criterion, Rate, is_symmetric, rates_of
from ..parity.diagnostics import check_comparable, may_be_useless, reported_gaps, warn_if_useless
from ..utils.notices import warn
from ..utils.parameters import check_choice, check_flags, check_number
from .base import LinearClassifier, LinearRows
from .covariance_problem import Covariances
from .covariance_solver import CovarianceFit, CovarianceSolver
from .cvxpy_reference import CvxpySolver

# Each solver, and how far beyond the bound its own tolerances may leave a covariance.
_SOLVERS: dict[str, tuple[type[CovarianceSolver | CvxpySolver], float]] = {
    "newton": (CovarianceSolver, 1e-8),
    "cvxpy": (CvxpySolver, 1e-6),
}


@dataclass(frozen=True)
class CovarianceTraining:
    """The rows and the solver of either of Zafar's forms."""

    rows: LinearRows
    rates: Sequence[Rate]
    solver: CovarianceSolver | CvxpySolver

    def report(self, fit: CovarianceFit) -> tuple[float, float, float]:
        """The largest covariance, the difference and the ratio; with a warning if they mislead."""
        objective = self.rows.objective
        sample, scores = objective.design.scored(fit.theta)
        if self.solver.covariances.rest_on_outliers(sample, scores, fit.covariances):
            warn(
                "The covariance is this small only because a few rows were given enormous scores, "
                "which does nothing for the groups' rates. Some rare category or outlier separates "
                "the classes: lower C, or merge rare categories."
            )
        tables = sample.tables(scores > 0)
        if may_be_useless(tables[0], objective.costs):
            free = self.rows.tables(self.solver.rough_unconstrained())
            warn_if_useless(tables[0], free[0], objective.costs, self.rows.penalty_advice())
        return float(np.abs(fit.covariances).max()), *reported_gaps(sample, tables, self.rates)


@dataclass(repr=False, eq=False)
class CovarianceLogisticRegression(LinearClassifier):
    """Logistic regression with a bound on the covariance between group and score.

    The method of Zafar, Valera, Gomez Rodriguez and Gummadi (2017). The covariance is a proxy:
    even at zero the groups' rates differ. To bound the rates, use ``FairLogisticRegression``.

    Parameters
    ----------
    criterion : str or list of str, default="demographic_parity"
        Any criterion but ``"predictive_parity"`` and ``"sufficiency"``. Error rates bound the
        covariance with ``min(0, y * score)``, which is not convex; the result is a local optimum.
    max_covariance : float, default=0.0
        The bound on the size of each group's covariance. ``np.inf`` removes it.
    relative : bool, default=False
        Read ``max_covariance`` as a share of the unconstrained model's largest covariance for the
        same rate.
    C : float, default=1.0
        The inverse strength of the L2 penalty, as in scikit-learn; ``np.inf`` for none.
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the probability of ``pos_label`` must not fall as a column of ``X`` rises, -1 where
        it must not rise, and 0 elsewhere. A dict names the columns.
    solver : {"newton", "cvxpy"}, default="newton"
        ``"cvxpy"`` is a slow reference. It uses dccp for error rates.
    class_weight : dict or "balanced", optional
        Weights of the classes in the loss. They do not enter the bound.
    fit_intercept : bool, default=True
    warm_start : bool, default=False
        Start from the last fit's coefficients, if the columns are the same.
    tol : float, default=1e-9
        Stop when this share of the objective is left to gain.
    max_iter : int, default=500
    min_group_size : int or float, optional
        Rows, or a share of them. Smaller groups stay in the loss and out of the gap, and are listed
        in ``left_out_groups_``.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_encoded_features)
        In the log-odds of ``classes_[1]``. ``coef_names_`` names the columns.
    intercept_ : ndarray of shape (1,)
    covariance_ : float
        The largest size of a covariance on the training rows.
    train_difference_, train_ratio_ : float
        ``parity_difference`` and ``parity_ratio`` on the training rows. The ratio is NaN if the
        labels leave ``pos_label`` open.
    objective_ : float
        The mean log loss with its penalty.
    classes_, pos_label_, n_iter_, n_features_in_, feature_names_in_

    See Also
    --------
    MinimumCovarianceLogisticRegression : Bound the loss instead.

    References
    ----------
    Zafar, Valera, Gomez Rodriguez and Gummadi, "Fairness constraints", AISTATS 2017, and
    "Fairness beyond disparate treatment and disparate impact", WWW 2017.

    Examples
    --------
    >>> X, y, group = [[0], [1], [2], [3]], [0, 1, 0, 1], [0, 1, 1, 0]
    >>> CovarianceLogisticRegression().fit(X, y, sensitive_features=group).covariance_ < 1e-8
    True
    """

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    sweep_parameters = ("max_covariance",)

    criterion: Criterion = "demographic_parity"
    max_covariance: float = 0.0
    _: KW_ONLY
    relative: bool = False
    C: float = 1.0
    monotone_constraints: Any = None
    solver: str = "newton"
    class_weight: ClassWeight = None
    fit_intercept: bool = True
    warm_start: bool = False
    tol: float = 1e-9
    max_iter: int = 500
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"
    min_group_size: GroupSize = None
    pos_label: Label = None

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> CovarianceTraining:
        """Read the rows: the part of ``fit`` that a sweep shares."""
        check_choice("solver", self.solver, list(_SOLVERS))
        check_flags(relative=self.relative, warm_start=self.warm_start)
        rates = rates_of(self.criterion)
        if any(rate.conditions_on_decisions for rate in rates):
            raise ValueError(
                f"criterion={self.criterion!r} compares precision, which has no covariance form. "
                "Use FairLogisticRegression, which takes every criterion."
            )
        needs_pos_label = not is_symmetric(rates) or self.monotone_constraints is not None
        sample = self._read(
            X, sample_weight, needs_pos_label, y=y, sensitive_features=sensitive_features
        )
        check_comparable(sample, rates)
        rows = self._rows(sample, Costs.read(sample, 0.5, self.class_weight))
        covariances = Covariances.of(rows.objective.design, rates)
        solver = _SOLVERS[self.solver][0](rows.objective, covariances, self.tol, self.max_iter)
        return CovarianceTraining(rows, rates, solver)

    def fit_prepared(self, prepared: CovarianceTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        check_number("max_covariance", self.max_covariance, 0)
        solver, start = prepared.solver, self._start(prepared.rows)
        sizes = np.full(len(solver.covariances.keys), float(self.max_covariance))
        if self.relative and self.max_covariance < np.inf:
            sizes *= solver.covariances.largest_of_each_rate(
                solver.unconstrained(start).covariances
            )
        fit = solver.solve(sizes, start)
        excess = np.abs(fit.covariances) - sizes
        if not excess.max() <= _SOLVERS[self.solver][1]:
            worst = excess.argmax()
            raise BoundNotMetError(
                f"The {self.solver} solver ended at a covariance of "
                f"{abs(fit.covariances[worst]):.3g}, above the bound of {sizes[worst]:.3g}. "
                "Raise max_iter or max_covariance."
            )
        self._store(prepared.rows, fit.theta, fit.n_iter, fit.converged)
        self.covariance_, self.train_difference_, self.train_ratio_ = prepared.report(fit)
        self.objective_ = fit.objective
        return self

    def _needs_all_rows(self) -> str:
        if self.solver == "cvxpy":
            return 'solver="cvxpy"'
        is_hinged = any(rate.reads_labels for rate in rates_of(self.criterion))
        return f"the covariance form of criterion={self.criterion!r}" * is_hinged

    def _start(self, rows: LinearRows) -> np.ndarray | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        if not np.array_equal(self.coef_names_, encoded_names(rows.features.schema)):
            return None
        return rows.sample.sign * rows.objective.design.from_coefficients(
            self.coef_[0], self.intercept_[0]
        )

    def default_sweep(self, prepared: CovarianceTraining, n_points: int) -> tuple[str, list[float]]:
        """The bound, in even steps from the unconstrained covariance to 0."""
        shares = np.linspace(1, 0, n_points)
        if self.relative:
            return "max_covariance", shares.tolist()
        largest = np.abs(prepared.solver.unconstrained().covariances).max()
        return "max_covariance", [np.inf, *(shares[1:] * largest).tolist()]
