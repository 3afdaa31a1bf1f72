"""The figures of the audits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .report import FIGURE_SIZE
from .style import (
    COLORS,
    DASHES,
    GREY,
    GRID,
    add_legend,
    add_note,
    finished_axes,
    in_words,
    plain,
    series_style,
    small_font,
    tidy_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Beyond these, a figure shows the largest groups only; the tables have all of them.
MOST_CURVES = 8
MOST_ROWS = 30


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
    ax.grid(True, axis="y", which="minor", **GRID)
    add_legend(ax, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return finished_axes(ax)


def _name_rows(ax: "Axes", names: Sequence[str]) -> None:
    from matplotlib.ticker import FixedFormatter

    ax.set_yticks(range(len(names)))
    ax.yaxis.set_major_formatter(FixedFormatter(names))  # set_yticklabels sets warning filters
    ax.tick_params(axis="y", labelsize=small_font(ax))
    ax.set_ylim(len(names) - 0.5, -0.5)
    figure: Any = ax.get_figure()
    # Only a figure that is ours alone, by its size, grows with the number of rows.
    if len(figure.axes) == 1 and tuple(getattr(figure, "get_size_inches", tuple)()) == FIGURE_SIZE:
        figure.set_figheight(max(2.6, 1.3 + 0.42 * len(names)))


def _largest(ax: "Axes", sizes: np.ndarray, most: int) -> np.ndarray:
    if len(sizes) > most:
        add_note(ax, f"The {most} largest of {len(sizes)} groups")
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
            color, dash = series_style(ax, position)["color"], DASHES[position % len(DASHES)]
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
        add_note(ax, f"The {MOST_ROWS} largest of {len(values):,}")
        values = values.iloc[:MOST_ROWS]
    ax.barh(range(len(values)), values - start, left=start, height=0.6, color=COLORS[0])
    _name_rows(ax, [plain(name) for name in values.index])
    ax.grid(False, axis="y")
    ax.set_xlabel(xlabel)
    return finished_axes(ax)
