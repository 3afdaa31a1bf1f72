"""From a bound to a model that meets it: on the rows that carry it, or certified on others.

For ``confidence`` the rows are split at random. A learner fits a sequence of models on one part,
from far inside the bound out to the bound itself, and they are tested in that order on the other.
Testing stops at the first failure, and the last one to pass is kept as it is. To keep a model that
breaks the bound, the first such model must pass its test, so the whole procedure errs no more
often than one test does (fixed-sequence testing).
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np

from ..data.sample import Sample
from ..exceptions import BoundNotMetError
from ..parity.bound import Bound
from ..parity.certify import certifies, too_few_rows
from ..parity.constraints import Tables, tightened, violation
from ..parity.costs import Costs
from ..parity.criteria import Criterion, gaps
from ..parity.diagnostics import warn_if_useless, warn_small_groups
from ..utils.parameters import check_number

Model = TypeVar("Model")

# How much of the bound each model of the sequence may use on the rows that it is fitted to.
_SHARES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)


@dataclass(frozen=True)
class Attempt(Generic[Model]):
    """A model, and its and the unconstrained model's tables on the rows that carry the bound."""

    model: Model
    sample: Sample
    tables: Tables
    unconstrained: Tables


class BoundedTraining(Protocol[Model]):
    """A learner's problem. ``held_out`` has the rows that were set aside for ``confidence``."""

    rows_name: ClassVar[str]

    @property
    def costs(self) -> Costs: ...

    @property
    def held_out(self) -> Sample | None: ...

    def attempt(self, bound: Bound, share: float) -> Attempt[Model]:
        """The best model found under the bound's constraints, ``tightened`` to this share."""

    def held_out_decisions(self, model: Model) -> np.ndarray:
        """Who gets ``pos_label``, by the very arithmetic of ``predict``."""


def checked_bound(
    criterion: Criterion,
    max_difference: float | None,
    min_ratio: float | None,
    threshold: float,
    confidence: float | None,
) -> Bound:
    check_number("threshold", threshold, 0, 1, ends="()")
    if confidence is not None:
        check_number("confidence", confidence, 0.5, 1, ends="[)")
    return Bound.from_parameters(criterion, max_difference, min_ratio)


def meet_bound(
    training: BoundedTraining[Model], bound: Bound, confidence: float | None
) -> Attempt[Model]:
    """A model that meets the bound, or ``BoundNotMetError`` with the best value reached."""
    if training.held_out is None or confidence is None:
        met = training.attempt(bound, 1.0)
        warn_small_groups(met.sample, met.tables, bound)
        if not _is_met(met, bound, 1.0):
            raise _not_met(met, bound, training.rows_name)
    else:
        met = _certified(training, training.held_out, bound, confidence)
    warn_if_useless(met.tables[0], met.unconstrained[0], training.costs)
    return met


def _certified(
    training: BoundedTraining[Model], held_out: Sample, bound: Bound, confidence: float
) -> Attempt[Model]:
    held_out, passed = replace(held_out, weight=None), None
    for share in _SHARES:
        attempt = training.attempt(bound, share)
        if not _is_met(attempt, bound, share):
            continue
        tables = held_out.tables(training.held_out_decisions(attempt.model))
        if certifies(bound.constraints(tables), confidence, tables):
            passed = attempt
        elif passed is None:
            raise too_few_rows(bound, confidence, held_out, tables)
        else:
            break
    if passed is None:
        warn_small_groups(attempt.sample, attempt.tables, bound)
        raise _not_met(attempt, bound, training.rows_name)
    return passed


def _is_met(attempt: Attempt[Model], bound: Bound, share: float) -> bool:
    constraints = tightened(bound.constraints(attempt.unconstrained), share)
    return bool(violation(constraints, attempt.tables) <= 0)


def _not_met(attempt: Attempt[Model], bound: Bound, rows_name: str) -> BoundNotMetError:
    reached = gaps(attempt.tables, bound.rates)
    message = f"Found no model that meets {bound} on {rows_name}. The best reached a "
    message += bound.describe(*reached)
    if bound.excess(*reached) <= 0:
        message += ", but only by giving some group almost none of one decision"
    return BoundNotMetError(f"{message}. Loosen the bound, or merge small groups.")
