"""Kamiran and Calders's two ways of removing the groups' label gap before training."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from ..base.learner import lazy_on_dask
from ..base.wrapping import Baseline, prepare_inputs
from ..data.columns import Column, Columns, Label, are_repeats, take_rows
from ..data.sample import Sample
from ..data.tables import GroupData, Table
from ..foreign.wrapped import check_trainable, fit_clone, scores_of
from ..utils.notices import listing, warn


def estimator_has(method: str) -> Any:
    def check(self: Any) -> bool:
        estimator = self.estimator_ if self.__sklearn_is_fitted__() else self.estimator
        return estimator is None or hasattr(estimator, method)

    return available_if(check)


def _label_totals(sample: Sample) -> np.ndarray:
    """The weight of each group's negative and positive rows."""
    return sample.tables(sample.positive)[0][:, [0, 3]]


@dataclass(repr=False, eq=False)
class PreprocessingBaseline(Baseline):
    """Trains ``estimator`` on changed rows, and then predicts as it does."""

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    missing_groups: str = "raise"
    pos_label: Label = None

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> Sample:
        """Read the rows."""
        check_trainable(self.estimator, self)
        return self._read(X, sample_weight, y=y, sensitive_features=sensitive_features)

    def _ask(self, method: str, X: Table) -> np.ndarray:
        features = self._estimator_input(X)
        return getattr(self.estimator_, method)(features)

    @lazy_on_dask
    def predict(self, X: Table) -> np.ndarray:
        """Each row's decision, as one of the training labels."""
        return self._ask("predict", X)

    @estimator_has("predict_proba")
    @lazy_on_dask
    def predict_proba(self, X: Table) -> np.ndarray:
        """The wrapped estimator's probabilities, in the order of ``classes_``."""
        return self._ask("predict_proba", X)

    @estimator_has("decision_function")
    @lazy_on_dask
    def decision_function(self, X: Table) -> np.ndarray:
        """The wrapped estimator's scores; above 0 means ``classes_[1]``."""
        return self._ask("decision_function", X)


class ReweighingClassifier(PreprocessingBaseline):
    """Train on rows weighted so that label and group are independent.

    A row of group ``a`` and label ``y`` gets the weight ``n_a * n_y / (n * n_ay)`` (Kamiran and
    Calders, 2012). This aims at demographic parity, but bounds nothing.

    Parameters
    ----------
    estimator : classifier, default=None
        Its ``fit``, or that of a Pipeline's last step, must take ``sample_weight``. By default a
        logistic regression.
    sensitive_columns, use_sensitive_columns, missing_groups, pos_label
        The input rules that all learners share; see the guide. Rows without a group keep their
        weight, and the model does not depend on ``pos_label``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    groups_ : list
        The groups, in the order of ``cell_weights_``.
    cell_weights_ : ndarray of shape (n_groups, 2)
        The factor on each row's weight, by group and by label in the order of ``classes_``.
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    RelabelingClassifier : Changes labels instead of weights.

    References
    ----------
    Kamiran and Calders, "Data preprocessing techniques for classification without
    discrimination", 2012.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5], [6], [7]], [0, 0, 0, 1, 0, 1, 1, 1]
    >>> ReweighingClassifier().fit(X, y, sensitive_features=[*"aaaabbbb"]).cell_weights_[0].round(2)
    array([0.67, 2.  ])
    """

    def fit_prepared(self, sample: Sample) -> Self:
        """Change the rows, and train the estimator on them."""
        (groups,) = sample.partitions
        totals = _label_totals(sample)
        mixed = totals.all(axis=1)
        if not mixed.all():
            warn(
                f"The groups {listing(groups.labels[g] for g in np.flatnonzero(~mixed))} have "
                "only one label, which no weights can change. They keep their weights."
            )
        factors = np.ones((groups.n_groups + 1, 2))  # the last is for rows without a group
        independent = np.outer(totals.sum(axis=1), totals.sum(axis=0)) / totals.sum()
        factors[:-1][mixed] = independent[mixed] / totals[mixed]
        weight = factors[groups.codes, sample.positive.view(np.int8)]
        if sample.weight is not None:
            weight *= sample.weight
        inputs = prepare_inputs(self.estimator, sample)
        labels = sample.labels(sample.positive)
        self._remember(sample, inputs.schema)
        self.estimator_ = fit_clone(inputs.estimator, inputs.X, labels, weight)
        self.groups_ = groups.labels
        self.cell_weights_ = factors[:-1, :: sample.sign]
        return self


@dataclass(repr=False, eq=False, kw_only=True)
class RelabelingClassifier(PreprocessingBaseline):
    """Train on labels changed so that every group has the same share of positives.

    The "massaging" of Kamiran and Calders (2012). A ranker orders the rows; the best-ranked
    negatives of a group below the overall label rate become positive, and as many of the
    worst-ranked positives of a group above it become negative. The paper has two groups; with
    more, each is brought to the overall rate. This aims at demographic parity, but bounds nothing.

    Parameters
    ----------
    estimator : classifier, default=None
        By default a logistic regression.
    ranker : estimator or FrozenEstimator, default=None
        Scores the training rows; by default a copy of ``estimator``. Choose a smooth model if
        ``estimator`` learns its training labels by heart, as a deep tree does.
    sensitive_columns, use_sensitive_columns, missing_groups, pos_label
        The input rules that all learners share; see the guide. Rows without a group keep their
        labels, and ``pos_label`` only gives ``promoted_`` its sign.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    groups_ : list
        The groups, in the order of ``promoted_``.
    promoted_ : ndarray of shape (n_groups,)
        The number (or weight) of rows changed to ``pos_label``; negative for changes from it.
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    ReweighingClassifier : Changes weights instead of labels.

    References
    ----------
    Kamiran and Calders, "Data preprocessing techniques for classification without
    discrimination", 2012.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5], [6], [7]], [0, 0, 0, 1, 0, 1, 1, 1]
    >>> RelabelingClassifier().fit(X, y, sensitive_features=[*"aaaabbbb"]).promoted_
    array([ 1., -1.])
    """

    ranker: BaseEstimator | None = None

    def fit_prepared(self, sample: Sample) -> Self:
        """Change the rows, and train the estimator on them."""
        names = sample.classes, sample.pos_label
        inputs = prepare_inputs(self.estimator, sample)
        ranking = inputs if self.ranker is None else prepare_inputs(self.ranker, sample)
        labels = sample.labels(sample.positive)
        ranker = fit_clone(ranking.estimator, ranking.X, labels, sample.weight)
        promoted = _promotions(sample)
        changed = _changed_weight(sample, scores_of(ranker, ranking.X, *names), promoted)

        X, positive, weight = inputs.X, sample.positive ^ (changed > 0), sample.weight
        if weight is not None and len(split := np.flatnonzero((changed > 0) & (changed < weight))):
            # A row that stands for several may change in part, and then appears with both labels.
            X = take_rows(X, np.r_[np.arange(len(weight)), split])
            positive = np.r_[positive, sample.positive[split]]
            weight = np.r_[np.where(changed > 0, changed, weight), (weight - changed)[split]]
        self._remember(sample, inputs.schema)
        self.estimator_ = fit_clone(inputs.estimator, X, sample.labels(positive), weight)
        self.groups_, self.promoted_ = sample.partitions[0].labels, promoted
        return self


def _promotions(sample: Sample) -> np.ndarray:
    """The positives that each group lacks: whole numbers that add up to 0, if the weights are."""
    totals = _label_totals(sample)
    lacking = totals.sum(axis=1) * (totals[:, 1].sum() / totals.sum()) - totals[:, 1]
    if sample.weight is not None and not are_repeats(sample.weight):
        return lacking
    # The largest remainders are rounded up; between equal ones, so as to change fewer labels.
    whole = np.floor(lacking)
    order = np.lexsort((lacking, -(lacking - whole).round(9)))
    whole[order[: round(-whole.sum())]] += 1
    return whole


def _changed_weight(sample: Sample, scores: np.ndarray, promoted: np.ndarray) -> np.ndarray:
    """How much of each row's weight takes the other label."""
    codes = sample.partitions[0].codes
    wanted = np.append(promoted, 0).take(codes)
    rows = np.flatnonzero(np.where(sample.positive, wanted < 0, wanted > 0))
    rows = rows[np.lexsort((-np.sign(wanted[rows]) * scores[rows], codes[rows]))]
    weight = np.ones(len(rows)) if sample.weight is None else sample.weight[rows]
    ahead = weight.cumsum() - weight
    ahead -= ahead[np.searchsorted(codes[rows], codes[rows])]  # only those of the same group
    changed = np.zeros(len(codes))
    changed[rows] = np.clip(abs(wanted[rows]) - ahead, 0, weight)
    return changed
