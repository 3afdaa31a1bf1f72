"""The figures of one method's candidates, and the choice among them, from their counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...exceptions import BoundNotMetError
from ...parity.bound import Bound
from ...parity.constraints import violation
from ...parity.costs import Costs
from ...parity.criteria import RATES, Rate, gaps, rates_of
from ...parity.uncertainty import rate_interval, tail_of
from ...utils.notices import one_at_a_time
from ...utils.parameters import check_number
from ..records import Record, gap_method, group_name
from .scoring import BY_COST, FROM_TABLE

CONSTANT = "constant prediction"


@dataclass(frozen=True)
class Candidates:
    """A view of the record that ``Study.run`` makes and a ``Frontier`` stores.

    The record's ``tables`` have the shape (candidates, splits, groups + 1, 4), with all rows in
    the last place, and are NaN for a candidate that failed.
    """

    record: Record
    chosen: int = -1

    @one_at_a_time
    def table(self) -> pd.DataFrame:
        record, tables = self.record, self.record["tables"]
        tail = tail_of(record["settings"]["confidence"])
        # Rows that several splits tested count once towards an interval.
        counts, squares = self.pooled() * record["distinct_share"], None
        if "squares" in tables:
            squares = self.pooled("squares") * record["distinct_share"]
        accuracy = RATES["accuracy"]
        limits = rate_interval(accuracy, counts, squares, tail)
        # Among numbers, pandas would turn a swept None into NaN, and 3 into 3.0.
        dtype = object if None in record["values"] else None
        columns: dict[str, Any] = {"value": pd.Series(record["values"], dtype=dtype)}
        if record["settings"]["scoring"] != "accuracy":
            columns |= {"score": self.scores(), "score_std": _std(self.split_scores())}
        if self.costs is not None:
            columns["cost"] = 1 - self.scores()
        columns |= {
            "accuracy": accuracy.values(self.pooled()[:, -1]),
            "accuracy_low": limits[0][:, -1],
            "accuracy_high": limits[1][:, -1],
            "accuracy_std": _std(accuracy.values(tables["test"][:, :, -1])),
        }
        gap_limits = np.full((len(counts), 4), np.nan)
        for point in np.flatnonzero(~np.isnan(columns["accuracy"])):
            parts = self.by_partition(counts[point])
            weights = [None] * len(parts) if squares is None else self.by_partition(squares[point])
            gap_limits[point] = gap_method(record)(parts, weights, self.rates, tail)
        pooled, by_split = self.gaps(self.pooled()), self.gaps(tables["test"])
        for side, gap in enumerate(("difference", "ratio")):
            low, high = (gap_limits[:, 2 * side : 2 * side + 2] + 0 * pooled[gap][:, None]).T
            columns |= {gap: pooled[gap], f"{gap}_low": low, f"{gap}_high": high}
            columns[f"{gap}_std"] = _std(by_split[gap])
        columns |= self._levels()
        if "train" in tables:
            columns["train_accuracy"] = accuracy.values(self.pooled("train")[:, -1])
            columns |= {f"train_{k}": v.mean(axis=1) for k, v in self.gaps(tables["train"]).items()}
        return pd.DataFrame(columns).assign(
            fit_seconds=record["seconds"].mean(axis=1),
            pareto=pareto_optimal(self.scores(), self.unfairness(self.swept_gap)),
            used_for_selection=np.arange(len(counts)) == self.chosen,
            error=record["errors"],
        )

    def _levels(self) -> dict[str, np.ndarray]:
        """How many are given ``pos_label``, and how likely the models think it is."""
        counts = self.record["tables"]["test"][:, :, -1]
        sizes = counts.sum(axis=-1)
        probabilities = self.record.get("probabilities", np.nan)  # earlier results have none
        levels = {
            "selection_rate": RATES["selection_rate"].values(counts.sum(axis=1)),
            "mean_probability": (sizes * probabilities).sum(axis=1) / sizes.sum(axis=1),
        }
        return {name: x if self.knows_pos_label else x * np.nan for name, x in levels.items()}

    @one_at_a_time
    def by_group(self) -> pd.DataFrame:
        groups = [(name, group_name(x)) for name, xs in self.record["partitions"] for x in xs]
        counts = self.pooled()[:, :-1]
        index = pd.MultiIndex.from_tuples(
            [(point, *group) for point in range(len(counts)) for group in groups],
            names=["candidate", "attribute", "group"],
        )
        rates = {name: rate.values(counts).ravel() for name, rate in RATES.items()}
        if not self.knows_pos_label:
            rates |= {name: rates[name] * np.nan for name in rates if name != "accuracy"}
        return pd.DataFrame(rates, index)

    @property
    def knows_pos_label(self) -> bool:
        return self.record["settings"]["pos_label"] is not None

    def check_has_ratio(self) -> None:
        if not self.knows_pos_label:
            raise ValueError(
                "The ratio depends on which label is positive. Run the sweep with pos_label."
            )

    @property
    def rates(self) -> tuple[Rate, ...]:
        return rates_of(self.record["settings"]["criterion"])

    @property
    def costs(self) -> Costs | None:
        """The costs of errors, if the score is one minus those."""
        is_by_cost = self.record["settings"]["scoring"] == BY_COST
        return Costs(*self.record["costs"]) if is_by_cost else None

    @property
    def swept_gap(self) -> str:
        return "ratio" if str(self.record["param_name"]).endswith("min_ratio") else "difference"

    def pooled(self, key: str = "test") -> np.ndarray:
        return self.record["tables"][key].sum(axis=1)

    def by_partition(self, tables: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([len(labels) for _, labels in self.record["partitions"]])
        return np.split(tables, ends, axis=-2)[:-1]

    def gaps(self, tables: np.ndarray) -> dict[str, np.ndarray]:
        difference, ratio = gaps(self.by_partition(tables), self.rates)
        return {
            "difference": difference,
            "ratio": ratio if self.knows_pos_label else ratio * np.nan,
        }

    def unfairness(self, gap: str) -> np.ndarray:
        """The gap, signed so that less is fairer; NaN if the decisions empty a denominator."""
        values = self.gaps(self.pooled())[gap] * (-1 if gap == "ratio" else 1)
        for rate in self.rates:
            if rate.conditions_on_decisions:
                counts = self.pooled()[:, :-1]
                values[((rate.trials(counts) == 0) & counts.any(axis=-1)).any(axis=1)] = np.nan
        return values

    def _score(self, tables: np.ndarray) -> np.ndarray | None:
        """The score of each table, unless it takes a scorer."""
        overall, scoring = tables[..., -1, :], self.record["settings"]["scoring"]
        if self.costs is not None:
            return 1 - self.costs.of(overall)
        return FROM_TABLE[scoring](overall) + 0 * overall[..., 0] if scoring in FROM_TABLE else None

    def split_scores(self) -> np.ndarray:
        scores = self._score(self.record["tables"]["test"])
        return self.record["scores"] if scores is None else scores

    def scores(self) -> np.ndarray:
        scores = self._score(self.pooled())
        return self.record["scores"].mean(axis=1) if scores is None else scores

    def describe(self, point: int) -> str:
        name, value = self.record["param_name"], self.record["values"][point]
        shown = f"{value:.4g}" if isinstance(value, float) else repr(value)
        return f"{name}={shown}" if name else self.record["name"]

    def _ranking(self) -> np.ndarray:
        """The scores, with the failed candidates last."""
        scores = self.scores()
        if not np.isfinite(scores).any():
            raise BoundNotMetError(f"Every candidate of {self.record['name']!r} failed to score.")
        return np.where(np.isnan(scores), -np.inf, scores)

    def best(self, max_difference: float | None, min_ratio: float | None) -> int:
        """The best-scoring candidate, within the bound if there is one."""
        if max_difference is None and min_ratio is None:
            return int(self._ranking().argmax())
        return self.choose(max_difference, min_ratio, None)[0]

    def choose(
        self, max_difference: float | None, min_ratio: float | None, max_loss: float | None
    ) -> tuple[int, str]:
        """The chosen candidate, and the rule in words."""
        limits = {"max_difference": max_difference, "min_ratio": min_ratio}
        limits["max_accuracy_loss"] = max_loss
        rule = ", ".join(f"{name}={x}" for name, x in limits.items() if x is not None)
        if not rule:
            raise ValueError("Pass max_difference, min_ratio or max_accuracy_loss.")
        if min_ratio is not None:
            self.check_has_ratio()
        scores = self._ranking()
        unfairness = self.unfairness(self.swept_gap)
        allowed = np.isfinite(scores)
        if max_loss is not None:
            check_number("max_accuracy_loss", max_loss, 0)
            allowed &= scores >= scores.max() - max_loss
        if max_difference is None and min_ratio is None:
            allowed &= ~np.isnan(unfairness)
            order, closest = np.lexsort((-scores, unfairness)), ""
        else:
            bound = Bound.from_parameters(
                self.record["settings"]["criterion"], max_difference, min_ratio
            )
            tables = self.by_partition(self.pooled())
            excess = violation(
                bound.constraints([table[scores.argmax()] for table in tables]), tables
            )
            nearest = int(np.where(allowed, excess, np.inf).argmin())
            reached = bound.describe(*(x[nearest] for x in self.gaps(self.pooled()).values()))
            closest = f" The closest is {self.describe(nearest)}, with held-out {reached}."
            allowed &= excess <= 0
            order = np.lexsort((unfairness, -scores))
        if not allowed.any():
            raise BoundNotMetError(f"No point of the frontier qualifies for {rule}.{closest}")
        return int(order[allowed[order]][0]), rule


def _std(by_split: np.ndarray) -> np.ndarray:
    return pd.DataFrame(by_split).std(axis=1).to_numpy()


def pareto_optimal(scores: np.ndarray, unfairness: np.ndarray) -> np.ndarray:
    no_worse = (scores[:, None] >= scores) & (unfairness[:, None] <= unfairness)
    return no_worse.diagonal() & ~(no_worse & ~no_worse.T).any(axis=0)
