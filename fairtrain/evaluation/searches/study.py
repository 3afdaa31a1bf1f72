"""From the arguments of ``fairness_frontier`` and ``compare`` to a record for each method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ...data.columns import Column, n_rows
from ...data.tables import GroupData, Table
from ...foreign.measuring import attribute_columns, groups_of, measuring_rules, read_measured
from ...foreign.reading import needs_group
from ...foreign.structure import with_parameter
from ...parity.criteria import is_symmetric, rates_of
from ...parity.uncertainty import squared_weights, tail_of
from ...utils.notices import warn
from ...utils.parameters import Seed, check_integer
from ..records import Record, provenance, storable
from .candidates import CONSTANT
from .constant import ConstantClassifier
from .cross_validation import distinct_share, make_splits
from .redaction import Redactor
from .scoring import NEEDS_POS_LABEL, read_scoring
from .trials import Method, Trial, detached, run_trials, with_default_sweep


class Study:
    """Checked data, splits and settings, on which any number of methods can be run."""

    def __init__(
        self,
        estimators: Sequence[Any],
        X: Table,
        y: Column,
        sensitive_features: GroupData,
        sample_weight: ArrayLike | None,
        *,
        rules: dict[str, Any],
        cv: Any,
        scoring: Any,
        confidence: float,
        weights_are_counts: bool,
        random_state: Seed,
    ) -> None:
        for estimator in estimators:
            if isinstance(estimator, type) or not hasattr(estimator, "fit"):
                raise ValueError(f"Expected an estimator instance; got {estimator!r}.")
        tail_of(confidence)
        self._given_rules = [name for name, value in rules.items() if value is not None]
        rules = measuring_rules(estimators, rules, y)
        groups = groups_of(estimators, X, sensitive_features)
        needed = scoring in NEEDS_POS_LABEL or not is_symmetric(rates_of(rules["criterion"]))
        self.rows = read_measured(rules, sample_weight, needed, X=X, y=y, sensitive_features=groups)
        self._has_squares = squared_weights(self.rows.weight, weights_are_counts) is not None
        self._attribute = attribute_columns(self.rows)
        self._redactor = Redactor(self.rows)
        self.splits, cv = make_splits(cv, self.rows, n_rows(X), random_state)
        scoring, self.scorer = read_scoring(scoring, self.rows.pos_label)
        self.settings = {
            **rules,
            "pos_label": storable(self.rows.pos_label) if self.rows.knows_pos_label else None,
            "scoring": scoring,
            "rows": len(self.rows),
            "weighted": self.rows.weight is not None,
            "weights_are_counts": bool(weights_are_counts),
            "cv": cv,
            "random_state": storable(random_state),
            "confidence": float(confidence),
            **provenance(estimators),
        }

    def method(
        self,
        name: str,
        estimator: BaseEstimator,
        param_name: str | None,
        values: Any,
        n_points: int,
    ) -> Method:
        """What to sweep: what was asked for, completed by the estimator's default sweep."""
        check_integer("n_points", n_points, 2)
        method = Method(name, estimator)
        if param_name is None or values is None:
            try:
                size = n_points if values is None else 2  # then only the name is wanted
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
        return Method(CONSTANT, ConstantClassifier(rows.classes.tolist(), share))

    def run(
        self, methods: Sequence[Method], *, on_train: bool, n_jobs: int | None, progress: bool
    ) -> list[Record]:
        """Raises only if nothing could be fitted; other failures are recorded, with a warning."""
        results = run_trials(
            methods,
            self.rows,
            self.splits,
            self.scorer,
            on_train=on_train,
            n_jobs=n_jobs,
            progress=progress,
        )
        outcomes = [
            (method.name, _first_error(trials))
            for method, (candidates, _) in zip(methods, results, strict=True)
            for trials in candidates
            if method.name != CONSTANT
        ]
        failures = [(name, error) for name, error in outcomes if error is not None]
        if len(failures) == len(outcomes):
            error = failures[0][1]
            for rule in self._given_rules:
                if rule in str(error):
                    error.add_note(f"This call's {rule} only measures; set the estimator's too.")
            raise error
        if failures:
            warn(
                f"{len(failures)} of {len(outcomes)} candidates failed; see the table's error "
                f"column. The first, of {failures[0][0]}: {self._redactor.error(failures[0][1])}"
            )
        return [
            self._record(m, *result, on_train) for m, result in zip(methods, results, strict=True)
        ]

    def _record(
        self, method: Method, candidates: list[list[Trial]], notes: list[str], on_train: bool
    ) -> Record:
        rows = self.rows
        partitions, errors = rows.partitions, [_first_error(c) for c in candidates]
        shape = (len(candidates), len(self.splits), sum(p.n_groups for p in partitions) + 1, 4)
        keys = ["test"] + ["train"] * bool(on_train)
        keys += ["squares"] * self._has_squares
        tables = {key: np.full(shape, np.nan) for key in keys}
        scores = np.full(shape[:2], np.nan)
        for point, (trials, error) in enumerate(zip(candidates, errors, strict=True)):
            if error is None:
                scores[point] = [trial.score for trial in trials]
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
