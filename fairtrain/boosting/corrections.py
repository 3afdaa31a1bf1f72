"""The trees of one fold: an ensemble on the labels, and a correction for each contrast of rates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from ..data.sample import Sample
from ..parity.criteria import Rate
from .trees import Ensemble, Grower, leaves_for

_MOST_CONTRASTS = 12  # for all rates together; beyond it, groups with like rates share one
_CORRECTION_REACH = 7.5  # rounds times learning rate
_LEAST_CURVATURE = 0.02  # so that rows with a sure label still count a little
_CORRECTION_PATIENCE = 5


@dataclass(frozen=True)
class Contrast:
    """How a difference of rates moves with a row's decision, by the row's group and label."""

    partition: int
    slopes: np.ndarray


class Fold:
    """Grows ensembles on all rows but the held ones. Their outputs cover every row."""

    def __init__(self, grower: Grower, sample: Sample, held: np.ndarray) -> None:
        self.grower, self.sample, self.held = grower, sample, held
        self.ensembles: list[Ensemble] = []

    @property
    def chances(self) -> np.ndarray:
        return self.ensembles[0].output

    def columns(self, rows: np.ndarray | slice) -> np.ndarray:
        """These rows' raw score by each ensemble."""
        outputs = [self._log_odds, *(each.output for each in self.ensembles[1:])]
        return np.array([output[rows] for output in outputs]).T

    def grow_labels(
        self,
        weight: np.ndarray | None,
        n_rounds: int,
        patience: int | None,
        on_round: Callable[[], Any],
    ) -> None:
        self.ensembles = [
            self.grower.grow(
                self.sample.positive, weight, n_rounds, patience, on_round, objective="binary"
            )
        ]
        self._log_odds = logit(np.clip(self.chances, 1e-300, 1 - 1e-16))

    def grow_correction(
        self, contrast: Contrast, n_rounds: int, stops_early: bool, on_round: Callable[[], Any]
    ) -> None:
        """Regress the rows' slopes on the features, most closely where a decision may turn."""
        sample, chances = self.sample, self.chances
        if_negative, if_positive = contrast.slopes[sample.partitions[contrast.partition].codes].T
        # The label is noisy, and its chance is blind to what the group adds to the features.
        slopes = if_negative + (chances + sample.positive) / 2 * (if_positive - if_negative)
        weight = chances * (1 - chances) + _LEAST_CURVATURE
        if sample.weight is not None:
            weight *= sample.weight / sample.weight.mean()
        self.ensembles.append(
            self.grower.grow(
                slopes,
                weight,
                n_rounds,
                _CORRECTION_PATIENCE if stops_early else None,
                on_round,
                objective="l2",
                num_leaves=min(self.grower.parameters["num_leaves"], leaves_for(len(slopes))),
                learning_rate=min(_CORRECTION_REACH / n_rounds, 0.5),
            )
        )


def contrasts(tables: Sequence[np.ndarray], rates: Sequence[Rate]) -> Iterator[Contrast]:
    """For each partition and rate: one group's rate less the others', for all but the largest."""
    most = max(_MOST_CONTRASTS // (len(tables) * len(rates)), 1)
    for partition, table in enumerate(tables):
        for rate in rates:
            for slopes in _contrast_slopes(rate, table, most):
                yield Contrast(partition, slopes)


def _contrast_slopes(rate: Rate, table: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """If there would be more than ``most``, neighbours in the order of their rates are pooled.

    Each result has a row for each group, and a last one of zeros for rows without a group. Its
    mean square over the rows is 1, so that the folds' corrections are on one scale.
    """
    # A trace of each decision gives a precision to a group in which nobody is selected.
    table = table + 1e-3 * table[:, [1, 0, 3, 2]]
    groups = np.flatnonzero(rate.trials(table))
    if len(groups) < 2:
        return
    groups = groups[np.argsort(rate.values(table)[groups], kind="stable")]
    pools = np.array_split(groups, min(len(groups), most + 1))
    del pools[int(np.argmax([table[pool].sum() for pool in pools]))]
    by_label = table.reshape(-1, 2, 2).sum(axis=2)
    for pool in pools:
        others = np.setdiff1d(groups, pool)
        inside, outside = rate.slopes(np.array([table[pool].sum(0), table[others].sum(0)]))
        slopes = np.zeros((len(table) + 1, 2))
        slopes[pool], slopes[others] = inside, -outside
        yield slopes / (np.sqrt(np.average(slopes[:-1] ** 2, weights=by_label)) or 1.0)
