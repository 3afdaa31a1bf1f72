"""A linear model's problem on bins: an indicator for each, in smooth and ordered shapes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..data.binning import Bins, binned
from ..data.features import Features
from ..data.sample import Sample
from ..data.schema import Schema
from ..optimize.order import Order
from .base import LinearRows

# The prior variance of a bend between three neighbouring bins, in squared log-odds. On validation
# rows of eight tables, the log loss moved by under 0.004 between half and twice as much.
_BEND_VARIANCE = 0.01
_STANDARD_ERRORS = 3.0  # beyond these, a bend in the column's own rates is taken as real


@dataclass(frozen=True)
class BinnedRows(LinearRows):
    """``features`` has a level for each bin. ``directions`` are by position in X."""

    raw_schema: Schema
    bins: list[Bins]
    directions: dict[int, int]

    @property
    def schema(self) -> Schema:
        return self.raw_schema

    @property
    def levels(self) -> np.ndarray:
        is_categorical = [x.edges is None for x in self.bins]
        return np.flatnonzero(np.repeat(is_categorical, [len(x.sizes) for x in self.bins]))

    def penalty_advice(self) -> str:
        return ""  # indicators have no units to rescale

    def encode(self, sample: Sample) -> Features:
        return binned(super().encode(sample), self.bins)


def spans(bins: list[Bins]) -> list[np.ndarray]:
    """The coefficients of each column."""
    ends = np.cumsum([len(x.sizes) for x in bins], dtype=int)
    return [np.arange(end - len(x.sizes), end) for x, end in zip(bins, ends, strict=True)]


def monotone_order(bins: list[Bins], directions: dict[int, int]) -> Order:
    """On the intervals alone: a missing or special value is no point on the scale."""
    return Order.of_chains(
        [
            span[x.intervals][::direction]
            for x, span in zip(bins, spans(bins), strict=True)
            if (direction := directions.get(x.position))
        ]
    )


def trend_order(
    bins: list[Bins], directions: dict[int, int], theta: np.ndarray, kept: np.ndarray
) -> Order:
    """Each ``kept`` column's bins in their order in ``theta``, which must be monotone."""
    return Order.of_chains(
        [
            # Bins that a monotone constraint tied may only part in its direction.
            span[np.lexsort((directions.get(x.position, 0) * span, theta[span].round(12)))]
            for x, span, is_kept in zip(bins, spans(bins), kept, strict=True)
            if is_kept
        ]
    )


def roughness(bins: list[Bins], intercept: bool) -> Any:
    """A penalty on the second differences of neighbouring intervals, which spares real jumps."""
    blocks = []
    for x in bins:
        bends = np.diff(np.eye(len(x.sizes))[x.intervals], 2, axis=0)
        hits, misses = x.positives + 0.5, x.sizes - x.positives + 0.5
        seen, noise = bends @ np.log(hits / misses), bends**2 @ (1 / hits + 1 / misses)
        variances = _BEND_VARIANCE + np.maximum(seen**2 - _STANDARD_ERRORS**2 * noise, 0)
        blocks.append(bends.T @ (bends / variances[:, None]))
    return sparse.csr_array(sparse.block_diag([*blocks, np.zeros((int(intercept),) * 2)]))
