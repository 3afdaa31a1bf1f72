"""The losses of regression, on a scale that does not depend on the target's units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.sample import Sample

_LARGEST_EXPONENT = 50.0  # only a trial step goes so far, and it must not overflow


@dataclass(frozen=True)
class Deviance:
    """Half of Tweedie's deviance: squared error at ``power`` 0, Poisson's at 1 and gamma's at 2.

    A raw score is the prediction for squared error, and its logarithm otherwise. Solvers see
    ``(raw - origin) / unit``. There the best constant is 0, with a mean loss of 1/2 and a curvature
    of 1, so one set of tolerances serves all targets.
    """

    power: float
    mean: float
    unit: float

    @classmethod
    def of(cls, sample: Sample, power: float = 0.0) -> Self:
        assert sample.target is not None
        mean = float(np.average(sample.target, weights=sample.weight))
        if not np.ptp(sample.target):
            return cls(power, sample.target.item(0), 1.0)
        losses = cls(power, mean, 1.0).by_row(np.zeros(len(sample)), sample)[0]
        return cls(power, mean, float(np.sqrt(2 * np.average(losses, weights=sample.weight))))

    @property
    def origin(self) -> float:
        return float(np.log(self.mean)) if self.power else self.mean

    def scaled_target(self, sample: Sample) -> np.ndarray:
        """Standardised, or under a logarithm as a multiple of the mean."""
        assert sample.target is not None
        return sample.target / self.mean if self.power else (sample.target - self.mean) / self.unit

    def by_row(self, scores: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        y, power = self.scaled_target(sample), self.power
        if not power:
            errors = scores - y
            return errors**2 / 2, errors
        logs = self._logs(scores)
        # The integral of the slope from the target to the prediction, in their ratio's logarithm.
        ratios = logs - np.log(np.where(y > 0, y, 1))
        inner = [np.expm1(x * ratios) / x if x else ratios for x in (2 - power, 1 - power)]
        at_zero = np.exp((2 - power) * logs) / (2 - power or 1)
        losses = np.where(y > 0, y ** (2 - power) * (inner[0] - inner[1]), at_zero)
        return losses / self.unit**2, np.exp((1 - power) * logs) * (np.exp(logs) - y) / self.unit

    def curvature(self, scores: np.ndarray, sample: Sample) -> np.ndarray:
        """Its expectation, as in Fisher scoring."""
        if not self.power:
            return np.ones(len(scores))
        return np.exp((2 - self.power) * self._logs(scores))

    def best_constant(self, sample: Sample, weight: np.ndarray | None) -> float:
        return self.shift_to_mean(np.zeros(len(sample)), sample)

    def shift_to_mean(self, scores: np.ndarray, sample: Sample) -> float:
        """Added to the scores, it makes the mean prediction the mean target."""
        target = np.average(self.scaled_target(sample), weights=sample.weight)
        if not self.power:
            return float(target - np.average(scores, weights=sample.weight))
        mean = np.average(np.exp(self._logs(scores)), weights=sample.weight)
        return float(np.log(max(target, 1e-12) / mean) / self.unit)

    def explained(self, scores: np.ndarray, sample: Sample) -> float:
        """The share of the constant's loss that these scores save; R² for squared error."""
        own, constant = (
            sample.weighted(self.by_row(x, sample)[0]).sum() for x in (scores, 0 * scores)
        )
        return float(1 - own / constant) if constant else 0.0

    def _logs(self, scores: np.ndarray) -> np.ndarray:
        return (self.unit * scores).clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
