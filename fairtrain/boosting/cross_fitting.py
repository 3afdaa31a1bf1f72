"""The correction's model of the labels: another library's classifier, cross-fitted or frozen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from ..base.wrapping import Inputs
from ..data.columns import take_rows
from ..data.copies import Copies
from ..data.design import Design
from ..data.sample import Sample
from ..data.tables import Table
from ..foreign.wrapped import chances_of, fit_clone
from ..optimize.convex import solve_convex
from ..optimize.objective import Objective
from ..optimize.problem import Problem
from ..parity.costs import Costs
from .folds import Folds

# A forest's 0 means "under one vote in a hundred", and no correction could turn an infinite score.
_FLOORS = (1e-12, 0.005)
_MANY_TIES = 30  # no model learns one row by heart among so many identical ones


@dataclass(frozen=True)
class Link:
    """From an estimator's probabilities to finite log-odds, under the classes' weights."""

    floor: float
    shift: float

    @classmethod
    def of(cls, chances: np.ndarray, costs: Costs) -> Self:
        """The floor lies beyond the threshold, and beyond every probability but 0 and 1."""
        shift = float(np.log(costs.class_weights[1] / costs.class_weights[0]))
        doubts = np.append(np.minimum(chances, 1 - chances), expit(-abs(costs.cutoff - shift)))
        return cls(float(np.clip(doubts[doubts > 0].min() / 2, *_FLOORS)), shift)

    def log_odds(self, chances: np.ndarray) -> np.ndarray:
        return logit(chances.clip(self.floor, 1 - self.floor)) + self.shift


@dataclass(frozen=True)
class CrossFitted:
    """A ``LabelModel``. ``estimator`` is the one that is kept; all folds read the same scores."""

    estimator: BaseEstimator
    link: Link
    log_odds: list[np.ndarray]
    chances: list[np.ndarray]
    final_log_odds: np.ndarray

    @classmethod
    def fit(cls, folds: Folds, inputs: Inputs, costs: Costs) -> Self:
        """With folds, the estimator is fitted to all rows too, as in ``cross_val_predict``."""
        sample, labels = folds.sample, folds.sample.labels(folds.sample.positive)
        estimator = _seeded(inputs.estimator, folds.rows.binned.parameters["seed"])

        def fitted(rows: np.ndarray) -> BaseEstimator:
            X, weight = take_rows(inputs.X, rows), take_rows(sample.weight, rows)
            return fit_clone(estimator, X, labels[rows], weight)

        def chances(model: BaseEstimator, X: Table) -> np.ndarray:
            return chances_of(model, X, sample.classes, sample.pos_label)

        if len(folds) > 1:
            kept = fit_clone(estimator, inputs.X, labels, sample.weight)
        else:
            kept = fitted(folds.growers[0].parts[0])
        final = unseen = chances(kept, inputs.X)
        if len(folds) > 1 and not isinstance(estimator, FrozenEstimator):
            unseen = np.empty(len(sample))
            for others, held in (grower.parts for grower in folds.growers):
                unseen[held] = chances(fitted(others), take_rows(inputs.X, held))
            # Folds that score identical rows differently would meet a bound as a lottery does.
            unseen = np.where(_has_many_ties(inputs, sample), final, unseen)
        link = Link.of(np.concatenate([final, unseen]), costs)
        scores = link.log_odds(unseen)
        calibrated = _calibrated(scores, sample, np.concatenate(folds.parts), costs)
        return cls(
            kept, link, [scores] * len(folds), [calibrated] * len(folds), link.log_odds(final)
        )


def _seeded(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """A copy in which every ``random_state`` that the user left open is fixed."""
    if isinstance(estimator, FrozenEstimator) or not hasattr(estimator, "get_params"):
        return estimator
    settings = estimator.get_params().items()
    names = [name for name, x in settings if x is None and name.split("__")[-1] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(names, seed))


def _has_many_ties(inputs: Inputs, sample: Sample) -> np.ndarray:
    if sample.originals is not None:  # its identical rows are copies, and can be learned by heart
        return np.zeros(len(sample), dtype=bool)
    kinds = pd.factorize(Copies.of(inputs.X, []).keys)[0]
    return np.bincount(kinds)[kinds] >= _MANY_TIES


def _calibrated(scores: np.ndarray, sample: Sample, held: np.ndarray, costs: Costs) -> np.ndarray:
    """Platt scaling on the held rows. The cost of a decision is read from these probabilities."""
    design = Design(scores[:, None], None, True, sample)
    problem = Problem(Objective(design.take(held), np.inf, costs))
    return expit(design.scores(solve_convex(problem, tol=1e-6, max_iter=20).theta))
