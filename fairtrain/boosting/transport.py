"""Corrections for further cut-offs: trees that move each group's scores to common quantiles.

A shift closes a gap at one cut-off only. The best score that does not see the group adds, for each
contrast, its expected slope given x times a multiplier that varies with the score. Damped Newton
steps find those multipliers on the held rows, at a few quantiles. That map reads the score, which
a tree cannot, so trees are fitted to its result; and then again, to mend what they missed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ..data.sample import Sample
from ..optimize.convex import sample_rows
from ..optimize.moving_cutoffs import rough_quantiles, sigmoid
from .contrasts import Contrast
from .folds import Folds
from .trees import Ensemble, Grower, Tick

# One stage of twice the trees lost up to 0.013 of R². More than two follow while a gap is left.
_FEWEST_STAGES, _MOST_STAGES = 2, 12
_CLOSED = 0.015  # in a contrast's units, where a gap between two equal groups counts half
_ROUNDS, _LEARNING_RATE = 25, 0.4  # the target has no noise, and more trees gained nothing
_FEWEST_LEAVES = 8  # the map is a product of the score and the slopes, which stumps cannot fit
_STEPS, _STEP_LENGTH = 8, 0.6  # a full step overshoots, since neighbouring knots move too
_LONGEST_MOVE = 2.7  # in temperatures; a linearised gap holds no further
_DAMPING = 0.05  # where x hardly reveals the group, a move would cost much and close little
_NEAR = 0.05  # a temperature reaches this share of the rows on each side of its knot
_TEMPERATURES = (0.01, 0.3)  # its limits, as shares of the scores' spread: for ties, and for tails
_MOST_ROWS = 30_000  # they measure a gap to about 0.005, and the solver then has all rows


@dataclass(frozen=True)
class Move:
    """One step of the map: each contrast's multiplier at some rising scores, the ``knots``."""

    knots: np.ndarray
    multipliers: np.ndarray

    @classmethod
    def toward_parity(
        cls,
        scores: np.ndarray,
        slopes: np.ndarray,
        expected: np.ndarray,
        weight: np.ndarray,
        shares: np.ndarray,
    ) -> Self:
        """``slopes`` has a row for each contrast, from the real groups; ``expected``, from x."""
        spread = weight @ np.abs(scores - weight @ scores) + 1e-9
        knots, first = np.unique(rough_quantiles(scores, weight, shares), return_index=True)
        # Skewed scores crowd at one end, so each knot has its own temperature.
        low, high = (
            rough_quantiles(scores, weight, (shares[first] + x).clip(0, 1)) for x in (_NEAR, -_NEAR)
        )
        temperatures = ((high - low) / 2).clip(*(spread * np.array(_TEMPERATURES)))
        soft, density = sigmoid((scores - knots[:, None]) / temperatures[:, None])
        gaps = soft @ (slopes * weight).T
        # A move at one knot changes the gaps there by as much as the rows near it reveal the group.
        effects = np.array([(expected * x) @ expected.T for x in density * weight])
        damping = _DAMPING * effects.mean(axis=0).diagonal() + 1e-9
        multipliers = -_STEP_LENGTH * np.linalg.solve(effects + np.diag(damping), gaps[..., None])
        moves = np.einsum("kci,kcd,kdi->k", multipliers, effects, multipliers)
        sizes = np.sqrt(moves / (density @ weight)) / _LONGEST_MOVE
        return cls(knots, multipliers[..., 0].T * temperatures / np.maximum(sizes, 1))

    def apply(self, scores: np.ndarray, expected: np.ndarray) -> np.ndarray:
        pairs = zip(expected, self.multipliers, strict=True)
        return sum((x * np.interp(scores, self.knots, values) for x, values in pairs), scores)


def grow_transport(
    folds: Folds,
    scores: Sequence[np.ndarray],
    wanted: Sequence[Contrast],
    expected: np.ndarray,
    shares: np.ndarray,
) -> tuple[list[list[Ensemble]], np.ndarray]:
    """For each fold, trees toward parity where these shares of the rows lie above the cut-off.

    ``scores`` are each fold's model of the labels, and ``expected`` its slopes for ``wanted``.
    Also returns the held rows' scores at the end of the map.
    """
    sample, is_monotone = folds.sample, folds.rows.is_monotone
    some = sample_rows(sum(map(len, folds.parts)), _MOST_ROWS)
    held = sample.take(np.concatenate(folds.parts)[some])
    slopes = np.array([_real_slopes(contrast, held) for contrast in wanted])
    on_held = np.ascontiguousarray(folds.out_of_fold([x.T for x in expected])[some].T)
    mass = held.weighted(np.ones(len(held)))
    weight = None if sample.weight is None else sample.weight / sample.weight.mean()
    grown: list[list[Ensemble]] = [[] for _ in scores]
    current = list(scores)

    def known_parts(targets: list[np.ndarray]) -> list[np.ndarray]:
        """What the solver can mix from the score and the shifts, with one mix for all folds."""
        columns = [
            np.array([np.ones(len(x)), x, *shifts, *(y.output for y in trees)])
            for x, shifts, trees in zip(scores, expected, grown, strict=True)
        ]
        gram = sum(sample.weighted(x) @ x.T for x in columns)
        moments = sum(x @ sample.weighted(y) for x, y in zip(columns, targets, strict=True))
        mix = np.linalg.lstsq(gram, moments)[0]
        return [mix @ x for x in columns]

    def in_fold(rests: list[np.ndarray], k: int, grower: Grower, tick: Tick) -> Ensemble:
        leaves = max(grower.parameters["num_leaves"], _FEWEST_LEAVES)
        settings = {"objective": "l2", "num_leaves": leaves, "learning_rate": _LEARNING_RATE}
        return grower.grow(rests[k], weight, _ROUNDS, None, tick, None, **settings)

    mass, enough = mass / mass.sum(), max(_CLOSED, 1.2 * np.sqrt(mass @ mass) / mass.sum())
    for stage in range(_MOST_STAGES):
        moved, moves = folds.out_of_fold(current)[some], []
        above = moved > rough_quantiles(moved, mass, shares)[:, None]
        is_closed = np.abs(above @ (slopes * mass).T).max() <= enough
        if is_closed and stage >= _FEWEST_STAGES:
            break
        for _ in range(_STEPS):
            moves.append(Move.toward_parity(moved, slopes, on_held, mass, shares))
            moved = moves[-1].apply(moved, on_held)
        for move in moves:
            current = list(map(move.apply, current, expected))
        # The trees learn only the rest. A monotone model could not subtract, so there it is all.
        known = [0 * x for x in current] if is_monotone else known_parts(current)
        rests = [x - y for x, y in zip(current, known, strict=True)]
        trees = folds.map(partial(in_fold, rests), _ROUNDS * len(folds), "Cut-offs")
        grown = [[*earlier, x] for earlier, x in zip(grown, trees, strict=True)]
        current = [x + y.output for x, y in zip(known, trees, strict=True)]
    return grown, folds.out_of_fold(current)


def _real_slopes(contrast: Contrast, sample: Sample) -> np.ndarray:
    """How each row's decision moves the contrast."""
    partition, labels = sample.partitions[contrast.partition], sample.positive.view(np.int8)
    inside, stratum = (partition.share_in(x) * 1.0 for x in (contrast.groups, contrast.stratum))
    return inside * contrast.inside[labels] + (stratum - inside) * contrast.outside[labels]
