"""The tables, sentences and figures of the records that ``requirements.py`` makes."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...data.probabilities import ESTIMATES
from ..pages import plots
from ..pages.report import Section
from ..records import Record
from .four_fifths import NOT_MET, UNCLEAR
from .words import a_few

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = {"max_difference": "difference", "min_ratio": "ratio"}


def overall_table(records: Sequence[Record]) -> pd.DataFrame:
    rows = [
        {
            "requirement": record["name"],
            **{name: record["limits"].get(name, np.nan) for name in MEASURES},
            **record["overall"],
            "left_out": record["left_out"],
            "note": record["note"],
        }
        for record in records
    ]
    return pd.DataFrame(rows).set_index("requirement")


def stacked(records: Sequence[Record], key: str, index: list[str]) -> pd.DataFrame:
    rows = [{"requirement": record["name"], **row} for record in records for row in record[key]]
    return pd.DataFrame(rows).set_index(["requirement", *index])


def in_brackets(figures: Record, name: str, form: str = ".3f") -> str:
    """A figure, with its interval if it has one."""
    if np.isnan(figures[name]):
        return "undefined"
    low, high = (figures.get(f"{name}_{end}", np.nan) for end in ("low", "high"))
    return format(figures[name], form) + f" [{low:{form}}, {high:{form}}]" * (not np.isnan(low))


def limits_in_words(limits: dict[str, float]) -> str:
    words = {"max_difference": "at most", "min_ratio": "at least"}
    return " and ".join(f"{MEASURES[name]} {words[name]} {x:g}" for name, x in limits.items())


def verdict_in_words(figures: Record) -> str:
    if figures["verdict"] != UNCLEAR:
        return str(figures["verdict"])
    if figures["holds_on_these_rows"] is None:
        return "undefined"
    side = "within" if figures["holds_on_these_rows"] else "not within"
    return f"{side} the limit on these rows, but {UNCLEAR}"


def findings(records: Sequence[Record]) -> list[str]:
    """A sentence or two for each requirement."""
    said = []
    for record in records:
        overall, limits = record["overall"], record["limits"]
        seen = " and ".join(f"{MEASURES[x]} is {in_brackets(overall, MEASURES[x])}" for x in limits)
        text = f"{record['name']} ({limits_in_words(limits)}): {verdict_in_words(overall)}. "
        text += f"The {'worst ' * bool(record['strata'])}{seen}."
        if failed := [row["stratum"] for row in record["strata"] if row["verdict"] == NOT_MET]:
            text += f" Taken alone, it is not met for {record['within']} {a_few(failed)}."
        elif over := [x["stratum"] for x in record["strata"] if x["holds_on_these_rows"] is False]:
            text += f" On these rows it is missed for {record['within']} {a_few(over)}."
        said.append(text)
    return [*said, *caveats(records)]


def caveats(records: Sequence[Record]) -> list[str]:
    said = [
        f"Left out of {record['name']}, as too small or with no group to compare with: "
        f"{a_few(record['left_out'])}."
        for record in records
        if record["left_out"]
    ]
    return said + [
        f"Groups are known only as probabilities. {note} The weighted estimate understates a "
        "disparity, so read both. The intervals allow for sampling only, not for wrong "
        "probabilities."
        for note in {record["note"] for record in records} - {""}
    ]


def left_out_blocks(records: Sequence[Record]) -> list[pd.DataFrame]:
    rows = [{"requirement": x["name"], "left_out": name} for x in records for name in x["left_out"]]
    return [pd.DataFrame(rows)] * bool(rows)


def draw_strata(ax: "Axes | None", record: Record, measure: str | None = None) -> "Axes":
    limits = {MEASURES[name]: limit for name, limit in record["limits"].items()}
    measure = measure or list(limits)[-1]
    table = pd.DataFrame(record["strata"]).set_index("stratum").rename_axis(record["within"])
    return plots.draw_trend(ax, table, measure, limits[measure])


def draw_estimates(ax: "Axes | None", records: Sequence[Record]) -> "Axes":
    """The first rate of the first requirement, whose two estimates are the first two records."""
    columns: dict[str, pd.Series] = {}
    for estimate, record in zip(ESTIMATES, records, strict=False):
        table = pd.DataFrame(record["rates"]).drop_duplicates("group").set_index("group")
        name = f"{table['rate'].iloc[0]}, {estimate} estimate"
        columns |= {column.replace("value", name): table[column] for column in table}
    return plots.draw_rates(
        ax, pd.DataFrame(columns), [x for x in columns if x.endswith("estimate")]
    )


def sections(records: Sequence[Record]) -> list[Section]:
    if not records:
        return []
    table = overall_table(records).drop(columns=["left_out", "note"])
    left_out = left_out_blocks([record for record in records if not record["strata"]])
    found = [Section("Requirements", [table.dropna(axis=1, how="all"), *left_out])]
    details = []  # a line for each group in each period, which must not bury the plots
    for record in records:
        rates = pd.DataFrame(record["rates"])
        if record["strata"]:
            figures = [
                partial(draw_strata, record=record, measure=MEASURES[x]) for x in record["limits"]
            ]
            table = pd.DataFrame(record["strata"]).rename(columns={"stratum": record["within"]})
            note = "Each line's interval and verdict stand alone; the summary allows for all lines."
            found.append(Section(record["name"], [*figures, note, table]))
            blocks = [rates, *left_out_blocks([record])]
            details.append(Section(f"Rates for {record['name']}", blocks, in_summary=False))
        elif record["note"]:
            found.append(Section(record["name"], [record["note"], rates]))
    return found + details
