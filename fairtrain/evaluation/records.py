"""What a result stores: labels, settings and versions as builtins, so that it opens anywhere."""

import platform
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..data.columns import Label
from ..foreign.structure import parts
from ..parity.uncertainty import gap_intervals
from .format_1 import format_1_intervals

Record = dict[str, Any]


def gap_method(record: Record) -> Callable[..., tuple[float, float, float, float]]:
    return format_1_intervals if record.get("format") == 1 else gap_intervals


def storable(value: Any) -> Any:
    """A label or a setting as builtins; any other object as its text, without its address."""
    if isinstance(value, tuple):
        return tuple(map(storable, value))
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, int, float):
        return value
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", str(value))


def group_name(label: Label) -> Any:
    """One name for an intersection. Quotes keep ("a & b", "c") apart from ("a", "b & c")."""
    if not isinstance(label, tuple):
        return label
    return " & ".join(repr(x) if "&" in str(x) else str(x) for x in label)


def provenance(estimators: Iterable[Any] = ()) -> dict[str, str]:
    """The versions of Python, of our own stack, and of the libraries behind these estimators."""
    used = [type(part).__module__.partition(".")[0] for each in estimators for part in parts(each)]
    names = dict.fromkeys(["fairtrain", "sklearn", "numpy", "scipy", "pandas", *used])
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items() if version)
    return {"versions": f"Python {platform.python_version()}, {listed}"}
