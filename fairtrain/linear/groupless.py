"""The two linear learners that need no groups: worst-off groups, and similar individuals."""

from typing import Any, Self

import numpy as np

from ..core.distances import read_metric
from ..core.estimator import all_or_nothing
from ..core.notices import warn
from ..core.parameters import check_number
from ..core.stored import public
from ..core.training import read_training_set
from ..solvers.lipschitz import solve_lipschitz
from ..solvers.robust import solve_robust
from .base import LinearClassifier, LinearTask


class GrouplessModel(LinearClassifier):
    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. ``X``, ``y`` and ``sample_weight`` follow the shared input rules."""
        self._check_parameters()
        self._fit(self._prepare(X, y, sample_weight, None))
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> LinearTask:
        data = read_training_set(
            self, X, y, sample_weight, None, needs_pos_label=False, needs_groups=False
        )
        return LinearTask.of(self, data)


@public("fairtrain")
class RobustLogisticRegression(GrouplessModel):
    """Logistic regression that protects the worst-off group when no groups are recorded.

    The method of Hashimoto, Srivastava, Namkoong and Liang (2018). It minimises an upper bound on
    the mean log loss of every set of rows that holds at least ``min_group_share`` of the data.
    Those sets include the one made of the hardest rows, so on noisy labels a small share shrinks
    every probability to one half, and ``fit`` warns.

    Parameters
    ----------
    min_group_share : float, default=0.8
        The size of the smallest group to protect; near 1 is plain logistic regression.
    C, fit_intercept, tol, max_iter
        As in ``CovarianceLogisticRegression``.
    sensitive_columns : label or list, optional
        Columns of ``X`` to leave out of the features.

    Attributes
    ----------
    loss_bound_ : float
        No large enough group has a higher mean log loss on the training rows.
    objective_ : float
        That bound plus the penalty.
    coef_, coef_names_, intercept_, classes_, n_iter_
    """

    _path_parameters = ("min_group_share",)

    def __init__(
        self,
        min_group_share: float = 0.8,
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        max_iter: int = 500,
        sensitive_columns: Any = None,
    ) -> None:
        self.min_group_share = min_group_share
        self.C = C
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.sensitive_columns = sensitive_columns

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("min_group_share", self.min_group_share, 0.001, 0.999)

    def _fit(self, task: LinearTask) -> None:
        fit = solve_robust(task.loss, self.min_group_share, tol=self.tol, max_iter=self.max_iter)
        self._store(task, fit.theta, fit.n_iter, fit.converged)
        self.objective_ = fit.objective
        self.loss_bound_ = fit.objective - float(task.loss.ridge @ fit.theta**2) / 2
        if self.loss_bound_ > np.log(2) - 1e-5:
            warn(
                f"At min_group_share={self.min_group_share:g} no model has a better bound than a "
                "coin toss, so every probability is almost one half. The labels are too noisy to "
                "protect groups this small; raise min_group_share."
            )

    def _sweep(self, X: Any, y: Any, n_points: int, **_: Any) -> tuple[str, list[float]]:
        return "min_group_share", np.linspace(0.99, 0.5, n_points).round(4).tolist()


@public("fairtrain")
class LipschitzLogisticRegression(GrouplessModel):
    """Logistic regression that gives similar people similar probabilities.

    For any two rows, seen in training or not, ``|p(x) - p(x')| <= lipschitz_bound * d(x, x')``
    (Dwork, Hardt, Pitassi, Reingold and Zemel, 2012).

    Parameters
    ----------
    lipschitz_bound : float, default=0.25
        The largest change of probability per unit of distance.
    metric : {"standardized", "euclidean"}, dict or array, default="standardized"
        The distance is ``sqrt((x - x') @ M @ (x - x'))`` on the encoded columns. By default M
        counts each numeric column in standard deviations and leaves 0/1 columns as they are. A
        dict gives every column of ``X`` its entry on the diagonal; an array is M or its diagonal,
        in the order of ``coef_names_``. A difference that the metric ignores has no effect on the
        probability.
    C, class_weight, fit_intercept, tol, max_iter
        As in ``CovarianceLogisticRegression``.
    sensitive_columns : label or list, optional
        Columns of ``X`` to leave out of the features and the metric.

    Attributes
    ----------
    metric_ : ndarray
        M, or its diagonal.
    objective_ : float
        The mean log loss with its penalty.
    coef_, coef_names_, intercept_, classes_, n_iter_
    """

    _path_parameters = ("lipschitz_bound",)

    def __init__(
        self,
        lipschitz_bound: float = 0.25,
        metric: Any = "standardized",
        *,
        C: float = 1.0,
        class_weight: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        max_iter: int = 500,
        sensitive_columns: Any = None,
    ) -> None:
        self.lipschitz_bound = lipschitz_bound
        self.metric = metric
        self.C = C
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.sensitive_columns = sensitive_columns

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("lipschitz_bound", self.lipschitz_bound, 0, np.inf, ends="(]")

    def _fit(self, task: LinearTask) -> None:
        self.metric_ = read_metric(self.metric, task.features, task.targets.weight)
        radius = 4 * self.lipschitz_bound  # the sigmoid's slope is at most a quarter
        fit = solve_lipschitz(task.loss, self.metric_, radius, tol=self.tol, max_iter=self.max_iter)
        self._store(task, fit.theta, fit.n_iter, fit.converged)
        self.objective_ = fit.objective

    def _sweep(self, X: Any, y: Any, n_points: int, **_: Any) -> tuple[str, list[float]]:
        return "lipschitz_bound", [np.inf, *np.geomspace(1, 0.02, n_points - 1).round(4).tolist()]
