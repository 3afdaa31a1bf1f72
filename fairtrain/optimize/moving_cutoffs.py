"""Smoothed counts at cut-offs that move with the scores, so as to keep a share of the rows above.

Positions are scores in units of the temperature.
"""

import numpy as np

from ..data.blocks import Block
from ..data.design import Design
from ..parity.cells import Cells
from ..utils.threads import product

_SPACING = 0.5  # of the grid; interpolating a sigmoid on it errs by 0.003
_REACH = 8.0  # beyond the outermost cut-offs, where a sigmoid is flat to 0.0003
_MOST_NODES = 4000  # scores that span more have a few far outliers, and a coarser grid will do


def sigmoid(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its value and its slope."""
    swing = np.tanh(0.5 * distance)
    return 0.5 + 0.5 * swing, 0.25 * (1 - swing * swing)


def smooth_quantiles(
    positions: np.ndarray, mass: np.ndarray | None, shares: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The cut-offs with these smoothed shares of the mass above, by safeguarded Newton steps."""
    mass = np.full(len(positions), 1 / len(positions)) if mass is None else mass / mass.sum()
    cuts, ones = start, np.ones(len(start))
    low, high = (positions.min() - 40) * ones, (positions.max() + 40) * ones
    for _ in range(60):
        soft, density = sigmoid(positions - cuts[:, None])
        surplus = product(soft, mass) - shares
        low, high = np.where(surplus >= 0, cuts, low), np.where(surplus <= 0, cuts, high)
        step = surplus / (product(density, mass) + 1e-300)
        is_inside = (low <= cuts + step) & (cuts + step <= high)
        cuts = np.where(is_inside, cuts + step, (low + high) / 2)
        if (np.abs(step) < 1e-3).all() or (np.abs(surplus) < 1e-12).all():
            break
    return cuts


def rough_quantiles(values: np.ndarray, mass: np.ndarray | None, shares: np.ndarray) -> np.ndarray:
    """From a few thousand of the rows."""
    some = slice(None, None, 1 + len(values) // 2000)
    weights = None if mass is None else mass[some]
    return np.quantile(values[some], 1 - shares, weights=weights, method="inverted_cdf")


def counts_at_shares(
    design: Design,
    cells: Cells,
    scores: np.ndarray,
    temperature: float,
    log_gradient: np.ndarray,
    shares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each share: the cut-off as a score, each cell's weight above it, and their gradients.

    Each row is shared between the two nearest nodes of a grid, so one pass serves any number of
    cut-offs. ``log_gradient`` is that of the temperature's logarithm.
    """
    start = rough_quantiles(scores, design.sample.weight, shares) / temperature
    spacing = max(_SPACING, np.ptp(start) / _MOST_NODES)
    first = np.floor((start.min() - _REACH) / spacing)
    nodes = spacing * np.arange(first, (start.max() + _REACH) / spacing + 1)

    def on_block(block: Block, scores: np.ndarray) -> tuple[np.ndarray, ...]:
        # The outer bins hold all rows beyond them, and their counts have no slope.
        places = (scores * (1 / (spacing * temperature)) - first).clip(-1, len(nodes) - 1) + 1
        bins = places.astype(np.intp), len(nodes) + 1
        ones = np.ones(len(scores))
        return (
            cells.sums(ones, block.sample, bins),
            cells.sums(places - bins[0], block.sample, bins),
            cells.gradients(ones, block, bins),
        )

    whole, beyond, sums = design.total(on_block, design.split(scores))
    whole, beyond, sums, outer = whole[:, 1:-1], beyond[:, 1:-1], sums[:, 1:-1], whole[:, [0, -1]]
    mass = np.hstack([whole - beyond, outer[:, 1:]]) + np.hstack([outer[:, :1], beyond])
    cuts = smooth_quantiles(nodes, cells.overall(mass), shares, start)
    soft, density = sigmoid(nodes - cuts[:, None])
    positions = whole * nodes[:-1] + spacing * beyond
    moves = sums / temperature - positions[..., None] * log_gradient
    gradients = np.matmul(np.diff(soft) / spacing, moves)
    # The cut-off moves too, by as much as keeps the share above it.
    slopes = mass @ density.T
    shifts = cells.overall(gradients) / (cells.overall(slopes)[:, None] + 1e-300)
    gradients -= slopes[..., None] * shifts
    return temperature * cuts, soft @ mass.T, gradients.transpose(1, 0, 2)
