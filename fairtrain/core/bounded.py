"""What the learners that take a bound in the reported metric share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .bounds import Bound, BoundNotMetError
from .certify import check_confidence
from .criteria import Criterion, gaps
from .diagnostics import check_comparable, warn_small_groups
from .estimator import GroupFitMixin
from .parameters import check_number
from .training import Targets, TrainingSet, read_training_set


class BoundedMixin(GroupFitMixin):
    """Reads ``criterion``, ``max_difference``, ``min_ratio``, ``threshold`` and ``confidence``."""

    _path_parameters: tuple[str, ...] = ("max_difference", "min_ratio")

    criterion: Criterion
    max_difference: float | None
    min_ratio: float | None
    threshold: float
    confidence: float | None

    @property
    def _bound(self) -> Bound:
        return Bound.from_parameters(self.criterion, self.max_difference, self.min_ratio)

    def _check_bound(self) -> None:
        Bound.from_parameters(self.criterion, self.max_difference, self.min_ratio)
        check_number("threshold", self.threshold, 0, 1, ends="()")
        check_confidence(self.confidence)

    def _read(self, *arguments: Any) -> TrainingSet:
        needs_pos_label = self._bound.needs_pos_label or self.threshold != 0.5
        data = read_training_set(self, *arguments, needs_pos_label=needs_pos_label)
        targets = data.targets
        check_comparable(targets, targets.tables(targets.positive), self._bound.rates)
        return data


def require(
    bound: Bound,
    targets: Targets,
    tables: Sequence[np.ndarray],
    unconstrained: Sequence[np.ndarray],
    where: str,
) -> None:
    """Raise, with the best value reached, unless the tables meet the bound."""
    if bound.violation(tables, unconstrained) <= 0:
        return
    warn_small_groups(targets, tables, bound)
    difference, ratio = map(float, gaps(tables, bound.rates))
    message = (
        f"Found no model that meets {bound} on {where}. The best reached a "
        f"{bound.describe(difference, ratio)}"
    )
    if bound.excess(difference, ratio) <= 0:
        message += ", but only by giving some group almost none of one decision"
    raise BoundNotMetError(f"{message}. Loosen the bound, or merge small groups.")
