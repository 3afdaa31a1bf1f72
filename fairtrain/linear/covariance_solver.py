"""Zafar's problems by SQP: the least loss under a covariance bound, and the reverse."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..optimize.convex import solve_convex
from ..optimize.multipliers import Limits
from ..optimize.objective import Objective
from ..optimize.problem import Point, Problem
from ..optimize.sqp import Solution, minimize
from ..optimize.step import newton_step
from .covariance_problem import Covariances, HingeProblem

_EXACT = 1e-12  # a smoothing that only avoids dividing by zero
_HINGE_TOL = 1e-6  # the problem is not convex, so more digits of a local optimum buy nothing


@dataclass(frozen=True)
class CovarianceFit:
    theta: np.ndarray
    objective: float
    covariances: np.ndarray
    n_iter: int
    converged: bool


def _merit(limits: Limits, fit: CovarianceFit) -> tuple[bool, float]:
    return limits.violation(fit.covariances) > 1e-9, fit.objective


class CovarianceSolver:
    """Solves one data set under any number of bounds, each from what the last ones found."""

    def __init__(
        self, objective: Objective, covariances: Covariances, tol: float, max_iter: int
    ) -> None:
        self.objective, self.covariances = objective, covariances
        self.tol, self.max_iter = tol, max_iter
        self._linear = Problem(objective, covariances.matrix)
        self._exact = (
            HingeProblem(objective, covariances, _EXACT) if covariances.hinged.any() else None
        )
        self._no_limits = Limits.within(np.full(len(covariances.keys), np.inf))
        self._free: tuple[Solution, CovarianceFit] | None = None
        self._last: Solution | None = None

    def unconstrained(self, start: np.ndarray | None = None) -> CovarianceFit:
        return self._unconstrained(start)[1]

    def _unconstrained(self, start: np.ndarray | None = None) -> tuple[Solution, CovarianceFit]:
        if self._free is None:
            solution = self._solve_linear(self._no_limits, start)
            self._free = solution, self._as_fit(solution)
        return self._free

    def rough_unconstrained(self) -> np.ndarray:
        """The unconstrained coefficients, to the two digits that comparing accuracies needs."""
        if self._free:
            return self._free[1].theta
        last = self._last
        assert last is not None
        return minimize(
            self._linear,
            last.point,
            self._no_limits,
            tol=1e-4,
            max_iter=20,
            curvature=last.curvature,
        ).theta

    def _as_fit(self, solution: Solution) -> CovarianceFit:
        theta = solution.theta
        values = self._exact.evaluate(theta).details if self._exact else self._linear.matrix @ theta
        return CovarianceFit(theta, solution.objective, values, solution.n_iter, solution.converged)

    def solve(self, sizes: np.ndarray, start: np.ndarray | None = None) -> CovarianceFit:
        """The least loss with each covariance at most its entry of ``sizes``."""
        if self._exact or self._free:
            free = self.unconstrained(start)
            if (np.abs(free.covariances) <= sizes).all():
                return free
        if self._exact:
            return self._solve_hinged(self._exact, sizes)
        return self._as_fit(self._solve_linear(Limits.within(sizes), start))

    def _solve_linear(self, limits: Limits, start: np.ndarray | None) -> Solution:
        stop: dict[str, Any] = {"tol": self.tol, "max_iter": self.max_iter}
        if (last := self._last) is None:
            self._last = solve_convex(self._linear, limits, start=start, **stop)
        else:
            self._last = minimize(
                self._linear, last.point, limits, curvature=last.curvature, **stop
            )
        return self._last

    def _solve_hinged(self, exact: HingeProblem, sizes: np.ndarray) -> CovarianceFit:
        """A local optimum; the best of several if the first one slid towards a constant."""
        free, limits = self.unconstrained(), Limits.within(sizes)
        fits = [self._descend(exact, limits, free.theta)]
        flat = map(exact.evaluate, (self.objective.best_constant(), 0 * free.theta))
        constant = next(point for point in flat if limits.violation(point.details) <= 1e-10)

        merit = partial(_merit, limits)
        if merit(fits[0]) > (False, 0.9 * constant.objective + 0.1 * free.objective):
            # The hinges are 0 for rows that are right, so other optima lie where one class nearly
            # always is, and along a gradual tightening.
            theta = free.theta
            for share in (0.5, 0.2, 0.05):
                looser = Limits.within(np.maximum(sizes, share * np.abs(free.covariances).max()))
                theta = self._descend(exact, looser, theta).theta
            shift = np.zeros(len(theta))
            shift[-1] = self.objective.design.intercept * self._typical_score(free.theta)
            for start in (theta, free.theta + shift, free.theta - shift):
                fits.append(self._descend(exact, limits, start))
        fits.append(CovarianceFit(constant.theta, constant.objective, constant.details, 0, True))
        return replace(min(fits, key=merit), n_iter=free.n_iter + sum(fit.n_iter for fit in fits))

    def _descend(self, exact: HingeProblem, limits: Limits, start: np.ndarray) -> CovarianceFit:
        """Solve with the hinge rounded, less and less, until the rounding no longer matters."""
        last = replace(self._unconstrained()[0], theta=start)
        n_iter, multipliers = 0, None
        fits: list[CovarianceFit] = []
        smoothing = 0.3 * self._typical_score(last.theta)
        for _ in range(12):
            problem = HingeProblem(self.objective, self.covariances, smoothing)
            last = minimize(
                problem,
                problem.evaluate(last.theta),
                limits,
                tol=max(self.tol, _HINGE_TOL),
                max_iter=self.max_iter,
                curvature=last.curvature if multipliers is None else None,
                multipliers=multipliers,
            )
            n_iter, multipliers = n_iter + last.n_iter, last.multipliers
            point = self._restore(exact, last, limits)
            # At a very sharp hinge the line search may stall with nothing left to gain.
            stalled = bool(fits) and point.objective > fits[-1].objective - 1e-4
            fits.append(
                CovarianceFit(
                    point.theta, point.objective, point.details, 0, last.converged or stalled
                )
            )
            if self._settled(point, last) and fits[-1].converged:
                break
            smoothing = min(smoothing / 4, 0.3 * self._typical_score(last.theta))
        best = min(fits, key=partial(_merit, limits))
        return replace(best, n_iter=n_iter, converged=fits[-1].converged)

    def _typical_score(self, theta: np.ndarray) -> float:
        scores = np.abs(self.objective.design.scores(theta))
        return max(
            float(self.objective.weighted(scores, self.objective.design.sample).sum())
            / self.objective.total,
            1e-6,
        )

    def _settled(self, point: Point, smooth: Solution) -> bool:
        error = np.abs(smooth.multipliers) @ np.abs(smooth.point.values - smooth.point.details)
        return max(error, abs(point.objective - smooth.objective)) < 2e-5

    def _restore(self, exact: HingeProblem, smooth: Solution, limits: Limits) -> Point:
        """The shortest way back to the exact constraints. They are piecewise linear, so it ends."""
        point, level = exact.evaluate(smooth.theta), np.zeros(len(smooth.theta))
        for _ in range(20):
            if limits.violation(point.details) <= 1e-10:
                break
            back = newton_step(point, limits, smooth.curvature, gradient=level)
            point = exact.evaluate(point.theta + back.direction)
        return point

    def solve_within_budget(self, budget: float) -> CovarianceFit:
        """The least largest covariance whose objective is at most ``budget``."""
        last, free = self._unconstrained()
        ones, room = np.ones(len(free.covariances)), budget - free.objective
        low, high = 0.0, float(np.abs(free.covariances).max())
        if room <= self.tol * budget or not high:
            return free
        # The loss rises about as the square of the tightening, so its root is nearly linear in
        # the bound, and Newton's method on that root takes very few solves.
        half = newton_step(last.point, Limits.within(ones * high / 2), last.curvature)
        size = max(high - high / 2 * math.sqrt(room / max(half.price * high / 4, 1e-300)), 0.0)
        n_iter, tol, zero_is_open = free.n_iter, 1e-5, True
        for _ in range(60):
            last = minimize(
                self._linear,
                last.point,
                Limits.within(ones * size),
                tol=max(tol, self.tol),
                max_iter=self.max_iter,
                curvature=last.curvature,
            )
            n_iter, miss = n_iter + last.n_iter, last.objective - budget
            done = abs(miss) <= 10 * self.tol * budget or (size == 0 and miss <= 0)
            if tol <= self.tol and (done or high - low < 1e-15):
                break
            if abs(miss) > 10 * tol * budget:  # only a miss beyond the solve's own error brackets
                low, high = (size, high) if miss > 0 else (low, size)
                zero_is_open &= miss < 0
            tol = 0.0 if done else min(tol, (miss / budget) ** 2 / 10)
            if not done:
                rise = max(last.objective - free.objective, 0.0)
                size += 2 * (rise - math.sqrt(rise * room)) / max(last.price, 1e-300)
                if not low < size < high:
                    size = 0.0 if size <= 0 and zero_is_open else (low + high) / 2
        return replace(self._as_fit(last), n_iter=n_iter)
