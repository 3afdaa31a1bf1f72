"""How many observations a table holds, when its rows may be counts or copies."""

from dataclasses import replace

import numpy as np

from ..data.sample import Sample

_MOST_ROWS = 250_000  # trees gain little from finer pieces, and the table must fit in memory


def expanded(sample: Sample) -> Sample:
    """A table of counts as its rows, so that each fold gets a share of every count.

    If those would be too many, each count is cut into equal pieces that keep a weight.
    """
    if sample.weight is None or not sample.has_counts:
        return sample
    piece = max(sample.weight.sum() / max(_MOST_ROWS, 2 * len(sample)), 1)
    n_pieces = np.ceil(sample.weight / piece).astype(np.intp)
    rows = np.repeat(np.arange(len(sample)), n_pieces)
    weight = None if piece == 1 else (sample.weight / n_pieces)[rows]
    return replace(sample.take(rows), weight=weight)


def n_observations(sample: Sample) -> int:
    """The rows, with copies counted once."""
    if sample.originals is None:
        return len(sample)
    return int(np.count_nonzero(np.bincount(sample.originals)))
