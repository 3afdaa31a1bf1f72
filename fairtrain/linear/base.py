"""What the linear learners share: from a sample to an objective, and from a solution to a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..base.classifier import ScoringClassifier
from ..base.learner import Learner
from ..data.design import Design, linear_scores
from ..data.features import Features, completed, encode_with_nan, refuse_missing
from ..data.monotone import monotone_directions
from ..data.sample import Sample
from ..data.schema import Schema, encoded_names, feature_positions, indicated, numeric_positions
from ..data.tables import Table
from ..optimize.convex import sample_rows
from ..optimize.objective import Objective
from ..optimize.order import Order
from ..parity.costs import Costs
from ..parity.diagnostics import warn_if_useless
from ..utils.notices import warn
from ..utils.parameters import check_flags, check_integer, check_number


@dataclass(frozen=True)
class LinearRows:
    """A sample, read and encoded once, and the objective over it."""

    sample: Sample
    features: Features
    objective: Objective

    @property
    def schema(self) -> Schema:
        """How the columns of X are read."""
        return self.features.schema

    @property
    def levels(self) -> np.ndarray:
        """The coefficients of the categorical columns."""
        n_features = self.objective.design.n_features
        return np.arange(n_features - sum(self.features.level_counts), n_features)

    def encode(self, sample: Sample) -> Features:
        """Other rows, encoded as ``features`` is."""
        return sample.encode(self.schema)

    def penalty_advice(self) -> str:
        """Advice if the penalty outweighs the rows in every column, so that nothing is learned."""
        objective, design = self.objective, self.objective.design
        some = design.take(sample_rows(design.n_rows, 200))
        weights = np.full(some.n_rows, 1 / some.n_rows)
        squares, means = some.total(lambda x, w: [x.squares(w), x.sums(w)], some.split(weights))
        variance = (squares - means**2)[: design.n_features].max(initial=0.0)
        # The log loss's curvature is at most a quarter.
        if (
            not 1e-12 * squares[: design.n_features].max(initial=0.0)
            < variance
            < 4 * objective.ridge[0]
        ):
            return ""
        if self.sample.target is not None:
            return (
                f"The columns are too small for alpha={1 / objective.C:g}, whose penalty is on "
                "their raw units and holds every coefficient near 0. Scale them, or lower alpha."
            )
        return (
            f"The columns are too small for C={objective.C:g}, whose penalty is on their raw units "
            "and holds every coefficient near 0. Scale the columns, or raise C."
        )

    def warn_if_all_alike(self, theta: np.ndarray) -> None:
        """For a model that has no bound to blame."""
        scores = self.objective.design.scores(theta)
        if scores.min() > 0 or scores.max() <= 0:
            table = self.sample.overall_table(scores > 0)[None]
            warn_if_useless(table, table, self.objective.costs, self.penalty_advice())

    def tables(self, theta: np.ndarray) -> list[np.ndarray]:
        """The confusion tables of deciding by the sign of the scores."""
        sample, scores = self.objective.design.scored(theta)
        return sample.tables(scores > 0)


class LinearModel(Learner):
    """A score that is linear in the encoded columns."""

    monotone_constraints: Any = None
    _stronger_penalty = "lower C"

    def _directions(self, schema: Schema) -> np.ndarray:
        """1, -1 or 0 for each numeric column; for a classifier, towards ``pos_label``."""
        if self.monotone_constraints is None:
            return np.zeros(len(schema["typical"]), dtype=int)
        directions = np.array(monotone_directions(self.monotone_constraints, schema))
        return directions[np.isin(feature_positions(schema), numeric_positions(schema))]

    def _store_iterations(self, n_iter: int, converged: bool) -> None:
        self.n_iter_ = max(n_iter, 1)
        if not converged:
            warn(
                f"{type(self).__name__} stopped short of its optimum after {n_iter} iterations. "
                f"Raise max_iter; or {self._stronger_penalty}, if columns are nearly collinear or "
                "separate the classes.",
                ConvergenceWarning,
            )

    @property
    def coef_names_(self) -> np.ndarray:
        """The name of each column of ``coef_``: the numeric columns, then ``column=level``."""
        self._check_fitted()
        return encoded_names(self._schema)

    def _scores(self, features: Features, weights: np.ndarray, intercept: float) -> np.ndarray:
        """A NaN shows in the scores, so rows without one take a single pass."""
        if not indicated(self._schema):
            with np.errstate(invalid="ignore"):
                scores = linear_scores(features, weights, intercept)
                if np.isfinite(scores.sum()):
                    return scores
        refuse_missing(features := completed(features))
        return linear_scores(features, weights, intercept)

    def encode(self, X: Table | Features) -> Features:
        """New rows in a form that each model of one sweep takes in place of ``X``."""
        if isinstance(X, Features):
            return X
        return encode_with_nan(self._feature_columns(X), self._schema)


class LinearClassifier(ScoringClassifier, LinearModel):
    """A logistic model. Solvers work with the log-odds of ``pos_label``; ``coef_`` does not."""

    def _check_solver(self) -> None:
        check_number("C", self.C, 0, np.inf, ends="(]")
        check_number("tol", self.tol, 0, 1, ends="()")
        check_integer("max_iter", self.max_iter, 1)
        check_flags(fit_intercept=self.fit_intercept)

    def _design(self, features: Features, sample: Sample) -> Design:
        design = _design_of(features, bool(self.fit_intercept), sample)
        if not design.width:
            raise ValueError("X has no usable columns, and fit_intercept is False.")
        return design.compressed() if design.is_local else design

    def _rows(self, sample: Sample, costs: Costs) -> LinearRows:
        self._check_solver()
        features = sample.features()
        order = Order.of_signs(self._directions(features.schema))
        objective = Objective(self._design(features, sample), self.C, costs, order=order)
        return LinearRows(sample, features, objective)

    def _store(self, rows: LinearRows, theta: np.ndarray, n_iter: int, converged: bool) -> None:
        self._remember(rows.sample, rows.schema)
        theta = rows.objective.order.enforced(theta)  # against rounding
        weights, intercept = rows.objective.design.to_coefficients(rows.sample.sign * theta)
        self.coef_, self.intercept_ = weights[None, :], np.array([intercept])
        self._cutoff = rows.sample.sign * rows.objective.costs.cutoff
        self._store_iterations(n_iter, converged)

    def _log_odds(self, features: Features) -> np.ndarray:
        return self._scores(features, self.coef_[0], self.intercept_[0])


def _design_of(features: Features, intercept: bool, sample: Sample) -> Design:
    if sample.stands_for is None:
        return Design.of(features, intercept, sample.outcomes)
    from ..cluster.design import Census, ClusterDesign

    assert isinstance(sample, Census)
    return ClusterDesign(sample, features.schema, intercept)
