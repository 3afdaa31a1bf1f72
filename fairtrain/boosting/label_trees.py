"""Boosting's model of the labels: an ensemble in each fold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from ..parity.costs import Costs
from .folds import Folds
from .trees import Ensemble, Grower, Tick

_TREES_FOR_A_PAIR = 50  # folds share the trees, and with too few each, they fit poorly
_FEWEST_TREES = 20  # for any folds at all
_FEW_ROWS = 20_000  # below this, the trees gain from more folds; an even number suits the cores


def folds_for(n_rows: int, n_trees: int) -> int:
    n_pairs = max(n_trees // _TREES_FOR_A_PAIR, int(n_trees >= _FEWEST_TREES))
    return min(6 if n_rows < _FEW_ROWS else 4, 2 * n_pairs)


@dataclass(frozen=True)
class LabelTrees:
    """A ``LabelModel`` whose folds are averaged."""

    ensembles: list[Ensemble]

    @classmethod
    def grow(
        cls, folds: Folds, costs: Costs, n_trees: int, learning_rate: float, patience: int | None
    ) -> Self:
        """The folds share the trees, and each steps as far in one round as all would in theirs."""
        n_folds, weight = len(folds), costs.weights(folds.sample)
        step = learning_rate * sum(max(1 - learning_rate, 0) ** k for k in range(n_folds))
        patience = patience and -(-patience // n_folds)
        # LightGBM's limits and penalties are in units of one row, whatever the weights' own unit.
        weight = None if weight is None else weight / weight.mean()

        def in_fold(k: int, grower: Grower, tick: Tick) -> Ensemble:
            labels, n_rounds = folds.sample.positive, len(range(k, n_trees, n_folds))
            settings = {"objective": "binary", "learning_rate": step}
            return grower.grow(labels, weight, n_rounds, patience, tick, None, **settings)

        return cls(folds.map(in_fold, n_trees, "Trees"))

    @property
    def log_odds(self) -> list[np.ndarray]:
        return [ensemble.output for ensemble in self.ensembles]

    @cached_property
    def chances(self) -> list[np.ndarray]:
        return [expit(scores) for scores in self.log_odds]

    @property
    def final_log_odds(self) -> np.ndarray:
        return np.mean(self.log_odds, axis=0)
