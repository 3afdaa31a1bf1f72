"""How often similar people get dissimilar probabilities."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from ..data.columns import Column
from ..data.design import Design
from ..data.distances import read_metric
from ..data.reader import InputRules, read_sample
from ..data.splits import shuffled_rows
from ..data.tables import Matrix, Table, as_table
from ..stored import public
from ..utils.parameters import Seed, check_integer, check_number

_PAIRS_AT_ONCE = 2**18  # their distances stay in cache
_MOST_DENSE_COLUMNS = 1000  # with the default max_rows, 80 MB


@public("fairtrain.metrics")
def lipschitz_violations(
    X: Table,
    y_score: Column,
    *,
    lipschitz_bound: float = 0.25,
    metric: Any = "standardized",
    max_rows: int = 10_000,
    random_state: Seed = 0,
) -> Bunch:
    """Count the pairs of rows with ``|score - score'| > lipschitz_bound * distance``.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        The columns that define similarity.
    y_score : array-like of shape (n_samples,)
        Any model's probabilities of one class.
    lipschitz_bound : float, default=0.25
        The largest allowed change of score for each unit of distance.
    metric : "standardized", "euclidean", dict of weights by column, or matrix
        The distance. The default uses the spread of these rows; to check a fitted
        ``LipschitzLogisticRegression`` on other rows, pass its ``metric_``.
    max_rows : int, default=10000
        All pairs are checked among at most this many rows, drawn at random.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    Bunch
        ``n_violations``, ``n_pairs``, their quotient ``share``, and ``largest_ratio``: the largest
        change of score per unit of distance, which is the least bound that these rows meet.

    See Also
    --------
    consistency : A measure over nearest neighbours only.

    References
    ----------
    Dwork et al., "Fairness through awareness", 2012.

    Examples
    --------
    >>> lipschitz_violations([[0], [1], [9]], [0.1, 0.9, 0.9], metric="euclidean").n_violations
    1
    """
    check_number("lipschitz_bound", lipschitz_bound, 0)
    check_integer("max_rows", max_rows, 2)
    sample = read_sample(InputRules(), None, X=as_table(X), y_score=y_score)
    scores = np.asarray(sample.scores)
    if len(scores) < 2:
        raise ValueError("y_score must hold at least two numbers.")
    features = sample.features()
    matrix = read_metric(metric, features)
    rows = np.sort(shuffled_rows(len(scores), random_state)[:max_rows])
    points = _euclidean(Design.of(features.take(rows), False).uncentred(), matrix)
    scores = scores[rows]
    squares = (points * points).sum(axis=1)

    n_violations, largest, size = 0, 0.0, 1 + _PAIRS_AT_ONCE // len(rows)
    for start in range(0, len(rows), size):
        some, later = slice(start, start + size), slice(start, None)
        products = points[some] @ points[later].T
        # Expanding the square loses digits, so a distance is rounded up by what it may have lost.
        distances = (1 + 1e-14) * (squares[some, None] + squares[later]) + 1e-24
        distances -= 2 * (products.toarray() if sparse.issparse(products) else products)
        ratios = np.triu(np.abs(scores[some, None] - scores[later]) / np.sqrt(distances))
        n_violations += int(np.count_nonzero(ratios > lipschitz_bound))
        largest = max(largest, float(ratios.max()))
    n_pairs = len(rows) * (len(rows) - 1) // 2
    share = n_violations / n_pairs
    return Bunch(n_violations=n_violations, n_pairs=n_pairs, share=share, largest_ratio=largest)


def _euclidean(points: Matrix, matrix: np.ndarray) -> Matrix:
    """The rows in coordinates in which the metric is the ordinary distance."""
    if matrix.ndim == 2:
        values, vectors = np.linalg.eigh(matrix)
        points = points @ (vectors * np.sqrt(np.maximum(values, 0)))
    else:
        points = points @ sparse.diags_array(np.sqrt(matrix))
    if sparse.issparse(points) and points.shape[1] > _MOST_DENSE_COLUMNS:
        return points
    points = points.toarray() if sparse.issparse(points) else points
    return points - points.mean(axis=0)
