"""Checks of parameters. Whatever is wrong with one, the error is a ValueError that names it."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np
from sklearn.utils import check_scalar

Seed: TypeAlias = int | np.random.RandomState | None

_INCLUDED = {"[]": "both", "[)": "left", "(]": "right", "()": "neither"}


def check_number(
    name: str,
    value: object,
    low: float,
    high: float = np.inf,
    *,
    ends: str = "[]",
    kind: type = Real,
) -> None:
    """Require a number in an interval; ``ends`` gives its brackets, such as ``"(]"``."""
    with suppress(TypeError, ValueError):
        check_scalar(
            value, name, kind, min_val=low, max_val=high, include_boundaries=_INCLUDED[ends]
        )
        if value == value and not isinstance(value, bool):  # check_scalar lets both through
            return
    what = "a whole number" if kind is Integral else "a number"
    raise ValueError(
        f"{name} must be {what} in {ends[0]}{low:g}, {high:g}{ends[1]}; got {value!r}."
    )


def check_integer(name: str, value: object, low: int) -> None:
    check_number(name, value, low, ends="[)", kind=Integral)


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if not np.isscalar(value) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_flags(**flags: object) -> None:
    for name, value in flags.items():
        check_choice(name, value, (True, False))
