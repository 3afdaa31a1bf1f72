"""Fitting and counting: every candidate of every method on every split."""

import pickle
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from sklearn import clone, config_context
from sklearn.base import BaseEstimator

from ...base.learner import Learner
from ...base.sweeps import Sweepable, fit_each
from ...data.sample import Sample
from ...data.tables import Table
from ...foreign.calls import (
    fit_model,
    fit_transformers,
    transform,
)
from ...foreign.requests import fit_arguments
from ...foreign.structure import is_frozen, named_steps, parts, steps_of, with_parameter
from ...utils.notices import Notice, collecting
from .constant import ConstantClassifier
from .cross_validation import Split
from .measures import Measures, Trial


def detached(error: Exception) -> Exception:
    """A copy that a worker can send back, without the frames that hold a split's rows."""
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.__traceback__ = copy.__context__ = None  # Dask teaches pickle to bring frames along
    copy.__cause__ = RuntimeError("".join(traceback.format_exception(error)))
    return copy


@dataclass(frozen=True)
class Method:
    """An estimator and the values to try for one parameter. No ``param_name`` means one point."""

    name: str
    estimator: BaseEstimator
    param_name: str | None = None
    values: Sequence[Any] = (None,)
    error: Exception | None = None

    @property
    def last_step_parameter(self) -> str | None:
        """The swept parameter's name within the last step, if that is where it belongs."""
        prefix = named_steps(self.estimator)[-1][0]
        name = self.param_name or ""
        return name.removeprefix(prefix) if name and name.startswith(prefix) else None

    @property
    def is_path(self) -> bool:
        last = steps_of(self.estimator)[-1]
        return _can_sweep(last) and self.last_step_parameter in last.sweep_parameters

    @property
    def shares_work(self) -> bool:
        """Whether the candidates of one split are cheaper together than apart."""
        has_transformers = len(steps_of(self.estimator)) > 1
        if isinstance(self.estimator, ConstantClassifier):  # taking the rows is all its work
            return True
        return self.is_path or (has_transformers and self.last_step_parameter is not None)


def _can_sweep(estimator: BaseEstimator) -> bool:
    return isinstance(estimator, Sweepable) and not is_frozen(estimator)


def _on_share(method: Method, share: float) -> Method:
    """For a fit on this share of the rows, which should bound the groups that a full fit does."""
    estimator = clone(method.estimator, safe=False)
    for part in parts(estimator, frozen=False):
        if isinstance(part, Learner) and isinstance(
            getattr(part, "min_group_size", None), Integral
        ):
            part.min_group_size = int(part.min_group_size * share)
    return replace(method, estimator=estimator)


def with_default_sweep(method: Method, rows: Sample, split: Split, n_points: int) -> Method:
    """Ask the estimator, or its last step that can say, what to sweep. It sees no test row."""
    estimator = _on_share(method, len(split[0]) / len(rows)).estimator
    prefixes, steps = zip(*named_steps(estimator), strict=True)
    able = [at for at, x in enumerate(steps) if _can_sweep(x)]
    if not able:
        return method
    step, train = steps[able[-1]], rows.take(split[0])
    weight = train.weight
    X = fit_transformers(steps[: able[-1]], train.X, train.y, weight, train.groups)
    with collecting():  # the candidates' own fits raise these warnings again
        prepared = step.prepare(X, train.y, **fit_arguments(step, weight, train.groups))
        sweep = step.default_sweep(prepared, n_points)
    if sweep is None:
        return method
    return replace(method, param_name=prefixes[able[-1]] + sweep[0], values=list(sweep[1]))


def _fit_apart(method: Method, X: Table, train: Sample) -> Iterator[Any]:
    for value in method.values:
        try:
            candidate = with_parameter(method.estimator, method.param_name, value)
            yield fit_model(candidate, X, train.y, train.weight, train.groups)
        except Exception as error:
            yield error


def _trials(method: Method, train: Sample, test: Sample, measures: Measures) -> list[Trial]:
    started, X, weight = time.perf_counter(), train.X, train.weight
    transformers: list[Any] = []
    if method.shares_work:
        *transformers, last = steps_of(clone(method.estimator, safe=False))
        X = fit_transformers(transformers, X, train.y, weight, train.groups)
        method = replace(method, estimator=last, param_name=method.last_step_parameter)
    shared_seconds = (time.perf_counter() - started) / len(method.values)
    if is_path := method.is_path:
        arguments = fit_arguments(method.estimator, weight, train.groups)
        fits = fit_each(
            method.estimator, str(method.param_name), method.values, X, train.y, **arguments
        )
    else:
        fits = _fit_apart(method, X, train)
    subsets = {"test": test, "train": train} if measures.on_train else {"test": test}
    inputs = {key: transform(transformers, r.X, r.groups) for key, r in subsets.items()}
    trials, needs_encoding = [], is_path
    started = time.perf_counter()
    for model in fits:
        seconds = time.perf_counter() - started + shared_seconds
        try:
            if isinstance(model, Exception):
                trial = Trial(detached(model))
            else:
                if needs_encoding:
                    inputs, needs_encoding = {k: model.encode(x) for k, x in inputs.items()}, False
                trial = measures.of(model, inputs, subsets)
        except Exception as error:
            trial = Trial(detached(error))
        del model  # an error's traceback can lead back to this frame, and the cycle holds the rows
        trials.append(replace(trial, seconds=seconds))
        started = time.perf_counter()
    return trials


def run_task(
    method: Method,
    rows: Sample,
    split: Split,
    measures: Measures,
    config: dict[str, Any],
) -> tuple[list[Trial], list[Notice]]:
    """A worker's job: the method's trials on one split, and fairtrain's warnings in them."""
    if method.error is not None:
        return [Trial(method.error)], []
    with config_context(**config), collecting() as caught:
        try:
            method = _on_share(method, len(split[0]) / len(rows))
            trials = _trials(method, rows.take(split[0]), rows.take(split[1]), measures)
        except Exception as error:
            trials = [Trial(detached(error))] * len(method.values)
    return trials, caught
