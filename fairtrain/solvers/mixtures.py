"""The most accurate random mixture of given decisions that meets a bound: a linear programme."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ..core.bounds import Bound, BoundNotMetError

# An expected rate is a sum of fractions, so exact parity holds only to rounding. A bound that
# leaves room is tightened by this much, and then holds as reported.
ROUNDING = 1e-9
# Rates that are all zero have no ratio, so under a ratio bound they stay at least this high.
_LOWEST_RATE = 1e-4


def best_mixture(
    errors: np.ndarray, blocks: np.ndarray, rates: Sequence[tuple[Any, np.ndarray]], bound: Bound
) -> np.ndarray:
    """Probabilities of candidates, adding up to 1 in each block, with the fewest expected errors.

    Each of ``rates`` is a matrix of events, by group and candidate, and each group's trials. It
    is held in a band with two free ends, which takes two rows a group and not one a pair.
    """
    n_candidates, n_ends = len(errors), 2 * len(rates)
    widths, width_limits = _band_rows(bound)
    inside, ends, limits = [], [], []
    for events, trials in rates:
        defined = np.flatnonzero(trials)
        values = sparse.diags_array(1 / trials[defined]) @ sparse.csr_array(events)[defined]
        inside += [-values, values, sparse.csr_array((len(widths), n_candidates))]
        ends.append(np.vstack([np.repeat([[1, 0], [0, -1]], len(defined), axis=0), widths]))
        limits += [0.0] * (2 * len(defined)) + width_limits
    sums = sparse.coo_array(
        (np.ones(n_candidates), (blocks, np.arange(n_candidates))),
        shape=(blocks.max() + 1, n_candidates + n_ends),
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
        raise BoundNotMetError(f"No mixture of decisions meets {bound}: {result.message}")
    mixture = np.where(result.x[:n_candidates] > 1e-14, result.x[:n_candidates], 0.0)
    return mixture / np.bincount(blocks, mixture)[blocks]


def _band_rows(bound: Bound) -> tuple[np.ndarray, list[float]]:
    """The bound as ``rows @ (low, high) <= limits``."""
    rows, limits = [], []
    if bound.max_difference is not None and bound.max_difference < 1:
        rows.append([-1.0, 1.0])
        limits.append(max(bound.max_difference - ROUNDING, 0.0))
    if bound.min_ratio:
        rows += [[-1.0, min(bound.min_ratio + ROUNDING, 1.0)], [-1.0, 0.0]]
        limits += [0.0, -_LOWEST_RATE]
    return np.reshape(rows, (-1, 2)), limits
