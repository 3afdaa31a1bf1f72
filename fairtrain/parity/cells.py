"""Sums over the rows of each (group, label) cell, which is all that a group constraint needs."""

from itertools import accumulate

import numpy as np

from ..data.blocks import Block
from ..data.design import Design
from ..data.sample import Sample


class Cells:
    """The cells of every partition, numbered one after another.

    ``spans[k]`` covers partition k, in the order ``2 * group + label``. Rows with no group fall
    in two cells after each span, which no constraint reads.
    """

    def __init__(self, sample: Sample) -> None:
        self._sizes = [2 * max(x.n_groups, int(x.codes.max()) + 1) for x in sample.partitions]
        starts = zip(accumulate(self._sizes, initial=0), sample.partitions, strict=False)
        self.spans = [slice(start, start + 2 * part.n_groups) for start, part in starts]
        self.n_cells = sum(self._sizes)
        self.totals = self.sums(np.ones(len(sample), dtype=bool), sample)

    def sums(self, values: np.ndarray, sample: Sample) -> np.ndarray:
        """The weighted sum of ``values`` in each cell."""
        values, pairs = sample.weighted(values), zip(sample.cells, self._sizes, strict=True)
        return np.concatenate([np.bincount(codes, values, n) for codes, n in pairs], dtype=float)

    def numbers(self, sample: Sample, rows: np.ndarray) -> np.ndarray:
        """The cells that these rows are in, of shape (n_partitions, n_rows)."""
        pairs = zip(sample.cells, self.spans, strict=True)
        return np.array([codes[rows] + np.intp(span.start) for codes, span in pairs])

    def gradients(self, slopes: np.ndarray, block: Block) -> np.ndarray:
        """The gradient of each cell's sum, given each row's slope in its score."""
        slopes, pairs = (
            block.sample.weighted(slopes),
            zip(block.sample.cells, self._sizes, strict=True),
        )
        return np.concatenate([block.cell_sums(slopes, codes, n) for codes, n in pairs])

    def mixed_gradients(self, design: Design, mix: np.ndarray) -> np.ndarray:
        """``mix`` times the gradients of the cells' sums of scores."""
        if len(mix) == 1:  # one product does, where the cells would take a sparse one
            return design.total(lambda block: [block.sums(self.by_row(mix[0], block.sample))])[0][
                None
            ]
        return (
            mix @ design.total(lambda block: [self.gradients(np.ones(len(block.dense)), block)])[0]
        )

    def by_row(self, cell_values: np.ndarray, sample: Sample) -> np.ndarray:
        """Each row's weight times the values of its cells."""
        pairs = zip(sample.cells, self.spans, strict=True)
        return sample.weighted(np.sum([cell_values[x.start :].take(c) for c, x in pairs], axis=0))

    def tables(self, selected: np.ndarray) -> list[np.ndarray]:
        """The confusion tables, from the weight with a positive decision in each cell."""
        counts = np.stack([np.maximum(self.totals - selected, 0), selected], axis=-1)
        return [counts[..., span, :].reshape(*counts.shape[:-2], -1, 4) for span in self.spans]

    def overall_table(self, selected: np.ndarray) -> np.ndarray:
        """The counts over all rows. The first partition's cells hold each row once."""
        by_label = np.tile(np.eye(2), (self._sizes[0] // 2, 1))
        chosen, totals = (x[..., : len(by_label)] @ by_label for x in (selected, self.totals))
        return np.stack([totals - chosen, chosen], axis=-1).reshape(*chosen.shape[:-1], 4)
