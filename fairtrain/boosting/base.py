"""What boosting and the correction share as estimators."""

from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from ..base.bounded import meet_bound
from ..base.bounded_learner import BoundedClassifier, BoundedLearner
from ..data.sample import Sample
from ..data.schema import Schema
from ..data.tables import Table
from ..parity.bounds import Bounds
from ..parity.certify import set_aside
from ..utils.parameters import check_flags, check_integer, check_number
from .counts import expanded
from .solver import Labels
from .training import Corrected, CorrectedTraining
from .trees import import_lightgbm


class CorrectedLearner(BoundedLearner):
    """A model of the labels plus corrections, which meet the bound out of fold."""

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
    ) -> tuple[Sample, Sample | None, Bounds]:
        """The rows to fit on, under ``confidence`` the rows to certify on, and their bounds."""
        self._check_parameters()
        sample, bounds = self._read_for_policy(X, weight, **inputs)
        sample, held_out = set_aside(sample.with_originals(), self.confidence, random)
        return expanded(sample), held_out, bounds


class CorrectedClassifier(CorrectedLearner, BoundedClassifier):
    def _meet_bound(self, prepared: CorrectedTraining[Labels], schema: Schema) -> Corrected[Labels]:
        """Solve and check, and store all but the model itself."""
        bounds = self._policy().on(prepared.sample)
        met = meet_bound(prepared, bounds, self.confidence)
        final = met.model.on_training_rows()
        self._remember(prepared.sample, schema)
        cut_on = final if met.model.is_cut_on_training_rows else met
        self._store_policy(met, bounds, final.cutoff, cut_on.counts)
        self.n_folds_ = len(met.model.solver.folds)
        self.validation_difference_, self.validation_ratio_ = bounds.gaps(met.tables)
        self.train_difference_, self.train_ratio_ = bounds.gaps(final.tables)
        return met.model
