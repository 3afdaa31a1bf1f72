"""The rows that ``confidence`` sets aside, and the test of a model on them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..data.columns import are_repeats
from ..data.copies import Copies, first_rows
from ..data.sample import Sample
from ..exceptions import BoundNotMetError
from ..utils.parameters import Seed, check_number
from .bound import Bound
from .constraints import Constraint, Tables, tightened
from .criteria import RATES
from .requirement import Parity
from .uncertainty import effective_share

Tabulate: TypeAlias = Callable[[Sample, np.ndarray], Tables]

_CERTIFYING_SHARE = 0.4  # the test needs more rows than the fit does, for its error to be small


def check_confidence(confidence: float | None, requirements: Sequence[Parity] = ()) -> None:
    if confidence is not None:
        check_number("confidence", confidence, 0.5, 1, ends="[)")
        if any(x.probabilities is not None for x in requirements):
            raise ValueError(
                "confidence cannot be combined with probabilities: their estimates rest on an "
                "assumption that no number of rows can certify. Set confidence=None."
            )


def set_aside(
    sample: Sample, confidence: float | None, random_state: Seed
) -> tuple[Sample, Sample | None]:
    """The rows to fit on, and under ``confidence`` the rows to certify on."""
    if confidence is None:
        return sample, None
    sample, random = sample.with_originals(), check_random_state(random_state)
    # Not stratified: rows picked by their label would no longer be an independent sample.
    if _is_table_of_counts(sample):
        counts = sample.weighted(np.ones(len(sample)))
        held = random.binomial(counts.astype(np.int64), _CERTIFYING_SHARE).astype(float)
        parts = [replace(sample, weight=x).take(np.flatnonzero(x)) for x in (counts - held, held)]
    else:
        _check_weights(sample)
        numbers = np.arange(len(sample)) if sample.originals is None else sample.originals
        order = random.permutation(numbers.max() + 1)
        is_held = np.isin(numbers, order[: round(_CERTIFYING_SHARE * len(order))], kind="table")
        parts = [sample.take(np.flatnonzero(x)) for x in (~is_held, is_held)]
        if sample.originals is None:
            parts[1] = replace(parts[1], weight=None)
    if np.unique(parts[0].positive).size < len(sample.classes) or not len(parts[1]):
        raise BoundNotMetError(f"{len(sample)} rows are too few to set some aside for confidence.")
    return parts[0], parts[1]


def _is_table_of_counts(sample: Sample) -> bool:
    """People whose features often tie would also tie in label and group; these rows never do."""
    if not sample.has_counts:
        return False
    copies = Copies.of(sample.X, sample.cells)
    return len(sample) == len(np.unique(copies.keys)) > 1.5 * len(np.unique(copies.feature_keys))


def _check_weights(sample: Sample) -> None:
    weight = sample.weight
    if (
        weight is not None
        and np.ptp(weight)
        and (sample.originals is None or not are_repeats(weight))
    ):
        raise ValueError(
            "confidence cannot be combined with these unequal sample weights: its guarantee counts "
            "independent rows, and they do not show how many a row stands for. Drop the weights "
            "(class_weight is fine), or set confidence=None."
        )


def evidence_of(
    held_out: Sample, decisions: np.ndarray, tabulate: Tabulate = Sample.tables
) -> list[Tables]:
    """The tables that must each pass the test, in independent rows.

    Copies count once. If some rows have more of them, the population may be that of the originals,
    as after oversampling, or that of the rows as given, as with a survey's weights: so both are.
    ``tabulate`` may give a stack of tables for each partition.
    """
    if held_out.originals is None:
        return [tabulate(held_out, decisions)]
    numbers = pd.factorize(held_out.originals)[0]
    firsts, copies = first_rows(numbers), np.bincount(numbers, held_out.weight)
    distinct, decisions = held_out.outcomes.take(firsts), decisions[firsts]
    once, weighted, squares = (
        tabulate(replace(distinct, weight=x), decisions) for x in (None, copies, copies**2)
    )
    if not np.ptp(copies):
        return [once]
    sizes = [
        np.fmin.reduce(np.vstack([effective_share(rate, *pair) for rate in RATES.values()]))
        for pair in zip(weighted, squares, strict=True)
    ]
    return [
        once,
        [table * np.nan_to_num(size)[:, None] for table, size in zip(weighted, sizes, strict=True)],
    ]


def certifies(constraints: Sequence[Constraint], confidence: float, tables: Tables) -> bool:
    # "One of them is broken" is a union of hypotheses, which need not share the error.
    return all(x.certified_excess(tables[x.partition], 1 - confidence) <= 0 for x in constraints)


def too_few_rows(bound: Bound, confidence: float, held_out: Sample, tables: Tables) -> str:
    """Which group is short, how many rows it needs, and what could be certified."""
    shortest, compared = [], bound.compared(len(tables))
    for x in compared:
        partition, table = (
            held_out.partitions[x.partition % len(held_out.partitions)],
            tables[x.partition],
        )
        groups = x.among(np.arange(len(table)))
        group = groups[x.rate.trials(table)[groups].argmin()]
        rows = table[group].sum() / _CERTIFYING_SHARE
        shortest.append((x.rate.trials(table)[group], x.rate.name, partition.labels[group], rows))
    trials, rate_name, label, rows = min(shortest, key=lambda entry: entry[0])
    message = (
        f"Too few rows to certify {bound} at confidence={confidence:g}. The group {label!r} is "
        f"shortest: its {rate_name} rests on {trials:.0f} of the {len(held_out):,} rows set aside. "
    )
    # With more rows the observed gap, which is mostly noise, shrinks with the interval: so ask how
    # many rows leave the interval around equal rates well inside the bound.
    even = [table.sum(axis=1, keepdims=True) * table.sum(axis=0) / table.sum() for table in tables]
    half = tightened(bound.constraints(tables), 0.5)
    for factor in 1.25 ** np.arange(1, 50):
        if trials and certifies(half, confidence, [factor * t for t in even]):
            needed = int(float(f"{factor * rows:.2g}"))
            message += (
                f"It would need roughly {needed:,} training rows ({factor:.2g} times as many, and "
                "the other groups likewise). "
            )
            break
    else:
        message += "It needs at least hundreds of rows that count for that rate. "
    seen = bound.describe(*bound.gaps(tables))
    differences, ratios = np.transpose(
        [x.worst_case_gaps(tables[x.partition], 1 - confidence) for x in compared]
    )
    possible = bound.describe(differences.max(), ratios.min())
    return (
        f"{message}The tightest candidate showed a {seen}; these rows could certify a {possible}."
    )
