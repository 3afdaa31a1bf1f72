"""What all methods of a study are judged by: the rows' groups, the gap, and the scorers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ...data.labels import resolve_label
from ...data.sample import Sample
from ...foreign.measuring import groups_of, measuring_rules, read_measured, shared_setting
from ...parity.costs import Costs
from ...parity.policy import Policy
from ...parity.requirement import Parity
from ...parity.score_policy import ScorePolicy
from ..records import Record, storable
from .candidates import BOUND_USED
from .constant import CONSTANT, RANDOM, ConstantClassifier, ConstantRegressor
from .requirements import Requirements
from .scoring import BY_COST, FROM_TABLE, NEEDS_POS_LABEL, OF_SELECTED, Scorer, listed, read_scorer
from .stated import (
    are_regressors,
    relative_price,
    shared_constraints,
    shared_costs,
    shared_selection_rate,
    stated_gap,
)
from .trials import Method


@dataclass(frozen=True)
class Standard:
    """``rules`` are those of ``measuring_rules``; without a ``policy``, its criterion counts."""

    rows: Sample
    rules: dict[str, Any]
    policy: Policy | None
    scorers: dict[str, str | Scorer]
    selection_rate: float | None = None
    costs: Costs | None = None

    @classmethod
    def read(
        cls, estimators: Sequence[BaseEstimator], swept: Sequence[Any], given: dict[str, Any]
    ) -> Self:
        """From the arguments of ``fairness_frontier``, completed by what the estimators state."""
        constraints, criterion = given["constraints"], given["criterion"]
        if constraints is None and criterion is None:
            constraints = shared_constraints(estimators, swept)
        if constraints is not None:
            given = given | {"criterion": criterion or "demographic_parity"}
        rules = measuring_rules(estimators, given, given["y"])
        policy = Policy.from_parameters(
            constraints, rules["criterion"], favorable_label=rules["favorable_label"]
        )
        criteria = dict.fromkeys(
            c for x in policy.requirements for c in np.ravel(x.criterion).tolist()
        )
        if constraints is not None:
            rules["criterion"] = [*criteria] if len(criteria) > 1 else next(iter(criteria))
        groups = groups_of(estimators, given["X"], given["sensitive_features"])
        inputs = {"X": given["X"], "sensitive_features": groups, "groupings": policy.groupings}
        if are_regressors(estimators):
            favorable = rules["favorable_label"] or shared_setting(estimators, "favorable")
            rules |= {"pos_label": None, "favorable_label": favorable}
            return cls._of_regressors(rules, policy, given, inputs)
        rate, scoring = shared_selection_rate(estimators, swept), given["scoring"]
        default = "accuracy" if rate is None else OF_SELECTED
        named = dict(listed(default if scoring is None else scoring))
        needed = policy.needs_pos_label or any(
            x in NEEDS_POS_LABEL or (x == OF_SELECTED and policy.favorable_label is None)
            for x in named.values()
        )
        rows = read_measured(rules, given["sample_weight"], needed, y=given["y"], **inputs)
        scorers = {name: read_scorer(x, rows.pos_label) for name, x in named.items()}
        costs = shared_costs(estimators, rows) if scoring is None and rate is None else None
        scorers = scorers if costs is None else {BY_COST: BY_COST}
        return cls(rows, rules, None if constraints is None else policy, scorers, rate, costs)

    @classmethod
    def _of_regressors(
        cls, rules: dict[str, Any], policy: Policy, given: dict[str, Any], inputs: dict[str, Any]
    ) -> Self:
        named = dict(listed("r2" if given["scoring"] is None else given["scoring"]))
        if rules["criterion"] != "demographic_parity" or any(
            x in [*FROM_TABLE] for x in named.values()
        ):
            raise ValueError(
                "Regressors make no decisions, so they are compared by demographic parity and by "
                f"a scorer such as 'r2'; got {rules['criterion']!r} and {list(named)}. For "
                "decisions, pass a classifier."
            )
        constraints = None if policy.is_short_form else policy.requirements
        policy = ScorePolicy.read(constraints, None, rules["favorable_label"])
        reading = rules | {"regression": True}
        rows = read_measured(reading, given["sample_weight"], False, y=given["y"], **inputs)
        return cls(rows, rules, policy, {name: read_scorer(x, None) for name, x in named.items()})

    @property
    def is_regression(self) -> bool:
        return self.rows.target is not None

    @cached_property
    def requirements(self) -> Requirements | None:
        return None if self.policy is None else Requirements(self.policy, self.rows)

    @property
    def _stated(self) -> tuple[Parity, ...]:
        """The user's ``constraints``."""
        return () if self.policy is None or self.policy.is_short_form else self.policy.requirements

    @cached_property
    def favours_positive(self) -> bool:
        if self.is_regression or (label := self.rules["favorable_label"]) is None:
            return True
        return bool(
            resolve_label("favorable_label", label, self.rows.classes.tolist())
            == self.rows.pos_label
        )

    def gaps(self, methods: Sequence[Method]) -> list[str]:
        """For each method, the gap of its plot: that which it aims at, or else the others do."""
        if self._stated:
            (name, _), *others = {pair for x in self._stated for pair in x.bound.stated.items()}
            return [BOUND_USED if others else name.rpartition("_")[2]] * len(methods)
        stated = [stated_gap(method.estimator, method.param_name) for method in methods]
        agreed = "ratio" if set(stated) - {None} == {"ratio"} else "difference"
        return [gap or agreed for gap in stated]

    def constant(self) -> Method:
        """Both constant decisions, the more accurate first; or a random choice; or the mean."""
        rows, rate = self.rows, self.selection_rate
        if self.is_regression:
            return Method(CONSTANT, ConstantRegressor())
        model = ConstantClassifier(rows.classes.tolist())
        if rate is not None:
            chance = rate if self.favours_positive == (rows.sign > 0) else 1 - rate
            return Method(RANDOM, model.set_params(chance=chance))
        is_second = rows.positive == (rows.sign > 0)
        majority = float(np.average(is_second, weights=rows.weight) > 0.5)
        return Method(CONSTANT, model, "chance", [majority, 1 - majority])

    def settings(self) -> Record:
        rows = self.rows
        small = dict.fromkeys(storable(x) for part in rows.partitions for x, _ in part.left_out)
        optional = {
            "favorable_label": storable(self.rules["favorable_label"]),
            "min_group_size": storable(self.rules["min_group_size"]),
            "left_out": list(small) or None,
            "selection_rate": self.selection_rate,
            "constraints": ", ".join(map(repr, self._stated)) or None,
            "regression": self.is_regression or None,
            "costs": self.costs
            and f"missing a {storable(rows.pos_label)!r} costs {relative_price(self.costs):.4g} "
            "times as much as deciding it wrongly",
        }
        return {
            **{name: rule for name, rule in self.rules.items() if name not in optional},
            "pos_label": storable(rows.pos_label) if rows.knows_pos_label else None,
            "scoring": next(iter(self.scorers)),
            **{name: value for name, value in optional.items() if value is not None},
            "rows": len(rows),
            "weighted": rows.weight is not None,
        }
