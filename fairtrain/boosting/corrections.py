"""The corrections: in each fold, trees that learn each contrast's expected slope given x."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.sample import Sample
from .contrasts import Contrast
from .counts import n_observations
from .folds import Folds
from .membership import Membership
from .trees import Ensemble, Grower, Tick, leaves_for

_ROUNDS = (6, 30)  # fewer miss the slopes, and more gained no accuracy
_MORE_IF_SMOOTH = 2  # a target without noise repays more trees: 0.002 under equalized odds
_REACH = 7.5  # rounds times learning rate
_PATIENCE = 5
_LEAST_CURVATURE = 0.02  # so that rows with a sure label still count a little
# Least-squares trees on a group's indicator estimate its chance well enough if it is one of two,
# with this share or so many rows. With more groups, their errors add up however large they are.
_LARGE_SHARE, _MANY_ROWS = 0.15, 5000


def grow_corrections(
    folds: Folds, chances: Sequence[np.ndarray], wanted: Sequence[Contrast]
) -> list[list[Ensemble]]:
    """For each fold, given its chances of a positive label, an ensemble for each contrast."""
    sample, schedule = folds.sample, folds.schedule
    if folds.rows.is_monotone:  # each may only be added, so both signs are needed
        wanted = [*wanted, *(replace(x, inside=-x.inside, outside=-x.outside) for x in wanted)]
    noisy = {_key(x): _is_member(x, sample) for x in wanted if _needs_smoothing(x, sample)}
    n_trees = schedule.n_correction_trees * (_MORE_IF_SMOOTH if noisy else 1)
    n_ensembles = len(wanted) * len(folds)
    n_rounds = int(np.clip(n_trees / max(n_ensembles, 1), *_ROUNDS))
    membership = Membership.of(folds.rows.features, sample) if noisy else None
    most_leaves = leaves_for(n_observations(sample))

    def in_fold(k: int, grower: Grower, tick: Tick) -> list[Ensemble]:
        smooth = {
            key: membership.chances(grower, is_member, key[-1], lambda _: tick(0))
            for key, is_member in noisy.items()
            if membership
        }
        # The fit matters most where a decision may turn.
        weight = chances[k] * (1 - chances[k]) + _LEAST_CURVATURE
        if sample.weight is not None:
            weight *= sample.weight / sample.weight.mean()
        return [
            grower.grow(
                _slopes(contrast, sample, chances[k], smooth.get(_key(contrast))),
                weight,
                n_rounds,
                _PATIENCE if schedule.stops_early else None,
                tick,
                objective="l2",
                num_leaves=min(grower.parameters["num_leaves"], most_leaves),
                learning_rate=min(_REACH / n_rounds, 0.5),
            )
            for contrast in wanted
        ]

    return folds.map(in_fold, n_rounds * n_ensembles, "Corrections")


def _slopes(
    contrast: Contrast, sample: Sample, chances: np.ndarray, membership: np.ndarray | None
) -> np.ndarray:
    """The target of a correction: from the rows' chances of being members, or from who is one."""
    if membership is None:
        membership = _is_member(contrast, sample)[:, None]
        # The label is noisy, and its chance is blind to what the group adds to the features.
        chances = (chances + sample.positive) / 2
    outside = np.outer(
        sample.partitions[contrast.partition].share_in(contrast.stratum), contrast.outside
    )
    if_negative, if_positive = (outside + membership * (contrast.inside - contrast.outside)).T
    return if_negative + chances * (if_positive - if_negative)


def _key(contrast: Contrast) -> tuple[int, tuple[int, ...], bool]:
    """Contrasts with the same key need the same estimate of membership."""
    return contrast.partition, contrast.groups, contrast.reads_labels


def _is_member(contrast: Contrast, sample: Sample) -> np.ndarray:
    return sample.partitions[contrast.partition].share_in(contrast.groups)


def _needs_smoothing(contrast: Contrast, sample: Sample) -> bool:
    if sample.partitions[contrast.partition].estimate:  # probabilities are smooth already
        return False
    share = np.average(_is_member(contrast, sample), weights=sample.weight)
    is_large = share >= _LARGE_SHARE or share * n_observations(sample) >= _MANY_ROWS
    return not (is_large and sample.partitions[contrast.partition].n_groups == 2)
