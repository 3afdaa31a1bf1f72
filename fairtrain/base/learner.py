"""What every learner is: it reads its input by the shared rules, and remembers the columns."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ..cluster.reader import read_counts
from ..data.columns import Column, check_same_rows, column_names, is_dask, is_frame, refuse_dask
from ..data.features import Features, encode_features
from ..data.groups import codes_among, read_groups
from ..data.reader import InputRules, read_sample, without_attribute
from ..data.sample import Sample
from ..data.schema import Schema, numeric_positions, select_columns
from ..data.tables import GroupData, Table, as_table, columns_at
from ..stored import reduced, set_state, stamped

Method = TypeVar("Method", bound=Callable[..., Any])

NEEDS_GROUPS = {"sensitive_features": True}  # a method's request in scikit-learn's routing


def all_or_nothing(fit: Method) -> Method:
    """Make a ``fit`` that fails or is interrupted leave the estimator as it was."""

    @functools.wraps(fit)
    def guarded(self: object, *args: object, **kwargs: object) -> object:
        before = dict(self.__dict__)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


def lazy_on_dask(predict: Method) -> Method:
    """Make a method of prediction answer Dask input in kind, and compute nothing."""

    @functools.wraps(predict)
    def dispatched(self: "Learner", X: Table, **groups: GroupData | None) -> object:
        if not is_dask(X):
            return predict(self, X, **groups)
        from ..cluster.prediction import by_partition

        self._check_fitted()
        return by_partition(self, predict.__name__, X, **groups)

    return cast(Method, dispatched)


def not_on_dask(score: Method) -> Method:
    """scikit-learn's metrics would compute every label and prediction, without a word."""

    @functools.wraps(score)
    def guarded(self: object, X: Table, y: Column, *args: object, **kwargs: object) -> object:
        refuse_dask(X, "X", "score, unlike group_rates,")
        refuse_dask(y, "y", "score, unlike group_rates,")
        return score(self, X, y, *args, **kwargs)

    return cast(Method, guarded)


class Learner(BaseEstimator):
    """A subclass gives ``prepare`` and ``fit_prepared``, as ``Sweepable`` describes them."""

    __reduce__, __getstate__, __setstate__ = reduced, stamped, set_state

    _schema: Schema

    @all_or_nothing
    def fit(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            Text, categories and missing values are encoded inside.
        y : array-like of shape (n_samples,)
            Labels of two classes, or numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), optional
            Enters the loss and the bound. A weight of 2 counts as the row twice.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            Each row's group, unless ``sensitive_columns`` names it in ``X``.
        """
        prepared = self.prepare(X, y, sample_weight, sensitive_features=sensitive_features)
        return self.fit_prepared(prepared)

    @property
    def _rules(self) -> InputRules:
        """A learner that lacks one of these parameters has its default."""
        names = (field.name for field in fields(InputRules))
        return InputRules(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def _needs_all_rows(self) -> str:
        """What keeps this learner from fitting on a cluster, or nothing if it can."""
        return type(self).__name__

    def _read(
        self,
        X: Table,
        sample_weight: ArrayLike | None,
        needs_pos_label: bool = False,
        **inputs: Any,
    ) -> Sample:
        if is_dask(X):
            if obstacle := self._needs_all_rows():
                refuse_dask(X, "X", obstacle)
            inputs = {"X": X, "needs_pos_label": needs_pos_label, **inputs}
            return read_counts(self._rules, sample_weight, **inputs)
        inputs = {"X": as_table(X), **inputs}
        sample = read_sample(self._rules, sample_weight, needs_pos_label=needs_pos_label, **inputs)
        return without_attribute(sample, self._rules)

    def _remember(self, sample: Sample, schema: Schema) -> None:
        """Drop what an earlier fit left, and store what ``predict`` needs to read new rows."""
        self.__dict__ = {name: x for name, x in vars(self).items() if not name.endswith("_")}
        self._schema, self.n_features_in_, names = schema, schema["width"], schema["names"]
        if names is not None and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._group_columns = [list(partition.columns) for partition in sample.partitions]
        if self._rules.min_group_size is not None:
            small = (label for part in sample.partitions for label, _ in part.left_out)
            self.left_out_groups_ = list(dict.fromkeys(small))
        if len(sample.classes):
            self.classes_, self.pos_label_ = sample.classes, sample.pos_label

    def _migrate(self, version: int) -> None:
        """Format 1 knew no typical values, so its models score gaps and new levels as they did."""
        if version < 2 and self.__sklearn_is_fitted__() and "categories" in self._schema:
            schema = self._schema
            schema["shares"] = {p: np.zeros(len(x)) for p, x in schema["categories"].items()}
            schema["typical"] = np.full(len(numeric_positions(schema)), np.nan)
            schema["missing"] = list(range(len(schema["typical"])))

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _feature_columns(self, X: Table) -> Any:
        """The features of new rows, in the user's container."""
        self._check_fitted()
        return select_columns(as_table(X), self._schema, None, type(self).__name__)

    def encode(self, X: Table | Features) -> Any:
        """New rows in a form that each model of one sweep takes in place of ``X``."""
        return (
            X
            if isinstance(X, Features)
            else encode_features(self._feature_columns(X), self._schema)
        )

    def _group_codes(
        self, X: Table, sensitive_features: GroupData, labels: list[Any]
    ) -> np.ndarray:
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
        (groups,) = read_groups(
            sensitive_features, missing_groups=self.missing_groups, min_groups=0
        )
        return codes_among(groups, labels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


@not_on_dask
def accuracy_given_groups(
    self: Learner,
    X: Table,
    y: Column,
    sample_weight: ArrayLike | None = None,
    *,
    sensitive_features: GroupData | None = None,
) -> float:
    """The accuracy of ``predict``."""
    from sklearn.metrics import accuracy_score

    decisions = self.predict(X, sensitive_features=sensitive_features)
    return float(accuracy_score(y, decisions, sample_weight=sample_weight))


def fit_transform_given_groups(
    self: Learner,
    X: Table,
    y: Column | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    sensitive_features: GroupData | None = None,
) -> Any:
    """``fit`` and then ``transform``, with the groups passed to both."""
    self.fit(X, y, sample_weight, sensitive_features=sensitive_features)
    return self.transform(X, sensitive_features=sensitive_features)


@all_or_nothing
def fit_without_groups(
    self: Learner, X: Table, y: Column, sample_weight: ArrayLike | None = None
) -> Learner:
    """Fit the model. ``X``, ``y`` and ``sample_weight`` follow the shared input rules."""
    return self.fit_prepared(self.prepare(X, y, sample_weight))
