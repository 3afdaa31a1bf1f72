"""Boosting's model of the labels: an ensemble in each fold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from ..optimize.deviance import Deviance
from ..parity.costs import Costs
from .folds import Folds
from .trees import Ensemble, Grower, Tick

_TREES_FOR_A_PAIR = 50  # folds share the trees, and with too few each, they fit poorly
_FEWEST_TREES = 20  # for any folds at all
_FEW_ROWS = 20_000  # below this, the trees gain from more folds; an even number suits the cores


def folds_for(n_rows: int, n_trees: int) -> int:
    n_pairs = max(n_trees // _TREES_FOR_A_PAIR, int(n_trees >= _FEWEST_TREES))
    return min(6 if n_rows < _FEW_ROWS else 4, 2 * n_pairs)


def _objective(deviance: Deviance | None) -> dict[str, Any]:
    if deviance is None:
        return {"objective": "binary"}
    if name := {0.0: "l2", 1.0: "poisson", 2.0: "gamma"}.get(deviance.power):
        return {"objective": name}
    return {"objective": "tweedie", "tweedie_variance_power": deviance.power}


@dataclass(frozen=True)
class LabelTrees:
    """A ``LabelModel`` whose folds are averaged. Its scores are the trees' over ``unit``."""

    ensembles: list[Ensemble]
    deviance: Deviance | None = None

    @classmethod
    def grow(
        cls,
        folds: Folds,
        costs: Costs,
        n_trees: int,
        learning_rate: float,
        patience: int | None,
        deviance: Deviance | None = None,
    ) -> Self:
        """The folds share the trees, and each steps as far in one round as all would in theirs."""
        n_folds, weight = len(folds), costs.weights(folds.sample)
        step = learning_rate * sum(max(1 - learning_rate, 0) ** k for k in range(n_folds))
        patience = patience and -(-patience // n_folds)
        # LightGBM's limits and penalties are in units of one row, whatever the weights' own unit.
        weight = None if weight is None else weight / weight.mean()
        labels = folds.sample.positive if deviance is None else deviance.scaled_target(folds.sample)

        def in_fold(k: int, grower: Grower, tick: Tick) -> Ensemble:
            n_rounds = len(range(k, n_trees, n_folds))
            settings = {**_objective(deviance), "learning_rate": step}
            return grower.grow(labels, weight, n_rounds, patience, tick, None, **settings)

        return cls(folds.map(in_fold, n_trees, "Trees"), deviance)

    @property
    def unit(self) -> float:
        return self.deviance.unit if self.deviance and self.deviance.power else 1.0

    @cached_property
    def log_odds(self) -> list[np.ndarray]:
        return [ensemble.output / self.unit for ensemble in self.ensembles]

    @cached_property
    def chances(self) -> list[np.ndarray]:
        if self.deviance:  # a regressor's rates read no labels
            return [np.full(len(scores), 0.5) for scores in self.log_odds]
        return [expit(scores) for scores in self.log_odds]

    @property
    def final_log_odds(self) -> np.ndarray:
        return np.mean(self.log_odds, axis=0)
