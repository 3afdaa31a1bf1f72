"""What a change of model shows, in words. A change is "clear" if its interval excludes 0."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ..records import Record
from .four_fifths import MET, NOT_MET, UNCLEAR
from .reliance import MOST_COLUMNS
from .requirement_tables import MEASURES, in_brackets, limits_in_words, verdict_in_words
from .words import a_few

ROLES = ("current", "candidate")

_NOTABLE_SHARE = 0.03  # of a model's reliance; a smaller change may be the shuffle's noise
_LIKE_RATES = 0.02  # selection rates further apart move a ratio about as much as a model does


def verdict(records: Sequence[Record], performance: pd.DataFrame) -> str:
    # Probabilities give a requirement two estimates, and it is as good as the worse of them.
    requirements = [list(same) for _, same in groupby(records, lambda record: record["number"])]
    old, new = (
        _standing([[x[role]["overall"] for x in each] for each in requirements]) for role in ROLES
    )
    moves = [_move(each) for each in requirements]
    counts = {side: moves.count(side) for side in ("better", "worse") if side in moves}
    parity = "shows no clear change"
    if len(moves) in counts.values():
        parity = f"does {moves[0]}"
    elif counts:
        parity = f"does {' and '.join(f'{x} on {n}' for x, n in counts.items())} of {len(moves)}"
    has_auc = "auc" in performance.index and performance.loc["auc"].notna().all()
    row = performance.loc["auc" if has_auc else "accuracy"].to_dict()
    cost = {1: "is higher", -1: "is lower", 0: "shows no clear change"}[_sign(row)]
    is_estimated = any(record["candidate"]["note"] for record in records)
    before = "The same holds for the current model" if old == new else f"The current model {old}"
    if old == new and _concerned(requirements, ROLES[0]) != _concerned(requirements, ROLES[1]):
        before += ", but not on the same requirements"
    return (
        f"The candidate {new}. {before}. On parity the candidate {parity}, and its "
        f"{'AUC' if has_auc else 'accuracy'} {cost}: {in_brackets(row, 'change', '+.3f')}."
    ) + " Where groups are known only as probabilities, this rests on estimates." * is_estimated


def _concerned(requirements: list[list[Record]], role: str) -> list[bool]:
    """Which of the requirements a model's standing counts: those that it fails, or else misses."""
    figures = [[x[role]["overall"] for x in each] for each in requirements]
    failed = [any(x["verdict"] == NOT_MET for x in each) for each in figures]
    missed = [any(x["holds_on_these_rows"] is False for x in each) for each in figures]
    return failed if any(failed) else missed


def _standing(requirements: list[list[Record]]) -> str:
    n = len(requirements)

    def some(count: int) -> str:
        if n == 1:
            return "the requirement"
        return f"{count} of {n} requirements" if count < n else "every requirement"

    if failed := sum(any(x["verdict"] == NOT_MET for x in each) for each in requirements):
        return f"fails {some(failed)}"
    holds = [{x["holds_on_these_rows"] for x in each} for each in requirements]
    if missed := sum(False in each for each in holds):
        return f"misses {some(missed)} on these rows, but there are {UNCLEAR}"
    if undefined := sum(None in each for each in holds):
        return f"cannot be judged on {some(undefined)}, since a gap is undefined"
    if all(x["verdict"] == MET for each in requirements for x in each):
        return f"meets {some(n)}"
    return f"is within {some(n)} on these rows, but there are too few rows to be sure"


def _sign(row: Record, name: str = "change") -> int:
    """Of a change that is clear; without intervals, of the change itself."""
    low, high = (row[f"{name}_{end}" if f"{name}_low" in row else name] for end in ("low", "high"))
    return int(low > 0) - int(high < 0)


def _move(records: Sequence[Record]) -> str:
    """Whether the gaps that a requirement limits are clearly "better" or "worse"."""
    signs = {
        _sign(record["changes"][MEASURES[limit]]) * (1 if limit == "min_ratio" else -1)
        for record in records
        for limit in record["current"]["limits"]
    }
    return "worse" if -1 in signs else "better" if 1 in signs else ""


def basis(settings: dict[str, Any], performance: pd.DataFrame) -> str:
    text = (
        f"{settings['rows']:,} rows, with {settings['favorable_label']!r} as the favourable "
        f"decision. The requirements are {settings['requirements']}."
    )
    if (rate := settings["selection_rate"]) is not None:
        return f"{text} Both models select their best {100 * rate:g}%, with ties drawn by lot."
    text += f" Each model makes its own decisions. {_share_note(performance, 'selection_rate')}"
    if abs(performance.loc["selection_rate", "change"]) > _LIKE_RATES:
        text += " That alone moves the ratios and the bad rate; selection_rate would make it equal."
    return text


def requirement_note(record: Record) -> str:
    (old, new), limits = (record[role]["overall"] for role in ROLES), record["current"]["limits"]
    changes = [
        f"the {gap} is undefined for a model"
        if np.isnan(record["changes"][gap]["change"])
        else f"the {gap} goes from {old[gap]:.3f} to {new[gap]:.3f}, a change of "
        f"{in_brackets(record['changes'][gap], 'change', '+.3f')}"
        for gap in map(MEASURES.__getitem__, limits)
    ]
    return (
        f"{record['current']['name']} ({limits_in_words(limits)}): {'; '.join(changes)}. "
        f"Current: {verdict_in_words(old)}. Candidate: {verdict_in_words(new)}."
    )


def _share_note(performance: pd.DataFrame, name: str) -> str:
    row = (100 * performance.loc[name]).to_dict()
    if np.isnan(row["change"]):
        return "A model selects nobody."
    return (
        f"The {name.replace('_', ' ')} goes from {row['current']:.1f}% to {row['candidate']:.1f}%, "
        f"a change of {in_brackets(row, 'change', '+.1f')} points."
    )


def swap_note(figures: Record, performance: pd.DataFrame) -> str:
    (gain, gain_bad), (lose, lose_bad) = figures["swaps"].values()
    text = _share_note(performance, "bad_rate").replace("bad rate", "bad rate among the selected")
    text += f" {gain:,.0f} rows gain the favourable decision and {lose:,.0f} lose it"
    text += f"; their bad rates are {gain_bad:.1%} and {lose_bad:.1%}." if gain and lose else "."
    for sign, verb in ((1, "rises"), (-1, "falls")):
        named = []
        for record in figures["groups"]:
            rows = zip(
                record["labels"], pd.DataFrame(record["columns"]).to_dict("records"), strict=True
            )
            if labels := [label for label, row in rows if _sign(row, "rate_change") == sign]:
                named.append(f"{record['name']} {a_few(labels)}")
        text += f" Taken alone, the selection rate {verb} for {'; '.join(named)}." * bool(named)
    return text


def column_note(table: pd.DataFrame | None) -> str:
    if table is None:
        return f"Columns are compared only in a table of at most {MOST_COLUMNS}."
    found = {
        "The candidate leans more on {}.": table.index[table["change"] >= _NOTABLE_SHARE],
        "The candidate leans less on {}.": table.index[table["change"] <= -_NOTABLE_SHARE][::-1],
        "The direction is reversed for {}.": table.index[table["reversed"]],
    }
    said = [text.format(a_few(names)) for text, names in found.items() if len(names)]
    return " ".join(said + ["No column's direction is reversed."] * (not table["reversed"].any()))
