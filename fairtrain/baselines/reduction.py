"""The reductions of Agarwal et al., run by fairlearn, behind this package's interface."""

from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..core.bounds import DEFAULT_DIFFERENCE, Bound
from ..core.columns import are_repeats, take_rows
from ..core.criteria import Criterion, rates_of
from ..core.diagnostics import check_comparable
from ..core.parameters import check_choice, check_integer, check_number
from ..core.stored import public
from ..core.sweeps import bound_sweep
from ..core.training import TrainingSet, read_training_set
from ..solvers.mixtures import ROUNDING, best_mixture
from .randomised import RandomisedBaseline, check_linear
from .wrapping import (
    Inputs,
    check_trainable,
    fit_clone,
    labels_of,
    prepare_inputs,
    weight_parameter,
)

# fairlearn stops by a rule that counts rows, so whole weights become rows, up to this mean.
_MOST_REPEATS = 20


@dataclass(frozen=True)
class _Prepared:
    """The rows, and the grid's classifiers once found, which serve every bound of a path."""

    data: TrainingSet
    inputs: Inputs
    grid: list[Any] = field(default_factory=list)


@public("fairtrain.baselines")
class ReductionClassifier(RandomisedBaseline):
    """Meet a bound by training any classifier on a series of reweighted problems.

    An adapter on fairlearn's ``ExponentiatedGradient`` and ``GridSearch``, the authors'
    implementation of Agarwal, Beygelzimer, Dudik, Langford and Wallach (2018). Fitting needs the
    ``baselines`` extra; a fitted model does not.

    fairlearn cannot bound a ratio between groups, precision, several sensitive columns each
    alone, or two rates over the same rows.

    Parameters
    ----------
    estimator : classifier, default=None
        Its ``fit``, or that of a Pipeline's last step, must take ``sample_weight``. By default a
        logistic regression.
    criterion : str, default="demographic_parity"
        The rates to hold equal: any criterion but "predictive_parity" and "sufficiency".
    max_difference : float in [0, 1], default=0.02
        The largest difference allowed between groups, in expectation on the training rows.
        fairlearn bounds each group against the overall rate. For two groups the conversion is
        exact; for more, fairlearn gets half, which is safe but can be tighter.
    method : {"exponentiated_gradient", "grid_search"}, default="exponentiated_gradient"
        The first gives a random mixture of classifiers. If it stops outside the bound, the same
        classifiers and the two constant decisions are mixed anew to meet it. The second gives
        the grid's most accurate classifier within the bound, and suits two groups.
    max_iter : int, default=50
        The most rounds of exponentiated gradient.
    eps : float, default=0.01
        fairlearn's ``eps``: the multipliers of exponentiated gradient add up to ``1 / eps``
        at most.
    grid_size : int, default=41
        The number of classifiers that grid search trains.
    grid_limit : float, default=2.0
        The largest multiplier of the grid.
    sensitive_columns : str, int or list, default=None
        The columns of ``X`` that hold the groups, in place of ``sensitive_features``. Several
        mean their intersections.
    use_sensitive_columns : bool, default=False
        Whether the estimator sees those columns.
    missing_groups : {"raise", "ignore"}, default="raise"
        With "ignore", rows without a group count in the error and not in the bound.
    pos_label : label, default=None
        The event whose rates are counted.
    random_state : int, RandomState or None, default=0
        Seeds the draws of ``predict``. The estimator has its own.

    Attributes
    ----------
    estimators_ : list of classifiers
        The classifiers in the mixture.
    weights_ : ndarray of shape (n_estimators,)
        The probability of asking each. Any remainder goes to constant decisions.
    constant_weight_ : float
        The probability of deciding ``pos_label`` without asking one.
    train_difference_, train_ratio_ : float
        The expected gaps on the training rows.
    n_iter_ : int
        The number of classifiers that the search kept, from which the mixture was chosen.
    classes_ : ndarray of shape (2,)
        The labels.
    """

    _path_parameters = ("max_difference",)

    def __init__(
        self,
        estimator: Any = None,
        *,
        criterion: Criterion = "demographic_parity",
        max_difference: float = DEFAULT_DIFFERENCE,
        method: str = "exponentiated_gradient",
        max_iter: int = 50,
        eps: float = 0.01,
        grid_size: int = 41,
        grid_limit: float = 2.0,
        sensitive_columns: Any = None,
        use_sensitive_columns: bool = False,
        missing_groups: str = "raise",
        pos_label: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.max_difference = max_difference
        self.method = method
        self.max_iter = max_iter
        self.eps = eps
        self.grid_size = grid_size
        self.grid_limit = grid_limit
        self.sensitive_columns = sensitive_columns
        self.use_sensitive_columns = use_sensitive_columns
        self.missing_groups = missing_groups
        self.pos_label = pos_label
        self.random_state = random_state

    def _bound(self) -> Bound:
        return Bound.from_parameters(self.criterion, self.max_difference, None)

    def _check_parameters(self) -> None:
        bound = self._bound()
        check_linear(bound, self)
        if len(bound.rates) > 1 and bound.rates != rates_of("equalized_odds"):
            raise ValueError(
                f"fairlearn cannot bound two rates over the same rows, as criterion="
                f"{self.criterion!r} asks. GroupThresholdClassifier and FairLogisticRegression can."
            )
        check_choice("method", self.method, ("exponentiated_gradient", "grid_search"))
        check_integer("max_iter", self.max_iter, 1)
        check_integer("grid_size", self.grid_size, 2)
        check_number("eps", self.eps, 0, ends="()")
        check_number("grid_limit", self.grid_limit, 0, ends="()")
        check_trainable(self.estimator, self)
        if find_spec("fairlearn") is None:
            raise ImportError(
                "ReductionClassifier needs the extra fairtrain[baselines]: pip install fairlearn"
            )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> _Prepared:
        bound = self._bound()
        data = read_training_set(
            self, X, y, sample_weight, sensitive_features, needs_pos_label=bound.needs_pos_label
        )
        check_comparable(data.targets, data.targets.tables(data.targets.positive), bound.rates)
        inputs = prepare_inputs(self.estimator, data)
        weight_parameter(inputs.estimator)  # fail here, and not deep inside fairlearn
        return _with_repeated_rows(data, inputs)

    def _fit(self, prepared: _Prepared) -> None:
        from .fairlearn_bridge import exponentiated_gradient, grid_search

        bound, data, inputs = self._bound(), prepared.data, prepared.inputs
        if self.method == "grid_search":
            if not prepared.grid:
                settings = {"grid_size": self.grid_size, "grid_limit": self.grid_limit}
                prepared.grid.extend(grid_search(inputs, data, bound, **settings))
            found = prepared.grid
        else:
            found, weights = exponentiated_gradient(
                inputs, data, bound, eps=self.eps, max_iter=self.max_iter
            )
        models = [candidate.model for candidate in found]
        tables = np.array([candidate.table for candidate in found])
        errors = np.array([candidate.errors for candidate in found])
        unconstrained = tables[errors.argmin()]
        if self.method == "grid_search":
            # The most accurate within the bound, or else the nearest to it, for the error.
            best = np.lexsort((errors, np.maximum(bound.violation([tables]), 0)))[0]
            weights = np.eye(1, len(found), best)[0]
        elif bound.violation([np.tensordot(weights, tables, 1)]) > ROUNDING:
            models += [False, True]
            tables, weights = _remix(data, tables, errors, bound)

        self._remember(data, inputs.schema)
        self._accept(bound, data.targets, [np.tensordot(weights, tables, 1)], [unconstrained])
        mixed = [(m, w) for m, w in zip(models, weights, strict=True) if w > 0]
        self.estimators_ = [model for model, _ in mixed if not isinstance(model, bool)]
        self.weights_ = np.array([w for model, w in mixed if not isinstance(model, bool)])
        self.constant_weight_ = float(sum(w for model, w in mixed if model is True))
        self.n_iter_ = len(found)

    def _advice(self) -> str:
        return ' Raise grid_size, or use method="exponentiated_gradient".' * (
            self.method == "grid_search"
        )

    def _sweep(
        self,
        X: Any,
        y: Any,
        n_points: int,
        sample_weight: Any = None,
        sensitive_features: Any = None,
    ) -> tuple[str, list[float]]:
        self._check_parameters()
        prepared = self._prepare(X, y, sample_weight, sensitive_features)
        data, inputs = prepared.data, prepared.inputs
        labels = labels_of(data.targets.positive, data.classes, data.pos_label)
        model = fit_clone(inputs.estimator, inputs.X, labels, data.targets.weight)
        decisions = model.predict(inputs.X)
        return bound_sweep(self, data.targets.tables(decisions == data.pos_label), n_points)

    def _positive_probability(self, X: Any, sensitive_features: Any) -> np.ndarray:
        features = self._encode(X).values
        probability = np.full(features.shape[0], self.constant_weight_)
        for model, weight in zip(self.estimators_, self.weights_, strict=True):
            probability += weight * (np.asarray(model.predict(features)) == self.pos_label_)
        return np.minimum(probability, 1.0)

    def predict(self, X: Any) -> np.ndarray:
        """Draw each row's decision, independently. The same call gives the same draws."""
        return self._draw(X, None)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each *decision*, in the order of ``classes_``.

        This is how often ``predict`` gives each label. It is no estimate of the outcome's
        probability.
        """
        return self._class_probabilities(X, None)


def _with_repeated_rows(data: TrainingSet, inputs: Inputs) -> _Prepared:
    """This follows the encoding, which would take repeated identifiers for categories."""
    weight = data.targets.weight
    if weight is None or not are_repeats(weight) or weight.mean() > _MOST_REPEATS:
        return _Prepared(data, inputs)
    rows = np.repeat(np.arange(len(weight)), weight.astype(int))
    # From here on, only ``inputs`` is asked for features.
    data = replace(data, X=None, targets=replace(data.targets.take(rows), weight=None))
    return _Prepared(data, replace(inputs, X=take_rows(inputs.X, rows)))


def _remix(
    data: TrainingSet, tables: np.ndarray, errors: np.ndarray, bound: Bound
) -> tuple[np.ndarray, np.ndarray]:
    """Add "never" and "always", with which any bound can be met, and find the best mixture."""
    targets = data.targets
    constants = [np.full(len(targets), decision) for decision in (False, True)]
    tables = np.concatenate([tables, *(targets.tables(decisions) for decisions in constants)])
    errors = np.r_[errors, [targets.error_rate(d) for d in constants]]
    rates = [(rate.events(tables).T, rate.trials(tables[0])) for rate in bound.rates]
    return tables, best_mixture(errors, np.zeros(len(errors), int), rates, bound)
