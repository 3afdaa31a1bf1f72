"""The default sweep of an estimator that takes a bound."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .criteria import gaps, rates_of

# Exact parity on a finite sample is usually met only by a constant, so a sweep stops short of it.
_TIGHTEST_DIFFERENCE = 0.005
_TIGHTEST_RATIO = 0.98


def bound_sweep(
    estimator: Any, unconstrained: Sequence[np.ndarray], n_points: int
) -> tuple[str, list[float]]:
    """The bound that the user set, and values for it from no constraint to a tight one.

    ``unconstrained`` holds the confusion tables of a fit without the bound. The first value
    allows anything, and the others divide the distance from that fit's gap to parity evenly.
    """
    difference, ratio = gaps(unconstrained, rates_of(estimator.criterion))
    if getattr(estimator, "min_ratio", None) is not None and estimator.max_difference is None:
        start = float(np.nan_to_num(ratio))
        name, free, stop = "min_ratio", 0.0, max(_TIGHTEST_RATIO, 1 - (1 - start) / n_points)
    else:
        start = float(np.nan_to_num(difference, nan=1.0))
        name, free, stop = "max_difference", 1.0, min(_TIGHTEST_DIFFERENCE, start / n_points)
    return name, [free, *(float(f"{x:.4g}") for x in np.linspace(start, stop, n_points)[1:])]
