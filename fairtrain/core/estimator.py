"""The base classes of the learners."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from .columns import check_same_rows, column_names, is_frame
from .features import (
    Features,
    Schema,
    as_table,
    columns_at,
    encode_features,
    numeric_positions,
    select_columns,
)
from .groups import codes_among, read_groups
from .stored import Stored
from .training import TrainingSet

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Make a ``fit`` that fails or is interrupted leave the estimator as it was."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(self.__dict__)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class Learner(Stored, BaseEstimator):
    """Remembers the columns of the training set, and reads new rows by them."""

    _schema: Schema

    def _remember(self, data: TrainingSet, schema: Schema | None = None) -> None:
        """Store what ``predict`` needs; ``schema`` is the one that encoding completed, if any."""
        self._schema = schema or data.schema
        self.n_features_in_ = self._schema["width"]
        names = self._schema["names"]
        self.__dict__.pop("feature_names_in_", None)
        if names is not None and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._group_columns = [list(partition.columns) for partition in data.targets.partitions]
        if data.classes is not None:
            self.classes_ = data.classes
            self.pos_label_ = data.pos_label

    def _migrate(self, version: int) -> None:
        """Format 1 knew no typical values, so its models score gaps and new levels as they did."""
        if self.__sklearn_is_fitted__() and "categories" in (schema := self._schema):
            schema["shares"] = {p: np.zeros(len(x)) for p, x in schema["categories"].items()}
            schema["typical"] = np.full(len(numeric_positions(schema)), np.nan)
            schema["missing"] = list(range(len(schema["typical"])))

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _feature_columns(self, X: Any) -> Any:
        """The features of new rows, in the user's container."""
        self._check_fitted()
        return select_columns(as_table(X), self._schema, None, type(self).__name__)

    def _encode(self, X: Any) -> Features:
        """Encode new rows. Models from one path accept each other's encoding in place of X."""
        if isinstance(X, Features):
            return X
        return encode_features(self._feature_columns(X), self._schema)

    def _group_codes(self, X: Any, sensitive_features: Any, labels: list[Any]) -> np.ndarray:
        """For methods that need the group of new rows: its position among the trained labels."""
        self._check_fitted()
        X, name = as_table(X), type(self).__name__
        if sensitive_features is None and self._schema["sensitive"]:
            sensitive_features = select_columns(X, self._schema, self._schema["sensitive"], name)
        if sensitive_features is None:
            raise ValueError(
                f"{name} needs each row's group at prediction too. Pass sensitive_features, or "
                "use sensitive_columns, which also works in searches and cross-validation."
            )
        check_same_rows(X=X, sensitive_features=sensitive_features)
        trained = [column for columns in self._group_columns for column in columns]
        if is_frame(sensitive_features) and set(column_names(sensitive_features)) == set(trained):
            given = column_names(sensitive_features)
            sensitive_features = columns_at(sensitive_features, [given.index(c) for c in trained])
        missing_groups = getattr(self, "missing_groups", "raise")
        (groups,) = read_groups(sensitive_features, missing_groups=missing_groups, min_groups=0)
        return codes_among(groups, labels)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class BinaryClassifierMixin(ClassifierMixin):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class PathMixin:
    """A fit that is ``_prepare`` (read the rows) and then ``_fit`` (solve).

    The split lets a sweep read the rows once, and start each solve from the last.
    """

    # The parameters that may change between two calls of _fit on one prepared problem.
    _path_parameters: tuple[str, ...] = ()

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> Any:
        raise NotImplementedError

    def _fit(self, prepared: Any) -> None:
        raise NotImplementedError

    def _fit_path(
        self,
        X: Any,
        y: Any,
        name: str,
        values: Sequence[Any],
        sample_weight: Any = None,
        sensitive_features: Any = None,
    ) -> Iterator[Self | Exception]:
        """For each value of a path parameter: a fitted copy, or the error that its fit raised."""
        prepared = None
        for value in values:
            model = copy.copy(self)
            setattr(model, name, value)
            try:
                model._check_parameters()
                if prepared is None:
                    prepared = model._prepare(X, y, sample_weight, sensitive_features)
                model._fit(prepared)
            except Exception as error:
                yield error
            else:
                yield model


class ScoringClassifier(PathMixin, BinaryClassifierMixin, Learner):
    """A classifier that decides, with no group, by its ``_log_odds`` of ``classes_[1]``."""

    _cutoff: float

    def _log_odds(self, features: Features) -> np.ndarray:
        raise NotImplementedError

    def _remember(self, data: TrainingSet, schema: Schema | None = None) -> None:
        super()._remember(data, schema)
        self._cutoff = self._sign * float(logit(getattr(self, "threshold", 0.5)))

    @property
    def _sign(self) -> int:
        """Turns the log-odds of ``pos_label`` into those of ``classes_[1]``, and back."""
        return 1 if self.pos_label_ == self.classes_[1] else -1

    def _selects(self, log_odds: np.ndarray) -> np.ndarray:
        """Who gets ``pos_label``, with ties broken as ``predict`` breaks them."""
        return (log_odds - self._cutoff > 0) == (self._sign > 0)

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of ``classes_[1]``, shifted so that above 0 means that class."""
        return self._log_odds(self._encode(X)) - self._cutoff

    def predict(self, X: Any) -> np.ndarray:
        """Each row's decision, as one of the training labels."""
        decisions = self.decision_function(X) > 0
        return self.classes_.take(decisions.view(np.int8))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of ``classes_``."""
        log_odds = self._log_odds(self._encode(X))
        return expit(np.column_stack([-log_odds, log_odds]))


class GroupFitMixin:
    """The ``fit`` of a ``PathMixin`` that needs the groups."""

    __metadata_request__fit: ClassVar = {"sensitive_features": True}

    @all_or_nothing
    def fit(
        self: Any, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Any:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            String and categorical columns are encoded inside.
        y : array-like of shape (n_samples,)
            Labels of two classes.
        sample_weight : array-like of shape (n_samples,), optional
            Enters the loss and the bound. A weight of 2 counts as the row twice.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            Each row's group, unless ``sensitive_columns`` names it in ``X``.

        Returns
        -------
        self
        """
        self._check_parameters()
        self._fit(self._prepare(X, y, sample_weight, sensitive_features))
        return self


class GroupScoreMixin:
    """The ``score`` of a classifier whose ``predict`` takes the groups."""

    __metadata_request__score: ClassVar = {"sensitive_features": True}

    def score(
        self: Any, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The accuracy of ``predict``."""
        from sklearn.metrics import accuracy_score

        decisions = self.predict(X, sensitive_features=sensitive_features)
        return float(accuracy_score(y, decisions, sample_weight=sample_weight))


class GroupTransformerMixin(TransformerMixin):
    """The ``fit_transform`` of a transformer whose ``transform`` takes the groups."""

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Any:
        """``fit`` and then ``transform``, with the groups passed to both."""
        self.fit(X, y, sample_weight, sensitive_features=sensitive_features)
        return self.transform(X, sensitive_features=sensitive_features)
