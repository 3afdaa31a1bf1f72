"""Any classifier under a bound in the reported metric, by boosting's corrections."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from ..base.wrapping import Baseline, Encoded, estimator_input, prepare_inputs
from ..data.columns import Column, Columns, Label, is_frame
from ..data.features import encode_features
from ..data.groups import GroupSize
from ..data.numbers import numeric_columns
from ..data.sample import Sample
from ..data.schema import Schema, feature_positions, select_columns
from ..data.tables import GroupData, Table, as_table, columns_at
from ..foreign.wrapped import chances_of
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import Criterion
from ..parity.policy import Constraints
from ..utils.parameters import Seed, check_integer
from .base import CorrectedClassifier
from .counts import n_observations
from .cross_fitting import CrossFitted, Link
from .folds import Schedule
from .inputs import learn_columns, tree_matrix
from .model_text import weighted_sum
from .rows import TreeRows, default_parameters
from .training import Corrected, CorrectedTraining
from .trees import raw_scores

_CORRECTION_TREES = 360  # as boosting allows by default


@dataclass(frozen=True)
class Adjustment:
    """From the estimator's probability of ``pos_label`` to the log-odds of ``classes_[1]``.

    ``trees`` is LightGBM's text of the corrections, or None if there are none.
    """

    floor: float
    shift: float
    scale: float
    offset: float
    trees: str | None

    def log_odds(self, chances: np.ndarray, matrix: Any, n_threads: int) -> np.ndarray:
        scores = self.scale * Link(self.floor, self.shift).log_odds(chances) + self.offset
        return scores if self.trees is None else scores + raw_scores(self.trees, matrix, n_threads)


@dataclass
class CorrectionTraining(CorrectedTraining[CrossFitted]):
    """``schema`` is that of the estimator's input; the trees have their own."""

    schema: Schema

    def costs_of(self, labels: CrossFitted) -> Costs:
        return labels.costs

    def adjustment(self, model: Corrected[CrossFitted]) -> Adjustment:
        mixture, link, sign = model.mixture, model.solver.labels.link, self.sample.sign
        folds = range(len(model.solver.folds))
        terms = [(ensemble, sign * weight) for k in folds for ensemble, weight in mixture.terms(k)]
        trees = weighted_sum(terms, 0.0, self.rows.columns) if terms else None
        return Adjustment(
            link.floor, link.shift, sign * mixture.scale, sign * mixture.offset, trees
        )

    def log_odds(self, model: Corrected[CrossFitted], sample: Sample) -> np.ndarray:
        X = estimator_input(sample.feature_columns(self.schema), self.schema)
        chances = chances_of(model.solver.labels.estimator, X, sample.classes, sample.pos_label)
        matrix = tree_matrix(sample.encode(self.rows.features.schema))
        return self.adjustment(model).log_odds(chances, matrix, self.schedule.n_threads)


@dataclass(repr=False, eq=False)
class FairCorrectionClassifier(CorrectedClassifier, Baseline):
    """Any classifier, plus small trees that move its scores until its decisions meet a bound.

    ``fit`` scores each row by a copy of ``estimator`` that did not see it, learns from the features
    how a decision moves each group's rate, and adds as much of that to the log-odds as the bound
    needs on those rows. It raises ``BoundNotMetError`` if it cannot. If the estimator meets the
    bound already, its probabilities are kept. ``predict`` is deterministic and needs no group.
    Needs the ``boosting`` extra.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        By default a logistic regression. A ``FrozenEstimator`` is never refitted or changed; give
        ``fit`` rows that it was not trained on.
    criterion : str or list of str, default="demographic_parity"
        Which rates to hold equal; any of the seven criteria.
    max_difference : float, optional
        The largest gap allowed between two groups' rates; 0.02 if ``min_ratio`` is None too.
    min_ratio : float, optional
        The smallest ratio allowed between two groups' rates.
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
        Promise the bound for the population, with this probability. It is certified on 40% of the
        rows, which are set aside first.
    threshold : float, default=0.5
        The probability of ``pos_label`` above which it is decided. The bound is on those decisions.
    n_folds : int, default=3
        The estimator is fitted once for each fold, and once more to all rows.
    validation_fraction : float, optional
        Use no folds: fit the estimator once without this share of each group and label, and enforce
        the bound on that share. By default a tenth is held out if that puts 10,000 rows behind each
        group's rate.
    class_weight : dict or "balanced", optional
        Weights of the classes in the loss, but not in the bound. They shift the estimator's
        log-odds, and are not passed to it. By default its own class weights are kept.
    n_jobs : int, optional
        The corrections' threads; -1 for all cores. The estimator keeps its own setting.
    progress : bool, default=True
        Show a bar once the corrections have grown for a few seconds.
    random_state : int, RandomState or None, default=0
        Seeds the splits, the trees, and any ``random_state`` in ``estimator`` that is None.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator, before any correction.
    validation_difference_, validation_ratio_ : float
        The gaps on the rows that carry the bound, each decided by models that did not see it. The
        correction was chosen to meet the bound there, so they are not held-out estimates.
    train_difference_, train_ratio_ : float
        The gaps of ``predict`` on the rows that it was fitted to. They are far from the bound if
        the estimator learns its rows by heart, as a forest does.
    n_folds_ : int
        1 if a part of the rows was held out instead.
    requirements_ : DataFrame
        Each requirement by name, with its limits, its gaps and the groups that were left out.
    selection_rate_, threshold_ : float
        The share of the training rows with the favourable decision, and its cut-off.
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    FairGradientBoostingClassifier : The same corrections, inside one LightGBM model.
    fairtrain.baselines.ReductionClassifier : A random mixture of refitted copies of a classifier.

    References
    ----------
    Menon and Williamson (2018), "The cost of fairness in binary classification", for the form of
    the best rule that does not see the group.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = FairCorrectionClassifier(RandomForestClassifier(50), max_difference=0.05)
    >>> model.fit(X, y, sensitive_features=age).validation_difference_ <= 0.05
    True
    """

    estimator: BaseEstimator | None = None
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
    n_folds: int = 3
    validation_fraction: float | None = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    progress: bool = True
    random_state: Seed = 0
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"
    pos_label: Label = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_folds", self.n_folds, 2)
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                f"estimator must be a classifier with predict_proba; got {self.estimator!r}. "
                "CalibratedClassifierCV gives that method to one that has only scores."
            )

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> CorrectionTraining:
        """Read the rows, and fit the estimator: the part of ``fit`` that a sweep shares."""
        random = check_random_state(self.random_state)
        sample, held_out, bounds = self._read_rows(
            X, sample_weight, random, y=y, sensitive_features=sensitive_features
        )
        inputs = prepare_inputs(self.estimator, sample)
        features, columns = learn_columns(_without_dates(sample))
        parameters = default_parameters(
            n_observations(sample), len(columns.names), random.randint(2**31 - 1)
        )
        rows = TreeRows.of(features, columns, parameters, self._n_threads)
        schedule = Schedule(
            n_folds=self.n_folds,
            validation_fraction=self.validation_fraction,
            n_correction_trees=_CORRECTION_TREES,
            stops_early=True,
            n_threads=self._n_threads,
            progress=self.progress,
        )
        costs = Costs.read(sample, self.threshold, self.class_weight)
        fit = partial(CrossFitted.fit, inputs=inputs, costs=costs)
        return CorrectionTraining(
            sample, held_out, costs, bounds, rows, schedule, fit, inputs.schema
        )

    def fit_prepared(self, prepared: CorrectionTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        model = self._meet_bound(prepared, prepared.schema)
        self.estimator_ = model.solver.labels.estimator
        self._adjustment = vars(prepared.adjustment(model))
        self._tree_schema = prepared.rows.features.schema
        return self

    def encode(self, X: Table) -> Any:
        """New rows in a form that each model of one sweep takes in place of ``X``."""
        # Models of one sweep have the same estimator, unless one had to do without folds.
        if isinstance(X, Encoded) and X.values[0] is self.estimator_:
            return X
        X = X.X if isinstance(X, Encoded) else as_table(X)
        given = self._estimator_input(X)
        chances = chances_of(self.estimator_, given, self.classes_, self.pos_label_)
        columns = select_columns(X, self._tree_schema, None, type(self).__name__)
        matrix = tree_matrix(encode_features(columns, self._tree_schema))
        return Encoded(X, (self.estimator_, chances, matrix))

    def _log_odds(self, features: Any) -> np.ndarray:
        _, chances, matrix = features.values
        return Adjustment(**self._adjustment).log_odds(chances, matrix, self._n_threads)


def _without_dates(sample: Sample) -> Sample:
    """A Pipeline may read dates, which the trees do not."""
    left_out = list(sample.schema["left_out"])
    for position in feature_positions(sample.schema) if is_frame(sample.X) else ():
        try:
            numeric_columns(columns_at(sample.X, [position]))
        except (TypeError, ValueError):
            left_out.append(position)
    return replace(sample, schema={**sample.schema, "left_out": left_out})
