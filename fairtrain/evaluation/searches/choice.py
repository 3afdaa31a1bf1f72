"""The choice among one method's candidates, by their held-out figures."""

import numpy as np

from ...exceptions import BoundNotMetError
from ...parity.bound import Bound
from ...utils.parameters import check_number
from .candidates import BOUND_USED, GAPS, Candidates
from .tables import requirement_table


def best(candidates: Candidates, max_difference: float | None, min_ratio: float | None) -> int:
    """The best-scoring candidate, within the bound if there is one."""
    if max_difference is None and min_ratio is None:
        return int(_ranking(candidates).argmax())
    return choose(candidates, max_difference, min_ratio, None)[0]


def choose(
    candidates: Candidates,
    max_difference: float | None,
    min_ratio: float | None,
    max_loss: float | None,
) -> tuple[int, str]:
    """The chosen candidate, and the rule in words."""
    limits = {"max_difference": max_difference, "min_ratio": min_ratio}
    limits["max_accuracy_loss"] = max_loss
    rule = ", ".join(f"{name}={x}" for name, x in limits.items() if x is not None)
    by_policy = not rule and "constraints" in candidates.settings
    if not rule and not by_policy:
        raise ValueError("Pass max_difference, min_ratio or max_accuracy_loss.")
    if min_ratio is not None:
        candidates.check_has_ratio()
    scores, unfairness = _ranking(candidates), candidates.unfairness()
    allowed = np.isfinite(scores)
    if max_loss is not None:
        check_number("max_accuracy_loss", max_loss, 0)
        allowed &= scores >= scores.max() - max_loss
    if by_policy:
        rule, used = "the constraints", np.nan_to_num(candidates.unfairness(BOUND_USED), nan=np.inf)
        nearest = int(np.where(allowed, used, np.inf).argmin())
        closest = f" The closest is {candidates.describe(nearest)}, which on held-out rows misses "
        closest += f"{_missed(candidates, nearest)}."
        allowed &= used <= 1
        order = np.lexsort((unfairness, -scores))
    elif max_difference is None and min_ratio is None:
        allowed &= ~np.isnan(unfairness)
        order, closest = np.lexsort((-scores, unfairness)), ""
    else:
        bound = Bound.from_parameters(candidates.settings["criterion"], max_difference, min_ratio)
        excess = candidates.excess(bound, int(scores.argmax()))
        nearest = int(np.where(allowed, excess, np.inf).argmin())
        reached = bound.describe(*(candidates.gaps()[gap][nearest] for gap in GAPS))
        closest = f" The closest is {candidates.describe(nearest)}, with held-out {reached}."
        allowed &= excess <= 0
        order = np.lexsort((unfairness, -scores))
    if not allowed.any():
        raise BoundNotMetError(f"No point of the frontier qualifies for {rule}.{closest}")
    return int(order[allowed[order]][0]), rule


def _missed(candidates: Candidates, point: int) -> str:
    missed = requirement_table(candidates).query("candidate == @point and not met")
    gaps = ((x, "difference" if np.isnan(x.min_ratio) else "ratio") for x in missed.itertuples())
    return " and ".join(f"{x.requirement} ({gap} {getattr(x, gap):.4g})" for x, gap in gaps)


def _ranking(candidates: Candidates) -> np.ndarray:
    """The scores, with the failed candidates last."""
    scores = candidates.scores()
    if not np.isfinite(scores).any():
        raise BoundNotMetError(f"Every candidate of {candidates.record['name']!r} failed to score.")
    return np.where(np.isnan(scores), -np.inf, scores)
