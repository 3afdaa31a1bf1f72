"""From the arguments of ``fairness_frontier`` and ``compare`` to each method's frontier."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import clone
from sklearn.base import BaseEstimator

from ...data.columns import Column, Label, n_rows
from ...data.labels import resolve_label
from ...data.tables import GroupData, Table
from ...foreign.measuring import (
    DEFAULT_RULES,
    attribute_columns,
    groups_of,
    measuring_rules,
    read_measured,
    shared_setting,
)
from ...foreign.reading import needs_group
from ...foreign.structure import with_parameter
from ...parity.criteria import Criterion, is_symmetric, rates_of
from ...parity.uncertainty import squared_weights, tail_of
from ...utils.notices import Notice, warn
from ...utils.parameters import Seed, check_integer
from ..records import Record, provenance, storable
from .candidates import Candidates
from .constant import CONSTANT, RANDOM, ConstantClassifier
from .cross_validation import Folds, distinct_share, make_splits
from .frontier import Frontier
from .matching import strays
from .redaction import Redactor
from .running import run_methods
from .scoring import BY_COST, NEEDS_POS_LABEL, OF_SELECTED, Scoring, listed, read_scorer
from .stated import relative_price, shared_costs, shared_selection_rate, stated_gap
from .trials import Measures, Method, Trial, detached, with_default_sweep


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
    scoring: Scoring = None
    sample_weight: ArrayLike | None = None
    weights_are_counts: bool = False
    pos_label: Label = None
    favorable_label: Label = None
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
        favorable = self.favorable_label
        if favorable is None:
            favorable = shared_setting(self.estimators, "favorable_label")
        self.selection_rate = shared_selection_rate(self.estimators, self.swept)
        default = "accuracy" if self.selection_rate is None else OF_SELECTED
        scorers = dict(listed(default if self.scoring is None else self.scoring))
        needed = not is_symmetric(rates_of(rules["criterion"])) or any(
            x in NEEDS_POS_LABEL or (x == OF_SELECTED and favorable is None)
            for x in scorers.values()
        )
        self.rows = read_measured(
            rules, self.sample_weight, needed, X=X, y=y, sensitive_features=groups
        )
        self.favorable = self.rows.pos_label
        if favorable is not None:
            self.favorable = resolve_label("favorable_label", favorable, self.rows.classes.tolist())
        self._has_squares = squared_weights(self.rows.weight, self.weights_are_counts) is not None
        self._attribute = attribute_columns(self.rows)
        self._redactor = Redactor(self.rows)
        self.splits, cv = make_splits(self.cv, self.rows, n_rows(X), self.random_state)
        self._distinct_share = distinct_share(self.splits, len(self.rows))
        self.scorers = {name: read_scorer(x, self.rows.pos_label) for name, x in scorers.items()}
        by_costs = self.scoring is None and self.selection_rate is None
        self.costs = shared_costs(self.estimators, self.rows) if by_costs else None
        stated = {"favorable_label": storable(favorable), "selection_rate": self.selection_rate}
        if self.costs is not None:
            label, price = storable(self.rows.pos_label), relative_price(self.costs)
            stated["costs"] = (
                f"missing a {label!r} costs {price:.4g} times as much as deciding it wrongly"
            )
            self.scorers = {BY_COST: BY_COST}
        self.settings = {
            **rules,
            "pos_label": storable(self.rows.pos_label) if self.rows.knows_pos_label else None,
            "scoring": next(iter(self.scorers)),
            **{name: value for name, value in stated.items() if value is not None},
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

    def _constant(self) -> Method:
        """Both constant decisions, the more accurate first; or a random choice at the rate."""
        rows, rate = self.rows, self.selection_rate
        model = ConstantClassifier(rows.classes.tolist())
        if rate is not None:
            chance = rate if self.favorable == rows.classes[1] else 1 - rate
            return Method(RANDOM, model.set_params(chance=chance))
        is_second = rows.positive == (rows.sign > 0)
        majority = float(np.average(is_second, weights=rows.weight) > 0.5)
        return Method(CONSTANT, model, "chance", [majority, 1 - majority])

    def run(self, methods: Sequence[Method]) -> dict[str, Frontier]:
        """The methods' frontiers, and last that of the best constant."""
        scorers = {name: x for name, x in self.scorers.items() if callable(x)}
        measures = Measures(scorers, next(iter(self.scorers)), bool(self.return_train_score))
        constant = self._constant()
        results, notices = run_methods(
            [*methods, constant], self.rows, self.splits, measures, self.n_jobs, self.progress
        )
        for category, message in {k: x for each in notices[:-1] for k, x in each.items()}.values():
            warn(message, category)
        self._report_failures(methods, results[:-1])
        both = Candidates(self._record(constant, results[-1], []))
        at = int(np.nan_to_num(both.scores(), nan=-np.inf).argmax())
        levels = {name: float(both.scores(name)[at]) for name in self.scorers}
        best = with_parameter(constant.estimator, constant.param_name, constant.values[at])
        methods, results[-1] = [*methods, Method(constant.name, best)], [results[-1][at]]
        stated = [stated_gap(method.estimator, method.param_name) for method in methods]
        agreed = "ratio" if set(stated) == {"ratio", None} else "difference"
        frontiers = {}
        for method, candidates, raised, gap in zip(methods, results, notices, stated, strict=True):
            record = self._record(method, candidates, raised.values())
            record["gap"] = (gap or agreed) if both.has_ratio else "difference"
            record["constant"] = constant.name, levels
            self._check_selection_rate(Candidates(record))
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
                f"select far from {self.selection_rate:g} of the held-out rows, so their scores "
                "are not like for like. To cut any model at that rate, wrap it in "
                "ColumnDropClassifier(model, n_dropped=0, selection_rate=...)."
            )
            candidates.record["warnings"].append(note)
            warn(note)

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
        probabilities = np.full(shape[:2], np.nan)
        scores = {name: probabilities.copy() for name, x in self.scorers.items() if callable(x)}
        for point, (trials, error) in enumerate(zip(candidates, errors, strict=True)):
            if error is None:
                for name, values in scores.items():
                    values[point] = [trial.scores[name] for trial in trials]
                probabilities[point] = [trial.mean_probability for trial in trials]
                for key in keys:
                    tables[key][point] = [trial.tables[key] for trial in trials]
        return {
            "name": method.name,
            "estimator": " ".join(storable(repr(method.estimator)).split()),
            "param_name": method.param_name,
            "values": [_value(value, point) for point, value in enumerate(method.values)],
            "values_are_exact": all(_is_plain(value) for value in method.values),
            "needs_group": method.name not in (CONSTANT, RANDOM)
            and needs_group(method.estimator, self._attribute),
            "partitions": [(p.name, [storable(x) for x in p.labels]) for p in partitions],
            "tables": tables,
            "scores": self.scorers | scores,
            "favours_positive": bool(self.favorable == rows.pos_label),
            "probabilities": probabilities,
            "costs": self.costs and (self.costs.threshold, self.costs.class_weights),
            "seconds": np.array([[trial.seconds for trial in trials] for trials in candidates]),
            "errors": ["" if error is None else self._redactor.error(error) for error in errors],
            "warnings": [self._redactor.line(note, own_figures=True) for note in notes],
            "distinct_share": self._distinct_share,
            "n_tested": self._distinct_share * sum(len(test) for _, test in self.splits),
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
