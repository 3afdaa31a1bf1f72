"""What the learners that take a bound in the reported metric share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.base import clone

from .bounds import Bound, BoundNotMetError
from .certify import certify, check_confidence
from .criteria import Criterion, gaps
from .diagnostics import check_comparable, reported_gaps, warn_if_useless, warn_small_groups
from .estimator import GroupFitMixin
from .parameters import check_number
from .sweeps import bound_sweep
from .training import Targets, TrainingSet, read_training_set

Model = TypeVar("Model")


@dataclass(frozen=True)
class Attempt(Generic[Model]):
    """A model, and its and the unconstrained model's tables on the rows that carry the bound."""

    model: Model
    rows: str
    targets: Targets
    tables: Sequence[np.ndarray]
    unconstrained: Sequence[np.ndarray]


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

    def _unconstrained_tables(self, prepared: Any) -> Sequence[np.ndarray]:
        raise NotImplementedError

    def _sweep(
        self,
        X: Any,
        y: Any,
        n_points: int,
        sample_weight: Any = None,
        sensitive_features: Any = None,
    ) -> tuple[str, list[float]]:
        plain = clone(self)
        plain._check_parameters()
        prepared = plain.set_params(confidence=None)._prepare(
            X, y, sample_weight, sensitive_features
        )
        return bound_sweep(self, self._unconstrained_tables(prepared), n_points)

    def _meet_bound(
        self,
        attempt: Callable[[Bound], Attempt[Model]],
        decide: Callable[[Model, Any], np.ndarray],
        certifying: tuple[Any, Targets] | None,
    ) -> tuple[Model, tuple[float, float]]:
        """A model that meets the bound, with its difference and ratio on the rows that carry it.

        Under ``confidence``, ``decide`` tests attempts at tighter bounds on ``certifying`` rows.
        """
        bound = self._bound
        if certifying is None or self.confidence is None:
            met = _required(bound, attempt(bound))
            warn_small_groups(met.targets, met.tables, bound)
        else:
            features, targets = certifying
            met = certify(
                bound,
                self.confidence,
                targets,
                lambda tighter: _required(tighter, attempt(tighter)),
                lambda candidate: decide(candidate.model, features),
            )
        warn_if_useless(met.tables[0], met.unconstrained[0], self.threshold)
        return met.model, reported_gaps(self, met.tables, bound.rates)


def _required(bound: Bound, attempt: Attempt[Model]) -> Attempt[Model]:
    """Raise, with the best value reached, unless the attempt meets the bound."""
    tables = attempt.tables
    if bound.violation(tables, attempt.unconstrained) <= 0:
        return attempt
    warn_small_groups(attempt.targets, tables, bound)
    difference, ratio = map(float, gaps(tables, bound.rates))
    message = (
        f"Found no model that meets {bound} on {attempt.rows}. The best reached a "
        f"{bound.describe(difference, ratio)}"
    )
    if bound.excess(difference, ratio) <= 0:
        message += ", but only by giving some group almost none of one decision"
    raise BoundNotMetError(f"{message}. Loosen the bound, or merge small groups.")
