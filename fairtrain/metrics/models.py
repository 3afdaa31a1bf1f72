"""Calling any estimator, ours or not: where its settings are, and which calls need the groups.

Pipelines are walked step by step, so that a sweep can share their transformers. scikit-learn's
other wrappers pass the groups and weights on by its metadata routing, switched on for that call.
An estimator gets what its signature names, unless the user has routing on and has asked otherwise.
"""

import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import clone, config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import WARN, MetadataRouter, get_routing_for_object

from ..core.attribute import sensitive_positions
from ..core.columns import column_names, is_frame
from ..core.criteria import CRITERIA
from ..core.features import as_table, columns_at
from ..core.notices import listing

GROUPS, WEIGHT = "sensitive_features", "sample_weight"

# The parameters in which wrappers hold estimators, the deciding ones last.
_HOLDERS = (
    *("param_grid", "param_distributions", "remainder", "transformers", "transformer_list"),
    *("estimators", "estimator", "final_estimator", "steps"),
)


def is_frozen(estimator: Any) -> bool:
    """Whether even a clone is the user's own object, which must never be changed."""
    own_clone = getattr(type(estimator), "__sklearn_clone__", None)
    return (
        own_clone not in (None, BaseEstimator.__sklearn_clone__) and clone(estimator) is estimator
    )


def named_steps(estimator: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """Each step of nested Pipelines, with the prefix of its parameters; or the estimator alone."""
    steps = getattr(estimator, "steps", None)
    if not isinstance(steps, list) or is_frozen(estimator):
        return [(prefix, estimator)]
    # A step that resamples changes y too, which only its own kind of Pipeline knows how to do.
    if any(hasattr(step, "fit_resample") for _, step in steps):
        return [(prefix, estimator)]
    return [
        pair
        for name, step in steps
        if step is not None and not isinstance(step, str)
        for pair in named_steps(step, f"{prefix}{name}__")
    ]


def steps_of(estimator: Any) -> list[Any]:
    return [step for _, step in named_steps(estimator)]


def _estimators_in(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [found for item in items for found in _estimators_in(item)]
    return [value] if hasattr(value, "fit") and not isinstance(value, type) else []


def _wrapped(estimator: Any) -> list[Any]:
    if isinstance(estimator, FrozenEstimator):  # it would show its model's attributes as its own
        return [estimator.estimator]
    return _estimators_in([getattr(estimator, name, None) for name in _HOLDERS])[::-1]


def parts(estimator: Any, *, frozen: bool = True) -> Iterator[Any]:
    """The estimator and all that it wraps, the deciding ones first; with or without the frozen."""
    if frozen or not is_frozen(estimator):
        yield estimator
        for part in _wrapped(estimator):
            yield from parts(part, frozen=frozen)


def with_parameter(estimator: Any, name: str | None, value: Any) -> Any:
    """An unfitted copy of any estimator, with this parameter set unless ``name`` is None."""
    estimator = clone(estimator, safe=False)
    if name is None:
        return estimator
    nested = estimator.get_params() if hasattr(estimator, "get_params") else {}
    owners = [estimator, *(part for at, part in nested.items() if name.startswith(f"{at}__"))]
    if any(map(is_frozen, owners)):
        raise ValueError(
            f"{name!r} belongs to a frozen estimator, which is never changed or refitted. Sweep "
            "a parameter outside it, or pass the estimator without freezing it."
        )
    value = clone(value, safe=False)
    if hasattr(estimator, "set_params"):
        estimator.set_params(**{name: value})
    else:
        getattr(estimator, name)  # a misspelt name must not pass in silence
        setattr(estimator, name, value)
    return estimator


def setting(estimator: Any, name: str, y: Any = None) -> Any:
    """The value that the estimator, or one inside it, gives a parameter; None if none does.

    ``y`` supplies the labels for the ``pos_label`` of an ensemble that is not fitted yet.
    """
    value = getattr(estimator, name, None)
    # Trees have a criterion too, of another kind.
    is_foreign = name == "criterion" and not (
        isinstance(value, list | tuple) or (isinstance(value, str) and value in CRITERIA)
    )
    if value is not None and not is_foreign:
        return value
    inner = (setting(part, name, y) for part in _wrapped(estimator))
    value = next((found for found in inner if found is not None), None)
    # Voting and stacking train their members on the labels' positions.
    if name == "pos_label" and value in (0, 1) and hasattr(type(estimator), "named_estimators"):
        labels = getattr(estimator, "classes_", y)
        return None if labels is None else np.unique(labels).tolist()[int(value)]
    return value


def _names_columns_of_x(estimator: Any) -> bool:
    """Whether ``sensitive_columns`` is set on a part that gets X as it is."""
    if isinstance(estimator, FrozenEstimator):
        return _names_columns_of_x(estimator.estimator)
    if getattr(estimator, "sensitive_columns", None) is not None:
        return True
    if hasattr(estimator, "remainder"):
        return False
    inner = _wrapped(estimator)
    return any(map(_names_columns_of_x, inner[-1:] if hasattr(estimator, "steps") else inner))


def named_groups(estimator: Any, X: Any) -> Any:
    """The columns of X that the estimator's ``sensitive_columns`` names, or None."""
    named = setting(estimator, "sensitive_columns")
    if named is None:
        return None
    X = as_table(X)
    if not _names_columns_of_x(estimator):
        wanted = [named] if np.isscalar(named) else list(named)
        if not is_frame(X) or not set(wanted) <= set(column_names(X)):
            raise ValueError(
                f"sensitive_columns={named!r} refers to the output of an earlier Pipeline step, "
                "and X has no columns of that name. Pass the groups as sensitive_features too."
            )
    return columns_at(X, sensitive_positions(X, named))


@functools.lru_cache(maxsize=256)
def _parameters(function: Any) -> tuple[frozenset[str], bool]:
    found = inspect.signature(function).parameters
    return frozenset(found), any(p.kind is p.VAR_KEYWORD for p in found.values())


def _signature(step: Any, method: str) -> tuple[frozenset[str], bool]:
    """The names that a method takes, and whether it takes any others."""
    bound = getattr(step, method, None)
    if inspect.ismethod(bound):
        return _parameters(bound.__func__)
    # Anything else may hold on to a model or its rows, so it stays out of the cache.
    return _parameters.__wrapped__(bound) if bound else (frozenset(), False)


def takes(step: Any, method: str, name: str) -> bool:
    return name in _signature(step, method)[0]


def takes_weights(step: Any) -> bool:
    """Voting and stacking name no ``sample_weight``, but pass it to their estimators."""
    return takes(step, "fit", WEIGHT) or hasattr(step, "named_estimators")


def _routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _is_router(part: Any) -> bool:
    try:
        return isinstance(get_routing_for_object(part), MetadataRouter)
    except NotImplementedError:  # AdaBoost, and any wrapper around it
        return False


def _stated_requests(part: Any, method: str) -> dict[str, Any]:
    """scikit-learn's record of what the method asks for itself, and not for those it wraps."""
    reads = BaseEstimator.get_metadata_routing
    request = reads(part) if isinstance(part, BaseEstimator) else get_routing_for_object(part)
    return dict(getattr(getattr(request, method, None), "requests", {}))


def _sources(part: Any, method: str) -> dict[str, str]:
    """For each keyword of the method that is to get the groups or the weights, which of them."""
    named, takes_any = _signature(part, method)
    sources = {name: name for name in (GROUPS, WEIGHT) if name in named}
    if takes_any and method == "fit":
        sources |= _passed_on(part)
    return _as_requested(sources, part, method)


def _as_requested(sources: dict[str, str], part: Any, method: str) -> dict[str, str]:
    for keyword, request in _stated_requests(part, method).items() if _routing_is_on() else ():
        if request not in (None, WARN):
            sources[keyword] = keyword if request is True else request
    wanted = (GROUPS, WEIGHT) if getattr(part, "sensitive_columns", None) is None else (WEIGHT,)
    return {keyword: source for keyword, source in sources.items() if source in wanted}


def _passed_on(part: Any) -> dict[str, str]:
    """What a ``fit`` that takes any keyword hands to its estimators without routing."""
    if any(kind.__module__.startswith("fairlearn.") for kind in type(part).__mro__):
        return {GROUPS: GROUPS}
    if takes_weights(part) and not takes(part, "fit", WEIGHT):
        return {WEIGHT: WEIGHT}
    if isinstance(getattr(part, "steps", None), list):
        steps = [(at, _sources(step, "fit")) for at, step in part.steps if not is_frozen(step)]
        return {f"{at}__{key}": name for at, sources in steps for key, name in sources.items()}
    inner = getattr(part, "estimator", None)
    return {} if inner is None or is_frozen(inner) else _sources(inner, "fit")


def _arguments(sources: dict[str, str], weight: Any, groups: Any) -> dict[str, Any]:
    given = {GROUPS: groups, WEIGHT: weight}
    return {keyword: given[name] for keyword, name in sources.items() if given[name] is not None}


def fit_arguments(step: Any, weight: Any, groups: Any) -> dict[str, Any]:
    """The keywords for a ``fit`` that is called without routing."""
    return _arguments(_sources(step, "fit"), weight, groups)


def scorer_arguments(scorer: Any, weight: Any, groups: Any) -> dict[str, Any]:
    """A scorer gets the weights even if it names none, so that it cannot ignore them unnoticed."""
    sources = {WEIGHT: WEIGHT} | _sources(scorer, "__call__")
    return _arguments(_as_requested(sources, scorer, "score"), weight, groups)


def _can_route(step: Any) -> bool:
    """Whether this is a wrapper whose routing reaches every ``fit`` inside it."""
    if not _wrapped(step) or not _is_router(step):
        return False
    inner = [(part, _sources(part, "fit")) for part in parts(step, frozen=False)][1:]
    # Bagging draws its samples by the weights, also for an estimator that takes none.
    if takes(step, "fit", WEIGHT) and not any(x or takes(part, "fit", WEIGHT) for part, x in inner):
        return False
    return all(
        _is_router(part) or set(x) <= set(_stated_requests(part, "fit")) for part, x in inner
    )


def _scorers(part: Any) -> list[Any]:
    """A search's scorers, with names replaced by objects, since only those can hold a request."""
    from sklearn.metrics import get_scorer

    scoring = getattr(part, "scoring", None)
    if scoring is None or not _is_router(part):
        return []
    if isinstance(scoring, str) or callable(scoring):
        part.scoring = get_scorer(scoring)
        return [part.scoring]
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    part.scoring = {name: get_scorer(scorer) for name, scorer in named.items()}
    return list(part.scoring.values())


def _complete_requests(wrapper: Any) -> None:
    """In a clone, request the groups and weights wherever the user has left that open."""
    is_on = _routing_is_on()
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


def _routed(wrapper: Any, method: str, weight: Any, groups: Any) -> dict[str, Any]:
    """The groups and weights that something inside the wrapper has requested."""
    names = get_routing_for_object(wrapper).consumes(method, (GROUPS, WEIGHT))
    return _arguments({name: name for name in names}, weight, groups)


def _fit(step: Any, method: str, X: Any, y: Any, weight: Any, groups: Any) -> Any:
    """Call a clone's ``fit`` or ``fit_transform``."""
    if is_frozen(step):
        return getattr(step, method)(X, y)
    if _can_route(step):
        _complete_requests(step)
        arguments = _routed(step, "fit", weight, groups)
        routing = bool(arguments) or _routing_is_on()
    else:
        arguments = fit_arguments(step, weight, groups)
        is_wrapper = hasattr(step, "estimator") or _wrapped(step) or _is_router(step)
        routing = _routing_is_on() and not (arguments and is_wrapper)
    with config_context(enable_metadata_routing=routing):
        return getattr(step, method)(X, y, **arguments)


def _check_weights_arrive(step: Any) -> None:
    """Refuse a deciding estimator that would ignore the weights without having declined them."""
    if is_frozen(step) or takes(step, "fit", WEIGHT):
        return
    if _is_router(step) and (inner := _wrapped(step)):
        for part in inner[:1] if hasattr(step, "steps") else inner:
            if hasattr(part, "predict"):
                _check_weights_arrive(part)
    elif WEIGHT not in _sources(step, "fit").values():
        raise ValueError(f"{type(step).__name__}.fit does not take sample_weight.")


class _KeptRows(ClassifierMixin, BaseEstimator):
    def fit(self, X: Any, y: Any, **_: Any) -> "_KeptRows":
        self.rows_ = X, y
        return self


def _fit_stack(stack: Any, X: Any, y: Any, weight: Any, groups: Any) -> None:
    """Stacking hands its final estimator whatever the members requested, so fit that one here."""
    from sklearn.linear_model import LogisticRegression

    final, stack.final_estimator = stack.final_estimator, _KeptRows()
    _fit(stack, "fit", X, y, weight, groups)
    (X, y), stack.final_estimator = stack.final_estimator_.rows_, final
    final = LogisticRegression() if final is None else clone(final)
    stack.final_estimator_ = fit_model(final, X, y, weight, groups)


def fit_transformers(steps: Sequence[Any], X: Any, y: Any, weight: Any, groups: Any) -> Any:
    """Fit the steps in place, and return the training rows as the next step sees them."""
    for step in steps:
        # fit_transform may differ from transform on purpose, as TargetEncoder's does.
        if hasattr(step, "fit_transform") and GROUPS not in _sources(step, "transform").values():
            X = _fit(step, "fit_transform", X, y, weight, groups)
        else:
            _fit(step, "fit", X, y, weight, groups)
            X = call(step, "transform", X, groups)
    return X


def fit_model(estimator: Any, X: Any, y: Any, weight: Any, groups: Any) -> Any:
    """Fit a clone in place, giving the groups and weights to the parts that take them."""
    *transformers, last = steps_of(estimator)
    if weight is not None:
        _check_weights_arrive(last)
    X = fit_transformers(transformers, X, y, weight, groups)
    if isinstance(last, ClassifierMixin) and hasattr(last, "stack_method"):
        _fit_stack(last, X, y, weight, groups)
    else:
        _fit(last, "fit", X, y, weight, groups)
    return estimator


def call(model: Any, method: str, X: Any, groups: Any) -> Any:
    step, X = last_step(model, X, groups)
    if method == "transform" and _wrapped(step) and _is_router(step):
        routed = _routed(step, method, None, groups)
        with config_context(enable_metadata_routing=bool(routed) or _routing_is_on()):
            return step.transform(X, **routed)
    arguments = _arguments(_sources(step, method), None, groups)
    if takes(step, method, "random_state") and getattr(step, "random_state", None) is None:
        arguments["random_state"] = 0
    return getattr(step, method)(X, **arguments)


def transform(steps: Sequence[Any], X: Any, groups: Any) -> Any:
    for step in steps:
        X = call(step, "transform", X, groups)
    return X


def last_step(model: Any, X: Any, groups: Any) -> tuple[Any, Any]:
    """The step of a fitted model that decides, and the rows as it sees them."""
    *transformers, last = steps_of(model)
    X = transform(transformers, X, groups)
    if isinstance(last, FrozenEstimator):
        return last_step(last.estimator, X, groups)
    is_search = hasattr(last, "best_estimator_") and hasattr(last, "cv_results_")
    return last_step(last.best_estimator_, X, groups) if is_search else (last, X)


def decide(model: Any, X: Any, groups: Any, classes: Sequence[Any], pos_label: Any) -> np.ndarray:
    """Whether each row is given ``pos_label``; for a randomised model, the probability of that."""
    step, X = last_step(model, X, groups)
    if hasattr(step, "_expected_decisions"):
        second = np.asarray(call(step, "_expected_decisions", X, groups), dtype=float)
    elif hasattr(step, "_pmf_predict"):  # fairlearn's randomised classifiers
        second = np.asarray(call(step, "_pmf_predict", X, groups), dtype=float)[:, 1]
    else:
        predicted = np.ravel(call(step, "predict", X, groups))
        first, second = predicted == classes[0], predicted == classes[1]
        if not (first | second).all():
            raise ValueError(
                f"{type(step).__name__}.predict returned values other than the labels "
                f"{listing(classes)}; a classifier's decisions are needed."
            )
        return second if pos_label == classes[1] else first
    return second if pos_label == classes[1] else 1 - second


def needs_group(estimator: Any, columns_in_x: Sequence[tuple[Any, int]] = ()) -> bool:
    """Whether a decision needs the person's group, as an argument or as one of these columns."""
    for part in parts(estimator):
        sources = [*_sources(part, "predict").values(), *_sources(part, "transform").values()]
        by_signature = takes(part, "predict", GROUPS) or takes(part, "transform", GROUPS)
        if getattr(part, "needs_group_to_decide", by_signature or GROUPS in sources):
            return True
    return any(_reads_column(estimator, *column) for column in columns_in_x)


def _reads_column(estimator: Any, name: Any, position: int) -> bool:
    """True unless the estimator is known to drop this sensitive column of X."""
    if isinstance(estimator, str):
        return estimator != "drop"
    if isinstance(estimator, FrozenEstimator):
        return _reads_column(estimator.estimator, name, position)
    if hasattr(estimator, "use_sensitive_columns"):
        return bool(estimator.use_sensitive_columns)
    if getattr(estimator, "sensitive_columns", None) is not None:
        return False
    if hasattr(estimator, "steps"):
        steps = _estimators_in(estimator.steps)
        # After the first step, the column is still itself only for a step that names it.
        naming = [
            x for x in steps[1:] if name in np.ravel(setting(x, "sensitive_columns")).tolist()
        ]
        return all(_reads_column(step, name, position) for step in steps[:1] + naming)
    if hasattr(estimator, "remainder"):
        # A ColumnTransformer. A mask, a slice or a function may pick any column.
        inner, is_left = [], True
        for _, step, columns in estimator.transformers:
            listed = np.ravel(columns).tolist()
            is_plain = all(type(x) is str or (type(x) is int and x >= 0) for x in listed)
            is_chosen = is_plain and (name in listed or position in listed)
            inner += [step] * (is_chosen or not is_plain)
            is_left &= not is_chosen
        inner += [estimator.remainder] * is_left
    elif members := getattr(estimator, "transformer_list", getattr(estimator, "estimators", None)):
        inner = [member for _, member in members] if _is_router(estimator) else ["passthrough"]
        inner += [estimator.final_estimator] if getattr(estimator, "passthrough", False) else []
    elif _wrapped(estimator) and not hasattr(estimator, "get_support"):  # a selector keeps columns
        inner = [estimator.estimator] if hasattr(estimator, "estimator") else ["passthrough"]
    else:
        return True
    return any(_reads_column(part, name, position) for part in inner)
