"""A fitted model's answers for Dask input, as a Dask collection that is not yet computed."""

import copy
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from ..data.columns import n_rows
from .partitions import aligned


def by_partition(model: Any, method: str, X: Any, **others: Any) -> Any:
    """A Series or DataFrame with the index of ``X``, or an array if any input is one."""
    has_labels = method == "predict" and hasattr(model, "classes_")
    columns = (2,) if method == "predict_proba" else ()
    empty = np.empty((0, *columns), model.classes_.dtype if has_labels else float)
    parts = aligned(X=X, **others)
    given = {name: x for name, x in {"X": X, **others}.items() if x is not None}
    # A copy, so that fitting the model again does not change answers that are still to come.
    shared = dask.delayed(copy.copy(model), traverse=False)
    if not any(isinstance(x, da.Array) for x in given.values()):
        # Dask's optimiser regroups a frame's partitions, and an array would not follow them.
        answer = partial(_indexed_answer, method, empty, list(given))
        meta = _indexed(model, method, empty, X._meta.index)
        return X.map_partitions(answer, *list(given.values())[1:], shared, meta=meta)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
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


def _indexed_answer(method: str, empty: np.ndarray, names: list[str], *arguments: Any) -> Any:
    *inputs, model = arguments
    answer = _answer(model, method, empty, dict(zip(names, inputs, strict=True)))
    return _indexed(model, method, answer, inputs[0].index)


def _indexed(model: Any, method: str, answer: np.ndarray, index: pd.Index) -> Any:
    if answer.ndim == 2:
        return pd.DataFrame(answer, index, model.classes_)
    # Dask cannot tell what Parquet type a column of objects needs.
    is_text = answer.dtype.kind in "OU" and all(isinstance(x, str) for x in model.classes_)
    return pd.Series(answer, index, "string" if is_text else answer.dtype, method)
