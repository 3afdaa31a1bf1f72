"""The mean row of each prototype, with nothing in it that only a few people's values decide."""

from typing import Any

import numpy as np
from scipy import sparse

from ..data.columns import FEWEST_ROWS
from ..data.design import Design
from ..data.standardised import Standardised
from ..utils.threads import map_rows, product
from .rows import FEWEST_PEOPLE, DistinctRows

_HEAD_ROWS, _HEAD_ENTRIES = 64, 2**20  # a glance at these shows that most columns vary enough


def mean_rows(
    rows: DistinctRows, prototypes: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """The prototypes in the input's units, and the reconstruction loss.

    ``prototypes`` and ``weight`` are given for each row of the table. Where all but a few of a
    prototype's people share a value, its mean and its size would give away the sum of theirs. It
    then takes the shared value. What that leaves out goes to the prototype in which the column
    varies most, or the column's overall mean would give it away in turn.
    """
    table = rows.table
    share = (
        np.full(len(prototypes), 1 / len(prototypes)) if weight is None else weight / weight.sum()
    )
    sizes = np.bincount(prototypes, share)[:, None]
    sums, squares = _moments(table, prototypes, share)
    of_distinct = prototypes[rows.index]
    members = [np.flatnonzero(of_distinct == k) for k in range(len(sizes))]
    found = [_shared_values(table.design, rows.index[at], rows.people[at]) for at in members]
    shared, n_others = (np.array(part) for part in zip(*found, strict=True))
    hidden = n_others < FEWEST_ROWS
    left_out = np.where(hidden, sums - sizes * (shared - table.centre), 0).sum(axis=0)
    moved = sums.copy()
    moved[n_others.argmax(axis=0), np.arange(len(left_out))] += left_out
    means = np.where(hidden, shared, moved / sizes + table.centre)
    centred = means - table.centre
    errors = squares + (centred * (sizes * centred - 2 * sums)).sum(axis=0)
    return means, max(float((errors / table.scale**2).sum()), 0.0)


def _moments(
    table: Standardised, prototypes: np.ndarray, share: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """About the table's centre: each prototype's weighted sums, and the squares of all rows."""
    design, n_rows = table.design, len(share)
    members = sparse.csr_array((share, prototypes, np.arange(n_rows + 1)))
    near, far = np.split(table.centre, [design.dense.shape[1]])

    def moments(rows: slice) -> np.ndarray:
        centred = design.dense[rows] - near
        return np.vstack([members[rows].T @ centred, product(share[rows], centred**2)])

    found = np.sum(map_rows(moments, design.dense), axis=0)
    if design.sparse is not None:
        sums = (members.T @ design.sparse).toarray()
        squares = share @ design.sparse.power(2) - far * (2 * sums.sum(axis=0) - far)
        found = np.hstack([found, np.vstack([sums - members.sum(axis=0)[:, None] * far, squares])])
    return found[:-1], found[-1]


def _shared_values(
    design: Design, index: np.ndarray, people: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, a value and how many of these people differ from it, if that is a few.

    A value that all but a few share is the median of any ``FEWEST_PEOPLE`` of them.
    """
    n_head = int(np.clip(_HEAD_ENTRIES // design.width, FEWEST_PEOPLE, _HEAD_ROWS))
    at, counts, n_dense = index[:n_head], people[:n_head], design.dense.shape[1]
    head = design.dense[at].astype(float)
    if design.sparse is not None:
        head = np.hstack([head, design.sparse[at].toarray()])
    values = np.quantile(head, 0.5, axis=0, weights=counts, method="inverted_cdf")
    n_others = counts @ (head != values)
    doubtful = np.flatnonzero(n_others < FEWEST_ROWS)
    near, far = doubtful[doubtful < n_dense], doubtful[doubtful >= n_dense]
    if len(near):
        size = 1 + _HEAD_ENTRIES // n_dense
        blocks = (slice(start, start + size) for start in range(0, len(index), size))
        differ = ((people[x], design.dense[index[x]][:, near] != values[near]) for x in blocks)
        n_others[near] = sum(product(*pair) for pair in differ)
    if design.sparse is not None:
        counted = _count_others(design.sparse[index], values[n_dense:], people)
        n_others[far] = counted[far - n_dense]
    return values, n_others


def _count_others(matrix: Any, values: np.ndarray, people: np.ndarray) -> np.ndarray:
    each = np.repeat(people, np.diff(matrix.indptr))
    listed = np.bincount(matrix.indices, each, len(values))
    differ = np.bincount(
        matrix.indices, each * (matrix.data != values[matrix.indices]), len(values)
    )
    return np.asarray(differ + (values != 0) * (people.sum() - listed))
