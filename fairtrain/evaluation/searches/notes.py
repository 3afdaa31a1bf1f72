"""What the pages of a frontier and of a comparison both say."""

from typing import Any

import numpy as np

from ..pages.report import Section
from ..records import group_name
from .candidates import Candidates
from .scoring import OF_SELECTED


def requirements_section(result: Any) -> list[Section]:
    if "constraints" not in result.settings:
        return []
    table = result.by_requirement
    notes = [
        f"{row.requirement}: {f'Left out are {row.left_out}. ' * bool(row.left_out)}{row.note}"
        for row in table.drop_duplicates("requirement").itertuples()
        if row.left_out or row.note
    ]
    # A gap that its requirement does not limit would only distract.
    for gap, limit in [("difference", "max_difference"), ("ratio", "min_ratio")]:
        table.loc[table[limit].isna(), [gap, f"{gap}_low", f"{gap}_high"]] = np.nan
    shown = table.drop(columns=["candidate", "left_out", "note"]).dropna(axis=1, how="all")
    return [Section("Each requirement", [*notes, shown])]


def method_note(settings: dict[str, Any]) -> str:
    note = (
        "All figures are from held-out rows. Gaps come from the counts pooled over the splits, "
        f"with {100 * settings['confidence']:g}% intervals for the sampling of the test rows"
    )
    note += "." if "regression" in settings else "; a randomised method counts by its expectation."
    if "favorable_label" in settings and "regression" not in settings:
        note += f" Selection rates count the favourable decision, {settings['favorable_label']!r}."
    if "left_out" in settings:
        names = ", ".join(str(group_name(label)) for label in settings["left_out"])
        note += f" These groups are under min_group_size, and left out of the gaps: {names}."
    if "probabilities=" in settings.get("constraints", ""):
        note += " Gaps between groups that are known only as probabilities are estimates."
    return note


def ranking_note(candidates: Candidates) -> str:
    settings, (constant, scores) = candidates.settings, candidates.record["constant"]
    note = f"Candidates are ranked by {candidates.score_name}"
    if "costs" in settings:
        note += f", where {settings['costs']}, as threshold and class_weight state"
    if candidates.score_name == OF_SELECTED:
        note += ", the share of those selected whose outcome is the favourable one"
    if (rate := settings.get("selection_rate")) is None:
        versus = "The mean" if candidates.is_regression else "The best constant decision"
    else:
        versus = f"A {constant} of {100 * rate:g}% of the rows"
    reached = " and ".join(f"{name} {score:.4g}" for name, score in scores.items())
    if len(scores) > 1 and rate is None and not candidates.is_regression:
        versus += ", taken for each scorer alone,"
    policy = ("constraints" in settings) * (
        " A value of constraints lists their limits in order. bound_used is the worst gap as a "
        "multiple of what its stated limit allows, so all are met at 1 or less."
    )
    return f"{note}. {versus} has {reached}.{policy}"
