"""Everything that touches fairlearn. Importing this module imports it.

fairlearn is shown only row numbers. The real features stay with the oracle that it calls, so
they can be in any container, and nothing that it keeps outlives the fit.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from fairlearn.reductions import ErrorRate, ExponentiatedGradient, GridSearch, UtilityParity

from ..core.bounds import Bound
from ..core.training import Targets, TrainingSet
from .wrapping import Inputs, fit_clone, labels_of

# Keeps a mixture that lies on the bound from crossing it by rounding.
_INSIDE = 1 - 1e-7
_TIE_BREAK = 1e-13


@dataclass(frozen=True)
class Candidate:
    """A fitted classifier, or the constant decision True or False, and its training record."""

    model: Any
    table: np.ndarray
    errors: float


class _Oracle:
    """The cost-sensitive learner that fairlearn copies and calls."""

    def __init__(self, inputs: Inputs, data: TrainingSet) -> None:
        self.inputs, self.data = inputs, data

    def __deepcopy__(self, memo: Any) -> Self:
        return type(self)(self.inputs, self.data)

    def fit(self, rows: np.ndarray, y: Any, sample_weight: Any) -> Self:
        inputs, data = self.inputs, self.data
        labels = labels_of(np.asarray(y) == 1, data.classes, data.pos_label)
        costs = np.array(sample_weight, float)
        if data.targets.weight is not None:
            costs *= data.targets.weight.mean()  # back to the scale that the penalty is set against
        self.model = fit_clone(inputs.estimator, inputs.X, labels, costs)
        self.decisions = np.asarray(self.model.predict(inputs.X)) == data.pos_label
        return self

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.decisions.astype(int)


class _WeightedErrors(ErrorRate):
    """fairlearn's objective, for weights that average 1."""

    def __init__(self, weight: np.ndarray) -> None:
        super().__init__()
        self.weight = weight

    def gamma(self, predictor: Any) -> pd.Series:
        is_wrong = np.ravel(predictor(self.X)) != self.tags["label"].to_numpy()
        return pd.Series(np.average(is_wrong, weights=self.weight), index=self.index)

    def signed_weights(self, lambda_vec: pd.Series | None = None) -> pd.Series:
        return super().signed_weights(lambda_vec) * self.weight


class _Parity(UtilityParity):
    """fairlearn's constraint, with its events and slack read from our bound.

    An event is the set of rows in a rate's denominator. A row with no group is in none.
    """

    def __init__(self, targets: Targets, bound: Bound) -> None:
        super().__init__()
        (groups,), positive = targets.partitions, targets.positive
        (table,) = targets.tables(positive)
        known = groups.codes < groups.n_groups
        self.events = np.full(len(targets), None)
        self.slack = {}
        for rate in bound.rates:
            counted = np.where(positive, rate.denominator[3], rate.denominator[0]) == 1
            self.events[counted & known] = rate.name
            self.slack[rate.name] = _INSIDE * _slack(rate.trials(table), bound.max_difference or 0)
        self.counts_errors = bound.rates[0].name == "accuracy"
        self.weight = None if targets.weight is None else targets.weight / targets.weight.mean()

    def load_data(self, X: Any, y: np.ndarray, *, sensitive_features: np.ndarray) -> None:
        super().load_data(
            X,
            pd.Series(y),
            sensitive_features=pd.Series(sensitive_features),
            event=pd.Series(self.events),
            utilities=np.column_stack([y, 1 - y]) if self.counts_errors else None,
        )
        if self.weight is not None:
            self._weigh_rows(pd.Series(self.weight), sensitive_features)

    def _weigh_rows(self, weight: pd.Series, groups: np.ndarray) -> None:
        """fairlearn takes no weights, but it reads every rate through these shares and ``U``."""
        share = weight / len(weight)
        self.prob_event = share.groupby(self.tags["event"]).sum()
        self.prob_group_event = share.groupby([self.tags["event"], self.tags["group_id"]]).sum()
        for (event, group), group_share in self.prob_group_event.items():
            counted = weight * (self.events == event)
            column = counted * (1 / self.prob_event[event] - (groups == group) / group_share)
            self.U["+", event, group], self.U["-", event, group] = column, -column

    def signed_weights(self, lambda_vec: pd.Series) -> pd.Series:
        # fairlearn divides by the total cost, which is 0 if these exactly cancel the errors' costs.
        return super().signed_weights(lambda_vec) - _TIE_BREAK

    def default_objective(self) -> ErrorRate:
        return ErrorRate() if self.weight is None else _WeightedErrors(self.weight)

    def bound(self) -> pd.Series:
        return pd.Series([self.slack[event] for _, event, _ in self.index], index=self.index)


def _slack(trials: np.ndarray, max_difference: float) -> float:
    """From a bound between groups to fairlearn's, between each group and the overall rate.

    Of two groups, the smaller lies further from the overall rate, by the larger one's share of
    their difference. With more there is no such identity, and half is safe.
    """
    share = trials.max() / trials.sum() if np.count_nonzero(trials) == 2 else 0.5
    return float(max_difference * share)


def exponentiated_gradient(
    inputs: Inputs, data: TrainingSet, bound: Bound, **settings: Any
) -> tuple[list[Candidate], np.ndarray]:
    """The classifiers that the method found, and its probability for each."""
    search = ExponentiatedGradient(_Oracle(inputs, data), _Parity(data.targets, bound), **settings)
    candidates = _run(search, data.targets)
    return candidates, search.weights_[search.predictors_.index].to_numpy(float)


def grid_search(
    inputs: Inputs, data: TrainingSet, bound: Bound, **settings: Any
) -> list[Candidate]:
    """One classifier for each point of the grid; they do not depend on the bound's size."""
    search = GridSearch(_Oracle(inputs, data), _Parity(data.targets, bound), **settings)
    return _run(search, data.targets)


def _run(search: Any, targets: Targets) -> list[Candidate]:
    (groups,) = targets.partitions
    rows = np.arange(len(targets))[:, None]
    # Rows with no group are in no event, so any code that exists will do for them.
    codes = np.where(groups.codes < groups.n_groups, groups.codes, 0)
    search.fit(rows, targets.positive.astype(int), sensitive_features=codes)
    candidates = []
    for predictor in search.predictors_:
        decisions = predictor.predict(rows) == 1
        # When all costs point one way, fairlearn skips the oracle and uses a constant.
        model = predictor.model if isinstance(predictor, _Oracle) else bool(decisions[0])
        errors = targets.error_rate(decisions)
        candidates.append(Candidate(model, targets.tables(decisions)[0], errors))
    return candidates
