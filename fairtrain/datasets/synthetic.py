"""The synthetic data of the two papers by Zafar, Valera, Gomez Rodriguez and Gummadi (2017)."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import Bunch, check_random_state, check_scalar

from fairtrain.datasets.bunch import make_bunch
from fairtrain.utils.parameters import Seed

_Gaussian = tuple[list[int], list[list[int]]]  # a mean and a covariance

# Indexed by label.
_IMPACT_CLUSTERS = [([-2, -2], [[10, 1], [1, 3]]), ([2, 2], [[5, 1], [1, 5]])]
# Indexed by 2 * group + label.
_MISTREATMENT_CLUSTERS = [
    ([0, -1], [[7, 1], [1, 7]]),
    ([1, 2], [[5, 2], [2, 5]]),
    ([-5, 0], [[5, 1], [1, 5]]),
    ([2, 3], [[10, 1], [1, 4]]),
]


def make_disparate_impact(
    n_samples: int = 4000, angle: float = np.pi / 4, random_state: Seed = None
) -> Bunch:
    """Draw data on which an accurate classifier selects one group more often than the other.

    Each label is a Gaussian cluster in the plane. A point is in group 1 with the probability
    that its rotation by `angle` has label 1.

    Parameters
    ----------
    n_samples : int, default=4000
        Number of rows, shared equally between the two labels.
    angle : float, default=pi/4
        In radians. The closer to 0, the more the group goes with the label. The paper uses
        pi/4 and pi/8.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same rows on every call.

    Returns
    -------
    Bunch
        ``data`` (``x1``, ``x2``), ``target`` (``label``), ``sensitive_features`` (``group``,
        0 or 1), ``frame`` and ``DESCR``.

    See Also
    --------
    make_disparate_mistreatment : Unequal error rates.

    References
    ----------
    Zafar, Valera, Gomez Rodriguez and Gummadi, AISTATS 2017.

    Examples
    --------
    >>> make_disparate_impact(100).data.shape
    (100, 2)
    """
    from scipy.stats import multivariate_normal

    check_scalar(angle, "angle", Real)
    if not np.isfinite(angle):
        raise ValueError(f"angle must be a finite number of radians; got {angle}.")
    rng = check_random_state(random_state)
    points, label = _draw_clusters(_IMPACT_CLUSTERS, n_samples, rng)

    # The paper prints R @ x, but only x @ R gives its figures.
    cos, sin = np.cos(angle), np.sin(angle)
    rotated = points @ np.array([[cos, -sin], [sin, cos]])
    log_negative, log_positive = (
        multivariate_normal.logpdf(rotated, *cluster) for cluster in _IMPACT_CLUSTERS
    )
    group = rng.binomial(1, expit(log_positive - log_negative))
    return _as_bunch(points, label, group, "disparate impact (Zafar et al., AISTATS 2017)")


def make_disparate_mistreatment(n_samples: int = 4000, random_state: Seed = None) -> Bunch:
    """Draw data on which an accurate classifier errs more often on one group than the other.

    Each pair of group and label is a Gaussian cluster in the plane. Those of group 0 overlap
    more, so it gets more false positives and more false negatives.

    Parameters
    ----------
    n_samples : int, default=4000
        Number of rows, shared equally between the four clusters.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same rows on every call.

    Returns
    -------
    Bunch
        ``data`` (``x1``, ``x2``), ``target`` (``label``), ``sensitive_features`` (``group``,
        0 or 1), ``frame`` and ``DESCR``.

    See Also
    --------
    make_disparate_impact : Unequal selection rates.

    References
    ----------
    Zafar, Valera, Gomez Rodriguez and Gummadi, WWW 2017.

    Examples
    --------
    >>> make_disparate_mistreatment(100).data.shape
    (100, 2)
    """
    rng = check_random_state(random_state)
    points, cluster = _draw_clusters(_MISTREATMENT_CLUSTERS, n_samples, rng)
    group, label = np.divmod(cluster, 2)
    return _as_bunch(points, label, group, "disparate mistreatment (Zafar et al., WWW 2017)")


def _draw_clusters(
    clusters: Sequence[_Gaussian], n_samples: int, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Return shuffled points, equally many (to within one) from each cluster, and their cluster."""
    check_scalar(n_samples, "n_samples", Integral, min_val=len(clusters))
    membership = rng.permutation(n_samples) % len(clusters)
    points = rng.standard_normal((n_samples, 2))
    for index, (mean, cov) in enumerate(clusters):
        rows = membership == index
        # The Cholesky factor is unique, so a seed gives the same points with any LAPACK.
        points[rows] = points[rows] @ np.linalg.cholesky(cov).T + mean
    return points, membership


def _as_bunch(points: np.ndarray, label: np.ndarray, group: np.ndarray, topic: str) -> Bunch:
    frame = pd.DataFrame(points, columns=["x1", "x2"]).assign(group=group, label=label)
    return make_bunch(
        frame, target="label", sensitive=["group"], description=f"Synthetic data with {topic}.\n"
    )
