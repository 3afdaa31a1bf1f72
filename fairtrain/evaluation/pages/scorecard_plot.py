"""A scorecard's points, with and without its bound."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...linear.scorecard import FairScorecardClassifier
from ...utils.notices import listing
from .style import COLORS, GREY, finished_axes, plain, small_font, tidy_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ACROSS, _MOST_PANELS = 3, 30
_SERIES: dict[str, dict[str, Any]] = {
    "points_without_bound": {"label": "without the bound", "color": GREY, "mfc": "none", "ms": 8},
    "points": {"label": "with the bound", "color": COLORS[0], "ms": 5},
}


def plot_scorecard(
    model: FairScorecardClassifier, columns: Sequence[Any] | None = None
) -> "Figure":
    """Draw each column's points, with and without the bound, on one scale.

    Parameters
    ----------
    model : FairScorecardClassifier
        A fitted model.
    columns : list, optional
        The columns to show. By default the 30 whose points vary most, in that order.

    Returns
    -------
    matplotlib.figure.Figure

    See Also
    --------
    FairScorecardClassifier : Its ``points_`` has the same figures as a table.

    Examples
    --------
    >>> model = FairScorecardClassifier(max_difference=0.1)
    >>> X, y = [[row] for row in range(40)], [0] * 20 + [1] * 20
    >>> len(plot_scorecard(model.fit(X, y, sensitive_features=[0, 1] * 20)).axes)
    1
    """
    from matplotlib import pyplot

    if not isinstance(model, FairScorecardClassifier):
        raise TypeError(f"model must be a FairScorecardClassifier; got {type(model).__name__}.")
    table = model.points_.iloc[1:].query("share > 0")
    panels = dict(list(table.groupby("column", sort=False)))
    if columns is None:
        columns = sorted(panels, key=lambda name: -_variance(panels[name]))[:_MOST_PANELS]
    columns = [columns] if isinstance(columns, str) else list(columns)
    if not columns or not set(columns) <= set(panels):
        raise ValueError(
            f"columns must name some of the columns that have points, which are: "
            f"{listing(panels, 40) or 'none'}. Got {columns!r}."
        )
    across, down = min(len(columns), _ACROSS), math.ceil(len(columns) / _ACROSS)
    figure = pyplot.figure(figsize=(4.4 * across, 0.5 + 2.5 * down), layout="constrained")
    for place, name in enumerate(columns):
        ax = figure.add_subplot(down, across, place + 1, sharex=figure.axes[0] if place else None)
        _draw(tidy_axes(ax), panels[name])
        ax.set_title(plain(name), loc="left")
        ax.set_xlabel("points" if place >= len(columns) - across else "")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=2, frameon=False)
    for ax in figure.axes:
        finished_axes(ax)
    return figure


def _variance(bins: pd.DataFrame) -> float:
    return float((bins["share"] @ bins[list(_SERIES)] ** 2).max())


def _draw(ax: "Axes", bins: pd.DataFrame) -> None:
    """Intervals are joined by a line; categories, which have no order, go by their points."""
    is_interval = bins["lower"].notna().to_numpy()
    bins = bins if is_interval.any() else bins.sort_values("points_without_bound")
    places = np.arange(len(bins))
    ax.axvline(0, color=GREY, linewidth=0.8)
    for name, style in _SERIES.items():
        points = bins[name].to_numpy()
        ax.plot(points[is_interval], places[is_interval], color=style["color"], linewidth=1)
        ax.plot(points, places, marker="o", linestyle="none", **style)
    labels = [plain(x if len(x) <= 26 else f"{x[:25]}…") for x in bins["bin"]]
    ax.set_yticks(places, labels, fontsize=small_font(ax))
    ax.set_ylim(len(bins) - 0.5, -0.5)
