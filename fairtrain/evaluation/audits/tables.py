"""The tables of one attribute, computed from its counts when they are asked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...parity.criteria import COUNT_NAMES, CRITERIA, RATES, Rate, gaps, rates_of, selection_rate_of
from ...parity.uncertainty import gap_intervals, rate_interval, tail_of
from ..records import Record, gap_method
from .four_fifths import compared, impact_ratios
from .scores import cutoff_table

_GAP_COLUMNS = (
    "difference",
    "ratio",
    "difference_low",
    "difference_high",
    "ratio_low",
    "ratio_high",
)


def tail_in(settings: dict[str, Any]) -> float | None:
    return None if settings["confidence"] is None else tail_of(settings["confidence"])


def favourable_rate(settings: dict[str, Any]) -> Rate:
    return selection_rate_of(settings["favorable_label"] == settings["pos_label"])


@dataclass(frozen=True)
class Attribute:
    """One of an audit's records, with the audit's settings."""

    record: Record
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.record["name"])

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.record["labels"], name=self.name)

    @property
    def _tail(self) -> float | None:
        return tail_in(self.settings)

    def _rate(self, name: str) -> Rate:
        """In format 1 the selection rate counted ``pos_label``, and those audits keep it."""
        counts_favourable = name == "selection_rate" and self.record.get("format") != 1
        return favourable_rate(self.settings) if counts_favourable else RATES[name]

    def rates(self) -> pd.DataFrame:
        record, has_outcomes = self.record, self.settings["has_outcomes"]
        table = record["table"]
        columns = {"count": table.sum(axis=1)}
        if has_outcomes:
            columns |= dict(zip(COUNT_NAMES, table.T, strict=True))
        for name in RATES if has_outcomes else ["selection_rate"]:
            columns[name] = self._rate(name).values(table)
            if self._tail is not None:
                limits = rate_interval(self._rate(name), table, record["squares"], self._tail)
                columns[f"{name}_low"], columns[f"{name}_high"] = limits
        if "roc" in record:
            columns["auc"] = record["roc"]["auc"]
        return pd.DataFrame(columns, index=self.index)

    def gaps(self) -> pd.DataFrame:
        record, tail = compared(self.record), self._tail
        tables, squares = [record["table"]], [record["squares"]]
        criteria = list(CRITERIA) if self.settings["has_outcomes"] else ["demographic_parity"]
        rows = np.full((len(criteria), 2 if tail is None else 6), np.nan)
        for criterion, row in zip(criteria, rows if len(tables[0]) > 1 else (), strict=False):
            rates = [self._rate(rate.name) for rate in rates_of(criterion)]
            row[:2] = gaps(tables, rates)
            if tail is not None:
                row[2:] = gap_method(record)(tables, squares, rates, tail)
        index = pd.Index(criteria, name="criterion")
        table = pd.DataFrame(rows, index, _GAP_COLUMNS[: rows.shape[1]])
        return table[sorted(table, key=lambda name: name[0])]

    def four_fifths(self) -> pd.DataFrame:
        rate, record = favourable_rate(self.settings), compared(self.record)
        columns = {
            "favorable_rate": rate.values(self.record["table"]),
            "is_reference": np.zeros(len(self.index), dtype=bool),
            **{
                name: np.full(len(self.index), np.nan)
                for name in ("ratio", "ratio_low", "ratio_high")[: 1 if self._tail is None else 3]
            },
            "verdict": np.full(len(self.index), "left out", dtype=object),
        }
        if len(record["table"]) > 1:
            for name, values in impact_ratios(rate, record, self._tail).items():
                columns[name][~self.record["left_out"]] = values
        return pd.DataFrame(columns, index=self.index)

    def scores(self) -> pd.DataFrame:
        columns = {"count": self.record["table"].sum(axis=1), **self.record["scores"]["columns"]}
        return pd.DataFrame(columns, index=self.index)

    def cutoffs(self) -> pd.DataFrame:
        return cutoff_table(self.record["scores"], ~self.record["left_out"], self._tail)

    def calibration(self) -> pd.DataFrame:
        columns = dict(self.record["calibration"])
        levels = [self.index.take(columns.pop("group")), columns.pop("bin")]
        return pd.DataFrame(columns, pd.MultiIndex.from_arrays(levels, names=[self.name, "bin"]))

    def base_rate_span(self) -> str:
        """The range of the base rates, if it is more than noise."""
        rate, record = RATES["base_rate"], compared(self.record)
        table, tail = record["table"], self._tail or 0.025
        if not self.settings["has_outcomes"]:
            return ""
        if not gap_intervals([table], [record["squares"]], [rate], tail)[0] > 0:
            return ""
        values = rate.values(table)
        return f"{self.name} ({np.min(values):.3f} to {np.max(values):.3f})"
