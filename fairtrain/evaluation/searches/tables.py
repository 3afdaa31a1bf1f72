"""One method's candidates as DataFrames: overall, by split and by group."""

from typing import Any

import numpy as np
import pandas as pd

from ...parity.criteria import RATES
from ...parity.uncertainty import rate_interval
from ...utils.notices import one_at_a_time
from ..records import group_name
from .candidates import BOUND_USED, GAPS, Candidates, pareto_optimal
from .policy_view import bound_used

_ACCURACY = RATES["accuracy"]


@one_at_a_time
def candidates_table(candidates: Candidates) -> pd.DataFrame:
    record, scores = candidates.record, candidates.scores()
    columns: dict[str, Any] = {"value": _values(candidates)}
    if candidates.score_name != "accuracy":
        columns |= {"score": scores, "score_std": _std(candidates.split_scores())}
    if candidates.costs is not None:
        columns["cost"] = 1 - scores
    for name in _named_scores(candidates):
        columns[name] = candidates.scores(name)
        columns[f"{name}_std"] = _std(candidates.split_scores(name))
    low, high = rate_interval(_ACCURACY, *candidates.distinct_counts(), candidates.tail)
    columns |= {
        "accuracy": _ACCURACY.values(candidates.pooled()[:, -1]),
        "accuracy_low": low[:, -1],
        "accuracy_high": high[:, -1],
        "accuracy_std": _std(_ACCURACY.values(record["tables"]["test"][:, :, -1])),
    }
    pooled, by_split, limits = candidates.gaps(), candidates.gaps("test"), candidates.gap_limits()
    for gap in pooled:
        (low, high), undefined = limits[gap].T, 0 * pooled[gap]
        columns |= {gap: pooled[gap], f"{gap}_low": low + undefined}
        columns |= {f"{gap}_high": high + undefined, f"{gap}_std": _std(by_split[gap])}
    columns |= _levels(candidates)
    if "train" in record["tables"]:
        columns["train_accuracy"] = _ACCURACY.values(candidates.pooled("train")[:, -1])
        columns |= {f"train_{k}": v.mean(axis=1) for k, v in candidates.gaps("train").items()}
    return _applicable(pd.DataFrame(columns), candidates).assign(
        fit_seconds=record["seconds"].mean(axis=1),
        pareto=pareto_optimal(scores, candidates.unfairness()),
        used_for_selection=np.arange(len(scores)) == candidates.chosen,
        error=record["errors"],
    )


@one_at_a_time
def split_table(candidates: Candidates) -> pd.DataFrame:
    record = candidates.record
    counts = record["tables"]["test"][:, :, -1]
    point, split = np.indices(counts.shape[:2])
    figures = {name: candidates.split_scores(name) for name in _named_scores(candidates)}
    if candidates.costs is not None:
        figures["cost"] = 1 - candidates.split_scores()
    figures |= {"accuracy": _ACCURACY.values(counts), **candidates.gaps("test")}
    figures["selection_rate"] = _selection_rate(candidates, counts)
    if "train" in record["tables"]:
        figures["train_accuracy"] = _ACCURACY.values(record["tables"]["train"][:, :, -1])
        figures |= {f"train_{gap}": x for gap, x in candidates.gaps("train").items()}
    columns = {"candidate": point, "split": split, **figures, "fit_seconds": record["seconds"]}
    table = pd.DataFrame({name: x.ravel() for name, x in columns.items()})
    table.insert(1, "value", _values(candidates).take(point.ravel()).reset_index(drop=True))
    return _applicable(table, candidates)


@one_at_a_time
def group_table(candidates: Candidates) -> pd.DataFrame:
    groups = [(name, group_name(x)) for name, xs in candidates.record["partitions"] for x in xs]
    counts = candidates.pooled()[:, :-1]
    index = pd.MultiIndex.from_tuples(
        [(point, *group) for point in range(len(counts)) for group in groups],
        names=["candidate", "attribute", "group"],
    )
    if candidates.is_regression:
        return pd.DataFrame({"above_median": RATES["selection_rate"].values(counts).ravel()}, index)
    rates = {name: rate.values(counts).ravel() for name, rate in RATES.items()}
    if not candidates.knows_pos_label:
        rates |= {name: rates[name] * np.nan for name in rates if name != "accuracy"}
    rates["selection_rate"] = _selection_rate(candidates, counts).ravel()
    return pd.DataFrame(rates, index)


@one_at_a_time
def requirement_table(candidates: Candidates) -> pd.DataFrame:
    if "requirements" not in candidates.record:
        raise ValueError("This was measured by one criterion, and not by constraints; see table.")
    tables = []
    for requirement in candidates.record["requirements"]:
        columns: dict[str, Any] = {"value": _values(candidates), "requirement": requirement["name"]}
        for side, (gap, limit) in enumerate(
            zip(GAPS, ("max_difference", "min_ratio"), strict=True)
        ):
            known = 1 if gap == "difference" or candidates.has_ratio else np.nan
            low, high = known * requirement["limits"][:, 2 * side : 2 * side + 2].T
            columns[limit] = requirement["stated"].get(limit, np.nan)
            columns[gap] = known * requirement["pooled"][:, side]
            columns |= {f"{gap}_low": low, f"{gap}_high": high}
        is_met = (bound_used(requirement, "pooled")[:, 0] <= 1) & ~requirement["is_degenerate"]
        left_out = ", ".join(str(group_name(x)) for x in requirement["left_out"])
        columns |= {"met": is_met, "left_out": left_out, "note": requirement["note"]}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).rename_axis("candidate").sort_index(kind="stable").reset_index()


def _applicable(table: pd.DataFrame, candidates: Candidates) -> pd.DataFrame:
    """Without the columns that only decisions have, for regressors."""
    absent = "accuracy|selection_rate|mean_probability" + "|ratio" * (not candidates.has_ratio)
    dropped = table.columns.str.fullmatch(f"(train_)?({absent})(_low|_high|_std)?")
    return table.loc[:, ~dropped] if candidates.is_regression else table


def brief(table: pd.DataFrame, keys: list[str], scorers: list[str]) -> list[pd.DataFrame]:
    """A table of candidates for a page, without the columns that a reader can do without.

    Further scorers and errors stand apart, under ``keys``, or they would push the gaps off it.
    """
    named = [name for name in scorers[1:] if name != "accuracy"]
    further = [x for name in named for x in (name, f"{name}_std") if x in table]
    failed = table.loc[table["error"].astype(bool), [*keys, "error"]]
    unused = ["used_for_selection"] * (not table["used_for_selection"].any())
    spreads = [f"{name}_std" for name in ("score", "accuracy", *GAPS, BOUND_USED)]
    main = table.drop(columns=["score", "error", *unused, *further, *spreads], errors="ignore")
    return [main] + [table[keys + further]] * bool(further) + [failed] * bool(len(failed))


def _named_scores(candidates: Candidates) -> list[str]:
    """The scores that have no column but the one under their name."""
    names = candidates.record["scores"] if candidates.costs is None else []
    return [name for name in names if name != "accuracy"]


def _values(candidates: Candidates) -> pd.Series:
    """Among numbers, pandas would turn a swept None into NaN, and 3 into 3.0."""
    values = candidates.record["values"]
    return pd.Series(values, dtype=object if None in values else None)


def _selection_rate(candidates: Candidates, counts: np.ndarray) -> np.ndarray:
    values = candidates.rate("selection_rate").values(counts)
    return values if candidates.knows_selection else values * np.nan


def _levels(candidates: Candidates) -> dict[str, np.ndarray]:
    """How many are selected, and how likely the models think ``pos_label`` is."""
    counts = candidates.record["tables"]["test"][:, :, -1]
    sizes = counts.sum(axis=-1)
    probabilities = candidates.record.get("probabilities", np.nan)  # earlier results have none
    mean = (sizes * probabilities).sum(axis=1) / sizes.sum(axis=1)
    return {
        "selection_rate": _selection_rate(candidates, counts.sum(axis=1)),
        "mean_probability": mean if candidates.knows_pos_label else mean * np.nan,
    }


def _std(by_split: np.ndarray) -> np.ndarray:
    return pd.DataFrame(by_split).std(axis=1).to_numpy()
