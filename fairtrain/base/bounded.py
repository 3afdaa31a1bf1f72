"""From a bound to a model that meets it: on the rows that carry it, or certified on others.

For ``confidence`` the rows are split at random. A learner fits a sequence of models on one part,
from far inside the bound out to the bound itself, and they are tested in that order on the other.
Testing stops at the first failure, and the last one to pass is kept as it is. To keep a model that
breaks the bound, the first such model must pass its test, so the whole procedure errs no more
often than one test does (fixed-sequence testing).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from ..data.sample import Sample
from ..exceptions import BoundNotMetError
from ..parity.bounds import Bounds
from ..parity.certify import Tabulate, certifies, evidence_of, too_few_rows
from ..parity.constraints import Constraint, Tables
from ..parity.costs import Costs
from ..parity.criteria import quotient
from ..parity.cutoffs import Cutoffs, selects
from ..parity.diagnostics import (
    check_known_groups,
    cutoff_advice,
    is_constant,
    likely_cause,
    warn_if_useless,
    warn_small_groups,
)
from ..utils.threads import product

Model = TypeVar("Model")

# How much of the bound each model of the sequence may use on the rows that it is fitted to.
_SHARES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)
_OF_THE_RATE = 0.95  # a model whose ties leave less of a selection_rate is not the one asked for


class Limits(Protocol):
    """A ``Bound``, or several as ``Bounds``."""

    def constraints(self, unconstrained: Tables) -> list[Constraint]: ...


Stated = TypeVar("Stated", bound=Limits, contravariant=True)


@dataclass(frozen=True)
class Attempt(Generic[Model]):
    """A model, and its and the unconstrained model's tables on the rows that carry the bound.

    ``tabulate`` makes such tables for other rows, from the model's output for them. If the model
    ranks these rows, ``log_odds`` are those of ``pos_label``, and ``cutoff`` is its decision's.
    A regressor has its standardised scores there, and its cut-off at the mean decides nothing.
    """

    model: Model
    sample: Sample
    tables: Tables
    unconstrained: Tables
    tabulate: Tabulate
    log_odds: np.ndarray | None = None
    cutoff: float = 0.0

    @classmethod
    def of_scores(
        cls, model: Model, sample: Sample, log_odds: np.ndarray, cutoffs: Cutoffs, free: Tables
    ) -> Self:
        """Other rows are cut where these are, so no cut-off depends on the certifying rows."""
        given = cutoffs.listed(log_odds, sample.weight)
        tabulate = partial(cutoffs.tables, given=given)
        return cls(
            model, sample, tabulate(sample, log_odds), free, tabulate, log_odds, given.item(0)
        )

    @cached_property
    def decisions(self) -> np.ndarray:
        assert self.log_odds is not None
        return selects(self.log_odds, self.cutoff, self.sample)

    @cached_property
    def counts(self) -> np.ndarray:
        """Those of its decisions on all of these rows, with or without a group."""
        return self.sample.overall_table(self.decisions)


class Training(Protocol[Model, Stated]):
    """A learner's problem. ``held_out`` has the rows that were set aside for ``confidence``."""

    rows_name: ClassVar[str]

    @property
    def held_out(self) -> Sample | None: ...

    def attempt(self, bound: Stated, share: float) -> Attempt[Model]:
        """The best model found under the bound's constraints, ``tightened`` to this share."""

    def held_out_output(self, model: Model) -> np.ndarray:
        """For a scoring model, the log-odds of ``pos_label`` by the arithmetic of ``predict``."""


class BoundedTraining(Training[Model, Bounds], Protocol[Model]):
    """That of a model which scores the rows. The tables are those of ``cutoffs``."""

    @property
    def sample(self) -> Sample: ...

    @property
    def costs(self) -> Costs: ...

    @property
    def cutoffs(self) -> Cutoffs: ...

    @property
    def free_tables(self) -> Tables: ...


def meet_bound(
    training: BoundedTraining[Model], bounds: Bounds, confidence: float | None, hint: str = ""
) -> Attempt[Model]:
    """A model that meets the bounds as the user meant them, or ``BoundNotMetError`` with the cause.

    ``hint`` is a cause of a poor model that only the learner can know.
    """
    if bounds.cutoffs != training.cutoffs:
        raise ValueError("These rows were prepared for other cut-offs than the constraints have.")
    costs, held_out = training.costs, training.held_out
    fault_of = partial(_fault, bounds=bounds, costs=costs)
    last, fault, refused = fixed_sequence(training, bounds, confidence, fault_of)
    decides = last.sample.target is None
    cause = cutoff_advice(last.unconstrained[0], costs) if decides else ""
    if refused is not None:
        assert held_out is not None and confidence is not None
        errors = [
            too_few_rows(bound, confidence, held_out, refused)
            for bound in bounds.bounds
            if not certifies(bound.constraints(refused), confidence, refused)
        ]
        raise BoundNotMetError(" ".join([*errors, hint or cause]).strip())
    # A failed attempt's rates may be far from the fixed one, and make any group look small.
    typical = last.unconstrained if fault and costs.fixed_rate else last.tables
    for bound in bounds.bounds if held_out is None or fault else ():
        warn_small_groups(last.sample, typical, bound, cause)
    advice = hint or likely_cause(last.sample, typical, last.unconstrained, bounds, costs)
    if fault:
        raise BoundNotMetError(
            f"Found no model that meets {bounds} on {training.rows_name}. {fault} {advice}"
        )
    if last.log_odds is not None:
        check_known_groups(last.sample, last.log_odds, bounds)
    if last.log_odds is not None and decides:
        warn_if_useless(last.tables[0], last.unconstrained[0], costs, advice)
    return last


def fixed_sequence(
    training: Training[Model, Stated],
    bound: Stated,
    confidence: float | None,
    fault_of: Callable[[Attempt[Model], float], str],
) -> tuple[Attempt[Model], str, Tables | None]:
    """The attempt to keep; or else the last one, with its fault or the tables that refused it."""
    held_out, met = training.held_out, None
    for share in (1.0,) if held_out is None else _SHARES:
        attempt = training.attempt(bound, share)
        if fault := fault_of(attempt, share):
            continue
        if held_out is not None and confidence is not None:
            output = training.held_out_output(attempt.model)
            evidence = evidence_of(held_out, output, attempt.tabulate)
            failed = [x for x in evidence if not certifies(bound.constraints(x), confidence, x)]
            # A constant passes on very few rows, and is no answer if better models need more.
            if failed and (met is None or is_constant(met.tables[0])):
                return attempt, "", failed[0]
            if failed:
                break
        met = attempt
    return (met, "", None) if met else (attempt, fault, None)


def _fault(attempt: Attempt[Model], share: float, bounds: Bounds, costs: Costs) -> str:
    """Why the attempt will not do, or nothing if it will."""
    sample, tables, free = attempt.sample, attempt.tables, attempt.unconstrained
    if shortfall := bounds.shortfall(tables, free, share):
        return shortfall
    if attempt.log_odds is None or sample.target is not None:
        return ""
    counts = attempt.counts
    if costs.fixed_rate and is_constant(counts):
        return "More rows than that share tie for the best score, so nobody could be selected."
    if not bounds.shortfall(free, free, share):
        return ""  # whatever the unconstrained model is worth, the bound did not cause it
    overall, grouped, unbounded = map(bounds.cutoffs.favoured_share, (counts, tables[0], free[0]))
    # Ties that the unconstrained model has too are the columns' doing, and not the bound's.
    if overall < _OF_THE_RATE * (bounds.cutoffs.rate or 0) and grouped < _OF_THE_RATE * unbounded:
        return (
            f"The best that met it gave so many rows the same score that only {overall:.1%} could "
            "get the favourable decision."
        )
    cost, constant = float(costs.of(counts)), costs.of_best_constant(counts)
    if cost > constant + 1e-12 and not bounds.cutoffs.rank:
        baseline = "a random choice" if costs.fixed_rate else "deciding everyone alike"
        return (
            f"The best that met it was worse than {baseline}: its errors cost {cost:.4g} a row, "
            f"against {constant:.4g}."
        )
    if (auc := _auc(attempt.log_odds, sample)) < 0.5:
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
