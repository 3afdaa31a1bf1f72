"""What boosting and the correction share as estimators."""

from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from ..base.bounded import checked_bound, meet_bound
from ..base.classifier import ScoringClassifier
from ..base.learner import NEEDS_GROUPS
from ..data.sample import Sample
from ..data.schema import Schema
from ..data.tables import Table
from ..parity.bound import Bound
from ..parity.certify import set_aside
from ..parity.diagnostics import check_comparable, reported_gaps
from ..utils.parameters import check_flags, check_integer, check_number
from .counts import expanded
from .solver import Labels
from .training import Corrected, CorrectedTraining
from .trees import import_lightgbm


class CorrectedClassifier(ScoringClassifier):
    """A model of the labels plus corrections, which meet the bound out of fold."""

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    sweep_parameters = ("max_difference", "min_ratio")

    def _bound(self) -> Bound:
        limits = self.criterion, self.max_difference, self.min_ratio
        return checked_bound(*limits, self.threshold, self.confidence)

    def _check_parameters(self) -> None:
        import_lightgbm()
        if self.n_jobs is not None:
            check_integer("n_jobs", self.n_jobs, -1)
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        check_flags(progress=self.progress)

    @property
    def _n_threads(self) -> int:
        return effective_n_jobs(self.n_jobs) if self.n_jobs else 0

    def _read_rows(
        self, X: Table, weight: ArrayLike | None, random: np.random.RandomState, **inputs: Any
    ) -> tuple[Sample, Sample | None]:
        """The rows to fit on, and under ``confidence`` the rows to certify on."""
        self._check_parameters()
        bound = self._bound()
        sample = self._read(X, weight, bound.needs_pos_label or self.threshold != 0.5, **inputs)
        check_comparable(sample, bound.rates)
        sample, held_out = set_aside(sample.with_originals(), self.confidence, random)
        return expanded(sample), held_out

    def _meet_bound(self, prepared: CorrectedTraining[Labels], schema: Schema) -> Corrected[Labels]:
        """Solve and check, and store all but the model itself."""
        bound, sample = self._bound(), prepared.sample
        met = meet_bound(prepared, bound, self.confidence)
        self._remember(sample, schema)
        self._cutoff, self.n_folds_ = (
            sample.sign * prepared.costs.cutoff,
            len(met.model.solver.folds),
        )
        self.validation_difference_, self.validation_ratio_ = reported_gaps(
            sample, met.tables, bound.rates
        )
        self.train_difference_, self.train_ratio_ = reported_gaps(
            sample, met.model.train_tables(), bound.rates
        )
        return met.model

    def default_sweep(
        self, prepared: CorrectedTraining[Any], n_points: int
    ) -> tuple[str, list[float]]:
        """The bound, from none to a tight one."""
        return self._bound().sweep(prepared.solver.free_tables, n_points)
