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

_AXIS_CHARACTERS = 80  # of tick labels that fit side by side
_GAP_LABELS = {"difference": "Largest difference", "ratio": "Smallest ratio"}


def draw_rates(
    ax: "Axes | None", table: pd.DataFrame, rates: Sequence[str], xlabel: str = "Rate"
) -> "Axes":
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
    ax.set(xlim=(-0.02, 1.02), xlabel=xlabel)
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
    # A rare label's bins all lie near 0, and a common one's near 1.
    observed = table.filter(like="observed_rate").to_numpy()
    top = min(1.0, 1.1 * observed.max(initial=0.01))
    bottom = max(0.0, 1 - 1.1 * (1 - observed.min(initial=0.99))) if observed.size else 0.0
    if table["mean_score"].between(0, 1).all():
        top = max(top, table["mean_score"].to_numpy().max(initial=0))
        bottom = min(bottom, table["mean_score"].to_numpy().min(initial=1))
        ax.plot([bottom, top], [bottom, top], color=GREY, linewidth=0.7, label="calibrated")
    groups = list(table.groupby(level=0, sort=False))
    sizes = np.array([bins["count"].sum() for _, bins in groups])
    for position, group in enumerate(_largest(ax, sizes, MOST_CURVES)):
        (name, bins), look = groups[group], series_style(ax, position)
        if "observed_rate_low" in bins:
            limits = bins["observed_rate_low"], bins["observed_rate_high"]
            ax.vlines(bins["mean_score"], *limits, color=look["color"], alpha=0.4, linewidth=1)
        ax.plot(bins["mean_score"], bins["observed_rate"], markersize=4, label=plain(name), **look)
    margin = 0.02 * (top - bottom)
    ax.set(xlabel="Mean score", ylabel="Observed rate", ylim=(bottom - margin, top + margin))
    add_legend(ax)
    return finished_axes(ax)


def draw_cutoffs(ax: "Axes | None", table: pd.DataFrame) -> "Axes":
    """The difference and the ratio against the index, which is the share that is selected."""
    ax = tidy_axes(ax)
    for position, (name, label) in enumerate(_GAP_LABELS.items()):
        look = series_style(ax, position)
        if f"{name}_low" in table:
            limits = table[f"{name}_low"], table[f"{name}_high"]
            ax.fill_between(table.index, *limits, color=look["color"], alpha=0.2, linewidth=0)
            add_note(ax, "Bands are the intervals of each cut-off alone")
        ax.plot(table.index, table[name], markersize=3, label=label.lower(), **look)
    ax.set(xlim=(0, 1), ylim=(-0.02, 1.02), ylabel="Between the groups' selection rates")
    ax.set_xlabel("Share of all rows selected")
    add_legend(ax)
    return finished_axes(ax)


def draw_trend(ax: "Axes | None", table: pd.DataFrame, gap: str, limit: float) -> "Axes":
    """One gap in each period of the index, beside its limit."""
    from matplotlib.ticker import FixedFormatter

    ax, at = tidy_axes(ax), np.arange(len(table))
    if f"{gap}_low" in table:
        # A ratio to a rate that may be 0 has no upper limit.
        high = table[f"{gap}_high"].clip(upper=2 * np.fmax(table[gap].max(), 1))
        ax.vlines(at, table[f"{gap}_low"], high, color=COLORS[0], alpha=0.5, label="interval")
    ax.plot(at, table[gap], markersize=4, label=gap, **series_style(ax, 0))
    ax.axhline(limit, color=COLORS[1], linestyle="--", linewidth=1, label=f"limit, {limit:g}")
    names = [plain(str(name).removesuffix(" 00:00:00"), 24) for name in table.index]
    # A date that is skipped can be told from its neighbours. A longer name cannot, so it turns.
    width = max(map(len, names))
    turns = width > len("2025-01-31") and len(names) * width > _AXIS_CHARACTERS
    step = 1 + len(names) * (2 + (2 if turns else width)) // _AXIS_CHARACTERS
    ax.set_xticks(at[::step])
    ax.xaxis.set_major_formatter(FixedFormatter(names[::step]))
    ax.tick_params(axis="x", labelsize=small_font(ax), labelrotation=90 * turns)
    ax.set(xlabel=plain(table.index.name), ylabel=_GAP_LABELS[gap], xlim=(-0.5, len(at) - 0.5))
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


def draw_shares(ax: "Axes | None", table: pd.DataFrame, xlabel: str) -> "Axes":
    """One row for each of the index, the largest first, and in it a bar for each column."""
    ax, sizes = tidy_axes(ax), table.max(axis=1).to_numpy()
    if len(table) > MOST_ROWS:
        add_note(ax, f"The {MOST_ROWS} largest of {len(table):,}")
    shown, height = table.iloc[np.argsort(-sizes, kind="stable")[:MOST_ROWS]], 0.7 / table.shape[1]
    for position, name in enumerate(shown):
        at = np.arange(len(shown)) - 0.35 + height * (position + 0.5)
        ax.barh(at, shown[name], height, color=COLORS[position], label=name)
    _name_rows(ax, [plain(name) for name in shown.index])
    ax.grid(False, axis="y")
    ax.set_xlabel(xlabel)
    add_legend(ax, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return finished_axes(ax)
