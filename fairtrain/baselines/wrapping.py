"""How the baselines feed, fit and question the estimator that they wrap.

One rule decides what it is given. An estimator that does its own preprocessing (a Pipeline,
anything that holds one, a fitted model) gets the user's container, less the sensitive columns.
So does any other while all columns are numbers that it can take; if not, they are encoded first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone, config_context
from sklearn.base import MetaEstimatorMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags

from ..core.columns import column_names, is_frame
from ..core.design import Design
from ..core.estimator import BinaryClassifierMixin, GroupFitMixin, Learner, PathMixin
from ..core.features import (
    Features,
    Schema,
    as_table,
    completed,
    encode_with_nan,
    indicated,
)
from ..core.notices import listing
from ..core.training import TrainingSet
from ..metrics.models import GROUPS, parts, takes, takes_weights
from .default import default_estimator, from_arrays, to_arrays

# With more indicators than this, an estimator that takes sparse input gets it.
_MOST_DENSE_LEVELS = 256


@dataclass(frozen=True)
class Inputs:
    """An unfitted estimator, the training features as it gets them, and the schema for new rows.

    The schema has a ``layout`` only if the features are encoded: "dense" or "sparse".
    """

    estimator: Any
    X: Any
    schema: Schema


@dataclass(frozen=True)
class Encoded:
    """New rows, with what the models of one path can share: their scores, or their encoding."""

    X: Any
    values: Any


def prepare_inputs(estimator: Any, data: TrainingSet) -> Inputs:
    """Apply the rule above. An ``estimator`` of None becomes a logistic regression."""
    if estimator is not None:
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise ValueError(
                f"Expected a scikit-learn estimator, such as LogisticRegression(); got "
                f"{estimator!r}."
            )
        _check_needs_no_groups(estimator, data.schema)
        if _preprocesses(estimator):
            return Inputs(estimator, data.X, data.schema)
    tags = get_tags(estimator).input_tags if hasattr(estimator, "__sklearn_tags__") else None
    features = data.features(keep_nan=bool(tags and tags.allow_nan))
    schema, most = features.schema, _MOST_DENSE_LEVELS
    if estimator is None:
        estimator = default_estimator(features)
    if not (features.codes or indicated(schema)) and schema["left_out"] == data.schema["left_out"]:
        return Inputs(estimator, data.X, schema)
    if isinstance(estimator, LogisticRegression):  # unlike trees, it gains from every zero skipped
        most = min(most, 4 * (features.numeric.shape[1] + len(features.codes)))
    takes_sparse = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.sparse
    is_sparse = sparse.issparse(data.X) or (takes_sparse and sum(features.level_counts) > most)
    layout = "sparse" if is_sparse else "dense"
    return Inputs(estimator, _matrix(features, layout), {**schema, "layout": layout})


def _check_needs_no_groups(estimator: Any, schema: Schema) -> None:
    """Refuse one of our learners that would look for the groups, and not be given them."""
    names = schema["names"] or range(schema["width"])
    removed = {names[position] for position in schema["left_out"]}
    for part in parts(estimator, frozen=False):
        if not (isinstance(part, Learner) and takes(part, "fit", GROUPS)):
            continue
        named = part.sensitive_columns
        if named is None or removed.intersection([named] if np.isscalar(named) else named):
            raise ValueError(
                f"A baseline does not pass the groups on to {type(part).__name__}, which needs "
                "them. Use that learner alone, or wrap an ordinary one, such as "
                "LogisticRegression(). To combine the two, set sensitive_columns in both, and "
                "use_sensitive_columns=True in the baseline."
            )


def _preprocesses(estimator: Any) -> bool:
    nested = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return any(
        hasattr(part, "steps") or isinstance(part, FrozenEstimator | Learner)
        for part in (estimator, *nested)
    )


def _matrix(features: Features, layout: str) -> Any:
    design = Design.of(features, intercept=False)
    return sparse.csr_array(design.uncentred()) if layout == "sparse" else design.toarray()


def check_trainable(estimator: Any, owner: Any) -> None:
    """For the baselines that train ``estimator``, and then take its decisions as they are."""
    while hasattr(estimator, "steps") and not isinstance(estimator, FrozenEstimator):
        estimator = estimator.steps[-1][1]
    if isinstance(estimator, FrozenEstimator):  # it ignores fit, and would stay as unfair as it is
        raise ValueError(
            f"{type(owner).__name__} works by training its estimator, so that cannot be frozen. "
            "For a model that is already fitted, use GroupThresholdClassifier."
        )
    if isinstance(estimator, RegressorMixin):
        raise ValueError(
            f"{type(owner).__name__} needs a classifier, but {type(estimator).__name__} is a "
            "regressor. To decide by a regressor's scores, use GroupThresholdClassifier."
        )


def weight_parameter(estimator: Any) -> str:
    """The argument of ``fit`` that takes weights to the final classifier, with routing off."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_parameter(last)}"
    if takes_weights(estimator):
        return "sample_weight"
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search passes them on
        return weight_parameter(estimator.estimator)
    raise ValueError(
        f"The rows must be weighted here, but {type(estimator).__name__}.fit has no "
        "sample_weight. Use an estimator that has; or, without weights, RelabelingClassifier or "
        "GroupThresholdClassifier."
    )


def fit_clone(estimator: Any, X: Any, y: np.ndarray, weight: np.ndarray | None) -> Any:
    """A fitted copy. A frozen estimator is returned as it is."""
    if isinstance(estimator, FrozenEstimator):
        return estimator
    weights = {} if weight is None else {weight_parameter(estimator): weight}
    model = clone(estimator, safe=False)
    # The weights are the method, so they must not depend on what the user has requested.
    with config_context(enable_metadata_routing=False):
        model.fit(X, y, **weights)
    return model


def labels_of(positive: np.ndarray, classes: Any, pos_label: Any) -> np.ndarray:
    """From "is it ``pos_label``?" to the user's labels."""
    return classes.take((positive == (classes[1] == pos_label)).view(np.int8))


def scores_of(model: Any, X: Any, classes: Any, pos_label: Any) -> np.ndarray:
    """A number for each row that rises with the evidence for ``pos_label``."""
    known = list(getattr(model, "classes_", classes))
    if set(known) != set(classes):
        raise ValueError(
            f"The scorer was fitted on the labels {listing(np.array(known, object))}, but y has "
            f"{listing(classes.tolist())}. Use the same labels."
        )
    sign = 1 if known[1] == pos_label else -1
    if hasattr(model, "decision_function"):  # first, as probabilities round to ties near 0 and 1
        scores = sign * np.asarray(model.decision_function(X), dtype=float)
    elif hasattr(model, "predict_proba"):
        scores = np.asarray(model.predict_proba(X))[:, known.index(pos_label)]
    elif hasattr(model, "classes_"):
        scores = np.asarray(model.predict(X)) == pos_label
    else:  # a regressor of the labels
        scores = sign * np.asarray(model.predict(X), dtype=float)
    scores = np.asarray(scores, dtype=float).ravel()
    if not np.isfinite(scores).all():
        n_bad = np.count_nonzero(~np.isfinite(scores))
        raise ValueError(f"The scorer gave NaN or infinity for {n_bad} of {len(scores)} rows.")
    return scores


def _convert_models(state: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    if "estimators_" in state:
        state["estimators_"] = [convert(model) for model in state["estimators_"]]
    else:
        state["estimator_"] = convert(state["estimator_"])
    return state


class Baseline(GroupFitMixin, PathMixin, MetaEstimatorMixin, BinaryClassifierMixin, Learner):
    """A classifier around ``estimator``, fitted by ``_prepare`` and then ``_fit``."""

    estimator: Any
    use_sensitive_columns: bool

    @property
    def needs_group_to_decide(self) -> bool:
        """Whether a decision can depend on the row's group."""
        return bool(self.use_sensitive_columns)

    def _remember(self, data: TrainingSet, schema: Schema | None = None) -> None:
        super()._remember(data, schema)
        self._wraps_default = self.estimator is None

    def _estimator_input(self, X: Any) -> Any:
        """New rows as the wrapped estimator got the training rows."""
        X = self._feature_columns(X)
        if "categories" not in self._schema:
            return X
        given = encode_with_nan(X, self._schema)
        features = completed(given)
        if "layout" in self._schema:
            return _matrix(features, self._schema["layout"])
        if features is given:
            return X
        names = self._schema["names"] and column_names(X) if is_frame(X) else None
        return pd.DataFrame(features.numeric, columns=names) if names else features.numeric

    def _encode(self, X: Any) -> Any:
        return X if isinstance(X, Encoded) else Encoded(as_table(X), self._estimator_input(X))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return _convert_models(state, to_arrays) if state.get("_wraps_default") else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("_wraps_default"):
            _convert_models(self.__dict__, from_arrays)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            wrapped = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = wrapped.sparse
            tags.input_tags.allow_nan = wrapped.allow_nan or not _preprocesses(self.estimator)
        return tags
