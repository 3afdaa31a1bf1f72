"""From the estimator's parameters to its bound and the soft solver's settings."""

from typing import Any

from ..parity.bound import Bound
from ..parity.certify import check_confidence
from ..parity.criteria import rates_of
from ..utils.parameters import check_choice, check_flags, check_integer, check_number
from .bound import RepresentationBound
from .loss import Terms
from .solver import Settings

_CRITERIA = ["demographic_parity", "equal_opportunity", "predictive_equality", "equalized_odds"]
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
    _check_fairness(model)


def _check_fairness(model: Any) -> None:
    """Refuse a promise that these settings would not keep."""
    check_choice("assignment", model.assignment, ["hard", "soft"])
    rates = bound_of(model).rates
    if not set(rates) <= set(rates_of(_CRITERIA)):
        raise ValueError(
            f"A representation can hold only the criteria {_CRITERIA} for every later model; got "
            f"criterion={model.criterion!r}."
        )
    if is_soft(model) and rates != rates_of("demographic_parity"):
        raise ValueError(f"criterion={model.criterion!r} cannot be combined with soft assignment.")
    for name in ("max_difference", "confidence"):
        if getattr(model, name) is not None and not is_bounded(model):
            other = "soft assignment" if is_soft(model) else "a numeric fairness_weight"
            raise ValueError(
                f"{name} cannot be combined with {other}, under which no bound holds. Drop one."
            )


def is_soft(model: Any) -> bool:
    return bool(model.assignment == "soft" or model.per_group_distance)


def is_bounded(model: Any) -> bool:
    return not is_soft(model) and bool(model.fairness_weight == "auto")


def bound_of(model: Any) -> RepresentationBound:
    """The model's rates, and its limit if it has one."""
    check_confidence(model.confidence)
    bound = Bound.from_parameters(model.criterion, model.max_difference, None)
    return RepresentationBound(
        bound.rates, bound.max_difference if is_bounded(model) else None, None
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
