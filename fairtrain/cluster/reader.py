"""The reader, for callers that need only counts of labels and groups. It imports no dask."""

from typing import Any

from ..data.columns import is_dask
from ..data.reader import InputRules, read_sample
from ..data.sample import Sample


def read_counts(rules: InputRules, sample_weight: Any, **inputs: Any) -> Sample:
    """``read_sample``, or for Dask input the table of counts that stands for its rows."""
    if not any(map(is_dask, (sample_weight, *inputs.values()))):
        return read_sample(rules, sample_weight, **inputs)
    from .census import read_census

    return read_census(rules, sample_weight, **inputs)
