"""Warnings and progress bars."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any

from .stored import public


@public("fairtrain")
class FairnessWarning(UserWarning):
    """The result stands, but the data or the bound make it mean less than it seems to."""


def warn(message: str, category: type[Warning] = FairnessWarning) -> None:
    """Warn at the first caller outside this package, which is the line that the user can change."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == "fairtrain":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def progress_bar(total: int, description: str, enabled: bool = True) -> Any:
    """A tqdm bar that appears only once the job has run for a few seconds."""
    from tqdm import tqdm

    return tqdm(total=total, desc=description, disable=not enabled, delay=3, leave=False)


def listing(items: Iterable[Any], most: int = 12) -> str:
    """The items for a message, cut short when there are many."""
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
