"""The models whose score can be taken apart, and what is asked of each."""

from typing import Any, Protocol

import numpy as np

from ..boosting import FairGradientBoostingClassifier, FairGradientBoostingRegressor
from ..data.features import Features
from ..linear.base import LinearModel
from ..linear.scorecard import FairScorecardClassifier
from .graph import Graph, Value
from .inputs import GraphFeatures
from .linear import LinearScore
from .scorecard import ScorecardScore
from .trees import TreeScore


class Score(Protocol):
    """A fitted model's log-odds of ``classes_[1]``, or a regressor's prediction before its link."""

    @property
    def knows_average(self) -> bool:
        """Whether ``contributions`` are measured from the average training row."""

    @property
    def scale(self) -> tuple[float, float]:
        """The factor and the offset from the favourable label's log-odds to what users read."""

    def read(self, features: Features) -> Features:
        """Finish what the model's ``encode`` began, with the errors and warnings of ``predict``."""

    def contributions(self, features: Features) -> tuple[np.ndarray, float]:
        """A column for each feature, and the baseline with which they add up to the score."""

    def write(self, graph: Graph, features: GraphFeatures) -> Value:
        """Add the operators that compute the score."""


def score_of(model: Any, caller: str) -> Score:
    if isinstance(model, FairScorecardClassifier):  # first, since it is a LinearModel too
        (base, terms), (factor, offset) = model._terms(), model._scale
        return ScorecardScore(model._schema, base, terms, (abs(factor), offset))
    if isinstance(model, LinearModel):
        model._check_fitted()
        return LinearScore(model._schema, model.coef_.ravel(), np.asarray(model.intercept_).item())
    if isinstance(model, FairGradientBoostingClassifier | FairGradientBoostingRegressor):
        model._check_fitted()
        return TreeScore(model._schema, model._model, model._n_threads)
    advice = ""
    if hasattr(model, "best_estimator_"):
        advice = " Pass its best_estimator_."
    elif hasattr(model, "steps"):
        advice = " They read text and missing values themselves; fit one on the raw table."
    raise TypeError(
        f"{caller} takes fairtrain's linear models, scorecards and boosted trees; "
        f"got {type(model).__name__}.{advice}"
    )
