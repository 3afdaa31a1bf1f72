"""The prototypes as the leaves of a tree, grown one fair split at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..utils.threads import product
from .budget import Bounded, Budget, Priced
from .rows import DistinctRows
from .splitting import Leaf, Split, best_split
from .strata import Strata

# The part of the remaining bound that a split may use. The decision gains most from it, and the
# later splits need a little for the steps in which rows come.
_DECISION_SPENDS, _OTHERS_SPEND = 0.8, 0.5
_N_DIRECTIONS = 3  # tried for a leaf before it is left whole
# Slivers meet any bound and say little, so a leaf holds this share of the rows, or of one of
# many even leaves, or of the rarer label: whichever is least.
_LEAST_OF_ROWS, _LEAST_OF_EVEN, _LEAST_OF_LABEL = 0.01, 0.1, 0.25
_ROWS_FOR_A_RATE = 30  # and, unless that is a fifth of all, enough rows to know its rate to 0.1


@dataclass(frozen=True)
class Tree:
    """Split ``i`` moves the rows of leaf ``parents[i]`` above its cutoff to leaf ``i + 1``.

    ``numbers`` gives the prototype of each leaf.
    """

    parents: np.ndarray
    coefficients: np.ndarray
    cutoffs: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, parents: list[int], splits: list[Split], leaves: list[Leaf]) -> Self:
        """Number the prototypes by their label rates, and then from the largest."""
        keys = [(-leaf.weight, leaf.by_label[1].sum() / leaf.weight) for leaf in leaves]
        coefficients, cutoffs = [x.coefficients for x in splits], [x.cutoff for x in splits]
        numbers = np.lexsort(np.transpose(keys)).argsort()
        return cls(np.array(parents, int), np.array(coefficients), np.array(cutoffs), numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def assign(self, summary: np.ndarray) -> np.ndarray:
        """The prototype of each column."""
        found = np.zeros(summary.shape[1], dtype=np.intp)
        for start in range(0, len(found), 8192):
            block, leaves = summary[:, start : start + 8192].astype(float), found[start:][:8192]
            for i, parent in enumerate(self.parents):
                leaves[(leaves == parent) & (self.coefficients[i] @ block > self.cutoffs[i])] = (
                    i + 1
                )
        return np.asarray(self.numbers[found])


def grow(
    root: Leaf, strata: Strata, n_leaves: int, limit: float | None, on_step: Callable[[], Any]
) -> Tree:
    """Split the most promising leaf until there are enough, or none can be split.

    One leaf meets any ``limit`` and each split keeps it. With None, gaps have a price instead.
    """
    leaves, tried = [root], [0]
    parents: list[int] = []
    splits: list[Split] = []
    table = [held_by(root.rows, strata)[:, 0]]
    least = _least_weight(root, n_leaves)

    def budget(leaf: int, spend: float) -> Budget:
        if limit is None:
            return Priced(strata, np.array(table), leaf, root.weights.fairness)
        return Bounded(strata, np.array(table), leaf, limit, spend)

    def divide(at: int, split: Split) -> None:
        above = product(split.coefficients, leaves[at].summary) > split.cutoff
        leaves.append(leaves[at].take(above))
        leaves[at], tried[at] = leaves[at].take(~above), 0
        table[at] = held_by(leaves[at].rows, strata)[:, 0]
        table.append(held_by(leaves[-1].rows, strata)[:, 0])
        tried.append(0)
        parents.append(at)
        splits.append(split)
        on_step()

    if limit is not None and _is_led_by_label(root):
        chance = np.eye(root.n_targets)[0]
        if split := best_split(root, chance, budget(0, _DECISION_SPENDS), least, decides=True):
            divide(0, split)
    while len(leaves) < n_leaves:
        promise = [_promise(leaf, n) for leaf, n in zip(leaves, tried, strict=True)]
        at = int(np.argmax(promise))
        if promise[at] <= 0:
            break
        direction = leaves[at].directions[0][tried[at]]
        if split := best_split(leaves[at], direction, budget(at, _OTHERS_SPEND), least):
            divide(at, split)
        else:
            tried[at] += 1
    return Tree.of(parents, splits, leaves)


def held_by(rows: DistinctRows, strata: Strata, prototypes: np.ndarray | int = 0) -> np.ndarray:
    """Each stratum's share that these rows give each prototype, with a column for each."""
    count, positives = np.max(prototypes) + 1, rows.weight * rows.positive
    places, size = rows.cells * count + prototypes, len(rows.cell_sizes) * count
    by_cell = [np.bincount(places, x, size) for x in (rows.weight - positives, positives)]
    return np.asarray(strata.averages @ np.reshape(by_cell, (-1, count)))


def _least_weight(root: Leaf, n_leaves: int) -> float:
    rarer = root.by_label.sum(axis=1).min() if root.weights.prediction else 1.0
    sliver = min(_LEAST_OF_ROWS, _LEAST_OF_EVEN / n_leaves, _LEAST_OF_LABEL * rarer)
    return float(max(sliver, min(_ROWS_FOR_A_RATE / root.rows.cell_sizes.sum(), 0.2)))


def _promise(leaf: Leaf, n_tried: int) -> float:
    gains = leaf.directions[1][:_N_DIRECTIONS]
    return float(gains[n_tried]) if n_tried < len(gains) else 0.0


def _is_led_by_label(root: Leaf) -> bool:
    """Whether the weights ask for the label more than for any direction of the features."""
    label, features = np.split(root.directions[0][0] ** 2, [1])
    rate = root.by_label[1].sum()
    weights = root.weights
    label_part = label[0] * 2 * rate * (1 - rate) * weights.reconstruction
    return bool(weights.prediction and label_part >= features.sum() * weights.prediction)
