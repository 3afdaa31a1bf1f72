"""The estimator: it reads the input, calls the prototype solver and stores the result."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.base import ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.metaestimators import available_if

from ..base.classifier import binary
from ..base.learner import NEEDS_GROUPS, Learner, accuracy_given_groups, fit_transform_given_groups
from ..data.columns import Column, Columns, Label
from ..data.design import Design
from ..data.features import refuse_missing
from ..data.sample import Sample
from ..data.schema import Schema, encoded_names
from ..data.standardised import Standardised
from ..data.tables import GroupData, Table
from ..parity.costs import Costs
from ..parity.criteria import rates_of
from ..parity.diagnostics import may_be_useless, reported_gaps, warn_if_useless
from ..utils.notices import progress_bar, warn
from ..utils.parameters import Seed
from .diagnostics import (
    warn_if_decisions_collapsed,
    warn_if_memberships_collapsed,
    warn_of_remaining_gap,
    warn_of_small_groups,
)
from .mapping import decode, encode
from .rows import DistinctRows
from .settings import check_parameters, solver_settings
from .solver import PrototypeFit, Settings, fit_prototypes, misses_parity


@dataclass(frozen=True)
class PrototypeRows:
    sample: Sample
    schema: Schema
    rows: DistinctRows
    group_numbers: list[np.ndarray]


def _predicts(model: "LearnedFairRepresentation") -> bool:
    if model.prediction_weight == 0:
        raise AttributeError("With prediction_weight=0 the model learns no labels to predict.")
    return True


@dataclass(repr=False, eq=False)
class LearnedFairRepresentation(ClassifierMixin, TransformerMixin, Learner):
    """Represent each row as a mixture of prototypes that all groups use alike (Zemel et al.).

    A row's memberships are the softmax of minus its weighted squared distances to the
    prototypes. The prototypes, their labels and the feature weights minimise a weighted sum of
    three mean losses. Equal mean memberships do not prove that the group is hidden: check with
    ``metrics.group_recoverability``.

    Parameters
    ----------
    n_prototypes : int, default=10
        The number of prototypes, and so of output columns.
    reconstruction_weight : float, default=0.003
        The weight of the squared distance from a standardised row to its reconstruction.
    prediction_weight : float, default=1.0
        The weight of the log loss. At 0, ``y`` is ignored and the model only transforms.
    fairness_weight : float or "auto", default="auto"
        The weight of the L1 distance between two groups' mean memberships, averaged over pairs
        of groups. "auto" starts at half the prediction weight and rises until the training
        decisions are at demographic parity, within sampling noise. If a gap remains, it rescales
        the prototypes' labels slightly where that closes it. Without labels, "auto" is 100 times
        the reconstruction weight.
    per_group_distance : bool, default=False
        Learn feature weights for each group, as the paper does. Every method then needs the group.
    C : float, default=0.5
        The inverse strength of an L2 penalty on the slopes of the memberships' logits, which keeps
        small data from being learned by heart. ``np.inf`` gives the paper's objective.
    n_init : int, default=1
        The number of random starts. The one with the lowest objective is kept.
    max_iter : int, default=500
        The most iterations in one run of L-BFGS.
    tol : float, default=0.003
        A run ends when ten iterations lower the objective by less than this many prediction
        weights. Below 20,000 distinct rows, the tolerance shrinks in proportion.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.
    random_state : int, RandomState or None, default=0
        Seeds the starts.
    progress : bool, default=True
        Count the iterations on standard error once a fit has run for a few seconds.

    Attributes
    ----------
    prototypes_ : ndarray of shape (n_prototypes, n_encoded_features)
        In the input's units, with a column for each level of a string column.
    encoded_feature_names_ : ndarray of shape (n_encoded_features,)
    feature_scales_ : ndarray of shape (n_encoded_features,)
        What each feature is divided by before distances are taken.
    feature_weights_ : ndarray of shape (n_encoded_features,) or (n_groups, n_encoded_features)
        The paper's alpha, for the scaled features; with rows in the order of ``groups_``.
    groups_ : list
        With ``per_group_distance``, the groups seen in training.
    prototype_labels_ : ndarray of shape (n_prototypes,)
        Each prototype's probability of ``pos_label_``.
    fairness_weight_ : float
        The weight that was used.
    reconstruction_loss_, prediction_loss_, fairness_loss_ : float
        The three losses on the training rows, not weighted. The second is NaN without labels.
    train_difference_, train_ratio_ : float
        The demographic parity of the training decisions.
    n_iter_ : int
        The iterations of all runs from the kept start, those on samples of the rows included.

    See Also
    --------
    fairtrain.metrics.group_recoverability : What a representation gives away.

    References
    ----------
    Zemel, Wu, Swersky, Pitassi and Dwork, "Learning fair representations", ICML 2013.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> LearnedFairRepresentation(4).fit_transform(X, y, sensitive_features=age).shape
    (1000, 4)
    """

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    __metadata_request__transform: ClassVar = NEEDS_GROUPS
    __metadata_request__score: ClassVar = NEEDS_GROUPS
    __metadata_request__predict: ClassVar = NEEDS_GROUPS
    __metadata_request__predict_proba: ClassVar = NEEDS_GROUPS
    __metadata_request__decision_function: ClassVar = NEEDS_GROUPS

    n_prototypes: int = 10
    _: KW_ONLY
    reconstruction_weight: float = 0.003
    prediction_weight: float = 1.0
    fairness_weight: float | str = "auto"
    per_group_distance: bool = False
    C: float = 0.5
    n_init: int = 1
    max_iter: int = 500
    tol: float = 0.003
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"
    pos_label: Label = None
    random_state: Seed = 0
    progress: bool = True

    @property
    def needs_group_to_decide(self) -> bool:
        """Whether a row's group must be given to find its memberships, and so its decision."""
        return bool(self.per_group_distance)

    @property
    def sweep_parameters(self) -> tuple[str, ...]:
        # A sweep reads and merges the rows once. It starts each fit afresh, since the loss is not
        # convex and a point of the frontier must be the model that its parameters give.
        # A path shares encoded test rows, from which the sensitive columns are gone.
        return () if self.per_group_distance else ("fairness_weight", "n_prototypes", "C")

    def fit(
        self,
        X: Table,
        y: Column | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> Self:
        """Learn the prototypes. With ``prediction_weight=0``, ``y`` is not needed."""
        return super().fit(X, y, sample_weight, sensitive_features=sensitive_features)

    def transform(self, X: Table, *, sensitive_features: GroupData | None = None) -> Any:
        """Each row's memberships, of shape (n_samples, n_prototypes); they add up to 1.

        Here and in the other methods, only ``per_group_distance`` needs ``sensitive_features``.
        """
        return self._memberships(X, sensitive_features)

    def inverse_transform(self, X: Table) -> Any:
        """The rows that these memberships reconstruct, in the units of the training features.

        A string column gets its likeliest category, and the sensitive columns are not among the
        results. They form a pandas DataFrame if the model was fitted on a DataFrame.
        """
        self._check_fitted()
        members = check_array(X)
        if members.shape[1] != len(self.prototypes_):
            raise ValueError(
                f"X has {members.shape[1]} columns, but inverse_transform takes the memberships "
                f"in the {len(self.prototypes_)} prototypes, as transform returns them."
            )
        index = X.index if isinstance(X, pd.DataFrame) else None
        return decode(members, self.prototypes_, self._schema, index)

    @available_if(_predicts)
    def decision_function(
        self, X: Table, *, sensitive_features: GroupData | None = None
    ) -> np.ndarray:
        """The log-odds of ``classes_[1]``."""
        log_odds = logit(self._memberships(X, sensitive_features) @ self.prototype_labels_)
        return log_odds if self.pos_label_ == self.classes_[1] else -log_odds

    @available_if(_predicts)
    def predict(self, X: Table, *, sensitive_features: GroupData | None = None) -> np.ndarray:
        """Each row's likelier class."""
        decisions = self.decision_function(X, sensitive_features=sensitive_features) > 0
        return self.classes_.take(decisions.view(np.int8))

    @available_if(_predicts)
    def predict_proba(self, X: Table, *, sensitive_features: GroupData | None = None) -> np.ndarray:
        """Each row's mixture of the prototypes' labels, in the order of ``classes_``."""
        log_odds = self.decision_function(X, sensitive_features=sensitive_features)
        return expit(np.column_stack([-log_odds, log_odds]))

    score = available_if(_predicts)(accuracy_given_groups)
    fit_transform = fit_transform_given_groups

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of ``transform``: ``prototype0``, ``prototype1`` and so on."""
        self._check_fitted()
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # checks input_features
        return np.array([f"prototype{k}" for k in range(len(self.prototypes_))], dtype=object)

    def _memberships(self, X: Table, sensitive_features: GroupData) -> np.ndarray:
        refuse_missing(features := self.encode(X))
        design, groups = Design.of(features, intercept=False), None
        if self.feature_weights_.ndim == 2:
            groups = self._group_codes(X, sensitive_features, self.groups_)
        table = Standardised(design, self._centre, self.feature_scales_)
        return encode(table, self.prototypes_, self.feature_weights_, groups)

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> PrototypeRows:
        """Read the rows: the part of ``fit`` that a sweep shares."""
        check_parameters(self)
        needs_y = self.prediction_weight > 0
        if needs_y and y is None:
            raise ValueError(
                "LearnedFairRepresentation requires y to be passed, but the target y is None. To "
                "learn without labels, set prediction_weight=0."
            )
        labels: dict[str, Any] = {"y": y} if needs_y else {}
        sample = self._read(X, sample_weight, sensitive_features=sensitive_features, **labels)
        if self.per_group_distance and len(sample.partitions) > 1:
            raise ValueError(
                "per_group_distance needs one group for each row: intersectional=True."
            )
        features = sample.features()
        if not features.numeric.shape[1] + sum(features.level_counts):
            raise ValueError("X has no columns besides identifiers.")
        table = Standardised.learn(features, sample.weight)
        return PrototypeRows(sample, features.schema, *DistinctRows.merge(table, sample))

    def _solve(self, rows: DistinctRows, settings: Settings) -> PrototypeFit:
        random = check_random_state(self.random_state)
        with progress_bar(0, "Prototypes", self.progress) as bar:
            return fit_prototypes(rows, settings, random, self.n_init, bar.update)

    def fit_prepared(self, prepared: PrototypeRows) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        check_parameters(self)
        settings = solver_settings(self, self.fairness_weight)
        fit, table = self._solve(prepared.rows, settings), prepared.rows.table
        self._remember(prepared.sample, prepared.schema)
        self._centre, self.feature_scales_ = table.centre, table.scale
        self.prototypes_ = fit.model.locations * table.scale + table.centre
        self.encoded_feature_names_ = encoded_names(self._schema)
        self.feature_weights_, groups = fit.model.alpha[0], None
        if self.per_group_distance:
            (partition,) = prepared.sample.partitions
            self.groups_, groups = partition.labels, partition.codes
            self.feature_weights_ = fit.model.alpha[prepared.group_numbers[0]]
        self.fairness_weight_, self.n_iter_ = fit.fairness_weight, fit.n_iter
        self.reconstruction_loss_, self.prediction_loss_, self.fairness_loss_ = fit.losses

        members = encode(table, self.prototypes_, self.feature_weights_, groups)
        if self.prediction_weight:
            self.prototype_labels_ = fit.model.labels
            self._check_decisions(prepared, members @ fit.model.labels > 0.5)
        else:
            self.prediction_loss_ = np.nan
        warn_if_memberships_collapsed(members)
        if settings.automatic and misses_parity(fit, prepared.rows):
            warn_of_remaining_gap(self.train_difference_)
        if self.fairness_weight_:
            warn_of_small_groups(prepared.sample, prepared.rows, prepared.group_numbers)
        if not fit.converged:
            warn(
                f"The objective was still falling after max_iter={self.max_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
            )
        return self

    def _check_decisions(self, prepared: PrototypeRows, decisions: np.ndarray) -> None:
        tables = prepared.sample.tables(decisions)
        rates = rates_of("demographic_parity")
        self.train_difference_, self.train_ratio_ = reported_gaps(prepared.sample, tables, rates)
        if self.fairness_weight_ and may_be_useless(tables[0], Costs()):
            free = self._solve(prepared.rows, solver_settings(self, 0.0))
            # Only this table's accuracy is read. Single-precision rounding is not a gain.
            accuracy = free.accuracy - 1e-5
            warn_if_useless(tables[0], np.array([[accuracy, 1 - accuracy, 0, 0]]), Costs())
        warn_if_decisions_collapsed(decisions)

    def default_sweep(self, prepared: PrototypeRows, n_points: int) -> tuple[str, list[float]]:
        """No fairness loss, and then weights up to twice the one that "auto" finds."""
        settings = solver_settings(self, "auto")
        automatic = settings.weights.fairness
        if settings.automatic:
            automatic = self._solve(prepared.rows, settings).fairness_weight
        weights = np.geomspace(2 * automatic, 0.05 * settings.unit, n_points - 1)[::-1]
        return "fairness_weight", [0.0, *(float(f"{weight:.3g}") for weight in weights)]

    def __sklearn_tags__(self) -> Tags:
        tags = binary(super().__sklearn_tags__())
        tags.target_tags.required = self.prediction_weight != 0
        return tags
