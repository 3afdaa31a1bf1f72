"""What errors cost: the one place that prices ``threshold`` and ``class_weight``."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.special import expit, logit
from sklearn.utils.class_weight import compute_class_weight

from ..data.columns import Label
from ..data.labels import resolve_label
from ..data.sample import Sample
from ..utils.parameters import check_number

ClassWeight: TypeAlias = dict[Label, float] | str | None


@dataclass(frozen=True)
class Costs:
    """Deciding at a threshold t is best if a false positive costs t and a false negative 1 - t.

    ``class_weights`` are those of the negative and the positive class, and multiply both. Costs
    are scaled so that with the defaults, the cost of a table is its error rate. Under a
    ``fixed_rate`` of selection, the threshold is where the unconstrained model is cut.
    """

    threshold: float = 0.5
    class_weights: tuple[float, float] = (1.0, 1.0)
    fixed_rate: bool = False

    @classmethod
    def read(cls, sample: Sample, threshold: float, class_weight: ClassWeight) -> Self:
        if class_weight is None:
            return cls(threshold)
        by_class: Any = class_weight
        if isinstance(class_weight, dict):
            for label, weight in class_weight.items():
                resolve_label("A key of class_weight", label, sample.classes.tolist())
                check_number(f"class_weight[{label!r}]", weight, 0, ends="()")
            by_class = {label == sample.pos_label: x for label, x in class_weight.items()}
        elif class_weight != "balanced":
            raise ValueError(f'class_weight must be a dict or "balanced"; got {class_weight!r}.')
        # It only adds up each class's weight, so two rows do for all.
        classes, totals = np.array([False, True]), np.bincount(sample.positive, sample.weight)
        weights = compute_class_weight(by_class, classes=classes, y=classes, sample_weight=totals)
        return cls(threshold, tuple(weights.tolist()))

    @cached_property
    def cutoff(self) -> float:
        """The threshold in log-odds."""
        return float(logit(self.threshold))

    def at_fixed_rate(self, cutoff: float) -> Self:
        """These costs make a row more or fewer, as ties may force, neither a gain nor a loss."""
        return replace(self, threshold=float(expit(np.clip(cutoff, -12, 12))), fixed_rate=True)

    def weights(self, sample: Sample) -> np.ndarray | None:
        """Each row's weight in the loss."""
        if self.class_weights == (1, 1):
            return sample.weight
        return sample.weighted(np.take(self.class_weights, sample.positive.view(np.int8)))

    def of_selecting(self, chances: np.ndarray) -> np.ndarray:
        """What a positive decision adds to a row's expected cost, before its ``weights``."""
        return 2 * (self.threshold - chances)

    def total(self, counts: np.ndarray) -> np.ndarray:
        """The cost of the decisions behind (TN, FP, FN, TP), which is the last axis."""
        (negative, positive), t = self.class_weights, self.threshold
        return 2 * (t * negative * counts[..., 1] + (1 - t) * positive * counts[..., 2])

    def of(self, counts: np.ndarray) -> np.ndarray:
        """The same, for each unit of weight in the loss."""
        return self.total(counts) / (counts @ np.repeat(self.class_weights, 2))

    def of_best_constant(self, counts: np.ndarray) -> float:
        """Of deciding everyone alike; under a fixed rate, of selecting as many at random."""
        negatives, positives = counts.reshape(2, 2).sum(axis=1)
        if self.fixed_rate:
            shares = counts.reshape(2, 2).sum(axis=0) / counts.sum()
            return float(self.of(np.outer([negatives, positives], shares).ravel()))
        constants = np.array([[negatives, 0, positives, 0], [0, negatives, 0, positives]])
        return float(self.of(constants).min())
