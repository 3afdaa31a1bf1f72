"""What estimators state of how to judge them: costs of errors, a policy, a kind of gap.

They are read from each estimator as the user passed it. A swept ``threshold`` or ``class_weight``
changes the candidates and not the costs, since candidates can be ranked only on one scale.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ...base.learner import Learner
from ...data.sample import Sample
from ...foreign.structure import deciding_part, setting
from ...parity.costs import Costs
from ...parity.policy import Constraints
from ...parity.requirement import Parity
from ...utils.notices import listing, warn


def are_regressors(estimators: Sequence[BaseEstimator]) -> bool:
    """Whether one says that it is, and none that it is a classifier."""
    parts = [x for x in map(deciding_part, estimators) if hasattr(x, "__sklearn_tags__")]
    return any(map(is_regressor, parts)) and not any(map(is_classifier, parts))


def shared_constraints(estimators: Sequence[BaseEstimator], swept: Sequence[Any]) -> Constraints:
    """Those of the estimators that state any. Other libraries' ``constraints`` are none of ours."""
    given = [setting(each, "constraints") for each in estimators]
    lists = [tuple(x) if isinstance(x, list | tuple) else (x,) for x in given]
    stated = [x for x in lists if x and all(isinstance(part, Parity) for part in x)]
    is_swept = any(str(name).rpartition("__")[2] == "constraints" for name in swept)
    if len(set(map(frozenset, stated))) > 1 or (is_swept and all(x is None for x in given)):
        raise ValueError(
            "The candidates differ in constraints. Pass constraints to say what all of them are "
            "measured by."
        )
    return stated[0] if stated else None


def shared_selection_rate(
    estimators: Sequence[BaseEstimator], swept: Sequence[Any]
) -> float | None:
    """That of the estimators that state one; None if they disagree, or if it is swept."""
    stated = [setting(each, "selection_rate") for each in estimators]
    rates = sorted({float(rate) for rate in stated if isinstance(rate, Real)})
    if any(str(name).endswith("selection_rate") for name in swept):
        return None
    if len(rates) > 1:
        warn(
            f"The estimators state different selection rates, {listing(rates)}, so their figures "
            "are not like for like. Give them the same one."
        )
    return rates[0] if len(rates) == 1 else None


def stated_gap(estimator: BaseEstimator, param_name: str | None) -> str | None:
    """Whether the estimator aims at a ``"difference"`` or a ``"ratio"``, if it says."""
    limits = {"max_difference": "difference", "min_ratio": "ratio"}
    found = [gap for name, gap in limits.items() if str(param_name).endswith(name)]
    found += [gap for name, gap in limits.items() if setting(estimator, name) is not None]
    return found[0] if found else "ratio" if setting(estimator, "gap") == "ratio" else None


def shared_costs(estimators: Sequence[BaseEstimator], rows: Sample) -> Costs | None:
    """The costs of the estimators that state any; None if none does, or if they disagree."""
    stated = [costs for each in estimators if (costs := _stated_costs(each, rows)) is not None]
    prices = [relative_price(costs) for costs in stated]
    if not np.allclose(prices, prices[:1], atol=0):
        warn(
            "The estimators' threshold and class_weight state different costs of errors, so all "
            "are ranked by accuracy. Give them the same costs, or pass scoring."
        )
        return None
    return stated[0] if stated else None


def relative_price(costs: Costs) -> float:
    """The number of false positives that cost as much as one false negative."""
    false_positive, false_negative = costs.total(np.eye(4)[1:3])
    return float(false_negative / false_positive)


def _stated_costs(estimator: BaseEstimator, rows: Sample) -> Costs | None:
    from sklearn.model_selection import FixedThresholdClassifier

    part = deciding_part(estimator)
    parameters = part.get_params(deep=False) if hasattr(part, "get_params") else {}
    threshold, class_weight = parameters.get("threshold", 0.5), parameters.get("class_weight")
    # Elsewhere, a parameter of that name need not be a probability.
    cuts_probability = isinstance(part, Learner) or (
        isinstance(part, FixedThresholdClassifier)
        and part.response_method != "decision_function"
        and hasattr(part, "predict_proba")
    )
    is_valid = isinstance(threshold, Real) and 0 < float(threshold) < 1
    threshold = float(threshold) if cuts_probability and is_valid else 0.5
    own_label = parameters.get("pos_label")
    if (rows.classes[1] if own_label is None else own_label) != rows.pos_label:
        threshold = 1 - threshold
    if isinstance(class_weight, str):
        class_weight = class_weight.removesuffix("_subsample")  # a forest's way to balance
    try:
        costs = Costs.read(rows, threshold, class_weight)
    except ValueError:  # the estimator's own fit takes or refuses such weights
        return None
    return None if np.isclose(relative_price(costs), 1) else costs
