"""Zafar's fine-grained form: the least covariance under a limit on every row's score.

A limit on a row's loss is a limit on its score, so the least covariance is a linear programme
with a constraint for each row. Few of them bind, so rows are added as they are found broken. The
Newton method then picks the least loss among the models that reach that covariance.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linprog

from .limits import Limits
from .newton import minimize
from .problem import Problem
from .zafar import CovarianceFit, CovarianceSolver

MAX_WIDTH = 1000  # the binding rows are held as a dense matrix
_KEPT_MARGIN = 1e-6  # how far from the boundary a kept decision stays
_SLACK = 1e-5  # of the unconstrained covariance; it gives the second problem an interior


def solve_per_row(solver: CovarianceSolver, max_increase: float, kept: np.ndarray) -> CovarianceFit:
    """Rows in ``kept`` keep their decision; each other row's loss may grow by ``max_increase``."""
    loss, matrix, free = solver.loss, solver.covariances.matrix, solver.unconstrained()
    if not max_increase:
        return free
    design, scores = loss.design, loss.design.scores(free.theta)
    # Every limit is sides * score >= floors, which the unconstrained model meets with this room.
    sides = np.where(kept, np.sign(scores), -loss.wrong_way)
    allowed = np.maximum((1 + max_increase) * loss.by_row(scores, slice(None))[0], 1e-300)
    floors = np.where(kept, _KEPT_MARGIN, -allowed - np.log(-np.expm1(-allowed)))
    room = np.maximum(sides * scores - floors, 0)
    limited = np.empty(0, dtype=int)

    def with_enough_rows(solve: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """The change of coefficients from ``solve(A, b)``, for ``A @ change <= b`` on all rows."""
        nonlocal limited
        rows = np.empty((0, design.width))
        while True:
            if len(limited):
                rows = -sides[limited, None] * design.take(limited).toarray()
            change = solve(rows, room[limited])
            used = -sides * design.scores(change) / (room + 1e-9)
            used[limited] = 0
            if not len(broken := np.flatnonzero(used > 1)):
                return change
            # Identical rows break their limits alike, and one of them is enough.
            distinct = broken[np.unique(used[broken].astype(np.float32), return_index=True)[1]]
            limited = np.concatenate([limited, distinct[-max(design.width, 50) :]])

    units = np.abs(design.take(np.arange(0, design.n_rows, 1 + design.n_rows // 500)).toarray())
    units = 1 / np.where(units.any(axis=0), units.max(axis=0), 1)

    def least_covariance(rows: np.ndarray, limits: np.ndarray) -> np.ndarray:
        inequalities = np.concatenate([matrix, -matrix, rows]) * units
        largest = -1.0 * (np.arange(len(inequalities)) < 2 * len(matrix))
        result = linprog(
            np.append(np.zeros(design.width), 1),
            A_ub=np.column_stack([inequalities, largest]),
            b_ub=np.concatenate([-free.covariances, free.covariances, limits]),
            bounds=(None, None),
            options={"time_limit": 60},
        )
        if result.x is None:
            raise RuntimeError(f"The linear programme for per_row failed: {result.message}")
        return result.x[:-1] * units

    least = np.abs(matrix @ (free.theta + with_enough_rows(least_covariance))).max()
    size = least + _SLACK * np.abs(free.covariances).max() * (least > 1e-9)
    solutions = []

    def least_loss(rows: np.ndarray, limits: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(rows * units, axis=1) + 1e-300
        problem = Problem(loss, np.concatenate([matrix, rows / lengths[:, None]]))
        upper = np.append(np.full(len(matrix), size), (limits + rows @ free.theta) / lengths)
        lower = np.append(np.full(len(matrix), -size), np.full(len(rows), -np.inf))
        start = problem.evaluate(free.theta)
        solutions.append(
            minimize(problem, start, Limits(lower, upper), tol=solver.tol, max_iter=solver.max_iter)
        )
        return solutions[-1].theta - free.theta

    change = with_enough_rows(least_loss)
    # Step back by whatever the solvers' tolerances left, so that every limit holds exactly.
    theta = free.theta + change / max(1.0, (-sides * design.scores(change) / (room + 1e-12)).max())
    n_iter = free.n_iter + sum(solution.n_iter for solution in solutions)
    return CovarianceFit(
        theta, loss.evaluate(theta)[0], matrix @ theta, n_iter, solutions[-1].converged
    )
