"""The rows that ``confidence`` sets aside, and the test of a model on them."""

from collections.abc import Sequence

import numpy as np

from ..data.sample import Sample
from ..data.splits import shuffled_rows
from ..exceptions import BoundNotMetError
from ..utils.parameters import Seed
from .bound import Bound
from .constraints import Constraint, Tables, tightened
from .criteria import gaps
from .intervals import worst_case_gaps

_CERTIFYING_SHARE = 0.4  # the test needs more rows than the fit does, for its error to be small


def set_aside(
    sample: Sample, confidence: float | None, random_state: Seed
) -> tuple[Sample, Sample | None]:
    """The rows to fit on, and under ``confidence`` the rows to certify on."""
    if confidence is None:
        return sample, None
    if sample.weight is not None and np.ptp(sample.weight) > 0:
        raise ValueError(
            "confidence cannot be combined with unequal sample weights: its guarantee counts "
            "independent rows, and a weight does not say how many a row stands for. Drop the "
            "weights (class_weight is fine), or set confidence=None."
        )
    # Not stratified: rows picked by their label would no longer be an independent sample.
    order = shuffled_rows(len(sample), random_state)
    n_held = round(_CERTIFYING_SHARE * len(order))
    fitting = np.sort(order[n_held:])
    if np.unique(sample.positive[fitting]).size < 2 or not n_held:
        raise BoundNotMetError(f"{len(order)} rows are too few to set some aside for confidence.")
    return sample.take(fitting), sample.take(np.sort(order[:n_held]))


def certifies(constraints: Sequence[Constraint], confidence: float, tables: Tables) -> bool:
    # "One of them is broken" is a union of hypotheses, which need not share the error.
    return all(x.certified_excess(tables[x.partition], 1 - confidence) <= 0 for x in constraints)


def too_few_rows(
    bound: Bound, confidence: float, held_out: Sample, tables: Tables
) -> BoundNotMetError:
    """Which group is short, how many rows it needs, and what could be certified."""
    shortest = []
    for partition, table in zip(held_out.partitions, tables, strict=True):
        for rate in bound.rates:
            group = int(rate.trials(table).argmin())
            rows = table[group].sum() / _CERTIFYING_SHARE
            shortest.append((rate.trials(table)[group], rate.name, partition.labels[group], rows))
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
    seen = bound.describe(*gaps(tables, bound.rates))
    possible = bound.describe(
        *worst_case_gaps(tables, bound.rates, 1 - confidence, skip_empty=False)
    )
    return BoundNotMetError(
        f"{message}The tightest candidate showed a {seen}; these rows could certify a {possible}."
    )
