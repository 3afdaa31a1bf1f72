"""The fit with the paper's memberships: call the solver, check its result, store it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..parity.costs import Costs
from ..parity.criteria import rates_of
from ..parity.diagnostics import may_be_useless, reported_gaps, warn_if_useless
from .diagnostics import (
    REMEDY,
    warn_if_decisions_collapsed,
    warn_if_memberships_collapsed,
    warn_of_remaining_gap,
    warn_of_small_groups,
    warn_unless_converged,
)
from .mapping import encode
from .prepared import PrototypeRows
from .settings import is_soft, solver_settings
from .solver import PrototypeFit, fit_prototypes, misses_parity


def solve(
    model: Any,
    prepared: PrototypeRows,
    fairness_weight: float | str,
    on_step: Callable[[], Any] = lambda: None,
) -> PrototypeFit:
    settings, random = (
        solver_settings(model, fairness_weight),
        check_random_state(model.random_state),
    )
    return fit_prototypes(prepared.rows, settings, random, model.n_init, on_step)


def fit_soft(model: Any, prepared: PrototypeRows, on_step: Callable[[], Any]) -> dict[str, Any]:
    """The attributes of the fitted model."""
    fit, table = solve(model, prepared, model.fairness_weight, on_step), prepared.rows.table
    prototypes, alpha = fit.model.locations * table.scale + table.centre, fit.model.alpha[0]
    attributes: dict[str, Any] = {}
    groups = None
    if model.per_group_distance:
        (partition,) = prepared.sample.partitions
        attributes["groups_"], groups = partition.labels, partition.codes
        alpha = fit.model.alpha[prepared.group_numbers[0]]
    attributes |= {
        "prototypes_": prototypes,
        "feature_weights_": alpha,
        "fairness_weight_": fit.fairness_weight,
        "n_iter_": fit.n_iter,
        "reconstruction_loss_": fit.losses.reconstruction,
        "prediction_loss_": fit.losses.prediction if model.prediction_weight else np.nan,
        "fairness_loss_": fit.losses.fairness,
    }
    members = encode(table, prototypes, alpha, groups)
    if model.prediction_weight:
        attributes |= _describe_labels(model, prepared, fit, members @ fit.model.labels > 0.5)
    warn_if_memberships_collapsed(members)
    if fit.fairness_weight:
        warn_of_small_groups(prepared.sample, prepared.rows, prepared.group_numbers)
    warn_unless_converged(fit.converged, model.max_iter)
    return attributes


def _describe_labels(
    model: Any, prepared: PrototypeRows, fit: PrototypeFit, decisions: np.ndarray
) -> dict[str, Any]:
    tables = prepared.sample.tables(decisions)
    difference, ratio = reported_gaps(prepared.sample, tables, rates_of("demographic_parity"))
    if fit.fairness_weight and may_be_useless(tables[0], Costs()):
        # Only this table's accuracy is read. Single-precision rounding is not a gain.
        accuracy = solve(model, prepared, 0.0).accuracy - 1e-5
        warn_if_useless(tables[0], np.array([[accuracy, 1 - accuracy, 0, 0]]), Costs(), REMEDY)
    warn_if_decisions_collapsed(decisions)
    if model.fairness_weight == "auto" and misses_parity(fit, prepared.rows):
        warn_of_remaining_gap(difference)
    return {
        "prototype_labels_": fit.model.labels,
        "train_difference_": difference,
        "train_ratio_": ratio,
    }


def weight_sweep(model: Any, prepared: PrototypeRows, n_points: int) -> list[float]:
    """No fairness loss, and then weights up to twice the one that a soft "auto" finds.

    A hard split gives way at a weight of the size of its gain, so there the first guess will do.
    """
    settings = solver_settings(model, "auto")
    automatic = settings.weights.fairness
    if settings.automatic and is_soft(model):
        automatic = solve(model, prepared, "auto").fairness_weight
    weights = np.geomspace(2 * automatic, 0.05 * settings.unit, n_points - 1)[::-1]
    return [0.0, *(float(f"{weight:.3g}") for weight in weights)]
