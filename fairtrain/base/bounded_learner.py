"""What the bounded learners share as estimators: the policy's parameters, and its report."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from ..data.neighbourhood import without_neighbourhood
from ..data.reader import InputRules
from ..data.sample import Sample
from ..data.tables import Table
from ..parity.bounds import Bounds
from ..parity.certify import check_confidence
from ..parity.diagnostics import check_requirements, warn_of_other_outcome
from ..parity.policy import Policy
from .bounded import Attempt, BoundedTraining
from .classifier import ScoringClassifier
from .learner import NEEDS_GROUPS, Learner


class BoundedLearner(Learner):
    """A subclass gives its ``_policy``, and has ``confidence`` and ``min_group_size``."""

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    sweep_parameters: ClassVar[tuple[str, ...]] = ("max_difference", "min_ratio", "constraints")

    def _policy(self) -> Policy:
        raise NotImplementedError

    @property
    def _rules(self) -> InputRules:
        return replace(super()._rules, groupings=self._policy().groupings)

    def _read_for_policy(
        self, X: Table, sample_weight: ArrayLike | None, has_signs: bool = False, **inputs: Any
    ) -> tuple[Sample, Bounds]:
        """``has_signs`` says that monotone constraints refer to ``pos_label``."""
        policy = self._policy()
        check_confidence(self.confidence, policy.requirements)
        sample = self._read(X, sample_weight, policy.needs_pos_label or has_signs, **inputs)
        bounds = policy.on(sample)
        check_requirements(sample, bounds)
        return without_neighbourhood(sample), bounds

    def default_sweep(self, prepared: BoundedTraining[Any], n_points: int) -> tuple[str, list[Any]]:
        """The bound, from none to a tight one. Several requirements are tightened together."""
        return self._policy().sweep(prepared.sample, prepared.free_tables, n_points)

    @property
    def requirements_(self) -> pd.DataFrame:
        """Each one's limits, its gaps on the rows that carry it, and the groups left out."""
        self._check_fitted()
        return pd.DataFrame(self._requirements)

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 2:
            self._requirements: list[dict[str, Any]] = []


class BoundedClassifier(BoundedLearner, ScoringClassifier):
    """Its parameters are those of ``FairLogisticRegression``, up to ``threshold``."""

    def _policy(self) -> Policy:
        return Policy.from_parameters(
            self.constraints,
            self.criterion,
            self.max_difference,
            self.min_ratio,
            favorable_label=self.favorable_label,
            selection_rate=self.selection_rate,
            threshold=self.threshold,
        )

    def _store_policy(
        self, met: Attempt[Any], bounds: Bounds, cutoff: float, counts: np.ndarray
    ) -> None:
        """After ``_remember``. ``counts`` are those of the training rows' decisions."""
        sample, favours_positive = met.sample, bounds.cutoffs.sign > 0
        self._cutoff, self._requirements = sample.sign * cutoff, bounds.report(sample, met.tables)
        self.selection_rate_ = bounds.cutoffs.favoured_share(counts)
        if self.favorable_label is not None:
            self.favorable_label_ = sample.labels(np.array([favours_positive])).tolist()[0]
        elif self.pos_label is None:
            warn_of_other_outcome(sample, met.tables, bounds)

    @property
    def threshold_(self) -> float:
        """The probability of ``pos_label`` above which it is decided."""
        self._check_fitted()
        return float(expit(self._cutoff if self.pos_label_ == self.classes_[1] else -self._cutoff))
