"""The trade-off between quality and parity along one parameter, on held-out rows."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ...data.columns import Column, check_same_rows
from ...data.sample import Sample, by_position
from ...data.tables import GroupData, Table
from ...foreign.calls import fit_model
from ...foreign.measuring import groups_of
from ...foreign.structure import with_parameter
from ...parity.criteria import RATES
from ...utils.notices import one_at_a_time
from ..pages.report import Report, Section, settings_section
from ..records import Record
from .candidates import Candidates
from .choice import choose
from .constant import CONSTANT
from .figure import draw_frontiers
from .notes import method_note, ranking_note, requirements_section
from .policy_view import view
from .scoring import FROM_TABLE
from .tables import brief, candidates_table, group_table, requirement_table, split_table
from .trials import Method

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Frontier(Report):
    """The result of ``fairness_frontier``: held-out figures for every candidate tried.

    A pickle of it holds confusion counts and settings, but no rows and no estimator.

    Examples
    --------
    >>> from fairtrain import FairLogisticRegression, datasets, fairness_frontier
    >>> data = datasets.make_disparate_impact(random_state=0)
    >>> X, y, groups = data.data, data.target, data.sensitive_features
    >>> learner = FairLogisticRegression()
    >>> frontier = fairness_frontier(learner, X, y, sensitive_features=groups, n_points=4)
    >>> len(frontier.table)
    4
    >>> model = frontier.select(max_difference=0.2)  # refitted on all rows
    >>> bool(model.train_difference_ <= 0.2)
    True
    """

    _title = "Fairness frontier"

    def __init__(self, record: Record, live: tuple[Method, Sample] | None = None) -> None:
        self._record = record
        self._selection: tuple[int, str] | None = None
        self._live = live

    def _migrate(self, version: int) -> None:
        record = self._record
        scoring, counts = record["settings"]["scoring"], record["tables"]["test"].sum(axis=1)[:, -1]
        base_rate = np.fmax.reduce(RATES["base_rate"].values(counts))
        renamed = {"accuracy()": "accuracy_score", "<lambda>()": "custom_score"}
        name = renamed.get(scoring, scoring.removesuffix("()"))
        record |= {
            "format": version,
            "scores": {name: scoring if scoring in FROM_TABLE else record["scores"]},
            "gap": "ratio" if str(record["param_name"]).endswith("min_ratio") else "difference",
            "favours_positive": True,
            "constant": (CONSTANT, {"accuracy": float(max(base_rate, 1 - base_rate))}),
        }

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_live": None}

    @property
    def param_name(self) -> str | None:
        """The parameter that was swept."""
        return self._record["param_name"]

    @property
    def scorers(self) -> list[str]:
        """The names of the scores. The first ranks the candidates."""
        return list(self._record["scores"])

    @property
    def settings(self) -> dict[str, Any]:
        """The criterion, splits, seed and library versions behind the figures."""
        return dict(self._record["settings"])

    @property
    def table(self) -> pd.DataFrame:
        """One row for each candidate, in the order tried.

        ``value`` is the swept parameter's. ``accuracy``, ``difference`` and ``ratio`` come from
        the pooled held-out rows, each with an interval (``_low``, ``_high``) and its standard
        deviation over the splits (``_std``). Each scorer has a column under its name, and
        ``score`` repeats the one that ranks, unless that is the accuracy. ``cost`` is there if the
        score is one minus that. ``selection_rate`` is the share that gets the favourable decision,
        and ``mean_probability`` is that of ``pos_label``. ``pareto`` marks the candidates that no
        other beats in both score and gap,
        ``used_for_selection`` the one that ``select`` chose, and ``error`` says why one failed.
        """
        return candidates_table(self._candidates)

    @property
    @one_at_a_time
    def pareto(self) -> pd.DataFrame:
        """The Pareto-optimal rows of ``table``."""
        table = self.table
        return table[table["pareto"]]

    @property
    def by_group(self) -> pd.DataFrame:
        """Each candidate's pooled held-out rates, by group; most need a known ``pos_label``."""
        return group_table(self._candidates)

    @property
    def by_requirement(self) -> pd.DataFrame:
        """Under ``constraints``: each candidate's held-out gaps for each, and whether it is met."""
        return requirement_table(self._candidates)

    @property
    def by_split(self) -> pd.DataFrame:
        """One row for each candidate and split, for a statistical test of your own."""
        return split_table(self._candidates)

    def select(
        self,
        *,
        max_difference: float | None = None,
        min_ratio: float | None = None,
        max_accuracy_loss: float | None = None,
        estimator: BaseEstimator | None = None,
        X: Table | None = None,
        y: Column | None = None,
        sensitive_features: GroupData | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> BaseEstimator:
        """Choose a candidate by its held-out figures, and refit it on all rows.

        The choice is marked in ``table``, the plot and the page. Its figures were used for
        selection, so audit the returned model on rows that the frontier never saw.

        Parameters
        ----------
        max_difference, min_ratio : float, optional
            Take the best-scoring candidate whose held-out gap is within these. Without any rule,
            take the best that meets all ``constraints`` on the held-out rows.
        max_accuracy_loss : float, optional
            Allow this much less than the best candidate's score, in the score's own units.
            Alone, it takes the candidate with the smallest gap among those.
        estimator, X, y, sensitive_features, sample_weight : optional
            What to refit, and on which rows. They default to those of the frontier, and must be
            given if it was unpickled.

        Returns
        -------
        estimator
            A fitted clone.

        Raises
        ------
        BoundNotMetError
            If no candidate qualifies.
        """
        point, rule = choose(self._candidates, max_difference, min_ratio, max_accuracy_loss)
        choice = self._candidates.describe(point)
        if self._live is not None:
            method, rows = self._live
            values, estimator = method.values, method.estimator if estimator is None else estimator
            if X is None:
                if any(given is not None for given in (y, sensitive_features, sample_weight)):
                    raise ValueError("To refit on other rows, pass X too.")
                X, y, sample_weight, sensitive_features = rows.X, rows.y, rows.weight, rows.groups
        elif estimator is None or X is None:
            raise ValueError(
                "A stored frontier holds no rows and no estimator. Pass estimator, X, y and the "
                f"groups to select again. It would choose {choice}."
            )
        elif self._record["values_are_exact"]:
            values = self._record.get("policies") or self._record["values"]
        else:
            raise ValueError(
                f"The swept values were objects, which are not stored. Set {choice} "
                "on your estimator and fit it."
            )
        groups = groups_of([estimator], X, sensitive_features)
        check_same_rows(X=X, y=y, sensitive_features=groups, sample_weight=sample_weight)
        y, sample_weight, groups = by_position(X, y, sample_weight, groups)
        model = with_parameter(estimator, self.param_name, values[point])
        fit_model(model, X, y, sample_weight, groups)
        self._selection = point, rule
        return model

    def plot(
        self, ax: "Axes | None" = None, *, gap: str | None = None, score: str | None = None
    ) -> "Axes":
        """Draw the score against the gap, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        gap : {"difference", "ratio", "bound_used"}, optional
            By default the kind that the bound limits. For ``constraints`` with different limits,
            that is ``bound_used``: the worst gap, as a multiple of what its limit allows.
        score : str, optional
            One of ``scorers``; by default the first.
        """
        return draw_frontiers(ax, [self._candidates], gap or self._record["gap"], score)

    @property
    def _candidates(self) -> Candidates:
        return view(self._record, -1 if self._selection is None else self._selection[0])

    def _notes(self) -> list[str]:
        notes = [f"Warning while fitting: {text}" for text in self._record["warnings"]]
        if self._selection is None:
            return notes
        point, rule = self._selection
        chosen = (
            f"Chosen by {rule}: {self._candidates.describe(point)}. Its figures were used for "
            "selection and are therefore optimistic; report the chosen model on a separate test "
            "set."
        )
        return [chosen, *notes]

    def _sections(self) -> list[Section]:
        record = self._record
        table = self.table.assign(value=pd.Series(record["values"], dtype=object))
        swept = self.param_name or "value"
        candidates = brief(table.rename(columns={"value": swept}), [swept], self.scorers)
        plots = [partial(self.plot, score=name) for name in self.scorers]
        chosen = []
        if self._selection is not None:
            rates = self.by_group.loc[self._selection[0]]
            chosen = [Section("The chosen candidate by group (used for selection)", [rates])]
        about = {
            "estimator": record["estimator"],
            "needs the group to decide": record["needs_group"],
        }
        return [
            Section("Trade-off", [*plots, method_note(self.settings), *self._notes()]),
            *chosen,
            Section("Every candidate tried", [ranking_note(self._candidates), *candidates]),
            *requirements_section(self),
            settings_section(about | self.settings),
        ]
