"""A fitted scorecard as a table that people read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..data.binning import Bins
from ..data.levels import RARE, level_name
from ..data.schema import Schema, column_name
from .binned import spans

_OTHER = "<other>"
_COLUMNS = ["column", "bin", "lower", "upper", "values", "share", "favorable_rate"]


@dataclass(frozen=True)
class Term:
    """A column's log-odds for each slot, less their mean over the training rows."""

    bins: Bins
    log_odds: np.ndarray


def terms_of(bins: list[Bins], weights: np.ndarray, intercept: float) -> tuple[float, list[Term]]:
    """The average row's log-odds, and the terms. A slot with no bin counts as average."""
    terms = []
    for x, span in zip(bins, spans(bins), strict=True):
        mean = x.shares @ weights[span]
        terms.append(Term(x, np.append(weights[span] - mean, 0)[x.of_slot]))
        intercept += mean
    return float(intercept), terms


def points_table(
    schema: Schema,
    models: dict[str, tuple[float, list[Term]]],
    factor: float,
    offset: float,
    favours_positives: bool,
) -> pd.DataFrame:
    """``models`` holds the results of ``terms_of``, each of which gets a column of points."""
    rows = [{"column": "<base>", "bin": "", "values": [], "share": 1.0}]
    rows[0] |= {name: offset + factor * base for name, (base, _) in models.items()}
    for terms in zip(*(terms for _, terms in models.values()), strict=True):
        bins = terms[0].bins
        rates = bins.positives / bins.sizes
        rates = np.append(rates if favours_positives else 1 - rates, np.nan)
        for slot, row in _rows(bins, schema):
            k = bins.of_slot[slot]
            row |= {"share": np.append(bins.shares, 0)[k], "favorable_rate": rates[k]}
            row |= {
                name: factor * x.log_odds[slot] + 0 for name, x in zip(models, terms, strict=True)
            }
            rows.append({"column": column_name(schema, bins.position), **row})
    return pd.DataFrame(rows, columns=[*_COLUMNS, *models])


def bin_names(bins: Bins, schema: Schema) -> list[str]:
    names = {bins.of_slot[slot]: row["bin"] for slot, row in _rows(bins, schema)}
    return [f"{column_name(schema, bins.position)}={names[k]}" for k in range(len(bins.sizes))]


def _rows(bins: Bins, schema: Schema) -> Iterator[tuple[int, dict[str, Any]]]:
    """What each row of the table holds, and one of its slots. Every value has exactly one row."""
    if bins.edges is None:
        levels = schema["categories"][bins.position]
        # An unknown value is a rare one if there were any, and otherwise has the last slot.
        values = [_OTHER if x == RARE else level_name(x) for x in levels]
        values += [_OTHER] * (RARE not in levels)
        of_value = bins.of_slot[: len(values)]
        for k in (*range(len(bins.sizes)), -1):
            if len(slots := np.flatnonzero(of_value == k)):
                held = [values[slot] for slot in slots]
                yield slots[0], {"bin": ", ".join(map(str, held)), "values": held}
        return
    ends = [-np.inf, *bins.edges.tolist(), np.inf]
    for slot, (lower, upper) in enumerate(pairwise(ends)):
        yield slot, {"bin": _interval(lower, upper), "lower": lower, "upper": upper, "values": []}
    for slot, code in enumerate(bins.special.tolist(), len(ends) - 1):
        yield slot, {"bin": _number(code), "values": [code]}
    yield -1, {"bin": level_name(None), "values": [level_name(None)]}


def _interval(lower: float, upper: float) -> str:
    if lower == -np.inf:
        return "any number" if upper == np.inf else f"< {_number(upper)}"
    return f">= {_number(lower)}" if upper == np.inf else f"[{_number(lower)}, {_number(upper)})"


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")
