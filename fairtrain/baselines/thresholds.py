"""Randomised thresholds for each group, on the scores of any model."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from ..base.learner import NEEDS_GROUPS, accuracy_given_groups, lazy_on_dask
from ..base.wrapping import Encoded, prepare_inputs
from ..data.columns import (
    Column,
    Columns,
    Label,
    column_names,
    is_frame,
    read_scores,
    refuse_dask,
    take_rows,
)
from ..data.reader import read_sample, without_attribute
from ..data.sample import Sample
from ..data.schema import Schema, column_name, feature_positions
from ..data.splits import stratified_positions
from ..data.tables import GroupData, Matrix, Table, as_table
from ..foreign.wrapped import fit_clone, scores_of
from ..parity.bound import Bound
from ..parity.criteria import Criterion
from ..parity.diagnostics import check_comparable
from ..utils.parameters import Seed, check_choice, check_number
from .randomised import RandomisedBaseline, check_linear
from .threshold_problem import ThresholdProblem, ThresholdRules, finest_partition


@dataclass(frozen=True)
class ThresholdTraining:
    """All that does not depend on the bound. ``problem`` holds the held-out rows."""

    sample: Sample
    schema: Schema
    scorer: BaseEstimator | None
    problem: ThresholdProblem


@dataclass(repr=False, eq=False)
class GroupThresholdClassifier(RandomisedBaseline):
    """The most accurate randomised thresholds for each group that meet a bound.

    The post-processing of Hardt, Price and Srebro (2016), for any slack. It needs each row's
    group at prediction, and meets the bound in expectation over its draws.

    Parameters
    ----------
    estimator : estimator, FrozenEstimator or "precomputed", default=None
        The scorer; by default a logistic regression. It is cloned and fitted on the rows that
        ``validation_fraction`` leaves. Wrap a fitted model in ``sklearn.frozen.FrozenEstimator``
        to use it as it is. With "precomputed", ``X`` is one column of scores, higher for
        ``pos_label``. In those two cases all rows set the thresholds, so they should be rows
        that the scorer was not trained on.
    criterion : str or list of str, default="demographic_parity"
        The rates to hold equal: any criterion but "predictive_parity" and "sufficiency".
    max_difference : float in [0, 1], default=None
        The largest difference allowed between groups; 0.02 if ``min_ratio`` is None too.
    min_ratio : float in [0, 1], default=None
        The smallest ratio allowed between groups.
    validation_fraction : float in (0, 1), default=0.3
        The share of each group and label that is kept from the scorer to set the thresholds.
    random_state : int, RandomState or None, default=0
        Seeds the held-out part and the draws of ``predict``.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide. A frozen scorer gets the columns
        that it was fitted on, sensitive or not. Each intersection always has its own thresholds,
        and rows without a group get the one that is most accurate over all rows.

    Attributes
    ----------
    estimator_ : estimator or None
        The fitted scorer; None for precomputed scores.
    groups_ : list
        The groups, in the order of the next two attributes.
    thresholds_ : ndarray of shape (n_groups, n_thresholds)
        A row gets ``pos_label`` if its score is above a threshold drawn from its group's row.
        The score is the scorer's ``decision_function`` if it has one, signed towards
        ``pos_label``, and otherwise the probability of ``pos_label``.
    threshold_weights_ : ndarray of shape (n_groups, n_thresholds)
        The probability of drawing each threshold.
    train_difference_, train_ratio_ : float
        The expected gaps on the rows that set the thresholds.
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    ReductionClassifier : Needs no group at prediction.

    References
    ----------
    Hardt, Price and Srebro, "Equality of opportunity in supervised learning", 2016.

    Examples
    --------
    >>> scores, y, group = [0.1, 0.4, 0.6, 0.9] * 50, [0, 1, 0, 1] * 50, [*"aabb"] * 50
    >>> model = GroupThresholdClassifier("precomputed").fit(scores, y, sensitive_features=group)
    >>> model.thresholds_.ravel()
    array([0.25, 0.75])
    """

    __metadata_request__predict: ClassVar = NEEDS_GROUPS
    __metadata_request__predict_proba: ClassVar = NEEDS_GROUPS
    __metadata_request__score: ClassVar = NEEDS_GROUPS
    sweep_parameters = ("max_difference", "min_ratio")

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    criterion: Criterion = "demographic_parity"
    max_difference: float | None = None
    min_ratio: float | None = None
    validation_fraction: float = 0.3
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"
    pos_label: Label = None
    random_state: Seed = 0

    @property
    def needs_group_to_decide(self) -> bool:
        """Always true: the thresholds are the group's."""
        return True

    def _bound(self) -> Bound:
        return Bound.from_parameters(self.criterion, self.max_difference, self.min_ratio)

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> ThresholdTraining:
        """Read the rows, and score them: the part of ``fit`` that a sweep shares."""
        bound, is_precomputed = self._bound(), isinstance(self.estimator, str)
        check_linear(bound, self)
        check_number("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        if is_precomputed:
            check_choice("estimator, if it is a string,", self.estimator, ["precomputed"])
        # Ready scores do not say which label they are for.
        X, needed = self._as_table(X), bound.needs_pos_label or is_precomputed
        given = {"X": X, "y": y, "sensitive_features": sensitive_features}
        sample = read_sample(self._rules, sample_weight, needs_pos_label=needed, **given)
        if (fitted_on := _frozen_columns(self.estimator, X)) is None:
            sample = without_attribute(sample, self._rules)
        else:
            sample.schema["left_out"] = sorted(set(range(X.shape[1])) - set(fitted_on))
        held, schema, scorer = sample.outcomes, sample.schema, None
        if is_precomputed:
            scores = _ready_scores(sample.feature_columns())
        else:
            inputs = prepare_inputs(self.estimator, sample)
            scorer, features, schema = inputs.estimator, inputs.X, inputs.schema
            if not isinstance(scorer, FrozenEstimator):
                rest, held_out = self._split(sample)
                seen, held = held.take(rest), held.take(held_out)
                labels = seen.labels(seen.positive)
                scorer = fit_clone(scorer, take_rows(features, rest), labels, seen.weight)
                features = take_rows(features, held_out)
            scores = scores_of(scorer, features, sample.classes, sample.pos_label)
        check_comparable(held, bound.rates)
        problem = ThresholdProblem(scores, held, allow_missing=self.missing_groups == "ignore")
        return ThresholdTraining(sample, schema, scorer, problem)

    def _as_table(self, X: Any, name: Any = "score") -> Any:
        refuse_dask(X, "X")
        if isinstance(self.estimator, str) and not is_frame(X) and np.ndim(X) == 1:
            # A pandas Series keeps its index, for the check that the rows are paired rightly.
            return X.to_frame(name) if hasattr(X, "to_frame") else np.asarray(X)[:, None]
        return as_table(X)

    def _split(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """The scorer's rows and the thresholds', which include one of each group and label."""
        cells = 2 * finest_partition(sample).codes + sample.positive
        positions = stratified_positions(sample.with_originals(), self.random_state)
        first = np.ones(cells.max() + 1)
        np.minimum.at(first, cells, positions)
        held_out = (positions < self.validation_fraction) | (positions == first[cells])
        if len(np.unique(sample.positive[~held_out])) < 2:
            raise ValueError(
                f"With {len(sample)} samples and validation_fraction={self.validation_fraction}, "
                "the scorer would not see both classes. Use more rows, or a frozen scorer."
            )
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def fit_prepared(self, prepared: ThresholdTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        bound, problem = self._bound(), prepared.problem
        unconstrained = problem.unconstrained()
        rules, tables = problem.solve(bound.constraints(unconstrained))
        self._remember(prepared.sample, prepared.schema)
        self._accept(bound, problem.sample, tables, unconstrained)
        self.estimator_ = prepared.scorer
        self.groups_ = problem.groups.labels
        self.thresholds_, self.threshold_weights_ = rules.thresholds[:-1], rules.weights[:-1]
        self._default_rule = (rules.thresholds[-1], rules.weights[-1])
        return self

    def default_sweep(self, prepared: ThresholdTraining, n_points: int) -> tuple[str, list[float]]:
        """The bound, from none to a tight one."""
        return self._bound().sweep(prepared.problem.unconstrained(), n_points)

    score = accuracy_given_groups

    def encode(self, X: Table) -> Encoded:
        """New rows with their scores, which each model of one sweep takes in place of ``X``."""
        if isinstance(X, Encoded):
            return X
        self._check_fitted()
        X = self._as_table(X, column_name(self._schema, feature_positions(self._schema)[0]))
        features = self._estimator_input(X)
        if self.estimator_ is None:
            return Encoded(X, _ready_scores(features))
        return Encoded(X, scores_of(self.estimator_, features, self.classes_, self.pos_label_))

    def _positive_probability(self, X: Table, sensitive_features: GroupData) -> np.ndarray:
        encoded = self.encode(X)
        codes = self._group_codes(encoded.X, sensitive_features, self.groups_)
        thresholds, weights = self._default_rule
        rules = ThresholdRules(
            np.vstack([self.thresholds_, thresholds]), np.vstack([self.threshold_weights_, weights])
        )
        return rules.probabilities(encoded.values, codes)

    @lazy_on_dask
    def predict(self, X: Table, *, sensitive_features: GroupData | None = None) -> np.ndarray:
        """Draw each row's decision, independently. The same call gives the same draws.

        ``sensitive_features`` is each row's group, unless ``sensitive_columns`` names it in ``X``.
        """
        encoded = self.encode(X)
        return self._draw(encoded, self._positive_probability(encoded, sensitive_features))

    @lazy_on_dask
    def predict_proba(self, X: Table, *, sensitive_features: GroupData | None = None) -> np.ndarray:
        """How often ``predict`` gives each of ``classes_``; ``estimator_`` rates the outcome."""
        return self._class_probabilities(self._positive_probability(X, sensitive_features))


def _frozen_columns(estimator: BaseEstimator, X: Matrix) -> list[int] | None:
    """The positions in X of the columns that a frozen scorer was fitted on, if it tells."""
    if not isinstance(estimator, FrozenEstimator):
        return None
    names = set(getattr(estimator, "feature_names_in_", ()))
    if names and is_frame(X) and names <= set(column_names(X)):
        return [position for position, name in enumerate(column_names(X)) if name in names]
    is_whole = getattr(estimator, "n_features_in_", 0) == X.shape[1]
    return list(range(X.shape[1])) if is_whole else None


def _ready_scores(X: Matrix) -> np.ndarray:
    if X.shape[1] != 1:
        raise ValueError(
            'With estimator="precomputed", X must be one column of scores besides any sensitive '
            f"columns; got {X.shape[1]} columns. From predict_proba, take the one for pos_label."
        )
    return read_scores(X)
