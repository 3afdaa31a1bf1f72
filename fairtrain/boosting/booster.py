"""What the boosted classifier and regressor share: the trees' parameters, and the one model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state

from ..data.features import Features
from ..data.monotone import monotone_directions
from ..data.sample import Sample
from ..data.schema import Schema, column_name, feature_positions
from ..data.tables import Table
from ..parity.bounds import Bounds
from ..parity.criteria import quotient
from ..utils.parameters import check_integer, check_number
from .base import CorrectedLearner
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
        return self._text(model, 0.0, self.sample.sign)

    def _text(self, model: Corrected[LabelTrees], origin: float, unit: float) -> str:
        """The model whose raw score is ``origin`` plus ``unit`` times the solver's."""
        mixture, labels = model.mixture, model.solver.labels
        share = mixture.scale / len(labels.ensembles) / labels.unit
        terms = [
            (ensemble, unit * weight)
            for fold, first in enumerate(labels.ensembles)
            for ensemble, weight in [(first, share), *mixture.terms(fold)]
        ]
        return weighted_sum(terms, origin + unit * mixture.offset, self.rows.columns)

    def log_odds(self, model: Corrected[LabelTrees], sample: Sample) -> np.ndarray:
        matrix = tree_matrix(sample.encode(self.rows.features.schema))
        return raw_scores(self.text(model), matrix, self.schedule.n_threads)


class BoostedTrees(CorrectedLearner):
    """A subclass has the tree parameters of ``FairGradientBoostingClassifier``."""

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

    def _tree_rows(
        self, X: Table, weight: ArrayLike | None, **inputs: Any
    ) -> tuple[Sample, Sample | None, Bounds, TreeRows, Schedule]:
        """As ``_read_rows``, with the rows binned and the folds planned."""
        random = check_random_state(self.random_state)
        sample, held_out, bounds = self._read_rows(X, weight, random, **inputs)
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
        return sample, held_out, bounds, rows, schedule

    @property
    def _growth(self) -> dict[str, Any]:
        """For ``LabelTrees.grow``."""
        rate, patience = float(self.learning_rate), self.early_stopping_rounds
        return {"n_trees": self.n_estimators, "learning_rate": rate, "patience": patience}

    def _store_trees(self, prepared: BoostTraining, model: Corrected[LabelTrees]) -> None:
        self._model = prepared.text(model)
        self.n_estimators_ = sum(ensemble.n_trees for ensemble in model.solver.labels.ensembles)
        self.n_trees_ = self._model.count("\nTree=")

    def _raw_scores(self, features: Features) -> np.ndarray:
        return raw_scores(self._model, tree_matrix(features), self._n_threads)

    @property
    def booster_(self) -> Any:
        """The whole model as a new ``lightgbm.Booster``, for SHAP or for serving.

        It reads a DataFrame of its ``feature_name()`` columns with text as ``category``, or
        ``booster_input(X)``. A classifier's raw score is the log-odds of ``classes_[1]``, and a
        regressor's ``predict`` is this model's.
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
