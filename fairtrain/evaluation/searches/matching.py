"""Methods at the same held-out gap, by interpolation along their curves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ...utils.parameters import check_number
from .candidates import BOUND_USED, Candidates

# A held-out share strays from a selection rate by sampling, and by ties in the scores.
_RATE_TOLERANCE = 0.03


@dataclass(frozen=True)
class Match:
    """A method at one gap: its score, that of each split, and how it was found or why it is NaN."""

    note: str
    score: float = np.nan
    by_split: np.ndarray | float = np.nan
    gap: float = np.nan


def margin(by_split: np.ndarray, candidates: Candidates) -> np.ndarray:
    """Half of a t interval, with Nadeau and Bengio's correction for overlapping training sets."""
    if (n_splits := by_split.shape[-1]) < 2:
        return by_split[..., 0] * np.nan
    variance = by_split.var(axis=-1, ddof=1) * (1 / n_splits + candidates.record["test_over_train"])
    return stdtrit(n_splits - 1, 1 - candidates.tail) * np.sqrt(variance)


def strays(candidates: Candidates) -> np.ndarray:
    """Which candidates select another share of the rows than the study's selection rate."""
    counts = candidates.pooled()[:, -1]
    if (wanted := candidates.settings.get("selection_rate")) is None:
        return np.zeros(len(counts), bool)
    noise = np.sqrt(wanted * (1 - wanted) / candidates.record["n_tested"])
    return (
        abs(candidates.rate("selection_rate").values(counts) - wanted) > _RATE_TOLERANCE + 3 * noise
    )


def match(candidates: Candidates, gap: str, limit: float, name: str) -> Match:
    """The best score within the limit, at a candidate or between two that are swept in turn."""
    sign = -1 if gap == "ratio" else 1
    excess, scores = candidates.unfairness(gap) - sign * limit, candidates.scores(name)
    ranking = candidates.scores()
    points = np.flatnonzero(np.isfinite(excess + ranking) & ~strays(candidates))
    if not len(points):
        return Match(_why_none(candidates, gap))
    gaps, by_split = candidates.gaps()[gap], candidates.split_scores(name)
    inside = points[excess[points] <= 0]
    if not len(inside):
        nearest = points[excess[points].argmin()]
        failed = sum(map(bool, candidates.record["errors"]))
        also = f"; {failed} of {len(scores)} candidates failed" * bool(failed)
        return Match(f"not reached: the closest {gap} is {gaps[nearest]:.3g}{also}")
    at = inside[ranking[inside].argmax()]
    note = (
        f"at {candidates.describe(at)}" if candidates.record["param_name"] else "at its one point"
    )
    best, found = (
        ranking[at],
        Match(note, scores[at], by_split[at], gaps[at]),
    )
    for pair in np.column_stack([points[:-1], points[1:]]):
        if excess[pair].prod() >= 0:
            continue
        shares = abs(excess[pair][::-1] / np.ptp(excess[pair]))
        if (between := shares @ ranking[pair]) > best:
            # The gap is an estimate too. A split whose gap is wider pays along the curve's slope.
            slope = np.diff(scores[pair]) / np.diff(gaps[pair])
            wider = np.nan_to_num(shares @ candidates.gaps("test")[gap][pair] - limit)
            note = "between " + " and ".join(map(candidates.describe, pair))
            adjusted = shares @ by_split[pair] - slope * wider
            best, found = between, Match(note, shares @ scores[pair], adjusted, limit)
    if np.isnan(found.score):
        return Match(f"{name} is undefined {found.note}", gap=found.gap)
    return found


def _why_none(candidates: Candidates, gap: str) -> str:
    errors = candidates.record["errors"]
    if all(errors):
        return f"failed: {errors[0]}"
    if (astray := strays(candidates)).any():
        share = candidates.rate("selection_rate").values(candidates.pooled()[astray, -1])[0]
        return f"selects {share:.3g} of the rows, not {candidates.settings['selection_rate']:g}"
    return f"the {gap} or the score is undefined"


def one_limit(base: Candidates, max_difference: Any, min_ratio: Any) -> tuple[str, str, Any]:
    """The gap, the name of its parameter, and that parameter's value."""
    if max_difference is None and min_ratio is None and "constraints" in base.settings:
        return BOUND_USED, "max_bound_used", 1.0
    if (max_difference is None) == (min_ratio is None):
        raise ValueError("Pass either max_difference or min_ratio, the gap to compare at.")
    if min_ratio is None:
        return "difference", "max_difference", max_difference
    return "ratio", "min_ratio", min_ratio


def matched_table(
    methods: Mapping[str, Candidates],
    max_difference: ArrayLike | None,
    min_ratio: ArrayLike | None,
    reference: str,
    name: str,
) -> pd.DataFrame:
    base, rows = methods[reference], []
    gap, parameter, limits = one_limit(base, max_difference, min_ratio)
    if gap == "ratio":
        base.check_has_ratio()
    for limit in np.ravel(limits).tolist() or [limits]:
        check_number(parameter, limit, 0, 1)
        matches = {method: match(each, gap, limit, name) for method, each in methods.items()}
        versus = matches[reference]
        for method, found in matches.items():
            row = {parameter: limit, "method": method}
            change = found.score - versus.score, found.by_split - versus.by_split
            for column, (score, by_split) in {
                name: (found.score, found.by_split),
                f"{name}_change": change,
            }.items():
                half = float(margin(np.atleast_1d(by_split), base))
                row |= {
                    column: score,
                    f"{column}_low": score - half,
                    f"{column}_high": score + half,
                }
            notes = [found.note]
            if np.isfinite(found.score):
                notes += ["one split gives no interval"] * (np.size(found.by_split) < 2)
                notes += [f"no change, as {reference} has no figure"] * bool(np.isnan(versus.score))
            rows.append(row | {gap: found.gap, "note": "; ".join(notes)})
    return pd.DataFrame(rows)
