"""The part of a fit that a sweep shares."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.design import Design
from ..data.features import Features, refuse_missing
from ..data.sample import Sample
from ..data.schema import Schema
from ..data.standardised import Standardised
from .rows import DistinctRows


@dataclass(frozen=True)
class PrototypeRows:
    """``held_out`` is set aside for ``confidence``. ``summaries`` keeps one for each ``C``."""

    sample: Sample
    schema: Schema
    rows: DistinctRows
    group_numbers: list[np.ndarray]
    held_out: Sample | None
    summaries: dict[float, Any] = field(default_factory=dict)


def standardised(features: Features, centre: np.ndarray, scale: np.ndarray) -> Standardised:
    """New rows on the training rows' scale."""
    refuse_missing(features)
    return Standardised(Design.of(features, intercept=False), centre, scale)
