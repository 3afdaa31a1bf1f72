"""Gradient-boosted trees under a bound in the reported metric."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state

from ..data.columns import Column, Columns, Label
from ..data.features import Features
from ..data.groups import GroupSize
from ..data.monotone import monotone_directions
from ..data.sample import Sample
from ..data.schema import Schema, column_name, feature_positions
from ..data.tables import GroupData, Table
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import Criterion, quotient
from ..parity.policy import Constraints
from ..utils.parameters import Seed, check_integer, check_number
from .base import CorrectedClassifier
from .counts import n_observations
from .folds import Schedule
from .inputs import categorical_columns, learn_columns, tree_matrix
from .label_trees import LabelTrees, folds_for
from .model_text import weighted_sum
from .rows import TreeRows, default_parameters
from .training import Corrected, CorrectedTraining
from .trees import import_lightgbm, parsed, raw_scores

_CORRECTION_SHARE = 0.6  # the corrections' budget of trees, for each allowed on the labels


class BoostTraining(CorrectedTraining[LabelTrees]):
    def text(self, model: Corrected[LabelTrees]) -> str:
        """The folds' mean as one LightGBM model of ``classes_[1]``."""
        mixture, ensembles, sign = model.mixture, model.solver.labels.ensembles, self.sample.sign
        terms = [
            (ensemble, sign * weight)
            for fold, first in enumerate(ensembles)
            for ensemble, weight in [(first, mixture.scale / len(ensembles)), *mixture.terms(fold)]
        ]
        return weighted_sum(terms, sign * mixture.offset, self.rows.columns)

    def log_odds(self, model: Corrected[LabelTrees], sample: Sample) -> np.ndarray:
        matrix = tree_matrix(sample.encode(self.rows.features.schema))
        return raw_scores(self.text(model), matrix, self.schedule.n_threads)


@dataclass(repr=False, eq=False)
class FairGradientBoostingClassifier(CorrectedClassifier):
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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_estimators", self.n_estimators, 1)
        least = {"early_stopping_rounds": 1, "num_leaves": 2, "min_child_samples": 1}
        for name, low in (least | {"max_depth": -1}).items():
            if vars(self)[name] is not None:
                check_integer(name, vars(self)[name], low)
        check_number("learning_rate", self.learning_rate, 0, ends="()")
        check_number("subsample", self.subsample, 0, 1, ends="(]")
        if self.colsample_bytree is not None:
            check_number("colsample_bytree", self.colsample_bytree, 0, 1, ends="(]")
        for name in ("reg_alpha", "reg_lambda"):
            check_number(name, vars(self)[name], 0, ends="[)")

    def _tree_parameters(self, n_rows: int, schema: Schema, seed: int) -> dict[str, Any]:
        given: dict[str, Any] = {
            "num_leaves": self.num_leaves,
            "max_depth": self.max_depth or -1,
            "min_data_in_leaf": self.min_child_samples,
            "bagging_fraction": self.subsample,
            "bagging_freq": int(self.subsample < 1),
            "feature_fraction": self.colsample_bytree,
            "lambda_l1": self.reg_alpha,
            "lambda_l2": self.reg_lambda,
        }
        if self.monotone_constraints is not None:
            given["monotone_constraints"] = monotone_directions(self.monotone_constraints, schema)
        defaults = default_parameters(n_rows, len(feature_positions(schema)), seed)
        return defaults | {name: value for name, value in given.items() if value is not None}

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> BoostTraining:
        """Read the rows, and grow the labels' trees: the part of ``fit`` that a sweep shares."""
        random = check_random_state(self.random_state)
        sample, held_out, bounds = self._read_rows(
            X, sample_weight, random, y=y, sensitive_features=sensitive_features
        )
        (features, columns), n_rows = learn_columns(sample), n_observations(sample)
        parameters = self._tree_parameters(n_rows, features.schema, random.randint(2**31 - 1))
        rows = TreeRows.of(features, columns, parameters, self._n_threads)
        schedule = Schedule(
            n_folds=folds_for(n_rows, self.n_estimators),
            validation_fraction=self.validation_fraction,
            n_correction_trees=_CORRECTION_SHARE * self.n_estimators,
            stops_early=self.early_stopping_rounds is not None,
            n_threads=self._n_threads,
            progress=self.progress,
        )
        costs = Costs.read(sample, self.threshold, self.class_weight)
        grow = partial(
            LabelTrees.grow,
            costs=costs,
            n_trees=self.n_estimators,
            learning_rate=float(self.learning_rate),
            patience=self.early_stopping_rounds,
        )
        return BoostTraining(sample, held_out, costs, bounds, rows, schedule, grow)

    def fit_prepared(self, prepared: BoostTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        model = self._meet_bound(prepared, prepared.rows.features.schema)
        self._model = prepared.text(model)
        self.n_estimators_ = sum(ensemble.n_trees for ensemble in model.solver.labels.ensembles)
        self.n_trees_ = self._model.count("\nTree=")
        return self

    def _log_odds(self, features: Features) -> np.ndarray:
        return raw_scores(self._model, tree_matrix(features), self._n_threads)

    @property
    def booster_(self) -> Any:
        """The whole model as a new ``lightgbm.Booster``, for SHAP or for serving.

        It reads a DataFrame of its ``feature_name()`` columns with text as ``category``, or
        ``booster_input(X)``. Its raw score is the log-odds of ``classes_[1]``.
        """
        self._check_fitted()
        return import_lightgbm().Booster(model_str=self._model)

    def booster_input(self, X: Table) -> Any:
        """The rows as ``booster_`` reads them.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        DataFrame, or a sparse matrix if ``X`` is one
            The columns that the model uses, in training order, with text as ``category``.
        """
        matrix = tree_matrix(self.encode(X))
        if sparse.issparse(matrix):
            return matrix
        names = [column_name(self._schema, p) for p in feature_positions(self._schema)]
        index = X.index if isinstance(X, pd.DataFrame) else None
        rows = pd.DataFrame(matrix, index=index, columns=names)
        # Models of stored format 1 list no categories, and read the codes.
        listed = parsed(self._model).pandas_categorical or []
        for column, categories in zip(categorical_columns(self._schema), listed, strict=False):
            codes = np.nan_to_num(matrix[:, column], nan=-1).astype(int)
            rows.isetitem(column, pd.Categorical.from_codes(codes, categories))
        return rows

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain of all splits, corrections included.

        There is one for each column of the training ``X``; a sensitive one left out has 0.
        """
        gains = self.booster_.feature_importance("gain")
        shares = np.zeros(self.n_features_in_)
        shares[feature_positions(self._schema)] = np.nan_to_num(quotient(gains, gains.sum()))
        return shares
