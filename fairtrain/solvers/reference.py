"""The covariance problem in cvxpy: the independent reference for the Newton solver.

It reads the same loss and the same covariances. Error rates go through the dccp package, as in
the paper.
"""

import warnings
from typing import Any

import numpy as np

from .convex import solve_convex
from .covariance import Covariances, HingeProblem
from .problem import LogLoss, Problem
from .zafar import CovarianceFit

_TAU, _MU = 5.0, 1.2  # the penalty schedule of the authors' examples


class CvxpySolver:
    """The interface of ``CovarianceSolver``. Start points are ignored."""

    def __init__(self, loss: LogLoss, covariances: Covariances, tol: float, max_iter: int) -> None:
        self.loss, self.covariances, self.max_iter = loss, covariances, max_iter
        self._free: CovarianceFit | None = None

    def unconstrained(self, start: np.ndarray | None = None) -> CovarianceFit:
        self._free = self._free or self.solve(np.full(len(self.covariances.keys), np.inf))
        return self._free

    def rough_unconstrained(self) -> np.ndarray:
        return solve_convex(Problem(self.loss), tol=1e-4, max_iter=20).theta

    def solve(self, sizes: np.ndarray, start: np.ndarray | None = None) -> CovarianceFit:
        import cvxpy as cp

        loss, design, covariances = self.loss, self.loss.design, self.covariances
        features = design.uncentred()
        # An interior-point method needs columns of similar size; this is only a change of units.
        unit = 1 / np.maximum(np.sqrt((features**2).mean(axis=0)), 1.0)
        scaled, intercept = cp.Variable(design.n_features), cp.Variable()
        scores = (features * unit) @ scaled + (intercept if design.intercept else 0)
        errors = cp.multiply(loss.wrong_way.astype(float), scores)
        objective = loss.weighted(np.ones(design.n_rows), slice(None)) @ cp.logistic(errors)
        if np.isfinite(loss.C):
            objective += cp.sum_squares(cp.multiply(unit, scaled)) / (2 * loss.C)

        constraints = []
        for mix, hinged, size in zip(covariances.mix, covariances.hinged, sizes, strict=True):
            if np.isfinite(size):
                shares = covariances.cells.by_row(mix, slice(None))
                if hinged:
                    inside, outside = (_hinge_sum(side * shares, errors) for side in (1, -1))
                    constraints += [inside <= outside + size, outside <= inside + size]
                else:
                    constraints += [shares @ scores <= size, shares @ scores >= -size]

        # Clarabel stalls on a mean over many rows; dccp's tolerances and penalty assume a mean.
        is_convex = all(constraint.is_dcp() for constraint in constraints)
        objective *= (design.n_rows if is_convex else 1) / loss.total
        problem = cp.Problem(cp.Minimize(objective), constraints)
        if not is_convex:
            weights, offset = design.to_coefficients(self.unconstrained().theta)
            scaled.value, intercept.value = weights / unit, offset
        solve_in_cvxpy(problem, None if is_convex else self.max_iter)
        offset = float(np.asarray(intercept.value)) if design.intercept else 0.0
        theta = design.from_coefficients(scaled.value * unit, offset)
        point = HingeProblem(loss, covariances, 1.0).evaluate(theta)
        n_iter = (problem.solver_stats.num_iters or 0) if problem.solver_stats else 0
        return CovarianceFit(
            theta, point.objective, point.details, n_iter, problem.status.startswith("optimal")
        )


def solve_in_cvxpy(problem: Any, dccp_iterations: int | None = None) -> None:
    """Solve with Clarabel, through dccp if it is given iterations. The caller checks the result."""
    import cvxpy as cp

    # Shorter steps than the default stall less often in the logistic loss's exponential cones.
    options: dict[str, Any] = {"solver": cp.CLARABEL, "max_step_fraction": 0.9}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            if dccp_iterations is None:
                problem.solve(**options)
            else:
                from dccp import dccp

                dccp(
                    problem,
                    tau_ini=_TAU,
                    mu=_MU,
                    max_iter=dccp_iterations,
                    max_slack=1e-7,
                    **options,
                )
        except cp.SolverError as error:
            raise RuntimeError(
                "cvxpy's solver stalled. Lower C, or rescale the columns."
            ) from error
    if any(variable.value is None for variable in problem.variables()):
        raise RuntimeError(f"cvxpy did not solve the problem; its status is {problem.status}.")


def _hinge_sum(shares: np.ndarray, errors: Any) -> Any:
    import cvxpy as cp

    rows = np.flatnonzero(shares > 0)
    return shares[rows] @ cp.pos(errors[rows])
