"""The few numbers about a row on which its prototype depends.

Of all divisions of the rows that the groups share alike, the best is linear in the row's chance
of the label, its features, and its chance of each group: they are the terms of the Lagrangian.
So these are estimated once, and each split has only a few coefficients left to fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.standardised import Standardised
from ..utils.threads import map_blocks, product
from .label_model import fit_label_model, label_logits
from .logistic import class_chances, fit_logistic, noise_threshold
from .rows import DistinctRows, Points, block_rows
from .strata import Strata

_N_COMPONENTS = 12  # more than the depth of any tree, which takes about one for each level
_COMPONENT_ROWS = 4096
_POWER_STEPS = 3  # any directions of nearly the largest variance will do
_ROWS_PER_SLOPE = 2000  # further rows would lower the log loss by under 1 / (2 * this)
_FEWEST_ROWS = 65_536
_FEWEST_COLUMNS = 8  # a split needs some freedom even to even out differences that are chance


@dataclass(frozen=True)
class Summary:
    """Maps a standardised row to its chance of the label, its components and its corrections.

    ``slopes`` stacks the label model's, the principal components, and each partition's logits,
    and ``ends`` says where each of these ends. ``corrections`` has a row for each steered stratum:
    its group among the chances of all partitions' groups, and whether it counts each label.
    """

    slopes: np.ndarray
    ends: np.ndarray
    intercepts: list[np.ndarray]
    bends: np.ndarray
    corrections: np.ndarray

    @classmethod
    def learn(
        cls,
        rows: DistinctRows,
        strata: Strata,
        C: float,
        max_iter: int,
        random: np.random.RandomState,
    ) -> tuple[Self, int]:
        """The summary, and the most iterations that one of its models took."""
        width = rows.table.design.width
        some = rows.sample(max(_FEWEST_ROWS, min(_ROWS_PER_SLOPE * width, 2**25 // width)))
        points = Points.of(rows.table, some.index, np.float32)
        ridge = 1 / (C * some.cell_sizes.sum())
        label = fit_label_model(some, points, ridge, max_iter)
        components = _components(rows.sample(_COMPONENT_ROWS), random)
        models = []
        for groups, modelled in zip(rows.cell_groups, strata.modelled, strict=True):
            targets = (groups[some.cells] == modelled[:, None]) * some.weight
            targets /= targets.sum()
            sizes = np.bincount(groups, some.cell_sizes)[modelled]
            columns = _tied_columns(points, targets, sizes)
            models.append(fit_logistic(points, targets, columns, ridge, max_iter))
        slopes = [label.slopes, components, *(model.slopes for model in models)]
        intercepts = [label.intercept, *(model.intercepts for model in models)]
        ends = np.cumsum([len(x) for x in slopes])
        summary = cls(np.vstack(slopes), ends, intercepts, label.bends, strata.corrections)
        return summary, max(label.n_iter, *(model.n_iter for model in models))

    @property
    def n_targets(self) -> int:
        """The label's chance and the components, which come before the corrections."""
        return int(1 + self.ends[1] - self.ends[0])

    def of(self, table: Standardised) -> np.ndarray:
        """A column for each row. Single precision makes it the same wherever the row stands."""
        n_rows, size = table.design.n_rows, block_rows(table)
        result = np.empty((self.n_targets + len(self.corrections), n_rows), np.float32)
        groups, counted = self.corrections[:, 0], self.corrections[:, 1:].astype(float)
        products = _products(table, self.slopes)

        def fill(rows: slice) -> None:
            label, components, *partitions = np.split(products(rows), self.ends[:-1])
            labels = class_chances(label_logits(label, self.bends), self.intercepts[0])
            chances = np.vstack(list(map(class_chances, partitions, self.intercepts[1:])))
            result[0, rows], result[1 : self.n_targets, rows] = labels[1], components
            result[self.n_targets :, rows] = chances[groups] * product(counted, labels)

        list(map_blocks(fill, [slice(x, x + size) for x in range(0, n_rows, size)]))
        return result


def _products(table: Standardised, slopes: np.ndarray) -> Callable[[slice], np.ndarray]:
    """``slopes @ X.T`` for a stretch of standardised rows, with no indicator filled in."""
    design, n_dense = table.design, table.design.dense.shape[1]
    near, far = (np.ascontiguousarray(x) for x in np.split((slopes / table.scale).T, [n_dense]))
    offset = product(table.centre[n_dense:], far)

    def products(rows: slice) -> np.ndarray:
        found = product(design.dense[rows] - table.centre[:n_dense], near)
        if design.sparse is not None:
            found += design.sparse[rows] @ far - offset
        return np.ascontiguousarray(found.T)

    return products


def _components(rows: DistinctRows, random: np.random.RandomState) -> np.ndarray:
    """An orthonormal basis of about the leading principal components, by subspace iteration."""
    points, width = Points.of(rows.table, rows.index, np.float64), rows.table.design.width
    if width <= _N_COMPONENTS:
        return np.eye(width)
    basis = random.standard_normal((_N_COMPONENTS, width))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(points.sums(points.products(basis) * rows.weight).T)[0].T
    return basis


def _tied_columns(points: Points, targets: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The columns whose mean in some group differs from the others' by more than chance would.

    Columns of noise would let a split meet the bound on the training rows and on no others.
    """
    if len(sizes) < 2:  # the others were all set aside
        return np.arange(1)
    means = points.sums((targets / targets.sum(axis=1, keepdims=True)).astype(points.dtype))
    means -= sizes @ means / sizes.sum()
    variances = points.column_squares(targets.sum(axis=0)) + 1e-12
    squared_z = (means**2 / (1 / sizes - 1 / sizes.sum())[:, None]).max(axis=0) / variances
    n_tied = (squared_z > noise_threshold(len(squared_z) * (len(sizes) - 1))).sum()
    return np.sort(np.argsort(-squared_z, kind="stable")[: max(n_tied, _FEWEST_COLUMNS)])
