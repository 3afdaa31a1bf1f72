"""The figures. Series differ in marker and dash as well as in colour, so they survive print.

Colours and sizes follow the axes that are drawn on, and not matplotlib's settings.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.notices import one_at_a_time
from ..core.parameters import check_choice
from .candidates import CONSTANT, Candidates, pareto_optimal
from .report import FIGURE_SIZE, printable

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
_DASHES = ("-", "--", "-.", ":")
_GREY = "#808080"  # visible on light and on dark
_GRID = {"color": _GREY, "alpha": 0.2, "linewidth": 0.6}

# Beyond these, a figure shows the largest groups only; the tables have all of them.
MOST_CURVES = 8
MOST_ROWS = 30


def _ink_and_paper(ax: Any) -> tuple[str, Any]:
    """A colour that stands out on these axes, and that of their background."""
    from matplotlib.colors import to_rgb

    *face, opacity = ax.get_facecolor()
    if opacity < 0.5:  # the labels were coloured for whatever shows through
        face = [1 - x for x in to_rgb(ax.xaxis.label.get_color())]
    return "white" if sum(face) < 1.5 else "black", tuple(face)


def _small(ax: Any) -> float:
    return 0.83 * float(ax.xaxis.label.get_fontsize())


def _style(ax: Any, position: int) -> dict[str, Any]:
    colors = (*COLORS[:-1], _ink_and_paper(ax)[0])
    return {"color": colors[position % len(colors)], "marker": _MARKERS[position % len(_MARKERS)]}


def plain(text: Any, width: int = 32) -> str:
    """A user's text as a label: on at most two lines, and never read as mathematics."""
    text = printable(text)
    if len(text) > 2 * width - 4:  # long names often differ only at the end
        text = f"{text[: width - 2]}…{text[-(width - 8) :]}"
    text = textwrap.fill(text, width).replace("$", r"\$")
    # A legend skips a label that starts with an underscore.
    return f" {text}" if text.startswith("_") else text


def _axes(ax: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=FIGURE_SIZE, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, **_GRID)
    ax.set_axisbelow(True)
    return ax


def _finished(ax: Any) -> Any:
    from .lettering import without_tex

    without_tex(ax)
    return ax


def _legend(ax: Any, **place: Any) -> None:
    """Beside the axes, unless it is given a place."""
    ink, paper = _ink_and_paper(ax)
    place = place or {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    look = {"labelcolor": ink, "facecolor": paper, "edgecolor": "none", "frameon": True}
    ax.legend(fontsize=_small(ax), labelspacing=0.7, **look, **place)


def _note(ax: Any, text: str) -> None:
    ax.set_title(text, loc="right", fontsize=_small(ax), color=ax.xaxis.label.get_color())


def _words(name: Any) -> str:
    return (name if isinstance(name, str) else " and ".join(name)).replace("_", " ")


@one_at_a_time
def draw_frontiers(ax: Any, frontiers: Sequence[Candidates], gap: str) -> Any:
    """A line joins each method's Pareto-optimal points; its other candidates are faint."""
    check_choice("gap", gap, ("difference", "ratio"))
    if gap == "ratio":
        frontiers[0].check_has_ratio()
    ax, settings = _axes(ax), frontiers[0].record["settings"]
    ink, paper = _ink_and_paper(ax)
    score = "accuracy" if settings["scoring"] == "accuracy" else "score"
    chosen = []
    for position, frontier in enumerate(frontiers):
        table, record = frontier.table(), frontier.record
        label = plain(record["name"])
        if record["name"] == CONSTANT:
            ax.axhline(table[score].iloc[0], color=_GREY, linestyle=":", label=label)
            continue
        look = _style(ax, position)
        if record["needs_group"]:
            look["markerfacecolor"], label = paper, f"{label}\n(needs the group to decide)"
        optimal = pareto_optimal(frontier.scores(), frontier.unfairness(gap))
        best, rest = table[optimal].sort_values(gap), table[~optimal]
        label += "" if len(best) else " (no result)"
        faint = {"color": look["color"], "alpha": 0.25, "linewidth": 0.9}
        ax.hlines(best[score], best[f"{gap}_low"], best[f"{gap}_high"], **faint)
        if score == "accuracy":
            ax.vlines(best[gap], best["accuracy_low"], best["accuracy_high"], **faint)
        else:
            ax.vlines(best[gap], *(best.score + s * best.score_std for s in (-1, 1)), **faint)
        ax.plot(rest[gap], rest[score], linestyle="", markersize=3.5, alpha=0.35, **look)
        dash = "" if len(table) == 1 else "--" if record["needs_group"] else "-"
        size = 7 if len(table) == 1 else 4.5
        ax.plot(best[gap], best[score], linestyle=dash, markersize=size, label=label, **look)
        chosen += table.loc[table["used_for_selection"], [gap, score]].to_numpy().tolist()
    if chosen:
        ring = {"facecolors": "none", "edgecolors": ink, "marker": "o", "s": 190, "zorder": 4}
        ax.scatter(*np.transpose(chosen), label="chosen (used for selection)", **ring)
    if gap == "ratio" and settings["criterion"] == "demographic_parity":
        ax.axvline(0.8, color=_GREY, linestyle="--", linewidth=0.8, label="four-fifths")
    parity = 0 if gap == "difference" else 1
    ax.set_xlabel(f"Held-out {_words(settings['criterion'])} {gap} ({parity} is parity)")
    ax.set_ylabel(f"Held-out {plain(_words(settings['scoring']))}")
    # Unfair and inaccurate is the corner that frontiers leave empty.
    corner = "lower right" if gap == "difference" else "lower left"
    _legend(ax, **({"loc": corner} if len(frontiers) <= 4 else {}))
    return _finished(ax)


def draw_rates(ax: Any, table: pd.DataFrame, rates: Sequence[str]) -> Any:
    """One row for each group in the index, and in it a point and an interval for each rate."""
    ax = _axes(ax)
    shown = table.iloc[_largest(ax, table["count"].to_numpy(), MOST_ROWS)]
    rows = np.arange(len(shown))
    for position, rate in enumerate(rates):
        look, at = _style(ax, position), rows + 0.6 * ((position + 0.5) / len(rates) - 0.5)
        if f"{rate}_low" in shown:
            ax.hlines(at, shown[f"{rate}_low"], shown[f"{rate}_high"], color=look["color"])
        ax.plot(shown[rate], at, linestyle="", markersize=5, label=_words(rate), **look)
    names = [f"{plain(name)} (n = {n:,.0f})" for name, n in shown["count"].items()]
    _name_rows(ax, names)
    ax.set(xlim=(-0.02, 1.02), xlabel="Rate")
    ax.set_yticks(rows[1:] - 0.5, minor=True)
    ax.tick_params(axis="y", which="both", length=0)
    ax.grid(False, axis="y")
    ax.grid(True, axis="y", which="minor", **_GRID)
    _legend(ax, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return _finished(ax)


def _name_rows(ax: Any, names: Sequence[str]) -> None:
    from matplotlib.ticker import FixedFormatter

    ax.set_yticks(range(len(names)))
    ax.yaxis.set_major_formatter(FixedFormatter(names))  # set_yticklabels sets warning filters
    ax.tick_params(axis="y", labelsize=_small(ax))
    ax.set_ylim(len(names) - 0.5, -0.5)
    figure = ax.get_figure()
    # Only a figure that is ours alone, by its size, grows with the number of rows.
    if len(figure.axes) == 1 and tuple(getattr(figure, "get_size_inches", tuple)()) == FIGURE_SIZE:
        figure.set_figheight(max(2.6, 1.3 + 0.42 * len(names)))


def _largest(ax: Any, sizes: np.ndarray, most: int) -> np.ndarray:
    if len(sizes) > most:
        _note(ax, f"The {most} largest of {len(sizes)} groups")
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def draw_roc(ax: Any, names: Sequence[Any], sizes: np.ndarray, roc: dict[str, np.ndarray]) -> Any:
    ax = _axes(ax)
    ax.plot([0, 1], [0, 1], color=_GREY, linewidth=0.7)
    grid = np.linspace(0, 1, roc["curves"].shape[1])
    for position, group in enumerate(_largest(ax, sizes, MOST_CURVES)):
        if not np.isnan(auc := roc["auc"][group]):
            label = f"{plain(names[group])} (AUC {auc:.3f})"
            look = {"color": _style(ax, position)["color"], "linestyle": _DASHES[position % 4]}
            ax.plot([0, *grid], [0, *roc["curves"][group]], label=label, **look)
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    _legend(ax)
    return _finished(ax)


def draw_calibration(ax: Any, table: pd.DataFrame) -> Any:
    """``table`` is indexed by group and bin, as ``calibration_by_group`` returns it."""
    ax = _axes(ax)
    if table["mean_score"].between(0, 1).all():
        ax.plot([0, 1], [0, 1], color=_GREY, linewidth=0.7, label="calibrated")
    groups = list(table.groupby(level=0, sort=False))
    sizes = np.array([bins["count"].sum() for _, bins in groups])
    for position, group in enumerate(_largest(ax, sizes, MOST_CURVES)):
        (name, bins), look = groups[group], _style(ax, position)
        if "observed_rate_low" in bins:
            limits = bins["observed_rate_low"], bins["observed_rate_high"]
            ax.vlines(bins["mean_score"], *limits, color=look["color"], alpha=0.4, linewidth=1)
        ax.plot(bins["mean_score"], bins["observed_rate"], markersize=4, label=plain(name), **look)
    ax.set(xlabel="Mean score", ylabel="Observed rate", ylim=(-0.02, 1.02))
    _legend(ax)
    return _finished(ax)


def draw_bars(ax: Any, values: pd.Series, xlabel: str, start: float = 0.0) -> Any:
    """``values`` come largest first."""
    ax = _axes(ax)
    if len(values) > MOST_ROWS:
        _note(ax, f"The {MOST_ROWS} largest of {len(values):,}")
        values = values.iloc[:MOST_ROWS]
    ax.barh(range(len(values)), values - start, left=start, height=0.6, color=COLORS[0])
    _name_rows(ax, [plain(name) for name in values.index])
    ax.grid(False, axis="y")
    ax.set_xlabel(xlabel)
    return _finished(ax)
