"""How fitted models and results are pickled, so that they keep opening in later releases.

A pickle names an object's public class and ``restore``, which must therefore never move. Its
state is arrays and builtins, with a format number; a release that changes the state raises the
number, and migrates in ``_migrate``.
"""

import copyreg
import importlib
from collections.abc import Callable
from typing import Any, TypeVar

FORMAT_VERSION = 2
_FORMAT_KEY = "_fairtrain_format"
_PUBLIC_MODULES = ("fairtrain", "fairtrain.baselines", "fairtrain.metrics")

Function = TypeVar("Function", bound=Callable[..., object])


def public(module: str) -> Callable[[Function], Function]:
    """Make a function pickle under the public ``module`` that exports it, as in a scorer."""

    def rename(function: Function) -> Function:
        function.__module__ = module
        return function

    return rename


def restore(module: str, name: str) -> object:
    """An instance of a public class, for ``pickle`` to fill."""
    return object.__new__(getattr(importlib.import_module(module), name))


def reduced(instance: object) -> tuple[Any, ...]:
    """The result of ``__reduce__``. A user's subclass is pickled under its own name."""
    kind, state = type(instance), instance.__getstate__()
    for module in _PUBLIC_MODULES:
        if vars(importlib.import_module(module)).get(kind.__name__) is kind:
            return restore, (module, kind.__name__), state
    return copyreg.__newobj__, (kind,), state  # type: ignore[attr-defined]


def stamped(instance: object) -> dict[str, Any]:
    return {**vars(instance), _FORMAT_KEY: FORMAT_VERSION}


def set_state(instance: Any, state: dict[str, Any]) -> None:
    vars(instance).update(state)
    version = vars(instance).pop(_FORMAT_KEY)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {type(instance).__name__} was stored in format {version} by a later fairtrain; "
            f"this release reads formats up to {FORMAT_VERSION}. Upgrade fairtrain."
        )
    if version < FORMAT_VERSION:
        instance._migrate(version)


class Stored:
    """A result that is stored in this way. Learners take the same three methods."""

    __reduce__, __getstate__, __setstate__ = reduced, stamped, set_state

    def _migrate(self, version: int) -> None:
        """Bring the state up from an earlier format."""
