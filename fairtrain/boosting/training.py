"""The ``BoundedTraining`` of boosting: its bound is met on rows that the trees did not see."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..base.bounded import Attempt
from ..base.classifier import selects
from ..data.sample import Sample
from ..data.schema import Schema
from ..parity.bound import Bound
from ..parity.constraints import tightened
from ..parity.costs import Costs
from .inputs import tree_matrix
from .model_text import TreeColumns, weighted_sum
from .solver import BoostSolver
from .trees import raw_scores


@dataclass(frozen=True)
class BoostedModel:
    text: str
    n_folds: int
    n_label_trees: int


@dataclass(frozen=True)
class BoostTraining:
    rows_name: ClassVar[str] = "the validation rows"

    schema: Schema
    columns: TreeColumns
    solver: BoostSolver
    costs: Costs
    held_out: Sample | None

    def attempt(self, bound: Bound, share: float) -> Attempt[BoostedModel]:
        """If the folds' mean would not keep the bound, trees are grown again without folds."""
        solver, sign = self.solver, self.solver.sample.sign
        constraints = tightened(bound.constraints(solver.free_tables), share)
        mixture = solver.solve(constraints)
        if solver.mean_breaks(constraints, mixture):
            solver = self._without_folds
            mixture = solver.solve(tightened(bound.constraints(solver.free_tables), share))
        tables = solver.held.tables(selects(sign * solver.held_scores(mixture), sign, self.costs))
        terms = [(ensemble, sign * weight) for ensemble, weight in solver.terms(mixture)]
        text = weighted_sum(terms, sign * mixture.offset, self.columns)
        n_trees = sum(fold.ensembles[0].n_trees for fold in solver.folds)
        return Attempt(
            BoostedModel(text, len(solver.folds), n_trees), solver.held, tables, solver.free_tables
        )

    def held_out_decisions(self, model: BoostedModel) -> np.ndarray:
        assert self.held_out is not None
        matrix = tree_matrix(self.held_out.encode(self.schema))
        log_odds = raw_scores(model.text, matrix, self.solver.schedule.n_threads)
        return selects(log_odds, self.held_out.sign, self.costs)

    @cached_property
    def _without_folds(self) -> BoostSolver:
        first = self.solver
        schedule = replace(first.schedule, validation_fraction=1 / 3)
        return BoostSolver(first.rows, first.sample, first.rates, self.costs, schedule)
