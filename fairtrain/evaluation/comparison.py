"""Several methods' frontiers on identical splits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..core.bounds import BoundNotMetError
from ..core.notices import listing
from ..core.stored import public
from ..metrics.uncertainty import tail_of
from .frontier import Frontier, brief, pareto_optimal
from .report import Report, Section, settings_table
from .sweeping import CONSTANT


@public("fairtrain")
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
            table.insert(3, "needs_group", frontier._record["needs_group"])
            tables.append(table.astype({"value": object}))
        table = pd.concat(tables, ignore_index=True)
        overall = pareto_optimal(
            np.concatenate([each._scores() for each in self.frontiers.values()]),
            np.concatenate([each._unfairness("difference") for each in self.frontiers.values()]),
        )
        table.insert(table.columns.get_loc("pareto") + 1, "pareto_overall", overall)
        return table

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
            The method to compare with; by default the first that could be fitted.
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
        scores = {name: frontier._scores() for name, frontier in self.frontiers.items()}
        if reference is None:
            reference = next(name for name in scores if not np.isnan(scores[name]).all())
        base = self[reference]
        if np.isnan(scores[reference]).all():
            raise ValueError(f"Every candidate of the reference {reference!r} failed.")
        bounded = max_difference is not None or min_ratio is not None
        at = int(np.nanargmax(scores[reference]))
        if bounded:
            at = base._choose(max_difference, min_ratio, None)[0]
        base_scores, base_gap = (
            base._split_scores()[at],
            base._gaps(base._pooled())["difference"][at],
        )
        n_splits, tail = len(base_scores), tail_of(self.settings["confidence"])
        factor = stdtrit(n_splits - 1, 1 - tail)
        factor *= np.sqrt(1 / n_splits + base._record["test_over_train"])
        rows: list[dict[str, Any]] = []
        for name, frontier in self.frontiers.items():
            changes = pd.DataFrame(frontier._split_scores() - base_scores)
            mean, margin = changes.mean(axis=1), factor * changes.std(axis=1)
            gap = frontier._gaps(frontier._pooled())["difference"] - base_gap
            try:
                points = [frontier._choose(max_difference, min_ratio, None)[0]] if bounded else None
            except BoundNotMetError:
                rows.append({"method": name})
                continue
            rows += [
                {
                    "method": name,
                    "value": frontier._record["values"][point],
                    "score_change": mean[point],
                    "score_change_low": mean[point] - margin[point],
                    "score_change_high": mean[point] + margin[point],
                    "difference_change": gap[point],
                    "is_reference": name == reference and point == at,
                }
                for point in points or range(len(gap))
            ]
        table = pd.DataFrame(rows)
        table["value"] = pd.Series([row.get("value") for row in rows], dtype=object)
        return table.assign(is_reference=table["is_reference"].eq(True))

    def plot(self, ax: Any = None, *, gap: str = "difference") -> Any:
        """Draw each method's score against its ``"difference"`` or ``"ratio"``; return the axes."""
        from .plots import draw_frontiers

        return draw_frontiers(ax, list(self.frontiers.values()), gap)

    def _sections(self) -> list[Section]:
        notes = [f"{name}: {note}" for name, f in self.frontiers.items() for note in f._notes()]
        methods = {name: each._record["estimator"] for name, each in self.frontiers.items()}
        paired = (
            "Each candidate minus the reference, on the same splits. An interval that includes 0 "
            "does not show that either scores better."
        )
        return [
            Section("Trade-off", [self.plot, self[CONSTANT]._method_note, *notes]),
            Section("Every candidate tried", [brief(self.table)]),
            Section("Paired differences", [paired, self.paired_differences()], in_summary=False),
            Section("Methods", [settings_table(methods)], in_summary=False),
            Section("Settings", [settings_table(self.settings)], in_summary=False),
        ]
