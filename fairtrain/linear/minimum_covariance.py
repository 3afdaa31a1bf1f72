"""Zafar's accuracy-constrained forms."""

from typing import Any

import numpy as np

from ..core.criteria import rates_of
from ..core.labels import resolve_label
from ..core.parameters import check_flags, check_number
from ..core.stored import public
from ..solvers.per_row import MAX_WIDTH, solve_per_row
from ..solvers.zafar import CovarianceSolver
from .base import LinearTask
from .covariance import CovarianceModel

_RATES = rates_of("demographic_parity")


@public("fairtrain")
class MinimumCovarianceLogisticRegression(CovarianceModel):
    """The logistic regression with the least covariance that a loss budget can buy.

    It minimises the largest covariance between a group and the score; among equally fair models
    it takes the one with the least loss.

    Parameters
    ----------
    max_loss_increase : float, default=0.1
        The paper's gamma: the loss, with its penalty, may be ``1 + gamma`` times the
        unconstrained model's.
    per_row : bool, default=False
        Apply the budget to each row's own loss, and let nobody in the favoured group lose a
        favourable decision. That group is the one that the unconstrained model gives the
        favourable label most often. For at most 1,000 encoded columns.
    favorable_label : label, optional
        The decision that people want, for ``per_row``. Defaults to ``pos_label``; in COMPAS, fraud
        or default it is the other label.
    C, class_weight, fit_intercept, tol, max_iter
        As in ``CovarianceLogisticRegression``.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    loss_increase_ : float
        The share by which the objective exceeds the unconstrained one.
    favorable_label_ : label
        With ``per_row``, the decision that was protected.
    favored_groups_ : list
        With ``per_row``, the favoured group: one, or one for each column that is bounded alone.
    coef_, intercept_, covariance_, train_difference_, train_ratio_, objective_
        As in ``CovarianceLogisticRegression``.
    """

    _path_parameters = ("max_loss_increase",)

    def __init__(
        self,
        max_loss_increase: float = 0.1,
        *,
        per_row: bool = False,
        favorable_label: Any = None,
        C: float = 1.0,
        class_weight: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-10,
        max_iter: int = 500,
        sensitive_columns: Any = None,
        use_sensitive_columns: bool = False,
        intersectional: bool = True,
        missing_groups: str = "raise",
        pos_label: Any = None,
    ) -> None:
        self.max_loss_increase = max_loss_increase
        self.per_row = per_row
        self.favorable_label = favorable_label
        self.C = C
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.sensitive_columns = sensitive_columns
        self.use_sensitive_columns = use_sensitive_columns
        self.intersectional = intersectional
        self.missing_groups = missing_groups
        self.pos_label = pos_label

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("max_loss_increase", self.max_loss_increase, 0, ends="[)")
        check_flags(per_row=self.per_row)

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> LinearTask:
        needs_pos_label = self.per_row and self.favorable_label is None
        arguments = X, y, sample_weight, sensitive_features
        task = self._read(arguments, _RATES, CovarianceSolver, needs_pos_label)
        if self.per_row and task.design.n_features > MAX_WIDTH:
            raise ValueError(
                f"per_row takes at most {MAX_WIDTH:,} encoded columns; X has "
                f"{task.design.n_features:,}."
            )
        return task

    def _fit(self, task: LinearTask) -> None:
        free = task.solver.unconstrained()
        if self.per_row:
            kept = self._favoured_rows(task, free.theta)
            fit = solve_per_row(task.solver, self.max_loss_increase, kept)
        else:
            fit = task.solver.solve_within_budget((1 + self.max_loss_increase) * free.objective)
        self._store_fit(task, fit, _RATES)
        self.loss_increase_ = fit.objective / free.objective - 1

    def _favoured_rows(self, task: LinearTask, theta: np.ndarray) -> np.ndarray:
        """The rows of the favoured groups that the unconstrained model treats favourably."""
        label = task.data.pos_label if self.favorable_label is None else self.favorable_label
        assert task.data.classes is not None
        self.favorable_label_ = resolve_label("favorable_label", label, task.data.classes.tolist())
        favourable = (task.design.scores(theta) > 0) == (label == task.data.pos_label)
        kept, self.favored_groups_ = np.zeros(len(favourable), dtype=bool), []
        for partition, table in zip(
            task.targets.partitions, task.targets.tables(favourable), strict=True
        ):
            group = _RATES[0].values(table).argmax()
            kept |= favourable & (partition.codes == group)
            self.favored_groups_.append(partition.labels[group])
        return kept

    def _sweep(
        self,
        X: Any,
        y: Any,
        n_points: int,
        sample_weight: Any = None,
        sensitive_features: Any = None,
    ) -> tuple[str, list[float]]:
        """Budgets up to the cost of zero covariance, spaced so that the covariance falls evenly."""
        self._check_parameters()
        if self.per_row:
            return "max_loss_increase", [0.0, *np.geomspace(0.05, 20, n_points - 1).tolist()]
        task = self._prepare(X, y, sample_weight, sensitive_features)
        free = task.solver.unconstrained()
        cost = task.solver.solve(np.zeros(len(free.covariances))).objective / free.objective - 1
        return "max_loss_increase", (max(cost, 0.0) * np.linspace(0, 1, n_points) ** 2).tolist()
