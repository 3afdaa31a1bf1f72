"""Checks of constructor parameters."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, ends: str = "[]"
) -> None:
    """Require a real number in an interval; ``ends`` gives its brackets, such as ``"(]"``."""
    number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    above = number >= low if ends[0] == "[" else number > low
    below = number <= high if ends[1] == "]" else number < high
    if not (above and below):
        interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
        raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def check_integer(name: str, value: Any, low: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not np.isscalar(value) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_flags(**flags: Any) -> None:
    for name, value in flags.items():
        check_choice(name, value, (True, False))
