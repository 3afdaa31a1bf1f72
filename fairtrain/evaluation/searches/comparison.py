"""Several methods' frontiers on identical splits."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...exceptions import BoundNotMetError
from ...parity.uncertainty import tail_of
from ...utils.notices import listing, one_at_a_time
from ..pages.report import Report, Section, settings_section
from .candidates import CONSTANT, Candidates, pareto_optimal
from .figure import draw_frontiers
from .frontier import Frontier, brief, method_note, ranking_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison(Report):
    """The result of ``compare``. ``comparison[name]`` is that method's ``Frontier``."""

    _title = "Comparison of methods"

    def __init__(self, frontiers: dict[str, Frontier]) -> None:
        self.frontiers = frontiers

    def __getitem__(self, name: str) -> Frontier:
        if name not in self.frontiers:
            raise KeyError(f"No method is named {name!r}; there are {listing(self.frontiers, 40)}.")
        return self.frontiers[name]

    @property
    def settings(self) -> dict[str, Any]:
        """The criterion, splits, seed and library versions behind the figures."""
        return self[CONSTANT].settings

    @property
    @one_at_a_time
    def table(self) -> pd.DataFrame:
        """Every candidate of every method, and last the constant prediction.

        The columns are those of ``Frontier.table``, with ``method``, ``parameter`` and
        ``needs_group``, which marks the methods that use the group at decision time. ``pareto``
        is within a method, and ``pareto_overall`` among all.
        """
        tables = []
        for name, frontier in self.frontiers.items():
            table = frontier.table
            table.insert(0, "method", name)
            table.insert(1, "parameter", frontier.param_name or "")
            table.insert(3, "needs_group", frontier._candidates.record["needs_group"])
            tables.append(table.astype({"value": object}))
        table = pd.concat(tables, ignore_index=True)
        overall = pareto_optimal(
            np.concatenate([each.scores() for each in self._methods.values()]),
            np.concatenate([each.unfairness("difference") for each in self._methods.values()]),
        )
        table.insert(table.columns.get_loc("pareto") + 1, "pareto_overall", overall)
        return table

    @one_at_a_time
    def paired_differences(
        self,
        reference: str | None = None,
        *,
        max_difference: float | None = None,
        min_ratio: float | None = None,
    ) -> pd.DataFrame:
        """Each method's score minus a reference method's, split by split.

        Parameters
        ----------
        reference : str, optional
            The method to compare with; by default the first with a candidate within the bound.
        max_difference, min_ratio : float, optional
            Represent each method by its best candidate within this held-out gap. Without a
            bound, every candidate is compared with the reference's best-scoring one.

        Returns
        -------
        DataFrame
            ``score_change`` with its interval, a t interval with Nadeau and Bengio's correction
            for overlapping training sets, and ``difference_change``, that of the pooled gap. A
            method with no candidate within the bound has NaN.
        """
        methods, is_bounded = self._methods, max_difference is not None or min_ratio is not None
        best: dict[str, int] = {}
        refusals: dict[str, BoundNotMetError] = {}
        for name, method in methods.items():
            try:
                best[name] = method.best(max_difference, min_ratio)
            except BoundNotMetError as error:
                refusals[name] = error
        if reference is None:
            reference = next(iter(best or methods))
        base = self[reference]._candidates
        if reference in refusals:
            raise BoundNotMetError(f"{reference!r} cannot be the reference. {refusals[reference]}")
        at = best[reference]
        base_scores, base_gap = base.split_scores()[at], base.gaps(base.pooled())["difference"][at]
        n_splits, tail = len(base_scores), tail_of(self.settings["confidence"])
        factor = stdtrit(n_splits - 1, 1 - tail)
        factor *= np.sqrt(1 / n_splits + base.record["test_over_train"])
        rows: list[dict[str, Any]] = []
        for name, method in methods.items():
            if is_bounded and name in refusals:
                rows.append({"method": name})
                continue
            changes = pd.DataFrame(method.split_scores() - base_scores)
            mean, margin = changes.mean(axis=1), factor * changes.std(axis=1)
            gap = method.gaps(method.pooled())["difference"] - base_gap
            rows += [
                {
                    "method": name,
                    "value": method.record["values"][point],
                    "score_change": mean[point],
                    "score_change_low": mean[point] - margin[point],
                    "score_change_high": mean[point] + margin[point],
                    "difference_change": gap[point],
                    "is_reference": name == reference and point == at,
                }
                for point in ([best[name]] if is_bounded else range(len(gap)))
            ]
        table = pd.DataFrame(rows)
        table["value"] = pd.Series([row.get("value") for row in rows], dtype=object)
        return table.assign(is_reference=table["is_reference"].eq(True))

    def plot(self, ax: "Axes | None" = None, *, gap: str = "difference") -> "Axes":
        """Draw each method's score against its ``"difference"`` or ``"ratio"``; return the axes."""
        return draw_frontiers(ax, list(self._methods.values()), gap)

    @property
    def _methods(self) -> dict[str, Candidates]:
        return {name: frontier._candidates for name, frontier in self.frontiers.items()}

    def _sections(self) -> list[Section]:
        notes = [f"{name}: {note}" for name, f in self.frontiers.items() for note in f._notes()]
        methods = {name: each.record["estimator"] for name, each in self._methods.items()}
        paired = (
            "Each candidate minus the reference, on the same splits. An interval that includes 0 "
            "does not show that either scores better."
        )
        return [
            Section("Trade-off", [self.plot, method_note(self.settings), *notes]),
            Section("Every candidate tried", [ranking_note(self.settings), brief(self.table)]),
            Section("Paired differences", [paired, self.paired_differences()], in_summary=False),
            settings_section(methods, "Methods"),
            settings_section(self.settings),
        ]
