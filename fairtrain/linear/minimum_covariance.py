"""Zafar's accuracy-constrained forms."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ..base.learner import NEEDS_GROUPS
from ..data.columns import Column, Columns, Label
from ..data.groups import GroupSize
from ..data.labels import resolve_label
from ..data.tables import GroupData, Table
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import rates_of
from ..utils.parameters import check_flags, check_number
from .base import LinearClassifier, LinearRows
from .covariance import CovarianceTraining
from .covariance_problem import Covariances
from .covariance_solver import CovarianceSolver
from .per_row import MAX_WIDTH, solve_per_row

_RATES = rates_of("demographic_parity")


@dataclass(repr=False, eq=False)
class MinimumCovarianceLogisticRegression(LinearClassifier):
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
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the probability of ``pos_label`` must not fall as a column of ``X`` rises, -1 where
        it must not rise, and 0 elsewhere. A dict names the columns.
    C, class_weight, fit_intercept, tol, max_iter
        The inverse L2 penalty, the classes' weights in the loss, the intercept, and the solver's
        relative tolerance and limit.
    min_group_size : int or float, optional
        Rows, or a share of them. Smaller groups stay in the loss and out of the gap, and are listed
        in ``left_out_groups_``.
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
        The model, its largest covariance and gaps on the training rows, and its penalised loss.

    See Also
    --------
    CovarianceLogisticRegression : Bound the covariance instead.

    References
    ----------
    Zafar, Valera, Gomez Rodriguez and Gummadi, "Fairness constraints", AISTATS 2017.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = MinimumCovarianceLogisticRegression(0.001).fit(X, y, sensitive_features=age)
    >>> round(model.loss_increase_, 4)
    0.001
    """

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    sweep_parameters = ("max_loss_increase",)

    max_loss_increase: float = 0.1
    _: KW_ONLY
    per_row: bool = False
    favorable_label: Label = None
    C: float = 1.0
    monotone_constraints: Any = None
    class_weight: ClassWeight = None
    fit_intercept: bool = True
    tol: float = 1e-10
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
        check_flags(per_row=self.per_row)
        needs_pos_label = self.per_row and self.favorable_label is None
        needs_pos_label |= self.monotone_constraints is not None
        sample = self._read(
            X, sample_weight, needs_pos_label, y=y, sensitive_features=sensitive_features
        )
        rows = self._rows(sample, Costs.read(sample, 0.5, self.class_weight))
        design = rows.objective.design
        if self.per_row and design.n_features > MAX_WIDTH:
            raise ValueError(
                f"per_row takes at most {MAX_WIDTH:,} encoded columns; X has {design.n_features:,}."
            )
        covariances = Covariances.of(design, _RATES)
        solver = CovarianceSolver(rows.objective, covariances, self.tol, self.max_iter)
        return CovarianceTraining(rows, _RATES, solver)

    def fit_prepared(self, prepared: CovarianceTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        check_number("max_loss_increase", self.max_loss_increase, 0, ends="[)")
        rows, solver = prepared.rows, cast(CovarianceSolver, prepared.solver)
        free = solver.unconstrained()
        if self.per_row:
            label = rows.sample.pos_label if self.favorable_label is None else self.favorable_label
            label = resolve_label("favorable_label", label, rows.sample.classes.tolist())
            kept, groups = _favoured(rows, free.theta, label)
            fit = solve_per_row(solver, self.max_loss_increase, kept)
        else:
            fit = solver.solve_within_budget((1 + self.max_loss_increase) * free.objective)
        self._store(rows, fit.theta, fit.n_iter, fit.converged)
        self.covariance_, self.train_difference_, self.train_ratio_ = prepared.report(fit)
        self.objective_, self.loss_increase_ = fit.objective, fit.objective / free.objective - 1
        if self.per_row:
            self.favorable_label_, self.favored_groups_ = label, groups
        return self

    def default_sweep(self, prepared: CovarianceTraining, n_points: int) -> tuple[str, list[float]]:
        """Budgets up to the cost of zero covariance, spaced so that the covariance falls evenly."""
        if self.per_row:
            return "max_loss_increase", [0.0, *np.geomspace(0.05, 20, n_points - 1).tolist()]
        free = prepared.solver.unconstrained()
        cost = prepared.solver.solve(np.zeros(len(free.covariances))).objective / free.objective - 1
        return "max_loss_increase", (max(cost, 0.0) * np.linspace(0, 1, n_points) ** 2).tolist()


def _favoured(rows: LinearRows, theta: np.ndarray, label: Label) -> tuple[np.ndarray, list[Label]]:
    """The rows of the favoured groups to which this model gives ``label``, and those groups."""
    favourable = (rows.objective.design.scores(theta) > 0) == (label == rows.sample.pos_label)
    kept, groups = np.zeros(len(favourable), dtype=bool), []
    for partition, table in zip(
        rows.sample.partitions, rows.sample.tables(favourable), strict=True
    ):
        group = _RATES[0].values(table).argmax()
        kept |= favourable & (partition.codes == group)
        groups.append(partition.labels[group])
    return kept, groups
