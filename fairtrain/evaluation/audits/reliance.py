"""Which columns two models lean on, and in which direction, by shuffling one at a time.

It needs only predictions, so it treats all kinds of model alike. Scores count by their rank, which
puts the models on one scale.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ...data.columns import as_columns, take_rows
from ...data.sample import Sample
from ...data.schema import column_name
from ...data.tables import as_table, columns_at
from ...parity.criteria import quotient
from ...utils.notices import collecting
from ..records import storable
from .flips import with_columns_of
from .models import Model

MOST_COLUMNS = 500  # each costs one prediction by each model
_PAIRS = 4000  # of a row and its donor; a share's noise is then a few hundredths of itself
_LEAST_SHARE = 0.01  # below it, a column's direction is no finding
_CLEAR = 0.5  # a net agreement: three quarters of all movement goes one way


def reliance(models: Sequence[Model], sample: Sample, sign: int) -> dict[str, Any] | None:
    """The columns of ``ChangeAudit.columns``; None if X is too wide, or is no table."""
    if not 0 < sample.schema.get("width", 0) <= MOST_COLUMNS:
        return None
    generator = np.random.default_rng(0)
    chances = None if sample.weight is None else sample.weight / sample.weight.sum()
    rows, donors = generator.choice(len(sample), _PAIRS, p=chances), generator.permutation(_PAIRS)
    X, groups = (_renumbered(take_rows(x, rows)) for x in (as_table(sample.X), sample.groups))

    def favourable(model: Model, table: Any) -> np.ndarray:
        with collecting():  # whatever they warn of, they did on the real rows
            scores = model.scores(table, groups)[0]
            return sign * (1.0 * model.decisions(table, groups) if scores is None else scores)

    before = [favourable(model, X) for model in models]
    moves, rises = [], []
    for position in range(X.shape[1]):
        shuffled = with_columns_of(X, [position], donors)
        after = [favourable(model, shuffled) for model in models]
        moves.append(
            [_rank(new, old) - _rank(old, old) for old, new in zip(before, after, strict=True)]
        )
        rises.append(_rises(columns_at(X, [position]), donors))
    names = [storable(column_name(sample.schema, position)) for position in range(X.shape[1])]
    return {"column": names, **_summary(np.transpose(moves, (1, 0, 2)), np.array(rises))}


def _summary(moves: np.ndarray, rises: np.ndarray) -> dict[str, Any]:
    """``moves`` is by model, column and row, and ``rises`` by column and row."""
    sizes = abs(moves).sum(axis=2)
    shares = np.nan_to_num(quotient(sizes, sizes.sum(axis=1, keepdims=True)))
    # Rows with a missing number have no rise, and say nothing of the direction.
    trends = quotient(np.nansum(moves * rises, axis=2), np.nansum(abs(moves * rises), axis=2))
    directions = np.select(
        [sizes == 0, np.isnan(trends), trends > _CLEAR, trends < -_CLEAR],
        ["unused", "by level", "higher helps", "higher hurts"],
        "both ways",
    )
    products = moves[0] * moves[1]
    agreement = quotient(products.sum(axis=1), abs(products).sum(axis=1))
    is_opposed = (trends.min(axis=0) < -_CLEAR) & (trends.max(axis=0) > _CLEAR)
    is_opposed = np.where(np.isnan(trends).any(axis=0), agreement < -_CLEAR, is_opposed)
    return {
        "current_share": shares[0],
        "candidate_share": shares[1],
        "change": shares[1] - shares[0],
        "current_direction": directions[0].tolist(),
        "candidate_direction": directions[1].tolist(),
        "reversed": is_opposed & (shares.min(axis=0) >= _LEAST_SHARE),
    }


def _renumbered(data: Any) -> Any:
    return data.reset_index(drop=True) if hasattr(data, "reset_index") else data


def _rank(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Interpolated, so that rounding cannot move a score past a whole tie."""
    values, counts = np.unique(among, return_counts=True)
    return np.interp(scores, values, (counts.cumsum() - counts / 2) / len(among)).round(9)


def _rises(column: Any, donors: np.ndarray) -> np.ndarray:
    """The sign of each row's change in a numeric column; NaN for text and categories."""
    ((_, values),) = as_columns(column.toarray() if sparse.issparse(column) else column, "X")
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        return np.full(len(donors), np.nan)
    is_category = str(values.dtype) == "category"
    return np.full(len(donors), np.nan) if is_category else np.sign(numbers[donors] - numbers)
