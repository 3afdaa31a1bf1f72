"""Gradient-boosted trees under a bound in the reported metric."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state

from ..base.bounded import checked_bound, meet_bound
from ..base.classifier import ScoringClassifier
from ..base.learner import NEEDS_GROUPS
from ..data.columns import Column, Columns, Label
from ..data.features import Features
from ..data.schema import Schema, column_name, feature_positions
from ..data.tables import GroupData, Table
from ..parity.bound import Bound
from ..parity.certify import set_aside
from ..parity.costs import ClassWeight, Costs
from ..parity.criteria import Criterion, quotient
from ..parity.diagnostics import check_comparable, reported_gaps
from ..utils.parameters import Seed, check_flags, check_integer, check_number
from .inputs import categorical_columns, learn_columns, monotone_directions, tree_matrix
from .solver import BoostSolver, Schedule
from .training import BoostTraining
from .trees import BinnedRows, import_lightgbm, leaves_for, on_threads, parsed, raw_scores


@dataclass(repr=False, eq=False)
class FairGradientBoostingClassifier(ScoringClassifier):
    """One LightGBM model whose decisions meet a bound on rows that its trees were not fitted to.

    Trees can meet any bound on their own rows by heart. So ``fit`` grows them in a few folds, meets
    the bound with each row decided by the fold that did not see it, and returns the folds' mean.
    It raises ``BoundNotMetError`` if it cannot. If the unconstrained trees meet the bound, they are
    returned. ``predict`` is deterministic and needs no group. Categories and missing values are
    handled natively. A row stays in one fold whatever its weight, so expand a table of counts into
    its rows first. Needs the ``boosting`` extra.

    Parameters
    ----------
    criterion : str or list of str, default="demographic_parity"
        Which rates to hold equal; any of the seven criteria.
    max_difference : float, optional
        The largest gap allowed between two groups' rates; 0.02 if ``min_ratio`` is None too.
    min_ratio : float, optional
        The smallest ratio allowed between two groups' rates.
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
    n_folds_ : int
        The folds that the model averages; 1 if a part of the rows was held out of all trees.
    n_estimators_ : int
        The trees that were fitted to the labels and kept.
    n_trees_ : int
        All trees of the model, corrections included.
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    FairLogisticRegression : The same bound with a linear model.

    Examples
    --------
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> model = FairGradientBoostingClassifier(max_difference=0.05)
    >>> model.fit(X, y, sensitive_features=age).validation_difference_ <= 0.05
    True
    """

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    sweep_parameters = ("max_difference", "min_ratio")

    criterion: Criterion = "demographic_parity"
    max_difference: float | None = None
    min_ratio: float | None = None
    _: KW_ONLY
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

    def _bound(self) -> Bound:
        limits = self.criterion, self.max_difference, self.min_ratio
        return checked_bound(*limits, self.threshold, self.confidence)

    def _check_parameters(self) -> None:
        import_lightgbm()
        check_integer("n_estimators", self.n_estimators, 1)
        least = {"early_stopping_rounds": 1, "num_leaves": 2, "min_child_samples": 1}
        for name, low in (least | {"max_depth": -1, "n_jobs": -1}).items():
            if vars(self)[name] is not None:
                check_integer(name, vars(self)[name], low)
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        check_number("learning_rate", self.learning_rate, 0, ends="()")
        check_number("subsample", self.subsample, 0, 1, ends="(]")
        if self.colsample_bytree is not None:
            check_number("colsample_bytree", self.colsample_bytree, 0, 1, ends="(]")
        for name in ("reg_alpha", "reg_lambda"):
            check_number(name, vars(self)[name], 0, ends="[)")
        check_flags(progress=self.progress)

    @property
    def _n_threads(self) -> int:
        return effective_n_jobs(self.n_jobs) if self.n_jobs else 0

    def _tree_parameters(self, n_rows: int, schema: Schema, seed: int) -> dict[str, Any]:
        n_columns = len(feature_positions(schema))
        parameters: dict[str, Any] = {
            "num_leaves": self.num_leaves or leaves_for(n_rows),
            "max_depth": self.max_depth or -1,
            "min_data_in_leaf": self.min_child_samples or int(np.clip(n_rows // 20, 1, 10)),
            # LightGBM ignores levels with fewer rows than these, which in a small table is most.
            "cat_smooth": float(np.clip(n_rows / 500, 2, 50)),
            "min_data_per_group": int(np.clip(n_rows // 50, 5, 100)),
            "bagging_fraction": self.subsample,
            "bagging_freq": int(self.subsample < 1),
            "feature_fraction": self.colsample_bytree or float(np.clip(4 / n_columns, 0.6, 1)),
            "lambda_l1": self.reg_alpha,
            "lambda_l2": self.reg_lambda,
            "seed": seed,
        }
        if self.monotone_constraints is not None:
            directions = monotone_directions(self.monotone_constraints, schema)
            parameters["monotone_constraints"] = directions
        return parameters

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> BoostTraining:
        """Read the rows, and grow the labels' trees: the part of ``fit`` that a sweep shares."""
        self._check_parameters()
        bound, random = self._bound(), check_random_state(self.random_state)
        needs_pos_label = bound.needs_pos_label or self.threshold != 0.5
        sample = self._read(
            X, sample_weight, needs_pos_label, y=y, sensitive_features=sensitive_features
        )
        check_comparable(sample, bound.rates)
        sample, held_out = set_aside(sample, self.confidence, random)
        features, columns = learn_columns(sample)
        parameters = self._tree_parameters(len(sample), features.schema, random.randint(2**31 - 1))
        matrix, categorical = tree_matrix(features), categorical_columns(features.schema)
        rows = on_threads(self._n_threads, lambda: BinnedRows(matrix, categorical, parameters))
        growth = self.n_estimators, float(self.learning_rate), self.early_stopping_rounds
        schedule = Schedule(*growth, self.validation_fraction, self._n_threads, self.progress)
        costs = Costs.read(sample, self.threshold, self.class_weight)
        solver = BoostSolver(rows, sample.outcomes, bound.rates, costs, schedule)
        return BoostTraining(features.schema, columns, solver, costs, held_out)

    def fit_prepared(self, prepared: BoostTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        bound, sample = self._bound(), prepared.solver.sample
        met = meet_bound(prepared, bound, self.confidence)
        self._remember(sample, prepared.schema)
        self._model, self._cutoff = met.model.text, sample.sign * prepared.costs.cutoff
        self.validation_difference_, self.validation_ratio_ = reported_gaps(
            sample, met.tables, bound.rates
        )
        self.n_folds_, self.n_estimators_ = met.model.n_folds, met.model.n_label_trees
        self.n_trees_ = self._model.count("\nTree=")
        return self

    def default_sweep(self, prepared: BoostTraining, n_points: int) -> tuple[str, list[float]]:
        """The bound, from none to a tight one."""
        return self._bound().sweep(prepared.solver.free_tables, n_points)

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
