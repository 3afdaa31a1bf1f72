"""A fitted model's answers for Dask input, as a Dask array that is not yet computed."""

import copy
from typing import Any

import dask
import dask.array as da
import numpy as np

from ..data.columns import n_rows
from .partitions import aligned


def by_partition(model: Any, method: str, X: Any, **others: Any) -> da.Array:
    """One chunk for each partition of ``X``."""
    has_labels = method == "predict" and hasattr(model, "classes_")
    columns = (2,) if method == "predict_proba" else ()
    empty = np.empty((0, *columns), model.classes_.dtype if has_labels else float)
    parts = aligned(X=X, **others)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    # A copy, so that fitting the model again does not change answers that are still to come.
    shared = dask.delayed(copy.copy(model), traverse=False)
    answers = [dask.delayed(_answer)(shared, method, empty, part) for part in parts]
    chunks = [
        da.from_delayed(answer, (size, *columns), meta=empty)
        for answer, size in zip(answers, sizes, strict=True)
    ]
    return da.concatenate(chunks, allow_unknown_chunksizes=True)


def _answer(model: Any, method: str, empty: np.ndarray, part: dict[str, Any]) -> np.ndarray:
    if not n_rows(part["X"]):
        return empty
    return np.asarray(getattr(model, method)(**part), dtype=empty.dtype)
