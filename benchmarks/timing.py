"""Time one cell of the matrix: ours, then each peer, on the same input."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .data import Data

_SECONDS_PER_ENTRY = 0.5


@dataclass(frozen=True)
class Entry:
    """``quality`` describes what ``run`` returned; ``repeats`` scales a part to the whole job."""

    name: str
    run: Callable[[], Any]
    quality: Callable[[Any], str]
    repeats: float = 1.0


Task = Callable[[Data], list[Entry]]


@dataclass(frozen=True)
class Cell:
    """``entries`` builds the input, and returns our entry followed by the peers'."""

    section: str
    task: str
    input: str
    entries: Callable[[], list[Entry]]


def best_time(run: Callable[[], Any]) -> tuple[float, Any]:
    """The fastest of at least two runs, or of one if it is slow."""
    time.sleep(0.15)  # idle BLAS and OpenMP threads spin for a while, and would slow the next entry
    times: list[float] = []
    while sum(times) < (_SECONDS_PER_ENTRY if len(times) > 1 else 3):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes(run: Callable[[], Any]) -> float:
    """The most that Python and NumPy held at once, beyond the input. LightGBM's own is not seen."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(cell: Cell) -> Iterator[dict[str, Any]]:
    entries = cell.entries()
    yield {"names": [entry.name for entry in entries]}
    for entry in entries:
        seconds, result = best_time(entry.run)
        yield {
            "name": entry.name,
            "ms": 1e3 * seconds * entry.repeats,
            "MB": peak_megabytes(entry.run) if seconds < 1.5 or entry is entries[0] else None,
            "quality": entry.quality(result),
        }
