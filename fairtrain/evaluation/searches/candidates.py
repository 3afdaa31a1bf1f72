"""The figures of one method's candidates, from their counts."""

from dataclasses import dataclass, replace

import numpy as np

from ...parity.bound import Bound
from ...parity.constraints import violation
from ...parity.costs import Costs
from ...parity.criteria import RATES, Rate, gaps, rates_of, selection_rate_of
from ...parity.uncertainty import tail_of
from ..records import Record, gap_method
from .constant import CONSTANT, RANDOM
from .scoring import BY_COST, FROM_TABLE, OF_SELECTED

GAPS = ("difference", "ratio")
BOUND_USED = "bound_used"  # a third kind of gap, for requirements with different limits


@dataclass(frozen=True)
class Candidates:
    """A view of the record that ``Study.run`` makes and a ``Frontier`` stores.

    The record's ``tables`` have the shape (candidates, splits, groups + 1, 4), with all rows in
    the last place, and are NaN for a candidate that failed. Its ``scores`` have, for each scorer's
    name, the name of a formula of those tables or an array of shape (candidates, splits).
    """

    record: Record
    chosen: int = -1

    @property
    def settings(self) -> Record:
        return self.record["settings"]

    @property
    def is_constant(self) -> bool:
        return self.record["name"] in (CONSTANT, RANDOM)

    @property
    def is_regression(self) -> bool:
        return "regression" in self.settings

    @property
    def tail(self) -> float:
        return tail_of(self.settings["confidence"])

    @property
    def knows_pos_label(self) -> bool:
        return self.settings["pos_label"] is not None

    @property
    def knows_selection(self) -> bool:
        """Whether it is known which decision a selection rate counts."""
        return self.knows_pos_label or self.settings.get("favorable_label") is not None

    @property
    def has_ratio(self) -> bool:
        reads_labels = any(rate.reads_labels for rate in self.rates)
        return self.knows_pos_label if reads_labels else self.knows_selection

    def check_has_ratio(self) -> None:
        if self.is_regression and not self.has_ratio:
            raise ValueError("Regressors have a ratio only under Parity(min_ratio=, cutoffs=).")
        if not self.has_ratio:
            raise ValueError(
                "The ratio depends on which label is positive. Run the sweep with pos_label."
            )

    def rate(self, name: str) -> Rate:
        """The rate of this name, with the selection rate counting the favourable decision."""
        is_turned = name == "selection_rate" and not self.record["favours_positive"]
        return selection_rate_of(False) if is_turned else RATES[name]

    @property
    def rates(self) -> tuple[Rate, ...]:
        return tuple(self.rate(rate.name) for rate in rates_of(self.settings["criterion"]))

    def pooled(self, key: str = "test") -> np.ndarray:
        return self.record["tables"][key].sum(axis=1)

    def distinct_counts(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Counts and squared weights for intervals: a row that several splits tested is one."""
        share, has_squares = self.record["distinct_share"], "squares" in self.record["tables"]
        return self.pooled() * share, self.pooled("squares") * share if has_squares else None

    def by_partition(self, tables: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([len(labels) for _, labels in self.record["partitions"]])
        return np.split(tables, ends, axis=-2)[:-1]

    def gaps(self, by_split: str | None = None) -> dict[str, np.ndarray]:
        """Over the pooled held-out rows, or for each split's ``"test"`` or ``"train"`` rows."""
        tables = self.pooled() if by_split is None else self.record["tables"][by_split]
        difference, ratio = gaps(self.by_partition(tables), self.rates)
        return {"difference": difference, "ratio": ratio if self.has_ratio else ratio * np.nan}

    def gap_limits(self) -> dict[str, np.ndarray]:
        """For each gap and candidate, the low and the high limit."""
        counts, squares = self.distinct_counts()
        limits = np.full((len(counts), 4), np.nan)
        for point in np.flatnonzero(~np.isnan(counts[:, -1, 0])):
            parts = self.by_partition(counts[point])
            weights = [None] * len(parts) if squares is None else self.by_partition(squares[point])
            limits[point] = gap_method(self.record)(parts, weights, self.rates, self.tail)
        return dict(zip(GAPS, np.split(limits, 2, axis=1), strict=True))

    def unfairness(self, gap: str | None = None) -> np.ndarray:
        """The gap, signed so that less is fairer; NaN if the decisions empty a denominator."""
        gap = gap or self.record["gap"]
        values = self.gaps()[gap] * (-1 if gap == "ratio" else 1)
        for rate in self.rates:
            if rate.conditions_on_decisions:
                counts = self.pooled()[:, :-1]
                values[((rate.trials(counts) == 0) & counts.any(axis=-1)).any(axis=1)] = np.nan
        return values

    def excess(self, bound: Bound, best: int) -> np.ndarray:
        """At most 0 within the bound. The ``best`` candidate stands for the unconstrained one."""
        tables = self.by_partition(self.pooled())
        constraints = replace(bound, rates=self.rates).constraints([x[best] for x in tables])
        return violation(constraints, tables)

    @property
    def score_name(self) -> str:
        """That of the score which ranks the candidates."""
        return next(iter(self.record["scores"]))

    @property
    def costs(self) -> Costs | None:
        """The costs of errors, if the score is one minus those."""
        return Costs(*self.record["costs"]) if self.record.get("costs") else None

    def _apply(self, formula: str, tables: np.ndarray) -> np.ndarray:
        overall = tables[..., -1, :]
        if formula == BY_COST and self.costs is not None:
            return 1 - self.costs.of(overall)
        if formula == OF_SELECTED and not self.record["favours_positive"]:
            overall = overall[..., ::-1]
        return FROM_TABLE[formula](overall) + 0 * overall[..., 0]

    def split_scores(self, name: str | None = None) -> np.ndarray:
        found = self.record["scores"][name or self.score_name]
        is_formula = isinstance(found, str)
        return self._apply(found, self.record["tables"]["test"]) if is_formula else found

    def scores(self, name: str | None = None) -> np.ndarray:
        found = self.record["scores"][name or self.score_name]
        return self._apply(found, self.pooled()) if isinstance(found, str) else found.mean(axis=1)

    def describe(self, point: int) -> str:
        name, value = self.record["param_name"], self.record["values"][point]
        shown = f"{value:.4g}" if isinstance(value, float) else repr(value)
        if "policies" in self.record:
            shown = f"[{value}]"
        return f"{name}={shown}" if name else self.record["name"]


def pareto_optimal(scores: np.ndarray, unfairness: np.ndarray) -> np.ndarray:
    no_worse = (scores[:, None] >= scores) & (unfairness[:, None] <= unfairness)
    return no_worse.diagonal() & ~(no_worse & ~no_worse.T).any(axis=0)
