"""Dask input as a ``Sample``: a table of counts, with a row for each label and group that occurs.

The one reader checks that table as it would any other, and whatever needs only the labels, the
groups and their weights runs on it unchanged.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial, reduce
from numbers import Integral
from typing import Any, TypeAlias

import dask
import numpy as np
from dask.delayed import Delayed

from ..data.attribute import find_attribute
from ..data.columns import are_repeats
from ..data.copies import first_rows
from ..data.features import Features
from ..data.reader import InputRules, read_sample, without_attribute
from ..data.sample import Sample
from .partitions import aligned, reduced
from .rows import Rows
from .survey import Survey

Summary: TypeAlias = tuple[Rows, Survey | None]


@dataclass(frozen=True)
class Census(Sample):
    """``parts`` are the partitions' ``Rows``, not yet computed.

    ``combinations`` has the values that make each row here, and ``squares`` its squared weights.
    """

    parts: Sequence[Delayed] = ()
    combinations: Sequence[tuple[Any, ...]] = ()
    squares: np.ndarray = field(default_factory=lambda: np.empty(0))
    survey: Survey | None = None

    @cached_property
    def outcomes(self) -> Any:
        """What workers may be sent."""
        return Sample(**{x.name: getattr(self, x.name) for x in fields(Sample)}).outcomes

    def features(self, **options: bool) -> Features:
        """The encoding alone, since the rows stay on the workers."""
        assert self.survey is not None and not options
        return Features(self.survey.complete(self.schema), np.empty((0, 0)), [])


def read_census(
    rules: InputRules, sample_weight: Any, *, needs_pos_label: bool = False, **inputs: Any
) -> Census:
    """``read_sample`` in one pass over the partitions; with ``X``, also ``without_attribute``."""
    read = dask.delayed(partial(Rows.read, rules))
    parts = [read(part) for part in aligned(**inputs, sample_weight=sample_weight)]
    examples, survey = _summary(parts)
    numbers, combinations = examples.combinations()
    table = examples.take(first_rows(numbers))
    counts, weight, squares = table.totals.T
    try:
        sample = read_sample(
            rules,
            _sizes(rules, counts, weight),
            needs_pos_label=needs_pos_label,
            **inputs | table.inputs,
        )
    except ValueError as error:
        error.add_note("For Dask input, rows with the same labels and groups count as one here.")
        raise
    sample = replace(sample, weight=weight, stands_for=counts)
    if survey is not None:
        sample = replace(sample, schema=_without_attribute(sample, examples, parts).schema)
    return Census(
        **{x.name: getattr(sample, x.name) for x in fields(Sample)},
        parts=parts,
        combinations=combinations,
        squares=squares,
        survey=survey,
    )


def _sizes(rules: InputRules, counts: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Whole weights for the reader, which would otherwise take each combination for one person."""
    if are_repeats(weight):
        return weight
    if rules.min_group_size is None or isinstance(rules.min_group_size, Integral):
        return counts
    return np.ceil(weight / weight.sum() * 2**40)  # a share is one of the weight


def _without_attribute(sample: Sample, examples: Rows, parts: Sequence[Delayed]) -> Sample:
    """A few rows clear most columns. For any other, a second pass looks for rows that clear it."""
    rules, seen = examples.rules, _as_sample(sample, examples)
    partitions = [part.without_strata() for part in seen.partitions]
    if suspects := find_attribute(
        seen.X, partitions, seen.groups, rules.sensitive_columns
    ).restated:
        seen = _as_sample(sample, _summary(parts, suspects)[0])
    return without_attribute(seen, rules)


def _as_sample(sample: Sample, examples: Rows) -> Sample:
    return replace(sample.take(examples.combinations()[0]), X=examples.inputs["X"])


def _summary(parts: Sequence[Delayed], suspects: Sequence[int] = ()) -> Summary:
    summarise = dask.delayed(partial(_summarise, suspects))
    if (found := reduced(partial(_merge, suspects), list(map(summarise, parts)))) is None:
        raise ValueError("The Dask input has no rows, or none with a weight above 0.")
    return found


def _summarise(suspects: Sequence[int], rows: Rows | None) -> Summary | None:
    if rows is None:
        return None
    surveys = "X" in rows.inputs and not suspects
    return rows.examples(suspects), Survey.of(rows.inputs["X"], rows.weight) if surveys else None


def _merge(suspects: Sequence[int], summaries: list[Summary]) -> Summary:
    examples, surveys = zip(*summaries, strict=True)
    return Rows.joined(examples).examples(suspects), surveys[0] and reduce(operator.add, surveys)
