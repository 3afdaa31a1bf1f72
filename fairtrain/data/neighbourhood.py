"""Columns that follow the groups' probabilities directly, as a neighbourhood's figures do.

A model can satisfy both estimates by rewarding such a column, with little gain for the group's real
members. Two things hold for a column that is tied to the probabilities only through the group:

* It explains no more of the probabilities than they explain of the group.
* The mean of any function of it is linear in them, since it is a mix of the groups' means. Its
  square shows the difference best: where groups mix, a column that tells them apart varies more.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..exceptions import BoundNotMetError
from ..utils.notices import listing, one_at_a_time, warn
from .attribute import comparable
from .columns import take_rows
from .probabilities import WEIGHTED, EstimatedPartition
from .sample import Sample
from .schema import column_name, feature_positions
from .tables import columns_at

_MOST_ROWS, _MOST_COLUMNS = 100_000, 300  # more rows would show only ties too weak to matter
_BINS, _PRIOR_ROWS, _FEWEST_ROWS = 32, 10, 50
_FAINT = 0.01  # of a group's variance; a column that explains less is of no use to the optimiser
_SIGNIFICANT = 3.0  # standard errors
_LESS_FOR_BENDS = 1.5  # they are two tests with two sides each, and real ones are plain to see
_SUSPICIOUS = 1.5  # enough to blame a column, once the columns together show a direct tie
_DIRECT = 0.3  # the share of a tie that may be direct; real features all have a little of that
_BENT = 0.05  # the same for the share of a mean's variation that is not linear


@dataclass(frozen=True)
class _Tie:
    """One group's probability, less its mean, and the terms of it that are not linear.

    ``bends`` are orthonormal, and orthogonal to all groups' probabilities; ``basis`` spans those.
    """

    centred: np.ndarray
    explained: float
    basis: np.ndarray
    bends: np.ndarray
    scale_of_square: float

    @classmethod
    def of(cls, probabilities: np.ndarray, group: int) -> "_Tie":
        mean = probabilities[:, group].mean()
        centred, width = probabilities[:, group] - mean, probabilities.shape[1]
        q, r = np.linalg.qr(np.column_stack([probabilities, centred**2, centred**3]))
        explained = centred.var() / (mean * (1 - mean) + 1e-300)
        return cls(centred, explained, q[:, :width], q[:, width:], r.item(width, width))

    def directness(self, values: np.ndarray) -> float:
        """The evidence of a direct tie in standard errors, or 0 if it would be a slight one."""
        if not self.explained:
            return 0.0
        values = values - values.mean()
        slope = values @ self.centred / (self.centred @ self.centred)
        implied = slope**2 * self.centred.var() / (values.var() + 1e-300) / self.explained
        if implied < _FAINT or abs(self.scale_of_square) < 1e-6:  # two values show no bend
            return 0.0
        (bend, error), (square, square_error) = self._bend(values), self._bend(values**2)
        evidence = [_SIGNIFICANT * implied * (implied > 1)]
        if bend @ bend > _BENT * slope**2 * (self.centred @ self.centred):
            evidence.append(np.abs(bend / error).max() - _LESS_FOR_BENDS)
        # A wholly direct tie adds slope^2 times the squared probability to the mean square.
        if square[0] / self.scale_of_square > _DIRECT * slope**2:
            evidence.append(abs(square[0] / square_error[0]))
        return float(max(evidence))

    def _bend(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals = values - self.basis @ (values @ self.basis)
        return values @ self.bends, np.sqrt(residuals**2 @ self.bends**2) + 1e-300


def without_neighbourhood(sample: Sample) -> Sample:
    """The sample with a schema that leaves such columns out of the features."""
    found: list[int] = []
    for partition in sample.partitions:
        if isinstance(partition, EstimatedPartition) and partition.estimate == WEIGHTED:
            strata = partition.columns[:-1]
            positions = feature_positions(sample.schema)
            suspects = [p for p in positions if column_name(sample.schema, p) not in strata]
            found += _tied_directly(sample.X, suspects, partition)
    if not (found := sorted(set(found))):
        return sample
    cause = (
        f"The columns {listing(column_name(sample.schema, p) for p in found)} follow the groups' "
        "probabilities more closely than a tie through the group could explain"
    )
    if len(found) == len(feature_positions(sample.schema)):
        raise BoundNotMetError(
            f"{cause}, and there are no others. So fit cannot tell whether a model meets the bound."
        )
    warn(
        f"{cause}, so the model does not use them. With them it could satisfy the estimates by "
        "rewarding a neighbourhood instead of a group."
    )
    left_out = [*sample.schema["left_out"], *found]
    return replace(sample, schema={**sample.schema, "left_out": left_out})


def _tied_directly(X: Any, positions: list[int], partition: EstimatedPartition) -> list[int]:
    """Those that show it alone, and then the likeliest, until the rest do not show it together."""
    # Rows of known group may be unlike the others, and serve as a check instead.
    is_known = partition.known().codes < partition.n_groups
    rows = np.flatnonzero((partition.codes < partition.n_groups) & ~is_known)
    if len(rows) < _FEWEST_ROWS:
        return []
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    X, probabilities = take_rows(X, rows), partition.probabilities[rows]
    positions = _most_tied(X, positions, probabilities)
    codes = [_codes(columns_at(X, [position])) for position in positions]
    is_direct = np.zeros(len(positions), dtype=bool)
    width = probabilities.shape[1]
    groups = {group % width for groups in partition.compared for group in groups}
    for group in sorted(groups)[: 1 if width == 2 else None] if positions else ():
        tie = _Tie.of(probabilities, group)
        columns = np.column_stack([_mean_by_code(x, tie.centred) for x in codes])
        evidence = np.array([tie.directness(column) for column in columns.T])
        is_direct |= evidence > _SIGNIFICANT
        gram, products = columns.T @ columns, tie.centred @ columns
        # Chance ties would add up to a direct one.
        is_tied = products > _SIGNIFICANT * tie.centred.std() * np.sqrt(gram.diagonal())
        while (used := is_tied & ~is_direct).any():
            weights = np.linalg.lstsq(gram * np.outer(used, used), products)[0]
            if tie.directness(columns @ weights) <= _SIGNIFICANT:
                break
            if (evidence * used).max() < _SUSPICIOUS:
                raise BoundNotMetError(
                    "The columns together follow the groups' probabilities more closely than a tie "
                    "through the group could explain, and no one of them shows it. So fit cannot "
                    "tell whether a model meets the bound. Drop those that describe a place."
                )
            is_direct[(evidence * used).argmax()] = True
    return [position for position, is_one in zip(positions, is_direct, strict=True) if is_one]


def _most_tied(X: Any, positions: list[int], probabilities: np.ndarray) -> list[int]:
    """Of a wide matrix, the columns with the highest correlations."""
    if len(positions) <= _MOST_COLUMNS or not (sparse.issparse(X) or isinstance(X, np.ndarray)):
        return positions
    matrix = columns_at(X, positions)
    matrix = sparse.csr_array(matrix if sparse.issparse(X) else np.nan_to_num(comparable(matrix)))
    spread = matrix.power(2).mean(axis=0) - matrix.mean(axis=0) ** 2
    ties = ((matrix.T @ (probabilities - probabilities.mean(axis=0))) ** 2).max(axis=1)
    return [positions[i] for i in np.argsort(-ties / np.maximum(spread, 1e-300))[:_MOST_COLUMNS]]


@one_at_a_time
def _codes(column: Any) -> np.ndarray:
    """Levels, or for numbers the bins between their quantiles, with one for the missing."""
    cells = (column.toarray() if sparse.issparse(column) else np.asarray(column)).ravel()
    numbers = pd.to_numeric(cells, errors="coerce") if cells.dtype.kind in "biufO" else cells[:0]
    if len(known := numbers[np.isfinite(numbers)].astype(float)) < len(cells) / 2:
        return pd.factorize(comparable(column).ravel(), use_na_sentinel=False)[0]
    edges = np.unique(np.quantile(known, np.linspace(0, 1, _BINS + 1), method="lower"))
    return np.searchsorted(edges, numbers)


def _mean_by_code(codes: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """From the other half of the rows, so that no row's own probability makes a tie."""
    cells = 2 * codes + np.arange(len(codes)) % 2
    size = 2 * (codes.max() + 1)
    means = np.bincount(cells, centred, size) / (np.bincount(cells, None, size) + _PRIOR_ROWS)
    return means[cells ^ 1]
