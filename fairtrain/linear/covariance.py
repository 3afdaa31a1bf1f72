"""Zafar's covariance-constrained logistic regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.bounds import BoundNotMetError
from ..core.criteria import Criterion, Rate, is_symmetric, rates_of
from ..core.diagnostics import check_comparable, may_be_useless, reported_gaps, warn_if_useless
from ..core.estimator import GroupFitMixin
from ..core.features import encoded_names
from ..core.notices import warn
from ..core.parameters import check_choice, check_flags, check_number
from ..core.stored import public
from ..core.training import read_training_set
from ..solvers.cells import Cells
from ..solvers.covariance import Covariances, has_covariance_form
from ..solvers.reference import CvxpySolver
from ..solvers.zafar import CovarianceFit, CovarianceSolver
from .base import LinearClassifier, LinearTask

# Each solver, and how far beyond the bound its own tolerances may leave a covariance.
_SOLVERS = {"newton": (CovarianceSolver, 1e-8), "cvxpy": (CvxpySolver, 1e-6)}


class CovarianceModel(GroupFitMixin, LinearClassifier):
    """What both of Zafar's forms share."""

    def _read(
        self, arguments: Sequence[Any], rates: Sequence[Rate], solver: type, needs_pos_label: bool
    ) -> LinearTask:
        data = read_training_set(self, *arguments, needs_pos_label=needs_pos_label)
        task = LinearTask.of(self, data)
        cells = Cells(task.targets)
        check_comparable(task.targets, cells.tables(cells.totals), rates)
        covariances = Covariances.of(task.design, cells, rates)
        task.solver = solver(task.loss, covariances, self.tol, self.max_iter)
        return task

    def _store_fit(self, task: LinearTask, fit: CovarianceFit, rates: Sequence[Rate]) -> None:
        self._store(task, fit.theta, fit.n_iter, fit.converged)
        self.objective_ = fit.objective
        self.covariance_ = float(np.abs(fit.covariances).max())
        scores = task.design.scores(fit.theta)
        if task.solver.covariances.rest_on_outliers(scores, fit.covariances):
            warn(
                "The covariance is this small only because a few rows were given enormous scores, "
                "which does nothing for the groups' rates. Some rare category or outlier separates "
                "the classes: lower C, or merge rare categories."
            )
        tables = task.targets.tables(scores > 0)
        self.train_difference_, self.train_ratio_ = reported_gaps(self, tables, rates)
        if may_be_useless(tables[0]):
            warn_if_useless(tables[0], task.tables(task.solver.rough_unconstrained())[0])


@public("fairtrain")
class CovarianceLogisticRegression(CovarianceModel):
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
    """

    _path_parameters = ("max_covariance",)

    def __init__(
        self,
        criterion: Criterion = "demographic_parity",
        max_covariance: float = 0.0,
        *,
        relative: bool = False,
        C: float = 1.0,
        solver: str = "newton",
        class_weight: Any = None,
        fit_intercept: bool = True,
        warm_start: bool = False,
        tol: float = 1e-9,
        max_iter: int = 500,
        sensitive_columns: Any = None,
        use_sensitive_columns: bool = False,
        intersectional: bool = True,
        missing_groups: str = "raise",
        pos_label: Any = None,
    ) -> None:
        self.criterion = criterion
        self.max_covariance = max_covariance
        self.relative = relative
        self.C = C
        self.solver = solver
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.tol = tol
        self.max_iter = max_iter
        self.sensitive_columns = sensitive_columns
        self.use_sensitive_columns = use_sensitive_columns
        self.intersectional = intersectional
        self.missing_groups = missing_groups
        self.pos_label = pos_label

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("max_covariance", self.max_covariance, 0)
        check_choice("solver", self.solver, list(_SOLVERS))
        check_flags(relative=self.relative, warm_start=self.warm_start)
        if not all(map(has_covariance_form, rates_of(self.criterion))):
            raise ValueError(
                f"criterion={self.criterion!r} compares precision, which has no covariance form. "
                "Use FairLogisticRegression, which takes every criterion."
            )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> LinearTask:
        rates = rates_of(self.criterion)
        arguments = X, y, sample_weight, sensitive_features
        return self._read(arguments, rates, _SOLVERS[self.solver][0], not is_symmetric(rates))

    def _fit(self, task: LinearTask) -> None:
        start, covariances = self._start(task), task.solver.covariances
        sizes = np.full(len(covariances.keys), float(self.max_covariance))
        if self.relative and self.max_covariance < np.inf:
            free = task.solver.unconstrained(start)
            sizes *= covariances.largest_of_each_rate(free.covariances)
        fit = task.solver.solve(sizes, start)
        excess = np.abs(fit.covariances) - sizes
        if not excess.max() <= _SOLVERS[self.solver][1]:
            worst = excess.argmax()
            raise BoundNotMetError(
                f"The {self.solver} solver ended at a covariance of "
                f"{abs(fit.covariances[worst]):.3g}, above the bound of {sizes[worst]:.3g}. "
                "Raise max_iter or max_covariance."
            )
        self._store_fit(task, fit, rates_of(self.criterion))

    def _start(self, task: LinearTask) -> np.ndarray | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        if not np.array_equal(self.coef_names_, encoded_names(task.features.schema)):
            return None
        return self._sign * task.design.from_coefficients(self.coef_[0], self.intercept_[0])

    def _sweep(
        self,
        X: Any,
        y: Any,
        n_points: int,
        sample_weight: Any = None,
        sensitive_features: Any = None,
    ) -> tuple[str, list[float]]:
        self._check_parameters()
        shares = np.linspace(1, 0, n_points)
        if self.relative:
            return "max_covariance", shares.tolist()
        task = self._prepare(X, y, sample_weight, sensitive_features)
        largest = np.abs(task.solver.unconstrained().covariances).max()
        return "max_covariance", [np.inf, *(shares[1:] * largest).tolist()]
