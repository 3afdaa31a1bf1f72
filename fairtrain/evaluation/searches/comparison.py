"""Several methods' frontiers on identical splits."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...exceptions import BoundNotMetError
from ...utils.notices import listing, one_at_a_time
from ...utils.parameters import check_choice
from ..pages.report import Report, Section, settings_section
from . import choice
from .candidates import Candidates, pareto_optimal
from .constant import CONSTANT
from .figure import draw_frontiers
from .frontier import Frontier
from .matching import margin, matched_table
from .notes import method_note, ranking_note, requirements_section
from .tables import brief

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAPS_ON_THE_PAGE: dict[str, dict[str, Any]] = {
    "difference": {"max_difference": [0.1, 0.05, 0.02]},
    "ratio": {"min_ratio": [0.8, 0.9, 0.95]},
}


class Comparison(Report):
    """The result of ``compare``. ``comparison[name]`` is that method's ``Frontier``.

    Examples
    --------
    >>> from fairtrain import FairLogisticRegression, compare, datasets
    >>> from fairtrain.baselines import ReweighingClassifier
    >>> data = datasets.make_disparate_impact(random_state=0)
    >>> X, y, groups = data.data, data.target, data.sensitive_features
    >>> methods = {"bounded": FairLogisticRegression(), "reweighed": ReweighingClassifier()}
    >>> comparison = compare(methods, X, y, sensitive_features=groups, n_points=4)
    >>> len(comparison["bounded"].table), len(comparison["reweighed"].table)
    (4, 1)
    >>> matched = comparison.at_gap(max_difference=0.2)  # each method's score at that gap
    """

    _title = "Comparison of methods"

    def __init__(self, frontiers: dict[str, Frontier]) -> None:
        self.frontiers = frontiers

    def _migrate(self, version: int) -> None:
        constant = self[CONSTANT]._candidates
        for each in self._methods.values():
            each.record["constant"] = CONSTANT, {each.score_name: float(constant.scores()[0])}

    def __getitem__(self, name: str) -> Frontier:
        if name not in self.frontiers:
            raise KeyError(f"No method is named {name!r}; there are {listing(self.frontiers, 40)}.")
        return self.frontiers[name]

    @property
    def settings(self) -> dict[str, Any]:
        """The criterion, splits, seed and library versions behind the figures."""
        return dict(self._constant.settings)

    @property
    def scorers(self) -> list[str]:
        """The names of the scores. The first ranks the candidates."""
        return list(self._constant.record["scores"])

    @property
    @one_at_a_time
    def table(self) -> pd.DataFrame:
        """Every candidate of every method, and last the constant prediction or random choice.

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
            np.concatenate([each.unfairness(self._gap) for each in self._methods.values()]),
        )
        table.insert(table.columns.get_loc("pareto") + 1, "pareto_overall", overall)
        return table

    @property
    @one_at_a_time
    def by_split(self) -> pd.DataFrame:
        """One row for each method, candidate and split. A split's number means the same rows."""
        return self._stacked("by_split")

    @property
    @one_at_a_time
    def by_requirement(self) -> pd.DataFrame:
        """Under ``constraints``: each method's ``Frontier.by_requirement``."""
        return self._stacked("by_requirement")

    def _stacked(self, table: str) -> pd.DataFrame:
        tables = {k: getattr(f, table).astype({"value": object}) for k, f in self.frontiers.items()}
        return pd.concat(tables, names=["method"]).reset_index(0).reset_index(drop=True)

    @one_at_a_time
    def at_gap(
        self,
        *,
        max_difference: ArrayLike | None = None,
        min_ratio: ArrayLike | None = None,
        reference: str | None = None,
        score: str | None = None,
    ) -> pd.DataFrame:
        """Each method's score at the same held-out gap, by interpolation along its curve.

        The curve joins a method's candidates in the order of its sweep. The figure is that of its
        best point within the gap, and is never extrapolated.

        Parameters
        ----------
        max_difference, min_ratio : float or list of float
            One of these: the gap, or several. Without either, the methods are matched where they
            just meet all ``constraints``.
        reference : str, optional
            The method that the changes are from; by default the first with a curve.
        score : str, optional
            Which of ``scorers`` to report. The first always chooses the point.

        Returns
        -------
        DataFrame
            One row for each gap and method. The score and its ``_change`` have t intervals over
            the splits, as in ``paired_differences``, which also allow for the error of the gap.
            ``note`` says where on the curve the point lies, or why a figure is missing.
        """
        methods, score = self._methods, score or self.scorers[0]
        check_choice("score", score, self.scorers)
        if reference is None:
            reference = min(methods, key=lambda name: np.isfinite(methods[name].scores()).sum() < 2)
        check_choice("reference", reference, list(methods))
        return matched_table(methods, max_difference, min_ratio, reference, score)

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
                best[name] = choice.best(method, max_difference, min_ratio)
            except BoundNotMetError as error:
                refusals[name] = error
        if reference is None:
            reference = next(iter(best or methods))
        base = self[reference]._candidates
        if reference in refusals:
            raise BoundNotMetError(f"{reference!r} cannot be the reference. {refusals[reference]}")
        at = best[reference]
        base_scores, base_gap = base.split_scores()[at], base.gaps()["difference"][at]
        rows: list[dict[str, Any]] = []
        for name, method in methods.items():
            if is_bounded and name in refusals:
                rows.append({"method": name})
                continue
            changes = method.split_scores() - base_scores
            mean, half = changes.mean(axis=1), margin(changes, base)
            gap = method.gaps()["difference"] - base_gap
            rows += [
                {
                    "method": name,
                    "value": method.record["values"][point],
                    "score_change": mean[point],
                    "score_change_low": mean[point] - half[point],
                    "score_change_high": mean[point] + half[point],
                    "difference_change": gap[point],
                    "is_reference": name == reference and point == at,
                }
                for point in ([best[name]] if is_bounded else range(len(gap)))
            ]
        table = pd.DataFrame(rows)
        table["value"] = pd.Series([row.get("value") for row in rows], dtype=object)
        return table.assign(is_reference=table["is_reference"].eq(True))

    def plot(
        self, ax: "Axes | None" = None, *, gap: str | None = None, score: str | None = None
    ) -> "Axes":
        """Draw each method's curve, and return the axes. ``Frontier.plot`` has the options."""
        return draw_frontiers(ax, list(self._methods.values()), gap or self._gap, score)

    @property
    def _constant(self) -> Candidates:
        return list(self._methods.values())[-1]

    @property
    def _gap(self) -> str:
        """The constant has no bound, and so carries the kind of gap that the methods agree on."""
        return self._constant.record["gap"]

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
        changes = self.paired_differences()
        changes.columns = changes.columns.str.replace("score", self.scorers[0])
        matched = (
            "Each method's best point within the held-out gap, interpolated along its sweep. The "
            "change is from the first method with a sweep. Intervals are over the splits."
        )
        limits = {} if "constraints" in self.settings else _GAPS_ON_THE_PAGE[self._gap]
        at_gaps = self.at_gap(**limits)
        candidates = brief(self.table, ["method", "value"], self.scorers)
        plots = [partial(self.plot, score=name) for name in self.scorers]
        return [
            Section("Trade-off", [*plots, method_note(self.settings), *notes]),
            Section("At the same gap", [matched, at_gaps], in_summary=False),
            Section("Every candidate tried", [ranking_note(self._constant), *candidates]),
            *requirements_section(self),
            Section("Paired differences", [paired, changes], in_summary=False),
            settings_section(methods, "Methods"),
            settings_section(self.settings),
        ]
