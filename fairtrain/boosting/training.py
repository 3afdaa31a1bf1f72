"""The ``BoundedTraining`` of a corrected model: its bound is met on rows that it did not see."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar, Generic

import numpy as np

from ..base.bounded import Attempt
from ..data.sample import Sample
from ..optimize.objective import LogLoss, Loss
from ..parity.bounds import Bounds
from ..parity.costs import Costs
from .counts import n_observations
from .folds import Folds, Schedule
from .rows import TreeRows
from .solver import CorrectionSolver, Labels, Mixture

_RATE_DRIFT = 0.02  # a forest's rate on new rows drifts far more than this


@dataclass(frozen=True)
class Corrected(Generic[Labels]):
    """A model of the labels, and the corrections to it."""

    solver: CorrectionSolver[Labels]
    mixture: Mixture

    @cached_property
    def held_log_odds(self) -> np.ndarray:
        return self.solver.held_log_odds(self.mixture)

    @cached_property
    def final_log_odds(self) -> np.ndarray:
        return self.solver.final_log_odds(self.mixture)

    @cached_property
    def _unseen_log_odds(self) -> np.ndarray:
        """The held rows' scores by the folds' mean, which spread as those of new rows will."""
        solver, mixture = self.solver, self.mixture
        drift = np.mean(solver.labels.log_odds, axis=0) - solver.labels.final_log_odds
        return (self.final_log_odds + mixture.scale * drift)[np.concatenate(solver.folds.parts)]

    @cached_property
    def is_cut_on_training_rows(self) -> bool:
        """Not if the model knows them so well that their cut-off would miss the rate on others."""
        cutoffs, held = self.solver.cutoffs, self.solver.held
        if cutoffs.rate is None:
            return True
        cuts = [
            cutoffs.decision(self.final_log_odds, self.solver.sample.weight),
            cutoffs.decision(self._unseen_log_odds, held.weight),
        ]
        shares = [np.average(self._unseen_log_odds > cut, weights=held.weight) for cut in cuts]
        error = np.sqrt(cutoffs.rate * (1 - cutoffs.rate) / n_observations(held))
        return bool(np.ptp(shares) <= max(_RATE_DRIFT, 3 * error))

    @cached_property
    def tabulate(self) -> partial[list[np.ndarray]]:
        """For the scores of the model that is kept."""
        solver = self.solver
        if self.is_cut_on_training_rows:
            given = solver.cutoffs.listed(self.final_log_odds, solver.sample.weight)
        else:
            given = solver.cutoffs.listed(self._unseen_log_odds, solver.held.weight)
        return partial(solver.cutoffs.tables, given=given)

    def on_training_rows(self) -> Attempt[None]:
        """The model that is kept, on all rows that it was fitted to."""
        sample, scores, tabulate = self.solver.sample, self.final_log_odds, self.tabulate
        cutoff = tabulate.keywords["given"].item(0)
        return Attempt(None, sample, tabulate(sample, scores), [], tabulate, scores, cutoff)


@dataclass
class CorrectedTraining(ABC, Generic[Labels]):
    """A subclass says how the final model scores new rows."""

    rows_name: ClassVar[str] = "the validation rows"

    sample: Sample
    held_out: Sample | None
    costs: Costs
    bounds: Bounds
    rows: TreeRows
    schedule: Schedule
    fit_labels: Callable[[Folds], Labels]
    loss: Loss = field(default_factory=LogLoss, kw_only=True)

    def __post_init__(self) -> None:
        self.solver = self._solver(self.schedule)
        self.cutoffs, self.free_tables = self.bounds.cutoffs, self.solver.free_tables
        self.costs = self.solver.costs

    def costs_of(self, labels: Labels) -> Costs:
        """What the corrections minimise."""
        return self.costs

    @abstractmethod
    def log_odds(self, model: Corrected[Labels], sample: Sample) -> np.ndarray:
        """Those of ``classes_[1]`` for other rows, by the very arithmetic of ``predict``."""

    def attempt(self, bound: Bounds, share: float) -> Attempt[Corrected[Labels]]:
        """If the folds' mean would not keep the bound, all is fitted again without folds."""
        solver = self.solver
        constraints = bound.aims(solver.held, solver.free_tables, share)
        mixture = solver.solve(constraints)
        if solver.mean_breaks(constraints, mixture):
            solver = self._without_folds
            mixture = solver.solve(bound.aims(solver.held, solver.free_tables, share))
        model = Corrected(solver, mixture)
        held = solver.held, model.held_log_odds, self.cutoffs, solver.free_tables
        return replace(Attempt.of_scores(model, *held), tabulate=model.tabulate)

    def held_out_output(self, model: Corrected[Labels]) -> np.ndarray:
        assert self.held_out is not None
        return self.sample.sign * self.log_odds(model, self.held_out)

    def _solver(self, schedule: Schedule) -> CorrectionSolver[Labels]:
        folds = Folds(self.rows, self.sample.outcomes, self.bounds.rates, schedule)
        labels = self.fit_labels(folds)
        return CorrectionSolver(
            folds, labels, self.costs_of(labels), self.bounds.cutoffs, self.loss
        )

    @cached_property
    def _without_folds(self) -> CorrectionSolver[Labels]:
        return self._solver(replace(self.schedule, validation_fraction=1 / 3))
