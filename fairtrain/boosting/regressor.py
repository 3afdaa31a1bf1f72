"""Gradient-boosted regression under a bound at every cut-off of the predictions."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..base.bounded import meet_bound
from ..base.bounded_regressor import BoundedRegressor, warn_if_little_is_explained
from ..base.learner import lazy_on_dask
from ..data.columns import Column, Columns
from ..data.groups import GroupSize
from ..data.sample import Sample
from ..data.tables import GroupData, Table
from ..optimize.deviance import Deviance
from ..parity.costs import Costs
from ..parity.policy import Constraints
from ..utils.parameters import Seed, check_choice, check_number
from .booster import BoostedTrees, BoostTraining
from .label_trees import LabelTrees
from .training import Corrected

_POWERS = {"squared_error": 0.0, "poisson": 1.0, "gamma": 2.0}
_MONOTONE = (
    "Further trees cannot take back the effect of a column with monotone_constraints. Leave out "
    "such a column if it differs between the groups, or lift its constraint."
)


class RegressionTraining(BoostTraining):
    loss: Deviance

    def text(self, model: Corrected[LabelTrees]) -> str:
        """In the units of y or of its logarithm, and with its mean."""
        loss, mixture = self.loss, model.mixture
        offset = mixture.offset + loss.shift_to_mean(model.final_log_odds, self.sample)
        model = replace(model, mixture=replace(mixture, offset=offset))
        return self._text(model, loss.origin, loss.unit)

    def log_odds(self, model: Corrected[LabelTrees], sample: Sample) -> np.ndarray:
        loss = self.loss
        shift = loss.shift_to_mean(model.final_log_odds, self.sample)
        return (super().log_odds(model, sample) - loss.origin) / loss.unit - shift


@dataclass(repr=False, eq=False)
class FairGradientBoostingRegressor(BoundedRegressor, BoostedTrees):
    """One LightGBM model whose predictions are distributed alike in all groups, to within a bound.

    ``fit`` grows trees on ``y`` in a few folds, and adds trees that move each group's predictions
    toward common quantiles. The bound on ``score_difference`` is met with each row scored by the
    fold that did not see it, and the model is the folds' mean. Its mean prediction on the training
    rows is the mean of ``y``. ``predict`` needs no group. Needs the ``boosting`` extra.

    Parameters
    ----------
    max_difference : float, optional
        The largest gap allowed between two groups' shares above any one cut-off. By default 0.05.
    constraints : list of Parity, optional
        Several requirements at once, in place of ``max_difference``. Each holds at every cut-off,
        unless it lists the favourable shares at which it does, as a ``min_ratio`` must.
    favorable : {"high", "low"}, optional
        The predictions that people want: high pay, or a low price. A requirement with listed
        ``cutoffs`` or a ``reference`` needs it.
    min_group_size : int or float, optional
        Rows, or a share of them. Smaller groups stay in the loss, and out of the gap.
    confidence : float, optional
        Promise the bound for the population, with this probability. It is certified on 40% of the
        rows, which are set aside first and steer nothing.
    loss : {"squared_error", "poisson", "gamma", "tweedie"}, default="squared_error"
        The last three predict positive numbers, as for the frequency, the size and the total cost
        of claims. For a rate, pass the exposure as ``sample_weight``.
    tweedie_power : float, default=1.5
        Between 1, which is Poisson's loss, and 2, which is gamma's.
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the prediction must not fall as a column of ``X`` rises, -1 where it must not rise,
        and 0 elsewhere. A dict names the columns.
    validation_fraction, n_estimators, early_stopping_rounds, learning_rate, num_leaves, max_depth
        The folds and the trees, with the meanings and defaults that they have in
        ``FairGradientBoostingClassifier``.
    min_child_samples, subsample, colsample_bytree, reg_alpha, reg_lambda
        Likewise. The penalties apply to ``y`` standardised, or as a multiple of its mean.
    n_jobs : int, optional
        LightGBM's threads; -1 for all cores. By default as many as OpenMP is allowed.
    progress : bool, default=True
        Show a bar once a fit has run for a few seconds.
    random_state : int, RandomState or None, default=0
        Seeds the splits and LightGBM's sampling.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    validation_difference_ : float
        The largest gap at any bounded cut-off, with each row scored by trees that did not see it.
        The model was chosen to meet the bound there, so it is not a held-out estimate.
    train_difference_ : float
        The same for ``predict`` on the rows that it was fitted to. The bound is not on this.
    requirements_ : DataFrame
        Each requirement by name, with its limits, its gaps and the groups that were left out.
    n_folds_, n_estimators_, n_trees_ : int
        The folds that the model averages, its trees on ``y``, and all of its trees.
    n_features_in_, feature_names_in_

    See Also
    --------
    FairLinearRegression : The same bound with a linear model.
    fairtrain.metrics.score_difference : The gap that is bounded.

    References
    ----------
    Agarwal, Dudík and Wu (2019), "Fair regression", for parity at every cut-off.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, age = german.data.copy(), german.sensitive_features["age_group"]
    >>> amount = X.pop("credit_amount")
    >>> model = FairGradientBoostingRegressor(max_difference=0.08, loss="gamma")
    >>> model.fit(X, amount, sensitive_features=age).validation_difference_ <= 0.08
    True
    """

    max_difference: float | None = None
    _: KW_ONLY
    constraints: Constraints = None
    favorable: str | None = None
    min_group_size: GroupSize = None
    confidence: float | None = None
    loss: str = "squared_error"
    tweedie_power: float = 1.5
    validation_fraction: float | None = None
    n_estimators: int = 600
    early_stopping_rounds: int | None = 40
    learning_rate: float = 0.05
    num_leaves: int | None = None
    max_depth: int | None = None
    min_child_samples: int | None = None
    subsample: float = 1.0
    colsample_bytree: float | None = None
    reg_alpha: float = 0.0
    reg_lambda: float = 2.0
    monotone_constraints: Any = None
    n_jobs: int | None = None
    progress: bool = True
    random_state: Seed = 0
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"

    def _deviance(self, sample: Sample) -> Deviance:
        check_choice("loss", self.loss, (*_POWERS, "tweedie"))
        check_number("tweedie_power", self.tweedie_power, 1, 2, ends="()")
        power, y = _POWERS.get(self.loss, float(self.tweedie_power)), sample.target
        assert y is not None
        if power and (n_bad := np.count_nonzero(y <= 0 if power == 2 else y < 0)):
            other = "'squared_error' takes any number" if y.min() < 0 else "'tweedie' takes zeros"
            raise ValueError(
                f"loss={self.loss!r} needs a y that is {'above' if power == 2 else 'at least'} 0, "
                f"and {n_bad} rows are not. {other}."
            )
        if power and not y.any():
            raise ValueError(f"y is 0 in every row, which loss={self.loss!r} cannot predict.")
        return Deviance.of(sample, power)

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> RegressionTraining:
        """Read the rows, and grow the trees on ``y``: the part of ``fit`` that a sweep shares."""
        sample, held_out, bounds, rows, schedule = self._tree_rows(
            X, sample_weight, y=y, sensitive_features=sensitive_features
        )
        loss = self._deviance(sample)
        grow = partial(LabelTrees.grow, costs=Costs(), deviance=loss, **self._growth)
        return RegressionTraining(
            sample, held_out, Costs(), bounds, rows, schedule, grow, loss=loss
        )

    def fit_prepared(self, prepared: RegressionTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        bounds = self._policy().on(prepared.sample)
        met = meet_bound(prepared, bounds, self.confidence)
        model, solver = met.model, met.model.solver
        scores = model.held_log_odds, solver.folds.out_of_fold(solver.labels.log_odds)
        remedy = _MONOTONE if prepared.rows.is_monotone else ""
        warn_if_little_is_explained(prepared.loss, solver.held, *scores, bounds, remedy=remedy)
        self._remember(prepared.sample, prepared.rows.features.schema)
        self._store_trees(prepared, model)
        self._has_log_link = bool(prepared.loss.power)
        self._requirements = bounds.report(met.sample, met.tables)
        self.n_folds_ = len(solver.folds)
        self.validation_difference_ = bounds.gaps(met.tables)[0]
        self.train_difference_ = bounds.gaps(model.on_training_rows().tables)[0]
        return self

    @lazy_on_dask
    def predict(self, X: Table) -> np.ndarray:
        """Each row's prediction."""
        scores = self._raw_scores(self.encode(X))
        return np.exp(scores) if self._has_log_link else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss != "squared_error"
        return tags
