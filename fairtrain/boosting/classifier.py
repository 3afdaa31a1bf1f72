"""Gradient-boosted trees under a bound in the reported metric."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.utils import check_random_state

from ..core.bounded import Attempt, BoundedMixin
from ..core.bounds import Bound
from ..core.certify import certification_split
from ..core.criteria import Criterion, quotient
from ..core.estimator import ScoringClassifier
from ..core.features import (
    Features,
    Schema,
    column_name,
    feature_positions,
)
from ..core.parameters import check_flags, check_integer, check_number
from ..core.stored import public
from ..core.training import Targets, TrainingSet, class_weights
from ..solvers.boost import BoostSolver, Schedule
from ..solvers.boost_text import Columns, weighted_sum
from ..solvers.boost_trees import (
    BinnedRows,
    import_lightgbm,
    leaves_for,
    on_threads,
    parsed,
    raw_scores,
)
from .folds import held_parts
from .inputs import categorical_columns, learn_columns, monotone_directions, tree_matrix


@dataclass
class _Task:
    """The grown trees, a way to grow them without folds, and the rows for ``confidence``."""

    data: TrainingSet
    schema: Schema
    columns: Columns
    solver: BoostSolver
    one_part: Callable[[], BoostSolver]
    certifying: tuple[Any, Targets] | None


@dataclass(frozen=True)
class _Trees:
    text: str
    solver: BoostSolver


@public("fairtrain")
class FairGradientBoostingClassifier(BoundedMixin, ScoringClassifier):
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
    """

    def __init__(
        self,
        criterion: Criterion = "demographic_parity",
        max_difference: float | None = None,
        min_ratio: float | None = None,
        *,
        confidence: float | None = None,
        threshold: float = 0.5,
        validation_fraction: float | None = None,
        n_estimators: int = 600,
        early_stopping_rounds: int | None = 40,
        learning_rate: float = 0.05,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_child_samples: int | None = None,
        subsample: float = 1.0,
        colsample_bytree: float | None = None,
        reg_alpha: float = 0.0,
        reg_lambda: float = 2.0,
        monotone_constraints: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Any = 0,
        sensitive_columns: Any = None,
        use_sensitive_columns: bool = False,
        intersectional: bool = True,
        missing_groups: str = "raise",
        pos_label: Any = None,
    ) -> None:
        self.criterion = criterion
        self.max_difference = max_difference
        self.min_ratio = min_ratio
        self.confidence = confidence
        self.threshold = threshold
        self.validation_fraction = validation_fraction
        self.n_estimators = n_estimators
        self.early_stopping_rounds = early_stopping_rounds
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.min_child_samples = min_child_samples
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.monotone_constraints = monotone_constraints
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state
        self.sensitive_columns = sensitive_columns
        self.use_sensitive_columns = use_sensitive_columns
        self.intersectional = intersectional
        self.missing_groups = missing_groups
        self.pos_label = pos_label

    def _check_parameters(self) -> None:
        import_lightgbm()
        self._check_bound()
        check_integer("n_estimators", self.n_estimators, 1)
        least = {"early_stopping_rounds": 1, "num_leaves": 2, "min_child_samples": 1}
        for name, low in (least | {"max_depth": -1, "n_jobs": -1}).items():
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), low)
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        check_number("learning_rate", self.learning_rate, 0, ends="()")
        check_number("subsample", self.subsample, 0, 1, ends="(]")
        if self.colsample_bytree is not None:
            check_number("colsample_bytree", self.colsample_bytree, 0, 1, ends="(]")
        for name in ("reg_alpha", "reg_lambda"):
            check_number(name, getattr(self, name), 0, ends="[)")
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

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> _Task:
        data, certifying = self._read(X, y, sample_weight, sensitive_features), None
        random = check_random_state(self.random_state)
        if self.confidence is not None:
            data, rest = map(data.take, certification_split(data.targets, random))
        features, columns = learn_columns(data)
        schema, matrix = features.schema, tree_matrix(features)
        if self.confidence is not None:
            certifying = tree_matrix(rest.encode(schema)), rest.targets
        targets, rates, seed = data.targets, self._bound.rates, random.randint(2**31 - 1)
        parameters = self._tree_parameters(len(targets), schema, seed)
        categorical, n_threads = categorical_columns(schema), self._n_threads
        rows = on_threads(n_threads, lambda: BinnedRows(matrix, categorical, parameters))
        by_class = class_weights(data, self.class_weight)
        schedule = Schedule(
            self.n_estimators,
            float(self.learning_rate),
            self.early_stopping_rounds,
            n_threads,
            self.progress,
        )

        @functools.cache
        def solver(fraction: float | None) -> BoostSolver:
            parts = held_parts(targets, rates, fraction, self.n_estimators, seed)
            return BoostSolver(rows, targets, parts, rates, self.threshold, by_class, schedule)

        return _Task(
            data,
            schema,
            columns,
            solver(self.validation_fraction),
            lambda: solver(1 / 3),
            certifying,
        )

    def _fit(self, prepared: _Task) -> None:
        self._remember(prepared.data, prepared.schema)
        trees, (self.validation_difference_, self.validation_ratio_) = self._meet_bound(
            functools.partial(self._attempt, prepared),
            lambda trees, matrix: self._selects(raw_scores(trees.text, matrix, self._n_threads)),
            prepared.certifying,
        )
        self._model = trees.text
        self.n_folds_ = len(trees.solver.folds)
        self.n_estimators_ = sum(fold.ensembles[0].n_trees for fold in trees.solver.folds)
        self.n_trees_ = self._model.count("\nTree=")

    def _attempt(self, task: _Task, bound: Bound) -> Attempt[_Trees]:
        """If the folds' mean would not keep the bound, trees are grown again without folds."""
        solver, mixture = task.solver, task.solver.solve(bound)
        if solver.mean_breaks(bound, mixture):
            solver = task.one_part()
            mixture = solver.solve(bound)
        tables = solver.held.tables(self._selects(self._sign * solver.held_scores(mixture)))
        terms = [(ensemble, self._sign * weight) for ensemble, weight in solver.terms(mixture)]
        trees = _Trees(weighted_sum(terms, self._sign * mixture.offset, task.columns), solver)
        return Attempt(trees, "the validation rows", solver.held, tables, solver.free_tables)

    def _log_odds(self, features: Features) -> np.ndarray:
        return raw_scores(self._model, tree_matrix(features), self._n_threads)

    def _unconstrained_tables(self, prepared: _Task) -> list[np.ndarray]:
        return prepared.solver.free_tables

    @property
    def booster_(self) -> Any:
        """The whole model as a new ``lightgbm.Booster``, for SHAP or for serving.

        It reads a DataFrame of its ``feature_name()`` columns with text as ``category``, or
        ``booster_input(X)``. Its raw score is the log-odds of ``classes_[1]``.
        """
        self._check_fitted()
        return import_lightgbm().Booster(model_str=self._model)

    def booster_input(self, X: Any) -> Any:
        """The rows as ``booster_`` reads them.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        DataFrame, or a sparse matrix if ``X`` is one
            The columns that the model uses, in training order, with text as ``category``.
        """
        matrix = tree_matrix(self._encode(X))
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
