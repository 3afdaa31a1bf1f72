"""What all figures share. Series differ in marker and dash as well as in colour, to survive print.

Colours and sizes follow the axes that are drawn on, and not matplotlib's settings.
"""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .report import FIGURE_SIZE, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
DASHES = ("-", "--", "-.", ":")
GREY = "#808080"  # visible on light and on dark
GRID: dict[str, Any] = {"color": GREY, "alpha": 0.2, "linewidth": 0.6}


def ink_and_paper(ax: "Axes") -> tuple[str, Any]:
    """A colour that stands out on these axes, and that of their background."""
    from matplotlib.colors import to_rgb, to_rgba

    *face, opacity = to_rgba(ax.get_facecolor())
    if opacity < 0.5:  # the labels were coloured for whatever shows through
        face = [1 - x for x in to_rgb(ax.xaxis.label.get_color())]
    return "white" if sum(face) < 1.5 else "black", tuple(face)


def small_font(ax: "Axes") -> float:
    return 0.83 * float(ax.xaxis.label.get_fontsize())  # matplotlib's "small"


def series_style(ax: "Axes", position: int) -> dict[str, Any]:
    colors = (*COLORS[:-1], ink_and_paper(ax)[0])
    return {"color": colors[position % len(colors)], "marker": _MARKERS[position % len(_MARKERS)]}


def plain(text: object, width: int = 32) -> str:
    """A user's text as a label: on at most two lines, and never read as mathematics."""
    text = printable(text)
    if len(text) > 2 * width - 4:  # long names often differ only at the end
        text = f"{text[: width - 2]}…{text[-(width - 8) :]}"
    text = textwrap.fill(text, width).replace("$", r"\$")
    # A legend skips a label that starts with an underscore.
    return f" {text}" if text.startswith("_") else text


def tidy_axes(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=FIGURE_SIZE, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, **GRID)
    ax.set_axisbelow(True)
    return ax


def finished_axes(ax: "Axes") -> "Axes":
    from .svg import without_tex  # matplotlib is slow to import

    without_tex(ax)
    return ax


def add_legend(ax: "Axes", **place: Any) -> None:
    """Beside the axes, unless it is given a place."""
    ink, paper = ink_and_paper(ax)
    place = place or {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    look = {"labelcolor": ink, "facecolor": paper, "edgecolor": "none", "frameon": True}
    ax.legend(fontsize=small_font(ax), labelspacing=0.7, **look, **place)


def add_note(ax: "Axes", text: str) -> None:
    ax.set_title(text, loc="right", fontsize=small_font(ax), color=ax.xaxis.label.get_color())


def in_words(name: str | Sequence[str]) -> str:
    return (name if isinstance(name, str) else " and ".join(name)).replace("_", " ")
