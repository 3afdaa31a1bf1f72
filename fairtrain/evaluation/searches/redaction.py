"""Errors and warnings as a result may keep them: without the cells of the user's table."""

import functools
import re
from typing import Any

import numpy as np
from scipy import sparse

from ...data.columns import as_columns, is_frame
from ...data.sample import Sample
from ...exceptions import BoundNotMetError

# Words and not whole cells, since a message may cut a cell short or build a name from it.
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")

# A message may quote a whole table, of which this much is read, and this much is kept.
_READ, _KEPT = 1000, 400


class Redactor:
    """Blanks each word of a message that is also in a cell of X."""

    def __init__(self, rows: Sample) -> None:
        self._rows = rows

    @functools.cached_property
    def _private(self) -> set[str]:
        X, partitions = self._rows.X, self._rows.partitions
        columns = [column for _, column in as_columns(X, "X")] if is_frame(X) else [X]
        # The result shows the classes and the groups anyway.
        named = [self._rows.classes.tolist(), [part.labels for part in partitions]]
        return set().union(*map(_words, columns)) - _words(named)

    def line(self, message: str, *, own_figures: bool = False) -> str:
        """The first line. Any number may be a rounded cell, unless fairtrain computed it."""

        def shown(word: re.Match[str]) -> str:
            is_safe = own_figures or (word[0].isascii() and word[0].isalpha())
            return word[0] if is_safe and word[0].casefold() not in self._private else "…"

        line = _WORD.sub(shown, message.strip().partition("\n")[0][:_READ])
        return re.sub(r"…(?:[\W_]{0,4}…)+", "…", line)[:_KEPT]

    def error(self, error: Exception) -> str:
        line = self.line(str(error), own_figures=isinstance(error, BoundNotMetError))
        return f"{type(error).__name__}: {line}"


def _words(cells: Any) -> set[str]:
    if sparse.issparse(cells):
        return set()
    if not isinstance(cells, list | tuple):
        cells = np.ravel(cells)
        cells = [] if cells.dtype.kind in "biufmM" else cells
    # A message may quote a cell as it is or as its repr, which spells control characters out.
    text = " ".join(f"{cell} {cell!r}" for cell in set(map(str, cells)))
    return set(_WORD.findall(text.casefold()))
