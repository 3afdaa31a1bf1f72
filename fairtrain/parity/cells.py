"""Sums over the rows of each (group, label) cell, which is all that a group constraint needs."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from ..data.blocks import Block
from ..data.design import Design
from ..data.partition import Layer
from ..data.sample import Sample

Bins: TypeAlias = tuple[np.ndarray, int]  # each row's bin, and how many there are


class Cells:
    """The cells of every partition, numbered one after another.

    ``spans[k]`` covers partition k, in the order ``2 * group + label``. Rows with no group fall
    in two cells after each span, which no constraint reads. With ``likeliest``, a row that has
    probabilities counts wholly in its likeliest group.
    """

    def __init__(self, sample: Sample, *, likeliest: bool = False) -> None:
        self._sizes = [2 * max(x.n_groups, int(x.codes.max()) + 1) for x in sample.partitions]
        starts = zip(accumulate(self._sizes, initial=0), sample.partitions, strict=False)
        self.spans = [slice(start, start + 2 * part.n_groups) for start, part in starts]
        self.n_cells = sum(self._sizes)
        self.are_estimated = not likeliest and any(x.estimate for x in sample.partitions)
        self._unmixing = [
            (span, matrix)
            for span, part in zip(self.spans, sample.partitions, strict=True)
            if self.are_estimated and (matrix := part.unmixing(sample.weight)) is not None
        ]
        self.totals = np.maximum(self.sums(np.ones(len(sample), dtype=bool), sample), 0)

    def _layers(self, sample: Sample) -> Iterator[list[Layer]]:
        """For each partition: the rows' cells, and their shares in them."""
        for partition, cells in zip(sample.partitions, sample.cells, strict=True):
            if self.are_estimated and partition.estimate:
                yield [(2 * codes + sample.positive, x) for codes, x in partition.layers]
            else:
                yield [(cells, None)]

    def _by_cell(
        self,
        add_up: Callable[[np.ndarray, np.ndarray, int], np.ndarray],
        values: np.ndarray,
        sample: Sample,
        bins: Bins | None,
    ) -> np.ndarray:
        values, parts, n_bins = sample.weighted(values), [], 1 if bins is None else bins[1]
        for layers, size in zip(self._layers(sample), self._sizes, strict=True):
            first, *others = (
                add_up(
                    values if shares is None else values * shares,
                    codes if bins is None else codes * np.intp(n_bins) + bins[0],
                    size * n_bins,
                )
                for codes, shares in layers
            )
            parts.append(sum(others, first))
        sums = np.concatenate(parts, dtype=float)
        sums = sums if bins is None else sums.reshape(self.n_cells, n_bins, *sums.shape[1:])
        for span, matrix in self._unmixing:
            sums[span] = (matrix @ sums[span].reshape(len(matrix), -1)).reshape(sums[span].shape)
        return sums

    def sums(self, values: np.ndarray, sample: Sample, bins: Bins | None = None) -> np.ndarray:
        """The weighted sum of ``values`` in each cell, and on a second axis in each bin."""
        return self._by_cell(lambda x, codes, n: np.bincount(codes, x, n), values, sample, bins)

    def gradients(self, slopes: np.ndarray, block: Block, bins: Bins | None = None) -> np.ndarray:
        """The gradient of each of those sums, given each row's slope in its score."""
        return self._by_cell(block.cell_sums, slopes, block.sample, bins)

    def numbers(self, sample: Sample, rows: np.ndarray) -> np.ndarray:
        """The cells that these rows are in, of shape (n_partitions, n_rows)."""
        pairs = zip(sample.cells, self.spans, strict=True)
        return np.array([codes[rows] + np.intp(span.start) for codes, span in pairs])

    def mixed_gradients(self, design: Design, mix: np.ndarray) -> np.ndarray:
        """``mix`` times the gradients of the cells' sums of scores."""
        if len(mix) == 1:  # one product does, where the cells would take a sparse one
            (row,) = design.total(lambda block: [block.sums(self.by_row(mix[0], block.sample))])
            return row[None]
        (sums,) = design.total(lambda block: [self.gradients(np.ones(len(block.dense)), block)])
        return mix @ sums

    def by_row(self, cell_values: np.ndarray, sample: Sample) -> np.ndarray:
        """Each row's weight times the values of its cells."""
        cell_values = cell_values.copy()
        for span, matrix in self._unmixing:
            cell_values[span] = (matrix.T @ cell_values[span].reshape(-1, 2)).ravel()
        terms = [
            cell_values[span.start :].take(codes) * (1 if shares is None else shares)
            for layers, span in zip(self._layers(sample), self.spans, strict=True)
            for codes, shares in layers
        ]
        return sample.weighted(np.sum(terms, axis=0))

    def tables(self, selected: np.ndarray) -> list[np.ndarray]:
        """The confusion tables, from the weight with a positive decision in each cell."""
        if self._unmixing:
            selected = selected.clip(0, self.totals)
        counts = np.stack([np.maximum(self.totals - selected, 0), selected], axis=-1)
        return [counts[..., span, :].reshape(*counts.shape[:-2], -1, 4) for span in self.spans]

    def tables_by_cutoff(self, selected: np.ndarray) -> list[np.ndarray]:
        """The tables of each cut-off in turn, which is the last axis but one."""
        stacks = self.tables(selected)
        return [x[..., cutoff, :, :] for cutoff in range(selected.shape[-2]) for x in stacks]

    def overall(self, by_cell: np.ndarray) -> np.ndarray:
        """The sum over all rows. The first partition's cells hold each row once."""
        return by_cell[: self._sizes[0]].sum(axis=0)

    def overall_table(self, selected: np.ndarray) -> np.ndarray:
        """The counts over all rows."""
        by_label = np.tile(np.eye(2), (self._sizes[0] // 2, 1))
        chosen, totals = (x[..., : len(by_label)] @ by_label for x in (selected, self.totals))
        return np.stack([totals - chosen, chosen], axis=-1).reshape(*chosen.shape[:-1], 4)
