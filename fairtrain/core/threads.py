"""Threads over blocks of rows.

A pass over the rows is mostly elementwise NumPy and thin matrix products, which BLAS threads do
not speed up. So a fit takes the threads that BLAS was allowed (joblib lowers that number in its
workers), holds BLAS to one, and runs whole blocks side by side. Blocks do not depend on the
number of threads, so neither do results.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()
_lock = threading.Lock()
# The BLAS limit is global to the process: the first fit sets it and the last one lifts it.
_shared: dict[str, Any] = {"users": 0}


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def block_threads() -> Iterator[None]:
    """Within this context, ``map_blocks`` uses threads and BLAS does not."""
    if hasattr(_local, "pool"):
        yield
        return
    with _lock:
        if not _shared["users"]:
            libraries = _blas().lib_controllers
            _shared["allowed"] = [library.num_threads for library in libraries]
            for library in libraries:
                library.set_num_threads(1)
        _shared["users"] += 1
        n_threads = min(_shared["allowed"], default=1) // _shared["users"]
    # joblib polls for results every 10 ms, which is ten passes over a data set such as Adult.
    _local.pool = ThreadPoolExecutor(n_threads - 1) if n_threads > 1 else None
    _local.n_threads = n_threads
    try:
        yield
    finally:
        if pool := _local.__dict__.pop("pool"):
            pool.shutdown(cancel_futures=True)
        with _lock:
            _shared["users"] -= 1
            if not _shared["users"]:
                for library, n in zip(_blas().lib_controllers, _shared["allowed"], strict=True):
                    library.set_num_threads(n)


def map_blocks(function: Callable[[Item], Result], blocks: Sequence[Item]) -> Iterable[Result]:
    """``map``, in order, on the threads of the enclosing ``block_threads`` if there is one."""
    pool = getattr(_local, "pool", None)
    if not pool or len(blocks) < 2:
        return map(function, blocks)
    # The caller takes a share. If it only waited, the workers would often wake on the same core.
    turns = _local.n_threads
    futures = {i: pool.submit(function, block) for i, block in enumerate(blocks) if i % turns}
    return (futures.pop(i).result() if i % turns else function(b) for i, b in enumerate(blocks))
