"""Everything that touches fairlearn. Importing this module imports it.

fairlearn is shown only row numbers. The real features stay with the oracle that it calls, so
they can be in any container, and nothing that it keeps outlives the fit.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from fairlearn.reductions import ErrorRate, ExponentiatedGradient, GridSearch, UtilityParity
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..base.wrapping import Inputs
from ..data.columns import Column
from ..data.sample import Sample
from ..data.tables import Table
from ..foreign.wrapped import fit_clone
from ..parity.bound import Bound
from ..parity.costs import Costs

# Keeps a mixture that lies on the bound from crossing it by rounding.
_INSIDE = 1 - 1e-7
_TIE_BREAK = 1e-13  # far below any cost, and above its rounding


@dataclass(frozen=True)
class ReductionMember:
    """A fitted classifier, or the constant decision True or False, and its training record."""

    model: BaseEstimator | bool
    table: np.ndarray
    errors: float


class _Oracle:
    """The cost-sensitive learner that fairlearn copies and calls."""

    def __init__(self, inputs: Inputs, sample: Sample) -> None:
        self.inputs, self.sample = inputs, sample

    def __deepcopy__(self, memo: Any) -> Self:
        return type(self)(self.inputs, self.sample)

    def fit(self, rows: np.ndarray, y: Column, sample_weight: ArrayLike | None) -> Self:
        inputs, sample = self.inputs, self.sample
        labels = sample.labels(np.asarray(y) == 1)
        costs = np.array(sample_weight, float)
        if sample.weight is not None:
            costs *= sample.weight.mean()  # back to the scale that the penalty is set against
        self.model = fit_clone(inputs.estimator, inputs.X, labels, costs)
        self.decisions = np.asarray(self.model.predict(inputs.X)) == sample.pos_label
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

    def __init__(self, sample: Sample, bound: Bound) -> None:
        super().__init__()
        (groups,), positive = sample.partitions, sample.positive
        (table,) = sample.tables(positive)
        known = groups.codes < groups.n_groups
        self.events = np.full(len(sample), None)
        self.slack = {}
        for rate in bound.rates:
            counted = np.where(positive, rate.denominator[3], rate.denominator[0]) == 1
            self.events[counted & known] = rate.name
            self.slack[rate.name] = _INSIDE * _slack(rate.trials(table), bound.max_difference or 0)
        # A rate that counts true negatives is accuracy, which fairlearn takes as an error rate.
        self.counts_errors = bool(bound.rates[0].numerator[0])
        self.weight = None if sample.weight is None else sample.weight / sample.weight.mean()

    def load_data(self, X: Table, y: np.ndarray, *, sensitive_features: np.ndarray) -> None:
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
    inputs: Inputs, sample: Sample, bound: Bound, **settings: Any
) -> tuple[list[ReductionMember], np.ndarray]:
    """The classifiers that the method found, and its probability for each."""
    search = ExponentiatedGradient(_Oracle(inputs, sample), _Parity(sample, bound), **settings)
    candidates = _run(search, sample)
    return candidates, search.weights_[search.predictors_.index].to_numpy(float)


def grid_search(
    inputs: Inputs, sample: Sample, bound: Bound, **settings: Any
) -> list[ReductionMember]:
    """One classifier for each point of the grid; they do not depend on the bound's size."""
    search = GridSearch(_Oracle(inputs, sample), _Parity(sample, bound), **settings)
    return _run(search, sample)


def _run(search: ExponentiatedGradient | GridSearch, sample: Sample) -> list[ReductionMember]:
    (groups,) = sample.partitions
    rows = np.arange(len(sample))[:, None]
    # Rows with no group are in no event, so any code that exists will do for them.
    codes = np.where(groups.codes < groups.n_groups, groups.codes, 0)
    search.fit(rows, sample.positive.astype(int), sensitive_features=codes)
    candidates = []
    for predictor in search.predictors_:
        decisions = predictor.predict(rows) == 1
        # When all costs point one way, fairlearn skips the oracle and uses a constant.
        model = predictor.model if isinstance(predictor, _Oracle) else bool(decisions[0])
        errors = float(Costs().of(sample.overall_table(decisions)))
        candidates.append(ReductionMember(model, sample.tables(decisions)[0], errors))
    return candidates
