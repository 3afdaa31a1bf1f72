"""Dask collections as lists of partitions, and reductions over those."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
from dask.delayed import Delayed

from ..data.columns import is_dask

FAN_IN = 8  # results that one task merges, as in Dask's own reductions


def aligned(**inputs: Any) -> list[dict[str, Delayed]]:
    """For each partition, the same rows of each input that is not None."""
    given = {name: data for name, data in inputs.items() if data is not None}
    lead = next(name for name, data in given.items() if is_dask(data))
    chunks = given[lead].chunks[0] if isinstance(given[lead], da.Array) else ()
    pieces = {}
    for name, data in given.items():
        if not is_dask(data) or isinstance(data, Delayed):
            raise ValueError(
                f"{lead} is a Dask collection, so {name} must be a Dask DataFrame, Series or array "
                "with the same partitions, such as a column of the same DataFrame."
            )
        if isinstance(data, da.Array):
            rows = {0: chunks} if chunks and sum(chunks) == data.shape[0] else {}
            data = data.rechunk(rows | dict.fromkeys(range(1, data.ndim), -1))
        # Optimised one by one, columns of one Parquet table are fused into different partitions.
        found = data.to_delayed(optimize_graph=False)
        pieces[name] = found if isinstance(found, list) else found.ravel().tolist()
    for name, own in pieces.items():
        if len(own) != len(pieces[lead]):
            raise ValueError(
                f"{name} has {len(own)} partitions but {lead} has {len(pieces[lead])}, so their "
                "rows cannot be paired. Take both from one Dask DataFrame, and pass them as they "
                "are: persist, values and to_dask_array may give each its own partitions. To keep "
                "the rows in memory, persist that DataFrame first."
            )
    return [dict(zip(pieces, x, strict=True)) for x in zip(*pieces.values(), strict=True)]


def reduced(merge: Callable[[list[Any]], Any], results: Sequence[Delayed]) -> Any:
    """Merge in a fixed order, on the workers until few results are left.

    The client merges those, which spares them a journey between workers and a turn of the
    scheduler. An empty partition's result is None, and is skipped.
    """
    task = dask.delayed(partial(_merged, merge))
    while len(results) > FAN_IN:
        results = [task(results[i : i + FAN_IN]) for i in range(0, len(results), FAN_IN)]
    return _merged(merge, dask.compute(*results, optimize_graph=False))


def _merged(merge: Callable[[list[Any]], Any], results: Sequence[Any]) -> Any:
    return merge(found) if (found := [x for x in results if x is not None]) else None
