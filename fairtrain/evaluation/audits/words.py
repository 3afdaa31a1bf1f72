"""Names in a summary, which must stay short however many and long they are."""

from collections.abc import Iterable
from itertools import accumulate

from ...utils.notices import listing

_MOST_NAMES, _MOST_CHARACTERS = 6, 150


def a_few(names: Iterable[object]) -> str:
    names = list(names)
    lengths = accumulate(len(str(name)) for name in names[:_MOST_NAMES])
    return listing(names, max(sum(length <= _MOST_CHARACTERS for length in lengths), 1))
