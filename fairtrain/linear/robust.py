"""Hashimoto's bound on the loss of every large enough group, known or not.

The objective is ``c * sqrt(mean(max(loss - eta, 0)^2)) + eta``. For given coefficients the best
eta is a one-dimensional root, so it is found at every evaluation and SQP never sees it.
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from ..base.learner import fit_without_groups
from ..data.blocks import Block
from ..data.columns import Column, Columns
from ..data.reader import InputRules
from ..data.sample import Sample
from ..data.tables import Table
from ..optimize.objective import Objective
from ..optimize.problem import Point, Problem, RowWeights
from ..optimize.sqp import Solution, minimize
from ..parity.costs import Costs
from ..utils.notices import warn
from ..utils.parameters import check_number
from ..utils.threads import product
from .base import LinearClassifier, LinearRows

# The root has a kink where all losses are equal, which on noisy labels is the optimum itself. It is
# rounded by each of these in turn; the last moves the objective by under c times as much.
_ROUNDINGS = (0.03, 1e-4, 2e-8)


class RobustProblem(Problem):
    """A point's ``details`` are eta and the root."""

    # Eliminating eta takes curvature away that row weights cannot express; L-BFGS must learn it.
    linear = False

    def __init__(self, objective: Objective, min_share: float, rounding: float) -> None:
        super().__init__(objective)
        self.rounding = rounding
        self.factor = math.sqrt(2 * (1 / min_share - 1) ** 2 + 1)

    def _moments(self, losses: np.ndarray, eta: float) -> tuple[float, float]:
        excess, total = np.maximum(losses - eta, 0), self.objective.total
        weighted = self.objective.weighted(excess, self.design.sample)
        return weighted.sum() / total, math.sqrt(
            product(weighted, excess) / total + self.rounding**2
        )

    def _best_eta(self, losses: np.ndarray) -> float:
        def slope(eta: float) -> float:
            mean, root = self._moments(losses, eta)
            return 1 - self.factor * mean / root

        least, most = losses.min(), losses.max()
        width = most - least + self.rounding
        low = least - 2 * width / math.sqrt(self.factor**2 - 1)
        return float(brentq(slope, low, most, xtol=1e-11 * width))

    def evaluate(self, theta: np.ndarray) -> Point:
        objective = self.objective
        by_block = list(self.design.map(lambda x: objective.loss.by_row(x.scores(theta), x.sample)))
        losses = np.concatenate([losses for losses, _ in by_block])
        eta = self._best_eta(losses)
        root = self._moments(losses, eta)[1]

        def on_block(block: Block, terms: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
            pull = np.maximum(terms[0] - eta, 0) * terms[1]
            return [block.sums(objective.weighted(pull, block.sample))]

        sums = self.design.total(on_block, by_block)[0] * (self.factor / root)
        value = objective.finish(theta, (self.factor * root + eta) * objective.total, sums)
        return Point(theta, *value, self.matrix @ theta, self.matrix, (eta, root))

    def row_curvature(self, point: Point, multipliers: np.ndarray) -> RowWeights:
        (eta, root), objective = point.details, self.objective

        def weights(scores: np.ndarray, sample: Sample) -> np.ndarray:
            losses, slopes = objective.loss.by_row(scores, sample)
            # Rows below eta have no curvature, but may be about to rise above it.
            outer = np.where(losses > eta, 1, 1e-3) * objective.weighted(slopes**2, sample)
            inner = np.maximum(losses - eta, 0) * objective.curvature(scores, sample)
            return (inner + outer / objective.total) * (self.factor / root)

        return weights


def solve_robust(objective: Objective, min_share: float, *, tol: float, max_iter: int) -> Solution:
    starts, n_iter = [np.zeros(objective.design.width)], 0
    for rounding, following in zip(_ROUNDINGS, (*_ROUNDINGS[1:], 0), strict=True):
        problem = RobustProblem(objective, min_share, rounding)
        start = min(map(problem.evaluate, starts), key=lambda point: point.objective)
        last = minimize(problem, start, tol=max(tol, 1e-3 * following), max_iter=max_iter)
        # An optimum at the kink moves in with the rounding; any other stays where it is.
        starts, n_iter = [last.theta, last.theta * (following / rounding)], n_iter + last.n_iter
    return replace(last, n_iter=n_iter)


@dataclass(repr=False, eq=False)
class RobustLogisticRegression(LinearClassifier):
    """Logistic regression that protects the worst-off group when no groups are recorded.

    It minimises an upper bound on the mean log loss of every set of rows that holds at least
    ``min_group_share`` of the data. Those sets include the one made of the hardest rows, so on
    noisy labels a small share shrinks every probability to one half, and ``fit`` warns.

    Parameters
    ----------
    min_group_share : float, default=0.8
        The size of the smallest group to protect; near 1 is plain logistic regression.
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the probability of ``classes_[1]`` must not fall as a column of ``X`` rises, -1
        where it must not rise, and 0 elsewhere. A dict names the columns.
    C, fit_intercept, tol, max_iter
        The inverse L2 penalty, the intercept, and the solver's relative tolerance and limit.
    sensitive_columns : label or list, optional
        Columns of ``X`` to leave out of the features.

    Attributes
    ----------
    loss_bound_ : float
        No large enough group has a higher mean log loss on the training rows.
    objective_ : float
        That bound plus the penalty.
    coef_, coef_names_, intercept_, classes_, n_iter_

    See Also
    --------
    LipschitzLogisticRegression : The other learner that needs no groups.

    References
    ----------
    Hashimoto, Srivastava, Namkoong and Liang, "Fairness without demographics in repeated loss
    minimization", ICML 2018.

    Examples
    --------
    >>> RobustLogisticRegression(0.9).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).loss_bound_ < 0.6
    True
    """

    sweep_parameters = ("min_group_share",)

    min_group_share: float = 0.8
    _: KW_ONLY
    C: float = 1.0
    monotone_constraints: Any = None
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
        return self._rows(sample, Costs())

    def fit_prepared(self, prepared: LinearRows) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        check_number("min_group_share", self.min_group_share, 0.001, 0.999)
        objective = prepared.objective
        fit = solve_robust(objective, self.min_group_share, tol=self.tol, max_iter=self.max_iter)
        self._store(prepared, fit.theta, fit.n_iter, fit.converged)
        self.objective_ = fit.objective
        self.loss_bound_ = fit.objective - float(objective.ridge @ fit.theta**2) / 2
        if self.loss_bound_ > np.log(2) - 1e-5:
            warn(
                f"At min_group_share={self.min_group_share:g} no model has a better bound than a "
                "coin toss, so every probability is almost one half. The labels are too noisy to "
                "protect groups this small; raise min_group_share."
            )
        else:
            prepared.warn_if_all_alike(fit.theta)
        return self

    def default_sweep(self, prepared: LinearRows, n_points: int) -> tuple[str, list[float]]:
        """The share, from nearly all rows to half of them."""
        return "min_group_share", np.linspace(0.99, 0.5, n_points).round(4).tolist()
