"""The correction's model of the labels: another library's classifier, cross-fitted or frozen."""

from dataclasses import dataclass, replace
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
from ..utils.notices import warn
from .counts import n_observations
from .folds import Folds

# A forest's 0 means "under one vote in a hundred", and no correction could turn an infinite score.
_FLOORS = (1e-12, 0.005)
# In log-odds. Less moves a cutoff of one half by under 0.05; more is a weight of over 20,000.
_LEAST_BIAS, _MOST_BIAS = 0.2, 10
_MANY_TIES = 30  # no model learns one row by heart among so many identical ones


@dataclass(frozen=True)
class Link:
    """From an estimator's probabilities to finite log-odds, under the classes' weights."""

    floor: float
    shift: float

    @classmethod
    def of(cls, chances: np.ndarray, costs: Costs, shift: float) -> Self:
        """The floor lies beyond the threshold, and beyond every probability but 0 and 1."""
        doubts = np.append(np.minimum(chances, 1 - chances), expit(-abs(costs.cutoff - shift)))
        return cls(float(np.clip(doubts[doubts > 0].min() / 2, *_FLOORS)), shift)

    def log_odds(self, chances: np.ndarray) -> np.ndarray:
        return logit(chances.clip(self.floor, 1 - self.floor)) + self.shift


@dataclass(frozen=True)
class CrossFitted:
    """A ``LabelModel``. ``estimator`` is the one that is kept; all folds read the same scores.

    ``costs`` are the user's, or those that the estimator's own class weights imply.
    """

    estimator: BaseEstimator
    costs: Costs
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
        held_rows = sample.take(held := np.concatenate(folds.parts))
        if isinstance(estimator, FrozenEstimator):
            _warn_if_learned_by_heart(final, sample)
        # Calibration would undo the estimator's own class weights, and so move its cut-off.
        own = _own_log_weight(unseen[held], held_rows, costs.cutoff)
        stated = float(np.log(costs.class_weights[1] / costs.class_weights[0]))
        if own and not stated:
            costs = replace(costs, class_weights=(2 * float(expit(-own)), 2 * float(expit(own))))
        link = Link.of(np.concatenate([final, unseen]), costs, stated and stated - own)
        scores = link.log_odds(unseen)
        slope, intercept = _platt(scores[held], held_rows, costs)
        by_fold = [scores] * len(folds), [expit(slope * scores + intercept)] * len(folds)
        return cls(kept, costs, link, *by_fold, link.log_odds(final))


def _own_log_weight(chances: np.ndarray, sample: Sample, cutoff: float) -> float:
    """The log of the class weights' ratio under which the estimator's cutoff is the best one.

    It is 0 unless the mean probability is clearly off the label rate.
    """
    mean, rate = (np.average(x, weights=sample.weight) for x in (chances, sample.positive))
    error = np.sqrt(rate * (1 - rate) / n_observations(sample))
    if not error or abs(mean - rate) < 3 * error or abs(logit(mean) - logit(rate)) < _LEAST_BIAS:
        return 0.0
    scores = logit(chances.clip(1e-6, 1 - 1e-6))
    slope, intercept = _platt(scores, sample, Costs())
    return float(np.clip(cutoff - (slope * cutoff + intercept), -_MOST_BIAS, _MOST_BIAS))


def _warn_if_learned_by_heart(chances: np.ndarray, sample: Sample) -> None:
    expected = np.minimum(chances, 1 - chances).sum()
    n_errors = np.count_nonzero((chances > 0.5) != sample.positive)
    if expected > 4 * n_errors + 30:
        warn(
            f"The frozen estimator gets {n_errors:,} of these rows wrong, where its probabilities "
            f"expect {expected:,.0f}. If it was trained on them, the correction will fail on new "
            "rows: fit on other rows, or pass the estimator unfrozen."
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


def _platt(scores: np.ndarray, sample: Sample, costs: Costs) -> tuple[float, float]:
    """The slope and intercept that turn the scores into calibrated log-odds."""
    design = Design(scores[:, None], None, True, sample)
    found = solve_convex(Problem(Objective(design, np.inf, costs)), tol=1e-6, max_iter=20)
    (slope,), intercept = design.to_coefficients(found.theta)
    return slope, intercept
