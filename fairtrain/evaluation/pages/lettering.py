"""Text that is drawn as it is written, whatever matplotlib's settings say."""

import re

from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter


class _PlainNumbers(ScalarFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return re.sub(r"\$\\mathdefault\{(.*)\}\$", r"\1", super().__call__(x, pos))


def without_tex(ax: Axes) -> None:
    """TeX may not be installed, and would run users' names as commands."""
    for axis in (ax.xaxis, ax.yaxis):
        if type(axis.get_major_formatter()) is ScalarFormatter:
            formatter = _PlainNumbers(useOffset=False)
            formatter.set_scientific(False)
            axis.set_major_formatter(formatter)
    # Ticks that are made later copy the first one.
    for text in ax.findobj(Text):
        text.set_usetex(False)
        text.set_parse_math(True)  # or the backslash of an escaped dollar sign would show
