"""Fitting and counting: every candidate of every method on every split."""

import pickle
import re
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn import clone, config_context, get_config

from ..core.notices import Notice, collecting, progress_bar, warn
from ..metrics import models
from ..metrics.rows import Rows
from .scoring import apply_scorer
from .splits import Split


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
    estimator: Any
    param_name: str | None = None
    values: Sequence[Any] = (None,)
    error: Exception | None = None

    @property
    def last_step_parameter(self) -> str | None:
        """The swept parameter's name within the last step, if that is where it belongs."""
        prefix = models.named_steps(self.estimator)[-1][0]
        name = self.param_name or ""
        return name.removeprefix(prefix) if name and name.startswith(prefix) else None

    @property
    def is_path(self) -> bool:
        last = models.steps_of(self.estimator)[-1]
        return self.last_step_parameter in getattr(last, "_path_parameters", ())

    @property
    def shares_work(self) -> bool:
        """Whether the candidates of one split are cheaper together than apart."""
        has_transformers = len(models.steps_of(self.estimator)) > 1
        return self.is_path or (has_transformers and self.last_step_parameter is not None)


@dataclass
class Trial:
    """One candidate on one split. The tables are those of ``Rows.count``."""

    error: Exception | None = None
    seconds: float = np.nan
    score: float = np.nan
    tables: dict[str, np.ndarray] = field(default_factory=dict)


def with_default_sweep(method: Method, rows: Rows, split: Split, n_points: int) -> Method:
    """Ask the estimator, or its last step that can say, what to sweep. It sees no test row."""
    prefixes, steps = zip(*models.named_steps(clone(method.estimator, safe=False)), strict=True)
    able = [at for at, x in enumerate(steps) if hasattr(x, "_sweep") and not models.is_frozen(x)]
    if not able:
        return method
    step, train = steps[able[-1]], rows.take(split[0])
    weight = train.targets.weight
    X = models.fit_transformers(steps[: able[-1]], train.X, train.y, weight, train.groups)
    with collecting():  # the candidates' own fits raise these warnings again
        sweep = step._sweep(
            X, train.y, n_points, **models.fit_arguments(step, weight, train.groups)
        )
    if sweep is None:
        return method
    return replace(method, param_name=prefixes[able[-1]] + sweep[0], values=list(sweep[1]))


def _fit_each(method: Method, X: Any, train: Rows) -> Iterator[Any]:
    for value in method.values:
        try:
            candidate = models.with_parameter(method.estimator, method.param_name, value)
            yield models.fit_model(candidate, X, train.y, train.targets.weight, train.groups)
        except Exception as error:
            yield error


def _measure(model: Any, inputs: dict[str, Any], parts: dict[str, Rows], scorer: Any) -> Trial:
    """``inputs`` holds each part's features as the model takes them."""
    trial = Trial()
    for key, rows in parts.items():
        decided = models.decide(model, inputs[key], rows.groups, rows.classes, rows.pos_label)
        trial.tables[key] = rows.count(decided, rows.targets.weight)
        if key == "test" and rows.targets.weight is not None:
            trial.tables["squares"] = rows.count(decided, rows.targets.weight**2)
    if scorer is not None:
        trial.score = apply_scorer(scorer, model, inputs["test"], parts["test"])
    return trial


def _trials(method: Method, train: Rows, test: Rows, scorer: Any, on_train: bool) -> list[Trial]:
    started, X, weight = time.perf_counter(), train.X, train.targets.weight
    transformers: list[Any] = []
    if method.shares_work:
        *transformers, last = models.steps_of(clone(method.estimator, safe=False))
        X = models.fit_transformers(transformers, X, train.y, weight, train.groups)
        method = replace(method, estimator=last, param_name=method.last_step_parameter)
    shared_seconds = (time.perf_counter() - started) / len(method.values)
    if is_path := method.is_path:
        arguments = models.fit_arguments(method.estimator, weight, train.groups)
        fits = method.estimator._fit_path(X, train.y, method.param_name, method.values, **arguments)
    else:
        fits = _fit_each(method, X, train)
    parts = {"test": test, "train": train} if on_train else {"test": test}
    inputs = {key: models.transform(transformers, r.X, r.groups) for key, r in parts.items()}
    trials, needs_encoding = [], is_path
    started = time.perf_counter()
    for model in fits:
        seconds = time.perf_counter() - started + shared_seconds
        try:
            if isinstance(model, Exception):
                trial = Trial(detached(model))
            else:
                if needs_encoding:
                    inputs, needs_encoding = {k: model._encode(x) for k, x in inputs.items()}, False
                trial = _measure(model, inputs, parts, scorer)
        except Exception as error:
            trial = Trial(detached(error))
        del model  # an error's traceback can lead back to this frame, and the cycle holds the rows
        trials.append(replace(trial, seconds=seconds))
        started = time.perf_counter()
    return trials


def _run_task(
    method: Method, rows: Rows, split: Split, scorer: Any, on_train: bool, config: dict[str, Any]
) -> tuple[list[Trial], list[Notice]]:
    if method.error is not None:
        return [Trial(method.error)], []
    with config_context(**config), collecting() as caught:
        try:
            trials = _trials(method, rows.take(split[0]), rows.take(split[1]), scorer, on_train)
        except Exception as error:
            trials = [Trial(detached(error))] * len(method.values)
    return trials, caught


def _in_parallel(calls: Iterable[Any], n_jobs: int | None) -> Iterable[Any]:
    """The results in order. scikit-learn's ``Parallel`` would reset the filters in threads."""
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # this backend returns nothing until all is done
        parallel = Parallel(n_jobs)
    return parallel(calls)


def run_trials(
    methods: Sequence[Method],
    rows: Rows,
    splits: Sequence[Split],
    scorer: Any,
    *,
    on_train: bool,
    n_jobs: int | None,
    progress: bool,
) -> list[tuple[list[list[Trial]], list[str]]]:
    """For each method: its trials by candidate and split, and fairtrain's warnings in them."""
    config = get_config()  # it belongs to this thread, so the workers need a copy
    tasks = [
        (position, points, split)
        for position, method in enumerate(methods)
        for every in [range(len(method.values))]
        for points in ([every] if method.shares_work else [[point] for point in every])
        for split in splits
    ]
    trials: list[list[list[Trial]]] = [[[] for _ in method.values] for method in methods]
    raised: list[dict[str, Notice]] = [{} for _ in methods]
    calls = (
        delayed(_run_task)(
            replace(methods[m], values=[methods[m].values[p] for p in points]),
            *(rows, split, scorer, on_train, config),
        )
        for m, points, split in tasks
    )
    total = sum(len(points) for _, points, _ in tasks)
    with progress_bar(total, "Fitting", progress) as bar:
        results = _in_parallel(calls, n_jobs)
        for (m, points, _), (done, caught) in zip(tasks, results, strict=True):
            for point, trial in zip(points, done, strict=True):
                trials[m][point].append(trial)
            for category, message in caught:
                # The same warning comes with other figures from every point and split.
                raised[m].setdefault(re.sub(r"\d[\d.,e+-]*", "", message), (category, message))
            bar.update(len(points))
    for category, message in {key: w for each in raised for key, w in each.items()}.values():
        warn(message, category)
    notes = [
        [text for kind, text in each.values() if issubclass(kind, UserWarning)] for each in raised
    ]
    return list(zip(trials, notes, strict=True))
