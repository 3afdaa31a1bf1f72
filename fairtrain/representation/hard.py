"""The fit with one prototype for each row: summarise the rows, grow a tree, check it, store it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import entr
from sklearn.utils import check_random_state

from ..base.bounded import Attempt, fixed_sequence
from ..data.sample import Sample
from ..data.standardised import Standardised
from ..exceptions import BoundNotMetError
from ..parity.bound import Bound
from ..parity.constraints import tightened, violation
from ..parity.costs import Costs
from ..parity.diagnostics import reported_gaps, warn_if_useless, warn_small_groups
from .averages import mean_rows
from .bound import RepresentationBound, prototype_tables
from .budget import mean_distances
from .diagnostics import warn_of_chance_gap, warn_of_one_prototype, warn_unless_converged
from .loss import Terms
from .prepared import PrototypeRows, standardised
from .settings import bound_of
from .splitting import Leaf
from .strata import Strata
from .summary import Summary
from .tree import Tree, grow, held_by

_ADVICE = "For a rare label, use predict_proba. Else loosen the bound or merge small groups."
_LABEL_MARGIN = 1e-12  # keeps the log-odds finite, and a tie on the negative side


@dataclass(frozen=True)
class Summarised:
    """The training rows' summary: ``values`` has a column for each row of the table."""

    strata: Strata
    summary: Summary
    values: np.ndarray
    n_iter: int

    @classmethod
    def of(cls, model: Any, prepared: PrototypeRows) -> "Summarised":
        if model.C not in prepared.summaries:
            rows, random = prepared.rows, check_random_state(model.random_state)
            strata = Strata.of(rows, bound_of(model).rates)
            summary, n_iter = Summary.learn(rows, strata, model.C, model.max_iter, random)
            prepared.summaries[model.C] = cls(strata, summary, summary.of(rows.table), n_iter)
        return prepared.summaries[model.C]


@dataclass(frozen=True)
class Division:
    """A tree, and the prototype that it gives each training row."""

    tree: Tree
    prototypes: np.ndarray


@dataclass(frozen=True)
class TreeTraining:
    """The problem, as ``BoundedTraining`` describes it. Its tables are stacks by prototype."""

    rows_name: ClassVar[str] = "the training rows"
    costs: ClassVar[Costs] = Costs()

    model: Any
    prepared: PrototypeRows
    on_step: Callable[[], Any] = lambda: None

    @property
    def held_out(self) -> Sample | None:
        return self.prepared.held_out

    @cached_property
    def summarised(self) -> Summarised:
        return Summarised.of(self.model, self.prepared)

    @cached_property
    def free_tables(self) -> list[np.ndarray]:
        """The confusion tables of the label's model, which no bound holds."""
        return self.prepared.sample.tables(self.summarised.values[0] > 0.5)

    def divide(self, limit: float | None, fairness_weight: float) -> Attempt[Division]:
        model, rows, summarised = self.model, self.prepared.rows, self.summarised
        weights = Terms(model.reconstruction_weight, model.prediction_weight, fairness_weight)
        values = summarised.values.take(rows.index, axis=1)
        root = Leaf(rows, values, summarised.summary.n_targets, weights)
        tree = grow(root, summarised.strata, model.n_prototypes, limit, self.on_step)
        # The bound is checked on what transform gives, and not on the search's own counts.
        prototypes, sample = tree.assign(summarised.values), self.prepared.sample
        tables = prototype_tables(sample, prototypes)
        return Attempt(
            Division(tree, prototypes), sample, tables, self.free_tables, prototype_tables
        )

    def attempt(self, bound: Bound, share: float) -> Attempt[Division]:
        assert bound.max_difference is not None
        limit = share * bound.max_difference
        return self.divide(limit, float(limit < 1))

    def held_out_output(self, model: Division) -> np.ndarray:
        """Each held-out row's prototype."""
        assert self.held_out is not None
        table = self.prepared.rows.table
        new = standardised(self.held_out.encode(self.prepared.schema), table.centre, table.scale)
        return model.tree.assign(self.summarised.summary.of(new))


def fit_hard(model: Any, prepared: PrototypeRows, on_step: Callable[[], Any]) -> dict[str, Any]:
    """The attributes of the fitted model."""
    training, bound = TreeTraining(model, prepared, on_step), bound_of(model)
    if bound.max_difference is None:
        found = training.divide(None, model.fairness_weight)
    else:
        found = _meet(training, bound, model.confidence)
    if len(found.model.tree) == 1:
        warn_of_one_prototype()
    warn_unless_converged(training.summarised.n_iter < model.max_iter, model.max_iter)
    attributes = _describe(training, found.model)
    attributes["largest_difference_"] = bound.largest(found.tables)
    attributes["fairness_weight_"] = float(model.fairness_weight if not bound.stated else np.nan)
    if model.prediction_weight:
        attributes |= _describe_labels(training, found.model.prototypes, bound)
    return attributes


def _meet(
    training: TreeTraining, bound: RepresentationBound, confidence: float | None
) -> Attempt[Division]:
    def fault_of(attempt: Attempt[Division], share: float) -> str:
        if violation(tightened(bound.constraints(attempt.tables), share), attempt.tables) <= 0:
            return ""
        return f"The best reached a largest difference of {bound.largest(attempt.tables):.4g}."

    found, fault, refused = fixed_sequence(training, bound, confidence, fault_of)
    if fault:
        raise BoundNotMetError(
            f"Found no prototypes that meet {bound} on {training.rows_name}. {fault}"
        )
    if training.held_out is None or confidence is None:
        warn_small_groups(found.sample, found.unconstrained, bound)
        warn_of_chance_gap(found.sample, found.tables, bound)
    elif refused is not None:
        raise BoundNotMetError(bound.refusal(confidence, len(training.held_out), refused))
    return found


def _describe(training: TreeTraining, division: Division) -> dict[str, Any]:
    rows, weight = training.prepared.rows, training.prepared.sample.weight
    summarised, (tree, prototypes) = training.summarised, (division.tree, division.prototypes)
    means, reconstruction = mean_rows(rows, prototypes, weight)
    shares = held_by(rows, summarised.strata, prototypes[rows.index])
    return {
        "_summary_": dict(vars(summarised.summary)),
        "_tree_": dict(vars(tree)),
        "prototypes_": means,
        "prototype_sizes_": np.bincount(prototypes, weight).astype(float),
        "reconstruction_loss_": reconstruction,
        "prediction_loss_": np.nan,
        "fairness_loss_": float(mean_distances(summarised.strata, shares).sum()),
        "n_iter_": max(summarised.n_iter, 1),
    }


def _describe_labels(
    training: TreeTraining, prototypes: np.ndarray, bound: Bound
) -> dict[str, Any]:
    sample = training.prepared.sample
    sizes = np.bincount(prototypes, sample.weight)
    rates = np.bincount(prototypes, sample.weighted(sample.positive)) / sizes
    labels = np.clip(rates, _LABEL_MARGIN, 1 - _LABEL_MARGIN)
    labels[np.abs(labels - 0.5) < _LABEL_MARGIN] = 0.5 - _LABEL_MARGIN
    tables = sample.tables((labels > 0.5)[prototypes])
    if bound.stated or training.model.fairness_weight:
        warn_if_useless(tables[0], training.free_tables[0], training.costs, _ADVICE)
    difference, ratio = reported_gaps(sample, tables, bound.rates)
    return {
        "prototype_labels_": labels,
        "prediction_loss_": float(np.average(entr(labels) + entr(1 - labels), weights=sizes)),
        "train_difference_": difference,
        "train_ratio_": ratio,
    }


def assign(table: Standardised, summary: dict[str, Any], tree: dict[str, Any]) -> np.ndarray:
    """Each row's prototype, from a fitted model's state."""
    return Tree(**tree).assign(Summary(**summary).of(table))
