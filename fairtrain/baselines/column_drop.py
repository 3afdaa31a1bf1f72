"""The usual search for a less discriminatory model: drop a column, refit, and look again."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.learner import lazy_on_dask
from ..base.wrapping import estimator_input, prepare_inputs
from ..data.columns import Column, Label
from ..data.groups import GroupSize
from ..data.labels import labels_of
from ..data.reader import InputRules
from ..data.sample import Sample
from ..data.schema import Schema, column_name, feature_positions
from ..data.splits import coarse_strata, stratified_positions
from ..data.tables import GroupData, Table
from ..foreign.wrapped import check_trainable, fit_clone, preprocesses, scores_of
from ..parity.bounds import Bounds
from ..parity.costs import Costs
from ..parity.criteria import Criterion
from ..parity.diagnostics import check_requirements
from ..parity.policy import Constraints, Policy
from ..utils.notices import collecting, progress_bar, warn
from ..utils.parameters import Seed, check_choice, check_integer
from .blanking import blanked
from .preprocessing import PreprocessingBaseline, estimator_has

_N_FOLDS = 3
# Each step refits once for every column, and a model seldom survives more drops than this.
_MOST_SWEPT = 8


@dataclass(frozen=True)
class Elimination:
    """The rows, their folds, and the positions of the columns dropped so far, in order.

    With ``keeps_shape`` a dropped column stays in the table, as a constant.
    """

    sample: Sample
    folds: np.ndarray
    bounds: Bounds
    keeps_shape: bool
    dropped: list[int] = field(default_factory=list)

    @property
    def columns(self) -> list[int]:
        return feature_positions(self.sample.schema)

    @property
    def favorable_label(self) -> Label:
        return self.sample.labels(np.array([self.bounds.cutoffs.sign > 0])).tolist()[0]

    def without(self, positions: list[int]) -> Sample:
        if self.keeps_shape:
            return replace(self.sample, X=blanked(self.sample.X, positions))
        schema = self.sample.schema
        return replace(self.sample, schema={**schema, "left_out": schema["left_out"] + positions})


@dataclass(repr=False, eq=False)
class ColumnDropClassifier(PreprocessingBaseline):
    """Train without the columns whose removal helps parity most for the least loss.

    Backward elimination, as lenders use it. Each step refits without each remaining column on two
    thirds of the rows, and judges on the other third. Of the drops that narrow the gap at least
    half as much as the best one, it takes that with the most gain for each added error. The final
    model is trained on all rows. This bounds nothing.

    Parameters
    ----------
    estimator : classifier, default=None
        By default a logistic regression. A Pipeline may ask for its columns by name or position,
        so it still gets the dropped ones, with one constant in every row.
    n_dropped : int, default=1
        How many columns of ``X`` to drop. A column of text goes with all its levels.
    criterion : str or list of str, default="demographic_parity"
        Which rates to compare.
    gap : {"difference", "ratio"}, default="difference"
        What a drop should improve.
    constraints : list of Parity, optional
        In place of those two: a drop should improve the requirement that is furthest from its
        limit, as a multiple of what that allows.
    selection_rate : float, optional
        Give this share of the rows the favourable decision, in the search and in ``predict``. The
        cut-off is set on out-of-fold scores. By default the estimator decides.
    favorable_label : label, optional
        The decision that people want, which selection rates count; by default ``pos_label``.
    sensitive_columns, use_sensitive_columns, missing_groups, pos_label, min_group_size
        The input rules that all learners share; see the guide.
    random_state : int, default=0
        Seeds the folds.
    progress : bool, default=True
        Show a progress bar once the search has taken a few seconds.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    dropped_columns_ : list
        In the order of their removal.
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    fairtrain.compare : Sweeps ``n_dropped``, with one search for each split.

    Examples
    --------
    >>> from fairtrain.datasets import load_compas
    >>> compas = load_compas(subset="two_races")
    >>> X, race = compas.data, compas.frame["race"]
    >>> model = ColumnDropClassifier(gap="ratio", selection_rate=0.6, favorable_label=0)
    >>> model.fit(X, compas.target, sensitive_features=race).dropped_columns_
    ['priors_count']
    """

    n_dropped: int = 1
    _: KW_ONLY
    criterion: Criterion = "demographic_parity"
    gap: str = "difference"
    constraints: Constraints = None
    selection_rate: float | None = None
    favorable_label: Label = None
    min_group_size: GroupSize = None
    random_state: Seed = 0
    progress: bool = True

    sweep_parameters = ("n_dropped",)

    def _policy(self) -> Policy:
        check_choice("gap", self.gap, ("difference", "ratio"))
        # This limit allows everything, so a gap as a multiple of it is the distance from parity.
        min_ratio = 0.0 if self.gap == "ratio" and self.constraints is None else None
        options = {"favorable_label": self.favorable_label, "selection_rate": self.selection_rate}
        return Policy.from_parameters(self.constraints, self.criterion, None, min_ratio, **options)

    @property
    def _rules(self) -> InputRules:
        groupings = self._policy().groupings
        return replace(super()._rules, groupings=groupings)

    def prepare(  # type: ignore[override]
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> Elimination:
        """Read the rows, and divide them into folds."""
        policy = self._policy()
        check_trainable(self.estimator, self)
        inputs = {"y": y, "sensitive_features": sensitive_features}
        sample = self._read(X, sample_weight, policy.needs_pos_label, **inputs)
        check_requirements(sample, bounds := policy.on(sample))
        positions = stratified_positions(coarse_strata(sample.with_originals()), self.random_state)
        folds = (positions * _N_FOLDS).astype(int)
        return Elimination(sample, folds, bounds, preprocesses(self.estimator))

    def fit_prepared(self, search: Elimination) -> Self:
        """Take the search as far as needed, and train the estimator on the columns that remain."""
        check_integer("n_dropped", self.n_dropped, 0)
        if self.n_dropped >= (n_columns := len(search.columns)):
            warn(f"n_dropped={self.n_dropped} would leave no column of X, so the last one is kept.")
        n_dropped = min(self.n_dropped, n_columns - 1)
        steps = range(len(search.dropped), n_dropped)
        n_fits = sum(n_columns - step for step in steps)
        # The final fit raises the same warnings about the columns that it keeps.
        with collecting(), progress_bar(n_fits, "Dropping columns", self.progress) as bar:
            for _ in steps:
                search.dropped.append(self._next_drop(search, bar))
            dropped = search.dropped[:n_dropped]
            sample = search.without(dropped)
            cutoff = None if self.selection_rate is None else self._cross_fitted(search, sample)
        model, schema = self._train(sample)
        self._remember(sample, schema)
        self.estimator_, self._cutoff, self._favorable = model, cutoff, search.favorable_label
        self._blanked = [search.columns.index(p) for p in dropped if search.keeps_shape]
        self.dropped_columns_ = [column_name(schema, position) for position in dropped]
        return self

    def default_sweep(self, search: Elimination, n_points: int) -> tuple[str, list[float]]:
        """From no column to at most eight."""
        return "n_dropped", list(range(min(n_points, len(search.columns), _MOST_SWEPT + 1)))

    def encode(self, X: Table) -> Any:
        """The models of a sweep read different columns, so they share no encoding."""
        return X

    def _train(self, sample: Sample) -> tuple[Any, Schema]:
        inputs, labels = prepare_inputs(self.estimator, sample), sample.labels(sample.positive)
        return fit_clone(inputs.estimator, inputs.X, labels, sample.weight), inputs.schema

    def _held_out(self, search: Elimination, sample: Sample, fold: int) -> tuple[Any, Any]:
        """A model of the other folds, and this fold's features as it takes them."""
        model, schema = self._train(sample.take(np.flatnonzero(search.folds != fold)))
        rows = sample.take(np.flatnonzero(search.folds == fold))
        return model, estimator_input(rows.feature_columns(schema), schema)

    def _cross_fitted(self, search: Elimination, sample: Sample) -> float:
        """The cut-off for new rows. A forest's scores on its own rows would misplace it."""
        scores, cutoffs = np.empty(len(sample)), search.bounds.cutoffs
        for fold in np.unique(search.folds):
            model, X = self._held_out(search, sample, fold)
            scores[search.folds == fold] = scores_of(
                model, X, sample.classes, search.favorable_label
            )
        return replace(cutoffs, sign=1).decision(scores, sample.weight)

    def _judge(self, search: Elimination, dropped: list[int]) -> tuple[float, float]:
        """The validation fold's worst gap, as a multiple of its limit, and its error rate."""
        fold = _N_FOLDS // 2  # it has the rows that are alone in their group and label
        rows, cutoffs = search.sample.outcomes.take(search.folds == fold), search.bounds.cutoffs
        model, X = self._held_out(search, search.without(dropped), fold)
        scores = scores_of(model, X, rows.classes, rows.pos_label)
        if cutoffs.rate is None:
            decisions = np.asarray(model.predict(X)) == rows.pos_label
        else:
            decisions = scores > cutoffs.decision(scores, rows.weight)
        tables = rows.tables(decisions) + cutoffs.tables(rows, scores)[len(rows.partitions) :]
        errors = float(Costs().of(rows.overall_table(decisions)))
        if not decisions.any() or decisions.all():  # deciding everyone alike is no alternative
            return np.inf, errors
        return max(bound.share_used(tables) for bound in search.bounds.bounds), errors

    def _next_drop(self, search: Elimination, bar: Any) -> int:
        columns = [position for position in search.columns if position not in search.dropped]
        before, after = self._judge(search, search.dropped), []
        for position in columns:
            after.append(self._judge(search, [*search.dropped, position]))
            bar.update()
        gaps, errors = np.transpose(after)
        if not gaps.min() < before[0] < np.inf:
            return columns[np.lexsort((errors, gaps))[0]]
        narrowing, loss = np.maximum(before[0] - gaps, 0), errors - before[1]
        # A useless column costs nothing, and would win by any gain that noise gave it.
        helps = narrowing >= narrowing.max() / 2
        one_error = _N_FOLDS / len(search.folds)
        return columns[np.argmax(helps * narrowing / np.maximum(loss, one_error))]

    def _feature_columns(self, X: Table) -> Any:
        return blanked(super()._feature_columns(X), self._blanked)

    def _margins(self, X: Table) -> np.ndarray:
        features = self._estimator_input(X)
        return scores_of(self.estimator_, features, self.classes_, self._favorable) - self._cutoff

    @lazy_on_dask
    def predict(self, X: Table) -> np.ndarray:
        """Each row's decision, as one of the training labels."""
        self._check_fitted()
        if self._cutoff is None:
            return super().predict(X)
        return labels_of(self._margins(X) > 0, self.classes_, self._favorable)

    @estimator_has("decision_function")
    @lazy_on_dask
    def decision_function(self, X: Table) -> np.ndarray:
        """The wrapped estimator's scores, shifted so that above 0 means ``classes_[1]``."""
        self._check_fitted()
        if self._cutoff is None:
            return super().decision_function(X)
        return self._margins(X) * (1 if self._favorable == self.classes_[1] else -1)
