"""The covariance problem in cvxpy: the independent reference for SQP.

It reads the same loss and the same covariances. Error rates go through the dccp package, as in
the paper.
"""

from typing import Any

import numpy as np

from ..optimize.convex import solve_convex
from ..optimize.objective import Objective
from ..optimize.problem import Problem
from .covariance_problem import Covariances, HingeProblem
from .covariance_solver import CovarianceFit

_TAU, _MU = 5.0, 1.2  # the penalty schedule of the authors' examples
_SLOPE = 1e-3 * np.pi  # any value that no sum of the data is likely to cancel


class CvxpySolver:
    """The interface of ``CovarianceSolver``. Start points are ignored."""

    def __init__(
        self, objective: Objective, covariances: Covariances, tol: float, max_iter: int
    ) -> None:
        self.objective, self.covariances, self.max_iter = objective, covariances, max_iter
        self._free: CovarianceFit | None = None

    def unconstrained(self, start: np.ndarray | None = None) -> CovarianceFit:
        self._free = self._free or self.solve(np.full(len(self.covariances.keys), np.inf))
        return self._free

    def rough_unconstrained(self) -> np.ndarray:
        return solve_convex(Problem(self.objective), tol=1e-4, max_iter=20).theta

    def solve(self, sizes: np.ndarray, start: np.ndarray | None = None) -> CovarianceFit:
        import cvxpy as cp

        objective, design, covariances = self.objective, self.objective.design, self.covariances
        features = design.uncentred()
        # An interior-point method needs columns of similar size; this is only a change of units.
        unit = 1 / np.maximum(np.sqrt((features**2).mean(axis=0)), 1.0)
        scaled, intercept = cp.Variable(design.n_features), cp.Variable()
        scores = (features * unit) @ scaled + (intercept if design.intercept else 0)
        errors = cp.multiply(design.sample.error_sign.astype(float), scores)
        value = objective.weighted(np.ones(design.n_rows), design.sample) @ cp.logistic(errors)
        if np.isfinite(objective.C):
            value += cp.sum_squares(cp.multiply(unit, scaled)) / (2 * objective.C)

        # dccp fails on a side whose gradient is 0, as that of a group with no errors is. Adding
        # the same slope to both sides prevents that, and leaves the constraint as it was.
        slope = _SLOPE * (cp.sum(scaled) + (intercept if design.intercept else 0))
        order, constraints = objective.order, []
        if order:
            signs = order.matrix(np.ones(len(order), dtype=bool), design.n_features)
            constraints.append(signs @ cp.multiply(unit, scaled) >= 0)
        for mix, hinged, size in zip(covariances.mix, covariances.hinged, sizes, strict=True):
            if np.isfinite(size):
                shares = covariances.cells.by_row(mix, design.sample)
                if hinged:
                    inside, outside = (
                        _hinge_sum(side * shares, errors) + slope for side in (1, -1)
                    )
                    constraints += [inside <= outside + size, outside <= inside + size]
                else:
                    constraints += [shares @ scores <= size, shares @ scores >= -size]

        # Clarabel stalls on a mean over many rows; dccp's tolerances and penalty assume a mean.
        is_convex = all(constraint.is_dcp() for constraint in constraints)
        value *= (design.n_rows if is_convex else 1) / objective.total
        problem = cp.Problem(cp.Minimize(value), constraints)
        if not is_convex:
            weights, offset = design.to_coefficients(self.unconstrained().theta)
            scaled.value, intercept.value = weights / unit, offset
        solve_in_cvxpy(problem, None if is_convex else self.max_iter)
        offset = float(np.asarray(intercept.value)) if design.intercept else 0.0
        theta = order.enforced(design.from_coefficients(scaled.value * unit, offset))
        point = HingeProblem(objective, covariances, 1.0).evaluate(theta)
        n_iter = problem.solution.attr.get("num_iters", 0) if is_convex else 0
        return CovarianceFit(
            theta, point.objective, point.details, n_iter, problem.status.startswith("optimal")
        )


def solve_in_cvxpy(problem: Any, dccp_iterations: int | None = None) -> None:
    """Solve with Clarabel, through dccp if it is given iterations. The caller checks the result."""
    if dccp_iterations is None:
        _solve_quietly(problem)
    else:
        # Not the function dccp, which sets the warning filters for as long as it runs.
        from dccp.problem import DCCP, DCCPIter
        from dccp.utils import DCCPSettings

        class QuietIteration(DCCPIter):
            def solve(self, **_: Any) -> float:
                self.k += 1
                self.cost = _solve_quietly(self.prob)
                return self.cost

        settings = DCCPSettings(tau_ini=_TAU, mu=_MU, max_iter=dccp_iterations, max_slack=1e-7)
        procedure = DCCP(problem, settings=settings)
        procedure.iter = QuietIteration(problem, procedure.tau)
        procedure()
    if any(variable.value is None for variable in problem.variables()):
        raise RuntimeError(f"cvxpy did not solve the problem; its status is {problem.status}.")


def _solve_quietly(problem: Any) -> float:
    """The steps of ``problem.solve``, without its warning that the result "may be inaccurate"."""
    import cvxpy as cp

    # Shorter steps than the default stall less often in the logistic loss's exponential cones.
    options = {"max_step_fraction": 0.9}
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts=options)
    solution = chain.invert(chain.solve_via_data(problem, data, True, False, options), inverse)
    if solution.status == cp.SOLVER_ERROR:
        raise RuntimeError("cvxpy's solver stalled. Lower C, or rescale the columns.")
    problem.unpack(solution)
    return float(problem.value)


def _hinge_sum(shares: np.ndarray, errors: Any) -> Any:
    import cvxpy as cp

    rows = np.flatnonzero(shares > 0)
    return shares[rows] @ cp.pos(errors[rows])
