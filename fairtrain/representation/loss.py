"""The objective of Zemel et al. (2013) and its gradient.

A row's memberships are ``m = softmax(-d)``, with ``d_k = sum_i alpha_i (x_i - v_ki)^2``. The term
in ``x_i^2`` is the same for every prototype and cancels, which leaves a matrix product. Likewise
``|x - V'm|^2 = |x|^2 - 2 m'Vx + m'VV'm``, so that no reconstruction is ever formed. Arrays over
rows are ``(n_prototypes, n_rows)``: a sum over prototypes then adds contiguous vectors.
"""

from typing import NamedTuple

import numpy as np

from ..utils.threads import map_blocks, product
from .rows import DistinctRows, Points, RowBlock

# Smaller memberships change nothing, and their products would be slow subnormal numbers.
_LOWEST_LOGIT = -30.0
# In the fairness loss, |t| becomes sqrt(t^2 + s^2) - s, since L-BFGS stalls at a kink.
SMOOTHING = 0.01


class Prototypes(NamedTuple):
    """The parameters, or a gradient. ``alpha`` has one row, or one for each group."""

    locations: np.ndarray
    alpha: np.ndarray
    labels: np.ndarray


class Terms(NamedTuple):
    """A number for each of the three losses: its value, or its weight."""

    reconstruction: float
    prediction: float
    fairness: float


def logit_map(locations: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and intercepts that give minus the distances, up to a constant for each row."""
    weighted = locations * alpha
    return 2 * weighted, -np.einsum("kd,kd->k", weighted, locations)[:, None]


def softmax(logits: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """The memberships, in the place of ``logits``."""
    logits += intercepts.astype(logits.dtype)
    logits -= logits.max(axis=0)
    np.exp(np.maximum(logits, _LOWEST_LOGIT, out=logits), out=logits)
    logits *= 1 / logits.sum(axis=0)
    return logits


def memberships(points: Points, locations: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    slopes, intercepts = logit_map(locations, alpha)
    return softmax(points.products(slopes), intercepts)


def alpha_of(alpha: np.ndarray, group: int) -> np.ndarray:
    """A group's feature weights. A row whose group is missing takes the groups' mean."""
    return alpha[group] if group < len(alpha) else alpha.mean(axis=0)


class PrototypeLoss:
    """The weighted sum of the losses over ``rows``, in two passes.

    The first finds the memberships and their means by group, on which the slope of the fairness
    loss depends; the second carries the slopes back to the parameters.
    """

    def __init__(self, rows: DistinctRows, *, per_group: bool, dtype: type = np.float32) -> None:
        self.rows, self.dtype = rows, dtype
        self.blocks = rows.blocks(one_cell_each=per_group, dtype=dtype)
        self.groups = [
            int(rows.cell_groups[0, b.cells[0]]) if per_group else 0 for b in self.blocks
        ]
        self.averages = rows.group_averages()
        self.n_cells = len(rows.cell_sizes)
        self.squares = sum(block.squares for block in self.blocks)

    def decisions(self, model: Prototypes, cutoff: float = 0.5) -> tuple[list[np.ndarray], float]:
        """Each group's share of positive decisions, for each partition, and the accuracy."""

        def count(position: int) -> tuple[np.ndarray, float]:
            block, alpha = self.blocks[position], alpha_of(model.alpha, self.groups[position])
            chosen = model.labels @ memberships(block.points(), model.locations, alpha) > cutoff
            right = block.weight @ np.where(chosen, block.positive, 1 - block.positive)
            return np.add.reduceat(block.weight * chosen, block.starts, dtype=float), float(right)

        sums, accuracy = np.zeros(self.n_cells), 0.0
        counts = map_blocks(count, range(len(self.blocks)))
        for block, (by_cell, right) in zip(self.blocks, counts, strict=True):
            sums[block.cells] += by_cell
            accuracy += right
        return [average @ sums for average in self.averages], accuracy

    def __call__(self, model: Prototypes, weights: Terms) -> tuple[float, Prototypes, Terms]:
        """The smoothed value, its gradient, and the three losses with no smoothing."""
        locations, alpha, labels = model
        n_prototypes, positions = len(labels), range(len(self.blocks))
        maps = {group: logit_map(locations, alpha_of(alpha, group)) for group in set(self.groups)}

        def forward(position: int) -> tuple[np.ndarray, np.ndarray]:
            block, (slopes, intercepts) = self.blocks[position], maps[self.groups[position]]
            products = block.points().products(np.vstack([slopes, locations]))
            members = softmax(products[:n_prototypes], intercepts)
            return products, np.add.reduceat(members * block.weight, block.starts, axis=1)

        states, cell_sums = [], np.zeros((self.n_cells, n_prototypes))
        for block, (state, sums) in zip(self.blocks, map_blocks(forward, positions), strict=True):
            states.append(state)
            cell_sums[block.cells] += sums.T
        fairness, smoothed, cell_slopes = self._fairness(cell_sums)
        cell_slopes = (weights.fairness * cell_slopes.T).astype(self.dtype)
        gram = locations @ locations.T

        def backward(position: int) -> tuple[np.ndarray, ...]:
            block, state = self.blocks[position], states[position]
            return self._backward(block, state, weights, gram, labels, cell_slopes)

        gradient = Prototypes(*map(np.zeros_like, model))
        reconstruction, prediction = self.squares, 0.0
        results = map_blocks(backward, positions)
        for group, result in zip(self.groups, results, strict=True):
            by_slope, by_intercept, member_sums, member_gram, by_label, log_loss = result
            residual = member_gram @ locations - member_sums
            reconstruction += float(np.vdot(residual - member_sums, locations))
            prediction += float(log_loss)
            pull = by_slope - by_intercept[:, None] * locations
            gradient.locations[:] += 2 * (
                alpha_of(alpha, group) * pull + weights.reconstruction * residual
            )
            by_alpha = np.einsum("kd,kd->d", by_slope + pull, locations)
            if group < len(alpha):
                gradient.alpha[group] += by_alpha
            else:
                gradient.alpha[:] += by_alpha / len(alpha)
            gradient.labels[:] += by_label
        value = float(np.dot(weights, (reconstruction, prediction, smoothed)))
        return value, gradient, Terms(max(reconstruction, 0.0), prediction, fairness)

    def _fairness(self, cell_sums: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The exact and the smoothed loss, and its slope by cell and prototype."""
        exact, smoothed, slopes = 0.0, 0.0, np.zeros_like(cell_sums)
        for average in self.averages:
            means = average @ cell_sums
            share = 1 / (len(means) * (len(means) - 1) * len(self.averages))
            by_mean = np.empty_like(means)
            for start in range(0, len(means), 32):  # all pairs at once could be a large array
                gaps = means[start : start + 32, None] - means
                sizes = np.sqrt(gaps**2 + SMOOTHING**2)
                exact += share * np.abs(gaps).sum()
                smoothed += share * (sizes - SMOOTHING).sum()
                by_mean[start : start + 32] = 2 * share * (gaps / sizes).sum(axis=1)
            slopes += average.T @ by_mean
        return float(exact), float(smoothed), slopes

    def _backward(
        self,
        block: RowBlock,
        state: np.ndarray,
        weights: Terms,
        gram: np.ndarray,
        labels: np.ndarray,
        cell_slopes: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        """One block's sums for the gradient. ``state`` holds m over Vx, and is overwritten."""
        members, overlaps = state[: len(labels)], state[len(labels) :]
        # Each class has its own product, since 1 - p loses its digits in single precision.
        both: np.ndarray = np.array([labels, 1 - labels], dtype=self.dtype)
        p, q = product(both, members)
        y = block.positive
        log_loss = -product(block.weight, (y * np.log(p) + (1 - y) * np.log(q)).astype(float))
        by_p = weights.prediction * ((1 - y) / q - y / p)

        by_member = product(gram.astype(self.dtype), members)
        by_member -= overlaps
        by_member *= 2 * weights.reconstruction
        by_member += both[0][:, None] * by_p
        by_member += np.repeat(cell_slopes[:, block.cells], block.lengths, axis=1)
        by_member -= np.einsum("kn,kn->n", members, by_member)

        weighted = np.multiply(members, block.weight, out=overlaps)
        member_gram, by_label = product(weighted, members.T), product(weighted, by_p)
        by_logit = np.multiply(weighted, by_member, out=members)
        sums = block.points().sums(state)
        by_slope, member_sums = sums[: len(labels)], sums[len(labels) :]
        return by_slope, by_logit.sum(axis=1), member_sums, member_gram, by_label, log_loss


def slope_penalty(model: Prototypes) -> tuple[float, Prototypes]:
    """Half the squared slopes of the memberships' logits, averaged over the rows of alpha."""
    centred = model.locations - model.locations.mean(axis=0)
    spread, squares = np.einsum("kd,kd->d", centred, centred), (model.alpha**2).mean(axis=0)
    by_alpha = 4 * model.alpha * spread / len(model.alpha)
    gradient = Prototypes(4 * squares * centred, by_alpha, np.zeros_like(model.labels))
    return float(2 * squares @ spread), gradient
