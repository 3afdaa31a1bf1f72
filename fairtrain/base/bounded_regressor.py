"""What the regressors share as estimators."""

from dataclasses import replace

from sklearn.base import RegressorMixin

from ..data.reader import InputRules
from ..parity.score_policy import ScorePolicy
from ..utils.notices import warn
from .bounded_learner import BoundedLearner

# Scores with less spread, in the loss's own unit, explain under a millionth of it. Their order
# would still count in full, so a regressor returns an exact constant in their place.
FAINT_SPREAD = 1e-3


class BoundedRegressor(RegressorMixin, BoundedLearner):
    """Its parameters are those of ``FairLinearRegression``, up to ``confidence``."""

    sweep_parameters = ("max_difference", "constraints")

    def _policy(self) -> ScorePolicy:
        return ScorePolicy.read(self.constraints, self.max_difference, self.favorable)

    @property
    def _rules(self) -> InputRules:
        return replace(super()._rules, regression=True)


def warn_if_little_is_explained(reached: float, free: float, is_constant: bool, hint: str) -> None:
    """``reached`` and ``free`` are the shares of the loss explained with and without the bound."""
    alike = "The model gives every row the same prediction. " * is_constant
    if free > 0.001 and reached < free / 10:
        warn(
            f"{alike}The bound leaves under a tenth of what the unconstrained model explains: "
            f"{reached:.3f} of the loss, against {free:.3f}. "
            + (hint or "Loosen it, merge small groups, or add columns that tell tied rows apart.")
        )
    elif alike:
        warn(alike + (hint or "The features explain next to nothing of y."))
