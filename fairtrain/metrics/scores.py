"""The gap between the groups' scores, at whichever cut-off it is largest."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.columns import Column
from ..data.groups import GroupSize
from ..data.reader import InputRules, read_sample
from ..data.tables import GroupData
from ..stored import public


@public("fairtrain.metrics")
def score_difference(
    y_score: Column,
    *,
    sensitive_features: GroupData,
    sample_weight: ArrayLike | None = None,
    intersectional: bool = True,
    missing_groups: str = "raise",
    min_group_size: GroupSize = None,
) -> float:
    """The largest gap between two groups' shares above any one cut-off; 0 is parity.

    For two groups it is the Kolmogorov-Smirnov statistic. It depends only on the order of the
    scores. Chance alone gives two groups of n rows each a gap of about ``1.2 / sqrt(n)``.

    Parameters
    ----------
    y_score : array-like of shape (n_samples,)
        A regressor's predictions, or a classifier's probabilities or log-odds.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group.
    sample_weight, intersectional, missing_groups, min_group_size
        The shared input rules; see the guide.

    Returns
    -------
    float

    See Also
    --------
    parity_difference : The gap of the decisions at one cut-off.

    Examples
    --------
    >>> score_difference([10, 30, 20, 40], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    rules = InputRules(
        intersectional=intersectional, missing_groups=missing_groups, min_group_size=min_group_size
    )
    sample = read_sample(
        rules, sample_weight, y_score=y_score, sensitive_features=sensitive_features
    )
    assert sample.scores is not None
    order = np.argsort(sample.scores)
    weight = None if sample.weight is None else sample.weight[order]
    is_last = np.diff(sample.scores[order], append=np.inf) > 0  # no cut-off parts equal scores
    largest = 0.0
    for partition in sample.partitions:
        codes, low, high = partition.codes[order], np.ones(1), np.zeros(1)
        for group in range(partition.n_groups):
            below = np.cumsum(codes == group if weight is None else (codes == group) * weight)
            shares = below[is_last] / below[-1]
            low, high = np.minimum(low, shares), np.maximum(high, shares)
        largest = max(largest, float((high - low).max()))
    return largest
