"""Sums over the rows of each (group, label) cell, which is all that a group constraint needs."""

import numpy as np

from ..core.design import Block, Design
from ..core.training import Targets


class Cells:
    """The cells of every partition, numbered one after another.

    ``spans[k]`` covers partition k, in the order ``2 * group + label``. Rows with no group fall
    in two cells after each span, which no constraint reads.
    """

    def __init__(self, targets: Targets) -> None:
        self.targets = targets
        self._codes: list[np.ndarray] = []
        self._sizes: list[int] = []
        self.spans: list[slice] = []
        for partition in targets.partitions:
            codes = partition.codes * np.int16(2) + targets.positive
            start = sum(self._sizes)
            self._codes.append(codes)
            self._sizes.append(2 * max(partition.n_groups, int(partition.codes.max()) + 1))
            self.spans.append(slice(start, start + 2 * partition.n_groups))
        self.n_cells = sum(self._sizes)
        self.everyone = slice(0, self._sizes[0])  # cells that hold each row exactly once
        self.totals = self.sums(None, slice(None))

    def _weighted(self, values: np.ndarray | None, rows: slice | np.ndarray) -> np.ndarray | None:
        if self.targets.weight is None:
            return values
        return self.targets.weight[rows] * (1 if values is None else values)

    def sums(self, values: np.ndarray | None, rows: slice) -> np.ndarray:
        """The weighted sum of ``values`` in each cell."""
        values = self._weighted(values, rows)
        pairs = zip(self._codes, self._sizes, strict=True)
        return np.concatenate([np.bincount(c[rows], values, n) for c, n in pairs], dtype=float)

    def sums_by_stage(
        self, values: np.ndarray, rows: np.ndarray, stages: np.ndarray, n_stages: int
    ) -> np.ndarray:
        """``sums`` over the listed rows, for each of the stages that they belong to."""
        weighted = self._weighted(values, rows)
        parts = [
            np.bincount(stages * size + codes[rows], weighted, n_stages * size).reshape(-1, size)
            for codes, size in zip(self._codes, self._sizes, strict=True)
        ]
        return np.concatenate(parts, axis=1)

    def gradients(self, slopes: np.ndarray, block: Block) -> np.ndarray:
        """The gradient of each cell's sum, given each row's slope in its score."""
        weight = self.targets.weight
        slopes = slopes if weight is None else slopes * weight[block.rows]
        pairs = zip(self._codes, self._sizes, strict=True)
        return np.concatenate([block.cell_sums(slopes, c[block.rows], n) for c, n in pairs])

    def mixed_gradients(self, design: Design, mix: np.ndarray) -> np.ndarray:
        """``mix`` times the gradients of the cells' sums of scores."""

        def on_block(block: Block) -> list[np.ndarray]:
            if len(mix) == 1:
                return [block.sums(self.by_row(mix[0], block.rows))[None]]
            return [self.gradients(np.ones(block.rows.stop - block.rows.start), block)]

        (sums,) = design.total(on_block)
        return sums if len(mix) == 1 else mix @ sums

    def by_row(self, cell_values: np.ndarray, rows: slice) -> np.ndarray:
        """Each row's weight times the values of its cells."""
        pairs = zip(self._codes, self.spans, strict=True)
        values = np.sum([cell_values[span.start :].take(c[rows]) for c, span in pairs], axis=0)
        return values if self.targets.weight is None else values * self.targets.weight[rows]

    def tables(self, selected: np.ndarray) -> list[np.ndarray]:
        """The confusion tables, from the weight with a positive decision in each cell."""
        rejected = np.maximum(self.totals - selected, 0)
        counts = np.stack([rejected, selected], axis=-1)
        return [counts[..., span, :].reshape(*counts.shape[:-2], -1, 4) for span in self.spans]
