"""The logistic loss with the weights' dual norm inside a ball.

The constraint's multiplier acts as a quadratic penalty, so this is a sequence of unconstrained
solves, with Newton's method on the multiplier as in a trust-region subproblem.
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.learner import fit_without_groups
from ..data.columns import Column, Columns
from ..data.distances import read_metric
from ..data.reader import InputRules
from ..data.tables import Table
from ..optimize.convex import solve_convex
from ..optimize.multipliers import Limits
from ..optimize.objective import Objective
from ..optimize.problem import Point, Problem
from ..optimize.sqp import Solution, minimize
from ..optimize.step import newton_step
from ..parity.costs import ClassWeight, Costs
from ..utils.parameters import check_number
from ..utils.threads import product
from .base import LinearClassifier, LinearRows


class _Penalised(Problem):
    """The loss plus ``theta @ penalty @ theta / 2``, for a diagonal or a full penalty."""

    def __init__(self, objective: Objective, forbidden: np.ndarray, penalty: np.ndarray) -> None:
        super().__init__(objective, forbidden)
        self.penalty = penalty

    def evaluate(self, theta: np.ndarray) -> Point:
        point, pull = super().evaluate(theta), _times(self.penalty, theta)
        return replace(
            point, objective=point.objective + pull @ theta / 2, gradient=point.gradient + pull
        )

    def penalty_curvature(self, point: Point, multipliers: np.ndarray) -> np.ndarray:
        ridge = self.objective.ridge
        return self.penalty + (ridge if self.penalty.ndim == 1 else np.diag(ridge))


def _times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return matrix * vector if matrix.ndim == 1 else matrix @ vector


def _invert(metric: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The dual norm's matrix, and orthonormal rows for the directions that the metric ignores."""
    padding = (0, width - len(metric))
    if metric.ndim == 1:
        ignored = np.flatnonzero(metric == 0)
        forbidden = 1.0 * (ignored[:, None] == np.arange(width))
        return np.pad(1 / np.where(metric > 0, metric, np.inf), padding), forbidden
    # In units of the diagonal, so that a column's scale is not taken for a null direction.
    unit = 1 / np.sqrt(np.where(metric.diagonal() > 0, metric.diagonal(), 1))
    values, vectors = np.linalg.eigh(metric * unit * unit[:, None])
    vectors, seen = vectors * unit[:, None], values > 1e-10
    dual = (vectors[:, seen] / values[seen]) @ vectors[:, seen].T
    return np.pad(dual, padding), np.pad(np.linalg.qr(vectors[:, ~seen])[0].T, ((0, 0), padding))


def _drift(last: Solution, limits: Limits, pull: np.ndarray) -> np.ndarray:
    """How the optimum moves with the multiplier. A small change leaves the same signs binding."""
    small = 1e-5 / float(product(pull, last.curvature.solve(pull[None])[0])) ** 0.5
    before, after = (
        newton_step(last.point, limits, last.curvature, gradient=gradient).direction
        for gradient in (last.point.gradient, last.point.gradient + small * pull)
    )
    return (after - before) / small


def solve_lipschitz(
    objective: Objective, metric: np.ndarray, radius: float, *, tol: float, max_iter: int
) -> Solution:
    """``metric`` is the distance's matrix, or its diagonal."""
    dual, forbidden = _invert(metric, objective.design.width)
    limits = Limits.within(np.zeros(len(forbidden)))
    last = solve_convex(Problem(objective, forbidden), limits, tol=tol, max_iter=max_iter)
    n_iter, multiplier, low, high = last.n_iter, 0.0, 0.0, np.inf
    for _ in range(60):
        pull = _times(dual, last.theta)
        norm = math.sqrt(max(pull @ last.theta, 0))
        if (norm <= radius and not multiplier) or abs(norm / radius - 1) < 1e-4:
            break
        low, high = (multiplier, high) if norm > radius else (low, multiplier)
        drift = _drift(last, limits, pull)
        multiplier += (norm / radius - 1) * norm**2 / max(-(pull @ drift), 1e-300)
        if not low < multiplier < high:
            multiplier = math.sqrt(low * high) if low else high / 10
        problem = _Penalised(objective, forbidden, multiplier * dual)
        last = minimize(problem, problem.evaluate(last.theta), limits, tol=tol, max_iter=max_iter)
        n_iter += last.n_iter
    else:
        last = replace(last, converged=False)

    # Ending exactly on the sphere keeps the bound, with only a second-order error in the loss.
    theta = last.theta - (forbidden @ last.theta) @ forbidden
    norm = math.sqrt(max(_times(dual, theta) @ theta, 0))
    if multiplier or norm > radius:
        theta[: len(metric)] *= radius / norm * (1 - 1e-12)
    return replace(last, theta=theta, objective=objective.evaluate(theta)[0], n_iter=n_iter)


@dataclass(repr=False, eq=False)
class LipschitzLogisticRegression(LinearClassifier):
    """Logistic regression that gives similar people similar probabilities.

    For any two rows, seen in training or not, ``|p(x) - p(x')| <= lipschitz_bound * d(x, x')``.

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
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the probability of ``classes_[1]`` must not fall as a column of ``X`` rises, -1
        where it must not rise, and 0 elsewhere. A dict names the columns.
    C, class_weight, fit_intercept, tol, max_iter
        The inverse L2 penalty, the classes' weights in the loss, the intercept, and the solver's
        relative tolerance and limit.
    sensitive_columns : label or list, optional
        Columns of ``X`` to leave out of the features and the metric.

    Attributes
    ----------
    metric_ : ndarray
        M, or its diagonal.
    objective_ : float
        The mean log loss with its penalty.
    coef_, coef_names_, intercept_, classes_, n_iter_

    See Also
    --------
    fairtrain.metrics.lipschitz_violations : Check any model's probabilities.

    References
    ----------
    Dwork, Hardt, Pitassi, Reingold and Zemel, "Fairness through awareness", ITCS 2012.

    Examples
    --------
    >>> model = LipschitzLogisticRegression(0.1, "euclidean").fit([[0], [1]] * 20, [0, 1] * 20)
    >>> model.predict_proba([[0], [1]])[:, 1].round(2)
    array([0.45, 0.55])
    """

    sweep_parameters = ("lipschitz_bound",)

    lipschitz_bound: float = 0.25
    metric: Any = "standardized"
    _: KW_ONLY
    C: float = 1.0
    monotone_constraints: Any = None
    class_weight: ClassWeight = None
    fit_intercept: bool = True
    tol: float = 1e-9
    max_iter: int = 500
    sensitive_columns: Columns = None

    @property
    def _rules(self) -> InputRules:
        return InputRules(self.sensitive_columns)

    fit = fit_without_groups  # type: ignore[assignment]

    def prepare(self, X: Table, y: Column, sample_weight: ArrayLike | None = None) -> LinearRows:
        """Read the rows: the part of ``fit`` that a sweep shares."""
        sample = self._read(X, sample_weight, y=y)
        return self._rows(sample, Costs.read(sample, 0.5, self.class_weight))

    def fit_prepared(self, prepared: LinearRows) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        check_number("lipschitz_bound", self.lipschitz_bound, 0, np.inf, ends="(]")
        metric = read_metric(self.metric, prepared.features, prepared.sample.weight)
        radius = 4 * self.lipschitz_bound  # the sigmoid's slope is at most a quarter
        fit = solve_lipschitz(
            prepared.objective, metric, radius, tol=self.tol, max_iter=self.max_iter
        )
        self._store(prepared, fit.theta, fit.n_iter, fit.converged)
        prepared.warn_if_all_alike(fit.theta)
        self.metric_, self.objective_ = metric, fit.objective
        return self

    def default_sweep(self, prepared: LinearRows, n_points: int) -> tuple[str, list[float]]:
        """The bound, from none to a tight one."""
        return "lipschitz_bound", [np.inf, *np.geomspace(1, 0.02, n_points - 1).round(4).tolist()]
