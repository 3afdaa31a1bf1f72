"""Logistic regression under a bound in the reported metric."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.bounded import Attempt, meet_bound
from ..base.bounded_learner import BoundedClassifier
from ..data.columns import Column, Columns, Label, row_weight
from ..data.design import linear_scores
from ..data.features import Features
from ..data.groups import GroupSize
from ..data.sample import Sample
from ..data.tables import GroupData, Table
from ..optimize.rate_solver import RateFit, RateSolver
from ..parity.bounds import Bounds
from ..parity.certify import set_aside
from ..parity.constraints import Tables
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import Criterion, quotient
from ..parity.cutoffs import Cutoffs
from ..parity.policy import Constraints
from ..utils.notices import warn
from ..utils.parameters import Seed
from .base import LinearClassifier, LinearRows

_FEWEST_IN_A_LEVEL = 100  # rows; a smaller one can lose all of its decisions by chance


@dataclass(frozen=True)
class LinearTraining:
    """The ``BoundedTraining`` of a linear model, whose bound is met on its own rows."""

    rows_name: ClassVar[str] = "the training rows"

    rows: LinearRows
    solver: RateSolver
    held_out: Sample | None

    @property
    def sample(self) -> Sample:
        return self.rows.sample

    @property
    def costs(self) -> Costs:
        return self.solver.objective.costs

    @property
    def cutoffs(self) -> Cutoffs:
        return self.solver.tally.cutoffs

    @property
    def free_tables(self) -> Tables:
        return self.solver.free.tables

    def attempt(self, bound: Bounds, share: float) -> Attempt[RateFit]:
        constraints = bound.aims(self.sample, self.free_tables, share)
        # A lower temperature only fits the rows' noise, which certification would not keep.
        fit = self.solver.solve(constraints, thorough=self.held_out is None)
        if self.solver.design.is_local:
            sample, log_odds = self.sample, self._log_odds(fit, self.rows.features)
        else:
            sample, log_odds = self.solver.design.scored(fit.theta, self.cutoffs.fixed)
        return Attempt.of_scores(fit, sample, log_odds, self.cutoffs, self.free_tables)

    def levels_singled_out(self, met: Attempt[RateFit]) -> list[tuple[int, float, float]]:
        """The levels that lose nearly all of one decision, and their old and new favoured share."""
        design, levels = self.solver.design, self.rows.levels
        if not (len(levels) and design.is_local):
            return []
        scores, weight = design.scores(self.solver.free.start.theta), self.sample.weight
        decisions = np.array([scores > self.cutoffs.decision(scores, weight), met.decisions])
        rows = np.vstack([np.ones(len(scores)), decisions == (self.cutoffs.sign > 0)])
        sizes, *favoured = design.sums(self.sample.weighted(rows))[:, levels]
        shares, is_lost = quotient(np.array(favoured), sizes), np.zeros(len(levels), dtype=bool)
        for (before, after), decided in ((shares, rows[1:]), (1 - shares, 1 - rows[1:])):
            # A bound may make a decision rarer for all rows, which singles out nobody.
            expected = before * min(quotient(decided[1].sum(), decided[0].sum()), 1)
            is_lost |= after < np.minimum(expected / 4, expected - 0.4)
        is_lost &= sizes >= _FEWEST_IN_A_LEVEL * row_weight(weight)
        return [(levels[k], *shares[:, k]) for k in np.flatnonzero(is_lost)]

    def held_out_output(self, model: RateFit) -> np.ndarray:
        return self._log_odds(model, self._held_out_features)

    @cached_property
    def _held_out_features(self) -> Features:
        assert self.held_out is not None
        return self.rows.encode(self.held_out)

    def _log_odds(self, fit: RateFit, features: Features) -> np.ndarray:
        coefficients = self.solver.design.to_coefficients(fit.theta)
        return linear_scores(features, *coefficients)


@dataclass(repr=False, eq=False)
class FairLogisticRegression(BoundedClassifier, LinearClassifier):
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
    constraints : list of Parity, optional
        Several requirements at once, in place of the three parameters above.
    selection_rate : float, optional
        Give this weighted share of the training rows the favourable decision, as nearly as ties
        allow without exceeding it, and meet the bound there. It takes the place of ``threshold``.
    favorable_label : optional
        The decision that people want; by default ``pos_label``. Selection rates count it.
    min_group_size : int or float, optional
        Rows, or a share of them. Smaller groups stay in the loss, and out of the gap.
    confidence : float, optional
        Promise the bound for the population instead of the training rows, with this probability.
        40% of the rows are set aside to certify it.
    threshold : float, default=0.5
        ``predict`` gives ``pos_label`` above this probability, and the bound is on those decisions.
    C : float, default=1.0
        The inverse strength of the L2 penalty, as in scikit-learn; ``np.inf`` for none.
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the probability of ``pos_label`` must not fall as a column of ``X`` rises, -1 where
        it must not rise, and 0 elsewhere. A dict names the columns.
    class_weight : dict or "balanced", optional
        Weights of the classes in the loss. They do not enter the bound.
    fit_intercept : bool, default=True
    tol : float, default=1e-9
        The relative tolerance of the unconstrained fit.
    max_iter : int, default=500
        The most steps of the unconstrained fit, and of each stage of the search, which stops at 40.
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
    requirements_ : DataFrame
        Each requirement by name, with its limits, its gaps and the groups that were left out.
    selection_rate_, threshold_ : float
        The share of the training rows with the favourable decision, and its cut-off.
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

    criterion: Criterion = "demographic_parity"
    max_difference: float | None = None
    min_ratio: float | None = None
    _: KW_ONLY
    constraints: Constraints = None
    selection_rate: float | None = None
    favorable_label: Label = None
    min_group_size: GroupSize = None
    confidence: float | None = None
    threshold: float = 0.5
    C: float = 1.0
    monotone_constraints: Any = None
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

    def _needs_all_rows(self) -> str:
        """These options sort the scores, or need more of a row than its label and groups."""
        options = {"confidence": self.confidence, "selection_rate": self.selection_rate}
        used = [name for name, value in options.items() if value is not None]
        for each in self._policy().requirements:
            used += [f"Parity({x}=...)" for x in ("cutoffs", "probabilities") if getattr(each, x)]
        return used[0] if used else ""

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> LinearTraining:
        """Read the rows, and fit without the bound: the part of ``fit`` that a sweep shares."""
        has_signs = self.monotone_constraints is not None
        sample, bounds = self._read_for_policy(
            X, sample_weight, has_signs, y=y, sensitive_features=sensitive_features
        )
        sample, held_out = set_aside(sample, self.confidence, self.random_state)
        rows = self._rows(sample, Costs.read(sample, self.threshold, self.class_weight))
        settings: dict[str, Any] = {"tol": self.tol, "max_iter": self.max_iter, "shrinks": True}
        return LinearTraining(
            rows, RateSolver(rows.objective, bounds.cutoffs, **settings), held_out
        )

    def fit_prepared(self, prepared: LinearTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        bounds = self._policy().on(prepared.sample)
        met = meet_bound(prepared, bounds, self.confidence, prepared.rows.penalty_advice())
        self._store(prepared.rows, met.model.theta, met.model.n_iter, met.model.converged)
        self._store_policy(met, bounds, met.cutoff, met.counts)
        self.train_difference_, self.train_ratio_ = bounds.gaps(met.tables)
        if singled_out := prepared.levels_singled_out(met):
            names = self.coef_names_
            shares = [f"{names[k]} ({old:.0%} to {new:.0%})" for k, old, new in singled_out]
            warn(
                "The bound is met in part by giving the favourable decision to nearly none or "
                f"nearly all of the rows with {', '.join(shares[:8])}. Such a value stands in for "
                "the group. Drop its column, unless that is what you mean."
            )
        return self
