"""Dask input as a ``Sample``: a table of counts, with a few rows for each label and group.

The one reader checks that table as it would any other, and whatever needs only the labels, the
groups and their weights runs on it unchanged.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property, partial, reduce
from typing import Any, TypeAlias

import dask
import numpy as np
from dask.delayed import Delayed

from ..data.attribute import find_attribute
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

    ``firsts`` leads from the values of a combination to its first row here.
    """

    parts: Sequence[Delayed] = ()
    firsts: dict[tuple[Any, ...], int] = field(default_factory=dict)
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
    parts = _parts(rules, sample_weight, inputs)
    examples, survey = _summary(parts)
    sample = _read(examples, **inputs, needs_pos_label=needs_pos_label)
    if survey is not None:
        # A few rows show most columns to vary within a group. For any other, look through all.
        partitions = [part.without_strata() for part in sample.partitions]
        attribute = find_attribute(sample.X, partitions, sample.groups, rules.sensitive_columns)
        if attribute.restated:
            examples, _ = _summary(parts, attribute.restated)
            sample = _read(examples, **inputs, needs_pos_label=needs_pos_label)
        sample = without_attribute(sample, rules)
    numbers, combinations = examples.combinations()
    return Census(
        **{x.name: getattr(sample, x.name) for x in fields(Sample)},
        parts=parts,
        firsts=dict(zip(combinations, first_rows(numbers).tolist(), strict=True)),
        survey=survey,
    )


def count_rows(sample_weight: Any, **inputs: Any) -> Rows:
    """The table of counts, unread, for a caller that looks at its input before it reads it."""
    return _summary(_parts(InputRules(), sample_weight, inputs))[0]


def _parts(rules: InputRules, sample_weight: Any, inputs: dict[str, Any]) -> list[Delayed]:
    read = dask.delayed(partial(Rows.read, rules))
    return [read(part) for part in aligned(**inputs, sample_weight=sample_weight)]


def _read(examples: Rows, **arguments: Any) -> Sample:
    counts, weight, _ = examples.totals.T
    with counting_examples():
        return read_sample(examples.rules, weight, stands_for=counts, **arguments | examples.inputs)


@contextmanager
def counting_examples() -> Iterator[None]:
    """The reader's errors count rows, of which it sees only a few."""
    try:
        yield
    except ValueError as error:
        error.add_note("For Dask input, counts are among a few rows of each label and group.")
        raise


def _summary(parts: Sequence[Delayed], suspects: Sequence[int] = ()) -> Summary:
    summarise = dask.delayed(partial(_summarise, suspects))
    summaries = [summarise(number, part) for number, part in enumerate(parts)]
    if (found := reduced(partial(_merge, suspects), summaries)) is None:
        raise ValueError("The Dask input has no rows, or none with a weight above 0.")
    return found


def _summarise(suspects: Sequence[int], number: int, rows: Rows | None) -> Summary | None:
    if rows is None:
        return None
    if suspects or "X" not in rows.inputs:
        return rows.examples(suspects), None
    return rows.examples(), Survey.of(number, rows.inputs["X"], rows.weight)


def _merge(suspects: Sequence[int], summaries: list[Summary]) -> Summary:
    examples, surveys = zip(*summaries, strict=True)
    return Rows.joined(examples).examples(suspects), surveys[0] and reduce(operator.add, surveys)
