"""Whether similar rows get similar predictions."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.columns import (
    FEW_VALUES,
    Column,
    are_repeats,
    as_column,
    check_same_rows,
    factorize,
    take_rows,
)
from ..data.groups import check_spellings
from ..data.reader import InputRules, read_sample
from ..data.standardised import Standardised
from ..data.tables import Table, as_table
from ..stored import public
from ..utils.parameters import check_flags, check_integer


@public("fairtrain.metrics")
def consistency(
    X: Table,
    y_pred: Column,
    *,
    n_neighbors: int = 5,
    standardize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """One minus the mean distance from a row's prediction to its neighbours' mean prediction.

    This is the measure of Zemel et al. (2013). A constant prediction scores 1, so read it beside
    the accuracy. A row is not its own neighbour, and identical rows share a place equally, so
    that the order of the rows does not matter. The search is exact: with more than about 15
    columns, its time grows with the square of the number of distinct rows.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        The features that say which rows are similar, by Euclidean distance. Strings become 0/1
        indicators.
    y_pred : array-like of shape (n_samples,)
        Decisions of two classes, or probabilities of one of them.
    n_neighbors : int, default=5
        How many other rows each row is compared with.
    standardize : bool, default=True
        Scale the columns as ``LearnedFairRepresentation`` does, or use their own units.
    sample_weight : array-like of shape (n_samples,), optional
        Whole weights count as repeated rows. Others only weigh the means.

    Returns
    -------
    float
        Between 0 and 1.

    See Also
    --------
    lipschitz_violations : A measure over all pairs.

    References
    ----------
    Zemel, Wu, Swersky, Pitassi and Dwork, "Learning fair representations", ICML 2013.

    Examples
    --------
    >>> consistency([[0], [1], [8], [9]], [0, 0, 0, 1], n_neighbors=1)
    0.5
    """
    from sklearn.neighbors import NearestNeighbors

    check_integer("n_neighbors", n_neighbors, 1)
    check_flags(standardize=standardize)
    X, y_pred = as_table(X), as_column(y_pred, "y_pred")
    check_same_rows(X=X, y_pred=y_pred)
    sample = read_sample(InputRules(), sample_weight, X=X)
    predictions = _read_predictions(
        y_pred if sample.kept is None else take_rows(y_pred, sample.kept)
    )
    weight = sample.weighted(np.ones(len(sample)))
    copies = weight if are_repeats(weight) else np.ones(len(weight))
    if copies.sum() <= n_neighbors:
        raise ValueError(f"n_neighbors={n_neighbors} needs more rows than {copies.sum():g}.")

    table = Standardised.learn(sample.features(), weight)
    _, firsts, points = np.unique(table.keys(), return_index=True, return_inverse=True)
    if not standardize:
        table = Standardised(table.design, table.centre, np.ones_like(table.scale))
    counts = np.bincount(points, copies)
    # Each mean is a total of weighted predictions over a total of weights.
    parts = np.stack([weight * predictions, weight])
    totals = np.stack([np.bincount(points, part) for part in parts])

    # A row's neighbours are its twins first, and then the rows at the nearest other points.
    twins = np.minimum(counts - 1, n_neighbors)
    near = (totals[:, points] - parts / copies) * (twins / np.maximum(counts - 1, 1))[points]
    if len(firsts) > 1:
        search = NearestNeighbors(n_neighbors=min(n_neighbors, len(firsts) - 1))
        nearest = search.fit(table.matrix(firsts)).kneighbors(return_distance=False)
        available = counts[nearest]
        places = (n_neighbors - twins)[:, None] - (available.cumsum(axis=1) - available)
        near += (totals[:, nearest] * np.clip(places / available, 0, 1)).sum(axis=-1)[:, points]
    return float(1 - np.average(np.abs(predictions - near[0] / near[1]), weights=weight))


def _read_predictions(y_pred: Column) -> np.ndarray:
    """Numbers in [0, 1]. Which class counts as 1 does not change the measure."""
    codes, values = factorize(y_pred)
    if codes.min() < 0:
        raise ValueError(f"y_pred is missing (NaN or None) in {np.count_nonzero(codes < 0)} rows.")
    numbers = np.asarray(values)
    if numbers.dtype.kind == "f" and numbers.min() >= 0 and numbers.max() <= 1:
        return numbers[codes]
    if len(values) > 2:
        check_spellings("y_pred", values if len(values) <= FEW_VALUES else [])
        raise ValueError(
            "y_pred must hold decisions of two classes, or probabilities between 0 and 1; it has "
            f"{len(values):,} other values."
        )
    return codes.astype(float)
