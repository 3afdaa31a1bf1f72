"""From the arguments of ``fairness_frontier`` and ``compare`` to each method's frontier."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import clone
from sklearn.base import BaseEstimator

from ...data.columns import Column, Label, n_rows
from ...data.groups import GroupSize
from ...data.partition import Partition
from ...data.probabilities import EstimatedPartition
from ...data.tables import GroupData, Table
from ...foreign.measuring import (
    DEFAULT_RULES,
    attribute_columns,
)
from ...foreign.reading import needs_group
from ...foreign.structure import with_parameter
from ...parity.criteria import Criterion
from ...parity.cutoffs import Cutoffs
from ...parity.policy import Constraints
from ...parity.requirement import Parity
from ...parity.uncertainty import squared_weights, tail_of
from ...utils.notices import Notice, warn
from ...utils.parameters import Seed, check_integer
from ..records import Record, provenance, storable
from .candidates import Candidates
from .constant import CONSTANT, RANDOM
from .cross_validation import Folds, distinct_share, make_splits
from .frontier import Frontier
from .matching import strays
from .measures import Measures, Trial
from .policy_view import view
from .redaction import Redactor
from .running import run_methods
from .scoring import Scoring
from .standard import Standard
from .trials import Method, detached, with_default_sweep


@dataclass(repr=False, eq=False)
class Study:
    """Checked rows, splits and settings, for any methods. ``fairness_frontier`` has the options."""

    estimators: Sequence[BaseEstimator]
    swept: Sequence[str | None]
    X: Table
    y: Column
    _: KW_ONLY
    sensitive_features: GroupData | None = None
    n_points: int = 20
    cv: Folds = 5
    criterion: Criterion | None = None
    constraints: Constraints = None
    scoring: Scoring = None
    sample_weight: ArrayLike | None = None
    weights_are_counts: bool = False
    pos_label: Label = None
    favorable_label: Label = None
    intersectional: bool | None = None
    missing_groups: str | None = None
    min_group_size: GroupSize = None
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
        self.standard = Standard.read(self.estimators, self.swept, vars(self))
        self.rows = rows = self.standard.rows
        self._has_squares = squared_weights(rows.weight, self.weights_are_counts) is not None
        self._attribute, self._redactor = attribute_columns(rows), Redactor(rows)
        self.splits, cv = make_splits(self.cv, rows, n_rows(self.X), self.random_state)
        self._distinct_share = distinct_share(self.splits, len(rows))
        self.settings = {
            **self.standard.settings(),
            "weights_are_counts": bool(self.weights_are_counts),
            "cv": cv,
            "random_state": storable(self.random_state),
            "confidence": float(self.confidence),
            **provenance(self.estimators),
        }
        requirements, scorers = self.standard.requirements, self.standard.scorers
        self._measures = Measures(
            {name: scorer for name, scorer in scorers.items() if callable(scorer)},
            next(iter(scorers)),
            bool(self.return_train_score),
            Cutoffs() if requirements is None else requirements.cutoffs,
        )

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

    def run(self, methods: Sequence[Method]) -> dict[str, Frontier]:
        """The methods' frontiers, and last that of the best constant."""
        constant = self.standard.constant()
        results, notices = run_methods(
            [*methods, constant], self.rows, self.splits, self._measures, self.n_jobs, self.progress
        )
        for category, message in {k: x for each in notices[:-1] for k, x in each.items()}.values():
            warn(message, category)
        self._report_failures(methods, results[:-1])
        both = view(self._record(constant, results[-1], []))
        at = int(np.nan_to_num(both.scores(), nan=-np.inf).argmax())
        levels = {name: float(np.fmax.reduce(both.scores(name))) for name in self.standard.scorers}
        best = with_parameter(constant.estimator, constant.param_name, constant.values[at])
        methods, results[-1] = [*methods, Method(constant.name, best)], [results[-1][at]]
        gaps = self.standard.gaps(methods)
        frontiers = {}
        for method, candidates, raised, gap in zip(methods, results, notices, gaps, strict=True):
            record = self._record(method, candidates, raised.values())
            record["gap"] = gap if gap != "ratio" or both.has_ratio else "difference"
            record["constant"] = constant.name, levels
            self._check_selection_rate(view(record))
            # A clone, so that later changes to the user's estimator do not reach select.
            own = replace(method, estimator=clone(method.estimator, safe=False))
            frontiers[method.name] = Frontier(record, (own, self.rows))
        return frontiers

    def _report_failures(self, methods: Sequence[Method], results: list[list[list[Trial]]]) -> None:
        """Raises only if nothing could be fitted; other failures are recorded, with a warning."""
        outcomes = [
            (method.name, _first_error(trials))
            for method, candidates in zip(methods, results, strict=True)
            for trials in candidates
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

    def _check_selection_rate(self, candidates: Candidates) -> None:
        if (astray := strays(candidates)).any():
            note = (
                f"{astray.sum()} of {len(astray)} candidates of {candidates.record['name']!r} "
                f"select far from {self.standard.selection_rate:g} of the held-out rows, so their "
                "scores are not like for like. To cut any model at that rate, wrap it in "
                "ColumnDropClassifier(model, n_dropped=0, selection_rate=...)."
            )
            candidates.record["warnings"].append(note)
            warn(note)

    def _record(
        self, method: Method, candidates: list[list[Trial]], notices: Iterable[Notice]
    ) -> Record:
        notes = [text for category, text in notices if issubclass(category, UserWarning)]
        rows, standard = self.rows, self.standard
        partitions, errors = rows.partitions, [_first_error(c) for c in candidates]
        shape = (len(candidates), len(self.splits), sum(p.n_groups for p in partitions) + 1, 4)
        keys = ["test"] + ["train"] * bool(self.return_train_score)
        keys += ["squares"] * self._has_squares
        tables = {key: np.full(shape, np.nan) for key in keys}
        probabilities = np.full(shape[:2], np.nan)
        scores = {name: probabilities.copy() for name in self._measures.scorers}
        for point, (trials, error) in enumerate(zip(candidates, errors, strict=True)):
            if error is None:
                for name, values in scores.items():
                    values[point] = [trial.scores[name] for trial in trials]
                probabilities[point] = [trial.mean_probability for trial in trials]
                for key in keys:
                    tables[key][point] = [trial.tables[key] for trial in trials]
        record = {
            "name": method.name,
            "estimator": " ".join(storable(repr(method.estimator)).split()),
            "param_name": method.param_name,
            "values": [_value(value, point) for point, value in enumerate(method.values)],
            "values_are_exact": all(_is_plain(value) for value in method.values),
            "needs_group": method.name not in (CONSTANT, RANDOM)
            and needs_group(method.estimator, self._attribute),
            "partitions": [(_title(p), [storable(x) for x in p.labels]) for p in partitions],
            "tables": tables,
            "scores": standard.scorers | scores,
            "favours_positive": standard.favours_positive,
            "probabilities": probabilities,
            "costs": standard.costs and (standard.costs.threshold, standard.costs.class_weights),
            "seconds": np.array([[trial.seconds for trial in trials] for trials in candidates]),
            "errors": ["" if error is None else self._redactor.error(error) for error in errors],
            "warnings": [self._redactor.line(note, own_figures=True) for note in notes],
            "distinct_share": self._distinct_share,
            "n_tested": self._distinct_share * sum(len(test) for _, test in self.splits),
            "test_over_train": float(np.mean([len(b) / len(a) for a, b in self.splits])),
            "settings": self.settings,
        }
        if all(map(_is_policy, method.values)):
            record |= {"policies": list(method.values), "values_are_exact": True}
        if standard.requirements is not None:
            parts = [key for key in keys if key != "squares"]
            by_cutoff = {key: self._by_cutoff(key, tables[key], candidates) for key in parts}
            record["requirements"] = standard.requirements.records(Candidates(record), by_cutoff)
        return record

    def _by_cutoff(self, key: str, tables: np.ndarray, candidates: list[list[Trial]]) -> np.ndarray:
        """The decisions' tables, and on a third axis after them those of the further cut-offs."""
        stacked = np.repeat(tables[:, :, None], len(self._measures.cutoffs), axis=2)
        for point, trials in enumerate(candidates):
            if self._measures.cutoffs.shares and _first_error(trials) is None:
                stacked[point, :, 1:] = [trial.further[key] for trial in trials]
        return stacked


def _title(partition: Partition) -> str:
    if isinstance(partition, EstimatedPartition):
        return f"{partition.name} ({partition.estimate})"
    return partition.name


def _is_policy(value: Any) -> bool:
    return isinstance(value, list | tuple) and {type(x) for x in value} == {Parity}


def _first_error(trials: list[Trial]) -> Exception | None:
    return next((trial.error for trial in trials if trial.error is not None), None)


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.items()))
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.number | np.bool_)


def _value(value: Any, point: int) -> Any:
    if _is_policy(value):
        return ", ".join(f"{limit:.4g}" for x in value for limit in x.bound.stated.values())
    if _is_plain(value):
        return value.item() if isinstance(value, np.generic) else value
    has_repr = type(value).__repr__ is not object.__repr__
    return repr(value) if has_repr else f"{type(value).__name__} #{point}"
