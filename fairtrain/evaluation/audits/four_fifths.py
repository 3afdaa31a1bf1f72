"""The four-fifths rule, with a third verdict for when the rows cannot tell."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ...data.columns import as_builtin
from ...data.partition import Partition
from ...parity.criteria import Rate, quotient
from ...parity.intervals import highest_limits, lowest_limits
from ...parity.uncertainty import effective_table
from ...utils.notices import listing
from ..records import Record
from .words import a_few

MET, NOT_MET, UNCLEAR = "met", "not met", "too few rows to tell"

# Rounding must not fail a ratio of exactly four fifths, such as 0.56 / 0.70.
_THRESHOLD = 0.8 - 1e-12
_FEWEST_ROWS = 30  # a smaller group's rate is too noisy to measure the others against


def reference_positions(partitions: Sequence[Partition], reference: Any) -> list[int | None]:
    """In each partition, the position of the named reference group; None for the best-off."""
    if reference is None:
        return [None] * len(partitions)
    if not partitions:
        raise ValueError("reference_group needs known groups; for probabilities, use Parity's own.")
    columns = [part for part in partitions if len(part.columns) == 1]
    by_name = {part.columns[0]: part for part in columns}
    if isinstance(reference, tuple | list) and len(reference) == len(columns):
        reference = dict(zip(by_name, reference, strict=False))
    elif not isinstance(reference, Mapping):
        # If no column has this group, the first one words the error.
        reference = as_builtin(reference)
        having = [name for name, part in by_name.items() if reference in part.labels]
        if len(having) > 1:
            raise ValueError(
                f"reference_group={reference!r} is a group of {listing(having)}. Pass a dict from "
                "column to group."
            )
        reference = dict.fromkeys(having or list(by_name)[:1], reference)
    reference = {name: as_builtin(label) for name, label in reference.items()}
    for name, label in reference.items():
        if name not in by_name or label not in by_name[name].labels:
            known = "; ".join(f"{key!r}: {listing(part.labels)}" for key, part in by_name.items())
            raise ValueError(f"reference_group names {label!r}, but the groups are {known}.")
    positions: list[int | None] = []
    for part in partitions:
        named = tuple(reference.get(column) for column in part.columns)
        label = named if len(named) > 1 else named[0]
        positions.append(part.labels.index(label) if label in part.labels else None)
    return positions


def compared(record: Record) -> Record:
    """The counts without the groups that are left out."""
    kept, reference, squares = ~record["left_out"], record["reference"], record["squares"]
    return record | {
        "labels": list(compress(record["labels"], kept)),
        "table": record["table"][kept],
        "squares": None if squares is None else squares[kept],
        "reference": None if reference is None else int(kept[:reference].sum()),
    }


def impact_ratios(rate: Rate, record: Record, tail: float | None) -> dict[str, Any]:
    """Each group's favourable rate over the reference's, and the verdict.

    A group's limits allow for any candidate being the one that is truly best off, and for nothing
    else, so they do not depend on what else is audited.
    """
    values, candidates = rate.values(record["table"]), _candidates(record)
    at = int(np.where(candidates, values, -1).argmax())
    is_reference = np.arange(len(values)) == at
    ratio = quotient(values, np.full(len(values), values[at]))
    columns = {"favorable_rate": values, "is_reference": is_reference, "ratio": ratio}
    if tail is None:
        # With no interval to say so, one person's decision would pass for a finding.
        low = high = np.where(_is_tiny(record) & ~is_reference, np.nan, ratio)
    else:
        low = np.exp(lowest_limits(_counts(rate, record), tail, log=True, against=candidates))
        low = np.where(candidates, np.minimum(low, 1), low)
        # A candidate is not compared with itself, so it has one rival fewer than other groups.
        high, rivals = np.ones(len(values)), np.maximum(candidates.sum() - candidates, 1)
        for n in np.unique(rivals):
            high = np.where(rivals == n, _upper_limits(rate, record, tail / n), high)
        columns |= {"ratio_low": low, "ratio_high": high}
    verdicts = np.select([low >= _THRESHOLD, high < _THRESHOLD], [MET, NOT_MET], UNCLEAR)
    return columns | {"verdict": verdicts}


def overall_verdict(rate: Rate, records: Sequence[Record], tail: float | None) -> tuple[str, str]:
    """The verdict on all groups of all attributes, and the reasons for it in words."""
    records = [each for each in map(compared, records) if len(each["table"]) > 1]
    # Any one comparison can fail the rule, so they share the error. To meet it, all must pass.
    n_comparisons = sum(_candidates(each).sum() * (len(each["table"]) - 1) for each in records)
    failed, alone, unclear, ahead, anyone = [], [], [], [], False
    for record in records:
        impact = impact_ratios(rate, record, tail)
        anyone |= impact["favorable_rate"].any()
        fails = surely = impact["verdict"] == NOT_MET
        if tail is not None and fails.any():
            surely = fails & (_upper_limits(rate, record, tail / n_comparisons) < _THRESHOLD)
        failed += _names(record, surely)
        alone += _names(record, fails & ~surely)
        unclear += _names(record, impact["verdict"] == UNCLEAR)
        if tail is not None and record["reference"] is None:
            # Passing over a tiny group must not turn a proven disparity into "met".
            ahead += _names(record, impact["ratio_low"] * _THRESHOLD > 1)
    if not anyone:
        return UNCLEAR, "Nobody got that decision, so there is no ratio."
    reasons = [
        ("It is not met for {}.", failed),
        ("It is not met for {} taken alone, but among so many that could be chance.", alone),
        ("The rows cannot tell for {}.", [] if failed else unclear),
        ("Far ahead of the reference, but too small to be it: {}.", ahead),
    ]
    said = [text.format("; ".join(names)) for text, names in reasons if names]
    verdict = NOT_MET if failed else UNCLEAR if said else MET
    if tail is not None and n_comparisons > 1:
        said.insert(
            0,
            f"This allows for all {n_comparisons:,} comparisons; a group's own interval and "
            "verdict allow only for the choice of its reference.",
        )
    return verdict, " ".join(said)


def _is_tiny(record: Record) -> np.ndarray:
    """By size alone: a choice that looked at the decisions would bias the limits."""
    rows = record["table"].sum(axis=1)
    if record["squares"] is not None:
        rows = rows**2 / record["squares"].sum(axis=1)
    return rows < min(_FEWEST_ROWS, rows.max() / 2) - 1e-6


def _candidates(record: Record) -> np.ndarray:
    """Which groups may be the reference."""
    if record["reference"] is None:
        return ~_is_tiny(record)
    return np.arange(len(record["table"])) == record["reference"]


def _counts(rate: Rate, record: Record) -> np.ndarray:
    table = effective_table(rate, record["table"], record["squares"])
    return np.array([rate.events(table), rate.trials(table)])


def _upper_limits(rate: Rate, record: Record, tail: float) -> np.ndarray:
    """Each group's upper limit, with an error of ``tail`` against each candidate."""
    candidates = _candidates(record)
    high = np.exp(-highest_limits(_counts(rate, record), tail, log=True, among=candidates))
    return np.where(candidates, np.minimum(high, 1), high)


def _names(record: Record, chosen: np.ndarray) -> list[str]:
    labels = [record["labels"][at] for at in np.flatnonzero(chosen)]
    return [f"{record['name']} {a_few(labels)}"] if labels else []
