"""The estimator: it reads the input, calls the hard or the soft fit and stores the result."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.base import ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if

from ..base.classifier import binary
from ..base.learner import (
    NEEDS_GROUPS,
    Learner,
    accuracy_given_groups,
    fit_transform_given_groups,
    lazy_on_dask,
)
from ..data.columns import Column, Columns, Label
from ..data.groups import GroupSize
from ..data.schema import encoded_names
from ..data.standardised import Standardised
from ..data.tables import GroupData, Table
from ..parity.certify import set_aside
from ..parity.criteria import Criterion
from ..parity.diagnostics import check_comparable
from ..utils.notices import progress_bar
from ..utils.parameters import Seed
from .diagnostics import warn_of_soft_assignment
from .hard import TreeTraining, assign, fit_hard
from .mapping import decode, encode
from .prepared import PrototypeRows, standardised
from .rows import DistinctRows
from .settings import bound_of, check_parameters, is_bounded, is_soft
from .soft import fit_soft, weight_sweep


def _predicts(model: "LearnedFairRepresentation") -> bool:
    if model.prediction_weight == 0:
        raise AttributeError("With prediction_weight=0 the model learns no labels to predict.")
    return True


@dataclass(repr=False, eq=False)
class LearnedFairRepresentation(ClassifierMixin, TransformerMixin, Learner):
    """Replace each row by one of a few prototypes that all groups use alike (after Zemel et al.).

    No model that is given only this representation can have a gap above ``max_difference`` on the
    training rows. The prototypes are the leaves of a tree, whose splits lower a weighted sum of
    the log loss and the reconstruction error. ``assignment="soft"`` gives the paper's mixtures of
    prototypes instead, which hide the group from linear models only.

    Parameters
    ----------
    n_prototypes : int, default=10
        The most prototypes, and so output columns. A soft fit has exactly this many.
    assignment : {"hard", "soft"}, default="hard"
        One prototype for each row, or the softmax of minus its weighted squared distances.
    criterion : str or list of str, default="demographic_parity"
        With "equal_opportunity", "predictive_equality" or "equalized_odds", the groups are compared
        among the positive rows, the negative rows, or both. These need a hard assignment.
    max_difference : float, optional
        The largest gap that any function of the representation may have; 0.02 if not given. It
        needs a hard assignment and ``fairness_weight="auto"``.
    confidence : float, optional
        Certify the bound for the population, and for all later models at once, with this
        probability. Part of the rows are set aside for the test.
    reconstruction_weight : float, default=0.003
        The weight of the squared distance from a standardised row to its reconstruction. Raise it
        to keep more for other tasks.
    prediction_weight : float, default=1.0
        The weight of the log loss. At 0 the model only transforms, and only ``criterion`` can
        make it read ``y``.
    fairness_weight : float or "auto", default="auto"
        The weight of the L1 distance between two groups' mean memberships, averaged over pairs of
        groups. A number is used as given, with no bound. "auto" is the bound for a hard fit. For a
        soft one it starts at half the prediction weight and rises until the training decisions are
        at parity, within sampling noise; without labels it is 100 reconstruction weights.
    per_group_distance : bool, default=False
        Learn feature weights for each group, as the paper does. Every method then needs the group.
        It makes the assignment soft, with a warning unless ``assignment`` says so too.
    C : float, default=0.5
        The inverse strength of an L2 penalty on the slopes of the logits: those of the label and
        the group for a hard fit, and of the memberships for a soft one. The paper has ``np.inf``.
    n_init : int, default=1
        Soft only: the number of random starts. The one with the lowest objective is kept.
    max_iter : int, default=500
        The most iterations in one run of L-BFGS.
    tol : float, default=0.003
        Soft only: a run ends when ten iterations lower the objective by less than this many
        prediction weights. Below 20,000 distinct rows, the tolerance shrinks in proportion.
    min_group_size : int or float, optional
        Rows, or a share of them. Smaller groups stay in the loss and out of the gap, and are listed
        in ``left_out_groups_``.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.
    random_state : int, RandomState or None, default=0
        Seeds the starts, the principal components and the rows set aside.
    progress : bool, default=True
        Count the steps on standard error once a fit has run for a few seconds.

    Attributes
    ----------
    largest_difference_ : float
        Hard only: the largest gap that any function of the representation has on the rows that it
        was fitted to.
    prototypes_ : ndarray of shape (n_output_columns, n_encoded_features)
        In the input's units, with a column for each level of a string column. A hard prototype is
        the mean of its rows, but for values that would give away those of a few people.
    prototype_sizes_ : ndarray of shape (n_output_columns,)
        Hard only: each prototype's training rows, or their weight.
    prototype_labels_ : ndarray of shape (n_output_columns,)
        Each prototype's probability of ``pos_label_``. Hard ones are in rising order of it.
    encoded_feature_names_ : ndarray of shape (n_encoded_features,)
    feature_scales_ : ndarray of shape (n_encoded_features,)
        What each feature is divided by before distances are taken.
    feature_weights_ : ndarray of shape (n_encoded_features,) or (n_groups, n_encoded_features)
        Soft only: the paper's alpha, for the scaled features; rows follow ``groups_``.
    groups_ : list
        With ``per_group_distance``, the groups seen in training.
    fairness_weight_ : float
        The weight that was used; NaN under a bound.
    reconstruction_loss_, prediction_loss_, fairness_loss_ : float
        The three losses on the training rows, not weighted. The second is NaN without labels.
    train_difference_, train_ratio_ : float
        The gaps of the model's own decisions on the training rows.
    n_iter_ : int
        Iterations of L-BFGS: in the longest run of a hard fit, or in all from a soft fit's start.

    See Also
    --------
    fairtrain.metrics.group_recoverability : What a representation gives away.

    References
    ----------
    Zemel, Wu, Swersky, Pitassi and Dwork, "Learning fair representations", ICML 2013.

    Jovanovic, Balunovic, Dimitrov and Vechev, "FARE: provably fair representation learning with
    practical certificates", ICML 2023.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = LearnedFairRepresentation(4).fit(X, y, sensitive_features=age)
    >>> model.transform(X).shape, model.largest_difference_ <= 0.02
    ((1000, 4), True)
    """

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    __metadata_request__transform: ClassVar = NEEDS_GROUPS
    __metadata_request__score: ClassVar = NEEDS_GROUPS
    __metadata_request__predict: ClassVar = NEEDS_GROUPS
    __metadata_request__predict_proba: ClassVar = NEEDS_GROUPS
    __metadata_request__decision_function: ClassVar = NEEDS_GROUPS

    n_prototypes: int = 10
    _: KW_ONLY
    assignment: str = "hard"
    criterion: Criterion = "demographic_parity"
    max_difference: float | None = None
    confidence: float | None = None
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
    min_group_size: GroupSize = None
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
        shared = ("max_difference", "fairness_weight", "n_prototypes", "C")
        return () if self.per_group_distance else shared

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
        """Each row's memberships, with a column for each prototype: a single 1, if they are hard.

        Here and in the other methods, only ``per_group_distance`` needs ``sensitive_features``.
        """
        return self._memberships(X, sensitive_features)

    def inverse_transform(self, X: Table) -> Any:
        """The rows that these memberships reconstruct, in the units of the training features.

        An identity matrix gives the prototypes themselves.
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
    @lazy_on_dask
    def decision_function(
        self, X: Table, *, sensitive_features: GroupData | None = None
    ) -> np.ndarray:
        """The log-odds of ``classes_[1]``."""
        labels = self._memberships(X, sensitive_features) @ self.prototype_labels_
        log_odds = logit(labels)
        return log_odds if self.pos_label_ == self.classes_[1] else -log_odds

    @available_if(_predicts)
    @lazy_on_dask
    def predict(self, X: Table, *, sensitive_features: GroupData | None = None) -> np.ndarray:
        """Each row's likelier class."""
        decisions = self.decision_function(X, sensitive_features=sensitive_features) > 0
        return self.classes_.take(decisions.view(np.int8))

    @available_if(_predicts)
    @lazy_on_dask
    def predict_proba(self, X: Table, *, sensitive_features: GroupData | None = None) -> np.ndarray:
        """The label rate of each row's prototype, or mixture, in the order of ``classes_``."""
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
        table = standardised(self.encode(X), self._centre, self.feature_scales_)
        if not hasattr(self, "feature_weights_"):
            return np.eye(len(self.prototypes_))[assign(table, self._summary_, self._tree_)]
        groups = None
        if self.feature_weights_.ndim == 2:
            groups = self._group_codes(X, sensitive_features, self.groups_)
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
        if self.per_group_distance and self.assignment == "hard":
            warn_of_soft_assignment()
        bound = bound_of(self)
        if self._reads_labels and y is None:
            raise ValueError(
                "LearnedFairRepresentation requires y to be passed, but the target y is None. To "
                "learn without labels, set prediction_weight=0 and keep the default criterion."
            )
        labels: dict[str, Any] = {"y": y} if self._reads_labels else {}
        sample = self._read(
            X, sample_weight, bound.needs_pos_label, sensitive_features=sensitive_features, **labels
        )
        check_comparable(sample, bound.rates)
        sample, held_out = set_aside(sample, self.confidence, self.random_state)
        if self.per_group_distance and len(sample.partitions) > 1:
            raise ValueError(
                "per_group_distance needs one group for each row: intersectional=True."
            )
        features = sample.features()
        if not features.numeric.shape[1] + sum(features.level_counts):
            raise ValueError("X has no columns besides identifiers.")
        table = Standardised.learn(features, sample.weight)
        return PrototypeRows(sample, features.schema, *DistinctRows.merge(table, sample), held_out)

    @property
    def _reads_labels(self) -> bool:
        return self.prediction_weight != 0 or any(x.reads_labels for x in bound_of(self).rates)

    def fit_prepared(self, prepared: PrototypeRows) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        check_parameters(self)
        fit = fit_soft if is_soft(self) else fit_hard
        with progress_bar(0, "Prototypes", self.progress) as bar:
            attributes = fit(self, prepared, bar.update)
        self._remember(prepared.sample, prepared.schema)
        self._centre, self.feature_scales_ = prepared.rows.table.centre, prepared.rows.table.scale
        self.encoded_feature_names_ = encoded_names(self._schema)
        self.__dict__.update(attributes)
        return self

    def default_sweep(self, prepared: PrototypeRows, n_points: int) -> tuple[str, list[float]]:
        """The bound from none to a tight one or, where there is no bound, the fairness weight."""
        if is_bounded(self):
            return bound_of(self).sweep(TreeTraining(self, prepared).free_tables, n_points)
        return "fairness_weight", weight_sweep(self, prepared, n_points)

    def _migrate(self, version: int) -> None:
        """Format 1 had only soft assignment, and no bound."""
        super()._migrate(version)
        self.assignment, self.criterion = "soft", "demographic_parity"
        self.max_difference = self.confidence = None

    def __sklearn_tags__(self) -> Tags:
        tags = binary(super().__sklearn_tags__())
        tags.target_tags.required = self.prediction_weight != 0
        return tags
