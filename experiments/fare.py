"""The rival representation: a tree in the style of FARE (Jovanovic et al., ICML 2023).

It is our own reading of the method, for two groups: a row is replaced by its leaf in a tree that
is grown best first by ``(1 - gamma) * Gini(label) + gamma * (0.5 - Gini(group))``.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

N_BINS = 64
MIXTURES = (-2, -1, -0.5, 0, 0.5, 1, 2)


class Cut(NamedTuple):
    gain: float
    column: int
    moved: np.ndarray  # by the column's code: whether it goes to the new leaf


class FairTree(ClassifierMixin, TransformerMixin, BaseEstimator):
    """``transform`` gives the leaf, one-hot, and ``predict`` the leaf's commoner label."""

    def __init__(self, gamma: float = 0.85, n_leaves: int = 10, min_leaf: int = 50) -> None:
        self.gamma, self.n_leaves, self.min_leaf = gamma, n_leaves, min_leaf

    def fit(self, X: pd.DataFrame, y: Any, sensitive_features: Any) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        counted = np.array([np.ones(len(X)), labels, pd.factorize(np.ravel(sensitive_features))[0]])
        numbers, grid = X.select_dtypes("number"), np.arange(1, N_BINS) / N_BINS
        self.edges_ = {name: np.unique(np.quantile(numbers[name], grid)) for name in numbers}
        self.levels_ = {name: pd.Index(X[name].unique()) for name in X if name not in numbers}
        codes, leaves = self._codes(X), np.zeros(len(X), dtype=int)
        self.cuts_: list[tuple[int, Cut]] = []
        best = {0: self._best_cut(codes, counted)}
        for new in range(1, self.n_leaves):
            leaf = max(best, key=lambda leaf: best[leaf].gain)
            if (cut := best[leaf]).gain <= 0:
                break
            self.cuts_.append((leaf, cut))
            leaves[(leaves == leaf) & cut.moved[codes[cut.column]]] = new
            for side in (leaf, new):
                rows = np.flatnonzero(leaves == side)
                best[side] = self._best_cut(codes[:, rows], counted[:, rows])
        self.rates_ = np.bincount(leaves, labels) / np.bincount(leaves)
        return self

    def leaves(self, X: pd.DataFrame) -> list[np.ndarray]:
        """Each row's leaf in the tree of one leaf, of two, and so on."""
        codes, found = self._codes(X), [np.zeros(len(X), dtype=int)]
        for new, (leaf, cut) in enumerate(self.cuts_, start=1):
            moved = (found[-1] == leaf) & cut.moved[codes[cut.column]]
            found.append(np.where(moved, new, found[-1]))
        return found

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return np.eye(len(self.rates_))[self.leaves(X)[-1]]

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[(self.rates_ > 0.5).astype(int)[self.leaves(X)[-1]]]

    def _codes(self, X: pd.DataFrame) -> np.ndarray:
        """Bins, and then levels. A new level has the code 0."""
        bins = [edges.searchsorted(X[name]) for name, edges in self.edges_.items()]
        return np.array(bins + [1 + x.get_indexer(X[name]) for name, x in self.levels_.items()])

    def _best_cut(self, codes: np.ndarray, counted: np.ndarray) -> Cut:
        best = Cut(0.0, 0, np.zeros(0, dtype=bool))
        sizes = [1 + len(x) for x in (*self.edges_.values(), *self.levels_.values())]
        for column, size in enumerate(sizes):
            counts = np.array([np.bincount(codes[column], x, size) for x in counted])
            sets = np.tri(size, dtype=bool)
            if column >= len(self.edges_):
                # Each level alone, and runs of the levels in several orders: by the label's rate,
                # plus or minus some of the group's.
                label, group = counts[1:] / np.maximum(counts[0], 1)
                ranks = [(label + x * group).argsort().argsort() for x in MIXTURES]
                sets = np.vstack([np.eye(size, dtype=bool), *(sets[:, rank] for rank in ranks)])
            total, moved = counts.sum(axis=1, keepdims=True), counts @ sets.T
            gains = self._impurity(total) - self._impurity(moved) - self._impurity(total - moved)
            gains[np.minimum(moved[0], total[0] - moved[0]) < self.min_leaf] = 0
            if gains.max() > best.gain:
                best = Cut(gains.max(), column, sets[gains.argmax()])
        return best

    def _impurity(self, counts: np.ndarray) -> np.ndarray:
        """From the rows, positives and members of one group, times the rows."""
        label, group = 2 * counts[1:] * (1 - counts[1:] / np.maximum(counts[0], 1))
        return (1 - self.gamma) * label + self.gamma * (0.5 * counts[0] - group)
