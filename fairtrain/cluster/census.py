"""Dask input as a ``Sample``: a table of counts, with a few rows for each label and group.

The one reader checks that table as it would any other, and whatever needs only the labels, the
groups and their weights runs on it unchanged.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeAlias

import dask
import numpy as np
from dask.delayed import Delayed

from ..data.attribute import find_attribute
from ..data.copies import first_rows
from ..data.features import Features
from ..data.groups import check_compared, without_small_groups
from ..data.reader import InputRules, read_sample, without_attribute
from ..data.sample import Sample
from .partitions import aligned, reduced
from .rows import Rows
from .survey import Survey

Summary: TypeAlias = tuple[Rows, Survey | None]


@dataclass(frozen=True)
class Census(Sample):
    """``parts`` are the partitions' ``Rows``, not yet computed.

    ``firsts`` leads from the values of a combination to its first row here. ``squares`` has the
    squared weights that each row stands for, or is None if no weights were given.
    """

    parts: Sequence[Delayed] = ()
    firsts: dict[tuple[Any, ...], int] = field(default_factory=dict)
    squares: np.ndarray | None = None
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
    sample = _read(examples, needs_pos_label, inputs)
    if survey is not None:
        # A few rows show most columns to vary within a group. For any other, look through all.
        partitions = [part.without_strata() for part in sample.partitions]
        attribute = find_attribute(sample.X, partitions, sample.groups, rules.sensitive_columns)
        if attribute.restated:
            examples, _ = _summary(parts, attribute.restated)
            sample = _read(examples, needs_pos_label, inputs)
        sample = without_attribute(sample, rules)
    numbers, combinations = examples.combinations()
    return Census(
        **{x.name: getattr(sample, x.name) for x in fields(Sample)},
        parts=parts,
        firsts=dict(zip(combinations, first_rows(numbers).tolist(), strict=True)),
        squares=None if sample_weight is None else examples.totals[:, 2],
        survey=survey,
    )


def _read(examples: Rows, needs_pos_label: bool, inputs: dict[str, Any]) -> Sample:
    counts, weight, _ = examples.totals.T
    rules, size = replace(examples.rules, min_group_size=None), examples.rules.min_group_size
    try:
        sample = read_sample(
            rules, weight, needs_pos_label=needs_pos_label, **inputs | examples.inputs
        )
    except ValueError as error:
        error.add_note("For Dask input, counts are among a few rows of each label and group.")
        raise
    partitions = [without_small_groups(x, size, weight, counts) for x in sample.partitions]
    for partition in partitions:
        check_compared(partition, weight)
    return replace(sample, partitions=partitions, stands_for=counts)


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
