"""The result of ``audit``."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...utils.notices import listing, one_at_a_time
from ...utils.parameters import check_choice
from ..pages import plots
from ..pages.report import FilePath, Report, Section, settings_section, write_csv
from ..records import Record
from . import impact, page, requirement_tables
from .four_fifths import overall_verdict
from .tables import Attribute, favourable_rate, tail_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DECISION_RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")
_TABLES = (
    *("table", "impact", "gaps", "four_fifths", "requirements", "compared_rates", "within"),
    *("scores", "cutoffs", "calibration"),
)
_NEEDS = {
    "table": "The groups are known only as probabilities; see requirements and compared_rates.",
    "scores": "This needs scores; pass y_score to audit.",
    "roc": "ROC curves and calibration need scores and class labels; pass y_score and y_true.",
}


class Audit(Report):
    """The result of ``audit``. It holds counts and means by group, and no rows.

    With one sensitive column, the tables are indexed by group or criterion. With several, the
    index starts with ``attribute``: each column, and then their intersection.

    Examples
    --------
    >>> from fairtrain import audit
    >>> hired = [1] * 60 + [0] * 40 + [1] * 20 + [0] * 80
    >>> report = audit(None, hired, sensitive_features=["a"] * 100 + ["b"] * 100)
    >>> report.four_fifths["ratio"].round(2).to_dict()
    {'a': 1.0, 'b': 0.33}
    >>> report.four_fifths_verdict
    'not met'
    """

    _title = "Fairness audit"

    def __init__(
        self,
        records: list[Record],
        settings: dict[str, Any],
        requirements: list[Record],
        own_notes: list[str],
        warnings: list[str],
    ) -> None:
        self._records, self.settings, self._requirements = records, settings, requirements
        self._own_notes, self._warnings = own_notes, warnings

    def _migrate(self, version: int) -> None:
        self._requirements, self._own_notes, self._warnings = [], [], []
        for record in self._records:
            record |= {"format": version, "left_out": np.zeros(len(record["labels"]), dtype=bool)}

    @property
    def table(self) -> pd.DataFrame:
        """By group: the counts, every rate with its interval (``_low``, ``_high``), and ``auc``.

        Where the groups are known only as probabilities, it is ``compared_rates``.
        """
        return self._stack(Attribute.rates) if self._records else self.compared_rates

    @property
    def impact(self) -> pd.DataFrame:
        """By attribute and group: ``applicants``, ``selected``, the rate, its ratio to the highest.

        Groups under ``min_group_size`` come last, and then the count of the unknown. This is the
        table that New York City's Local Law 144 asks for.
        """
        records = [each.record for each in self._attributes("table")]
        return impact.impact_table(records, self.settings)

    @property
    def gaps(self) -> pd.DataFrame:
        """By criterion: the ``difference`` and the ``ratio``, with intervals."""
        return self._stack(Attribute.gaps)

    @property
    def four_fifths(self) -> pd.DataFrame:
        """By group: the rate of ``favorable_label``, its ratio to the reference, the verdict."""
        return self._stack(Attribute.four_fifths)

    @property
    def four_fifths_verdict(self) -> str:
        """``"met"`` in every group, ``"not met"`` in some, or ``"too few rows to tell"``.

        It allows for all comparisons, so a group that is ``"not met"`` alone may not decide it.
        ``notes`` names the groups that do.
        """
        records = [each.record for each in self._attributes("table")]
        return overall_verdict(favourable_rate(self.settings), records, tail_in(self.settings))[0]

    @property
    def requirements(self) -> pd.DataFrame:
        """For each of ``constraints``: limits, gaps, intervals, ``verdict`` and groups left out."""
        return requirement_tables.overall_table(self._measured())

    @property
    def compared_rates(self) -> pd.DataFrame:
        """By requirement, group and rate: the ``value`` that is compared, with its interval."""
        return requirement_tables.stacked(self._measured(), "rates", ["group", "rate"])

    @property
    def within(self) -> pd.DataFrame:
        """By requirement and ``stratum``, such as a month: the gaps and the verdict in it alone."""
        return requirement_tables.stacked(self._measured(within=True), "strata", ["stratum"])

    @property
    def scores(self) -> pd.DataFrame:
        """By group: the mean score, the standardized difference, the share above the median.

        With amounts as outcomes it also has their mean, and the errors.
        """
        return self._stack(Attribute.scores, "scores")

    @property
    def cutoffs(self) -> pd.DataFrame:
        """By the share of all rows that is selected: the gaps in selection rates."""
        return self._stack(Attribute.cutoffs, "scores")

    @property
    def calibration(self) -> pd.DataFrame:
        """By group and bin of ``y_score``: the observed rate, without bins of under 5 rows."""
        return self._stack(Attribute.calibration, "roc")

    @property
    def notes(self) -> list[str]:
        """What a reader should know before the tables, a short paragraph each."""
        attributes = self._attributes()
        return [
            *page.opening(attributes, self.settings),
            *self._warnings,
            *requirement_tables.findings(self._requirements),
            *page.base_rate_notes(attributes),
            *page.absent_notes(self._records, self.settings),
            *self._own_notes,
        ]

    @one_at_a_time
    def to_csv(self, path: FilePath, *, table: str = "table") -> None:
        """Write the table of this name, such as ``"impact"``, which ends with your ``notes``."""
        check_choice("table", table, _TABLES)
        found = getattr(self, table)
        write_csv(impact.with_notes(found, self._own_notes) if table == "impact" else found, path)

    def plot(
        self, ax: "Axes | None" = None, *, kind: str = "rates", attribute: Any = None
    ) -> "Axes":
        """Draw one of the audit's figures, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"rates", "within", "cutoffs", "roc", "calibration"}
            ``"within"`` needs a requirement with ``within``, and the last three need scores.
        attribute : str, optional
            Which sensitive column, or intersection as in ``"race x sex"``; the first by default.
            For ``"within"`` it is the name of a requirement.
        """
        check_choice("kind", kind, ("rates", "within", "cutoffs", "roc", "calibration"))
        if kind == "within":
            return requirement_tables.draw_strata(ax, _named(self._measured(True), attribute))
        if kind == "rates" and not self._records:
            return requirement_tables.draw_estimates(ax, self._requirements)
        self._attributes({"rates": "table", "cutoffs": "scores"}.get(kind, "roc"))
        chosen = Attribute(record := _named(self._records, attribute), self.settings)
        if kind == "rates":
            table = chosen.rates()
            return plots.draw_rates(ax, table, [rate for rate in _DECISION_RATES if rate in table])
        if kind == "cutoffs":
            return plots.draw_cutoffs(ax, chosen.cutoffs())
        if kind == "roc":
            return plots.draw_roc(ax, record["labels"], record["table"].sum(axis=1), record["roc"])
        return plots.draw_calibration(ax, chosen.calibration())

    def _attributes(self, needed: str | None = None) -> list[Attribute]:
        if needed and not (self._records and needed in self._records[0]):
            raise ValueError(_NEEDS[needed if self._records else "table"])
        return [Attribute(record, self.settings) for record in self._records]

    def _measured(self, within: bool = False) -> list[Record]:
        if found := [each for each in self._requirements if each["strata"] or not within]:
            return found
        example = 'within="month", ' * within
        raise ValueError(f"Pass constraints to audit, as in [Parity({example}min_ratio=0.8)].")

    def _stack(
        self, table_of: Callable[[Attribute], pd.DataFrame], needed: str = "table"
    ) -> pd.DataFrame:
        tables = [table_of(each) for each in self._attributes(needed)]
        if len(tables) == 1:
            return tables[0]
        own = ("criterion", "bin", "share_selected")
        inner = [name if name in own else "group" for name in tables[0].index.names]
        tables = [table.rename_axis(inner) for table in tables]
        names = [record["name"] for record in self._records]
        return pd.concat(tables, keys=names, names=["attribute", *inner])

    def _sections(self) -> list[Section]:
        sections = [Section("Summary", self.notes)]
        if self._records:
            sections.append(Section("Impact ratios", [self.impact, impact.METHOD]))
        sections += requirement_tables.sections(self._requirements)
        for attribute in self._attributes():
            sections += page.attribute_sections(attribute, self.plot)
        return [*sections, settings_section(self.settings)]


def _named(records: list[Record], name: Any) -> Record:
    names = [record["name"] for record in records]
    if name is not None and str(name) not in names:
        raise ValueError(f"attribute must be one of {listing(names)}; got {name!r}.")
    return records[0 if name is None else names.index(str(name))]
