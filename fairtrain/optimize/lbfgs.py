"""L-BFGS with a weak Wolfe line search.

SciPy's wakes the threads of SciPy's own BLAS on every iteration. They then spin, and the passes
over the rows take half as long again.
"""

from collections.abc import Callable, Iterator

import numpy as np

from .curvature import Curvature

_ARMIJO, _WOLFE = 1e-4, 0.9  # Nocedal and Wright's constants


def lbfgs(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the start and each iterate, with their values, until no step lowers the value."""
    point, (value, gradient) = start, function(start)
    inverse = Curvature(np.ones(len(start)), None, stretch=1 / (np.linalg.norm(gradient) or 1))
    while True:
        yield point, value
        direction = -inverse.solve(gradient[None])[0]
        slope, length, low, high = float(gradient @ direction), 1.0, 0.0, np.inf
        if not slope < 0:
            return
        for _ in range(20):
            trial, trial_gradient = function(point + length * direction)
            if not trial <= value + _ARMIJO * length * slope:
                high = length
            elif trial_gradient @ direction < _WOLFE * slope:
                low = length
            else:
                break
            length = 4 * low if high == np.inf else low + (high - low) / 3
        else:
            return
        inverse = inverse.updated(length * direction, trial_gradient - gradient, -length * gradient)
        point, value, gradient = point + length * direction, trial, trial_gradient
