"""Gradient-boosted trees under a bound in the reported metric."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.columns import Column, Columns, Label
from ..data.features import Features
from ..data.groups import GroupSize
from ..data.tables import GroupData, Table
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import Criterion
from ..parity.policy import Constraints
from ..utils.parameters import Seed
from .base import CorrectedClassifier
from .booster import BoostedTrees, BoostTraining
from .label_trees import LabelTrees


@dataclass(repr=False, eq=False)
class FairGradientBoostingClassifier(CorrectedClassifier, BoostedTrees):
    """One LightGBM model whose decisions meet a bound on rows that its trees were not fitted to.

    Trees can meet any bound on their own rows by heart. So ``fit`` grows them in a few folds, meets
    the bound with each row decided by the fold that did not see it, and returns the folds' mean.
    It raises ``BoundNotMetError`` if it cannot. If the unconstrained trees meet the bound, they are
    returned. ``predict`` is deterministic and needs no group. Categories and missing values are
    handled natively. A table of counts gives the model of its rows, and copies of one observation
    stay in one fold. Needs the ``boosting`` extra.

    Parameters
    ----------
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
        rows, which are set aside first and steer nothing.
    threshold : float, default=0.5
        The probability of ``pos_label`` above which it is decided. The bound is on those decisions.
    validation_fraction : float, optional
        Use no folds: hold this share of each group and label out of all trees, and enforce the
        bound on it. By default a tenth is held out if that puts 10,000 rows behind each group's
        rate, and otherwise there are folds.
    n_estimators : int, default=600
        The most trees to fit to the labels, in all folds together. The corrections add to them.
    early_stopping_rounds : int or None, default=40
        Stop once so many trees have not lowered the validation loss; None never stops early.
    learning_rate : float, default=0.05
        Each of k folds has a k-th of the trees, and steps as far with one as k trees would.
    num_leaves : int, optional
        By default 4, and one more for each 1,500 rows, up to 31.
    max_depth : int, optional
    min_child_samples : int, optional
        The fewest rows in a leaf. By default 10, or a twentieth of the rows if that is less.
    subsample : float, default=1.0
        The share of the rows that each tree sees.
    colsample_bytree : float, optional
        The share of the columns that each tree sees. By default 0.6, but at least four columns.
    reg_alpha, reg_lambda : float, default=0.0 and 2.0
        The L1 and L2 penalties on the leaves.
    monotone_constraints : dict or array-like of shape (n_features,), optional
        1 where the probability of ``pos_label`` must not fall as a column of ``X`` rises, -1 where
        it must not rise, and 0 elsewhere. A dict names the columns.
    class_weight : dict or "balanced", optional
        Weights of the classes in the loss, but not in the bound.
    n_jobs : int, optional
        LightGBM's threads; -1 for all cores. By default as many as OpenMP is allowed.
    progress : bool, default=True
        Show a bar once a fit has run for a few seconds.
    random_state : int, RandomState or None, default=0
        Seeds the splits and LightGBM's sampling.
    sensitive_columns, use_sensitive_columns, intersectional, missing_groups, pos_label
        The input rules that all learners share; see the guide.

    Attributes
    ----------
    validation_difference_, validation_ratio_ : float
        The gaps on the rows that carry the bound, each decided by the trees that did not see it.
        The model was chosen to meet the bound there, so they are not held-out estimates. The ratio
        is NaN if the labels leave ``pos_label`` open.
    train_difference_, train_ratio_ : float
        The gaps of ``predict`` on the rows that it was fitted to. The bound is not on these.
    n_folds_ : int
        The folds that the model averages; 1 if a part of the rows was held out of all trees.
    n_estimators_ : int
        The trees that were fitted to the labels and kept.
    n_trees_ : int
        All trees of the model, corrections included.
    requirements_ : DataFrame
        Each requirement by name, with its limits, its gaps and the groups that were left out.
    selection_rate_, threshold_ : float
        The share of the training rows with the favourable decision, and its cut-off.
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    FairLogisticRegression : The same bound with a linear model.
    FairCorrectionClassifier : The same corrections around any classifier.

    References
    ----------
    Menon and Williamson (2018), "The cost of fairness in binary classification", for the form of
    the best rule that does not see the group.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = FairGradientBoostingClassifier(max_difference=0.05)
    >>> model.fit(X, y, sensitive_features=age).validation_difference_ <= 0.05
    True
    """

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
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    progress: bool = True
    random_state: Seed = 0
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    intersectional: bool = True
    missing_groups: str = "raise"
    pos_label: Label = None

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> BoostTraining:
        """Read the rows, and grow the labels' trees: the part of ``fit`` that a sweep shares."""
        sample, held_out, bounds, rows, schedule = self._tree_rows(
            X, sample_weight, y=y, sensitive_features=sensitive_features
        )
        costs = Costs.read(sample, self.threshold, self.class_weight)
        grow = partial(LabelTrees.grow, costs=costs, **self._growth)
        return BoostTraining(sample, held_out, costs, bounds, rows, schedule, grow)

    def fit_prepared(self, prepared: BoostTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        model = self._meet_bound(prepared, prepared.rows.features.schema)
        self._store_trees(prepared, model)
        return self

    def _log_odds(self, features: Features) -> np.ndarray:
        return self._raw_scores(features)
