"""Removing a column's information from a table whose shape a Pipeline relies on."""

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..data.columns import is_frame
from ..data.tables import Matrix


def blanked(X: Matrix, positions: list[int]) -> Matrix:
    """A copy with one value in each of these columns: "1" for text, and 1, which has a log."""
    if not positions:
        return X
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        columns = [frame[:, position] for position in positions]
        return frame.with_columns(map(_constant, columns)).to_native()
    kept = ~np.isin(np.arange(X.shape[1]), positions)
    return (X @ sparse.diags_array(kept * 1.0)) if sparse.issparse(X) else np.where(kept, X, 1)


def _constant(column: nw.Series) -> nw.Expr:
    """Of the column's own kind, since a Pipeline may select by that."""
    kind = column.dtype
    if kind.is_numeric() or kind == nw.Boolean:
        return nw.lit(1).cast(kind).alias(column.name)
    text = nw.lit("1")
    is_category = kind in (nw.Categorical, nw.Enum)
    return (text.cast(nw.Categorical) if is_category else text).alias(column.name)
