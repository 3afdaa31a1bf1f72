"""Gradient-boosted trees under a bound in the reported metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from ..core.bounded import BoundedMixin, require
from ..core.bounds import Bound
from ..core.certify import certification_split, certify
from ..core.criteria import Criterion, quotient
from ..core.diagnostics import reported_gaps, warn_if_useless, warn_small_groups
from ..core.estimator import ScoringClassifier
from ..core.features import (
    Features,
    Schema,
    column_name,
    encode_features,
    feature_positions,
    learn_features,
)
from ..core.parameters import check_flags, check_integer, check_number
from ..core.stored import public
from ..core.sweeps import bound_sweep
from ..core.training import Targets, TrainingSet, class_weights
from ..solvers.boost import BoostSolver, Schedule
from ..solvers.boost_trees import Grower, import_lightgbm, raw_scores, weighted_sum
from .inputs import categorical_columns, monotone_directions, tree_matrix, validation_split


@dataclass
class _Task:
    """The grown trees, the validation rows' matrix and, under ``confidence``, further rows."""

    data: TrainingSet
    schema: Schema
    solver: BoostSolver
    validation: Any
    certifying: tuple[Any, Targets] | None


@public("fairtrain")
class FairGradientBoostingClassifier(BoundedMixin, ScoringClassifier):
    """One LightGBM model whose decisions meet a bound on rows that its trees were not fitted to.

    Trees can meet any bound on their own rows by heart. So ``fit`` sets validation rows aside,
    meets the bound there, and raises ``BoundNotMetError`` if it cannot. If the unconstrained trees
    meet it, they are returned. ``predict`` is deterministic and needs no group. Categories and
    missing values are handled natively. Needs the ``boosting`` extra.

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
        The share of each group and label on which the bound is enforced and boosting is stopped.
        By default it falls from 50% of 4,000 rows to 20% of 30,000 and 10% of a million. It
        rises, up to 50%, to keep 200 rows behind each group's rate.
    n_estimators : int, default=300
        The most trees to fit to the labels. The corrections add to them.
    early_stopping_rounds : int or None, default=20
        Stop once so many rounds have not lowered the validation loss; None never stops early.
    learning_rate : float, default=0.1
    num_leaves : int, optional
        By default a ninth of the square root of the fitting rows, from 4 to 31.
    max_depth : int, optional
    min_child_samples : int, optional
        The fewest rows in a leaf. By default 20, or a tenth of the fitting rows if that is less.
    subsample, colsample_bytree : float, default=1.0
        The shares of the rows and of the columns that each tree sees.
    reg_alpha, reg_lambda : float, default=0.0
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
        The gaps on the validation rows. The model was chosen to meet the bound there, so they are
        not held-out estimates. The ratio is NaN if the labels leave ``pos_label`` open.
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
        n_estimators: int = 300,
        early_stopping_rounds: int | None = 20,
        learning_rate: float = 0.1,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_child_samples: int | None = None,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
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
        for name in ("subsample", "colsample_bytree"):
            check_number(name, getattr(self, name), 0, 1, ends="(]")
        for name in ("reg_alpha", "reg_lambda"):
            check_number(name, getattr(self, name), 0, ends="[)")
        check_flags(progress=self.progress)

    @property
    def _n_threads(self) -> int:
        return effective_n_jobs(self.n_jobs) if self.n_jobs else 0

    def _tree_parameters(self, n_rows: int, schema: Schema, seed: int) -> dict[str, Any]:
        parameters: dict[str, Any] = {
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves or int(np.clip(np.sqrt(n_rows) / 9, 4, 31)),
            "max_depth": self.max_depth or -1,
            "min_data_in_leaf": self.min_child_samples or int(np.clip(n_rows // 10, 1, 20)),
            "bagging_fraction": self.subsample,
            "bagging_freq": int(self.subsample < 1),
            "feature_fraction": self.colsample_bytree,
            "lambda_l1": self.reg_alpha,
            "lambda_l2": self.reg_lambda,
            "num_threads": self._n_threads,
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
        features = learn_features(data.X, data.schema, allow_nan=True)
        schema, matrix = features.schema, tree_matrix(features)
        if self.confidence is not None:
            certifying = tree_matrix(encode_features(rest.X, schema, allow_nan=True)), rest.targets
        fitting, held = validation_split(
            data.targets, self._bound.rates, self.validation_fraction, random
        )
        parameters = self._tree_parameters(len(fitting), schema, random.randint(2**31 - 1))
        validation = matrix[held]
        solver = BoostSolver(
            Grower(matrix[fitting], validation, categorical_columns(schema), parameters),
            data.targets.take(fitting),
            data.targets.take(held),
            self._bound.rates,
            self.threshold,
            class_weights(data, self.class_weight),
            Schedule(self.n_estimators, self.early_stopping_rounds, self.progress),
        )
        return _Task(data, schema, solver, validation, certifying)

    def _fit(self, prepared: _Task) -> None:
        bound, solver = self._bound, prepared.solver
        self._remember(prepared.data, prepared.schema)
        if prepared.certifying is None or self.confidence is None:
            self._model, tables = self._solve(prepared, bound)
            warn_small_groups(solver.held, tables, bound)
        else:
            matrix, targets = prepared.certifying
            (self._model, tables), _ = certify(
                bound,
                self.confidence,
                targets,
                lambda tighter: self._solve(prepared, tighter),
                lambda candidate: self._decide(candidate[0], matrix),
            )
        self.n_estimators_ = solver.labels.n_trees
        self.n_trees_ = self._model.count("\nTree=")
        gaps = reported_gaps(self, tables, bound.rates)
        self.validation_difference_, self.validation_ratio_ = gaps
        warn_if_useless(tables[0], solver.free_tables[0], self.threshold)

    def _solve(self, task: _Task, bound: Bound) -> tuple[str, list[np.ndarray]]:
        solver, sign = task.solver, self._sign
        mixture = solver.solve(bound)
        model = weighted_sum(mixture.ensembles, sign * mixture.weights, sign * mixture.offset)
        tables = solver.held.tables(self._decide(model, task.validation))
        require(bound, solver.held, tables, solver.free_tables, "the validation rows")
        return model, tables

    def _decide(self, model: str, matrix: Any) -> np.ndarray:
        """Who gets ``pos_label``, by the very arithmetic of ``predict``."""
        return (raw_scores(model, matrix, self._n_threads) - self._cutoff > 0) == (self._sign > 0)

    def _encode(self, X: Any, *, allow_nan: bool = True) -> Features:
        return super()._encode(X, allow_nan=allow_nan)

    def _log_odds(self, features: Features) -> np.ndarray:
        return raw_scores(self._model, tree_matrix(features), self._n_threads)

    def _sweep(
        self,
        X: Any,
        y: Any,
        n_points: int,
        sample_weight: Any = None,
        sensitive_features: Any = None,
    ) -> tuple[str, list[float]]:
        self._check_parameters()
        plain = clone(self).set_params(confidence=None)
        task = plain._prepare(X, y, sample_weight, sensitive_features)
        return bound_sweep(self, task.solver.free_tables, n_points)

    @property
    def booster_(self) -> Any:
        """The whole model as a new ``lightgbm.Booster``, for SHAP or for serving.

        It reads ``booster_input(X)``, and its raw score is the log-odds of ``classes_[1]``.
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
            The columns that the model uses, in training order, with codes for categories.
        """
        matrix = tree_matrix(self._encode(X))
        if sparse.issparse(matrix):
            return matrix
        names = [column_name(self._schema, p) for p in feature_positions(self._schema)]
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(matrix, index=index, columns=names)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain of all splits, corrections included.

        There is one for each column of the training ``X``; a sensitive one left out has 0.
        """
        gains = self.booster_.feature_importance("gain")
        shares = np.zeros(self.n_features_in_)
        shares[feature_positions(self._schema)] = np.nan_to_num(quotient(gains, gains.sum()))
        return shares

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
