"""From the arguments of ``fairness_frontier`` and ``compare`` to each method's frontier."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn import clone, get_config
from sklearn.base import BaseEstimator

from ...data.columns import Column, Label, n_rows
from ...data.tables import GroupData, Table
from ...foreign.measuring import (
    DEFAULT_RULES,
    attribute_columns,
    groups_of,
    measuring_rules,
    read_measured,
)
from ...foreign.reading import needs_group
from ...foreign.structure import with_parameter
from ...parity.criteria import Criterion, is_symmetric, rates_of
from ...parity.uncertainty import squared_weights, tail_of
from ...utils.notices import Notice, progress_bar, warn
from ...utils.parameters import Seed, check_integer
from ..records import Record, provenance, storable
from .candidates import CONSTANT
from .constant import ConstantClassifier
from .cross_validation import Folds, distinct_share, make_splits
from .frontier import Frontier
from .redaction import Redactor
from .scoring import BY_COST, NEEDS_POS_LABEL, Scoring, read_scoring
from .stated_costs import relative_price, shared_costs
from .trials import Method, Trial, detached, run_task, with_default_sweep


@dataclass(repr=False, eq=False)
class Study:
    """Checked rows, splits and settings, for any methods. ``fairness_frontier`` has the options."""

    estimators: Sequence[BaseEstimator]
    X: Table
    y: Column
    _: KW_ONLY
    sensitive_features: GroupData | None = None
    n_points: int = 20
    cv: Folds = 5
    criterion: Criterion | None = None
    scoring: Scoring = None
    sample_weight: ArrayLike | None = None
    weights_are_counts: bool = False
    pos_label: Label = None
    intersectional: bool | None = None
    missing_groups: str | None = None
    confidence: float = 0.95
    return_train_score: bool = False
    random_state: Seed = 0
    n_jobs: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        for estimator in self.estimators:
            if isinstance(estimator, type) or not hasattr(estimator, "fit"):
                raise ValueError(f"Expected an estimator instance; got {estimator!r}.")
        tail_of(self.confidence)
        X, y = self.X, self.y
        rules = measuring_rules(self.estimators, vars(self), y)
        groups = groups_of(self.estimators, X, self.sensitive_features)
        needed = self.scoring in NEEDS_POS_LABEL or not is_symmetric(rates_of(rules["criterion"]))
        self.rows = read_measured(
            rules, self.sample_weight, needed, X=X, y=y, sensitive_features=groups
        )
        self._has_squares = squared_weights(self.rows.weight, self.weights_are_counts) is not None
        self._attribute = attribute_columns(self.rows)
        self._redactor = Redactor(self.rows)
        self.splits, cv = make_splits(self.cv, self.rows, n_rows(X), self.random_state)
        scoring, self.scorer = read_scoring(self.scoring, self.rows.pos_label)
        self.costs = shared_costs(self.estimators, self.rows) if self.scoring is None else None
        ranking = {"scoring": scoring}
        if self.costs is not None:
            label, price = storable(self.rows.pos_label), relative_price(self.costs)
            costs = f"missing a {label!r} costs {price:.4g} times as much as deciding it wrongly"
            ranking = {"scoring": BY_COST, "costs": costs}
        self.settings = {
            **rules,
            "pos_label": storable(self.rows.pos_label) if self.rows.knows_pos_label else None,
            **ranking,
            "rows": len(self.rows),
            "weighted": self.rows.weight is not None,
            "weights_are_counts": bool(self.weights_are_counts),
            "cv": cv,
            "random_state": storable(self.random_state),
            "confidence": float(self.confidence),
            **provenance(self.estimators),
        }

    def method(
        self, name: str, estimator: BaseEstimator, param_name: str | None = None, values: Any = None
    ) -> Method:
        """What to sweep: what was asked for, completed by the estimator's default sweep."""
        check_integer("n_points", self.n_points, 2)
        method = Method(name, estimator)
        if param_name is None or values is None:
            try:
                size = self.n_points if values is None else 2  # then only the name is wanted
                method = with_default_sweep(method, self.rows, self.splits[0], size)
            except Exception as error:  # it fits a model, which may fail like any other
                return replace(method, error=detached(error))
            if values is None and param_name not in (None, method.param_name):
                raise ValueError(f"Pass the values to try for {param_name!r} too.")
            if values is None:
                return method
            if (param_name := method.param_name) is None:
                raise ValueError("Pass the name of the parameter that these values are for too.")
        if isinstance(values, str) or not np.iterable(values) or not (tried := list(values)):
            raise ValueError(f"The values to try for {param_name!r} must be a list, not empty.")
        with_parameter(estimator, param_name, tried[0])  # refuses an unknown name before any fit
        return replace(method, param_name=param_name, values=tried)

    def constant(self) -> Method:
        rows = self.rows
        is_second = rows.positive == (rows.pos_label == rows.classes[1])
        # A scorer may read probabilities, which must then be the training rows' to be held out.
        share = None if self.scorer else float(np.average(is_second, weights=rows.weight))
        price = 1.0 if self.costs is None else relative_price(self.costs)
        threshold = 1 / (1 + price**rows.sign)
        return Method(CONSTANT, ConstantClassifier(rows.classes.tolist(), share, threshold))

    def run(self, methods: Sequence[Method]) -> dict[str, Frontier]:
        """Raises only if nothing could be fitted; other failures are recorded, with a warning."""
        results, notices = self._run_tasks(methods)
        for category, message in {k: x for each in notices for k, x in each.items()}.values():
            warn(message, category)
        outcomes = [
            (method.name, _first_error(trials))
            for method, candidates in zip(methods, results, strict=True)
            for trials in candidates
            if method.name != CONSTANT
        ]
        failures = [(name, error) for name, error in outcomes if error is not None]
        if len(failures) == len(outcomes):
            error = failures[0][1]
            for rule in DEFAULT_RULES:
                if vars(self)[rule] is not None and rule in str(error):
                    error.add_note(f"This call's {rule} only measures; set the estimator's too.")
            raise error
        if failures:
            warn(
                f"{len(failures)} of {len(outcomes)} candidates failed; see the table's error "
                f"column. The first, of {failures[0][0]}: {self._redactor.error(failures[0][1])}"
            )
        frontiers = {}
        for method, candidates, raised in zip(methods, results, notices, strict=True):
            # A clone, so that later changes to the user's estimator do not reach select.
            own = replace(method, estimator=clone(method.estimator, safe=False))
            record = self._record(method, candidates, raised.values())
            frontiers[method.name] = Frontier(record, (own, self.rows))
        return frontiers

    def _run_tasks(
        self, methods: Sequence[Method]
    ) -> tuple[list[list[list[Trial]]], list[dict[str, Notice]]]:
        """For each method: its trials by candidate and split, and its distinct warnings."""
        tasks = [
            (position, points, split)
            for position, method in enumerate(methods)
            for every in [range(len(method.values))]
            for points in ([every] if method.shares_work else [[point] for point in every])
            for split in self.splits
        ]
        config = get_config()  # it belongs to this thread, so the workers need a copy
        calls = (
            delayed(run_task)(
                replace(methods[m], values=[methods[m].values[p] for p in points]),
                *(self.rows, split, self.scorer, self.return_train_score, config),
            )
            for m, points, split in tasks
        )
        try:  # scikit-learn's Parallel would reset the warning filters in threads
            parallel = Parallel(self.n_jobs, return_as="generator")
        except ValueError:  # this backend returns nothing until all is done
            parallel = Parallel(self.n_jobs)
        trials: list[list[list[Trial]]] = [[[] for _ in method.values] for method in methods]
        raised: list[dict[str, Notice]] = [{} for _ in methods]
        total = sum(len(points) for _, points, _ in tasks)
        with progress_bar(total, "Fitting", self.progress) as bar:
            for (m, points, _), (done, caught) in zip(tasks, parallel(calls), strict=True):
                for point, trial in zip(points, done, strict=True):
                    trials[m][point].append(trial)
                for category, message in caught:
                    # The same warning comes with other figures from every point and split.
                    raised[m].setdefault(re.sub(r"\d[\d.,e+-]*", "", message), (category, message))
                bar.update(len(points))
        return trials, raised

    def _record(
        self, method: Method, candidates: list[list[Trial]], notices: Iterable[Notice]
    ) -> Record:
        notes = [text for category, text in notices if issubclass(category, UserWarning)]
        rows = self.rows
        partitions, errors = rows.partitions, [_first_error(c) for c in candidates]
        shape = (len(candidates), len(self.splits), sum(p.n_groups for p in partitions) + 1, 4)
        keys = ["test"] + ["train"] * bool(self.return_train_score)
        keys += ["squares"] * self._has_squares
        tables = {key: np.full(shape, np.nan) for key in keys}
        scores, probabilities = np.full((2, *shape[:2]), np.nan)
        for point, (trials, error) in enumerate(zip(candidates, errors, strict=True)):
            if error is None:
                scores[point] = [trial.score for trial in trials]
                probabilities[point] = [trial.mean_probability for trial in trials]
                for key in keys:
                    tables[key][point] = [trial.tables[key] for trial in trials]
        return {
            "name": method.name,
            "estimator": " ".join(storable(repr(method.estimator)).split()),
            "param_name": method.param_name,
            "values": [_value(value, point) for point, value in enumerate(method.values)],
            "values_are_exact": all(_is_plain(value) for value in method.values),
            "needs_group": method.name != CONSTANT
            and needs_group(method.estimator, self._attribute),
            "partitions": [(p.name, [storable(x) for x in p.labels]) for p in partitions],
            "tables": tables,
            "scores": scores,
            "probabilities": probabilities,
            "costs": self.costs and (self.costs.threshold, self.costs.class_weights),
            "seconds": np.array([[trial.seconds for trial in trials] for trials in candidates]),
            "errors": ["" if error is None else self._redactor.error(error) for error in errors],
            "warnings": [self._redactor.line(note, own_figures=True) for note in notes],
            "distinct_share": distinct_share(self.splits, len(rows)),
            "test_over_train": float(np.mean([len(b) / len(a) for a, b in self.splits])),
            "settings": self.settings,
        }


def _first_error(trials: list[Trial]) -> Exception | None:
    return next((trial.error for trial in trials if trial.error is not None), None)


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.items()))
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.number | np.bool_)


def _value(value: Any, point: int) -> Any:
    if _is_plain(value):
        return value.item() if isinstance(value, np.generic) else value
    has_repr = type(value).__repr__ is not object.__repr__
    return repr(value) if has_repr else f"{type(value).__name__} #{point}"
