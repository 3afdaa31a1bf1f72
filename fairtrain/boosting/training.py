"""The ``BoundedTraining`` of a corrected model: its bound is met on rows that it did not see."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Generic

import numpy as np

from ..base.bounded import Attempt
from ..base.classifier import selects
from ..data.sample import Sample
from ..parity.bound import Bound
from ..parity.constraints import Tables, tightened
from ..parity.costs import Costs
from ..parity.criteria import Rate
from .folds import Folds, Schedule
from .rows import TreeRows
from .solver import CorrectionSolver, Labels, Mixture


@dataclass(frozen=True)
class Corrected(Generic[Labels]):
    """A model of the labels, and the corrections to it."""

    solver: CorrectionSolver[Labels]
    mixture: Mixture

    def train_tables(self) -> Tables:
        """Those of the model that is kept, on all rows that it was fitted to."""
        solver, sign = self.solver, self.solver.sample.sign
        log_odds = sign * solver.final_log_odds(self.mixture)
        return solver.sample.tables(selects(log_odds, sign, solver.costs))


@dataclass
class CorrectedTraining(ABC, Generic[Labels]):
    """A subclass says how the final model scores new rows."""

    rows_name: ClassVar[str] = "the validation rows"

    sample: Sample
    held_out: Sample | None
    costs: Costs
    rates: Sequence[Rate]
    rows: TreeRows
    schedule: Schedule
    fit_labels: Callable[[Folds], Labels]

    def __post_init__(self) -> None:
        self.solver = self._solver(self.schedule)
        self.costs = self.solver.costs

    def costs_of(self, labels: Labels) -> Costs:
        """What the corrections minimise."""
        return self.costs

    @abstractmethod
    def log_odds(self, model: Corrected[Labels], sample: Sample) -> np.ndarray:
        """Those of ``classes_[1]`` for other rows, by the very arithmetic of ``predict``."""

    def attempt(self, bound: Bound, share: float) -> Attempt[Corrected[Labels]]:
        """If the folds' mean would not keep the bound, all is fitted again without folds."""
        solver, sign = self.solver, self.sample.sign
        constraints = tightened(bound.constraints(solver.free_tables), share)
        mixture = solver.solve(constraints)
        if solver.mean_breaks(constraints, mixture):
            solver = self._without_folds
            mixture = solver.solve(tightened(bound.constraints(solver.free_tables), share))
        log_odds = solver.held_log_odds(mixture)
        tables = solver.held.tables(selects(sign * log_odds, sign, self.costs))
        return Attempt(
            Corrected(solver, mixture), solver.held, tables, solver.free_tables, log_odds
        )

    def held_out_decisions(self, model: Corrected[Labels]) -> np.ndarray:
        assert self.held_out is not None
        return selects(self.log_odds(model, self.held_out), self.sample.sign, self.costs)

    def _solver(self, schedule: Schedule) -> CorrectionSolver[Labels]:
        folds = Folds(self.rows, self.sample.outcomes, self.rates, schedule)
        labels = self.fit_labels(folds)
        return CorrectionSolver(folds, labels, self.costs_of(labels))

    @cached_property
    def _without_folds(self) -> CorrectionSolver[Labels]:
        return self._solver(replace(self.schedule, validation_fraction=1 / 3))
