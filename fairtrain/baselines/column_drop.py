"""The usual search for a less discriminatory model: drop a column, refit, and look again."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.wrapping import estimator_input, prepare_inputs
from ..data.columns import Column, Label
from ..data.labels import labels_of, resolve_label
from ..data.sample import Sample
from ..data.schema import Schema, column_name, feature_positions
from ..data.splits import coarse_strata, stratified_positions
from ..data.tables import GroupData, Table
from ..foreign.wrapped import check_trainable, fit_clone, preprocesses, scores_of
from ..parity.costs import Costs
from ..parity.criteria import Criterion, gaps, is_symmetric, rates_of
from ..parity.diagnostics import check_comparable
from ..utils.notices import collecting, progress_bar, warn
from ..utils.parameters import Seed, check_choice, check_integer, check_number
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
    favorable_label: Label
    keeps_shape: bool
    dropped: list[int] = field(default_factory=list)

    @property
    def columns(self) -> list[int]:
        return feature_positions(self.sample.schema)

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
    selection_rate : float, optional
        Give this share of the rows the favourable decision, in the search and in ``predict``. The
        cut-off is set on out-of-fold scores. By default the estimator decides.
    favorable_label : label, optional
        The decision that people want, which selection rates count; by default ``pos_label``.
    sensitive_columns, use_sensitive_columns, missing_groups, pos_label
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
    selection_rate: float | None = None
    favorable_label: Label = None
    random_state: Seed = 0
    progress: bool = True

    sweep_parameters = ("n_dropped",)

    def prepare(  # type: ignore[override]
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> Elimination:
        """Read the rows, and divide them into folds."""
        rates = rates_of(self.criterion)
        check_choice("gap", self.gap, ("difference", "ratio"))
        if self.selection_rate is not None:
            check_number("selection_rate", self.selection_rate, 0, 1, ends="()")
        check_trainable(self.estimator, self)
        is_one_sided = self.gap == "ratio" or self.selection_rate is not None
        is_named = self.favorable_label is not None and not any(x.reads_labels for x in rates)
        needed = not is_named and (is_one_sided or not is_symmetric(rates))
        sample = self._read(X, sample_weight, needed, y=y, sensitive_features=sensitive_features)
        check_comparable(sample, rates)
        favorable = sample.pos_label if self.favorable_label is None else self.favorable_label
        favorable = resolve_label("favorable_label", favorable, sample.classes.tolist())
        positions = stratified_positions(coarse_strata(sample.with_originals()), self.random_state)
        folds = (positions * _N_FOLDS).astype(int)
        return Elimination(sample, folds, favorable, preprocesses(self.estimator))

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

    def _held_out(self, search: Elimination, sample: Sample, fold: int) -> np.ndarray:
        """A fold's scores for the favourable label; without a selection rate, its decisions."""
        model, schema = self._train(sample.take(np.flatnonzero(search.folds != fold)))
        rows = sample.take(np.flatnonzero(search.folds == fold))
        X = estimator_input(rows.feature_columns(schema), schema)
        if self.selection_rate is None:
            return np.asarray(model.predict(X)) == search.favorable_label
        return scores_of(model, X, sample.classes, search.favorable_label)

    def _cutoff_of(self, scores: np.ndarray, weight: np.ndarray | None) -> float:
        """Scores above this are selected, so that ties never exceed the selection rate."""
        assert self.selection_rate is not None
        share = 1 - self.selection_rate
        return float(np.quantile(scores, share, weights=weight, method="inverted_cdf"))

    def _cross_fitted(self, search: Elimination, sample: Sample) -> float:
        """The cut-off for new rows. A forest's scores on its own rows would misplace it."""
        scores = np.empty(len(sample))
        for fold in np.unique(search.folds):
            scores[search.folds == fold] = self._held_out(search, sample, fold)
        return self._cutoff_of(scores, sample.weight)

    def _judge(self, search: Elimination, dropped: list[int]) -> tuple[float, float]:
        """The validation fold's gap, signed so that less is fairer, and its error rate."""
        fold = _N_FOLDS // 2  # it has the rows that are alone in their group and label
        rows = search.sample.outcomes.take(search.folds == fold)
        favoured = self._held_out(search, search.without(dropped), fold)
        if self.selection_rate is not None:
            favoured = favoured > self._cutoff_of(favoured, rows.weight)
        decisions = favoured == (search.favorable_label == rows.pos_label)
        difference, ratio = np.transpose(
            [
                gaps(rows.tables(decisions if rate.reads_labels else favoured), [rate])
                for rate in rates_of(self.criterion)
            ]
        )
        gap = difference.max() if self.gap == "difference" else 1 - ratio.min()
        return np.nan_to_num(gap, nan=1.0), float(Costs().of(rows.overall_table(decisions)))

    def _next_drop(self, search: Elimination, bar: Any) -> int:
        columns = [position for position in search.columns if position not in search.dropped]
        before, after = self._judge(search, search.dropped), []
        for position in columns:
            after.append(self._judge(search, [*search.dropped, position]))
            bar.update()
        narrowing, loss = (np.subtract(after, before) * [-1, 1]).T
        if narrowing.max() <= 0:
            return columns[np.lexsort((loss, -narrowing))[0]]
        # A useless column costs nothing, and would win by any gain that noise gave it.
        helps = narrowing >= narrowing.max() / 2
        one_error = _N_FOLDS / len(search.folds)
        return columns[np.argmax(helps * narrowing / np.maximum(loss, one_error))]

    def _feature_columns(self, X: Table) -> Any:
        return blanked(super()._feature_columns(X), self._blanked)

    def _margins(self, X: Table) -> np.ndarray:
        features = self._estimator_input(X)
        return scores_of(self.estimator_, features, self.classes_, self._favorable) - self._cutoff

    def predict(self, X: Table) -> np.ndarray:
        """Each row's decision, as one of the training labels."""
        self._check_fitted()
        if self._cutoff is None:
            return super().predict(X)
        return labels_of(self._margins(X) > 0, self.classes_, self._favorable)

    @estimator_has("decision_function")
    def decision_function(self, X: Table) -> np.ndarray:
        """The wrapped estimator's scores, shifted so that above 0 means ``classes_[1]``."""
        self._check_fitted()
        if self._cutoff is None:
            return super().decision_function(X)
        return self._margins(X) * (1 if self._favorable == self.classes_[1] else -1)
