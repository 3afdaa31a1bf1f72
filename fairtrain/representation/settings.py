"""From the estimator's parameters to the solver's settings."""

from typing import Any

from ..utils.parameters import check_flags, check_integer, check_number
from .loss import Terms
from .solver import Settings

_UNLABELLED_WEIGHT = 100  # the automatic fairness weight without y, in reconstruction weights


def check_parameters(model: Any) -> None:
    check_integer("n_prototypes", model.n_prototypes, 2)
    check_integer("n_init", model.n_init, 1)
    check_integer("max_iter", model.max_iter, 1)
    for name in ("reconstruction_weight", "prediction_weight", "tol"):
        check_number(name, getattr(model, name), 0, ends="[)")
    if model.fairness_weight != "auto":
        check_number('fairness_weight, unless "auto",', model.fairness_weight, 0, ends="[)")
    check_number("C", model.C, 0, ends="(]")
    check_flags(per_group_distance=model.per_group_distance, progress=model.progress)
    if not (model.reconstruction_weight or model.prediction_weight):
        raise ValueError(
            "reconstruction_weight and prediction_weight are both 0, so a constant would be "
            "the best representation. Make one of them positive."
        )


def solver_settings(model: Any, fairness_weight: float | str) -> Settings:
    """The model's settings, at this fairness weight or "auto"."""
    automatic = fairness_weight == "auto"
    fairness = _UNLABELLED_WEIGHT * model.reconstruction_weight if automatic else fairness_weight
    weights = (model.reconstruction_weight, model.prediction_weight, fairness)
    return Settings(
        n_prototypes=model.n_prototypes,
        weights=Terms(*map(float, weights)),
        automatic=automatic and model.prediction_weight > 0,
        C=model.C,
        per_group=model.per_group_distance,
        max_iter=model.max_iter,
        tol=model.tol,
    )
