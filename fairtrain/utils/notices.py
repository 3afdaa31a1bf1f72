"""Warnings and progress bars."""

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from ..exceptions import FairnessWarning

Notice = tuple[type[Warning], str]

_collected: ContextVar[list[Notice] | None] = ContextVar("collected", default=None)
_turn = threading.RLock()

P = ParamSpec("P")
T = TypeVar("T")


@contextmanager
def collecting() -> Iterator[list[Notice]]:
    """Keep this thread's calls of ``warn`` in a list. The filters belong to the whole process."""
    notices: list[Notice] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def one_at_a_time(function: Callable[P, T]) -> Callable[P, T]:
    """For work in pandas, which swaps the warning filters even to build a table.

    Two threads that overlap there put them back in the wrong order, and leave one behind.
    """

    @functools.wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with _turn:
            return function(*args, **kwargs)

    return locked


def warn(message: str, category: type[Warning] = FairnessWarning) -> None:
    """Warn at the first caller outside this package, which is the line that the user can change."""
    if (notices := _collected.get()) is not None:
        notices.append((category, message))
        return
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == "fairtrain":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def progress_bar(total: int, description: str, enabled: bool = True) -> Any:
    """A tqdm bar for a terminal or a notebook, once the job has run for a few seconds."""
    from tqdm import tqdm

    # With None, tqdm keeps the bar out of logs and pipes. It would take a notebook for one too.
    when_enabled = False if "ipykernel" in sys.modules else None
    disable = when_enabled if enabled else True
    return tqdm(total=total, desc=description, disable=disable, delay=3, leave=False)


def listing(items: Iterable[object], most: int = 12) -> str:
    """The items for a message, cut short when there are many."""
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
