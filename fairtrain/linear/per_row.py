"""Zafar's fine-grained form: the least covariance under a limit on every row's score.

A limit on a row's loss is a limit on its score, so the least covariance is a linear programme
with a constraint for each row. A small multiple of the loss is added, which picks the least loss
among equally fair models, and the penalty, which holds back the coefficients of rare columns.
The feasible set is thin and degenerate, which suits an interior-point method, so each Newton step
goes to cvxpy. Few rows bind, and they are added as they are found broken.
"""

import numpy as np

from .covariance_solver import CovarianceFit, CovarianceSolver
from .cvxpy_reference import solve_in_cvxpy

MAX_WIDTH = 1000  # the binding rows are held as a dense matrix
_KEPT_MARGIN = 1e-6  # how far from the boundary a kept decision stays
_LOSS_WEIGHT = 1e-3  # against the covariance as a share of the unconstrained one


def solve_per_row(solver: CovarianceSolver, max_increase: float, kept: np.ndarray) -> CovarianceFit:
    """Rows in ``kept`` keep their decision; each other row's loss may grow by ``max_increase``."""
    objective, free = solver.objective, solver.unconstrained()
    largest = np.abs(free.covariances).max()
    if not (max_increase and largest):
        return free
    design, scores = objective.design, objective.design.scores(free.theta)
    # Every limit is sides * score >= floors, which the unconstrained model meets with this room.
    sides = np.where(kept, np.sign(scores), -design.sample.error_sign)
    allowed = np.maximum(
        (1 + max_increase) * objective.loss.by_row(scores, design.sample)[0], 1e-300
    )
    floors = np.where(kept, _KEPT_MARGIN, -allowed - np.log(-np.expm1(-allowed)))
    room = np.maximum(sides * scores - floors, 1e-12)

    # Starting with a spread of rows keeps the first steps near the feasible set.
    limited = np.argsort(room)[:: 1 + design.n_rows // (2 * design.width + 50)]
    anchor, n_iter, converged, ridge = free.theta, 0, False, objective.ridge / _LOSS_WEIGHT
    while not converged and n_iter < solver.max_iter:
        rows = -(sides / room)[limited, None] * design.take(limited).toarray()
        theta, gain = _newton_step(solver, anchor, rows, ridge)
        used = -sides * design.scores(theta - free.theta) / room
        overrun, used[limited] = max(1.0, used.max()), 0
        broken = np.flatnonzero(used > 1 + 1e-7)
        # Identical rows break their limits alike, and one of them is enough.
        distinct = broken[np.unique(used[broken].astype(np.float32), return_index=True)[1]]
        limited = np.concatenate([limited, distinct[-(2 * design.width + 50) :]])
        # Step back inside every limit, including what the solver's tolerance left.
        anchor = free.theta + (theta - free.theta) / (overrun * (1 + 1e-12))
        n_iter, converged = n_iter + 1, not len(broken) and gain < 1e-6
        values = solver.covariances.matrix @ anchor
        if converged and ridge is not objective.ridge and np.abs(values).max() < 1e-7 * largest:
            ridge, converged = (
                objective.ridge,
                False,
            )  # zero is within reach, so only the tie is left
    return CovarianceFit(
        anchor, objective.evaluate(anchor)[0], values, free.n_iter + n_iter, converged
    )


def _newton_step(
    solver: CovarianceSolver, anchor: np.ndarray, rows: np.ndarray, ridge: np.ndarray
) -> tuple[np.ndarray, float]:
    """The optimum with the loss expanded at ``anchor`` and ``rows @ (theta - free) <= 1``.

    Also returns the size of the step, in units of the loss.
    """
    import cvxpy as cp

    objective, free = solver.objective, solver.unconstrained()
    (hessian,) = objective.design.total(
        lambda block: [block.gram(objective.curvature(block.scores(anchor), block.sample))]
    )
    gradient = objective.evaluate(anchor)[1] + (ridge - objective.ridge) * anchor
    hessian += np.diag(ridge + 1e-6 * hessian.diagonal())
    units = 1 / np.sqrt(np.where(hessian.diagonal() > 1e-24, hessian.diagonal(), 1))
    matrix = solver.covariances.matrix / np.abs(free.covariances).max()

    step = cp.Variable(len(anchor))
    curved = cp.quad_form(step, hessian * units * units[:, None], assume_PSD=True) / 2
    covariance = cp.norm_inf(matrix @ anchor + (matrix * units) @ step)
    lengths = np.linalg.norm(rows * units, axis=1) + 1e-9
    # A limit far beyond any step only spoils the solver's scaling.
    limits = np.minimum((1 - rows @ (anchor - free.theta)) / lengths, 1e3)
    constraints = [(rows * units / lengths[:, None]) @ step <= limits]
    if order := objective.order:
        signs = order.matrix(np.ones(len(order), dtype=bool), len(anchor))
        constraints.append(signs @ (anchor / units + step) >= 0)
    problem = cp.Problem(
        cp.Minimize(covariance + _LOSS_WEIGHT * ((gradient * units) @ step + curved)),
        constraints,
    )
    solve_in_cvxpy(problem)
    return order.enforced(anchor + units * np.asarray(step.value)), float(curved.value)
