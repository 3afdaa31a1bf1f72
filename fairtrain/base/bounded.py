"""From a bound to a model that meets it: on the rows that carry it, or certified on others.

For ``confidence`` the rows are split at random. A learner fits a sequence of models on one part,
from far inside the bound out to the bound itself, and they are tested in that order on the other.
Testing stops at the first failure, and the last one to pass is kept as it is. To keep a model that
breaks the bound, the first such model must pass its test, so the whole procedure errs no more
often than one test does (fixed-sequence testing).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np

from ..data.sample import Sample
from ..exceptions import BoundNotMetError
from ..parity.bound import Bound
from ..parity.certify import Tabulate, certifies, evidence_of, too_few_rows
from ..parity.constraints import Tables, tightened, violation
from ..parity.costs import Costs
from ..parity.criteria import Criterion, gaps, quotient
from ..parity.diagnostics import (
    cutoff_advice,
    is_constant,
    likely_cause,
    warn_if_useless,
    warn_small_groups,
)
from ..utils.parameters import check_number
from ..utils.threads import product

Model = TypeVar("Model")

# How much of the bound each model of the sequence may use on the rows that it is fitted to.
_SHARES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)


@dataclass(frozen=True)
class Attempt(Generic[Model]):
    """A model, and its and the unconstrained model's tables on the rows that carry the bound.

    ``log_odds`` are those of ``pos_label`` for these rows, if the model ranks them.
    """

    model: Model
    sample: Sample
    tables: Tables
    unconstrained: Tables
    log_odds: np.ndarray | None = None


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
    training: BoundedTraining[Model], bound: Bound, confidence: float | None, hint: str = ""
) -> Attempt[Model]:
    """A model that meets the bound as the user meant it, or ``BoundNotMetError`` with the cause.

    ``hint`` is a cause of a poor model that only the learner can know.
    """
    costs, held_out = training.costs, training.held_out
    last, fault, refused = fixed_sequence(training, bound, confidence, partial(_fault, costs=costs))
    if refused is not None:
        assert held_out is not None and confidence is not None
        error = too_few_rows(bound, confidence, held_out, refused)
        raise BoundNotMetError(
            f"{error} {hint or cutoff_advice(last.unconstrained[0], costs)}".strip()
        )
    if held_out is None or fault:
        warn_small_groups(
            last.sample, last.tables, bound, cutoff_advice(last.unconstrained[0], costs)
        )
    advice = hint or likely_cause(last.sample, last.tables, last.unconstrained, bound, costs)
    if fault:
        raise BoundNotMetError(
            f"Found no model that meets {bound} on {training.rows_name}. {fault} {advice}"
        )
    warn_if_useless(last.tables[0], last.unconstrained[0], costs, advice)
    return last


def fixed_sequence(
    training: BoundedTraining[Model],
    bound: Bound,
    confidence: float | None,
    fault_of: Callable[[Attempt[Model], Bound, float], str],
    tabulate: Tabulate = Sample.tables,
) -> tuple[Attempt[Model], str, Tables | None]:
    """The attempt to keep; or else the last one, with its fault or the tables that refused it."""
    held_out, met = training.held_out, None
    for share in (1.0,) if held_out is None else _SHARES:
        attempt = training.attempt(bound, share)
        if fault := fault_of(attempt, bound, share):
            continue
        if held_out is not None and confidence is not None:
            evidence = evidence_of(held_out, training.held_out_decisions(attempt.model), tabulate)
            failed = [x for x in evidence if not certifies(bound.constraints(x), confidence, x)]
            # A constant passes on very few rows, and is no answer if better models need more.
            if failed and (met is None or is_constant(met.tables[0])):
                return attempt, "", failed[0]
            if failed:
                break
        met = attempt
    return (met, "", None) if met else (attempt, fault, None)


def _fault(attempt: Attempt[Model], bound: Bound, share: float, costs: Costs) -> str:
    """Why the attempt will not do, or nothing if it will."""
    constraints = tightened(bound.constraints(attempt.unconstrained), share)
    if violation(constraints, attempt.tables) > 0:
        reached = gaps(attempt.tables, bound.rates)
        floor = ", but only by giving some group almost none of one decision"
        how = floor if bound.excess(*reached) <= 0 else ""
        return f"The best reached a {bound.describe(*reached)}{how}."
    if attempt.log_odds is None or violation(constraints, attempt.unconstrained) <= 0:
        return ""  # whatever the unconstrained model is worth, the bound did not cause it
    counts = attempt.sample.overall_table(attempt.log_odds > costs.cutoff)
    cost, constant = float(costs.of(counts)), costs.of_best_constant(counts)
    if cost > constant + 1e-12:
        return (
            f"The best that met it was worse than deciding everyone alike: its errors cost "
            f"{cost:.4g} a row, against {constant:.4g}."
        )
    if (auc := _auc(attempt.log_odds, attempt.sample)) < 0.5:
        return f"The best that met it ranked the rows worse than chance, with an AUC of {auc:.3f}."
    return ""


def _auc(scores: np.ndarray, sample: Sample) -> float:
    """Measured on a few thousand rows, and on all of them if that leaves it near one half."""
    for stride in (1 + len(scores) // 4000, 1):
        some, ranks = (
            sample.outcomes.take(slice(None, None, stride)),
            np.unique(scores[::stride], return_inverse=True)[1],
        )
        positives, negatives = (
            np.bincount(ranks, some.weighted(x)) for x in (some.positive, ~some.positive)
        )
        wins = product(positives, negatives.cumsum() - negatives / 2)
        auc = float(quotient(wins, positives.sum() * negatives.sum()))
        if stride == 1 or (auc > 0.6 and some.positive.sum() * (~some.positive).sum() > 4e5):
            break
    return round(auc, 12)
