"""A scorecard: the bounded linear learner, on a few bins of each column."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.binning import Bins, binned, learn_bins, read_special_values
from ..data.columns import Column
from ..data.design import linear_scores
from ..data.features import Features, completed
from ..data.sample import Sample
from ..data.schema import numeric_positions
from ..data.tables import GroupData, Table
from ..exceptions import BoundNotMetError
from ..optimize.objective import Objective
from ..parity.costs import Costs
from ..utils.notices import warn
from ..utils.parameters import check_flags, check_number
from .binned import BinnedRows, monotone_order, roughness, trend_order
from .fair import FairLogisticRegression, LinearTraining
from .points import Term, bin_names, points_table, terms_of


@dataclass(repr=False, eq=False)
class FairScorecardClassifier(FairLogisticRegression):
    """A table of points, a few bins for each column, whose decisions meet a bound.

    All points are fitted together under the bound, as ``FairLogisticRegression`` fits its
    coefficients. The points of neighbouring intervals form a smooth shape, unless the rows show a
    jump. Missing values have their own bin.

    Parameters
    ----------
    criterion, max_difference, min_ratio, constraints, min_group_size, confidence, random_state
        The bound, as in ``FairLogisticRegression``. ``max_difference=1`` is no bound.
    favorable_label : optional
        The decision that people want, which more points lead to; by default ``pos_label``.
    selection_rate, threshold, class_weight
        The share of rows that get that decision, or else the costs of errors.
    keep_trends : bool, default=True
        The bound may weaken a column's effect but not reverse it: the column's bins keep the order
        that they have with no bound. A column of ``use_sensitive_columns`` is exempt.
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the probability of ``pos_label`` must not fall as a column of ``X`` rises, -1 where
        it must not rise, and 0 elsewhere. Missing and special values are exempt.
    special_values : dict or list, optional
        Codes, such as 999 for "no record", that each get their own bin. A dict gives them by
        column; a list holds for all numeric columns.
    max_bins : int, default=10
        For each column, besides those of missing and special values.
    base_score, base_odds, points_to_double : float, default=600, 50 and 20
        A total of ``base_score`` means odds of ``base_odds`` to 1 on the favourable label, and each
        further ``points_to_double`` doubles them. The scale changes no decision.
    C, fit_intercept, tol, max_iter
        The inverse penalty on the size and the roughness of the points, the intercept, and the
        solver's relative tolerance and limit.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    points_ : DataFrame
        The base points, and then a row for each bin: its ``column`` and name (``bin``); the numbers
        from ``lower`` to below ``upper``, or else the ``values``, that it holds; its ``share`` of
        the training rows and their ``favorable_rate``; and its ``points`` and
        ``points_without_bound``. Each column's points average 0.
    cutoff_points_ : float
        A higher total gets the favourable decision.
    train_difference_, train_ratio_ : float
        The gaps on the rows that the points were fitted to.
    coef_, coef_names_, intercept_
        The same model in the log-odds of ``classes_[1]``, with a coefficient for each bin.
    requirements_, selection_rate_, threshold_, classes_, pos_label_, n_iter_, n_features_in_

    See Also
    --------
    plot_scorecard : Each column's points, with and without the bound.
    reasons : The columns that cost each row the most points.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = FairScorecardClassifier(min_ratio=0.9).fit(X, y, sensitive_features=age)
    >>> approved = model.total_points(X) > model.cutoff_points_
    >>> bool((approved == model.predict(X)).all())
    True
    """

    _: KW_ONLY
    keep_trends: bool = True
    special_values: Any = None
    max_bins: int = 10
    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0

    def _rows(self, sample: Sample, costs: Costs) -> BinnedRows:
        self._check_solver()
        check_flags(keep_trends=self.keep_trends)
        check_number("max_bins", self.max_bins, 2, 100, kind=Integral)
        check_number("base_score", self.base_score, -np.inf, ends="()")
        check_number("base_odds", self.base_odds, 0, ends="()")
        check_number("points_to_double", self.points_to_double, 0, ends="()")
        raw = sample.features(keep_nan=True)
        schema = raw.schema
        schema["typical"][:] = np.nan  # a NaN has its own slot, in every column
        directions = dict(zip(numeric_positions(schema), self._directions(schema), strict=True))
        special = read_special_values(self.special_values, schema)
        bins = learn_bins(raw, sample, special, self.max_bins)
        features = binned(raw, bins)
        objective = Objective(
            self._design(features, sample),
            self.C,
            costs,
            order=monotone_order(bins, directions),
            roughness=roughness(bins, self.fit_intercept),
            columns=np.repeat(np.arange(len(bins)), np.array(features.level_counts, dtype=int)),
        )
        return BinnedRows(sample, features, objective, schema, bins, directions)

    def _needs_all_rows(self) -> str:
        return type(self).__name__  # for the bins' quantiles

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> LinearTraining:
        """Bin the rows, and fit without the bound: the part of ``fit`` that a sweep shares."""
        prepared = super().prepare(X, y, sample_weight, sensitive_features=sensitive_features)
        rows, solver = prepared.rows, prepared.solver
        assert isinstance(rows, BinnedRows)
        if self.keep_trends:
            # Whoever trains on the group means the bound to work through it.
            free = [x for x in rows.schema["sensitive"] if not rows.directions.get(x)]
            kept = np.isin([x.position for x in rows.bins], free, invert=True)
            order = trend_order(rows.bins, rows.directions, solver.free.exact.theta, kept)
            solver.objective = replace(solver.objective, order=order, keeps_trends=kept)
        return prepared

    def fit_prepared(self, prepared: LinearTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        rows, free = prepared.rows, prepared.solver.free.exact.theta
        assert isinstance(rows, BinnedRows)
        self._bins = [vars(bins) for bins in rows.bins]
        try:
            super().fit_prepared(prepared)
        except BoundNotMetError as error:
            if self.keep_trends:
                error.args = (
                    f"{error} With keep_trends=False, the bound may also reverse a column.",
                )
            raise
        self._free = rows.objective.design.to_coefficients(rows.sample.sign * free)
        sign = rows.sample.sign * prepared.cutoffs.sign
        factor = self.points_to_double / np.log(2)
        self._scale = sign * factor, self.base_score - factor * np.log(self.base_odds)
        self._knows_direction = rows.sample.knows_pos_label or self.favorable_label is not None
        self.cutoff_points_ = float(self._points(self._cutoff))
        return self

    def _points(self, log_odds: Any) -> Any:
        """The total that stands for these log-odds of ``classes_[1]``."""
        factor, offset = self._scale
        return offset + factor * log_odds

    def _warn_if_direction_is_open(self) -> None:
        self._check_fitted()
        if not self._knows_direction:
            warn(
                f"More points favour {self.pos_label_!r}, only because it sorts last. Set "
                "favorable_label to the decision that people want."
            )

    def _terms(self, *, bounded: bool = True) -> tuple[float, list[Term]]:
        """The log-odds of ``classes_[1]``: the average row's, and each column's term."""
        self._check_fitted()
        coefficients = (self.coef_[0], self.intercept_[0]) if bounded else self._free
        return terms_of([Bins(**bins) for bins in self._bins], *coefficients)

    def _log_odds(self, features: Features) -> np.ndarray:
        features = binned(completed(features), [Bins(**bins) for bins in self._bins])
        return linear_scores(features, self.coef_[0], self.intercept_[0])

    def total_points(self, X: Table) -> np.ndarray:
        """Each row's score: the base points, plus those of its bin in each column."""
        self._warn_if_direction_is_open()
        return self._points(self._log_odds(self.encode(X)))

    @property
    def points_(self) -> pd.DataFrame:
        """The table to publish."""
        self._warn_if_direction_is_open()
        models = {"points": self._terms(), "points_without_bound": self._terms(bounded=False)}
        factor, offset = self._scale
        counts_positives = (factor > 0) == (self.pos_label_ == self.classes_[1])
        return points_table(self._schema, models, factor, offset, counts_positives)

    @property
    def coef_names_(self) -> np.ndarray:
        """The name of each column of ``coef_``, as ``column=bin``."""
        terms = self._terms()[1]
        return np.array([x for term in terms for x in bin_names(term.bins, self._schema)], object)
