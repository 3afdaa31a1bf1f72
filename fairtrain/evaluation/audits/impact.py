"""The table of a bias audit under New York City's Local Law 144."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...parity.criteria import quotient
from ..records import Record
from .tables import favourable_rate

UNKNOWN = "unknown"
METHOD = (
    "The impact ratio is a group's selection rate over the highest, among the groups that are not "
    "left out. It takes no account of chance; the four-fifths tables do, and their reference is "
    "the named group, or the best-off one that is not tiny."
)


def size_in_words(settings: Record) -> str:
    """``min_group_size``, for a reader who has not seen the call."""
    size = settings.get("min_group_size") or 0
    return f"{100 * size:g}% of the known" if 0 < size < 1 else f"{size:,} rows"


def impact_table(records: Sequence[Record], settings: Record) -> pd.DataFrame:
    """For each attribute: its groups, then those that are left out, then the unknown."""
    rate, parts = favourable_rate(settings), []
    for record in records:
        table, left_out = record["table"], record["left_out"]
        values = rate.values(table)
        highest = np.full(len(values), values[~left_out].max(initial=0))
        columns = {
            "attribute": record["name"],
            "group": pd.Series(record["labels"], dtype=object),
            "applicants": rate.trials(table),
            "selected": rate.events(table),
            "selection_rate": values,
            "impact_ratio": np.where(left_out, np.nan, quotient(values, highest)),
            "note": np.where(left_out, f"under {size_in_words(settings)}", ""),
        }
        unknown = {"attribute": record["name"], "group": f"({UNKNOWN})", "note": UNKNOWN}
        unknown["applicants"] = record.get("missing_weight", record["n_missing"])
        parts += [pd.DataFrame(columns).iloc[np.argsort(left_out, kind="stable")]]
        parts += [pd.DataFrame([unknown])]
    return pd.concat(parts).set_index(["attribute", "group"])


def with_notes(table: pd.DataFrame, notes: Sequence[str]) -> pd.DataFrame:
    """The table with a line for each note below it, so that a published file carries them."""
    lines = [pd.DataFrame([{"attribute": "note", "note": note}]) for note in notes]
    whole = pd.concat([table.reset_index(), *lines], ignore_index=True)
    return whole.assign(**whole[["applicants", "selected"]].convert_dtypes())  # 12, and not 12.0
