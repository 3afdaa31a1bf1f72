"""The figures. Series differ in marker and dash as well as in colour, so they survive print.

Colours and sizes follow the axes that are drawn on, and not matplotlib's settings.
"""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .report import FIGURE_SIZE, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
_DASHES = ("-", "--", "-.", ":")
GREY = "#808080"  # visible on light and on dark
_GRID: dict[str, Any] = {"color": GREY, "alpha": 0.2, "linewidth": 0.6}

# Beyond these, a figure shows the largest groups only; the tables have all of them.
MOST_CURVES = 8
MOST_ROWS = 30


def ink_and_paper(ax: "Axes") -> tuple[str, Any]:
    """A colour that stands out on these axes, and that of their background."""
    from matplotlib.colors import to_rgb, to_rgba

    *face, opacity = to_rgba(ax.get_facecolor())
    if opacity < 0.5:  # the labels were coloured for whatever shows through
        face = [1 - x for x in to_rgb(ax.xaxis.label.get_color())]
    return "white" if sum(face) < 1.5 else "black", tuple(face)


def _small(ax: "Axes") -> float:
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
    ax.grid(True, **_GRID)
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
    ax.legend(fontsize=_small(ax), labelspacing=0.7, **look, **place)


def _note(ax: "Axes", text: str) -> None:
    ax.set_title(text, loc="right", fontsize=_small(ax), color=ax.xaxis.label.get_color())


def in_words(name: str | Sequence[str]) -> str:
    return (name if isinstance(name, str) else " and ".join(name)).replace("_", " ")


def draw_rates(ax: "Axes | None", table: pd.DataFrame, rates: Sequence[str]) -> "Axes":
    """One row for each group in the index, and in it a point and an interval for each rate."""
    ax = tidy_axes(ax)
    shown = table.iloc[_largest(ax, table["count"].to_numpy(), MOST_ROWS)]
    rows = np.arange(len(shown))
    for position, rate in enumerate(rates):
        look, at = series_style(ax, position), rows + 0.6 * ((position + 0.5) / len(rates) - 0.5)
        if f"{rate}_low" in shown:
            ax.hlines(at, shown[f"{rate}_low"], shown[f"{rate}_high"], color=look["color"])
        ax.plot(shown[rate], at, linestyle="", markersize=5, label=in_words(rate), **look)
    names = [f"{plain(name)} (n = {n:,.0f})" for name, n in shown["count"].items()]
    _name_rows(ax, names)
    ax.set(xlim=(-0.02, 1.02), xlabel="Rate")
    ax.set_yticks(rows[1:] - 0.5, minor=True)
    ax.tick_params(axis="y", which="both", length=0)
    ax.grid(False, axis="y")
    ax.grid(True, axis="y", which="minor", **_GRID)
    add_legend(ax, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return finished_axes(ax)


def _name_rows(ax: "Axes", names: Sequence[str]) -> None:
    from matplotlib.ticker import FixedFormatter

    ax.set_yticks(range(len(names)))
    ax.yaxis.set_major_formatter(FixedFormatter(names))  # set_yticklabels sets warning filters
    ax.tick_params(axis="y", labelsize=_small(ax))
    ax.set_ylim(len(names) - 0.5, -0.5)
    figure: Any = ax.get_figure()
    # Only a figure that is ours alone, by its size, grows with the number of rows.
    if len(figure.axes) == 1 and tuple(getattr(figure, "get_size_inches", tuple)()) == FIGURE_SIZE:
        figure.set_figheight(max(2.6, 1.3 + 0.42 * len(names)))


def _largest(ax: "Axes", sizes: np.ndarray, most: int) -> np.ndarray:
    if len(sizes) > most:
        _note(ax, f"The {most} largest of {len(sizes)} groups")
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def draw_roc(
    ax: "Axes | None", names: Sequence[Any], sizes: np.ndarray, roc: dict[str, np.ndarray]
) -> "Axes":
    ax = tidy_axes(ax)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    grid = np.linspace(0, 1, roc["curves"].shape[1])
    for position, group in enumerate(_largest(ax, sizes, MOST_CURVES)):
        if not np.isnan(auc := roc["auc"][group]):
            label = f"{plain(names[group])} (AUC {auc:.3f})"
            color, dash = series_style(ax, position)["color"], _DASHES[position % len(_DASHES)]
            ax.plot([0, *grid], [0, *roc["curves"][group]], label=label, color=color, ls=dash)
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    add_legend(ax)
    return finished_axes(ax)


def draw_calibration(ax: "Axes | None", table: pd.DataFrame) -> "Axes":
    """``table`` is indexed by group and bin, as ``calibration_by_group`` returns it."""
    ax = tidy_axes(ax)
    if table["mean_score"].between(0, 1).all():
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, label="calibrated")
    groups = list(table.groupby(level=0, sort=False))
    sizes = np.array([bins["count"].sum() for _, bins in groups])
    for position, group in enumerate(_largest(ax, sizes, MOST_CURVES)):
        (name, bins), look = groups[group], series_style(ax, position)
        if "observed_rate_low" in bins:
            limits = bins["observed_rate_low"], bins["observed_rate_high"]
            ax.vlines(bins["mean_score"], *limits, color=look["color"], alpha=0.4, linewidth=1)
        ax.plot(bins["mean_score"], bins["observed_rate"], markersize=4, label=plain(name), **look)
    ax.set(xlabel="Mean score", ylabel="Observed rate", ylim=(-0.02, 1.02))
    add_legend(ax)
    return finished_axes(ax)


def draw_bars(ax: "Axes | None", values: pd.Series, xlabel: str, start: float = 0.0) -> "Axes":
    """``values`` come largest first."""
    ax = tidy_axes(ax)
    if len(values) > MOST_ROWS:
        _note(ax, f"The {MOST_ROWS} largest of {len(values):,}")
        values = values.iloc[:MOST_ROWS]
    ax.barh(range(len(values)), values - start, left=start, height=0.6, color=COLORS[0])
    _name_rows(ax, [plain(name) for name in values.index])
    ax.grid(False, axis="y")
    ax.set_xlabel(xlabel)
    return finished_axes(ax)
