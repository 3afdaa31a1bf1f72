"""Which calls get the groups and the weights.

An estimator gets what its signature names, unless the user has scikit-learn's metadata routing on
and has asked otherwise. Wrappers pass them on by that routing, switched on for the one call.
"""

import functools
import inspect
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import WARN, MetadataRouter, get_routing_for_object

from ..data.tables import GroupData
from .fairlearn_models import is_fairlearn
from .structure import is_frozen, parts, wrapped_by

GROUPS, WEIGHT = "sensitive_features", "sample_weight"


@functools.lru_cache(maxsize=256)
def _parameters(function: Any) -> tuple[frozenset[str], bool]:
    found = inspect.signature(function).parameters
    return frozenset(found), any(p.kind is p.VAR_KEYWORD for p in found.values())


def _signature(step: BaseEstimator, method: str) -> tuple[frozenset[str], bool]:
    """The names that a method takes, and whether it takes any others."""
    bound = getattr(step, method, None)
    if inspect.ismethod(bound):
        return _parameters(bound.__func__)
    # Anything else may hold on to a model or its rows, so it stays out of the cache.
    return _parameters.__wrapped__(bound) if bound else (frozenset(), False)


def takes(step: BaseEstimator, method: str, name: str) -> bool:
    return name in _signature(step, method)[0]


def takes_weights(step: BaseEstimator) -> bool:
    """Voting and stacking name no ``sample_weight``, but pass it to their estimators."""
    return takes(step, "fit", WEIGHT) or hasattr(step, "named_estimators")


def routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def is_router(part: BaseEstimator) -> bool:
    try:
        return isinstance(get_routing_for_object(part), MetadataRouter)
    except NotImplementedError:  # AdaBoost, and any wrapper around it
        return False


def _stated_requests(part: BaseEstimator, method: str) -> dict[str, Any]:
    """scikit-learn's record of what the method asks for itself, and not for those it wraps."""
    reads = BaseEstimator.get_metadata_routing
    request = reads(part) if isinstance(part, BaseEstimator) else get_routing_for_object(part)
    return dict(getattr(getattr(request, method, None), "requests", {}))


def sources_of(part: BaseEstimator, method: str) -> dict[str, str]:
    """For each keyword of the method that is to get the groups or the weights, which of them."""
    named, takes_any = _signature(part, method)
    sources = {name: name for name in (GROUPS, WEIGHT) if name in named}
    if takes_any and method == "fit":
        sources |= _passed_on(part)
    return _as_requested(sources, part, method)


def _as_requested(sources: dict[str, str], part: BaseEstimator, method: str) -> dict[str, str]:
    for keyword, request in _stated_requests(part, method).items() if routing_is_on() else ():
        if request not in (None, WARN):
            sources[keyword] = keyword if request is True else request
    wanted = (GROUPS, WEIGHT) if getattr(part, "sensitive_columns", None) is None else (WEIGHT,)
    return {keyword: source for keyword, source in sources.items() if source in wanted}


def _passed_on(part: BaseEstimator) -> dict[str, str]:
    """What a ``fit`` that takes any keyword hands to its estimators without routing."""
    if is_fairlearn(part):
        return {GROUPS: GROUPS}
    if takes_weights(part) and not takes(part, "fit", WEIGHT):
        return {WEIGHT: WEIGHT}
    if isinstance(getattr(part, "steps", None), list):
        steps = [(at, sources_of(step, "fit")) for at, step in part.steps if not is_frozen(step)]
        return {f"{at}__{key}": name for at, sources in steps for key, name in sources.items()}
    inner = getattr(part, "estimator", None)
    return {} if inner is None or is_frozen(inner) else sources_of(inner, "fit")


def keyword_arguments(
    sources: dict[str, str], weight: np.ndarray | None, groups: GroupData | None
) -> dict[str, Any]:
    given = {GROUPS: groups, WEIGHT: weight}
    return {keyword: given[name] for keyword, name in sources.items() if given[name] is not None}


def fit_arguments(
    step: BaseEstimator, weight: np.ndarray | None, groups: GroupData | None
) -> dict[str, Any]:
    """The keywords for a ``fit`` that is called without routing."""
    return keyword_arguments(sources_of(step, "fit"), weight, groups)


def scorer_arguments(
    scorer: Any, weight: np.ndarray | None, groups: GroupData | None
) -> dict[str, Any]:
    """A scorer gets the weights even if it names none, so that it cannot ignore them unnoticed."""
    sources = {WEIGHT: WEIGHT} | sources_of(scorer, "__call__")
    return keyword_arguments(_as_requested(sources, scorer, "score"), weight, groups)


def can_route(step: BaseEstimator) -> bool:
    """Whether this is a wrapper whose routing reaches every ``fit`` inside it."""
    if not wrapped_by(step) or not is_router(step):
        return False
    inner = [(part, sources_of(part, "fit")) for part in parts(step, frozen=False)][1:]
    # Bagging draws its samples by the weights, also for an estimator that takes none.
    if takes(step, "fit", WEIGHT) and not any(x or takes(part, "fit", WEIGHT) for part, x in inner):
        return False
    return all(is_router(part) or set(x) <= set(_stated_requests(part, "fit")) for part, x in inner)


def _scorers(part: BaseEstimator) -> list[Any]:
    """A search's scorers, with names replaced by objects, since only those can hold a request."""
    from sklearn.metrics import get_scorer

    scoring = getattr(part, "scoring", None)
    if scoring is None or not is_router(part):
        return []
    if isinstance(scoring, str) or callable(scoring):
        part.scoring = get_scorer(scoring)
        return [part.scoring]
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    part.scoring = {name: get_scorer(scorer) for name, scorer in named.items()}
    return list(part.scoring.values())


def complete_requests(wrapper: BaseEstimator) -> None:
    """In a clone, request the groups and weights wherever the user has left that open."""
    is_on = routing_is_on()
    for part in parts(wrapper, frozen=False):
        for owner in (part, *_scorers(part)):
            for method in ("fit", "transform", "score"):
                stated = _stated_requests(owner, method)
                requests = dict(stated) if is_on else dict.fromkeys(stated)
                requests |= {
                    x: True for x in (GROUPS, WEIGHT) if requests.get(x, 0) in (None, WARN)
                }
                if GROUPS in requests and getattr(owner, "sensitive_columns", None) is not None:
                    requests[GROUPS] = False
                if requests != stated and hasattr(owner, f"set_{method}_request"):
                    with config_context(enable_metadata_routing=True):
                        getattr(owner, f"set_{method}_request")(**requests)


def routed_arguments(
    wrapper: BaseEstimator, method: str, weight: np.ndarray | None, groups: GroupData | None
) -> dict[str, Any]:
    """The groups and weights that something inside the wrapper has requested."""
    names = get_routing_for_object(wrapper).consumes(method, (GROUPS, WEIGHT))
    return keyword_arguments({name: name for name in names}, weight, groups)
