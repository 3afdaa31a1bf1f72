"""The reductions of Agarwal et al., run by fairlearn, behind this package's interface."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..base.learner import lazy_on_dask
from ..base.wrapping import Inputs, prepare_inputs
from ..data.columns import Column, Columns, Label, are_repeats, take_rows
from ..data.sample import Sample
from ..data.tables import GroupData, Table
from ..foreign.wrapped import check_trainable, fit_clone, weight_parameter
from ..optimize.mixtures import Contributions, best_mixture
from ..parity.bound import DEFAULT_DIFFERENCE, Bound
from ..parity.constraints import ROUNDING, Constraint, violation
from ..parity.costs import Costs
from ..parity.criteria import Criterion, rates_of
from ..parity.diagnostics import check_comparable
from ..utils.parameters import Seed, check_choice, check_integer, check_number
from .randomised import RandomisedBaseline, check_linear

# fairlearn stops by a rule that counts rows, so whole weights become rows, up to this mean.
_MOST_REPEATS = 20


@dataclass(frozen=True)
class ReductionTraining:
    """The rows, and the grid's classifiers once found, which serve every bound of a path."""

    sample: Sample
    inputs: Inputs
    grid: list[Any] = field(default_factory=list)


@dataclass(repr=False, eq=False)
class ReductionClassifier(RandomisedBaseline):
    """Meet a bound by training any classifier on a series of reweighted problems.

    An adapter on fairlearn's ``ExponentiatedGradient`` and ``GridSearch``, the authors'
    implementation. Fitting needs the ``baselines`` extra; a fitted model does not.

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
    random_state : int, RandomState or None, default=0
        Seeds the draws of ``predict``. The estimator has its own.
    sensitive_columns, use_sensitive_columns, missing_groups, pos_label
        The input rules that all learners share; see the guide.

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
    classes_, pos_label_, n_features_in_, feature_names_in_

    See Also
    --------
    fairtrain.FairLogisticRegression : One deterministic model under the same bound.

    References
    ----------
    Agarwal, Beygelzimer, Dudik, Langford and Wallach, "A reductions approach to fair
    classification", ICML 2018.

    Examples
    --------
    >>> from fairtrain.datasets import make_disparate_impact
    >>> data = make_disparate_impact(600, random_state=0)
    >>> model = ReductionClassifier(max_difference=0.1)
    >>> model = model.fit(data.data, data.target, sensitive_features=data.sensitive_features)
    >>> model.train_difference_ <= 0.1
    True
    """

    sweep_parameters = ("max_difference",)

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    criterion: Criterion = "demographic_parity"
    max_difference: float = DEFAULT_DIFFERENCE
    method: str = "exponentiated_gradient"
    max_iter: int = 50
    eps: float = 0.01
    grid_size: int = 41
    grid_limit: float = 2.0
    sensitive_columns: Columns = None
    use_sensitive_columns: bool = False
    missing_groups: str = "raise"
    pos_label: Label = None
    random_state: Seed = 0

    def _bound(self) -> Bound:
        return Bound.from_parameters(self.criterion, self.max_difference, None)

    def prepare(
        self,
        X: Table,
        y: Column,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> ReductionTraining:
        """Read the rows: the part of ``fit`` that a sweep shares."""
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
        sample = self._read(
            X, sample_weight, bound.needs_pos_label, y=y, sensitive_features=sensitive_features
        )
        check_comparable(sample, bound.rates)
        inputs = prepare_inputs(self.estimator, sample)
        weight_parameter(inputs.estimator)  # fail here, and not deep inside fairlearn
        return _with_repeated_rows(sample, inputs)

    def fit_prepared(self, prepared: ReductionTraining) -> Self:
        """Solve, check and store: the rest of ``fit``."""
        from .fairlearn_bridge import exponentiated_gradient, grid_search

        bound, sample, inputs = self._bound(), prepared.sample, prepared.inputs
        if self.method == "grid_search":
            if not prepared.grid:
                settings = {"grid_size": self.grid_size, "grid_limit": self.grid_limit}
                prepared.grid.extend(grid_search(inputs, sample, bound, **settings))
            found = prepared.grid
        else:
            found, weights = exponentiated_gradient(
                inputs, sample, bound, eps=self.eps, max_iter=self.max_iter
            )
        models = [candidate.model for candidate in found]
        tables = np.array([candidate.table for candidate in found])
        errors = np.array([candidate.errors for candidate in found])
        unconstrained, advice = tables[errors.argmin()], ""
        constraints = bound.constraints([unconstrained])
        if self.method == "grid_search":
            # The most accurate within the bound, or else the nearest to it, for the error.
            best = np.lexsort((errors, np.maximum(violation(constraints, [tables]), 0)))[0]
            weights = np.eye(1, len(found), best)[0]
            advice = ' Raise grid_size, or use method="exponentiated_gradient".'
        elif violation(constraints, [np.tensordot(weights, tables, 1)]) > ROUNDING:
            models += [False, True]
            tables, weights = _remix(sample, tables, errors, constraints)

        self._remember(sample, inputs.schema)
        self._accept(bound, sample, [np.tensordot(weights, tables, 1)], [unconstrained], advice)
        mixed = [(m, w) for m, w in zip(models, weights, strict=True) if w > 0]
        self.estimators_ = [model for model, _ in mixed if not isinstance(model, bool)]
        self.weights_ = np.array([w for model, w in mixed if not isinstance(model, bool)])
        self.constant_weight_ = float(sum(w for model, w in mixed if model is True))
        self.n_iter_ = len(found)
        return self

    def default_sweep(self, prepared: ReductionTraining, n_points: int) -> tuple[str, list[float]]:
        """The bound, from none to a tight one."""
        sample, inputs = prepared.sample, prepared.inputs
        model = fit_clone(inputs.estimator, inputs.X, sample.labels(sample.positive), sample.weight)
        decisions = model.predict(inputs.X) == sample.pos_label
        return self._bound().sweep(sample.tables(decisions), n_points)

    def _positive_probability(self, X: Table) -> np.ndarray:
        features = self.encode(X).values
        probability = np.full(features.shape[0], self.constant_weight_)
        for model, weight in zip(self.estimators_, self.weights_, strict=True):
            probability += weight * (np.asarray(model.predict(features)) == self.pos_label_)
        return np.minimum(probability, 1.0)

    @lazy_on_dask
    def predict(self, X: Table) -> np.ndarray:
        """Draw each row's decision, independently. The same call gives the same draws."""
        encoded = self.encode(X)
        return self._draw(encoded, self._positive_probability(encoded))

    @lazy_on_dask
    def predict_proba(self, X: Table) -> np.ndarray:
        """How often ``predict`` gives each of ``classes_``; no estimate of the outcome."""
        return self._class_probabilities(self._positive_probability(X))


def _with_repeated_rows(sample: Sample, inputs: Inputs) -> ReductionTraining:
    """This follows the encoding, which would take repeated identifiers for categories."""
    weight = sample.weight
    if weight is None or not are_repeats(weight) or weight.mean() > _MOST_REPEATS:
        return ReductionTraining(sample, inputs)
    rows = np.repeat(np.arange(len(weight)), weight.astype(int))
    sample = replace(sample.outcomes.take(rows), weight=None)
    return ReductionTraining(sample, replace(inputs, X=take_rows(inputs.X, rows)))


def _remix(
    sample: Sample, tables: np.ndarray, errors: np.ndarray, constraints: Sequence[Constraint]
) -> tuple[np.ndarray, np.ndarray]:
    """Add "never" and "always", with which any bound can be met, and find the best mixture."""
    constants = [np.full(len(sample), decision) for decision in (False, True)]
    tables = np.concatenate([tables, *(sample.tables(decisions) for decisions in constants)])
    errors = np.r_[errors, [Costs().of(sample.overall_table(decisions)) for decisions in constants]]
    choices, groups = np.indices(tables.shape[:2]).reshape(2, -1)
    added = Contributions(groups, choices, tables.reshape(-1, 4), tables[0])
    return tables, best_mixture(errors, np.zeros(len(errors), int), [added], constraints)
