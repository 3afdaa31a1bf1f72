"""``confidence``: a bound that holds for the population, certified on rows that steered nothing.

The rows are split at random. A learner fits a sequence of candidates on one part, from far inside
the bound out to the bound itself, and they are tested in that order on the other part. Testing
stops at the first failure, and the last one to pass is kept as it is. To keep a candidate that
breaks the bound, the first such candidate must pass its test, so the whole procedure errs no more
often than one test does (fixed-sequence testing).
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .bounds import Bound, BoundNotMetError
from .criteria import gaps
from .intervals import worst_case_gaps
from .parameters import check_number
from .splits import shuffled_rows
from .training import Targets

Candidate = TypeVar("Candidate")

# How much of the bound each candidate may use on the rows that it is fitted to.
_SHARES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)
_CERTIFYING_SHARE = 0.4


def check_confidence(confidence: Any) -> None:
    if confidence is not None:
        check_number("confidence", confidence, 0.5, 1, ends="[)")


def certification_split(targets: Targets, random_state: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit on and the rows to certify on."""
    if targets.weight is not None and np.ptp(targets.weight) > 0:
        raise ValueError(
            "confidence cannot be combined with unequal sample weights: its guarantee counts "
            "independent rows, and a weight does not say how many a row stands for. Drop the "
            "weights (class_weight is fine), or set confidence=None."
        )
    # Not stratified: rows picked by their label would no longer be an independent sample.
    order = shuffled_rows(len(targets), random_state)
    n_held = round(_CERTIFYING_SHARE * len(order))
    fitting = np.sort(order[n_held:])
    if np.unique(targets.positive[fitting]).size < 2 or not n_held:
        raise BoundNotMetError(f"{len(order)} rows are too few to set some aside for confidence.")
    return fitting, np.sort(order[:n_held])


def certify(
    bound: Bound,
    confidence: float,
    held_out: Targets,
    fit: Callable[[Bound], Candidate],
    decide: Callable[[Candidate], np.ndarray],
) -> Candidate:
    """The loosest candidate that is certified.

    ``fit`` must not see ``held_out``, and raises ``BoundNotMetError`` for a bound that it cannot
    meet. ``decide`` gives a candidate's decisions on the held-out rows.
    """
    held_out = Targets(held_out.positive, None, held_out.partitions)
    passed = None
    for share in _SHARES:
        try:
            candidate = fit(bound.scaled(share))
        except BoundNotMetError:
            if share == _SHARES[-1] and passed is None:
                raise
            continue
        tables = held_out.tables(decide(candidate))
        if not _certifies(bound, confidence, tables):
            if passed is None:
                raise BoundNotMetError(_explain(bound, confidence, held_out, tables))
            break
        passed = candidate
    assert passed is not None
    return passed


def _limits(bound: Bound, confidence: float, tables: Sequence[np.ndarray]) -> tuple[float, float]:
    # "One of the limits is broken" is a union of hypotheses, which need not share the error.
    return worst_case_gaps(tables, bound.rates, 1 - confidence, skip_empty=False)


def _certifies(bound: Bound, confidence: float, tables: Sequence[np.ndarray]) -> bool:
    return bool(bound.excess(*_limits(bound, confidence, tables)) <= 0)


def _explain(bound: Bound, confidence: float, held_out: Targets, tables: list[np.ndarray]) -> str:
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
    for factor in 1.25 ** np.arange(1, 50):
        if trials and _certifies(bound.scaled(0.5), confidence, [factor * t for t in even]):
            needed = int(float(f"{factor * rows:.2g}"))
            message += (
                f"It would need roughly {needed:,} training rows ({factor:.2g} times as many, and "
                "the other groups likewise). "
            )
            break
    else:
        message += "It needs at least hundreds of rows that count for that rate. "
    seen = bound.describe(*map(float, gaps(tables, bound.rates)))
    possible = bound.describe(*_limits(bound, confidence, tables))
    return (
        f"{message}The tightest candidate showed a {seen}; these rows could certify a {possible}."
    )
