"""The figure of one or several frontiers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...utils.notices import one_at_a_time
from ...utils.parameters import check_choice
from ..pages import style
from .candidates import BOUND_USED, Candidates, pareto_optimal
from .stated import relative_price
from .tables import candidates_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@one_at_a_time
def draw_frontiers(
    ax: "Axes | None", frontiers: Sequence[Candidates], gap: str, score: str | None
) -> "Axes":
    """A line joins each method's Pareto-optimal points; its other candidates are faint."""
    first, settings = frontiers[0], frontiers[0].settings
    score = score or first.score_name
    check_choice("gap", gap, list(first.gaps()))
    check_choice("score", score, list(first.record["scores"]))
    if gap == "ratio":
        first.check_has_ratio()
    ax = style.tidy_axes(ax)
    methods = [frontier for frontier in frontiers if not frontier.is_constant]
    for position, method in enumerate(methods):
        _draw_method(ax, method, style.series_style(ax, position), gap, score)
    if chosen := [each for each in methods if each.chosen >= 0]:
        x = [each.gaps()[gap][each.chosen] for each in chosen]
        y = [each.scores(score)[each.chosen] for each in chosen]
        ink, label = style.ink_and_paper(ax)[0], "chosen (used for selection)"
        ax.scatter(x, y, 190, marker="o", facecolors="none", edgecolors=ink, zorder=4, label=label)
    constant, levels = first.record["constant"]
    _draw_constant(ax, constant, levels.get(score, np.nan))
    _label_gap(ax, first, gap)
    name = style.plain(style.in_words(score))
    level = f"{100 * settings['confidence']:g}% interval"
    spread = f"Bars: {level} of the gap; one standard deviation of the score over the splits"
    style.add_note(ax, f"Bars: {level}s" if score == "accuracy" else spread.replace("; ", ";\n"))
    if (costs := first.costs) is not None:
        name += f"\n(a false negative costs {relative_price(costs):.3g} false positives)"
    ax.set_ylabel(f"Held-out {name}")
    # Unfair and inaccurate is the corner that frontiers leave empty.
    corner = "lower left" if gap == "ratio" else "lower right"
    style.add_legend(ax, **({"loc": corner} if len(methods) == 1 else {}))
    return style.finished_axes(ax)


def _label_gap(ax: "Axes", first: Candidates, gap: str) -> None:
    """Name the axis, and mark the limit on it."""
    criterion, limit = first.settings["criterion"], None
    label = f"{style.in_words(criterion)} {gap} ({int(gap == 'ratio')} is parity)"
    if gap == BOUND_USED:
        label, limit = "worst gap, as a multiple of what its limit allows", (1.0, "the limits")
    elif "constraints" in first.settings:
        label = f"{gap} of the worst requirement ({int(gap == 'ratio')} is parity)"
        if gap == first.record["gap"]:
            limit = next(iter(first.record["requirements"][0]["stated"].values())), "the limit"
    elif first.is_regression:
        label = "largest difference at any cut-off (0 is parity)"
    elif gap == "ratio" and criterion == "demographic_parity":
        limit = 0.8, "four-fifths"
    if limit:
        ax.axvline(limit[0], color=style.GREY, linestyle="--", linewidth=0.8, label=limit[1])
    ax.set_xlabel(f"Held-out {label}")


def _draw_method(
    ax: "Axes", method: Candidates, look: dict[str, Any], gap: str, score: str
) -> None:
    table, record = candidates_table(method), method.record
    column = score if score in table else "score"
    label = style.plain(record["name"])
    if record["needs_group"]:
        look["markerfacecolor"] = style.ink_and_paper(ax)[1]
        label += "\n(needs the group to decide)"
    optimal = pareto_optimal(method.scores(score), method.unfairness(gap))
    best, rest = table[optimal].sort_values(gap), table[~optimal]
    label += "" if len(best) else " (no result)"
    faint = {"color": look["color"], "alpha": 0.25, "linewidth": 0.9}
    ax.hlines(best[column], best[f"{gap}_low"], best[f"{gap}_high"], **faint)
    if score == "accuracy":
        ax.vlines(best[gap], best["accuracy_low"], best["accuracy_high"], **faint)
    else:
        ax.vlines(best[gap], *(best[column] + s * best[f"{column}_std"] for s in (-1, 1)), **faint)
    ax.plot(rest[gap], rest[column], linestyle="", markersize=3.5, alpha=0.35, **look)
    dash = "" if len(table) == 1 else "--" if record["needs_group"] else "-"
    size = 7 if len(table) == 1 else 4.5
    ax.plot(best[gap], best[column], linestyle=dash, markersize=size, label=label, **look)


def _draw_constant(ax: "Axes", name: str, level: float) -> None:
    """A line far below the methods would flatten their curves, so then the legend has its level."""
    low, high = ax.dataLim.intervaly
    look: dict[str, Any] = {"color": style.GREY, "linestyle": ":"}
    if level < low - (high - low) / 3:
        ax.plot([], [], label=f"{name}: {level:.4g},\nbelow the plot", **look)
    elif np.isfinite(level):
        ax.axhline(level, label=name, **look)
