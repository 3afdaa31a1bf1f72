"""The constraints' values for SQP, as functions of each cell's selected weight at each cut-off."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ..parity.cells import Cells
from ..parity.constraints import Constraint
from .multipliers import Limits


class Linearisation:
    """A value for each group that has the rate. With a reference, it is the lead over that one."""

    def __init__(self, cells: Cells, constraints: Sequence[Constraint]) -> None:
        self.cells, self.constraints = cells, constraints
        tables, self.groups = cells.tables(cells.totals / 2), []
        for constraint in constraints:
            trials = constraint.rate.trials(tables[constraint.partition % len(tables)])
            groups = constraint.among(np.arange(len(trials)))
            if (reference := constraint.reference) is not None:
                groups = groups[(groups != reference) & (trials[reference] > 0)]
            self.groups.append(groups[trials[groups] > 0])
        self.members = [
            slice(*ends) for ends in pairwise(accumulate(map(len, self.groups), initial=0))
        ]

    def limits(self, constraints: Sequence[Constraint]) -> Limits:
        """Those of any constraints that differ from these in their limits alone."""
        lower, bands = np.empty(self.members[-1].stop), []
        for constraint, rows in zip(constraints, self.members, strict=True):
            lowest, width = constraint.limits
            lower[rows] = lowest if constraint.reference is None else -width
            if constraint.reference is None and width < np.inf and rows.stop > rows.start:
                bands.append((rows, width))
        return Limits(lower, np.full(len(lower), np.inf), tuple(bands))

    def at(self, selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the matrix that turns the gradients of ``selected`` into theirs."""
        cells, totals = self.cells, self.cells.totals
        tables = cells.tables_by_cutoff(np.clip(selected, 1e-9 * totals, (1 - 1e-9) * totals))
        values = np.empty(self.members[-1].stop)
        mix = np.zeros((len(values), selected.size))
        for constraint, groups, rows in zip(
            self.constraints, self.groups, self.members, strict=True
        ):
            by_group, slopes = constraint.linearised(tables[constraint.partition])
            cutoff, partition = divmod(constraint.partition, len(cells.spans))
            first = cutoff * cells.n_cells + cells.spans[partition].start + np.arange(2)
            values[rows] = by_group[groups]
            mix[np.arange(rows.start, rows.stop)[:, None], first + 2 * groups[:, None]] = slopes[
                groups
            ]
            if (reference := constraint.reference) is not None:
                values[rows] = constraint.better * (values[rows] - by_group[reference])
                mix[rows, first + 2 * reference] = -slopes[reference]
                mix[rows] *= constraint.better
        return values, mix
