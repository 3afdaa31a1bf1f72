"""The policy of a regressor, which makes no decision: only its further cut-offs are bounded."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from ..data.sample import Sample
from ..utils.parameters import check_choice
from .criteria import RATES
from .policy import Constraints, Policy
from .requirement import Parity

DEFAULT_SCORE_DIFFERENCE = 0.05  # chance alone gives two groups of 600 rows as much


@dataclass(frozen=True)
class ScorePolicy(Policy):
    """Its ``favorable_label`` is "high" or "low", the predictions that people want."""

    bounds_decision: ClassVar[bool] = False

    @classmethod
    def read(
        cls, constraints: Constraints, max_difference: float | None, favorable: str | None
    ) -> Self:
        if constraints is not None and max_difference is not None:
            raise ValueError(
                "Give either constraints or max_difference, which is the short form of one "
                f"requirement. Add Parity(max_difference={max_difference!r}) to the list instead."
            )
        if favorable is not None:
            check_choice("favorable", favorable, ("high", "low"))
        policy = cls.from_parameters(constraints, max_difference=max_difference)
        requirements = tuple(_on_scores(x, favorable) for x in policy.requirements)
        return replace(policy, requirements=requirements, favorable_label=favorable or "high")

    def _favourable_sign(self, sample: Sample) -> int:
        return 1 if self.favorable_label == "high" else -1


def _on_scores(requirement: Parity, favorable: str | None) -> Parity:
    """With a regressor's defaults: every cut-off, and its own limit."""
    if requirement.bound.rates != (RATES["selection_rate"],):
        raise ValueError(
            f"A regressor takes only demographic_parity; criterion={requirement.criterion!r} "
            "counts the errors of decisions between two classes."
        )
    if not requirement.shares:
        if requirement.min_ratio is not None:
            raise ValueError(
                "A regressor's min_ratio needs the favourable shares at which it holds, as in "
                "Parity(min_ratio=0.8, cutoffs=[0.3, 0.5]): a ratio means nothing at the extremes."
            )
        requirement = replace(requirement, cutoffs="all")
    if favorable is None and (requirement.shares or requirement.reference is not None):
        raise ValueError(
            f"{requirement.name} depends on which predictions people want. Pass "
            'favorable="high", as for pay, or favorable="low", as for a price.'
        )
    if requirement.max_difference is None and requirement.min_ratio is None:
        return replace(requirement, max_difference=DEFAULT_SCORE_DIFFERENCE)
    return requirement
