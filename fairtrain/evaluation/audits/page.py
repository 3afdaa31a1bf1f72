"""What an audit says in words, and how its page is laid out."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import pandas as pd

from ...data.columns import FEWEST_ROWS
from ...parity.criteria import COUNT_NAMES
from ..pages.report import Section
from ..records import Record
from .four_fifths import UNCLEAR, overall_verdict
from .impact import impact_table, size_in_words
from .tables import Attribute, favourable_rate, tail_in
from .words import a_few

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
# A few narrow tables read better than one of thirty columns.
_RATE_VIEWS = (
    ("count", *COUNT_NAMES, "auc"),
    ("base_rate", "selection_rate", "accuracy"),
    ("true_positive_rate", "false_positive_rate", "false_negative_rate"),
    ("precision", "negative_predictive_value"),
)
_SCORE_VIEWS = (
    ("count", "mean_score", "standardized_difference", "share_above_median", "share_below_median"),
    ("mean_outcome", "mean_error", "mean_absolute_error", "root_mean_squared_error"),
)


def opening(attributes: Sequence[Attribute], settings: dict[str, Any]) -> list[str]:
    """What was counted, the four-fifths verdict, and what the intervals mean."""
    records, favourable = [each.record for each in attributes], settings["favorable_label"]
    counted, rule = f"Rates count the label {settings['pos_label']!r}.", ""
    if not settings.get("has_decisions", True):
        side = "above" if favourable == settings["pos_label"] else "below"
        rule = f"There are no decisions, so a score {side} the median counts as selected."
        counted = f"{rule} {counted}" if settings["has_outcomes"] else rule
    elif favourable != settings["pos_label"] and not any("format" in each for each in records):
        counted = f"Selection rates count the decision {favourable!r}"
        counted += (
            f", and the others the label {settings['pos_label']!r}" * settings["has_outcomes"]
        )
        counted += "."
    text = f"{settings['rows']:,} rows. {counted}"
    if records:
        verdict, reasons = overall_verdict(favourable_rate(settings), records, tail_in(settings))
        basis = "" if rule else f", on the favourable decision {favourable!r}"
        text += f" The four-fifths rule{basis}: {verdict}. {reasons}".rstrip()
        if verdict == UNCLEAR:
            text += _as_observed(impact_table(records, settings), at_median=bool(rule))
    return with_intervals(text, settings)


def _as_observed(impact: pd.DataFrame, at_median: bool) -> str:
    """An open verdict must not hide the ratio that a hiring audit publishes, or why it has none."""
    ratios = impact["impact_ratio"].dropna()
    if ratios.empty:
        return at_median * (
            " Half of the scores or more tie at the best one, so none is beyond the median."
        )
    (attribute, group), lowest = ratios.index[ratios.argmin()], ratios.min()
    return f" On these rows, the lowest impact ratio is {lowest:.3f}, for {attribute} {group!r}."


def with_intervals(text: str, settings: dict[str, Any]) -> list[str]:
    """The text, followed by what the intervals are and what they assume of any weights."""
    if settings["confidence"] is None:
        return [text]
    text += f" Brackets are {100 * settings['confidence']:g}% intervals."
    return [text, _WEIGHT_NOTES[settings["weights"]]] if settings["weights"] else [text]


def base_rate_notes(attributes: Sequence[Attribute]) -> list[str]:
    unequal = [text for each in attributes if (text := each.base_rate_span())]
    return [
        f"Base rates differ by {' and by '.join(unequal[:2])}, so no two of demographic parity, "
        "equalized odds and sufficiency can hold together, unless the decisions are perfect or "
        "ignore the outcome."
    ] * bool(unequal)


def absent_notes(records: Sequence[Record], settings: dict[str, Any]) -> list[str]:
    """Who is not in the comparisons."""
    notes = []
    for each in records:
        if small := list(compress(each["labels"], each["left_out"])):
            notes.append(
                f"Under {size_in_words(settings)}, and so listed but left out of the gaps and "
                f"ratios: {each['name']} {a_few(small)}."
            )
        if each["n_missing"]:
            notes.append(
                f"{each['name']} is not known for {each['n_missing']:,} rows, which are left out "
                "of its rates."
            )
    return notes


def views(table: pd.DataFrame, columns: Sequence[Sequence[str]]) -> list[pd.DataFrame]:
    """The table cut into those of these columns that it has, each with its interval."""
    stems = [name.removesuffix("_low").removesuffix("_high") for name in table]
    found = [table.loc[:, [stem in wanted for stem in stems]] for wanted in columns]
    return [view for view in found if view.shape[1]]


def attribute_sections(attribute: Attribute, plot: Callable[..., Any]) -> list[Section]:
    name, record, rates = attribute.name, attribute.record, attribute.rates()
    draw = partial(plot, attribute=name)
    tables = views(rates, _RATE_VIEWS) if attribute.settings["has_outcomes"] else [rates]
    sections = [
        Section(f"Rates by {name}", [draw, *tables]),
        Section(f"Gaps by {name}", [attribute.gaps()]),
        Section(f"Four-fifths rule by {name}", [attribute.four_fifths()]),
    ]
    if scores := record.get("scores"):
        text = (
            f"The largest difference in selection rates at any cut-off is "
            f"{scores['difference']:.3f}. The standardized difference is a group's mean score less "
            f"that of {record['labels'][scores['reference']]!r}, in standard deviations of all "
            f"rows. Groups of under {FEWEST_ROWS} rows show no means."
        )
        text += " An error is the prediction less the outcome." * (
            "mean_error" in scores["columns"]
        )
        blocks = [text, *views(attribute.scores(), _SCORE_VIEWS), partial(draw, kind="cutoffs")]
        sections.append(Section(f"Scores by {name}", blocks))
    if "roc" in record:
        figures = [partial(draw, kind=kind) for kind in ("roc", "calibration")]
        note = f"Calibration leaves out bins of under {FEWEST_ROWS} rows."
        blocks = [*figures, note, attribute.calibration()]
        sections.append(Section(f"ROC and calibration by {name}", blocks, in_summary=False))
    return sections
