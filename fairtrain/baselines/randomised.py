"""What the two baselines share that meet a bound in expectation, by deciding at random."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from ..core.bounds import Bound, BoundNotMetError
from ..core.columns import take_rows
from ..core.criteria import gaps
from ..core.diagnostics import reported_gaps, warn_if_useless, warn_small_groups
from ..core.training import Targets
from ..solvers.mixtures import ROUNDING
from .wrapping import Baseline, labels_of

_FINGERPRINT_ROWS = 16


def check_linear(bound: Bound, owner: Any) -> None:
    """Refuse the rates that are not linear in a mixture of decisions."""
    if any(rate.conditions_on_decisions for rate in bound.rates):
        raise ValueError(
            f"{type(owner).__name__} cannot bound criterion={owner.criterion!r}: the method needs "
            "rates whose denominators do not depend on the decisions. FairLogisticRegression and "
            "FairGradientBoostingClassifier can."
        )


class RandomisedBaseline(Baseline):
    """A subclass gives ``_positive_probability``, each row's chance of ``pos_label``."""

    random_state: Any

    def _positive_probability(self, X: Any, sensitive_features: Any) -> np.ndarray:
        raise NotImplementedError

    def _accept(
        self,
        bound: Bound,
        targets: Targets,
        tables: Sequence[np.ndarray],
        unconstrained: Sequence[np.ndarray],
    ) -> None:
        """End a fit: check the expected tables against the bound, and record what was reached."""
        if bound.violation(tables) > ROUNDING:
            difference, ratio = map(float, gaps(tables, bound.rates))
            raise BoundNotMetError(
                f"No model was found that meets {bound}; the best reached "
                f"{bound.describe(difference, ratio)}.{self._advice()}"
            )
        warn_small_groups(targets, tables, bound)
        warn_if_useless(tables[0], unconstrained[0])
        self.train_difference_, self.train_ratio_ = reported_gaps(self, tables, bound.rates)
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))

    def _advice(self) -> str:
        return ""

    def _expected_decisions(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Each row's probability of the decision ``classes_[1]``."""
        probability = self._positive_probability(X, sensitive_features)
        return probability if self.pos_label_ == self.classes_[1] else 1 - probability

    def _class_probabilities(self, X: Any, sensitive_features: Any) -> np.ndarray:
        second = self._expected_decisions(X, sensitive_features=sensitive_features)
        return np.column_stack([1 - second, second])

    def _draw(self, X: Any, sensitive_features: Any) -> np.ndarray:
        encoded = self._encode(X)
        probability = self._positive_probability(encoded, sensitive_features)
        # With the seed alone, a service that scores one row a call would give everyone the same
        # draw, and the bound would not hold. So the rows themselves go into the seed.
        fingerprint = _fingerprint(self._feature_columns(encoded.X))
        draws = np.random.default_rng([self._seed, fingerprint]).random(len(probability))
        return labels_of(draws < probability, self.classes_, self.pos_label_)


def _fingerprint(X: Any) -> int:
    """A checksum of some evenly spaced rows, the same whichever container holds them."""
    rows = take_rows(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _FINGERPRINT_ROWS))
    try:
        with np.errstate(over="ignore"):
            values = rows if sparse.issparse(rows) else np.asarray(rows)
            matrix = sparse.csr_array(values.astype(np.float32))
        content = matrix.indices.astype("<i8").tobytes() + matrix.data.astype("<f4").tobytes()
    except (TypeError, ValueError):
        content = "\0".join(map(str, np.asarray(rows).flat)).encode(errors="replace")
    return zlib.crc32(content)
