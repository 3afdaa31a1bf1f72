"""How fitted models and results are pickled, so that they keep opening in later releases.

A stored object names only its public class, and its state is arrays and builtins. The state
carries a format number; a release that changes the state raises it and migrates in
``_migrate``.
"""

from collections.abc import Callable
from typing import Any, TypeVar

FORMAT_VERSION = 2
_FORMAT_KEY = "_fairtrain_format"

T = TypeVar("T")


def public(module: str) -> Callable[[T], T]:
    """Make a class or function pickle under the public ``module`` that exports it."""

    def rename(exported: T) -> T:
        exported.__module__ = module
        return exported

    return rename


class Stored:
    """Stamps the pickled state with its format, and refuses a format from a later release."""

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, _FORMAT_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_FORMAT_KEY)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {version} by a later fairtrain; "
                f"this release reads formats up to {FORMAT_VERSION}. Upgrade fairtrain."
            )
        self.__dict__.update(state)
        if version < FORMAT_VERSION:
            self._migrate(version)

    def _migrate(self, version: int) -> None:
        """Bring the state up from an earlier format."""
