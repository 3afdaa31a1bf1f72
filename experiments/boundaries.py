"""The picture of both of Zafar's synthetic studies: the points, and decision boundaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairtrain.evaluation import COLORS

SHOWN_ROWS = 400
LIMITS = (-11, 11)
DASHES = ("-", "--", ":")


def draw_boundaries(ax: Any, points: pd.DataFrame, models: Mapping[str, Any], title: str) -> None:
    """Up to three fitted linear models, over a sample of the (shuffled) rows."""
    for (label, group), rows in points.head(SHOWN_ROWS).groupby(["label", "group"]):
        look = {"color": COLORS[1 - label], "marker": "xo"[group], "markerfacecolor": "none"}
        name = f"{('negative', 'positive')[label]}, group {group}"
        ax.plot(rows["x1"], rows["x2"], linestyle="", markersize=4, alpha=0.55, label=name, **look)
    for (name, model), dash in zip(models.items(), DASHES, strict=False):
        normal = model.coef_[0]
        nearest = -model.intercept_[0] * normal / (normal @ normal)
        along = np.array([-normal[1], normal[0]]) / np.linalg.norm(normal)
        ax.axline(nearest, nearest + along, color="black", linestyle=dash, label=name)
    ax.locator_params(nbins=5)
    ax.set(xlim=LIMITS, ylim=LIMITS, xlabel="x1", ylabel="x2", title=title, aspect="equal")


def share_legend(figure: Any) -> None:
    """The first panel's legend, for all panels."""
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside right center", frameon=False)
