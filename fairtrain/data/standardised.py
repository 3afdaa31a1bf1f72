"""Rows on the common scale that distances between them need."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from .blocks import Block
from .design import Design
from .features import Features

# Dividing a column this rare by its standard deviation would make outliers of all its entries.
_RARE = 0.01
# A thin dense product beats a sparse one up to about this many zeros for each entry.
_ZEROS_PER_ENTRY = 12
_KEPT_BITS = 20  # of a scale: far above rounding error, and far below any effect


@dataclass(frozen=True)
class Standardised:
    """The columns of a design matrix, less ``centre`` and over ``scale``."""

    design: Design
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, features: Features, weight: np.ndarray | None = None) -> Self:
        """Scale by the standard deviation, but keep 0/1 columns and indicators as they are.

        A column that is 0 in over 99% of the rows is scaled by the size of its other entries.
        """
        raw = Design.of(features, intercept=False)
        # Measured from one of the rows, a constant column has a variance of exactly 0.
        design = Design(raw.dense, raw.sparse, False, None, raw.dense[0].astype(float))
        share = np.ones(design.n_rows) if weight is None else weight / weight.max()
        share /= share.sum()

        def moments(block: Block, shares: np.ndarray) -> tuple[np.ndarray, ...]:
            filled = [np.einsum("n,nd->d", shares, block.dense != 0)]
            if block.sparse is not None:
                filled.append(block.transposed.astype(bool) @ shares)
            return block.sums(shares), block.squares(shares), np.concatenate(filled)

        mean, squares, density = design.total(moments, design.split(share))
        variance = squares - mean**2
        constant = variance <= 1e-13 * squares
        mean[: len(design.centre)] += design.centre
        squares = variance + mean**2
        binary = np.isclose(squares, density, 1e-9, 0) & np.isclose(mean, density, 1e-9, 0)
        rare = (density < _RARE) & ~constant
        variance[rare] = squares[rare] / density[rare]
        # Rounding makes both independent of the order of the rows and of how they are stored.
        fraction, exponent = np.frexp(np.sqrt(np.where(binary | constant, 1.0, variance)))
        scale = np.ldexp(_rounded(fraction), exponent)
        return cls(raw, _rounded(mean / scale) * scale, scale)

    @property
    def is_sparse(self) -> bool:
        """Whether the rows have too many zeros to be worth filling in."""
        design = self.design
        return design.width > (1 + _ZEROS_PER_ENTRY) * (design.n_entries / design.n_rows + 2)

    def matrix(self, rows: np.ndarray | slice = slice(None), dtype: type = np.float64) -> Any:
        """A copy of these rows. If ``is_sparse``, it is CSR, in double precision, not centred."""
        dense, n_dense = self.design.dense[rows], self.design.dense.shape[1]
        rest = None if self.design.sparse is None else self.design.sparse[rows]
        if self.is_sparse:
            matrix = sparse.hstack([sparse.csr_array(dense), rest], format="csr", dtype=float)
            matrix.data /= self.scale[matrix.indices]
            return matrix
        if rest is not None:
            filled = rest.toarray()
            dense = np.hstack([dense, filled]) if n_dense else filled
        centred = dense - self.centre
        return np.multiply(centred, 1 / self.scale, out=np.empty(centred.shape, dtype))

    def keys(self) -> np.ndarray:
        """A number for each row that only identical rows share: a fixed random projection."""
        direction = np.random.default_rng(0).standard_normal(self.design.width) / self.scale

        def project(block: Block) -> np.ndarray:
            n_dense = block.dense.shape[1]
            # Unlike BLAS, einsum rounds a row alike wherever it stands.
            centred = np.subtract(block.dense, self.centre[:n_dense], order="C")
            keys = np.einsum("nd,d->n", centred, direction[:n_dense])
            if block.sparse is not None:
                keys += block.sparse @ direction[n_dense:]
                keys -= self.centre[n_dense:] @ direction[n_dense:]
            return keys

        return np.concatenate(list(self.design.map(project)))


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.round(values * 2**_KEPT_BITS) / 2**_KEPT_BITS
