"""The candidates' gaps where requirements, and not one criterion, say what a gap is."""

import numpy as np

from ...parity.bound import Bound
from ..records import Record
from .candidates import BOUND_USED, GAPS, Candidates

_LIMITS = ("max_difference", "min_ratio")
_LEAST_ROOM = 1e-9  # for a limit of exact parity


class PolicyCandidates(Candidates):
    """For a record with ``requirements``, as ``Requirements.records`` makes them.

    The difference is the largest among the requirements that limit one, or else among all, and
    the ratio likewise. ``BOUND_USED`` is the largest gap as a multiple of what its limit allows.
    """

    @property
    def has_ratio(self) -> bool:
        return bool(self._limiting("min_ratio")) if self.is_regression else super().has_ratio

    def _limiting(self, limit: str) -> list[Record]:
        return [x for x in self.record["requirements"] if limit in x["stated"]]

    def _worst(self, key: str) -> dict[str, np.ndarray]:
        """Each figure keeps a last axis: of one value, or of its low and high limit."""
        every = self.record["requirements"]
        difference, ratio = (
            np.array([np.split(x[key], 2, axis=-1)[side] for x in self._limiting(limit) or every])
            for side, limit in enumerate(_LIMITS)
        )
        found = {"difference": difference.max(axis=0), "ratio": ratio.min(axis=0)}
        found["ratio"] *= 1 if self.has_ratio else np.nan
        if "constraints" in self.settings:
            found[BOUND_USED] = np.max([bound_used(x, key) for x in every], axis=0)
        return found

    def gaps(self, by_split: str | None = None) -> dict[str, np.ndarray]:
        return {gap: x[..., 0] for gap, x in self._worst(by_split or "pooled").items()}

    def gap_limits(self) -> dict[str, np.ndarray]:
        return self._worst("limits")

    @property
    def _is_degenerate(self) -> np.ndarray:
        return np.any([x["is_degenerate"] for x in self.record["requirements"]], axis=0)

    def unfairness(self, gap: str | None = None) -> np.ndarray:
        gap = gap or self.record["gap"]
        return np.where(
            self._is_degenerate, np.nan, self.gaps()[gap] * (-1 if gap == "ratio" else 1)
        )

    def excess(self, bound: Bound, best: int) -> np.ndarray:
        excess = bound.excess(*map(self.gaps().__getitem__, GAPS))
        return np.where(self._is_degenerate, np.inf, excess)


def bound_used(requirement: Record, key: str) -> np.ndarray:
    difference, ratio = np.split(requirement[key], 2, axis=-1)
    distances = {"max_difference": difference, "min_ratio": 1 - ratio[..., ::-1]}
    rooms = {
        name: x if name == "max_difference" else 1 - x for name, x in requirement["stated"].items()
    }
    return np.max([distances[name] / max(x, _LEAST_ROOM) for name, x in rooms.items()], axis=0)


def view(record: Record, chosen: int = -1) -> Candidates:
    return (PolicyCandidates if "requirements" in record else Candidates)(record, chosen)
