"""What the regressors share as estimators."""

from dataclasses import replace

import numpy as np
from sklearn.base import RegressorMixin

from ..data.reader import InputRules
from ..data.sample import Sample
from ..optimize.deviance import Deviance
from ..parity.bounds import Bounds
from ..parity.diagnostics import chance_advice
from ..parity.score_policy import ScorePolicy
from ..utils.notices import warn
from .bounded_learner import BoundedLearner
from .learner import not_on_dask

_TIES = (
    "Many rows are identical, and cross a cut-off together. Leave out the columns that differ most "
    "between the groups, add a finer one, or list the cutoffs that matter."
)


class BoundedRegressor(RegressorMixin, BoundedLearner):
    """Its parameters are those of ``FairLinearRegression``, up to ``confidence``."""

    sweep_parameters = ("max_difference", "constraints")

    score = not_on_dask(RegressorMixin.score)

    def _policy(self) -> ScorePolicy:
        return ScorePolicy.read(self.constraints, self.max_difference, self.favorable)

    @property
    def _rules(self) -> InputRules:
        return replace(super()._rules, regression=True)


def warn_if_little_is_explained(
    loss: Deviance,
    sample: Sample,
    scores: np.ndarray,
    unconstrained: np.ndarray,
    bounds: Bounds,
    hint: str = "",
    remedy: str = "",
) -> None:
    """Warn if the bound leaves under a tenth of the gain, or if all rows get one prediction."""
    reached, free = (loss.explained(x, sample) for x in (scores, unconstrained))
    alike = "The model gives every row the same prediction. " * bool(np.ptp(scores) == 0)
    if free > 0.001 and reached < free / 10:
        has_ties = len(np.unique(unconstrained)) < len(sample) / 10
        advice = _TIES if has_ties else remedy or "Loosen it, or add other features."
        warn(
            f"{alike}The bound leaves under a tenth of what the unconstrained model explains: "
            f"{reached:.3f} of the loss, against {free:.3f}. "
            + (hint or chance_advice(sample, bounds) or advice)
        )
    elif alike:
        warn(alike + (hint or "The features explain next to nothing of y."))
