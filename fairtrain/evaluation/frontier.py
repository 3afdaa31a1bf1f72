"""The trade-off between quality and parity along one parameter, on held-out rows."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.bounds import Bound, BoundNotMetError
from ..core.criteria import RATES, Rate, gaps, rates_of
from ..core.parameters import check_number
from ..core.stored import public
from ..metrics.models import fit_model
from ..metrics.uncertainty import gap_intervals, rate_interval, tail_of
from .report import Report, Section, group_name, settings_table
from .scoring import FROM_TABLE
from .study import groups_of
from .sweeping import Record
from .trials import Method

_METHOD_NOTE = (
    "All figures are from held-out rows. Gaps come from the confusion tables pooled over the "
    "splits, with {level:g}% intervals for the sampling of the test rows; a randomised "
    "method is scored by its expected tables."
)
_SELECTION_NOTE = (
    "Chosen by {rule}: {point}. Its figures were used for selection and are therefore "
    "optimistic; report the chosen model on a separate test set."
)


@public("fairtrain")
class Frontier(Report):
    """The result of ``fairness_frontier``: held-out figures for every candidate tried.

    A pickle of it holds confusion counts and settings, but no rows and no estimator.
    """

    _title = "Fairness frontier"

    def __init__(self, record: Record, live: tuple[Method, dict[str, Any]] | None = None) -> None:
        self._record = record
        self._selection: tuple[int, str] | None = None
        self._live = live

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_live": None}

    @property
    def param_name(self) -> str | None:
        """The parameter that was swept."""
        return self._record["param_name"]

    @property
    def settings(self) -> dict[str, Any]:
        """The criterion, splits, seed and library versions behind the figures."""
        return dict(self._record["settings"])

    @property
    def table(self) -> pd.DataFrame:
        """One row for each candidate, in the order tried.

        ``value`` is the swept parameter's. ``accuracy``, ``difference`` and ``ratio`` come from
        the pooled held-out rows, each with an interval (``_low``, ``_high``) and its standard
        deviation over the splits (``_std``). ``score`` is there if ``scoring`` is not accuracy.
        ``pareto`` marks the candidates that no other beats in both score and gap,
        ``used_for_selection`` the one that ``select`` chose, and ``error`` says why one failed.
        """
        record, tables = self._record, self._record["tables"]
        tail = tail_of(record["settings"]["confidence"])
        # Rows that several splits tested count once towards an interval.
        counts, squares = self._pooled() * record["distinct_share"], None
        if "squares" in tables:
            squares = self._pooled("squares") * record["distinct_share"]
        accuracy = RATES["accuracy"]
        limits = rate_interval(accuracy, counts, squares, tail)
        columns: dict[str, Any] = {"value": record["values"]}
        if record["settings"]["scoring"] != "accuracy":
            columns |= {"score": self._scores(), "score_std": _std(self._split_scores())}
        columns |= {
            "accuracy": accuracy.values(self._pooled()[:, -1]),
            "accuracy_low": limits[0][:, -1],
            "accuracy_high": limits[1][:, -1],
            "accuracy_std": _std(accuracy.values(tables["test"][:, :, -1])),
        }
        gap_limits = np.full((len(counts), 4), np.nan)
        for point in np.flatnonzero(~np.isnan(columns["accuracy"])):
            parts = self._by_partition(counts[point])
            weights = [None] * len(parts) if squares is None else self._by_partition(squares[point])
            gap_limits[point] = gap_intervals(parts, weights, self._rates, tail)
        pooled, by_split = self._gaps(self._pooled()), self._gaps(tables["test"])
        for side, gap in enumerate(("difference", "ratio")):
            low, high = (gap_limits[:, 2 * side : 2 * side + 2] + 0 * pooled[gap][:, None]).T
            columns |= {gap: pooled[gap], f"{gap}_low": low, f"{gap}_high": high}
            columns[f"{gap}_std"] = _std(by_split[gap])
        if "train" in tables:
            columns["train_accuracy"] = accuracy.values(self._pooled("train")[:, -1])
            columns |= {
                f"train_{k}": v.mean(axis=1) for k, v in self._gaps(tables["train"]).items()
            }
        chosen = -1 if self._selection is None else self._selection[0]
        return pd.DataFrame(columns).assign(
            fit_seconds=record["seconds"].mean(axis=1),
            pareto=pareto_optimal(self._scores(), self._unfairness(self._gap)),
            used_for_selection=np.arange(len(counts)) == chosen,
            error=record["errors"],
        )

    @property
    def pareto(self) -> pd.DataFrame:
        """The Pareto-optimal rows of ``table``."""
        table = self.table
        return table[table["pareto"]]

    @property
    def by_group(self) -> pd.DataFrame:
        """Each candidate's pooled held-out rates, by group."""
        groups = [(name, group_name(x)) for name, xs in self._record["partitions"] for x in xs]
        counts = self._pooled()[:, :-1]
        index = pd.MultiIndex.from_tuples(
            [(point, *group) for point in range(len(counts)) for group in groups],
            names=["candidate", "attribute", "group"],
        )
        return pd.DataFrame({k: rate.values(counts).ravel() for k, rate in RATES.items()}, index)

    def select(
        self,
        *,
        max_difference: float | None = None,
        min_ratio: float | None = None,
        max_accuracy_loss: float | None = None,
        estimator: Any = None,
        X: Any = None,
        y: Any = None,
        sensitive_features: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        """Choose a candidate by its held-out figures, and refit it on all rows.

        The choice is marked in ``table``, the plot and the page. Its figures were used for
        selection, so audit the returned model on rows that the frontier never saw.

        Parameters
        ----------
        max_difference, min_ratio : float, optional
            Take the best-scoring candidate whose held-out gap is within these.
        max_accuracy_loss : float, optional
            Allow this much less than the best candidate's score, in the units of ``scoring``.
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
        point, rule = self._choose(max_difference, min_ratio, max_accuracy_loss)
        if self._live is None and (estimator is None or X is None):
            raise ValueError(
                "A stored frontier holds no rows and no estimator. Pass estimator, X, y and the "
                f"groups to select again. It would choose {self._describe(point)}."
            )
        if self._live is None and not self._record["values_are_exact"]:
            raise ValueError(
                f"The swept values were objects, which are not stored. Set {self._describe(point)} "
                "on your estimator and fit it."
            )
        values = self._live[0].values if self._live else self._record["values"]
        if self._live and estimator is None:
            estimator = self._live[0].estimator
        if self._live and X is None:
            if any(given is not None for given in (y, sensitive_features, sample_weight)):
                raise ValueError("To refit on other rows, pass X too.")
            data = self._live[1]
        else:
            groups = groups_of([estimator], X, sensitive_features)
            data = {"X": X, "y": y, "weight": sample_weight, "groups": groups}
        model = fit_model(Method("", estimator, self.param_name).candidate(values[point]), **data)
        self._selection = point, rule
        return model

    def plot(self, ax: Any = None, *, gap: str | None = None) -> Any:
        """Draw the score against the gap, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        gap : {"difference", "ratio"}, optional
            By default the ratio if ``min_ratio`` was swept, and else the difference.
        """
        from .plots import draw_frontiers

        return draw_frontiers(ax, [self], gap or self._gap)

    @property
    def _rates(self) -> tuple[Rate, ...]:
        return rates_of(self._record["settings"]["criterion"])

    @property
    def _gap(self) -> str:
        return "ratio" if str(self.param_name).endswith("min_ratio") else "difference"

    def _pooled(self, key: str = "test") -> np.ndarray:
        return self._record["tables"][key].sum(axis=1)

    def _by_partition(self, tables: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([len(labels) for _, labels in self._record["partitions"]])
        return np.split(tables, ends, axis=-2)[:-1]

    def _gaps(self, tables: np.ndarray) -> dict[str, np.ndarray]:
        difference, ratio = gaps(self._by_partition(tables), self._rates)
        return {"difference": difference, "ratio": ratio}

    def _unfairness(self, gap: str) -> np.ndarray:
        """The gap, signed so that less is fairer; NaN if the decisions empty a denominator."""
        values = self._gaps(self._pooled())[gap] * (-1 if gap == "ratio" else 1)
        for rate in self._rates:
            if rate.conditions_on_decisions:
                counts = self._pooled()[:, :-1]
                values[((rate.trials(counts) == 0) & counts.any(axis=-1)).any(axis=1)] = np.nan
        return values

    def _table_score(self, tables: np.ndarray) -> np.ndarray:
        overall = tables[..., -1, :]
        return FROM_TABLE[self._record["settings"]["scoring"]](overall) + 0 * overall[..., 0]

    def _split_scores(self) -> np.ndarray:
        if self._record["settings"]["scoring"] in FROM_TABLE:
            return self._table_score(self._record["tables"]["test"])
        return self._record["scores"]

    def _scores(self) -> np.ndarray:
        if self._record["settings"]["scoring"] in FROM_TABLE:
            return self._table_score(self._pooled())
        return self._record["scores"].mean(axis=1)

    def _describe(self, point: int) -> str:
        value = self._record["values"][point]
        shown = f"{value:.4g}" if isinstance(value, float) else repr(value)
        return f"{self.param_name}={shown}" if self.param_name else self._record["name"]

    def _choose(
        self, max_difference: float | None, min_ratio: float | None, max_loss: float | None
    ) -> tuple[int, str]:
        """The chosen candidate, and the rule in words."""
        limits = {"max_difference": max_difference, "min_ratio": min_ratio}
        limits["max_accuracy_loss"] = max_loss
        rule = ", ".join(f"{name}={x}" for name, x in limits.items() if x is not None)
        if not rule:
            raise ValueError("Pass max_difference, min_ratio or max_accuracy_loss.")
        scores = np.nan_to_num(self._scores(), nan=-np.inf, neginf=-np.inf)
        unfairness = self._unfairness(self._gap)
        allowed = np.isfinite(scores)
        if max_loss is not None:
            check_number("max_accuracy_loss", max_loss, 0)
            allowed &= scores >= scores.max() - max_loss
        if max_difference is None and min_ratio is None:
            allowed &= ~np.isnan(unfairness)
            order, closest = np.lexsort((-scores, unfairness)), ""
        else:
            bound = Bound.from_parameters(self.settings["criterion"], max_difference, min_ratio)
            tables = self._by_partition(self._pooled())
            violation = bound.violation(tables, [table[scores.argmax()] for table in tables])
            nearest = int(np.where(allowed, violation, np.inf).argmin())
            reached = bound.describe(*(x[nearest] for x in self._gaps(self._pooled()).values()))
            closest = f" The closest is {self._describe(nearest)}, with held-out {reached}."
            allowed &= violation <= 0
            order = np.lexsort((unfairness, -scores))
        if not allowed.any():
            raise BoundNotMetError(f"No point of the frontier qualifies for {rule}.{closest}")
        return int(order[allowed[order]][0]), rule

    @property
    def _method_note(self) -> str:
        return _METHOD_NOTE.format(level=100 * self.settings["confidence"])

    def _notes(self) -> list[str]:
        notes = [f"Warning while fitting: {text}" for text in self._record["warnings"]]
        if self._selection is not None:
            point, rule = self._selection
            notes.insert(0, _SELECTION_NOTE.format(rule=rule, point=self._describe(point)))
        return notes

    def _sections(self) -> list[Section]:
        record = self._record
        table = self.table.assign(value=pd.Series(record["values"], dtype=object))
        candidates = table.rename(columns={"value": self.param_name or "value"})
        base_rate = np.fmax.reduce(RATES["base_rate"].values(self._pooled()[:, -1]))
        constant = (
            f"The best constant decision has an accuracy of {max(base_rate, 1 - base_rate):.3f}."
        )
        chosen = []
        if self._selection is not None:
            rates = self.by_group.loc[self._selection[0]]
            chosen = [Section("The chosen candidate by group (used for selection)", [rates])]
        about = {
            "estimator": record["estimator"],
            "needs the group to decide": record["needs_group"],
        }
        return [
            Section("Trade-off", [self.plot, self._method_note, *self._notes()]),
            *chosen,
            Section("Every candidate tried", [brief(candidates), constant]),
            Section("Settings", [settings_table(about | self.settings)], in_summary=False),
        ]


def brief(table: pd.DataFrame) -> pd.DataFrame:
    """A table of candidates without the columns that a reader can do without."""
    empty = [c for c in ("error", "used_for_selection") if not table[c].astype(bool).any()]
    return table.drop(columns=[*empty, "accuracy_std", "difference_std", "ratio_std"])


def _std(by_split: np.ndarray) -> np.ndarray:
    return pd.DataFrame(by_split).std(axis=1).to_numpy()


def pareto_optimal(scores: np.ndarray, unfairness: np.ndarray) -> np.ndarray:
    no_worse = (scores[:, None] >= scores) & (unfairness[:, None] <= unfairness)
    return no_worse.diagonal() & ~(no_worse & ~no_worse.T).any(axis=0)
