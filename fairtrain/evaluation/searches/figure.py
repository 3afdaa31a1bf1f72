"""The figure of one or several frontiers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...utils.notices import one_at_a_time
from ...utils.parameters import check_choice
from ..pages import style
from .candidates import CONSTANT, Candidates, pareto_optimal
from .stated_costs import relative_price

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@one_at_a_time
def draw_frontiers(ax: "Axes | None", frontiers: Sequence[Candidates], gap: str) -> "Axes":
    """A line joins each method's Pareto-optimal points; its other candidates are faint."""
    check_choice("gap", gap, ("difference", "ratio"))
    if gap == "ratio":
        frontiers[0].check_has_ratio()
    ax, settings = style.tidy_axes(ax), frontiers[0].record["settings"]
    ink, paper = style.ink_and_paper(ax)
    score = "accuracy" if settings["scoring"] == "accuracy" else "score"
    chosen = []
    for position, frontier in enumerate(frontiers):
        table, record = frontier.table(), frontier.record
        label = style.plain(record["name"])
        if record["name"] == CONSTANT:
            ax.axhline(table[score].iloc[0], color=style.GREY, linestyle=":", label=label)
            continue
        look = style.series_style(ax, position)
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
        x, y = np.transpose(chosen)
        label = "chosen (used for selection)"
        ax.scatter(x, y, 190, marker="o", facecolors="none", edgecolors=ink, zorder=4, label=label)
    if gap == "ratio" and settings["criterion"] == "demographic_parity":
        ax.axvline(0.8, color=style.GREY, linestyle="--", linewidth=0.8, label="four-fifths")
    parity = 0 if gap == "difference" else 1
    ax.set_xlabel(f"Held-out {style.in_words(settings['criterion'])} {gap} ({parity} is parity)")
    ranked_by = style.plain(style.in_words(settings["scoring"]))
    if (costs := frontiers[0].costs) is not None:
        ranked_by += f"\n(a false negative costs {relative_price(costs):.3g} false positives)"
    ax.set_ylabel(f"Held-out {ranked_by}")
    # Unfair and inaccurate is the corner that frontiers leave empty.
    corner = "lower right" if gap == "difference" else "lower left"
    style.add_legend(ax, **({"loc": corner} if len(frontiers) <= 4 else {}))
    return style.finished_axes(ax)
