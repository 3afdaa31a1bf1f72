"""The most accurate random mixture of given decisions that meets a bound: a linear programme."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ..exceptions import BoundNotMetError
from ..parity.constraints import Constraint


@dataclass(frozen=True)
class Contributions:
    """What the choices add to one partition's confusion table.

    If ``choices[i]`` is taken, it adds ``counts[i]`` to the group ``groups[i]``. ``table`` is that
    of any decisions, and gives the denominators.
    """

    groups: np.ndarray
    choices: np.ndarray
    counts: np.ndarray
    table: np.ndarray


def best_mixture(
    errors: np.ndarray,
    blocks: np.ndarray,
    partitions: Sequence[Contributions],
    constraints: Sequence[Constraint],
) -> np.ndarray:
    """Probabilities of choices, adding up to 1 in each block, with the fewest expected errors.

    A constraint's rates lie between two free ends, which takes two rows a group and not one a pair.
    """
    n_choices, n_ends = len(errors), 2 * len(constraints)
    inside, ends, limits = [], [], []
    for constraint in constraints:
        rate, part = constraint.rate, partitions[constraint.partition]
        trials, rows = rate.trials(part.table), np.reshape(constraint.programme_rows(), (-1, 3))
        defined, entries = np.flatnonzero(trials), (part.groups, part.choices)
        events = sparse.csr_array((rate.events(part.counts), entries), (len(trials), n_choices))
        values = sparse.diags_array(1 / trials[defined]) @ events[defined]
        inside += [-values, values, sparse.csr_array((len(rows), n_choices))]
        ends.append(np.vstack([np.repeat([[1, 0], [0, -1]], len(defined), axis=0), rows[:, :2]]))
        limits += [0.0] * (2 * len(defined)) + rows[:, 2].tolist()
    sums = sparse.coo_array(
        (np.ones(n_choices), (blocks, np.arange(n_choices))),
        shape=(blocks.max() + 1, n_choices + n_ends),
    )
    result = linprog(
        # In units of the largest, since the solver's tolerances are absolute.
        np.r_[errors / (errors.max() or 1), np.zeros(n_ends)],
        A_ub=sparse.hstack([sparse.vstack(inside), sparse.block_diag(ends)]),
        b_ub=limits,
        A_eq=sums,
        b_eq=np.ones(sums.shape[0]),
        method="highs-ds",  # a vertex, so that few candidates are mixed
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-9},
    )
    if not result.success:
        raise BoundNotMetError(f"No mixture of decisions meets the bound: {result.message}")
    mixture = np.where(result.x[:n_choices] > 1e-14, result.x[:n_choices], 0.0)
    return mixture / np.bincount(blocks, mixture)[blocks]
