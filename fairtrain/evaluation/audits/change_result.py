"""The result of ``audit_change``."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...utils.parameters import check_choice
from ..pages import plots
from ..pages.report import Report, Section, settings_section
from ..records import Record
from . import change_findings as findings
from . import page
from .change_findings import ROLES
from .reliance import MOST_COLUMNS
from .requirement_tables import MEASURES, caveats, left_out_blocks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERFORMANCE = (
    "The bad rate is the share of the selected whose outcome is the unfavourable one. The "
    "calibration bias is the mean probability less the observed rate. A calibration slope under 1 "
    "means that the probabilities are too extreme."
)
_GROUPS = (
    "People gain if only the candidate gives them the favourable decision, and lose if only the "
    "current model does. The standardized mean difference (smd) is a group's mean score less the "
    "reference's, in standard deviations of all rows; below 0 is worse off."
)
_COLUMNS = (
    "Each column was shuffled alone. Its share is its part of all the movement in the rows' ranks, "
    'and "helps" means towards the favourable decision. This describes the models, and not causes.'
)


class ChangeAudit(Report):
    """The result of ``audit_change``. It holds figures by group and by column, and no rows.

    A ``change`` is the candidate's figure less the current model's, with a paired interval.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from fairtrain import audit_change
    >>> X, y = [[0], [1], [2], [3]] * 50, [0, 0, 1, 1] * 50
    >>> current = DecisionTreeClassifier().fit(X, [0, 1, 1, 1] * 50)
    >>> candidate = DecisionTreeClassifier().fit(X, y)
    >>> change = audit_change(current, candidate, X, y, sensitive_features=list("abab") * 50)
    >>> change.table.loc["accuracy", ["current", "candidate", "change"]].to_dict()
    {'current': 0.75, 'candidate': 1.0, 'change': 0.25}
    """

    _title = "A change of model"

    def __init__(self, figures: Record, settings: dict[str, Any], own_notes: list[str]) -> None:
        self._figures, self.settings, self._own_notes = figures, settings, own_notes

    @property
    def table(self) -> pd.DataFrame:
        """By measure: the selection rate, bad rate, accuracy, AUC, Gini, KS and calibration."""
        return pd.DataFrame(self._figures["performance"]).set_index("measure")

    @property
    def requirements(self) -> pd.DataFrame:
        """By requirement and ``gap``: the limit, each model's figure and verdict, the change."""
        rows = []
        for each in self._figures["requirements"]:
            limits = {MEASURES[name]: x for name, x in each["current"]["limits"].items()}
            for gap, change in each["changes"].items():
                row = {"requirement": each["current"]["name"], "gap": gap}
                row["limit"] = limits.get(gap, np.nan)
                for role in ROLES:
                    overall = each[role]["overall"]
                    row |= {x.replace(gap, role): overall[x] for x in overall if x.startswith(gap)}
                row |= change
                for role in ROLES:
                    row[f"{role}_verdict"] = each[role]["overall"]["verdict"] * (gap in limits)
                rows.append(row)
        return pd.DataFrame(rows).set_index(["requirement", "gap"])

    @property
    def groups(self) -> pd.DataFrame:
        """By attribute and group: who ``gain`` and ``lose``, selection rates, and ``smd``."""
        records = self._figures["groups"]
        if not records:
            raise ValueError("Probabilities that are compared within strata have no such table.")
        tables = [_group_table(record).rename_axis("group") for record in records]
        return pd.concat(tables, keys=[x["name"] for x in records], names=["attribute", "group"])

    @property
    def columns(self) -> pd.DataFrame:
        """By column of ``X``: each model's reliance and direction, the largest rise first."""
        if self._figures["columns"] is None:
            raise ValueError(f"This needs X to be a table of at most {MOST_COLUMNS} columns.")
        table = pd.DataFrame(self._figures["columns"]).set_index("column")
        return table.sort_values("change", ascending=False, kind="stable")

    @property
    def verdict(self) -> str:
        """In a few sentences: whether each model meets the requirements, and at what cost."""
        return findings.verdict(self._figures["requirements"], self.table)

    @property
    def notes(self) -> list[str]:
        """What was found, a short paragraph each, starting with ``verdict``."""
        figures, table = self._figures, self.table
        return [
            self.verdict,
            *page.with_intervals(findings.basis(self.settings, table), self.settings),
            *(f"The {role} model's scores run the wrong way." for role in figures["wrong_way"]),
            *map(findings.requirement_note, figures["requirements"]),
            findings.swap_note(figures, table),
            findings.column_note(None if figures["columns"] is None else self.columns),
            *caveats([each["candidate"] for each in figures["requirements"]]),
            *page.absent_notes(figures["groups"], self.settings),
            *self._own_notes,
        ]

    def plot(
        self, ax: "Axes | None" = None, *, kind: str = "rates", attribute: Any = None
    ) -> "Axes":
        """Draw one of the figures, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"rates", "columns", "calibration"}
            Each model's selection rates by group, its reliance on each column, or its calibration.
        attribute : str, optional
            For ``"rates"``, as in the index of ``groups``; the first by default.
        """
        check_choice("kind", kind, ("rates", "columns", "calibration"))
        if kind == "columns":
            shares = self.columns[[f"{role}_share" for role in ROLES]].set_axis(ROLES, axis=1)
            return plots.draw_shares(ax, shares, "Share of the model's reliance")
        if kind == "calibration":
            if not (bins := self._figures["calibration"]):
                raise ValueError("Calibration needs a model with predict_proba.")
            return plots.draw_calibration(ax, pd.concat({x: pd.DataFrame(bins[x]) for x in bins}))
        names = self.groups.index.unique("attribute").tolist()
        check_choice("attribute", attribute := names[0] if attribute is None else attribute, names)
        table = self.groups.loc[attribute].rename(columns=lambda x: x.removeprefix("rate_"))
        return plots.draw_rates(ax, table, ROLES, "Selection rate")

    def _sections(self) -> list[Section]:
        figures = self._figures
        calibration = [partial(self.plot, kind="calibration")] * bool(figures["calibration"])
        sections = [
            Section("What was found", self.notes),
            Section(
                "Requirements",
                [
                    self.requirements,
                    *left_out_blocks([x["candidate"] for x in figures["requirements"]]),
                ],
            ),
            Section("Performance", [self.table, _PERFORMANCE, *calibration]),
        ]
        for at, record in enumerate(figures["groups"]):
            table = _group_table(record)
            views = [table.filter(regex=x) for x in ("^(count|gain|lose|rate)", "^(smd|is_ref)")]
            blocks = [partial(self.plot, attribute=record["name"]), *(x for x in views if x.size)]
            sections.append(Section(f"By {record['name']}", blocks + [_GROUPS] * (at == 0)))
        if figures["columns"] is not None:
            blocks = [_COLUMNS, partial(self.plot, kind="columns"), self.columns]
            sections.append(Section("Columns", blocks))
        return [*sections, settings_section(self.settings)]


def _group_table(record: Record) -> pd.DataFrame:
    return pd.DataFrame(record["columns"], pd.Index(record["labels"], name=record["name"]))
