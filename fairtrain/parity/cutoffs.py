"""Where scores are cut: for the decision, and wherever else a requirement must hold.

Scores are log-odds of ``pos_label``, and a row above a cut-off gets that label. The decision's
cut-off is number 0. A list of tables has one for each partition at each cut-off in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..data.sample import Sample
from .cells import Cells
from .comparison import Comparison

# Parity at every cut-off is parity at the worst one in each of so many equal windows of the rows.
N_WINDOWS = 12
# Rounding can give identical rows slightly different scores; a cut never falls between such rows.
TIE = 1e-9
# Scores with less spread explain under a millionth of the loss, and many would pass for ties. Their
# order still counts in full, so a learner returns an exact constant in their place.
FAINT_SPREAD = 1e-3
_MOST_COUNTS = 2**21  # cut-offs times cells that a scan tabulates at once


@dataclass(frozen=True)
class Cutoffs:
    """The decision is at ``fixed``, unless a favourable share ``rate`` moves it with the scores.

    Then come the favourable ``shares``, and ``N_WINDOWS`` cut-offs for each of ``scans``. ``sign``
    is -1 if the favourable decision is the negative one.
    """

    fixed: float = 0.0
    rate: float | None = None
    shares: tuple[float, ...] = ()
    scans: tuple[Comparison, ...] = ()
    sign: int = 1

    def __len__(self) -> int:
        return 1 + len(self.shares) + N_WINDOWS * len(self.scans)

    @property
    def move(self) -> bool:
        """Whether any of them depends on the scores."""
        return self.rate is not None or self.rank

    @property
    def rank(self) -> bool:
        """Whether the scores serve as a ranking, and not for one decision alone."""
        return len(self) > 1

    def positive_share(self, favourable: np.ndarray | float) -> np.ndarray | float:
        return favourable if self.sign > 0 else 1 - favourable

    def favoured_share(self, counts: np.ndarray) -> float:
        """The share of a confusion table's rows that get the favourable decision."""
        return float(counts[..., int(self.sign > 0) :: 2].sum() / counts.sum())

    @cached_property
    def further_shares(self) -> np.ndarray:
        """The share of the rows above each further cut-off, or above the middle of its window."""
        middles = (np.arange(N_WINDOWS) + 0.5) / N_WINDOWS
        return np.append(self.positive_share(np.array(self.shares)), [middles] * len(self.scans))

    def decision(self, scores: np.ndarray, weight: np.ndarray | None) -> float:
        return self.fixed if self.rate is None else self._at([self.rate], scores, weight).item()

    def _at(
        self, shares: Sequence[float], scores: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        """The cut-offs that favour as near these shares as ties allow, and no more."""
        if not shares:
            return np.empty(0)
        cuts, above = _gaps_between(self.sign * scores, weight)
        allowed = np.array(shares) * (1 + 1e-12)
        return self.sign * cuts[np.searchsorted(above, allowed, side="right") - 1]

    def place(
        self, scores: np.ndarray, sample: Sample, cells: Cells, given: np.ndarray | None = None
    ) -> np.ndarray:
        """All of them on these rows. Those of other rows may be ``given``, but scans are not."""
        given = self.listed(scores, sample.weight) if given is None else given
        return np.append(given, self._worst(scores, sample, cells))

    def differences(
        self, scores: np.ndarray, sample: Sample, cells: Cells
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every distinct cut-off, the share above it, and each scan's difference there."""
        order = np.argsort(-scores)
        ranked = sample.outcomes.take(order)
        cuts, above, ends = _gaps_in_order(scores[order], ranked.weight)
        steps = np.repeat(np.arange(len(cuts)), np.diff(ends, append=len(order)))
        differences, selected = np.zeros((len(self.scans), len(cuts))), np.zeros((cells.n_cells, 1))
        size = max(_MOST_COUNTS // cells.n_cells, 1)
        for start in range(0, len(cuts) - 1, size):
            stop = min(start + size, len(cuts) - 1)
            rows = slice(ends[start], ends[stop])
            ones, bins = np.ones(rows.stop - rows.start), (steps[rows] - start, stop - start)
            selected = selected[:, -1:] + cells.sums(ones, ranked.take(rows), bins).cumsum(axis=1)
            tables = cells.tables(selected.T)
            for row, scan in zip(differences, self.scans, strict=True):
                row[start + 1 : stop + 1] = scan.gaps(tables[scan.partition])[0]
        return cuts, above, differences

    def _worst(self, scores: np.ndarray, sample: Sample, cells: Cells) -> np.ndarray:
        """For each scan and window, the cut-off with the largest difference."""
        if not self.scans:
            return np.empty(0)
        cuts, above, differences = self.differences(scores, sample, cells)
        # A window that a tie covers has no cut-off of its own, and takes the one before it.
        edges = np.searchsorted(above, np.arange(N_WINDOWS + 1) / N_WINDOWS)
        windows = [(min(a, b - 1), b) for a, b in pairwise(edges)]
        return cuts[[a + row[a:b].argmax() for row in differences for a, b in windows]]

    def pinned(self, scores: np.ndarray, sample: Sample) -> "Cutoffs":
        """With the scans fixed at the shares where these scores are worst, to compare others."""
        worst = self._worst(scores, sample, Cells(sample)) if self.scans else ()
        shares = [np.average(self.sign * (scores - x) > 0, weights=sample.weight) for x in worst]
        return replace(self, shares=(*self.shares, *shares), scans=())

    def selected(
        self, scores: np.ndarray, sample: Sample, cells: Cells, cuts: np.ndarray | None = None
    ) -> np.ndarray:
        """For each cut-off, each cell's weight above it."""
        cuts = self.place(scores, sample, cells) if cuts is None else cuts
        if len(cuts) == 1:
            return cells.sums(scores > cuts[0], sample)[None]
        levels, positions = np.unique(cuts, return_inverse=True)
        bins = np.searchsorted(levels, scores), len(levels) + 1
        counts = cells.sums(np.ones(len(scores)), sample, bins)
        return counts[:, :0:-1].cumsum(axis=1)[:, ::-1].T[positions]

    def tables(
        self, sample: Sample, scores: np.ndarray, given: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Those of the decision treat a tie with the cut-off as ``predict`` does."""
        given = self.listed(scores, sample.weight) if given is None else given
        tables = sample.tables(selects(scores, given[0], sample))
        if not self.rank:
            return tables
        cuts = self.place(scores, sample, cells := Cells(sample), given)
        return tables + cells.tables_by_cutoff(self.selected(scores, sample, cells, cuts)[1:])

    def listed(self, scores: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """The decision's and those of ``shares``, to be ``given`` for other rows."""
        return np.append(self.decision(scores, weight), self._at(self.shares, scores, weight))


def selects(scores: np.ndarray, cutoff: float, sample: Sample) -> np.ndarray:
    """Who gets ``pos_label``. In ``predict``, a tie with the cut-off gets ``classes_[0]``."""
    return scores >= cutoff if sample.sign < 0 else scores > cutoff


def _gaps_between(scores: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, ...]:
    if weight is None:
        return _gaps_in_order(np.sort(scores)[::-1], None)[:2]
    order = np.argsort(-scores)
    return _gaps_in_order(scores[order], weight[order])[:2]


def _gaps_in_order(falling: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """A cut-off above each distinct score, with the share and the number of the rows above it."""
    higher = np.append(falling[0] + 2, falling[:-1])
    ends = np.flatnonzero(higher - falling > TIE)
    above = ends / len(falling) if weight is None else np.append(0, weight.cumsum())[ends]
    above = above if weight is None else above / weight.sum()
    return (higher[ends] + falling[ends]) / 2, above, ends
