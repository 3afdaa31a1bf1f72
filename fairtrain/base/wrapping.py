"""What the baselines and the correction give the estimator that they wrap.

One rule decides what it is given. An estimator that does its own preprocessing (a Pipeline,
anything that holds one, a fitted model) gets the user's container, less the sensitive columns.
So does any other while all columns are numbers that it can take; if not, they are encoded first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, get_tags

from ..data.columns import column_names, is_frame
from ..data.design import Design
from ..data.features import Features, completed, encode_with_nan
from ..data.sample import Sample
from ..data.schema import Schema, indicated
from ..data.tables import Table, as_table
from ..foreign.requests import GROUPS, takes
from ..foreign.structure import parts
from ..foreign.wrapped import preprocesses
from ..utils.notices import listing
from .classifier import binary
from .default_estimator import default_estimator, from_arrays, to_arrays
from .learner import NEEDS_GROUPS, Learner, not_on_dask

# With more indicators than this, an estimator that takes sparse input gets it.
_MOST_DENSE_LEVELS = 256


@dataclass(frozen=True)
class Inputs:
    """An unfitted estimator, the training features as it gets them, and the schema for new rows.

    The schema has a ``layout`` only if the features are encoded: "dense" or "sparse".
    """

    estimator: BaseEstimator
    X: Table
    schema: Schema


@dataclass(frozen=True)
class Encoded:
    """New rows, with what the models of one path can share: their scores, or their encoding."""

    X: Table
    values: Any


def prepare_inputs(estimator: BaseEstimator, sample: Sample) -> Inputs:
    """Apply the rule above. An ``estimator`` of None becomes a logistic regression."""
    if estimator is not None:
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise ValueError(
                f"Expected a scikit-learn estimator, such as LogisticRegression(); got "
                f"{estimator!r}."
            )
        _check_needs_no_groups(estimator, sample.schema)
        _check_has_its_columns(estimator, sample.schema)
        if preprocesses(estimator):
            return Inputs(estimator, sample.feature_columns(), sample.schema)
    tags = get_tags(estimator).input_tags if hasattr(estimator, "__sklearn_tags__") else None
    features = sample.features(keep_nan=bool(tags and tags.allow_nan))
    schema, most = features.schema, _MOST_DENSE_LEVELS
    if estimator is None:
        estimator = default_estimator(features)
    is_encoded = features.codes or indicated(schema)
    if not is_encoded and schema["left_out"] == sample.schema["left_out"]:
        return Inputs(estimator, sample.feature_columns(), schema)
    if isinstance(estimator, LogisticRegression):  # unlike trees, it gains from every zero skipped
        most = min(most, 4 * (features.numeric.shape[1] + len(features.codes)))
    takes_sparse = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.sparse
    is_sparse = sparse.issparse(sample.X) or (takes_sparse and sum(features.level_counts) > most)
    layout = "sparse" if is_sparse else "dense"
    return Inputs(estimator, _matrix(features, layout), {**schema, "layout": layout})


def estimator_input(X: Table, schema: Schema) -> Any:
    """The feature columns of new rows, in the form that ``prepare_inputs`` chose."""
    if "categories" not in schema:
        return X
    given = encode_with_nan(X, schema)
    features = completed(given)
    if "layout" in schema:
        return _matrix(features, schema["layout"])
    if features is given:
        return X
    names = schema["names"] and column_names(X) if is_frame(X) else None
    return pd.DataFrame(features.numeric, columns=names) if names else features.numeric


def _check_needs_no_groups(estimator: BaseEstimator, schema: Schema) -> None:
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


def _check_has_its_columns(estimator: BaseEstimator, schema: Schema) -> None:
    """A frozen model cannot do without a sensitive column that it was fitted with."""
    if isinstance(estimator, FrozenEstimator) and (names := schema["names"]):
        known = set(getattr(estimator, "feature_names_in_", ()))
        if needed := [names[at] for at in schema["left_out"] if names[at] in known]:
            raise ValueError(
                f"The frozen estimator was fitted with {listing(needed)}, which states the groups "
                "and so is left out. To decide with it, set use_sensitive_columns=True."
            )


def _matrix(features: Features, layout: str) -> np.ndarray | sparse.csr_array:
    design = Design.of(features, intercept=False)
    return sparse.csr_array(design.uncentred()) if layout == "sparse" else design.toarray()


def _convert_models(state: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    if "estimators_" in state:
        state["estimators_"] = [convert(model) for model in state["estimators_"]]
    else:
        state["estimator_"] = convert(state["estimator_"])
    return state


class Baseline(MetaEstimatorMixin, ClassifierMixin, Learner):
    """A classifier around ``estimator``."""

    __metadata_request__fit: ClassVar = NEEDS_GROUPS

    score = not_on_dask(ClassifierMixin.score)

    @property
    def needs_group_to_decide(self) -> bool:
        """Whether a decision can depend on the row's group."""
        return bool(self.use_sensitive_columns)

    def _remember(self, sample: Sample, schema: Schema) -> None:
        super()._remember(sample, schema)
        self._wraps_default = self.estimator is None

    def _estimator_input(self, X: Table) -> Any:
        """New rows as the wrapped estimator got the training rows."""
        return estimator_input(self._feature_columns(X), self._schema)

    def encode(self, X: Table) -> Encoded:
        """New rows in a form that each model of one sweep takes in place of ``X``."""
        return X if isinstance(X, Encoded) else Encoded(as_table(X), self._estimator_input(X))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return _convert_models(state, to_arrays) if state.get("_wraps_default") else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("_wraps_default"):
            _convert_models(self.__dict__, from_arrays)

    def __sklearn_tags__(self) -> Tags:
        tags = binary(super().__sklearn_tags__())
        if hasattr(self.estimator, "__sklearn_tags__"):
            wrapped = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = wrapped.sparse
            tags.input_tags.allow_nan = wrapped.allow_nan or not preprocesses(self.estimator)
        return tags
