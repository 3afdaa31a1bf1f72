"""The result of ``audit_change``: its tables, and what they show in words."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...utils.notices import listing
from ...utils.parameters import check_choice
from ..pages import plots
from ..pages.report import Report, Section, settings_section
from ..records import Record
from . import page
from .four_fifths import MET, NOT_MET, UNCLEAR
from .reliance import MOST_COLUMNS
from .requirement_tables import (
    MEASURES,
    caveats,
    in_brackets,
    limits_in_words,
    verdict_in_words,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROLES = ("current", "candidate")

_NOTABLE_SHARE = 0.03  # of a model's reliance; a smaller change may be the shuffle's noise
_WORDS = {
    "selection_rate": "selection rate",
    "bad_rate": "bad rate among the selected",
    "auc": "AUC",
}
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
                rows.append(
                    row | change | {f"{x}_verdict": each[x]["overall"]["verdict"] for x in ROLES}
                )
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
        """In a sentence or two: whether each model meets the requirements, and at what cost."""
        records, said = self._figures["requirements"], []
        for role, subject in (("candidate", "The candidate"), ("current", "The current model")):
            said.append(f"{subject} {_standing([x[role]['overall'] for x in records])}.")
        moves = [_move(x) for x in records]
        sides = [f"{side} on {moves.count(side)}" for side in ("better", "worse") if side in moves]
        fairness = (
            f"does {' and '.join(sides)} of {len(moves)}" if sides else "shows no clear change"
        )
        fairness = f"does {moves[0]}" if sides and len(moves) == 1 else fairness
        table = self.table
        name = "auc" if "auc" in table.index and table.loc["auc"].notna().all() else "accuracy"
        row = table.loc[name].to_dict()
        cost = {1: "is higher", -1: "is lower", 0: "shows no clear change"}[_sign(row)]
        return (
            f"{' '.join(said)} On parity the candidate {fairness}, and its "
            f"{_WORDS.get(name, name)} {cost}: {in_brackets(row, 'change', '+.3f')}."
        )

    @property
    def notes(self) -> list[str]:
        """What was found, a short paragraph each, starting with ``verdict``."""
        figures, settings = self._figures, self.settings
        basis = "Each model makes its own decisions."
        if (rate := settings["selection_rate"]) is not None:
            basis = f"Both models select their best {100 * rate:g}%, with ties drawn by lot."
        label = settings["favorable_label"]
        basis = f"{settings['rows']:,} rows, with {label!r} as the favourable decision. {basis}"
        return [
            self.verdict,
            *(f"The {role} model's scores run the wrong way." for role in figures["wrong_way"]),
            *map(_requirement_note, figures["requirements"]),
            self._performance_note(),
            self._swap_note(),
            *self._column_notes(),
            *page.with_intervals(basis, settings),
            *caveats([each["candidate"] for each in figures["requirements"]]),
            *page.absent_notes(figures["groups"]),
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

    def _performance_note(self) -> str:
        said = []
        for name, row in self.table.to_dict("index").items():
            if name in _WORDS and not np.isnan(row["change"]):
                form = ".3f" if name == "auc" else ".1%"
                text = f"The {_WORDS[name]} goes from {row['current']:{form}} to "
                text += format(row["candidate"], form)
                if name != "selection_rate" or self.settings["selection_rate"] is None:
                    said.append(f"{text}, a change of {in_brackets(row, 'change', f'+{form}')}.")
        return " ".join(said)

    def _swap_note(self) -> str:
        (gain, gain_bad), (lose, lose_bad) = self._figures["swaps"].values()
        text = f"{gain:,.0f} rows gain the favourable decision and {lose:,.0f} lose it"
        text += (
            f"; their bad rates are {gain_bad:.1%} and {lose_bad:.1%}." if gain and lose else "."
        )
        for sign, verb in ((1, "rises"), (-1, "falls")):
            named = [
                f"{record['name']} {listing(labels, 6)}"
                for record in self._figures["groups"]
                if (labels := _moved(record, sign))
            ]
            text += f" Taken alone, the selection rate {verb} for {'; '.join(named)}." * bool(named)
        return text

    def _column_notes(self) -> list[str]:
        if self._figures["columns"] is None:
            return [f"Columns are compared only in a table of at most {MOST_COLUMNS}."]
        table = self.columns
        found = {
            "The candidate leans more on {}.": table.index[table["change"] >= _NOTABLE_SHARE],
            "It leans less on {}.": table.index[table["change"] <= -_NOTABLE_SHARE][::-1],
            "The direction is reversed for {}.": table.index[table["reversed"]],
        }
        said = [text.format(listing(names, 6)) for text, names in found.items() if len(names)]
        return [" ".join(said + ["No column changed direction."] * (not table["reversed"].any()))]

    def _sections(self) -> list[Section]:
        figures = self._figures
        calibration = [partial(self.plot, kind="calibration")] * bool(figures["calibration"])
        sections = [
            Section("What was found", self.notes),
            Section("Requirements", [self.requirements]),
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


def _sign(row: Record, name: str = "change") -> int:
    """Of a change, if its interval excludes 0; without intervals, of the change itself."""
    low, high = (row[f"{name}_{end}" if f"{name}_low" in row else name] for end in ("low", "high"))
    return int(low > 0) - int(high < 0)


def _moved(record: Record, sign: int) -> list[Any]:
    rows = _group_table(record).to_dict("records")
    return [
        x
        for x, row in zip(record["labels"], rows, strict=True)
        if _sign(row, "rate_change") == sign
    ]


def _move(record: Record) -> str:
    """Whether the gaps that a requirement limits are clearly "better" or "worse"."""
    gaps = [MEASURES[name] for name in record["current"]["limits"]]
    signs = {_sign(record["changes"][gap]) * (1 if gap == "ratio" else -1) for gap in gaps}
    return "worse" if -1 in signs else "better" if 1 in signs else ""


def _standing(figures: list[Record]) -> str:
    verdicts, n = [each["verdict"] for each in figures], len(figures)

    def some(count: int) -> str:
        return (
            "the requirement"
            if n == 1
            else f"{'all' if count == n else f'{count} of'} {n} requirements"
        )

    if NOT_MET in verdicts:
        return f"fails {some(verdicts.count(NOT_MET))}"
    if verdicts.count(MET) == n:
        return f"meets {some(n)}"
    if missed := sum(not each["holds_on_these_rows"] for each in figures):
        return f"misses {some(missed)} on these rows, but there are {UNCLEAR}"
    return f"is within {some(n)} on these rows, but there are too few rows to be sure"


def _requirement_note(record: Record) -> str:
    (old, new), limits = (record[role]["overall"] for role in ROLES), record["current"]["limits"]
    changes = [
        f"the {gap} goes from {old[gap]:.3f} to {new[gap]:.3f}, a change of "
        f"{in_brackets(record['changes'][gap], 'change', '+.3f')}"
        for gap in map(MEASURES.__getitem__, limits)
    ]
    return (
        f"{record['current']['name']} ({limits_in_words(limits)}): {'; '.join(changes)}. "
        f"Current: {verdict_in_words(old)}. Candidate: {verdict_in_words(new)}."
    )
