"""The tables, verdicts and figures of an audit, all computed from its counts when asked for."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...parity.criteria import COUNT_NAMES, CRITERIA, RATES, Rate, gaps, rates_of
from ...parity.uncertainty import gap_intervals, rate_interval, tail_of
from ...utils.notices import listing
from ...utils.parameters import check_choice
from ..pages import plots
from ..pages.report import Report, Section, settings_section
from ..records import Record, gap_method
from .four_fifths import impact_ratios, overall_verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The mean score of a bin of one or two rows would be those people's own score.
FEWEST_ROWS_IN_A_BIN = 5

_REJECTION_RATE = Rate("rejection_rate", (1, 0, 1, 0), (1, 1, 1, 1))
_DECISION_RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")
_WEIGHT_NOTES = {
    "repeated rows": (
        "The weights are taken as counts of observed rows. If they are survey weights, these "
        "intervals are too narrow."
    ),
    "sampling weights": (
        "The weights are taken as sampling weights of independent rows. The intervals use each "
        "rate's effective number of rows and are approximate; they do not allow for clustering. "
        "If they are counts of observed rows, pass weights_are_counts=True."
    ),
}


class Audit(Report):
    """The result of ``audit``. It holds counts by group, and no rows.

    With one sensitive column, the tables are indexed by group or criterion. With several, the
    index starts with ``attribute``: each column, and then their intersection.
    """

    _title = "Fairness audit"

    def __init__(self, records: list[Record], settings: dict[str, Any]) -> None:
        self._records = records
        self.settings = settings

    def _migrate(self, version: int) -> None:
        for record in self._records:
            record["format"] = version

    @property
    def table(self) -> pd.DataFrame:
        """By group: the counts, every rate with its interval (``_low``, ``_high``), and ``auc``."""
        return self._stack(self._group_table)

    @property
    def gaps(self) -> pd.DataFrame:
        """By criterion: the ``difference`` and the ``ratio``, with intervals."""
        return self._stack(self._gap_table)

    @property
    def four_fifths(self) -> pd.DataFrame:
        """By group: the rate of ``favorable_label``, its ratio to the reference, the verdict."""
        return self._stack(self._impact_table)

    @property
    def four_fifths_verdict(self) -> str:
        """``"met"`` in every group, ``"not met"`` in some, or ``"too few rows to tell"``.

        It allows for all comparisons, so a group that is ``"not met"`` alone may not decide it.
        ``notes`` names the groups that do.
        """
        return overall_verdict(self._favorable_rate, self._records, self._tail)[0]

    @property
    def calibration(self) -> pd.DataFrame:
        """By group and bin of ``y_score``: the observed rate, without bins of under 5 rows."""
        self._require_scores()
        return self._stack(self._calibration_table)

    @property
    def notes(self) -> list[str]:
        """What a reader should know before the tables, a short paragraph each."""
        settings = self.settings
        verdict, reasons = overall_verdict(self._favorable_rate, self._records, self._tail)
        notes = [
            f"{settings['rows']:,} rows. Rates count the label {settings['pos_label']!r}. The "
            f"four-fifths rule, on the favourable decision {settings['favorable_label']!r}: "
            f"{verdict}. {reasons}".rstrip()
        ]
        if self._tail is not None:
            notes[0] += f" Brackets are {100 * settings['confidence']:g}% intervals."
            notes += [_WEIGHT_NOTES[settings["weights"]]] if settings["weights"] else []
        if unequal := [text for each in self._records if (text := self._base_rate_span(each))]:
            notes.append(
                f"Base rates differ by {' and by '.join(unequal[:2])}, so no two of demographic "
                "parity, equalized odds and sufficiency can hold together, unless the decisions "
                "are perfect or ignore the outcome."
            )
        notes += [
            f"{each['n_missing']:,} rows have no {each['name']} and are left out of its tables."
            for each in self._records
            if each["n_missing"]
        ]
        return notes

    def plot(
        self, ax: "Axes | None" = None, *, kind: str = "rates", attribute: Any = None
    ) -> "Axes":
        """Draw one of the audit's figures, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"rates", "roc", "calibration"}
            The last two need ``y_score``.
        attribute : str, optional
            Which sensitive column, or intersection as in ``"race x sex"``; the first by default.
        """
        check_choice("kind", kind, ("rates", "roc", "calibration"))
        names = [record["name"] for record in self._records]
        if attribute is not None and str(attribute) not in names:
            raise ValueError(f"attribute must be one of {listing(names)}; got {attribute!r}.")
        record = self._records[0 if attribute is None else names.index(str(attribute))]
        if kind == "rates":
            table = self._group_table(record)
            return plots.draw_rates(ax, table, [rate for rate in _DECISION_RATES if rate in table])
        self._require_scores()
        if kind == "roc":
            return plots.draw_roc(ax, record["labels"], record["table"].sum(axis=1), record["roc"])
        return plots.draw_calibration(ax, self._calibration_table(record))

    @property
    def _tail(self) -> float | None:
        confidence = self.settings["confidence"]
        return None if confidence is None else tail_of(confidence)

    @property
    def _favorable_rate(self) -> Rate:
        is_positive = self.settings["favorable_label"] == self.settings["pos_label"]
        return RATES["selection_rate"] if is_positive else _REJECTION_RATE

    def _require_scores(self) -> None:
        if "roc" not in self._records[0]:
            raise ValueError("ROC curves and calibration need scores; pass y_score to audit.")

    def _stack(self, table_of: Callable[[Record], pd.DataFrame]) -> pd.DataFrame:
        tables = [table_of(record) for record in self._records]
        if len(tables) == 1:
            return tables[0]
        inner = [x if x in ("criterion", "bin") else "group" for x in tables[0].index.names]
        tables = [table.rename_axis(inner) for table in tables]
        names = [record["name"] for record in self._records]
        return pd.concat(tables, keys=names, names=["attribute", *inner])

    def _group_table(self, record: Record) -> pd.DataFrame:
        table, has_outcomes = record["table"], self.settings["has_outcomes"]
        columns = {"count": table.sum(axis=1)}
        if has_outcomes:
            columns |= dict(zip(COUNT_NAMES, table.T, strict=True))
        for name in RATES if has_outcomes else ["selection_rate"]:
            columns[name] = RATES[name].values(table)
            if self._tail is not None:
                limits = rate_interval(RATES[name], table, record["squares"], self._tail)
                columns[f"{name}_low"], columns[f"{name}_high"] = limits
        if "roc" in record:
            columns["auc"] = record["roc"]["auc"]
        return pd.DataFrame(columns, index=_groups(record))

    def _gap_table(self, record: Record) -> pd.DataFrame:
        rows, tables, squares = {}, [record["table"]], [record["squares"]]
        for criterion in CRITERIA if self.settings["has_outcomes"] else ["demographic_parity"]:
            rates = rates_of(criterion)
            rows[criterion] = dict(zip(("difference", "ratio"), gaps(tables, rates), strict=True))
            if self._tail is not None:
                limits = gap_method(record)(tables, squares, rates, self._tail)
                names = ("difference_low", "difference_high", "ratio_low", "ratio_high")
                rows[criterion].update(zip(names, np.array(limits), strict=True))
        table = pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("criterion")
        return table[sorted(table, key=lambda name: name[0])]

    def _impact_table(self, record: Record) -> pd.DataFrame:
        columns = impact_ratios(self._favorable_rate, record, self._tail)
        return pd.DataFrame(columns, index=_groups(record))

    def _calibration_table(self, record: Record) -> pd.DataFrame:
        columns = dict(record["calibration"])
        levels = [_groups(record).take(columns.pop("group")), columns.pop("bin")]
        index = pd.MultiIndex.from_arrays(levels, names=[record["name"], "bin"])
        return pd.DataFrame(columns, index)

    def _base_rate_span(self, record: Record) -> str:
        """The range of the base rates, if it is more than noise."""
        rate, table = RATES["base_rate"], record["table"]
        if not self.settings["has_outcomes"]:
            return ""
        if not gap_intervals([table], [record["squares"]], [rate], self._tail or 0.025)[0] > 0:
            return ""
        values = rate.values(table)
        return f"{record['name']} ({np.min(values):.3f} to {np.max(values):.3f})"

    def _sections(self) -> list[Section]:
        sections = [Section("Summary", self.notes)]
        for record in self._records:
            name, table = record["name"], self._group_table(record)
            draw = partial(self.plot, attribute=name)
            # A few narrow tables read better than one of thirty columns.
            views = [
                table[[c for c in table if c.removesuffix("_low").removesuffix("_high") in wanted]]
                for wanted in (
                    ("count", *COUNT_NAMES, "auc"),
                    ("base_rate", "selection_rate", "accuracy"),
                    ("true_positive_rate", "false_positive_rate", "false_negative_rate"),
                    ("precision", "negative_predictive_value"),
                )
            ]
            sections += [
                Section(f"Rates by {name}", [draw, *(view for view in views if view.shape[1])]),
                Section(f"Gaps by {name}", [self._gap_table(record)]),
                Section(f"Four-fifths rule by {name}", [self._impact_table(record)]),
            ]
            if "roc" in record:
                figures = [partial(draw, kind=kind) for kind in ("roc", "calibration")]
                note = f"Calibration leaves out bins of under {FEWEST_ROWS_IN_A_BIN} rows."
                blocks = [*figures, note, self._calibration_table(record)]
                sections.append(Section(f"Scores by {name}", blocks, in_summary=False))
        return [*sections, settings_section(self.settings)]


def _groups(record: Record) -> pd.Index:
    return pd.Index(record["labels"], name=record["name"])
