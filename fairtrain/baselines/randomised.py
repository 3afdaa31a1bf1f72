"""What the two baselines share that meet a bound in expectation, by deciding at random."""

import zlib

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from ..base.wrapping import Baseline, Encoded
from ..data.columns import take_rows
from ..data.labels import labels_of
from ..data.sample import Sample
from ..data.tables import Matrix
from ..exceptions import BoundNotMetError
from ..parity.bound import Bound
from ..parity.constraints import ROUNDING, Tables, violation
from ..parity.costs import Costs
from ..parity.criteria import gaps
from ..parity.diagnostics import reported_gaps, warn_if_useless, warn_small_groups

_FINGERPRINT_ROWS = 16  # enough to tell two batches apart, at no cost for a large one


def check_linear(bound: Bound, owner: BaseEstimator) -> None:
    """Refuse the rates that are not linear in a mixture of decisions."""
    if any(rate.conditions_on_decisions for rate in bound.rates):
        raise ValueError(
            f"{type(owner).__name__} cannot bound criterion={owner.criterion!r}: the method needs "
            "rates whose denominators do not depend on the decisions. FairLogisticRegression and "
            "FairGradientBoostingClassifier can."
        )


class RandomisedBaseline(Baseline):
    """A subclass finds each row's ``probability`` of being given ``pos_label``."""

    decides_at_random = True  # so a sweep scores it by predict_proba, its expected decisions

    def _accept(
        self, bound: Bound, sample: Sample, tables: Tables, unconstrained: Tables, advice: str = ""
    ) -> None:
        """End a fit: check the expected tables against the bound, and record what was reached."""
        if violation(bound.constraints(tables), tables) > ROUNDING:
            raise BoundNotMetError(
                f"No model was found that meets {bound}; the best reached "
                f"{bound.describe(*gaps(tables, bound.rates))}.{advice}"
            )
        warn_small_groups(sample, tables, bound)
        warn_if_useless(tables[0], unconstrained[0], Costs())
        self.train_difference_, self.train_ratio_ = reported_gaps(sample, tables, bound.rates)
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))

    def _class_probabilities(self, probability: np.ndarray) -> np.ndarray:
        second = probability if self.pos_label_ == self.classes_[1] else 1 - probability
        return np.column_stack([1 - second, second])

    def _draw(self, encoded: Encoded, probability: np.ndarray) -> np.ndarray:
        # With the seed alone, a service that scores one row a call would give everyone the same
        # draw, and the bound would not hold. So the rows themselves go into the seed.
        fingerprint = _fingerprint(self._feature_columns(encoded.X))
        draws = np.random.default_rng([self._seed, fingerprint]).random(len(probability))
        return labels_of(draws < probability, self.classes_, self.pos_label_)


def _fingerprint(X: Matrix) -> int:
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
