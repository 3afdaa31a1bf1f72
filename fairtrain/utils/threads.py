"""Threads over blocks of rows, with no setting of the process changed.

A pass over the rows is mostly elementwise NumPy and thin matrix products, which BLAS's threads do
not speed up. So whole blocks run side by side, on as many threads as BLAS is allowed (joblib
lowers that number in its workers), and their products are cut into pieces that BLAS takes on the
calling thread. Neither blocks nor pieces depend on the number of threads.
"""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Up to these sizes OpenBLAS wakes no threads, which would spin afterwards and hold up ours.
_SERIAL_MULTIPLICATIONS = 2**18
_SERIAL_LENGTH = 8192


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def _pool(process_id: int, n_workers: int) -> ThreadPoolExecutor:
    """Starting a thread takes as long as a pass over Adult. A forked process needs its own."""
    return ThreadPoolExecutor(n_workers, "fairtrain")


def map_blocks(function: Callable[[Item], Result], blocks: Sequence[Item]) -> Iterator[Result]:
    """``map``, in order, on threads. ``function`` must not call this in turn."""
    libraries = _blas().lib_controllers if len(blocks) > 1 else []
    n_threads = min((library.num_threads for library in libraries), default=1)
    if n_threads < 2:
        yield from map(function, blocks)
        return
    # The caller takes a share. If it only waited, the workers would often wake on one core.
    pool = _pool(os.getpid(), n_threads - 1)
    futures = {i: pool.submit(function, x) for i, x in enumerate(blocks) if i % n_threads}
    try:
        for i, block in enumerate(blocks):
            yield futures.pop(i).result() if i in futures else function(block)
    finally:
        for future in futures.values():
            future.cancel()


def map_rows(function: Callable[[slice], Result], matrix: np.ndarray) -> list[Result]:
    """``function`` of each stretch of the matrix's rows that stays in cache."""
    size = max(_SERIAL_MULTIPLICATIONS // max(matrix.shape[1], 1), 1)
    if len(matrix) <= size:
        return [function(slice(None))]
    stretches = [slice(start, start + size) for start in range(0, len(matrix), size)]
    # Several stretches to a thread's task, so that handing it over costs little.
    blocks = [stretches[start : start + 8] for start in range(0, len(stretches), 8)]
    return [
        x for done in map_blocks(lambda block: list(map(function, block)), blocks) for x in done
    ]


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right`` for vectors or matrices, in pieces along the longest axis."""
    n_left, n_right = len(left) if left.ndim > 1 else 1, right.shape[1] if right.ndim > 1 else 1
    longest, work = max(n_left, len(right), n_right), n_left * len(right) * n_right
    size = max(_SERIAL_MULTIPLICATIONS * longest // max(work, 1), 16)
    size = _SERIAL_LENGTH if work == longest else size  # BLAS takes it as two vectors
    if longest <= size:
        return _whole_product(left, right)
    pieces = [slice(start, start + size) for start in range(0, longest, size)]
    if longest == n_left:
        return np.concatenate([_whole_product(left[piece], right) for piece in pieces])
    if longest == len(right):
        return functools.reduce(np.add, (_whole_product(left[..., p], right[p]) for p in pieces))
    return np.concatenate([_whole_product(left, right[:, piece]) for piece in pieces], axis=-1)


def _whole_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    # matmul keeps the GIL when its result is short; dot does not, but copies strided matrices.
    larger = left if left.size > right.size else right
    return np.dot(left, right) if larger.flags.forc else np.matmul(left, right)
